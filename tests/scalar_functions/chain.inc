/* Generic code with a helper, a loop and a branch. */

static inline AG_S AG_NAME(link)(AG_S a, AG_S b) { return ag_mul(ag_sin(a), ag_square(b)); }

/* y[i] is link(x[i], x[i + 1]), times x[0] if x[i] is negative. `length` counts x. */
static inline void AG_NAME(chain)(const AG_S *x, AG_S *y, void *length) {
    for (int i = 0; i + 1 < *(int *)length; i++) {
        y[i] = AG_NAME(link)(x[i], x[i + 1]);
        if (ag_lt(x[i], 0)) y[i] = ag_mul(y[i], x[0]);
    }
}
