// In C++ too, a number may stand for an operand, and takes the type of the tensor beside it.
#include <ambigrad/ambigrad.h>

int main() {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_tensor *x = ag_full(ctx, AG_F32, AG_SHAPE(1), 3), *n = ag_full(ctx, AG_I64, AG_SCALAR, 2);
    bool right = ag_item(ag_mul(x, 0)) == 0 && ag_item(ag_sub(0.5, x)) == -2.5 &&
                 ag_dtype_of(ag_mul(0.5, x)) == AG_F32 && ag_dtype_of(ag_add(n, 1)) == AG_I64 &&
                 ag_item(ag_where(ag_gt(x, 0), 7, x)) == 7 && ag_item(ag_clamp(x, 0, 1)) == 1;
    ag_ctx_free(ctx);
    return !right;
}
