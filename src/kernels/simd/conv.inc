/* The sums of image/conv_tiles.h, for the type whose suffix AG_V appends. Each keeps a tile of sums
 * in registers. */

AG_INLINE void AG_V(convolve_tile)(const int rows, const int vectors, const ag_conv_product *p,
                                   const ag_conv_vector *at, int64_t first_row) {
    const REAL *x[2 * TILE_VECTORS], *weights[TILE_ROWS];
    REAL *out = (REAL *)p->unstaged + first_row * p->unstaged_pitch;
    VEC sum[TILE_ROWS][2 * TILE_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++) x[v] = (const REAL *)p->staged + at[v].staged;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        weights[i] = (const REAL *)p->kernel + (first_row + i) * p->kernel_pitch;
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sum[i][v] = (VEC){0};
            __builtin_prefetch(out + i * p->unstaged_pitch + at[v].unstaged, 1);
        }
    }
    for (const ag_conv_term *term = p->terms, *end = term + p->term_count; term < end; term++) {
        VEC pixels[2 * TILE_VECTORS];
        UNROLLED
        for (int v = 0; v < vectors; v++) pixels[v] = AG_V(load)(x[v] + term->staged);
        UNROLLED
        for (int i = 0; i < rows; i++) {
            VEC weight = AG_V(broadcast)(weights[i][term->kernel]);
            UNROLLED
            for (int v = 0; v < vectors; v++) sum[i][v] = AG_V(fused)(weight, pixels[v], sum[i][v]);
        }
    }
    int64_t pitch = p->unstaged_pitch;
    bool add = p->add;
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        REAL *to = out + at[v].unstaged;
        int64_t lanes = at[v].lanes;
        if (lanes == LANES && !add) {
            UNROLLED
            for (int i = 0; i < rows; i++) AG_V(store)(to + i * pitch, sum[i][v]);
        } else {
            UNROLLED
            for (int i = 0; i < rows; i++) AG_V(put)(to + i * pitch, sum[i][v], lanes, add);
        }
    }
}

/* Calls `function` with a constant number of rows, for each strip of the product's rows. */
#define FOR_EACH_STRIP(function, ...)                                                              \
    for (int64_t row = 0, left; (left = p->rows - row) > 0;) {                                     \
        if (left >= TILE_ROWS)                                                                     \
            function(TILE_ROWS, __VA_ARGS__, row), row += TILE_ROWS;                               \
        else if (left == 6 && TILE_ROWS > 6)                                                       \
            function(6, __VA_ARGS__, row), row += 6;                                               \
        else if (left >= 4 && TILE_ROWS > 4)                                                       \
            function(4, __VA_ARGS__, row), row += 4;                                               \
        else if (left == 3)                                                                        \
            function(3, __VA_ARGS__, row), row += 3;                                               \
        else if (left == 2)                                                                        \
            function(2, __VA_ARGS__, row), row += 2;                                               \
        else                                                                                       \
            function(1, __VA_ARGS__, row), row += 1;                                               \
    }

/* What a few vectors read stays in L1 while they meet all rows. A single row takes more vectors,
 * to hide the latency of its sums. */
static void AG_V(convolve)(const ag_conv_product *p) {
    const ag_conv_vector *at = p->vectors, *end = at + p->vector_count;
    for (const int wide = 2 * TILE_VECTORS; p->rows == 1 && end - at >= wide; at += wide) {
        ag_prefetch_share(p->next, wide, end - at);
        AG_V(convolve_tile)(1, wide, p, at, 0);
    }
    for (; end - at >= TILE_VECTORS; at += TILE_VECTORS) {
        ag_prefetch_share(p->next, TILE_VECTORS, end - at);
        FOR_EACH_STRIP(AG_V(convolve_tile), TILE_VECTORS, p, at)
    }
    for (; at < end; at++) {
        FOR_EACH_STRIP(AG_V(convolve_tile), 1, p, at)
    }
}

/* Adds neighbouring elements of the array `v`, and gives how many vectors are left. */
AG_INLINE int AG_V(add_pairs)(VEC *v, const int count) {
    UNROLLED_WHOLLY
    for (int i = 0; i < count; i += 2) {
        VEC a = v[i], b = i + 1 < count ? v[i + 1] : a;
        v[i / 2] = AG_V(evens)(a, b) + AG_V(odds)(a, b);
    }
    return (count + 1) / 2;
}

/* Stores the sum of the lanes of v[i] as totals[i], in whole vectors. */
AG_INLINE void AG_V(sum_each)(VEC *v, int count, REAL *totals) {
    count = AG_V(add_pairs)(v, count);
    if (LANES > 2) count = AG_V(add_pairs)(v, count);
    if (LANES > 4) count = AG_V(add_pairs)(v, count);
    if (LANES > 8) count = AG_V(add_pairs)(v, count);
    UNROLLED_WHOLLY
    for (int i = 0; i < count; i++) AG_V(store)(totals + i * LANES, v[i]);
}

/* Adds the products of some vectors with the panel. Lanes outside `keep` hold pixels of other
 * windows, which may not be finite. */
AG_INLINE void AG_V(add_products)(const int rows, const AG_V(mask) * keep, const ag_conv_vector *at,
                                  int64_t count, const REAL *const *x, const VEC *panel, VEC *sum) {
    for (const ag_conv_vector *end = at + count; at < end; at++, panel += rows) {
        VEC pixels[TILE_VECTORS];
        UNROLLED
        for (int t = 0; t < TILE_VECTORS; t++) {
            pixels[t] = AG_V(load)(x[t] + at->staged);
            if (keep) pixels[t] = (VEC)((AG_V(mask))pixels[t] & *keep);
        }
        UNROLLED
        for (int i = 0; i < rows; i++) {
            VEC y = panel[i];
            IN_REGISTER(y);
            UNROLLED
            for (int t = 0; t < TILE_VECTORS; t++)
                sum[i * TILE_VECTORS + t] = AG_V(fused)(y, pixels[t], sum[i * TILE_VECTORS + t]);
        }
    }
}

/* `totals` is [tile, row, term of the tile]. */
static void AG_V(put_totals)(const ag_conv_product *p, const REAL *totals, int64_t first_row,
                             int64_t rows, int64_t first_term, int64_t terms) {
    bool add = p->add;
    for (int64_t i = 0; i < rows; i++) {
        REAL *to = (REAL *)p->kernel + (first_row + i) * p->kernel_pitch + first_term;
        if (!add) memset(to, 0, terms * sizeof *to);
        for (int64_t term = 0; term < terms; term += TILE_VECTORS) {
            UNROLLED
            for (int t = 0; t < TILE_VECTORS; t++)
                if (term + t < terms) to[term + t] += totals[term * rows + i * TILE_VECTORS + t];
        }
    }
}

/* The strip's rows are packed into a panel, which stays in L1 while it meets all terms. */
AG_INLINE void AG_V(correlate_strip)(const int rows, const ag_conv_product *p, VEC *panel,
                                     int64_t first_row) {
    const ag_conv_vector *at = p->vectors;
    const REAL *y = (const REAL *)p->unstaged + first_row * p->unstaged_pitch;
    int64_t count = p->vector_count, whole = 0, pitch = p->unstaged_pitch;
    for (int64_t v = 0; v < count; v++) {
        const ag_conv_vector here = at[v];
        whole += here.lanes == LANES;
        UNROLLED
        for (int i = 0; i < rows; i++)
            panel[v * rows + i] = AG_V(get)(y + i * pitch + here.unstaged, here.lanes);
    }
    const VEC ones = AG_V(broadcast)(1);
    AG_V(mask) keep = AG_V(get)((const REAL *)&ones, at[count - 1].lanes) != 0;
    for (int64_t first = 0; first < p->term_count; first += BATCH_TERMS) {
        int64_t terms = ag_min64(BATCH_TERMS, p->term_count - first);
        REAL totals[BATCH_TERMS * TILE_ROWS + AG_V(lanes)];
        for (int64_t term = 0; term < terms; term += TILE_VECTORS) {
            ag_prefetch_share(p->next, TILE_VECTORS, p->term_count - first - term);
            const REAL *x[TILE_VECTORS];
            UNROLLED
            for (int t = 0; t < TILE_VECTORS; t++)
                x[t] = (const REAL *)p->staged +
                       p->terms[first + ag_min64(term + t, terms - 1)].staged;
            VEC sum[TILE_ROWS * TILE_VECTORS];
            UNROLLED_WHOLLY
            for (int i = 0; i < rows * TILE_VECTORS; i++) sum[i] = (VEC){0};
            AG_V(add_products)(rows, NULL, at, whole, x, panel, sum);
            (AG_V(add_products))(rows, &keep, at + whole, count - whole, x, panel + whole * rows,
                                 sum);
            AG_V(sum_each)(sum, rows * TILE_VECTORS, totals + term * rows);
        }
        AG_V(put_totals)(p, totals, first_row, rows, first, terms);
    }
}

static void AG_V(correlate)(const ag_conv_product *p, void *panel) {
    FOR_EACH_STRIP(AG_V(correlate_strip), p, panel);
}

/* In the next functions, each row has `width` lanes, for as many consecutive positions. Only f32
 * has a width of 2. */
AG_INLINE VEC AG_V(broadcast_positions)(const int width, const REAL *x) {
    if (width == 1) return AG_V(broadcast)(*x);
    int64_t pair;
    memcpy(&pair, x, sizeof pair);
    return (VEC)((mask_f64){0} + pair);
}

/* Transposes `length` positions of up to a vector of rows into every other vector of `to`. */
AG_INLINE void AG_V(pack_wide)(const int width, const REAL *y, int64_t pitch, int64_t rows,
                               int64_t length, VEC *to) {
    if (width == 1) {
        AG_V(square_to_lanes)(y, pitch, rows, length, to, 2);
        return;
    }
    vec_f64 pairs[lanes_f64];
    UNROLLED
    for (int i = 0; i < lanes_f64; i++)
        pairs[i] = i < rows ? (vec_f64)AG_V(get)(y + i * pitch, length) : (vec_f64){0};
    transpose_square_f64(pairs);
    UNROLLED
    for (int64_t j = 0; j < lanes_f64; j++)
        if (2 * j < length) to[2 * j] = (VEC)pairs[j];
}

/* Sums two vectors of rows for WIDE_TILE_TERMS terms, of which the first `count` exist. */
AG_INLINE void AG_V(wide_tile)(const int width, const ag_conv_product *p, const ag_conv_term *terms,
                               int64_t count, const VEC *panel, VEC (*totals)[2]) {
    const REAL *x[WIDE_TILE_TERMS];
    VEC sum[WIDE_TILE_TERMS][2];
    UNROLLED
    for (int t = 0; t < WIDE_TILE_TERMS; t++) {
        x[t] = (const REAL *)p->staged + terms[t < count ? t : 0].staged;
        sum[t][0] = sum[t][1] = (VEC){0};
    }
    const ag_conv_vector *at = p->vectors, *end = at + p->vector_count;
    UNROLLED_TWICE
    for (; at < end; at++, panel += 2) {
        VEC low = panel[0], high = panel[1];
        UNROLLED
        for (int t = 0; t < WIDE_TILE_TERMS; t++) {
            VEC pixels = AG_V(broadcast_positions)(width, x[t] + at->staged);
            sum[t][0] = AG_V(fused)(pixels, low, sum[t][0]);
            sum[t][1] = AG_V(fused)(pixels, high, sum[t][1]);
        }
    }
    UNROLLED
    for (int t = 0; t < WIDE_TILE_TERMS; t++) {
        VEC low = sum[t][0], high = sum[t][1];
        totals[t][0] = width == 1 ? low : AG_V(evens)(low, high) + AG_V(odds)(low, high);
        totals[t][1] = high;
    }
}

/* `totals` has a lane for each row. */
static void AG_V(put_wide_totals)(const ag_conv_product *p, VEC (*totals)[2], int64_t first_term,
                                  int64_t terms) {
    int64_t pitch = p->kernel_pitch;
    bool add = p->add;
    for (int64_t row = 0; row < p->rows; row += LANES)
        for (int64_t t = 0; t < terms; t += LANES) {
            int64_t rows = p->rows - row, length = ag_min64(LANES, terms - t);
            VEC square[AG_V(lanes)];
            UNROLLED_WHOLLY
            for (int j = 0; j < LANES; j++)
                square[j] = j < length ? totals[t + j][row / LANES] : (VEC){0};
            AG_V(transpose_square)(square);
            REAL *to = (REAL *)p->kernel + row * pitch + first_term + t;
            UNROLLED_WHOLLY
            for (int i = 0; i < LANES; i++)
                if (i < rows) AG_V(put)(to + i * pitch, square[i], length, add);
        }
}

AG_INLINE void AG_V(correlate_wide_by)(const int width, const ag_conv_product *p, int64_t run,
                                       VEC *panel) {
    const int64_t height = LANES / width, pitch = p->unstaged_pitch;
    for (int half = 0; half < 2; half++)
        for (int64_t first = 0; first < p->vector_count; first += run) {
            int64_t rows = p->rows - half * height;
            const REAL *y = (const REAL *)p->unstaged + p->vectors[first].unstaged;
            if (rows > 0) y += half * height * pitch;
            for (int64_t j = 0; j < run; j += height) {
                VEC *to = panel + 2 * (first + j) + half;
                if (rows >= height && j + height <= run)
                    AG_V(pack_wide)(width, y + j * width, pitch, height, LANES, to);
                else
                    (AG_V(pack_wide))(width, y + j * width, pitch, rows,
                                      ag_min64(height, run - j) * width, to);
            }
        }
    for (int64_t first = 0; first < p->term_count; first += BATCH_TERMS) {
        VEC totals[BATCH_TERMS][2];
        int64_t terms = ag_min64(BATCH_TERMS, p->term_count - first);
        for (int64_t t = 0; t < terms; t += WIDE_TILE_TERMS) {
            ag_prefetch_share(p->next, WIDE_TILE_TERMS, p->term_count - first - t);
            AG_V(wide_tile)(width, p, p->terms + first + t, terms - t, panel, totals + t);
        }
        AG_V(put_wide_totals)(p, totals, first, terms);
    }
}

static void AG_V(correlate_wide)(const ag_conv_product *p, int64_t run, void *panel) {
    if (sizeof(REAL) == 4 && p->vectors->lanes == 2)
        AG_V(correlate_wide_by)(2, p, run, panel);
    else
        AG_V(correlate_wide_by)(1, p, run, panel);
}

static bool AG_V(all_finite)(const void *data, int64_t count) {
    const REAL *x = data;
    AG_V(mask) wild = {0};
    for (int64_t i = 0; i < count; i += LANES)
        wild |= AG_V(get)(x + i, ag_min64(LANES, count - i)) * 0 != 0;
    return !AG_V(any)(wild);
}

#undef FOR_EACH_STRIP
