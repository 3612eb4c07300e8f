#include "references.h"

#include <math.h>

enum { ring_size = 512 };
static mpfr_t ring[ring_size];

void set_precision(int bits) {
    for (int k = 0; k < ring_size; k++) mpfr_init2(ring[k], bits);
}

static mpfr_ptr fresh(void) {
    static unsigned next;
    return ring[next++ % ring_size];
}

#define RESULT(function, ...)                                                                      \
    mpfr_ptr y = fresh();                                                                          \
    function(y, __VA_ARGS__, MPFR_RNDN);                                                           \
    return y

exact number(double x) { RESULT(mpfr_set_d, x); }
exact add(exact a, exact b) { RESULT(mpfr_add, a, b); }
exact sub(exact a, exact b) { RESULT(mpfr_sub, a, b); }
exact mul(exact a, exact b) { RESULT(mpfr_mul, a, b); }
exact over(exact a, exact b) { RESULT(mpfr_div, a, b); }
double rounded(exact x) { return mpfr_get_d(x, MPFR_RNDN); }

/* clang-format off */
#define AS(name, function) static exact name##_(exact x) { RESULT(mpfr_##function, x); }
#define SAME(name) AS(name, name)
SAME(neg) SAME(abs) SAME(sqrt) SAME(cbrt) SAME(exp) SAME(exp2) SAME(exp10) SAME(expm1) SAME(log)
SAME(log2) SAME(log10) SAME(log1p) SAME(sin) SAME(cos) SAME(tan) SAME(asin) SAME(acos) SAME(atan)
SAME(sinh) SAME(cosh) SAME(tanh) SAME(asinh) SAME(acosh) SAME(atanh) SAME(erf) SAME(erfc)
SAME(sech) SAME(digamma) AS(square, sqr) AS(floor, rint_floor) AS(ceil, rint_ceil) AS(round, rint)
SAME(j0) SAME(j1) AS(trunc, rint_trunc)
static exact lgamma_(exact x) { int sign; RESULT(mpfr_lgamma, &sign, x); }

#define DEFINE(name, value) static exact name(exact x) { (void)x; return value; }
#define SLOPE(name, slope) DEFINE(name##_slope, slope)
#define RULE(name, value, slope) DEFINE(name##_, value) SLOPE(name, slope)
#define N number
#define ABOVE(limit) (mpfr_cmp_d(x, limit) > 0)
#define BELOW(limit) (mpfr_cmp_d(x, limit) < 0)
#define PI acos_(N(-1))
#define BELL(x) over(exp_(neg_(square_(x))), sqrt_(PI))

DEFINE(sign_, N(mpfr_sgn(x)))
SLOPE(neg, N(-1))
SLOPE(abs, sign_(x))
SLOPE(square, mul(N(2), x))
RULE(recip, over(N(1), x), over(N(-1), square_(x)))
SLOPE(sqrt, over(N(0.5), sqrt_(x)))
RULE(rsqrt, recip_(sqrt_(x)), over(N(-0.5), mul(x, sqrt_(x))))
SLOPE(cbrt, recip_(mul(N(3), cbrt_(square_(x)))))
SLOPE(exp, exp_(x))
SLOPE(exp2, mul(exp2_(x), log_(N(2))))
SLOPE(exp10, mul(exp10_(x), log_(N(10))))
SLOPE(expm1, exp_(x))
SLOPE(log, recip_(x))
SLOPE(log2, recip_(mul(x, log_(N(2)))))
SLOPE(log10, recip_(mul(x, log_(N(10)))))
SLOPE(log1p, recip_(add(N(1), x)))
SLOPE(sin, cos_(x))
SLOPE(cos, neg_(sin_(x)))
SLOPE(tan, recip_(square_(cos_(x))))
SLOPE(asin, rsqrt_(sub(N(1), square_(x))))
SLOPE(acos, neg_(asin_slope(x)))
SLOPE(atan, recip_(add(N(1), square_(x))))
SLOPE(sinh, cosh_(x))
SLOPE(cosh, sinh_(x))
SLOPE(tanh, square_(sech_(x)))
SLOPE(asinh, rsqrt_(add(square_(x), N(1))))
SLOPE(acosh, BELOW(1) ? sqrt_(N(-1)) : rsqrt_(sub(square_(x), N(1))))
SLOPE(atanh, recip_(sub(N(1), square_(x))))
SLOPE(erf, mul(N(2), BELL(x)))
SLOPE(erfc, mul(N(-2), BELL(x)))
SLOPE(lgamma, digamma_(x))

RULE(relu, ABOVE(0) ? x : N(0), N(ABOVE(0)))
RULE(unit_clip, ABOVE(1) ? N(1) : relu_(x), N(ABOVE(0) && BELOW(1)))
RULE(hard_swish, mul(x, unit_clip_(over(add(x, N(3)), N(6)))),
     ABOVE(-3) && BELOW(3) ? add(over(x, N(3)), N(0.5)) : N(ABOVE(0)))
RULE(softsign, over(x, add(N(1), abs_(x))), recip_(square_(add(N(1), abs_(x)))))
RULE(sigmoid, recip_(add(N(1), exp_(neg_(x)))), mul(N(0.25), tanh_slope(mul(N(0.5), x))))
RULE(softplus, ABOVE(1e6) ? x : log1p_(exp_(x)), sigmoid_(x))
RULE(log_sigmoid, neg_(softplus_(neg_(x))), sigmoid_(neg_(x)))
RULE(silu, mul(x, sigmoid_(x)), add(sigmoid_(x), mul(x, sigmoid_slope(x))))
RULE(mish, mul(x, tanh_(softplus_(x))),
     add(tanh_(softplus_(x)), mul(mul(x, sigmoid_(x)), tanh_slope(softplus_(x)))))
#define SELU_SCALE N(1.0507009873554804934)
#define SELU_ALPHA N(1.6732632423543772848)
RULE(selu, mul(SELU_SCALE, ABOVE(0) ? x : mul(SELU_ALPHA, expm1_(x))),
     mul(SELU_SCALE, ABOVE(0) ? N(1) : mul(SELU_ALPHA, exp_(x))))
DEFINE(normal_cdf, mul(N(0.5), erfc_(neg_(mul(x, sqrt_(N(0.5)))))))
RULE(gelu, mul(x, normal_cdf(x)),
     add(normal_cdf(x), mul(mul(x, sqrt_(N(0.5))), BELL(mul(x, sqrt_(N(0.5)))))))
/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
#define CUBIC(k) mul(mul(sqrt_(over(N(8), PI)), x), add(N(1), mul(over(N(k), N(1e6)), square_(x))))
RULE(gelu_tanh, mul(x, sigmoid_(CUBIC(44715))),
     add(sigmoid_(CUBIC(44715)), mul(CUBIC(3 * 44715), sigmoid_slope(CUBIC(44715)))))

#define UNDEFINED sqrt_(N(-1))
#define IS_ZERO mpfr_zero_p(x)
/* Below this, the first term of a series is right to half the precision in use. */
#define IS_TINY (IS_ZERO || mpfr_get_exp(x) < -mpfr_get_prec(x) / 4)
RULE(sinc, IS_ZERO ? N(1) : over(sin_(x), x),
     IS_TINY ? over(x, N(-3)) : over(sub(cos_(x), sinc_(x)), x))
RULE(logit, log_(over(x, sub(N(1), x))),
     BELOW(0) || ABOVE(1) ? UNDEFINED : recip_(mul(x, sub(N(1), x))))
RULE(log1mexp, BELOW(-1) ? log1p_(neg_(exp_(x))) : log_(neg_(expm1_(x))),
     ABOVE(0) ? UNDEFINED : IS_ZERO ? N(-INFINITY) : neg_(recip_(expm1_(neg_(x)))))
RULE(ndtr, normal_cdf(x), mul(sqrt_(N(0.5)), BELL(mul(x, sqrt_(N(0.5))))))
SLOPE(j0, neg_(j1_(x)))
SLOPE(j1, IS_ZERO ? N(0.5) : sub(j0_(x), over(j1_(x), x)))
/* clang-format on */

#include "special_references.inc"

/* clang-format off */
/* An op added to the end of the list is held to the bound of a primitive. */
#define IS_ACTIVATION(rule) ((rule) >= AG_RULE_relu && (rule) <= AG_RULE_hard_swish)
#define ROW(name, cost)                                                                            \
    [AG_RULE_##name] = {#name, name##_, name##_slope, IS_ACTIVATION(AG_RULE_##name)},
#define PIECEWISE_CONSTANT_ROW(name, cost) [AG_RULE_##name] = {#name, name##_, NULL, false},
const reference references[AG_UNARY_RULE_COUNT] = {
    AG_HOLOMORPHIC_UNARY_OPS(ROW) AG_REAL_UNARY_OPS(ROW) ROW(unit_clip, LIGHT) AG_STEP_OPS(PIECEWISE_CONSTANT_ROW)};
/* clang-format on */
