/* The binary rules of real numbers. Included by rules.inc. */

/* Whether a is the larger or tied. NaN wins, and NaNs tie. */
AG_DEFINE AG_MASK AG_FN(is_maximum)(AG_S a, AG_S b) {
    return AG_FN(either)(AG_FN(le)(b, a), AG_FN(ne)(a, a));
}
AG_DEFINE AG_MASK AG_FN(is_minimum)(AG_S a, AG_S b) {
    return AG_FN(either)(AG_FN(le)(a, b), AG_FN(ne)(a, a));
}
AG_DEFINE AG_S AG_FN(winners_share)(AG_MASK wins, AG_MASK other_wins, AG_S t) {
    return AG_WHERE(wins, AG_WHERE(other_wins, AG_TIMES(0.5, t), t), AG_CONSTANT(t, 0));
}

AG_VALUE(maximum)(AG_S a, AG_S b) { return AG_WHERE(AG_FN(is_maximum)(a, b), a, b); }
AG_PARTIAL(maximum_da) {
    return AG_FN(winners_share)(AG_FN(is_maximum)(a, b), AG_FN(is_maximum)(b, a), t);
}
AG_PARTIAL(maximum_db) { return AG_FN(maximum_da)(b, a, y, t); }

AG_VALUE(minimum)(AG_S a, AG_S b) { return AG_WHERE(AG_FN(is_minimum)(a, b), a, b); }
AG_PARTIAL(minimum_da) {
    return AG_FN(winners_share)(AG_FN(is_minimum)(a, b), AG_FN(is_minimum)(b, a), t);
}
AG_PARTIAL(minimum_db) { return AG_FN(minimum_da)(b, a, y, t); }

/* Dividing by this gives 0 at the origin, at every order. */
AG_DEFINE AG_S AG_FN(radius_divisor)(AG_S radius) {
    return AG_WHERE(AG_IS(radius, eq, 0), AG_CONSTANT(radius, INFINITY), radius);
}

/* x / size, but the sign of an infinite x. */
AG_DEFINE AG_S AG_FN(relative_to)(AG_S x, AG_S size) {
    AG_S own = AG_FN(abs)(x), ratio = AG_DIV(x, AG_FN(radius_divisor)(size));
    return AG_WHERE(AG_IS(own, eq, INFINITY), AG_FN(sign)(x), ratio);
}

/* a / hypot(a, b), also where the radius overflows or is subnormal. */
AG_DEFINE AG_S AG_FN(cosine)(AG_S a, AG_S b) {
    AG_S size_a = AG_FN(abs)(a), size_b = AG_FN(abs)(b);
    AG_S size = AG_WHERE(AG_FN(is_maximum)(size_a, size_b), size_a, size_b);
    AG_S u = AG_FN(relative_to)(a, size), v = AG_FN(relative_to)(b, size);
    return AG_DIV(u, AG_FN(radius_divisor)(AG_FN(hypot)(u, v)));
}

AG_PARTIAL(hypot_da) {
    AG_S slope = AG_QUICKLY(AG_FN(is_extreme)(y), AG_DIV(a, y), AG_FN(cosine)(a, b));
    return AG_CHAIN(t, AG_FN(cusp)(y, a, slope));
}
AG_PARTIAL(hypot_db) { return AG_FN(hypot_da)(b, a, y, t); }

/* side / (a^2 + b^2), without the squares, which could overflow. */
AG_DEFINE AG_S AG_FN(over_radius_twice)(AG_S side, AG_S a, AG_S b) {
    /* hypot would hide a NaN beside an infinity. */
    AG_S radius = AG_WHERE(AG_FN(either)(AG_FN(le)(a, b), AG_FN(le)(b, a)),
                           AG_FN(radius_divisor)(AG_FN(hypot)(a, b)), AG_CONSTANT(a, NAN));
    return AG_CHAIN(AG_DIV(side, radius), AG_FN(recip)(radius));
}
AG_DEFINE AG_S AG_FN(radius_squared)(AG_S a, AG_S b) { return AG_ADD(AG_MUL(a, a), AG_MUL(b, b)); }
AG_DEFINE AG_S AG_FN(over_radius_squared)(AG_S side, AG_S a, AG_S b) {
    return AG_QUICKLY(AG_FN(is_extreme)(AG_FN(radius_squared)(a, b)),
                      AG_DIV(side, AG_FN(radius_squared)(a, b)),
                      AG_FN(over_radius_twice)(side, a, b));
}
AG_PARTIAL(atan2_da) { return AG_CHAIN(t, AG_FN(over_radius_squared)(b, a, b)); }
AG_PARTIAL(atan2_db) { return AG_CHAIN(t, AG_FN(over_radius_squared)(AG_NEG(a), a, b)); }

/* a - b, but 0 between equal infinities. */
AG_DEFINE AG_S AG_FN(gap)(AG_S a, AG_S b) {
    AG_S gap = AG_SUB(a, b);
    return AG_WHERE(AG_FN(both)(AG_FN(eq)(a, b), AG_FN(ne)(gap, gap)), AG_CONSTANT(a, 0), gap);
}
/* An operand of -inf is masked out, even beside another. */
AG_DEFINE AG_S AG_FN(unless_masked)(AG_S operand, AG_S t) {
    return AG_WHERE(AG_IS(operand, eq, -INFINITY), AG_CONSTANT(t, 0), t);
}
AG_VALUE(logaddexp)(AG_S a, AG_S b) {
    return AG_ADD(AG_FN(maximum)(a, b), AG_FN(log1p_unit)(AG_FN(tail)(AG_FN(gap)(a, b))));
}
AG_PARTIAL(logaddexp_da) {
    return AG_FN(unless_masked)(a, AG_CHAIN(t, AG_FN(sigmoid)(AG_FN(gap)(a, b))));
}
AG_PARTIAL(logaddexp_db) {
    return AG_FN(unless_masked)(b, AG_CHAIN(t, AG_FN(cosigmoid)(AG_FN(gap)(a, b))));
}
