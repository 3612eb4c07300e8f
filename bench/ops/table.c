#include "table.h"

/* clang-format off */
#define EACH(op, operands) {#op, ELEMENTWISE, operands, ""}
#define REAL(op) EACH(op, "x")
#define POSITIVE(op) EACH(op, "p")
#define BINARY(op) EACH(op, "xx")
#define LAST_AXES "'axes': [-1]"
#define LAST_AXIS "'axis': -1"
#define CONVOLUTION "'stride': [1, 1], 'padding': [1, 1], 'dilation': [1, 1], 'groups': 1"
#define POOLING "'kernel': [2, 2], 'stride': [2, 2], 'padding': [0, 0]"

const timed_op timed_ops[] = {
    REAL(neg), REAL(abs), REAL(sign), REAL(square), POSITIVE(recip), POSITIVE(sqrt),
    POSITIVE(rsqrt), POSITIVE(cbrt), REAL(exp), REAL(exp2), REAL(exp10), REAL(expm1),
    POSITIVE(log), POSITIVE(log2), POSITIVE(log10), POSITIVE(log1p), REAL(sin), REAL(cos),
    REAL(sincos), EACH(tan, "u"), EACH(asin, "u"), EACH(acos, "u"), REAL(atan), REAL(sinh),
    REAL(cosh), REAL(tanh), REAL(asinh), POSITIVE(acosh), EACH(atanh, "u"), REAL(erf), REAL(erfc),
    POSITIVE(lgamma), REAL(floor), REAL(ceil), REAL(round),
    REAL(relu), REAL(sigmoid), REAL(log_sigmoid), REAL(softplus), REAL(softsign), REAL(selu),
    REAL(gelu), REAL(gelu_tanh), REAL(silu), REAL(mish), REAL(hard_swish),
    {"leaky_relu", ELEMENTWISE, "x", "'alpha': 0.1"},
    {"elu", ELEMENTWISE, "x", "'alpha': 0.5"},
    {"celu", ELEMENTWISE, "x", "'alpha': 0.5"},
    {"hard_sigmoid", ELEMENTWISE, "x", "'alpha': 0.16666666666666666, 'beta': 0.5"},
    {"affine", ELEMENTWISE, "x", "'scale': 2, 'shift': 1"},
    BINARY(add), BINARY(sub), BINARY(mul), EACH(div, "xp"), EACH(pow, "px"), BINARY(maximum),
    BINARY(minimum), BINARY(atan2), BINARY(hypot), BINARY(logaddexp),
    BINARY(eq), BINARY(ne), BINARY(lt), BINARY(le), BINARY(gt), BINARY(ge),
    EACH(logical_and, "mm"), EACH(logical_or, "mm"), EACH(logical_not, "m"),
    EACH(where, "mxx"), EACH(clamp, "xup"), BINARY(complex), EACH(conj, "z"),
    {"masked_fill", ELEMENTWISE, "xm", "'value': 0.5"},
    {"cast", ELEMENTWISE, "x", "'dtype': 'f64'"},

    {"sum", OTHER, "x", "'axes': [0, 1]"},
    {"mean", OTHER, "x", "'axes': [0]"},
    {"prod", OTHER, "1", LAST_AXES},
    {"max", OTHER, "x", LAST_AXES},
    {"min", OTHER, "x", "'axes': [0]"},
    {"logsumexp", OTHER, "x", LAST_AXES},
    {"norm", OTHER, "x", LAST_AXES}, /* over all axes, PyTorch's f32 sum loses digits */
    {"var", OTHER, "x", LAST_AXES ", 'ddof': 1"},
    {"std", OTHER, "x", "'axes': [0], 'ddof': 1"},
    {"argmax", OTHER, "x", LAST_AXIS},
    {"argmin", OTHER, "x", "'axis': 0"},
    {"cumsum", OTHER, "x", LAST_AXIS},
    {"softmax", OTHER, "x", LAST_AXIS},
    {"log_softmax", OTHER, "x", LAST_AXIS},
    {"layer_norm", OTHER, "x", "'eps': 1e-5"},
    {"cross_entropy", OTHER, "xl", ""},

    {"stop_gradient", VIEW, "x", ""},
    {"real", VIEW, "z", ""},
    {"imag", VIEW, "z", ""},
    {"reshape", VIEW, "x", "'shape': [-1]"},
    {"broadcast_to", VIEW, "x", "'shape': [2, N, N]"},
    {"permute", VIEW, "x", "'axes': [1, 0]"},
    {"transpose", VIEW, "x", "'axis0': 0, 'axis1': 1"},
    {"squeeze", VIEW, "c", "'axis': 1"},
    {"unsqueeze", VIEW, "x", "'axis': 1"},
    {"flip", VIEW, "x", LAST_AXIS},
    {"narrow", VIEW, "x", LAST_AXIS ", 'start': 1, 'length': 6"},
    {"slice", VIEW, "x", LAST_AXIS ", 'start': 1, 'stop': N, 'step': 2"},
    {"diagonal", VIEW, "x", ""},

    {"cat", OTHER, "xx", LAST_AXIS},
    {"stack", OTHER, "xx", "'axis': 0"},
    {"roll", OTHER, "x", LAST_AXIS ", 'shift': 3"},
    {"pad", OTHER, "x", LAST_AXIS ", 'before': 1, 'after': 2"},
    {"tril", OTHER, "x", "'k': 0"},
    {"triu", OTHER, "x", "'k': 1"},
    {"diag_embed", OTHER, "v", ""},
    {"gather", OTHER, "xi", LAST_AXIS},
    {"index_select", OTHER, "xl", "'axis': 0"},
    {"scatter_add", OTHER, "xix", LAST_AXIS},
    {"index_add", OTHER, "xlx", "'axis': 0"},

    {"matmul", OTHER, "MM", ""},
    {"conv2d", OTHER, "IK", CONVOLUTION},
    {"conv_transpose2d", OTHER, "IK", CONVOLUTION},
    {"max_pool2d", OTHER, "I", POOLING},
    {"avg_pool2d", OTHER, "I", POOLING},
    {"solve", OTHER, "AB", ""},
    {"solve_triangular", OTHER, "AB", "'lower': true"},
    {"cholesky", OTHER, "A", ""},
    {"logdet", OTHER, "A", ""},
};
/* clang-format on */

const int timed_op_count = sizeof timed_ops / sizeof *timed_ops;
