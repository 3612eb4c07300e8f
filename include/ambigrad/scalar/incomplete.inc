/* The incomplete gamma and beta functions, for a user's type AG_S over AG_INNER_S. They are no
 * rules, since they have loops and three operands. Instead each mixed partial derivative is a
 * function on doubles, ag_incomplete_(), and so the slope of one is just the next. */

AG_DEFINE AG_S AG_FN(incomplete_term_)(AG_S operand, ag_incomplete_partial_ next, AG_S a, AG_S b,
                                       AG_S x) {
    AG_S slope = AG_FN(lift)(AG_INNER(incomplete_)(next, a.value, b.value, x.value));
    return AG_FN(along_)(operand, slope, NAN);
}

static inline AG_UNUSED AG_S AG_FN(incomplete_)(ag_incomplete_partial_ f, AG_S a, AG_S b, AG_S x) {
    AG_S y = AG_FN(add)(AG_FN(incomplete_term_)(a, ag_next_partial_(f, 0), a, b, x),
                        AG_FN(incomplete_term_)(x, ag_next_partial_(f, 2), a, b, x));
    if (f.function == AG_BETAINC_)
        y = AG_FN(add)(y, AG_FN(incomplete_term_)(b, ag_next_partial_(f, 1), a, b, x));
    y.value = AG_INNER(incomplete_)(f, a.value, b.value, x.value);
    return y;
}

AG_INCOMPLETE_FUNCTIONS_(AG_S, AG_FN)
