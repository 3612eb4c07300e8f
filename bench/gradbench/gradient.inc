/* The gradient of a function over AG_S, as scalars of the type NUMBER. AG_S is taped if REVERSE is
 * 1, and otherwise a dual with a lane for each variable. */

INLINE void AG_NAME(gradient)(AG_S f(nest *, const AG_S *, const AG_S *), nest *n,
                              ag_scalar_tape *tape, int count, const NUMBER *x,
                              const NUMBER *parameters, NUMBER *gradient) {
    AG_S variable[PLANE], fixed[PLANE];
    for (int k = 0; k < PLANE; k++) fixed[k] = OF_TYPE(lift)(parameters[k]);
#if REVERSE
    OF_TYPE(begin)(tape);
    for (int k = 0; k < count; k++) variable[k] = OF_TYPE(watch)(tape, x[k]);
    OF_TYPE(backward)(tape, f(n, variable, fixed));
    for (int k = 0; k < count; k++) gradient[k] = OF_TYPE(gradient)(tape, variable[k]);
#else
    (void)tape;
#pragma GCC unroll 2
    for (int k = 0; k < count; k++) {
        variable[k] = OF_TYPE(lift)(x[k]);
        variable[k].tangent[k] = ag_as(NUMBER, 1);
    }
    AG_S y = f(n, variable, fixed);
    for (int k = 0; k < count; k++) gradient[k] = y.tangent[k];
#endif
}
