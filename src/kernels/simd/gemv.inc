/* Products of a matrix with a vector, for the type whose suffix AG_V appends. */

/* The last 1 to LANES elements of a row are read as a part of a vector. */
AG_INLINE int64_t AG_V(before_tail)(int64_t n) { return (n - 1) & -LANES; }

/* Gives the sum of the lanes of each of four vectors. */
AG_INLINE void AG_V(put_four_sums)(REAL *y, VEC *sum, bool add) {
    enum { count = AG_V(block_lanes) };
    UNROLLED
    for (int first = 0; first < 4; first += count) {
        VEC *v = sum + first;
        AG_V(transpose_blocks)(v);
        UNROLLED
        for (int i = 1; i < count; i++) v[0] += v[i];
        AG_V(block) total = AG_V(sum_blocks)(v[0]);
        if (add) total += (AG_V(block))load_block((const char *)(y + first));
        memcpy(y + first, &total, sizeof total);
    }
}

static REAL AG_V(dot)(int64_t n, const REAL *a, const REAL *x) {
    VEC sum[4] = {0};
    int64_t j = 0, tail = AG_V(before_tail)(n);
    for (; j + 4 * LANES <= tail; j += 4 * LANES) UNROLLED
    for (int64_t v = 0; v < 4; v++)
        sum[v] = AG_V(fused)(AG_V(load)(a + j + v * LANES), AG_V(load)(x + j + v * LANES), sum[v]);
    for (; j < tail; j += LANES) sum[0] = AG_V(fused)(AG_V(load)(a + j), AG_V(load)(x + j), sum[0]);
    lane_count rest = AG_V(first_lanes)(n - tail);
    sum[1] = AG_V(fused)(AG_V(load_first)(a + j, rest), AG_V(load_first)(x + j, rest), sum[1]);
    AG_V(block) block = AG_V(sum_blocks)((sum[0] + sum[1]) + (sum[2] + sum[3]));
    REAL total = block[0];
    UNROLLED
    for (int i = 1; i < AG_V(block_lanes); i++) total += block[i];
    return total;
}

/* Several short rows at once defeat the processor's prefetcher, so this reads on in their stead:
 * four rows take as many bytes an iteration as it asks for. */
AG_INLINE void AG_V(prefetch_rows)(const REAL *a, int64_t stride, int64_t j) {
    uintptr_t ahead = (uintptr_t)a + (uintptr_t)(4 * (stride + j)) * sizeof *a + 2048;
    UNROLLED
    for (uintptr_t line = 0; line < 4 * sizeof(VEC); line += 64)
        __builtin_prefetch((const void *)(ahead + line)); /* NOLINT(performance-no-int-to-ptr) */
}

AG_INLINE void AG_V(dot_rows)(int64_t rows, int64_t n, const REAL *a, int64_t stride, const REAL *x,
                              REAL *y, bool add) {
    int64_t i = 0, tail = AG_V(before_tail)(n);
    lane_count rest = AG_V(first_lanes)(n - tail);
    VEC x_tail = AG_V(load_first)(x + tail, rest);
    for (; i + 4 <= rows; i += 4) {
        const REAL *row = a + i * stride;
        VEC sum[4] = {0};
        for (int64_t j = 0; j < tail; j += LANES) {
            AG_V(prefetch_rows)(row, stride, j);
            UNROLLED
            for (int r = 0; r < 4; r++)
                sum[r] = AG_V(fused)(AG_V(load)(row + r * stride + j), AG_V(load)(x + j), sum[r]);
        }
        UNROLLED
        for (int r = 0; r < 4; r++)
            sum[r] = AG_V(fused)(AG_V(load_first)(row + r * stride + tail, rest), x_tail, sum[r]);
        AG_V(put_four_sums)(y + i, sum, add);
    }
    for (; i < rows; i++) y[i] = AG_V(dot)(n, a + i * stride, x) + (add ? y[i] : 0);
}

static void AG_V(gemv)(int64_t rows, int64_t columns, const void *matrix, int64_t stride,
                       const void *x, void *y) {
    if (columns == 0)
        memset(y, 0, rows * sizeof(REAL));
    else
        AG_V(dot_rows)(rows, columns, matrix, stride, x, y, false);
}

/* A result of up to four vectors stays in registers, twice over to hide the latency of a sum. */
AG_INLINE void AG_V(mix_short_rows)(const int vectors, int64_t rows, int64_t n, const REAL *a,
                                    int64_t stride, const REAL *x, REAL *y, bool add) {
    int64_t i = 0, last = n - (vectors - 1) * LANES;
    lane_count rest = AG_V(first_lanes)(last);
    VEC sum[2][4] = {0};
    while (i < rows) {
        UNROLLED
        for (int r = 0; r < 2; r++) {
            if (i == rows) break;
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                const REAL *at = a + i * stride + v * LANES;
                VEC part = v + 1 < vectors ? AG_V(load)(at) : AG_V(load_first)(at, rest);
                sum[r][v] = AG_V(fused)(AG_V(broadcast)(x[i]), part, sum[r][v]);
            }
            i++;
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        AG_V(put)(y + v * LANES, sum[0][v] + sum[1][v], v + 1 < vectors ? LANES : last, add);
}

/* Adds `rows` weighted rows to y, whose last vector is `y_tail`. */
AG_INLINE VEC AG_V(mix_long_rows)(const int rows, int64_t tail, lane_count rest, const REAL *a,
                                  int64_t stride, const REAL *x, REAL *y, VEC y_tail) {
    VEC weight[4];
    UNROLLED
    for (int r = 0; r < rows; r++) weight[r] = AG_V(broadcast)(x[r]);
    for (int64_t j = 0; j < tail; j += LANES) {
        VEC sum = AG_V(load)(y + j);
        if (rows > 1) AG_V(prefetch_rows)(a, stride, j);
        UNROLLED
        for (int r = 0; r < rows; r++)
            sum = AG_V(fused)(weight[r], AG_V(load)(a + r * stride + j), sum);
        AG_V(store)(y + j, sum);
    }
    UNROLLED
    for (int r = 0; r < rows; r++)
        y_tail = AG_V(fused)(weight[r], AG_V(load_first)(a + r * stride + tail, rest), y_tail);
    return y_tail;
}

/* y = A' x, or y += A' x. */
static void AG_V(mix_rows)(int64_t rows, int64_t n, const REAL *a, int64_t stride, const REAL *x,
                           REAL *y, bool add) {
    switch (ag_ceil_div(n, LANES)) {
    case 0: return;
    case 1: AG_V(mix_short_rows)(1, rows, n, a, stride, x, y, add); return;
    case 2: AG_V(mix_short_rows)(2, rows, n, a, stride, x, y, add); return;
    case 3: AG_V(mix_short_rows)(3, rows, n, a, stride, x, y, add); return;
    case 4: AG_V(mix_short_rows)(4, rows, n, a, stride, x, y, add); return;
    default: break;
    }
    int64_t i = 0, tail = AG_V(before_tail)(n);
    lane_count rest = AG_V(first_lanes)(n - tail);
    VEC y_tail = {0};
    if (!add) memset(y, 0, tail * sizeof *y);
    for (; i + 4 <= rows; i += 4)
        y_tail = AG_V(mix_long_rows)(4, tail, rest, a + i * stride, stride, x + i, y, y_tail);
    for (; i < rows; i++)
        y_tail = AG_V(mix_long_rows)(1, tail, rest, a + i * stride, stride, x + i, y, y_tail);
    AG_V(put)(y + tail, y_tail, n - tail, add);
}

static void AG_V(add_gemv_transposed)(int64_t rows, int64_t columns, const void *matrix,
                                      int64_t stride, const void *x, void *y) {
    AG_V(mix_rows)(rows, columns, matrix, stride, x, y, true);
}

/* A product with one row, whose b has contiguous rows or columns. */
static void AG_V(row_times_matrix)(const ag_gemm *p, REAL *scratch) {
    int64_t x_stride = p->a.column_stride, depth = x_stride == 1 ? p->k : AG_GEMM_DEPTH;
    bool by_dots = p->b.row_stride == 1 && (p->b.column_stride != 1 || p->n == 1);
    for (int64_t l = 0; l < p->k; l += depth) {
        int64_t k = ag_min64(depth, p->k - l);
        const REAL *x = (const REAL *)p->a.data + l * x_stride;
        const REAL *b = (const REAL *)p->b.data + l * p->b.row_stride;
        if (x_stride != 1) {
            for (int64_t i = 0; i < k; i++) scratch[i] = x[i * x_stride];
            x = scratch;
        }
        if (by_dots)
            AG_V(dot_rows)(p->n, k, b, p->b.column_stride, x, (REAL *)p->c, p->add || l > 0);
        else
            AG_V(mix_rows)(k, p->n, b, p->b.row_stride, x, (REAL *)p->c, p->add || l > 0);
    }
}
