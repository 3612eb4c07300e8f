/** @file
 * Functions from tensors to tensors, and how they are called.
 */
#ifndef AMBIGRAD_FUNCTION_H
#define AMBIGRAD_FUNCTION_H

#include "user_size.h"

/** A body with one result. What it makes, apart from that result, is freed when it returns. */
typedef ag_tensor *ag_body(ag_list in, void *user);
/** A body that sets each of several results. */
typedef void ag_body_n(ag_list in, ag_tensor **out, void *user);

/** Makes a function that the context owns. `user` is borrowed for as long as the function, or a
 * plan of it, lives; see ag_set_user_size(). Fails if `body` is NULL. */
AG_API ag_fn *ag_function(ag_ctx *ctx, ag_body *body, void *user);
/** As ag_function(), with `results` results. Fails unless there is at least one. */
AG_API ag_fn *ag_function_n(ag_ctx *ctx, ag_body_n *body, int results, void *user);

/** Says how many bytes lie behind the `user` of `f`, and returns `f`. A compiled function then
 * follows changes to them. ag_function(), ag_function_n() and ag_scalar_function() take the size
 * from the static type of `user`, so this is for a `void *`, for an array that is known only by a
 * pointer, and for ag_extern(); 0 says that nothing is to be followed. Set it before `f` is first
 * called. Fails if `f` is a transform, which has no `user` of its own. A NULL `f` gives NULL. */
AG_API ag_fn *ag_set_user_size(ag_fn *f, size_t bytes);

/** @cond */
#ifdef __cplusplus
AG_SIZING_OVERLOADS_(ag_function, (ag_ctx * ctx, ag_body *body), (ctx, body))
AG_SIZING_OVERLOADS_(ag_function_n, (ag_ctx * ctx, ag_body_n *body, int n), (ctx, body, n))
#else
#define ag_function(...)                                                                           \
    ag_set_user_size((ag_function)(__VA_ARGS__), AG_USER_SIZE_(0, 0, __VA_ARGS__))
#define ag_function_n(...)                                                                         \
    ag_set_user_size((ag_function_n)(__VA_ARGS__), AG_USER_SIZE_(0, __VA_ARGS__))
#endif
/** @endcond */

/** The number of results, or 0 for NULL. Cannot fail. */
AG_API int ag_result_count(const ag_fn *f);

/** One slot for each result of a call. */
typedef struct {
    ag_tensor **at;
    int count;
} ag_slots;
/** The slots of an array, which must not have decayed to a pointer. */
#define AG_OUT(array) AG_STRUCT_(ag_slots, (array), (int)(sizeof(array) / sizeof(ag_tensor *)))
/** In a slot: this result is not wanted. */
#define AG_SKIP ((ag_tensor *)&ag_skip_)
#ifdef __cplusplus
AG_API const int64_t ag_skip_;
#else
extern AG_API const int64_t ag_skip_;
#endif

/** Calls `f`. A slot that holds NULL gets a new tensor, which the context owns. One that holds a
 * tensor is written in place, and must have the result's shape and type; it may overlap an input.
 * The call runs in the context of its inputs, so threads with a context each can share `f`.
 * It fails if the counts, shapes or types do not fit, or if the body does. Then empty slots stay
 * NULL, and the tensors in the others are filled with NaN (0, if they are not floating), but for
 * those that overlap an input, which keep their contents. */
AG_API ag_code ag_call(ag_fn *f, ag_list in, ag_slots out);

/** Calls `f` and returns its last result, which the context owns. Fails as ag_call() does. */
AG_API ag_tensor *ag_eval(ag_fn *f, ag_list in);

#endif
