/* The rows of kernels/normalise.h, for the type whose suffix AG_V appends. Undefines AG_V. */

AG_INLINE double AG_V(sum_of_squares)(const REAL *x, int64_t n) {
    double total = 0;
    for (int64_t j = 0; j < n;) {
        VEC sum = {0};
        for (int64_t end = ag_min64(n, j + STRETCH * LANES); j < end; j += LANES) {
            VEC part = AG_V(get)(x + j, ag_min64(LANES, n - j));
            sum = AG_V(fused)(part, part, sum);
        }
        AG_V(block) block = AG_V(sum_blocks)(sum);
        for (int i = 1; i < AG_V(block_lanes); i++) block[0] += block[i];
        total += block[0];
    }
    return total;
}

/* For a row whose squares leave the range. */
static void AG_V(normalise_extreme)(const REAL *x, int64_t n, double eps, REAL *y) {
    double largest = sqrt(fabs(eps)), total = 0;
    for (int64_t j = 0; j < n; j++) largest = fmax(largest, fabs((double)x[j]));
    if (largest == 0 || isinf(largest)) largest = 1;
    for (int64_t j = 0; j < n; j++) total += x[j] / largest * (x[j] / largest);
    double root = sqrt(total / (double)n + eps / largest / largest);
    for (int64_t j = 0; j < n; j++) y[j] = (REAL)(x[j] / largest / root);
}

static void AG_V(normalise)(const void *job, int64_t begin, int64_t end, int thread) {
    const ag_row_norm rows = *(const ag_row_norm *)job;
    const int64_t n = rows.length;
    const double share = 1 / (double)n, least = sizeof(REAL) == 4 ? 0x1p-90 : 0x1p-900;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const REAL *x = (const REAL *)rows.x + i * n;
        REAL *y = (REAL *)rows.y + i * n;
        double square = AG_V(sum_of_squares)(x, n) * share + rows.eps;
        if (!(square > least && square * least < 1)) {
            AG_V(normalise_extreme)(x, n, rows.eps, y);
            continue;
        }
        REAL scale = 1 / (REAL)sqrt(square);
        for (int64_t j = 0; j < n; j += LANES) {
            int64_t part = ag_min64(LANES, n - j);
            __builtin_prefetch(x + j + n);
            AG_V(put)(y + j, AG_V(get)(x + j, part) * scale, part, false);
        }
    }
}

#undef AG_V
