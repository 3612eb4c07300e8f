/* The inner maximum over the type NUMBER, by gradients over AG_S. Undefines both, and REVERSE. */
#include "gradient.inc"

INLINE AG_S AG_NAME(inner_cost)(nest *n, const AG_S *y, const AG_S *x) {
    return (void)n, NEGATED_PAYOFF(x, y);
}

INLINE NUMBER AG_NAME(inner_value)(nest *n, const NUMBER *y, const NUMBER *x) {
    return (void)n, NEGATED_PAYOFF(x, y);
}

INLINE void AG_NAME(inner_slope)(nest *n, const NUMBER *y, const NUMBER *x, NUMBER *slope) {
    AG_NAME(gradient)(AG_NAME(inner_cost), n, n->inner, PLANE, y, x, slope);
}

INLINE NUMBER AG_NAME(maximise)(nest *n, const NUMBER *x, NUMBER *y) {
    return ag_neg(ON_NUMBER(descend)(AG_NAME(inner_value), AG_NAME(inner_slope), n, PLANE, x, y));
}

static NUMBER AG_NAME(maximum)(nest *n, const NUMBER *x, const NUMBER *unused) {
    (void)unused;
    NUMBER fixed[] = {x[0], x[1]}, y[PLANE];
    return AG_NAME(maximise)(n, fixed, y);
}

#undef AG_S
#undef NUMBER
#undef REVERSE
