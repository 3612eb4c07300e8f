/* The rules that hold for real and complex numbers alike. Included by rules.inc.
 * A rule without a value here is a primitive of the instance. */

AG_SLOPE(neg) { return AG_CONSTANT(x, -1); }

AG_VALUE(square)(AG_S x) { return AG_MUL(x, x); }
AG_SLOPE(square) { return AG_ADD(x, x); }

AG_VALUE(recip)(AG_S x) { return AG_DIV(AG_CONSTANT(x, 1), x); }
AG_SLOPE(recip) { return AG_NEG(AG_FN(square)(y)); }

/* Adding 0 turns the root of -0 into +0, whose slope is +inf. */
AG_SLOPE(sqrt) { return AG_DIV(AG_CONSTANT(y, 0.5), AG_PLUS(0, y)); }

AG_VALUE(rsqrt)(AG_S x) { return AG_FN(recip)(AG_FN(sqrt)(x)); }
AG_SLOPE(rsqrt) { return AG_MUL(AG_TIMES(-0.5, y), AG_FN(square)(y)); }

AG_SLOPE(exp) { return y; }
AG_SLOPE(expm1) { return AG_FN(exp)(x); }
AG_SLOPE(log) { return AG_FN(recip)(x); }
AG_SLOPE(log1p) { return AG_FN(recip)(AG_PLUS(1, x)); }
AG_SLOPE(sin) { return AG_FN(cos)(x); }
AG_SLOPE(cos) { return AG_NEG(AG_FN(sin)(x)); }

/* 1 / cosh^2, since 1 - tanh^2 cancels in the tails. */
AG_SHORTCUT(sech2)(AG_S x) {
    AG_S e = AG_FN(exp)(x);
    return AG_FN(square)(AG_DIV(AG_CONSTANT(x, 2), AG_ADD(e, AG_FN(recip)(e))));
}
AG_SLOPE(sech2) { return AG_MUL(AG_TIMES(-2, AG_FN(tanh)(x)), y); }
AG_SLOPE(tanh) { return AG_FN(sech2)(x); }

AG_PARTIAL(add_da) { return t; }
AG_PARTIAL(add_db) { return t; }

AG_PARTIAL(sub_da) { return t; }
AG_PARTIAL(sub_db) { return AG_NEG(t); }

AG_PARTIAL(mul_da) { return AG_CHAIN(t, b); }
AG_PARTIAL(mul_db) { return AG_CHAIN(t, a); }

AG_PARTIAL(chain_da) { return AG_CHAIN(t, b); }
AG_PARTIAL(chain_db) { return AG_CHAIN(t, a); }

/* A tangent a times a slope b that may be 0 by accident, and so must not hide an infinity. */
AG_VALUE(carry)(AG_S a, AG_S b) { return AG_WHERE(AG_IS(a, eq, 0), AG_CHAIN(a, b), AG_MUL(a, b)); }
AG_PARTIAL(carry_da) { return AG_CHAIN(t, b); }
AG_PARTIAL(carry_db) { return AG_CHAIN(t, a); }

AG_PARTIAL(div_da) { return AG_CHAIN(t, AG_FN(recip)(b)); }
AG_PARTIAL(div_db) { return AG_CHAIN(t, AG_NEG(AG_DIV(y, b))); }

#ifdef AG_HOLOMORPHIC
AG_DEFINE AG_S AG_FN(lower_power)(AG_S a, AG_S b) { return AG_FN(pow)(a, AG_PLUS(-1, b)); }
#else
AG_DEFINE AG_S AG_FN(lower_power_where)(AG_MASK divides, AG_S a, AG_S b) {
    AG_S power = AG_FN(pow)(a, AG_WHERE(divides, b, AG_PLUS(-1, b)));
    return AG_WHERE(divides, AG_DIV(power, a), power);
}

/* Rounding can make b - 1 whole, or even, which matters for a negative base. */
AG_DEFINE AG_S AG_FN(lower_power)(AG_S a, AG_S b) {
    AG_S lower = AG_PLUS(-1, b);
    AG_MASK rounded =
        AG_FN(either)(AG_FN(ne)(AG_PLUS(1, lower), b), AG_IS(AG_SUB(b, lower), ne, 1));
    AG_MASK negative = AG_IS(a, lt, 0);
    AG_MASK divides = AG_FN(both)(rounded, AG_FN(both)(negative, AG_IS(a, ne, -INFINITY)));
    return AG_QUICKLY(divides, AG_FN(pow)(a, lower), AG_FN(lower_power_where)(divides, a, b));
}
#endif

/* a^(b - 1). A whole exponent keeps its exact powers. */
AG_DEFINE AG_S AG_FN(power_below)(AG_S a, AG_S b, AG_UNUSED AG_S y) {
    return AG_QUICKLY(AG_FN(either)(AG_FN(eq)(b, AG_FN(round)(b)), AG_FN(is_extreme)(y)),
                      AG_DIV(y, a), AG_FN(lower_power)(a, b));
}

/* y factor, which can be finite though y = a^b is not. */
AG_DEFINE AG_S AG_FN(times_power)(AG_S factor, AG_S a, AG_S b, AG_S y) {
    AG_MASK overflows = AG_IS(y, eq, INFINITY);
    AG_S root = AG_FN(pow)(a, AG_WHERE(overflows, AG_TIMES(0.5, b), AG_CONSTANT(b, 0)));
    return AG_CHAIN(AG_CHAIN(AG_WHERE(overflows, root, y), factor), root);
}

/* The inner chains give x^0 the slope 0 in x, and 0^y the slope 0 in y. */
AG_PARTIAL(pow_da) { return AG_CHAIN(t, AG_CHAIN(b, AG_FN(power_below)(a, b, y))); }
AG_PARTIAL(pow_db) {
    AG_MASK both_zero = AG_FN(both)(AG_IS(a, eq, 0), AG_IS(b, eq, 0));
    AG_S factor = AG_FN(log)(AG_WHERE(both_zero, AG_CONSTANT(a, 1), a));
    return AG_CHAIN(t, AG_QUICKLY(AG_IS(y, eq, INFINITY), AG_CHAIN(y, factor),
                                  AG_FN(times_power)(factor, a, b, y)));
}
