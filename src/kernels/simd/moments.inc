/* The loops of kernels/moments.h, for the type whose suffix AG_V appends. Undefines AG_V. */

AG_INLINE void AG_V(add_whole)(bool centred, const REAL *x, int64_t rows, int64_t length,
                               int64_t apart, double shift, double *sum, double *squares) {
    const vec_f64 shifts = broadcast_f64(shift);
    const int64_t step = (int64_t)CHAINS * lanes_f64;
    const bool has_bits_to_spare = sizeof *x < sizeof(double);
    totals chain[CHAINS] = {0}, all = {0};
    double last_sum = 0, last_squares = 0;
    for (int64_t r = 0; r < rows; r++) {
        const REAL *row = x + r * apart;
        int64_t k = 0;
        for (; k + step <= length; k += step) {
            if (!has_bits_to_spare && k % (TERMS_IN_CHAIN * step) == 0) empty_chains(chain, &all);
            for (size_t at = 0; at < sizeof *row * (size_t)step; at += AG_ALIGNMENT)
                __builtin_prefetch((const char *)(row + k) + at + BYTES_AHEAD);
            UNROLLED
            for (int64_t u = 0; u < CHAINS; u++)
                add_term(centred, AG_V(load_widened)(row + k + u * lanes_f64), shifts, &chain[u]);
        }
        for (; k + lanes_f64 <= length; k += lanes_f64)
            add_term(centred, AG_V(load_widened)(row + k), shifts, chain);
        for (; k < length; k++) add_one_term(centred, row[k], shift, &last_sum, &last_squares);
    }
    empty_chains(chain, &all);
    if (centred) *sum += across_lanes(all.sum) + last_sum;
    *squares += across_lanes(all.squares) + last_squares;
}

static void AG_V(whole)(const void *x, int64_t rows, int64_t length, int64_t apart,
                        const double *shift, double *sum, double *squares) {
    if (shift)
        AG_V(add_whole)(true, x, rows, length, apart, *shift, sum, squares);
    else
        AG_V(add_whole)(false, x, rows, length, apart, 0, sum, squares);
}

/* Adds a few rows to the totals of `vectors` vectors of columns, from column `c` on. */
AG_INLINE void AG_V(add_block)(bool centred, int vectors, const REAL *x, int64_t rows,
                               int64_t apart, int64_t c, const double *shift, double *sum,
                               double *squares) {
    totals chain[CHAINS] = {0};
    vec_f64 shifts[CHAINS] = {0};
    UNROLLED
    for (int64_t u = 0; u < vectors; u++)
        if (centred) shifts[u] = load_f64(shift + c + u * lanes_f64);
    for (int64_t r = 0; r < rows; r++) {
        UNROLLED
        for (int64_t u = 0; u < vectors; u++)
            add_term(centred, AG_V(load_widened)(x + r * apart + c + u * lanes_f64), shifts[u],
                     &chain[u]);
    }
    UNROLLED
    for (int64_t u = 0; u < vectors; u++) {
        int64_t at = c + u * lanes_f64;
        if (centred) store_f64(sum + at, load_f64(sum + at) + chain[u].sum);
        store_f64(squares + at, load_f64(squares + at) + chain[u].squares);
    }
}

AG_INLINE void AG_V(add_columns)(bool centred, const REAL *x, int64_t rows, int64_t length,
                                 int64_t apart, const double *shift, double *sum, double *squares) {
    for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
        const REAL *block = x + first * apart;
        int64_t count = ag_min64(ROWS_AT_ONCE, rows - first), c = 0;
        for (; c + (int64_t)CHAINS * lanes_f64 <= length; c += (int64_t)CHAINS * lanes_f64)
            AG_V(add_block)(centred, CHAINS, block, count, apart, c, shift, sum, squares);
        for (; c + lanes_f64 <= length; c += lanes_f64)
            AG_V(add_block)(centred, 1, block, count, apart, c, shift, sum, squares);
        for (; c < length; c++)
            for (int64_t r = 0; r < count; r++)
                add_one_term(centred, block[r * apart + c], centred ? shift[c] : 0, sum + c,
                             squares + c);
    }
}

static void AG_V(columns)(const void *x, int64_t rows, int64_t length, int64_t apart,
                          const double *shift, double *sum, double *squares) {
    if (shift)
        AG_V(add_columns)(true, x, rows, length, apart, shift, sum, squares);
    else
        AG_V(add_columns)(false, x, rows, length, apart, NULL, sum, squares);
}

#undef AG_V
