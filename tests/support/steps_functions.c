/* The steps of the incomplete functions, order, running ops, scatters, tables and rotations. */
#include "step_tables.h"

static ag_tensor *cross_entropy(const program_step *s, ag_tensor **x) {
    return s->has_ignore ? ag_cross_entropy_ignoring(x[0], x[1], s->ignore)
                         : ag_cross_entropy(x[0], x[1]);
}

/* clang-format off */
#define TERNARY(name) OP(name, 3, x[0], x[1], x[2])
#define PAD(name) OP(name, 1, x[0], (int)s->axis, s->before, s->after)
#define ALL_OPS                                                                                    \
    BINARY(gammainc, _) BINARY(gammaincc, _) TERNARY(betainc) TERNARY(interp) TERNARY(interp_cubic)\
    BINARY(cross, _) UNARY(so3_exp, _) UNARY(so3_log, _)                                           \
    ALONG_AXIS(cumprod) ALONG_AXIS(cummax) ALONG_AXIS(logcumsumexp)                                \
    PAD(pad_edge) PAD(pad_reflect) PAD(pad_wrap)                                                   \
    OP(sort, 1, x[0], (int)s->axis, s->descending)                                                 \
    OP(argsort, 1, x[0], (int)s->axis, s->descending)                                              \
    SEVERAL(topk, 1, 2, x[0], s->k, (int)s->axis, &y[0], &y[1])                                    \
    OP(searchsorted, 2, x[0], x[1], s->right)                                                      \
    OP(scatter, 3, x[0], x[1], x[2], (int)s->axis)                                                 \
    OP(scatter_max, 3, x[0], x[1], x[2], (int)s->axis)                                             \
    BY_HAND(cross_entropy, 2, 1, *y = cross_entropy(s, x))
/* clang-format on */

#define TABLE function_steps
#include "step_table.inc"
