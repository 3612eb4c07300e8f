/** @file
 * Ops that work element by element, with NumPy's broadcasting and type promotion.
 *
 * Each result belongs to the operands' context. An op fails if the shapes do not broadcast or if
 * it does not take an operand's type. Values outside a domain follow IEEE and are no error.
 */
#ifndef AMBIGRAD_ELEMENTWISE_H
#define AMBIGRAD_ELEMENTWISE_H

#include "generic.h"

/* Each entry X(name, ...) below declares ag_name; its rule is in scalar/. A LIGHT op is a few
 * instructions, a HEAVY one calls a transcendental function. A binary entry also says which of
 * the operands A and B and the result Y each of its two partial derivatives reads. */
/* clang-format off */

/** Unary ops on real and complex tensors. */
#define AG_HOLOMORPHIC_UNARY_OPS(X)                                                                \
    X(neg, LIGHT) X(square, LIGHT) X(recip, LIGHT) X(sqrt, LIGHT) X(rsqrt, LIGHT)                  \
    X(exp, HEAVY) X(expm1, HEAVY) X(log, HEAVY) X(log1p, HEAVY)                                    \
    X(sin, HEAVY) X(cos, HEAVY) X(tanh, HEAVY)

/** Special functions of one real operand.
 * - sinc is sin(x) / x, logit is log(x / (1 - x)), and log1mexp is log(1 - exp(x)).
 * - erfcx is exp(x^2) erfc(x). ndtr is the normal distribution function, and ndtri its inverse.
 * - j0 and j1 are Bessel functions, and i0e and i1e the modified ones times exp(-|x|). */
#define AG_SPECIAL_UNARY_OPS(X)                                                                    \
    X(sinc, HEAVY) X(logit, HEAVY) X(log1mexp, HEAVY) X(digamma, HEAVY) X(erfcx, HEAVY)            \
    X(erfinv, HEAVY) X(ndtr, HEAVY) X(log_ndtr, HEAVY) X(ndtri, HEAVY)                             \
    X(i0e, HEAVY) X(i1e, HEAVY) X(j0, HEAVY) X(j1, HEAVY)

/** Unary ops on real tensors; abs takes complex ones too. gelu is the exact form, by erf. */
#define AG_REAL_UNARY_OPS(X)                                                                       \
    X(abs, LIGHT) X(cbrt, HEAVY) X(exp2, HEAVY) X(exp10, HEAVY) X(log2, HEAVY) X(log10, HEAVY)     \
    X(tan, HEAVY) X(asin, HEAVY) X(acos, HEAVY) X(atan, HEAVY) X(sinh, HEAVY) X(cosh, HEAVY)       \
    X(asinh, HEAVY) X(acosh, HEAVY) X(atanh, HEAVY) X(erf, HEAVY) X(erfc, HEAVY) X(lgamma, HEAVY)  \
    X(relu, LIGHT) X(sigmoid, HEAVY) X(log_sigmoid, HEAVY) X(softplus, HEAVY) X(softsign, LIGHT)   \
    X(selu, HEAVY) X(gelu, HEAVY) X(gelu_tanh, HEAVY) X(silu, HEAVY) X(mish, HEAVY)                \
    X(hard_swish, LIGHT) AG_SPECIAL_UNARY_OPS(X)

/** The piecewise constant ops, whose slope is 0. round takes halves to even; sign of a complex z is
 * z / |z|. */
#define AG_STEP_OPS(X) X(sign, LIGHT) X(floor, LIGHT) X(ceil, LIGHT) X(round, LIGHT) X(trunc, LIGHT)

/** Binary ops on real and complex tensors. chain is the product in which an exact zero wins over
 * inf and NaN, which derivative rules use. */
#define AG_HOLOMORPHIC_BINARY_OPS(X)                                                               \
    X(add, LIGHT, NONE, NONE) X(sub, LIGHT, NONE, NONE) X(mul, LIGHT, B, A) X(div, LIGHT, B, BY)   \
    X(chain, LIGHT, B, A) X(pow, HEAVY, AB, ABY)

/** Binary ops on real tensors. fmod has the sign of a, and remainder that of b, as in NumPy; both
 * keep integers, and then give 0 for a divisor of 0. xlogy is a log(b) and xlog1py is a log1p(b),
 * but 0 where a is. lbeta is the logarithm of the beta function, for operands that are not negative. */
#define AG_REAL_BINARY_OPS(X) AG_REAL_BINARY_OPS_AS_IN_CXX_(X) AG_REAL_BINARY_OPS_UNLIKE_CXX_(X)
#define AG_REAL_BINARY_OPS_AS_IN_CXX_(X)                                                           \
    X(maximum, LIGHT, AB, AB) X(minimum, LIGHT, AB, AB) X(atan2, HEAVY, AB, AB)                    \
    X(hypot, HEAVY, ABY, ABY) X(logaddexp, HEAVY, AB, AB) X(fmod, HEAVY, NONE, ABY)                \
    X(xlogy, HEAVY, B, AB) X(xlog1py, HEAVY, B, AB) X(lbeta, HEAVY, ABY, ABY)
/* On scalars, C++ gives these two names their meaning in <cmath>; see cxx/cmath.hpp. */
#define AG_REAL_BINARY_OPS_UNLIKE_CXX_(X) X(remainder, HEAVY, NONE, ABY) X(copysign, LIGHT, AB, AB)

/** Activations with a parameter: ag_name(x, alpha), where alpha is a C number. */
#define AG_PARAMETRIC_OPS(X) X(leaky_relu, LIGHT) X(elu, HEAVY) X(celu, HEAVY)

/** Comparisons, which give bool. Only eq and ne take complex tensors. */
#define AG_COMPARISON_OPS(X) X(eq, ==) X(ne, !=) X(lt, <) X(le, <=) X(gt, >) X(ge, >=)

/** All unary and all binary ops. */
#define AG_UNARY_OPS(X) AG_HOLOMORPHIC_UNARY_OPS(X) AG_REAL_UNARY_OPS(X) AG_STEP_OPS(X)
#define AG_BINARY_OPS(X) AG_HOLOMORPHIC_BINARY_OPS(X) AG_REAL_BINARY_OPS(X)

#define AG_DECLARE_UNARY_(name, ...) AG_API ag_tensor *ag_##name(ag_tensor *x);
#define AG_DECLARE_BINARY_(name, ...) AG_API ag_tensor *ag_##name(ag_tensor *a, ag_tensor *b);
#define AG_DECLARE_PARAMETRIC_(name, ...) AG_API ag_tensor *ag_##name(ag_tensor *x, double alpha);
AG_UNARY_OPS(AG_DECLARE_UNARY_)
AG_BINARY_OPS(AG_DECLARE_BINARY_)
AG_PARAMETRIC_OPS(AG_DECLARE_PARAMETRIC_)
AG_COMPARISON_OPS(AG_DECLARE_BINARY_)
#undef AG_DECLARE_UNARY_
#undef AG_DECLARE_BINARY_
#undef AG_DECLARE_PARAMETRIC_
/* clang-format on */

/** Sets `*sine` and `*cosine` in one pass; both are NULL on failure. */
AG_API ag_code ag_sincos(ag_tensor *x, ag_tensor **sine, ag_tensor **cosine);
/** scale x + shift. */
AG_API ag_tensor *ag_affine(ag_tensor *x, double scale, double shift);
/** alpha x + beta, clamped to [0, 1], with slope 0 at the corners. */
AG_API ag_tensor *ag_hard_sigmoid(ag_tensor *x, double alpha, double beta);
/** minimum(maximum(x, low), high). */
AG_API ag_tensor *ag_clamp(ag_tensor *x, ag_tensor *low, ag_tensor *high);

/** @name The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), and the
 * incomplete beta function I(a, b, x). They have derivatives by every operand, and fail when asked
 * for one past order 9. @{ */
AG_API ag_tensor *ag_gammainc(ag_tensor *a, ag_tensor *x);
AG_API ag_tensor *ag_gammaincc(ag_tensor *a, ag_tensor *x);
AG_API ag_tensor *ag_betainc(ag_tensor *a, ag_tensor *b, ag_tensor *x);
/** @} */

/** `a` where `condition` is not zero, `b` elsewhere. The other branch never spoils a slope. */
AG_API ag_tensor *ag_where(ag_tensor *condition, ag_tensor *a, ag_tensor *b);
/** where(mask, value, x). */
AG_API ag_tensor *ag_masked_fill(ag_tensor *x, ag_tensor *mask, double value);

/** @name Tests that give bool. Anything but zero counts as true. @{ */
AG_API ag_tensor *ag_logical_and(ag_tensor *a, ag_tensor *b);
AG_API ag_tensor *ag_logical_or(ag_tensor *a, ag_tensor *b);
AG_API ag_tensor *ag_logical_not(ag_tensor *x);
AG_API ag_tensor *ag_isnan(ag_tensor *x);
AG_API ag_tensor *ag_isfinite(ag_tensor *x);
/** @} */

/** Converts the elements; to i64 it truncates. Fails from complex to real. */
AG_API ag_tensor *ag_cast(ag_tensor *x, ag_dtype dtype);
/** The same value, as a constant for every mode of differentiation. */
AG_API ag_tensor *ag_stop_gradient(ag_tensor *x);

/** @name Complex numbers. conj, real and imag take real tensors too. @{ */
AG_API ag_tensor *ag_conj(ag_tensor *x);
AG_API ag_tensor *ag_real(ag_tensor *x);
AG_API ag_tensor *ag_imag(ag_tensor *x);
AG_API ag_tensor *ag_complex(ag_tensor *real, ag_tensor *imaginary);
/** @} */

/** Stands for `operand` in one op of this header, and makes that op write its result into
 * `target` and return it: `ag_add(ag_into(y, a), b)`. The target may be an operand. That op fails
 * unless the result has the target's shape and type, and wherever ag_write() would. */
AG_API ag_tensor *ag_into(ag_tensor *target, ag_tensor *operand);

/* With these macros a C number may stand for any operand but one, and after scalar.h a scalar for
 * any. The preprocessor cannot define them from the lists above. */
/** @cond */
#ifndef __cplusplus
#pragma GCC system_header /* for short errors; see generic.h */
#define ag_neg(x) AG_UNARY_(neg, x)
#define ag_square(x) AG_UNARY_(square, x)
#define ag_recip(x) AG_UNARY_(recip, x)
#define ag_sqrt(x) AG_UNARY_(sqrt, x)
#define ag_rsqrt(x) AG_UNARY_(rsqrt, x)
#define ag_exp(x) AG_UNARY_(exp, x)
#define ag_expm1(x) AG_UNARY_(expm1, x)
#define ag_log(x) AG_UNARY_(log, x)
#define ag_log1p(x) AG_UNARY_(log1p, x)
#define ag_sin(x) AG_UNARY_(sin, x)
#define ag_cos(x) AG_UNARY_(cos, x)
#define ag_tanh(x) AG_UNARY_(tanh, x)
#define ag_abs(x) AG_UNARY_(abs, x)
#define ag_cbrt(x) AG_UNARY_(cbrt, x)
#define ag_exp2(x) AG_UNARY_(exp2, x)
#define ag_exp10(x) AG_UNARY_(exp10, x)
#define ag_log2(x) AG_UNARY_(log2, x)
#define ag_log10(x) AG_UNARY_(log10, x)
#define ag_tan(x) AG_UNARY_(tan, x)
#define ag_asin(x) AG_UNARY_(asin, x)
#define ag_acos(x) AG_UNARY_(acos, x)
#define ag_atan(x) AG_UNARY_(atan, x)
#define ag_sinh(x) AG_UNARY_(sinh, x)
#define ag_cosh(x) AG_UNARY_(cosh, x)
#define ag_asinh(x) AG_UNARY_(asinh, x)
#define ag_acosh(x) AG_UNARY_(acosh, x)
#define ag_atanh(x) AG_UNARY_(atanh, x)
#define ag_erf(x) AG_UNARY_(erf, x)
#define ag_erfc(x) AG_UNARY_(erfc, x)
#define ag_lgamma(x) AG_UNARY_(lgamma, x)
#define ag_relu(x) AG_UNARY_(relu, x)
#define ag_sigmoid(x) AG_UNARY_(sigmoid, x)
#define ag_log_sigmoid(x) AG_UNARY_(log_sigmoid, x)
#define ag_softplus(x) AG_UNARY_(softplus, x)
#define ag_softsign(x) AG_UNARY_(softsign, x)
#define ag_selu(x) AG_UNARY_(selu, x)
#define ag_gelu(x) AG_UNARY_(gelu, x)
#define ag_gelu_tanh(x) AG_UNARY_(gelu_tanh, x)
#define ag_silu(x) AG_UNARY_(silu, x)
#define ag_mish(x) AG_UNARY_(mish, x)
#define ag_hard_swish(x) AG_UNARY_(hard_swish, x)
#define ag_sinc(x) AG_UNARY_(sinc, x)
#define ag_logit(x) AG_UNARY_(logit, x)
#define ag_log1mexp(x) AG_UNARY_(log1mexp, x)
#define ag_digamma(x) AG_UNARY_(digamma, x)
#define ag_erfcx(x) AG_UNARY_(erfcx, x)
#define ag_erfinv(x) AG_UNARY_(erfinv, x)
#define ag_ndtr(x) AG_UNARY_(ndtr, x)
#define ag_log_ndtr(x) AG_UNARY_(log_ndtr, x)
#define ag_ndtri(x) AG_UNARY_(ndtri, x)
#define ag_i0e(x) AG_UNARY_(i0e, x)
#define ag_i1e(x) AG_UNARY_(i1e, x)
#define ag_j0(x) AG_UNARY_(j0, x)
#define ag_j1(x) AG_UNARY_(j1, x)
#define ag_sign(x) AG_UNARY_(sign, x)
#define ag_floor(x) AG_UNARY_(floor, x)
#define ag_ceil(x) AG_UNARY_(ceil, x)
#define ag_round(x) AG_UNARY_(round, x)
#define ag_trunc(x) AG_UNARY_(trunc, x)
#define ag_add(a, b) AG_BINARY_(add, a, b)
#define ag_sub(a, b) AG_BINARY_(sub, a, b)
#define ag_mul(a, b) AG_BINARY_(mul, a, b)
#define ag_div(a, b) AG_BINARY_(div, a, b)
#define ag_chain(a, b) AG_BINARY_(chain, a, b)
#define ag_pow(a, b) AG_BINARY_(pow, a, b)
#define ag_maximum(a, b) AG_BINARY_(maximum, a, b)
#define ag_minimum(a, b) AG_BINARY_(minimum, a, b)
#define ag_atan2(a, b) AG_BINARY_(atan2, a, b)
#define ag_hypot(a, b) AG_BINARY_(hypot, a, b)
#define ag_logaddexp(a, b) AG_BINARY_(logaddexp, a, b)
#define ag_fmod(a, b) AG_BINARY_(fmod, a, b)
#define ag_remainder(a, b) AG_BINARY_(remainder, a, b)
#define ag_copysign(a, b) AG_BINARY_(copysign, a, b)
#define ag_xlogy(a, b) AG_BINARY_(xlogy, a, b)
#define ag_xlog1py(a, b) AG_BINARY_(xlog1py, a, b)
#define ag_lbeta(a, b) AG_BINARY_(lbeta, a, b)
#define ag_gammainc(a, b) AG_BINARY_(gammainc, a, b)
#define ag_gammaincc(a, b) AG_BINARY_(gammaincc, a, b)
#define ag_betainc(a, b, x) AG_TERNARY_(betainc, a, b, x)
#define ag_leaky_relu(x, alpha) AG_PARAMETRIC_(leaky_relu, x, alpha)
#define ag_elu(x, alpha) AG_PARAMETRIC_(elu, x, alpha)
#define ag_celu(x, alpha) AG_PARAMETRIC_(celu, x, alpha)
#define ag_eq(a, b) AG_TEST_(eq, a, b)
#define ag_ne(a, b) AG_TEST_(ne, a, b)
#define ag_lt(a, b) AG_TEST_(lt, a, b)
#define ag_le(a, b) AG_TEST_(le, a, b)
#define ag_gt(a, b) AG_TEST_(gt, a, b)
#define ag_ge(a, b) AG_TEST_(ge, a, b)
#define ag_logical_and(a, b) AG_TEST_(logical_and, a, b)
#define ag_logical_or(a, b) AG_TEST_(logical_or, a, b)
#define ag_where(condition, a, b) AG_TERNARY_(where, condition, a, b)
#define ag_clamp(x, low, high) AG_TERNARY_(clamp, x, low, high)
#define ag_complex(a, b) AG_ON_2_(AG_TENSORS_2_, ag_complex, a, b)
#endif
/** @endcond */

#endif
