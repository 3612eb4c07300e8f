/* The panel kernels for one ELEMENT type, with sums of type TOTAL. Undefines its parameters. */

/* Takes fours from a line while their indices lie in [0, range). Returns how far it got. */
static inline __attribute__((always_inline)) int64_t NAME(gather_run)(const ag_panels *work,
                                                                      char *const *panel,
                                                                      int64_t x_stride,
                                                                      int64_t index_stride) {
    const ELEMENT *restrict x = (const ELEMENT *)panel[AG_VALUES];
    const int64_t *index = (const int64_t *)panel[AG_INDICES], length = work->length;
    ELEMENT *restrict out = (ELEMENT *)panel[AG_RESULTS];
    uint64_t range = (uint64_t)work->range;
    int64_t j = 0;
    for (; j + 4 <= length; j += 4) {
        int64_t a = index[j * index_stride], b = index[(j + 1) * index_stride];
        int64_t c = index[(j + 2) * index_stride], d = index[(j + 3) * index_stride];
        if ((uint64_t)a >= range || (uint64_t)b >= range || (uint64_t)c >= range ||
            (uint64_t)d >= range)
            break;
        out[j] = x[a * x_stride], out[j + 1] = x[b * x_stride];
        out[j + 2] = x[c * x_stride], out[j + 3] = x[d * x_stride];
    }
    return j;
}

static void NAME(gather)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    const ag_panels w = *work;
    (void)scratch;
    int64_t j = 0;
    if (width == 1 && w.along[AG_RESULTS] == 1)
        j = w.along[AG_VALUES] == 1 && w.along[AG_INDICES] == 1
                ? NAME(gather_run)(&w, panel, 1, 1)
                : NAME(gather_run)(&w, panel, w.along[AG_VALUES], w.along[AG_INDICES]);
    for (; j < w.length; j++) {
        const ELEMENT *restrict x = (const ELEMENT *)panel[AG_VALUES];
        const int64_t *index = (const int64_t *)panel[AG_INDICES] + j * w.along[AG_INDICES];
        ELEMENT *restrict out = (ELEMENT *)panel[AG_RESULTS] + j * w.along[AG_RESULTS];
        int64_t i = *index;
        if (!ag_panel_index(&w, &i)) return;
        if (width == 1) {
            *out = x[i * w.along[AG_VALUES]];
        } else if (moves_whole_rows(&w)) {
            prefetch_row(&w, panel, j, AG_VALUES, width);
            memcpy(out, x + i * w.along[AG_VALUES], sizeof *x * (size_t)width);
        } else if (w.sideways[AG_INDICES] == 0 && width >= 32) {
            ag_plane from = {(char *)(x + i * w.along[AG_VALUES]), 0, w.sideways[AG_VALUES]};
            ag_movers()->of[w.array[AG_RESULTS]->dtype](
                1, width, &from, &(ag_plane){(char *)out, 0, w.sideways[AG_RESULTS]});
        } else if (w.sideways[AG_INDICES] == 0) {
            for (int64_t c = 0; c < width; c++)
                out[c * w.sideways[AG_RESULTS]] =
                    x[i * w.along[AG_VALUES] + c * w.sideways[AG_VALUES]];
        } else {
            for (int64_t c = 0; c < width; c++) {
                i = index[c * w.sideways[AG_INDICES]];
                if (!ag_panel_index(&w, &i)) return;
                out[c * w.sideways[AG_RESULTS]] =
                    x[i * w.along[AG_VALUES] + c * w.sideways[AG_VALUES]];
            }
        }
    }
}

/* Pass 0 adds in place. Passes 1 to 3 load the wide sums that are hit, add, and store them. */
static inline __attribute__((always_inline)) void
NAME(scatter_one)(int pass, ELEMENT term, ELEMENT *restrict out, TOTAL *restrict sums, int64_t at) {
    if (pass == 0) *out = *out + term;
    if (pass == 1) sums[at] = *out;
    if (pass == 2) sums[at] = sums[at] + term;
    if (pass == 3) *out = (ELEMENT)sums[at];
}

static inline __attribute__((always_inline)) void NAME(scatter_pass)(int pass,
                                                                     const ag_panels *work,
                                                                     char *const *panel,
                                                                     int64_t width, TOTAL *sums) {
    const ag_panels w = *work;
    ELEMENT *out = (ELEMENT *)panel[AG_RESULTS];
    for (int64_t j = 0; j < w.length; j++) {
        const ELEMENT *source = (const ELEMENT *)panel[AG_VALUES] + j * w.along[AG_VALUES];
        const int64_t *index = (const int64_t *)panel[AG_INDICES] + j * w.along[AG_INDICES];
        int64_t i = *index;
        if (!ag_panel_index(&w, &i)) return;
        if (width == 1) {
            NAME(scatter_one)(pass, *source, out + i * w.along[AG_RESULTS], sums, i);
        } else if (moves_whole_rows(&w)) {
            prefetch_row(&w, panel, j, AG_RESULTS, width);

            for (int64_t c = 0; c < width; c++) NAME(scatter_one)
            (pass, source[c], out + i * w.along[AG_RESULTS] + c, sums, i * width + c);
        } else if (w.sideways[AG_INDICES] == 0) {
            for (int64_t c = 0; c < width; c++) {
                ELEMENT *to = out + i * w.along[AG_RESULTS] + c * w.sideways[AG_RESULTS];
                NAME(scatter_one)(pass, source[c * w.sideways[AG_VALUES]], to, sums, i * width + c);
            }
        } else {
            for (int64_t c = 0; c < width; c++) {
                i = index[c * w.sideways[AG_INDICES]];
                if (!ag_panel_index(&w, &i)) return;
                ELEMENT *to = out + i * w.along[AG_RESULTS] + c * w.sideways[AG_RESULTS];
                NAME(scatter_one)(pass, source[c * w.sideways[AG_VALUES]], to, sums, i * width + c);
            }
        }
    }
}

/* These two add the terms from `j` to `end` of a line. False if an index is out of range. */
static inline bool NAME(add_terms)(const ag_panels *work, char *const *panel, int64_t j,
                                   int64_t end, TOTAL *restrict sums) {
    const int64_t *restrict index = (const int64_t *)panel[AG_INDICES];
    const ELEMENT *restrict source = (const ELEMENT *)panel[AG_VALUES];
    const int64_t range = work->range;
    const int64_t index_stride = work->along[AG_INDICES], source_stride = work->along[AG_VALUES];
#pragma GCC unroll 4
    for (; j < end; j++) {
        int64_t i = index[j * index_stride];
        if (__builtin_expect((uint64_t)i >= (uint64_t)range, 0) && !ag_panel_index(work, &i))
            return false;
        sums[i] = sums[i] + source[j * source_stride];
    }
    return true;
}

/* Through memory, each term of a run would wait for the store before it. The order is the same. */
static inline bool NAME(add_runs)(const ag_panels *work, char *const *panel, int64_t j, int64_t end,
                                  TOTAL *restrict sums) {
    const int64_t *restrict index = (const int64_t *)panel[AG_INDICES];
    const ELEMENT *restrict source = (const ELEMENT *)panel[AG_VALUES];
    const int64_t index_stride = work->along[AG_INDICES], source_stride = work->along[AG_VALUES];
    while (j < end) {
        int64_t given = index[j * index_stride], i = given;
        if (!ag_panel_index(work, &i)) return false;
        TOTAL sum = sums[i];
        do sum = sum + source[j * source_stride];
        while (++j < end && index[j * index_stride] == given);
        sums[i] = sum;
    }
    return true;
}

/* Adds the terms of one contiguous line to sums that stand for all its elements. */
static void NAME(scatter_line)(const ag_panels *work, char *const *panel, TOTAL *restrict sums) {
    const int64_t *index = (const int64_t *)panel[AG_INDICES], stride = work->along[AG_INDICES];
    bool in_range = true;
    for (int64_t j = 0; j < work->length && in_range; j += STRETCH) {
        int64_t end = ag_min64(j + STRETCH, work->length);
        in_range = starts_with_runs(index + j * stride, stride, end - j)
                       ? NAME(add_runs)(work, panel, j, end, sums)
                       : NAME(add_terms)(work, panel, j, end, sums);
    }
}

static void NAME(scatter)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    bool wide_enough = sizeof(TOTAL) == sizeof(ELEMENT); // NOLINT(misc-redundant-expression)
    bool line = width == 1 && work->along[AG_RESULTS] == 1;
    if (line && wide_enough) {
        NAME(scatter_line)(work, panel, (TOTAL *)panel[AG_RESULTS]);
    } else if (wide_enough || !scratch || has_few_repeats(work, panel, scratch)) {
        NAME(scatter_pass)(0, work, panel, width, NULL);
    } else if (line && work->range <= 4 * work->length) {
        ELEMENT *restrict out = (ELEMENT *)panel[AG_RESULTS];
        TOTAL *sums = scratch;
        const int64_t range = work->range;
        for (int64_t i = 0; i < range; i++) sums[i] = out[i];
        NAME(scatter_line)(work, panel, sums);
        for (int64_t i = 0; i < range; i++) out[i] = (ELEMENT)sums[i];
    } else if (work->range <= 4 * work->length) {
        ELEMENT *out = (ELEMENT *)panel[AG_RESULTS];
        const int64_t along = work->along[AG_RESULTS], sideways = work->sideways[AG_RESULTS];
        TOTAL *sums = scratch;
        for (int64_t i = 0; i < work->range; i++)
            for (int64_t c = 0; c < width; c++) sums[i * width + c] = out[i * along + c * sideways];
        NAME(scatter_pass)(2, work, panel, width, sums);
        for (int64_t i = 0; i < work->range; i++)
            for (int64_t c = 0; c < width; c++)
                out[i * along + c * sideways] = (ELEMENT)sums[i * width + c];
    } else {
        NAME(scatter_pass)(1, work, panel, width, scratch);
        NAME(scatter_pass)(2, work, panel, width, scratch);
        NAME(scatter_pass)(3, work, panel, width, scratch);
    }
}

static void NAME(cumsum)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    const ag_panels w = *work;
    const ELEMENT *restrict x = (const ELEMENT *)panel[AG_VALUES];
    ELEMENT *restrict out = (ELEMENT *)panel[AG_RESULTS];
    (void)scratch;
    if (width == 1) {
        TOTAL sum = 0;
        int64_t j = 0;
        /* In a wider type, pairs can be added first, which halves the chain of additions. */
        // NOLINTNEXTLINE(misc-redundant-expression)
        for (; sizeof(TOTAL) > sizeof(ELEMENT) && j + 1 < w.length; j += 2) {
            TOTAL a = x[j * w.along[AG_VALUES]], b = x[(j + 1) * w.along[AG_VALUES]];
            out[j * w.along[AG_RESULTS]] = (ELEMENT)(sum + a);
            out[(j + 1) * w.along[AG_RESULTS]] = (ELEMENT)(sum = sum + (a + b));
        }
        for (; j < w.length; j++)
            out[j * w.along[AG_RESULTS]] = (ELEMENT)(sum = sum + x[j * w.along[AG_VALUES]]);
        return;
    }
    TOTAL sums[CUMSUM_WIDTH];
    for (int64_t c = 0; c < width; c++) sums[c] = 0;
    for (int64_t j = 0; j < w.length; j++)
        for (int64_t c = 0; c < width; c++) {
            sums[c] = sums[c] + x[j * w.along[AG_VALUES] + c * w.sideways[AG_VALUES]];
            out[j * w.along[AG_RESULTS] + c * w.sideways[AG_RESULTS]] = (ELEMENT)sums[c];
        }
}

#undef NAME
#undef TOTAL
#undef ELEMENT
