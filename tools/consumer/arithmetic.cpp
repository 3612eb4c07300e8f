// The library keeps to IEEE arithmetic, and leaves this program's alone, even where the project's
// flags for C have -ffast-math.
#include <ambigrad/ambigrad.h>

#include <cmath>

int main() {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_tensor *one = ag_ones(ctx, AG_F64, AG_SCALAR);
    volatile double subnormal = 1e-310;
    bool right = std::fabs(ag_item(ag_exp(one)) - std::exp(1.0)) < 1e-15 &&
                 ag_item(ag_isnan(ag_log(ag_neg(one)))) == 1 && subnormal * 2 > 0;
    ag_ctx_free(ctx);
    return !right;
}
