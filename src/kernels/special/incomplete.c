/* Chooses among the kernels of the incomplete gamma and beta functions, and has those of the higher
 * orders. */
#include "kernels/special/incomplete.h"

#include <math.h>
#include <string.h>

#define MOST_TERMS AG_INCOMPLETE_TERMS
#include "kernels/special/incomplete_orders.inc"

double ag_incomplete_slowly(ag_incomplete_partial_ f, double a, double b, double x) {
    return incomplete_partial(f.function, (int[]){f.order[0], f.order[1], f.order[2]}, a, b, x);
}

#define SLOW_KERNEL(name, type)                                                                    \
    static void name(int64_t n, char *const *arg, unsigned splat) {                                \
        ag_incomplete_partial_ f;                                                                  \
        memcpy(&f, arg[3], sizeof f);                                                              \
        for (int64_t i = 0; i < n; i++) {                                                          \
            double in[3];                                                                          \
            for (int k = 0; k < 3; k++) in[k] = ((const type *)arg[k])[splat >> k & 1 ? 0 : i];    \
            ((type *)arg[4])[i] = (type)ag_incomplete_slowly(f, in[0], in[1], in[2]);              \
        }                                                                                          \
    }
SLOW_KERNEL(slow_f32, float)
SLOW_KERNEL(slow_f64, double)

ag_kernel *ag_incomplete_kernel(ag_incomplete_partial_ f, ag_dtype dtype) {
    static const ag_incomplete_kernels slow = {slow_f32, slow_f64};
    int degree = f.order[0] + f.order[1] + (f.order[2] ? f.order[2] - 1 : 0);
    const ag_incomplete_kernels *kernels = degree == 0   ? ag_incomplete_values()
                                           : degree == 1 ? ag_incomplete_slopes()
                                                         : &slow;
    return dtype == AG_F32 ? kernels->f32 : kernels->f64;
}

double ag_incomplete_(ag_incomplete_partial_ f, double a, double b, double x) {
    double y;
    char *arg[] = {(char *)&a, (char *)&b, (char *)&x, (char *)&f, (char *)&y};
    ag_incomplete_kernel(f, AG_F64)(1, arg, 0xF);
    return y;
}
