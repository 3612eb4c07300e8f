/* The kernels of special/incomplete.h, as TABLE, on series of TERM_COUNT vectors of f64. */
#include "functions.h"
#include "kernels/special/incomplete.h"

typedef vec_f64 real;
typedef mask_f64 flags;
typedef struct {
    real c[TERM_COUNT];
} series;

#define TERMS(x) TERM_COUNT
#define DEGREE(x) (TERM_COUNT - 1)
#define ADDS_UP(x, i, j) true
#define LITERAL broadcast_f64
#define CHOOSE select_f64
#define SOME any_f64
#define NOT(which) (~(which))
#define LOG log_f64
#define LOG1P log1p_f64
#define EXP exp_f64
#define EXPM1 expm1_f64
#define SQRT root_f64
#define FABS magnitude_f64
#define RINT round_f64

#include "kernels/special/taylor.inc"

#include "kernels/special/incomplete.inc"

/* Lanes outside the domain, or at its ends, are given a harmless point, and are computed apart. */
static real on_lanes(ag_incomplete_partial_ f, const real *operand, double tolerance) {
    flags inside = is_inside(f.function, operand[0], operand[1], operand[2]);
    series in[3];
    for (int k = 0; k < 3; k++) {
        in[k].c[TERM_COUNT - 1] = LITERAL(f.order[k] > (k == 2));
        in[k].c[0] = CHOOSE(inside, operand[k], LITERAL(k < 2 ? 1 : 1e-9));
    }
    real y = incomplete(f.function, f.order[2], in[0], in[1], in[2], tolerance).c[TERM_COUNT - 1];
    if (!SOME(NOT(inside))) return y;
    for (int i = 0; i < lanes_f64; i++)
        if (!inside[i]) y[i] = ag_incomplete_slowly(f, operand[0][i], operand[1][i], operand[2][i]);
    return y;
}

/* The lanes past the end repeat the last element. */
#define KERNEL(name, type, tolerance)                                                              \
    static void name(int64_t n, char *const *arg, unsigned splat) {                                \
        ag_incomplete_partial_ f;                                                                  \
        memcpy(&f, arg[3], sizeof f);                                                              \
        for (int64_t at = 0; at < n; at += lanes_f64) {                                            \
            real in[3] = {{0}};                                                                    \
            for (int k = 0; k < 3; k++)                                                            \
                for (int i = 0; i < lanes_f64; i++)                                                \
                    in[k][i] =                                                                     \
                        ((const type *)arg[k])[splat >> k & 1 ? 0 : ag_min64(at + i, n - 1)];      \
            real y = on_lanes(f, in, tolerance);                                                   \
            for (int i = 0; i < lanes_f64 && at + i < n; i++)                                      \
                ((type *)arg[4])[at + i] = (type)y[i];                                             \
        }                                                                                          \
    }
KERNEL(kernel_f32, float, 0x1p-28)
KERNEL(kernel_f64, double, 0x1p-55)

const ag_incomplete_kernels AG_ISA_NAME(TABLE) = {kernel_f32, kernel_f64};
