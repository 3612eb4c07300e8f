/* The kernels of terms.h for one type. Undefines AG_V and DTYPE. */
#define GROUP (UNROLL * LANES)

/* chain differs from mul only where that gives NaN. Then up to a group of elements is done again,
 * with each product by its own kernel. */
static __attribute__((noinline, cold)) void AG_V(carefully)(int first, int second, int64_t n,
                                                            const REAL *const *from,
                                                            const ag_term_weights *weights,
                                                            REAL *y) {
    REAL product[2][GROUP];
    const REAL *term[] = {from[0], from[2]};
    for (int t = 0; t < 2; t++) {
        if ((t ? second : first) < 2) continue;
        ag_binary_kernel(weights->chain[t] ? AG_RULE_chain : AG_RULE_mul, DTYPE)(
            n, (char *[]){(char *)term[t], (char *)from[2 * t + 1], (char *)product[t]}, 0);
        term[t] = product[t];
    }
    for (int64_t i = 0; i < n; i++) {
        REAL sum = (REAL)weights->scale[0] * term[0][i];
        y[i] = second ? sum + (REAL)weights->scale[1] * term[1][i] : sum;
    }
}

/* Does `count` vectors, or one element if that is 0. */
AG_INLINE void AG_V(term_step)(int first, int second, int count, const REAL *const *from, VEC a,
                               VEC b, const ag_term_weights *weights, REAL *y) {
    VEC sum[UNROLL], all = {0};
    const int vectors = count + !count;
    UNROLLED for (int u = 0; u < vectors; u++) {
        VEC x[FACTORS];
        UNROLLED for (int k = 0; k < FACTORS; k++) {
            if (k % 2 < (k < 2 ? first : second))
                x[k] = count ? AG_V(load)(from[k] + u * LANES) : AG_V(broadcast)(*from[k]);
        }
        sum[u] = a * (first == 2 ? x[0] * x[1] : x[0]);
        if (second) sum[u] += b * (second == 2 ? x[2] * x[3] : x[2]);
        all = u ? all + sum[u] : sum[u];
    }
    // NOLINTNEXTLINE(misc-redundant-expression)
    if (first == 2 && __builtin_expect(AG_V(any)((AG_V(mask))(all != all)), 0)) {
        AG_V(carefully)
        (first, second, count ? count * LANES : 1,
         (const REAL *[]){from[0], from[1], from[2], from[3]}, weights, y);
        return;
    }
    UNROLLED for (int u = 0; u < count; u++) AG_V(store)(y + u * LANES, sum[u]);
    if (!count) *y = sum[0][0];
}

AG_INLINE void AG_V(term_loop)(int first, int second, int64_t n, char *const *arg, unsigned splat) {
    const ag_term_weights *weights = (const ag_term_weights *)arg[WEIGHTS];
    const VEC a = AG_V(broadcast)((REAL)weights->scale[0]),
              b = AG_V(broadcast)((REAL)weights->scale[1]);
    REAL *y = (REAL *)arg[RESULT];
    VEC spread[FACTORS][UNROLL];
    const REAL *from[FACTORS];
    int64_t moves[FACTORS]; /* all ones, or 0 for a factor that is splat or absent */
    UNROLLED for (int k = 0; k < FACTORS; k++) {
        bool present = k % 2 < (k < 2 ? first : second);
        from[k] = present ? (const REAL *)arg[k] : y;
        moves[k] = present && !(splat >> k & 1) ? -1 : 0;
        if (!present || moves[k]) continue;
        UNROLLED for (int u = 0; u < UNROLL; u++) spread[k][u] = AG_V(broadcast)(*from[k]);
        from[k] = (const REAL *)spread[k];
    }
    UNROLLED for (int pass = 2; pass >= 0; pass--) {
        const int count = pass == 2 ? UNROLL : pass;
        const int64_t stride = count ? count * LANES : 1;
        for (; n >= stride; n -= stride, y += stride) {
            AG_V(term_step)(first, second, count, from, a, b, weights, y);
            UNROLLED for (int k = 0; k < FACTORS; k++) from[k] += moves[k] & stride;
        }
    }
}

#define FORM(first, second)                                                                        \
    static void AG_V(terms_##first##_##second)(int64_t n, char *const *arg, unsigned splat) {      \
        AG_V(term_loop)(first, second, n, arg, splat);                                             \
    }
FORM(2, 0)
FORM(1, 1)
FORM(2, 1)
FORM(2, 2)

#undef FORM
#undef GROUP
#undef DTYPE
#undef AG_V
