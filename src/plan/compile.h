/* What the rest of the library needs of compiled functions. */
#ifndef AG_PLAN_COMPILE_H
#define AG_PLAN_COMPILE_H

#include "core/function.h"

#include <ambigrad/arrays.h>

/* ag_compile, owned by `ctx`: a running call must not make things in the context of a shared `f`.
 */
ag_fn *ag_compile_in(ag_ctx *ctx, ag_fn *f);

bool ag_is_compiled(const ag_fn *f);

/* What is under any ag_compile around `f`, which may be NULL. */
static inline ag_fn *ag_uncompiled(const ag_fn *f) {
    while (f && ag_is_compiled(f)) f = f->inner;
    return (ag_fn *)f;
}

/* Of an ag_input or an ag_output. */
#define AG_MOST_ARRAY_AXES 3

/* Calls a compiled function in its own context, which the caller holds, without making a tensor.
 * Declines, by returning false, unless a recent call has left a plan for such arrays. */
bool ag_run_plan_on_arrays(ag_fn *f, ag_inputs in, ag_outputs out);

/* Whether `f` comes from ag_compile, and would run a plan for these inputs that differs from what a
 * recording gives now. */
bool ag_has_stale_plan(ag_fn *f, ag_ctx *ctx, ag_list in);

/* As ag_fused, for a user's elementwise function whose results have these types. It runs in each
 * call, since it may read C state, and what it does then chooses the plan. */
void ag_fuse_as_it_is_now(ag_ctx *ctx, ag_fn *f, ag_list in, const ag_type *type, ag_tensor **out);

#endif
