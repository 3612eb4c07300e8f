/* Finds the position of the first extreme, in which NaN wins. Included by reduce.inc. */

/* Whether x beats `best`. It works on numbers and on vectors. */
#define BEATS(how, x, best)                                                                        \
    ((((how) == AG_MAX ? (x) <= (best) : (x) >= (best)) == 0) & ((best) == (best)))

/* Of a contiguous line. Only its best block is read a second time, to find the place. */
AG_INLINE int64_t AG_V(search_line)(ag_reduction how, const REAL *x, int64_t length) {
    const int64_t block = 64 * LANES;
    REAL best = x[0];
    int64_t at = 0;
    for (int64_t first = 0; first < length; first += block) {
        int64_t count = ag_min64(block, length - first);
        REAL found = x[first];
        if (count >= LANES) {
            VEC v = AG_V(merge_many)(how, x + first, count / LANES, LANES);
            v = AG_V(merge_lanes)(how, v, AG_V(load)(x + first + count - LANES));
            found = AG_V(across_lanes)(how, v);
        } else {
            for (int64_t k = 1; k < count; k++) found = (REAL)MERGE(how, found, x[first + k]);
        }
        if (BEATS(how, found, best)) best = found, at = first;
    }
#ifndef AG_INTEGERS
    for (; at + LANES <= length; at += LANES) {
        VEC v = AG_V(load)(x + at);
        if (AG_V(any)(~BEATS(how, AG_V(broadcast)(best), v))) break;
    }
#endif
    while (BEATS(how, best, x[at])) at++;
    return at;
}

/* Of `width` columns of a matrix. The positions are as wide as the elements, for the sake of the
 * vectors, so this takes fewer than 2^31 rows. */
typedef __typeof__(((VEC){0} < (VEC){0})[0]) AG_V(place);
AG_INLINE void AG_V(search_columns)(ag_reduction how, const REAL *x, int64_t rows, int64_t along,
                                    int64_t width, int64_t sideways, REAL *restrict best,
                                    AG_V(place) *restrict place) {
    typedef __typeof__((VEC){0} < (VEC){0}) flags;
    for (int64_t c = 0; c < width; c++) best[c] = x[c * sideways], place[c] = 0;
    for (AG_V(place) r = 1; r < rows; r++) {
        const REAL *row = x + r * along;
        int64_t c = 0;
        for (; sideways == 1 && c + LANES <= width; c += LANES) {
            VEC v = AG_V(load)(row + c), old = AG_V(load)(best + c);
            flags wins = BEATS(how, v, old), at;
            memcpy(&at, place + c, sizeof at);
            at = (at & ~wins) | (r & wins);
            v = (VEC)(((flags)old & ~wins) | ((flags)v & wins));
            memcpy(place + c, &at, sizeof at);
            memcpy(best + c, &v, sizeof v);
        }
        for (; c < width; c++)
            if (BEATS(how, row[c * sideways], best[c])) best[c] = row[c * sideways], place[c] = r;
    }
}

/* Goes through a panel in stretches of rows. Where narrow rows follow each other without a gap,
 * LANES of them are read as one. */
AG_INLINE void AG_V(search_panel)(ag_reduction how, const ag_panels *work, const REAL *x,
                                  int64_t width, int64_t *out) {
    const int64_t along = work->along[AG_VALUES], sideways = work->sideways[AG_VALUES];
    const int64_t apart = work->sideways[AG_RESULTS];
    bool narrow = sideways == 1 && along == width && width * LANES <= AG_EXTREMES_WIDTH;
    REAL best[AG_EXTREMES_WIDTH];
    AG_V(place) place[AG_EXTREMES_WIDTH];
    for (int64_t first = 0, rows, fold; first < work->length; first += rows * fold) {
        fold = narrow && work->length - first >= 8 * LANES ? LANES : 1;
        rows = ag_min64((work->length - first) / fold, INT32_MAX);
        (AG_V(search_columns))(how, x + first * along, rows, along * fold, width * fold, sideways,
                               best, place);
        for (int64_t k = 0; k < fold; k++)
            for (int64_t c = 0; c < width; c++) {
                int64_t at = first + place[k * width + c] * fold + k, *winner = &out[c * apart];
                if (first == 0 && k == 0) {
                    *winner = at;
                    continue;
                }
                REAL found = best[k * width + c], old = x[*winner * along + c * sideways];
                if (at < *winner ? !BEATS(how, old, found) : BEATS(how, found, old)) *winner = at;
            }
    }
}

AG_INLINE void AG_V(search)(ag_reduction how, const ag_panels *work, char *const *panel,
                            int64_t width) {
    const REAL *x = (const REAL *)panel[AG_VALUES];
    int64_t *out = (int64_t *)panel[AG_RESULTS];
    if (work->along[AG_VALUES] != 1) {
        AG_V(search_panel)(how, work, x, width, out);
        return;
    }
    for (int64_t c = 0; c < width; c++)
        out[c * work->sideways[AG_RESULTS]] =
            AG_V(search_line)(how, x + c * work->sideways[AG_VALUES], work->length);
}

static void AG_V(first_extremes)(const ag_panels *work, char *const *panel, int64_t width,
                                 void *scratch) {
    (void)scratch;
    if (work->reversed)
        AG_V(search)(AG_MIN, work, panel, width);
    else
        AG_V(search)(AG_MAX, work, panel, width);
}

#undef BEATS
