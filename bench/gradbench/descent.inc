/* The evals' gradient descent, over the type NUMBER. Its constants are theirs. Undefines NUMBER. */

INLINE bool ON_NUMBER(is_short)(int count, const NUMBER *v) {
    double squares = ag_square(ag_item(v[0]));
    for (int k = 1; k < count; k++) squares += ag_square(ag_item(v[k]));
    return squares <= 1e-5 * 1e-5;
}

/* Moves `x` from the nest's start to a minimum of `f`, and returns the value there. */
INLINE NUMBER ON_NUMBER(descend)(NUMBER f(nest *, const NUMBER *, const NUMBER *),
                                 void gradient_of(nest *, const NUMBER *, const NUMBER *, NUMBER *),
                                 nest *n, int count, const NUMBER *parameters, NUMBER *x) {
    enum { MOST_STEPS = 100000 };
    NUMBER gradient[PLANE], move[PLANE], trial[PLANE];
    for (int k = 0; k < count; k++) x[k] = ag_as(NUMBER, n->start[k]);
    NUMBER value = f(n, x, parameters);
    gradient_of(n, x, parameters, gradient);
    double rate = 1e-5;
    for (int step = 0, successes = 0; !ON_NUMBER(is_short)(count, gradient); step++) {
        if (successes == 10) rate *= 2, successes = 0;
        for (int k = 0; k < count; k++) {
            trial[k] = ag_sub(x[k], ag_mul(rate, gradient[k]));
            move[k] = ag_sub(x[k], trial[k]);
        }
        if (ON_NUMBER(is_short)(count, move)) break;
        NUMBER lower = f(n, trial, parameters);
        if (ag_lt(lower, value)) {
            for (int k = 0; k < count; k++) x[k] = trial[k];
            value = lower, successes++;
            gradient_of(n, x, parameters, gradient);
        } else if (ag_isfinite(lower) || (ag_isfinite(value) && !failed(n->job))) {
            rate /= 2, successes = 0;
        } else {
            step = MOST_STEPS;
        }
        if (step == MOST_STEPS) {
            refuse(n->job, "the descent finds no minimum from this start");
            return ag_as(NUMBER, NAN);
        }
    }
    return value;
}

#undef NUMBER
