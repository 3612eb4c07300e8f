/* The activations. Included by rules.inc.
 * A product with x is a chain, so that an infinite x gives the function's limit. */

AG_VALUE(relu)(AG_S x) { return AG_WHERE(AG_IS(x, le, 0), AG_CONSTANT(x, 0), x); }
AG_SLOPE(relu) { return AG_WHERE(AG_IS(x, le, 0), AG_CONSTANT(x, 0), AG_CONSTANT(x, 1)); }

/* 0 up to `low`, `above` from `high` on, and `between` elsewhere. */
AG_DEFINE AG_S AG_FN(ramp)(AG_S x, double low, double high, AG_S between, AG_S above) {
    AG_S upper = AG_WHERE(AG_FN(le)(AG_CONSTANT(x, high), x), above, between);
    return AG_WHERE(AG_IS(x, le, low), AG_CONSTANT(x, 0), upper);
}

AG_VALUE(unit_clip)(AG_S x) { return AG_FN(ramp)(x, 0, 1, x, AG_CONSTANT(x, 1)); }
AG_SLOPE(unit_clip) { return AG_FN(ramp)(x, 0, 1, AG_CONSTANT(x, 1), AG_CONSTANT(x, 0)); }

AG_VALUE(hard_swish)(AG_S x) {
    return AG_FN(ramp)(x, -3, 3, AG_MUL(x, AG_TIMES(1.0 / 6, AG_PLUS(3, x))), x);
}
AG_SLOPE(hard_swish) {
    return AG_FN(ramp)(x, -3, 3, AG_TIMES(1.0 / 3, AG_PLUS(1.5, x)), AG_CONSTANT(x, 1));
}

AG_VALUE(softsign)(AG_S x) {
    AG_S size = AG_FN(abs)(x);
    return AG_WHERE(AG_IS(size, eq, INFINITY), AG_FN(sign)(x), AG_DIV(x, AG_PLUS(1, size)));
}
AG_SLOPE(softsign) { return AG_FN(square)(AG_FN(recip)(AG_PLUS(1, AG_FN(abs)(x)))); }

/* The logistic family writes exp(x) as rise / fall: one of them is 1 and the other exp(-|x|), so
 * nothing overflows, neither tail cancels, and all orders share one exponential. */
AG_DEFINE AG_S AG_FN(tail)(AG_S x) { return AG_FN(decay)(AG_FN(fold)(x)); }
AG_DEFINE AG_S AG_FN(rise)(AG_S x) {
    return AG_WHERE(AG_IS(x, lt, 0), AG_FN(tail)(x), AG_CONSTANT(x, 1));
}
AG_DEFINE AG_S AG_FN(fall)(AG_S x) {
    return AG_WHERE(AG_IS(x, lt, 0), AG_CONSTANT(x, 1), AG_FN(tail)(x));
}
AG_DEFINE AG_S AG_FN(rise_and_fall)(AG_S x) { return AG_PLUS(1, AG_FN(tail)(x)); }

/* cosigmoid is 1 - sigmoid. */
AG_VALUE(sigmoid)(AG_S x) { return AG_MUL(AG_FN(rise)(x), AG_FN(recip)(AG_FN(rise_and_fall)(x))); }
AG_HELPER(cosigmoid)(AG_S x) {
    return AG_MUL(AG_FN(fall)(x), AG_FN(recip)(AG_FN(rise_and_fall)(x)));
}
AG_SLOPE(sigmoid) { return AG_MUL(y, AG_FN(cosigmoid)(x)); }
AG_SLOPE(cosigmoid) { return AG_NEG(AG_MUL(AG_FN(sigmoid)(x), y)); }

AG_VALUE(softplus)(AG_S x) { return AG_ADD(AG_FN(relu)(x), AG_FN(log1p_unit)(AG_FN(tail)(x))); }
AG_SLOPE(softplus) { return AG_FN(sigmoid)(x); }

AG_VALUE(log_sigmoid)(AG_S x) {
    AG_S negative_part = AG_WHERE(AG_IS(x, lt, 0), x, AG_CONSTANT(x, 0));
    return AG_SUB(negative_part, AG_FN(log1p_unit)(AG_FN(tail)(x)));
}
AG_SLOPE(log_sigmoid) { return AG_FN(cosigmoid)(x); }

/* The slope of x sigmoid(u), given u and x u'. */
AG_DEFINE AG_S AG_FN(gated_slope)(AG_S u, AG_S x_du) {
    AG_S gate = AG_FN(sigmoid)(u);
    return AG_ADD(gate, AG_CHAIN(x_du, AG_FN(sigmoid_slope)(u, gate)));
}

AG_VALUE(silu)(AG_S x) { return AG_CHAIN(x, AG_FN(sigmoid)(x)); }
AG_SLOPE(silu) { return AG_FN(gated_slope)(x, x); }

/* sqrt(8 / pi) (x + 0.044715 k x^3). gelu_tanh is x sigmoid(u), with u this cubic for k = 1. */
AG_DEFINE AG_S AG_FN(gelu_cubic)(AG_S x, double k) {
    const double scale = 1.59576912160573071176;
    return AG_MUL(x, AG_PLUS(scale, AG_TIMES(scale * 0.044715 * k, AG_FN(square)(x))));
}
AG_VALUE(gelu_tanh)(AG_S x) { return AG_CHAIN(x, AG_FN(sigmoid)(AG_FN(gelu_cubic)(x, 1))); }
AG_SLOPE(gelu_tanh) { return AG_FN(gated_slope)(AG_FN(gelu_cubic)(x, 1), AG_FN(gelu_cubic)(x, 3)); }

/* The normal distribution function is erfc(z) / 2; 1 + erf would cancel on the left. */
AG_DEFINE AG_S AG_FN(gelu_z)(AG_S x) { return AG_TIMES(-0.70710678118654752440, x); }
AG_VALUE(gelu)(AG_S x) { return AG_CHAIN(x, AG_TIMES(0.5, AG_FN(erfc)(AG_FN(gelu_z)(x)))); }
AG_SLOPE(gelu) {
    AG_S z = AG_FN(gelu_z)(x), density = AG_TIMES(0.39894228040143267794, AG_FN(gaussian)(z));
    return AG_ADD(AG_TIMES(0.5, AG_FN(erfc)(z)), AG_CHAIN(x, density));
}

/* tanh(softplus(x)) = (s^2 - fall^2) / (s^2 + fall^2), where s = rise + fall. */
AG_DEFINE AG_S AG_FN(mish_scale)(AG_S x) {
    AG_S s = AG_FN(rise_and_fall)(x);
    return AG_FN(recip)(AG_ADD(AG_FN(square)(s), AG_FN(square)(AG_FN(fall)(x))));
}
AG_HELPER(mish_gate)(AG_S x) {
    AG_S difference = AG_MUL(AG_FN(rise)(x), AG_ADD(AG_FN(rise_and_fall)(x), AG_FN(fall)(x)));
    return AG_MUL(difference, AG_FN(mish_scale)(x));
}
AG_SLOPE(mish_gate) {
    AG_S top = AG_MUL(AG_TIMES(4, AG_FN(rise)(x)), AG_FN(rise_and_fall)(x));
    return AG_MUL(top, AG_FN(square)(AG_MUL(AG_FN(fall)(x), AG_FN(mish_scale)(x))));
}
AG_VALUE(mish)(AG_S x) { return AG_CHAIN(x, AG_FN(mish_gate)(x)); }
AG_SLOPE(mish) {
    AG_S gate = AG_FN(mish_gate)(x);
    return AG_ADD(gate, AG_CHAIN(x, AG_FN(mish_gate_slope)(x, gate)));
}

/* An activation with a parameter is a binary rule: b is the parameter, and has no derivative. */
AG_VALUE(leaky_relu)(AG_S a, AG_S b) { return AG_WHERE(AG_IS(a, le, 0), AG_CHAIN(a, b), a); }
AG_PARTIAL(leaky_relu_da) { return AG_WHERE(AG_IS(a, le, 0), AG_CHAIN(t, b), t); }

AG_VALUE(elu)(AG_S a, AG_S b) { return AG_WHERE(AG_IS(a, le, 0), AG_MUL(b, AG_FN(expm1)(a)), a); }
AG_PARTIAL(elu_da) { return AG_WHERE(AG_IS(a, le, 0), AG_CHAIN(t, AG_MUL(b, AG_FN(exp)(a))), t); }

AG_VALUE(celu)(AG_S a, AG_S b) {
    return AG_WHERE(AG_IS(a, le, 0), AG_MUL(b, AG_FN(expm1)(AG_DIV(a, b))), a);
}
AG_PARTIAL(celu_da) { return AG_WHERE(AG_IS(a, le, 0), AG_CHAIN(t, AG_FN(exp)(AG_DIV(a, b))), t); }

#define AG_NO_DB_(name, ...)                                                                       \
    AG_PARTIAL(name##_db) { return AG_CONSTANT(t, 0); }
AG_PARAMETRIC_OPS(AG_NO_DB_)
#undef AG_NO_DB_

#define AG_SELU_SCALE 1.05070098735548049342
#define AG_SELU_ALPHA 1.67326324235437728482
AG_VALUE(selu)(AG_S x) {
    return AG_TIMES(AG_SELU_SCALE, AG_FN(elu)(x, AG_CONSTANT(x, AG_SELU_ALPHA)));
}
AG_SLOPE(selu) {
    AG_S left = AG_TIMES(AG_SELU_SCALE * AG_SELU_ALPHA, AG_FN(exp)(x));
    return AG_WHERE(AG_IS(x, le, 0), left, AG_CONSTANT(x, AG_SELU_SCALE));
}
#undef AG_SELU_SCALE
#undef AG_SELU_ALPHA
