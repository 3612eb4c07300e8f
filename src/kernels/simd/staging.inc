/* Moves between images, staged planes and columns, for the type whose suffix AG_V appends. */

static void AG_V(fill)(const ag_band *band, double value) {
    REAL *staged = band->staged;
    int64_t count = band->planes * band->staging->plane;
    UNROLLED
    for (int64_t i = 0; i < count; i += LANES)
        AG_V(store)(staged + i, AG_V(broadcast)((REAL)value));
}

/* `n` elements, which lie `stride` apart in the image. */
AG_INLINE void AG_V(move_run)(const bool staging, int64_t stride, int64_t n, REAL *restrict image,
                              REAL *restrict staged) {
    int64_t i = 0;
    for (; stride == 2 && i + LANES < n; i += LANES) {
        REAL *low = image + 2 * i, *high = low + LANES;
        if (staging) {
            AG_V(store)(staged + i, AG_V(evens)(AG_V(load)(low), AG_V(load)(high)));
        } else {
            AG_V(put)(low, AG_V(weave_low)(AG_V(load)(staged + i), (VEC){0}), LANES, true);
            AG_V(put)(high, AG_V(weave_high)(AG_V(load)(staged + i), (VEC){0}), LANES, true);
        }
    }
    for (; i < n; i++) {
        if (staging)
            staged[i] = image[i * stride];
        else
            image[i * stride] += staged[i];
    }
}

/* Contiguous rows, one column of vectors at a time, since they are short. */
AG_INLINE void AG_V(move_rows)(const bool add, int64_t rows, int64_t n, const REAL *from,
                               int64_t from_stride, REAL *to, int64_t to_stride) {
    for (; n >= LANES; n -= LANES, from += LANES, to += LANES)
        for (int64_t i = 0; i < rows; i++)
            AG_V(put)(to + i * to_stride, AG_V(load)(from + i * from_stride), LANES, add);
    if (n == 0) return;
    lane_count rest = AG_V(first_lanes)(n);
    for (int64_t i = 0; i < rows; i++)
        AG_V(put)(to + i * to_stride, AG_V(load_first)(from + i * from_stride, rest), n, add);
}

AG_INLINE void AG_V(move_band)(const bool staging, const ag_band *band, REAL *image) {
    const ag_staging *s = band->staging;
    const ag_window *w = &s->window;
    int64_t top = band->first * w->stride[0] - w->padding[0], width = w->in[1], line = s->line;
    int64_t begin = ag_max64(0, top);
    int64_t end = ag_min64(w->in[0], top + ag_window_span(w, 0, band->rows));
    int64_t stride = w->stride[1], left = w->padding[1];
    int64_t right = ag_min64(left + width, ag_window_span(w, 1, w->out[1]));
    for (int64_t phase = 0; phase < s->phases; phase++) {
        int64_t slot = ag_ceil_div(ag_max64(0, left - phase), stride);
        int64_t n = ag_ceil_div(right - phase, stride) - slot;
        for (int64_t plane = 0; n > 0 && begin < end && plane < band->planes; plane++) {
            REAL *pixels =
                image + (plane * w->in[0] + begin) * width + slot * stride + phase - left;
            REAL *run = (REAL *)band->staged + plane * s->plane + (begin - top) * line +
                        phase * s->pitch + slot;
            if (stride == 1 && staging)
                AG_V(move_rows)(false, end - begin, n, pixels, width, run, line);
            else if (stride == 1)
                AG_V(move_rows)(true, end - begin, n, run, line, pixels, width);
            for (int64_t row = 0; stride > 1 && row < end - begin; row++)
                AG_V(move_run)(staging, stride, n, pixels + row * width, run + row * line);
        }
    }
}

static void AG_V(stage)(const ag_band *band, const void *image) {
    AG_V(move_band)(true, band, (REAL *)image);
}

static void AG_V(add_staged)(const ag_band *band, void *image) {
    AG_V(move_band)(false, band, image);
}

/* Rows of `vectors` vectors. The last may spill into the next row of columns, which is written
 * later; on the way back, its spare lanes add 0. A `narrow` row is half a vector. */
AG_INLINE void AG_V(move_columns_of)(const bool to_columns, int64_t vectors, const bool narrow,
                                     const ag_band *band, REAL *columns, int64_t stride) {
    const ag_staging *s = band->staging;
    int64_t width = s->window.out[1], down = s->window.stride[0] * s->line, rows = band->rows;
    int64_t taps = ag_taps(&s->window), planes = band->planes, plane_size = s->plane;
    lane_count rest = AG_V(first_lanes)(width - (vectors - 1) * LANES);
    /* With taps outermost, a load seldom overlaps a store that is still under way. */
    for (int64_t tap = 0; tap < taps; tap++) {
        REAL *first = (REAL *)band->staged + band->tap_offset[tap];
        for (int64_t plane = 0; plane < planes; plane++) {
            REAL *run = first + plane * plane_size, *row = columns + (plane * taps + tap) * stride;
            UNROLLED_TWICE
            for (int64_t i = 0; i < rows; i++, run += down, row += width) {
                for (int64_t v = 0; v < vectors; v++) {
                    REAL *a = run + v * LANES, *b = row + v * LANES;
                    if (to_columns && narrow) {
                        memcpy(b, a, sizeof(VEC) / 2);
                    } else if (to_columns) {
                        AG_V(store)(b, AG_V(load)(a));
                    } else {
                        VEC term = v + 1 < vectors ? AG_V(load)(b) : AG_V(load_first)(b, rest);
                        AG_V(put)(a, term, LANES, true);
                    }
                }
            }
        }
    }
}

AG_INLINE void AG_V(move_columns)(const bool to_columns, const ag_band *band, REAL *columns,
                                  int64_t stride) {
    int64_t vectors = ag_ceil_div(band->staging->window.out[1], LANES);
    /* A whole vector would cross a cache line in every other row. */
    if (to_columns && 2 * band->staging->window.out[1] <= LANES) vectors = 0;
    switch (vectors) {
    case 0: AG_V(move_columns_of)(to_columns, 1, true, band, columns, stride); break;
    case 1: AG_V(move_columns_of)(to_columns, 1, false, band, columns, stride); break;
    case 2: AG_V(move_columns_of)(to_columns, 2, false, band, columns, stride); break;
    case 4: AG_V(move_columns_of)(to_columns, 4, false, band, columns, stride); break;
    default: AG_V(move_columns_of)(to_columns, vectors, false, band, columns, stride);
    }
}

static void AG_V(im2col)(const ag_band *band, void *columns, int64_t stride) {
    AG_V(move_columns)(true, band, columns, stride);
}

static void AG_V(col2im)(const ag_band *band, const void *columns, int64_t stride) {
    AG_V(move_columns)(false, band, (REAL *)columns, stride);
}
