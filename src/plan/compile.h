#ifndef AG_PLAN_COMPILE_H
#define AG_PLAN_COMPILE_H

#include "core/function.h"

/* ag_compile, owned by `ctx`: a running call must not make things in the context of a shared `f`.
 */
ag_fn *ag_compile_in(ag_ctx *ctx, ag_fn *f);

bool ag_is_compiled(const ag_fn *f);

/* What is under any ag_compile around `f`, which may be NULL. */
static inline ag_fn *ag_uncompiled(const ag_fn *f) {
    while (f && ag_is_compiled(f)) f = f->inner;
    return (ag_fn *)f;
}

/* As ag_fused, at any size, for a pure function from ag_compile whose results have these types. */
void ag_apply_fused(ag_ctx *ctx, ag_fn *compiled, ag_list in, const ag_type *type, ag_tensor **out);

#endif
