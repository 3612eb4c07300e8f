/* Functions. Each kind embeds ag_fn at the start of its own struct. Since threads share functions,
 * a call takes its context as an argument and changes the function only under a lock. */
#ifndef AG_CORE_FUNCTION_H
#define AG_CORE_FUNCTION_H

#include "core/level.h"
#include "core/user_data.h"

#include <ambigrad/function.h>

typedef struct {
    const char *name;
    bool has_user;
    /* Sets every result, or an error. What else it makes is freed afterwards. */
    void (*invoke)(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out);
    /* Optional: does all that ag_call promises for the slots, or returns false to leave it to
     * `invoke`. The inputs and the count of slots have been checked. */
    bool (*call)(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **slot);
    /* Optional: releases what the kind's own fields hold. */
    void (*clear)(ag_ctx *ctx, ag_fn *f);
} ag_fn_kind;

struct ag_fn {
    const ag_fn_kind *kind;
    ag_ctx *ctx; /* the owner */
    int results;
    ag_fn *inner; /* what a transform was applied to */
    ag_ints ints; /* a transform's list of positions or axes */
    int depth;    /* of the chain of inner functions */
    ag_user user;
};

/* A zeroed function of `bytes`, which the context owns. It retains `inner` and copies `ints`. */
void *ag_fn_new(ag_ctx *ctx, const ag_fn_kind *kind, size_t bytes, int64_t results, ag_fn *inner,
                ag_ints ints);

/* As ag_fn_new, for a transform of `f` with respect to `wrt`, which it checks. */
void *ag_transform_new(ag_ctx *ctx, const ag_fn_kind *kind, size_t bytes, int64_t results, ag_fn *f,
                       ag_ints wrt);

/* Runs `f` on checked inputs. The results may be views, constants or the inputs themselves. On
 * failure they are all NULL. */
bool ag_invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out);

/* For a transform whose last `extra` inputs are its own: a copy of the others that may be changed,
 * after checking that they include each of `f->ints`. NULL on failure. */
ag_tensor **ag_primal_inputs(const ag_fn *f, ag_ctx *ctx, ag_list in, int extra);

/* The plain tensor to write for slot `k`, after checking that it can take a result of `type`. */
ag_tensor *ag_slot_target(ag_tensor *const *slot, int k, ag_type type);

static inline bool ag_slot_is_given(const ag_tensor *slot) { return slot && slot != AG_SKIP; }

/* The context of the first input or filled slot, or else of `f`, which may be NULL. */
ag_ctx *ag_context_of_call(const ag_fn *f, ag_list in, ag_slots out);

/* After a failed call: ag_spoil_result for the tensors of `ctx` in the slots. */
void ag_spoil_slots(ag_ctx *ctx, ag_list in, ag_slots out);

/* Puts a call's results into its slots. */
void ag_deliver(ag_ctx *ctx, ag_tensor **result, ag_slots out);

#endif
