#include "ops/fused.h"

ag_tensor *ag_fused(ag_formula *formula, ag_list in, ag_ints attr) {
    return in.at[0] && !in.at[0]->ctx->status ? formula(in, attr) : NULL;
}

ag_fn *ag_compile(ag_fn *f) { return f; }
