/* Pooling, with a window in each lane, for the type whose suffix AG_V appends. */

/* If the sum for a mean is not finite, `position` gets that of these shares, which cannot overflow.
 */
#define SMALL_SHARE ((REAL)0x1p-25)

typedef struct {
    VEC value, position;
} AG_V(pooled);

AG_INLINE bool AG_V(has_overflowed)(AG_V(pooled) p) {
    return __builtin_expect(AG_V(any)(p.value * 0 != 0), 0);
}

/* Takes the tap number `tap` into account. */
AG_INLINE void AG_V(visit)(const ag_pooling pooling, AG_V(pooled) * p, VEC x, VEC tap) {
    if (pooling == AG_POOL_MEAN) {
        p->value += x;
    } else if (pooling == AG_POOL_PICK) {
        p->value = AG_V(select)(p->position == tap, x, p->value);
    } else {
        /* A NaN beats every number, and nothing beats a NaN. */
        AG_V(mask)
        wins = ~(x <= p->value) & (p->value == p->value); /* NOLINT(misc-redundant-expression) */
        p->value = AG_V(select)(wins, x, p->value);
        p->position = AG_V(larger)(p->position, (VEC)(wins & (AG_V(mask))tap));
    }
}

/* What a transposed pooling gives to the tap number `tap`. */
AG_INLINE VEC AG_V(share)(const ag_pooling pooling, AG_V(pooled) p, VEC tap) {
    return pooling == AG_POOL_SPREAD ? p.value : (VEC)((p.position == tap) & (AG_V(mask))p.value);
}

/* Reads what is given of `n` windows from number `at` on. */
AG_INLINE AG_V(pooled)
    AG_V(begin_windows)(const ag_pooling pooling, const REAL *windows, const REAL *positions,
                        int64_t at, int64_t n, REAL taps) {
    AG_V(pooled) p = {0};
    if (pooling == AG_POOL_MAX) p.value = AG_V(broadcast)(-INFINITY);
    if (pooling == AG_POOL_PICK || pooling == AG_POOL_PLACE)
        p.position = AG_V(get)(positions + at, n);
    if (pooling >= AG_POOL_PLACE) p.value = AG_V(get)(windows + at, n);
    if (pooling == AG_POOL_SPREAD) p.value /= taps;
    return p;
}

AG_INLINE void AG_V(end_windows)(const ag_pooling pooling, REAL *windows, REAL *positions,
                                 int64_t at, int64_t n, REAL taps, AG_V(pooled) p) {
    if (pooling == AG_POOL_MEAN && AG_V(has_overflowed)(p))
        p.value = AG_V(select)(p.value * 0 == 0, p.value / taps, p.position / (taps * SMALL_SHARE));
    else if (pooling == AG_POOL_MEAN)
        p.value /= taps;
    AG_V(put)(windows + at, p.value, n, false);
    if (pooling == AG_POOL_MAX) AG_V(put)(positions + at, p.position, n, false);
}

/* The first tap that is no padding, for the windows from (row, column) on. */
AG_INLINE VEC AG_V(first_pixel)(const ag_window *w, int64_t row, int64_t column) {
    int64_t above = ag_max64(0, w->padding[AG_HEIGHT] - row * w->stride[AG_HEIGHT]);
    VEC tap = AG_V(broadcast)((REAL)(above * w->kernel[AG_WIDTH]));
    int64_t before = w->padding[AG_WIDTH] - column * w->stride[AG_WIDTH];
    if (before <= 0) return tap;
    VEC lane;
    UNROLLED
    for (int i = 0; i < LANES; i++) lane[i] = (REAL)i;
    return tap + AG_V(larger)((REAL)before - lane * (REAL)w->stride[AG_WIDTH], (VEC){0});
}

AG_INLINE AG_V(pooled)
    AG_V(visit_taps)(const ag_pooling pooling, const ag_window *w, const int64_t *offset,
                     const REAL *run, const REAL share, AG_V(pooled) p) {
    VEC tap = {0};
    for (int64_t i = 0; i < w->kernel[AG_HEIGHT]; i++) {
        /* Each row is summed on its own, which keeps a large window accurate. */
        VEC above = p.value;
        if (pooling == AG_POOL_MEAN) p.value = (VEC){0};
        for (int64_t j = 0; j < w->kernel[AG_WIDTH]; j++, tap += 1)
            AG_V(visit)(pooling, &p, share * AG_V(load)(run + *offset++), tap);
        if (pooling == AG_POOL_MEAN) p.value += above;
    }
    return p;
}

/* A transposed pooling makes a pass for each tap, since neighbouring taps overlap in memory. */
AG_INLINE void AG_V(pool_band)(const ag_pooling pooling, const ag_band *band, REAL *windows,
                               REAL *positions) {
    const ag_staging s = *band->staging;
    const ag_window *w = &s.window;
    int64_t passes = pooling >= AG_POOL_PLACE ? ag_taps(w) : 1;
    REAL taps = (REAL)ag_taps(w);
    for (int64_t tap = 0; tap < passes; tap++)
        for (int64_t plane = 0; plane < band->planes; plane++)
            for (int64_t i = 0; i < band->rows; i++)
                for (int64_t j = 0; j < w->out[AG_WIDTH]; j += LANES) {
                    int64_t at =
                        (plane * w->out[AG_HEIGHT] + band->first + i) * w->out[AG_WIDTH] + j;
                    int64_t n = ag_min64(LANES, w->out[AG_WIDTH] - j);
                    REAL *run = (REAL *)band->staged + plane * s.plane +
                                i * w->stride[AG_HEIGHT] * s.line + j;
                    AG_V(pooled) p = AG_V(begin_windows)(pooling, windows, positions, at, n, taps);
                    if (pooling >= AG_POOL_PLACE) {
                        VEC part = AG_V(share)(pooling, p, AG_V(broadcast)((REAL)tap));
                        AG_V(put)(run + band->tap_offset[tap], part, LANES, true);
                        continue;
                    }
                    if (pooling == AG_POOL_MAX)
                        p.position = AG_V(first_pixel)(w, band->first + i, j);
                    p = AG_V(visit_taps)(pooling, w, band->tap_offset, run, 1, p);
                    if (pooling == AG_POOL_MEAN && AG_V(has_overflowed)(p))
                        p.position = AG_V(visit_taps)(pooling, w, band->tap_offset, run,
                                                      SMALL_SHARE, (AG_V(pooled)){0})
                                         .value;
                    AG_V(end_windows)(pooling, windows, positions, at, n, taps, p);
                }
}

/* `n` windows of 2 by 2, from number `at` on. */
AG_INLINE void AG_V(pool_pair_run)(const ag_pooling pooling, REAL *image, int64_t width,
                                   REAL *windows, REAL *positions, int64_t at, int64_t n) {
    AG_V(pooled) p = AG_V(begin_windows)(pooling, windows, positions, at, n, 4);
    int64_t low = ag_min64(2 * n, LANES), high = 2 * n - low;
    UNROLLED
    for (int i = 0; i < 2; i++, image += width) {
        VEC even = AG_V(broadcast)((REAL)(2 * i)), odd = even + 1;
        if (pooling >= AG_POOL_PLACE) {
            VEC a = AG_V(share)(pooling, p, even), b = AG_V(share)(pooling, p, odd);
            AG_V(put)(image, AG_V(weave_low)(a, b), low, false);
            if (high) AG_V(put)(image + LANES, AG_V(weave_high)(a, b), high, false);
        } else {
            VEC a = AG_V(get)(image, low), b = high ? AG_V(get)(image + LANES, high) : a;
            AG_V(visit)(pooling, &p, AG_V(evens)(a, b), even);
            AG_V(visit)(pooling, &p, AG_V(odds)(a, b), odd);
            if (pooling == AG_POOL_MEAN)
                p.position += SMALL_SHARE * AG_V(evens)(a, b) + SMALL_SHARE * AG_V(odds)(a, b);
        }
    }
    if (pooling < AG_POOL_PLACE) AG_V(end_windows)(pooling, windows, positions, at, n, 4, p);
}

/* The `columns` windows of two rows that lie `width` apart. */
AG_INLINE void AG_V(pool_pair_of_rows)(const ag_pooling pooling, REAL *row, int64_t width,
                                       REAL *windows, REAL *positions, int64_t at,
                                       int64_t columns) {
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES)
        AG_V(pool_pair_run)(pooling, row + 2 * j, width, windows, positions, at + j, LANES);
    if (j < columns)
        AG_V(pool_pair_run)(pooling, row + 2 * j, width, windows, positions, at + j, columns - j);
}

/* Narrow rows leave most lanes empty. So many upper rows are joined into one, and so are the lower
 * ones. The width is even, and the pairs of rows follow each other without a gap. */
AG_INLINE void AG_V(pool_narrow_pairs)(const ag_pooling pooling, int64_t pairs, int64_t width,
                                       REAL *image, REAL *windows, REAL *positions) {
    enum { JOINED = 1024 };
    _Alignas(VEC) REAL joined[2 * JOINED];
    ag_mover *move = ag_movers()->of[sizeof(REAL) == 4 ? AG_F32 : AG_F64];
    for (int64_t first = 0, count; first < pairs; first += count) {
        count = ag_min64(pairs - first, JOINED / width);
        ag_plane apart[2], together[2];
        for (int64_t i = 0; i < 2; i++) {
            apart[i] = (ag_plane){(char *)(image + (2 * first + i) * width), 2 * width, 1};
            together[i] = (ag_plane){(char *)(joined + i * JOINED), width, 1};
            if (pooling < AG_POOL_PLACE) move(count, width, &apart[i], &together[i]);
        }
        int64_t at = first * width / 2, columns = count * width / 2;
        AG_V(pool_pair_of_rows)(pooling, joined, JOINED, windows, positions, at, columns);
        for (int i = 0; i < 2 && pooling >= AG_POOL_PLACE; i++)
            move(count, width, &together[i], &apart[i]);
    }
}

AG_INLINE void AG_V(pool_all_pairs)(const ag_pooling pooling, const ag_window *w, int64_t planes,
                                    REAL *image, REAL *windows, REAL *positions) {
    int64_t height = w->in[AG_HEIGHT], width = w->in[AG_WIDTH], rows = w->out[AG_HEIGHT],
            columns = w->out[AG_WIDTH];
    bool even = (height | width) % 2 == 0;
    if (even && width <= LANES) {
        AG_V(pool_narrow_pairs)(pooling, planes * rows, width, image, windows, positions);
        return;
    }
    if (pooling >= AG_POOL_PLACE && !even)
        memset(image, 0, planes * height * width * sizeof *image);
    for (int64_t plane = 0, at = 0; plane < planes; plane++)
        for (int64_t i = 0; i < rows; i++, at += columns) {
            REAL *row = image + (plane * height + 2 * i) * width;
            AG_V(pool_pair_of_rows)(pooling, row, width, windows, positions, at, columns);
        }
}

/* Makes `pooling` a constant in each instance of the function. */
#define FOR_EACH_POOLING(function, ...)                                                            \
    switch (pooling) {                                                                             \
    case AG_POOL_MAX: function(AG_POOL_MAX, __VA_ARGS__); break;                                   \
    case AG_POOL_PICK: function(AG_POOL_PICK, __VA_ARGS__); break;                                 \
    case AG_POOL_MEAN: function(AG_POOL_MEAN, __VA_ARGS__); break;                                 \
    case AG_POOL_PLACE: function(AG_POOL_PLACE, __VA_ARGS__); break;                               \
    default: function(AG_POOL_SPREAD, __VA_ARGS__);                                                \
    }

static void AG_V(pool)(ag_pooling pooling, const ag_band *band, void *windows, void *positions) {
    FOR_EACH_POOLING(AG_V(pool_band), band, windows, positions)
}

static void AG_V(pool_pairs)(ag_pooling pooling, const ag_window *window, int64_t planes,
                             void *image, void *windows, void *positions) {
    FOR_EACH_POOLING(AG_V(pool_all_pairs), window, planes, image, windows, positions)
}

#undef FOR_EACH_POOLING
#undef SMALL_SHARE
