/* A higher-order op is a function that every level sees as one op, with the function as its
 * payload. So it brings its own forward, reverse and batching rules, as the hooks of that op:
 *
 *     static const ag_higher_order_kind kind = AG_HIGHER_ORDER_KIND("name", .expand =
 * ag_expand_inner, .push = ..., .pull = ..., .reads = ag_reads_all, .batch =
 * ag_batch_higher_order);
 *
 * A recording holds what `expand` makes. For C code on raw memory, which a recording must hold as a
 * call, see c_code.h. */
#ifndef AG_CONTROL_HIGHER_ORDER_H
#define AG_CONTROL_HIGHER_ORDER_H

#include "core/function.h"
#include "ops/rules.h"

typedef struct {
    ag_fn_kind fn;
    ag_op op;
} ag_higher_order_kind;

#define AG_HIGHER_ORDER_KIND(title, ...)                                                           \
    {                                                                                              \
        {.name = title, .invoke = ag_invoke_as_op, .clear = ag_clear_labelled}, {                  \
            .name = title, .label = ag_label_of, .calls_back = true, __VA_ARGS__                   \
        }                                                                                          \
    }

/* A function with the user's name for it: the start of each kind's struct, which ag_fn_new or
 * ag_transform_new makes with `&kind.fn`. */
typedef struct {
    ag_fn fn;
    char *name;     /* the user's, as a block; may be NULL */
    ag_fn *held[3]; /* references, for the kind to use */
} ag_labelled_fn;

/* Gives a new function a copy of `name`. Returns it, or NULL if there is an error. */
ag_fn *ag_with_label(ag_labelled_fn *self, const char *name);

/* For a maker of a function from two: fails unless both can be used. */
bool ag_check_pair(const char *op, ag_fn *first, ag_fn *second);

/* Dispatches the op of `f`, with results of these types; see ag_step for when they may be NULL. */
void ag_dispatch_function(ag_fn *f, ag_ctx *ctx, ag_list in, const ag_type *type, ag_tensor **out);

/* The hooks that AG_HIGHER_ORDER_KIND sets. */
void ag_invoke_as_op(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out);
void ag_clear_labelled(ag_ctx *ctx, ag_fn *f);
const char *ag_label_of(const ag_step *step);

/* An `expand` hook: runs the payload's inner function. */
void ag_expand_inner(const ag_step *step, ag_tensor **out);

/* The forward hooks of an op that has `push_series`. */
#define AG_PUSHES_SERIES(hook) .push = ag_push_first_order, .push_series = (hook)
void ag_push_first_order(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                         ag_tensor **out_tangent);

/* A `batch` hook for any such op whose other hooks are written in ops: it runs them under vmap. */
void ag_batch_higher_order(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);

/* Fails if a level above those of `in` tracks one of `out`, which the step's rules would miss. */
bool ag_check_closed(const ag_step *step, ag_list in, ag_list out);

/* ag_invoke and ag_check_closed. `role`, such as "the JVP rule" or NULL, is added to an error. */
bool ag_invoke_closed(const ag_step *step, const char *role, ag_fn *f, ag_list in, ag_tensor **out);

/* `x`, or zeros if it is NULL. */
static inline ag_tensor *ag_or_zeros(ag_ctx *ctx, ag_tensor *x, ag_type type) {
    return x ? x : ag_constant(ctx, type, 0);
}

#endif
