/* The panel kernels for one ELEMENT type, with sums of type TOTAL. Undefines its parameters. */

AG_INLINED ELEMENT *NAME(element)(const ag_panel *p, int array, int64_t at, int64_t line) {
    return (ELEMENT *)p->data[array] + ag_offset_in(p, array, at, line);
}

AG_INLINED void NAME(gather_one)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    *NAME(element)(p, AG_RESULTS, at, line) = *NAME(element)(p, AG_VALUES, index, line);
}

/* Moves all of a contiguous row with its first element. */
AG_INLINED void NAME(gather_row)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    if (line == 0)
        memcpy(NAME(element)(p, AG_RESULTS, at, 0), NAME(element)(p, AG_VALUES, index, 0),
               sizeof(ELEMENT) * (size_t)p->width);
}

static void NAME(gather)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    const ag_panel p = ag_panel_of(work, panel, width, scratch);
    const bool contiguous = has_contiguous_rows(work);
    if (share_indices(work, width) && contiguous && width <= 4) {
        visit_panel(NAME(gather_row), work, panel, p, AG_VALUES);
        return;
    }
    /* Rows that are long enough pay for a call each. */
    if (!share_indices(work, width) || width < (contiguous ? AG_SHORTEST_ROW : 32)) {
        visit_panel(NAME(gather_one), work, panel, p, AG_VALUES);
        return;
    }
    const ag_panels w = *work;
    for (int64_t j = 0; j < w.length; j++) {
        int64_t i = ((const int64_t *)panel[AG_INDICES])[j * w.along[AG_INDICES]];
        if (!ag_panel_index(&w, &i)) return;
        ELEMENT *row = NAME(element)(&p, AG_VALUES, i, 0),
                *out = NAME(element)(&p, AG_RESULTS, j, 0);
        if (contiguous) {
            prefetch_row(&w, panel, j, AG_VALUES, width);
            memcpy(out, row, sizeof *row * (size_t)width);
        } else {
            ag_movers()->of[w.array[AG_RESULTS]->dtype](
                1, width, &(ag_plane){(char *)row, 0, w.sideways[AG_VALUES]},
                &(ag_plane){(char *)out, 0, w.sideways[AG_RESULTS]});
        }
    }
}

/* A scatter adds its terms to the results, or else to wide sums in the scratch memory, which have
 * `width` elements in each row. */

AG_INLINED TOTAL *NAME(sum)(const ag_panel *p, int64_t index, int64_t line) {
    return (TOTAL *)p->scratch + index * p->width + line;
}

AG_INLINED void NAME(add_to_result)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    ELEMENT *out = NAME(element)(p, AG_RESULTS, index, line);
    *out = *out + *NAME(element)(p, AG_VALUES, at, line);
}

AG_INLINED void NAME(load_sum)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    (void)at;
    *NAME(sum)(p, index, line) = *NAME(element)(p, AG_RESULTS, index, line);
}

AG_INLINED void NAME(add_to_sum)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    TOTAL *sum = NAME(sum)(p, index, line);
    *sum = *sum + *NAME(element)(p, AG_VALUES, at, line);
}

AG_INLINED void NAME(store_sum)(const ag_panel *p, int64_t at, int64_t line, int64_t index) {
    (void)at;
    *NAME(element)(p, AG_RESULTS, index, line) = (ELEMENT)*NAME(sum)(p, index, line);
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

/* Adds the terms of one line to contiguous sums that stand for all its elements. */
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
    const ag_panel p = ag_panel_of(work, panel, width, scratch);
    bool wide_enough = sizeof(TOTAL) == sizeof(ELEMENT); // NOLINT(misc-redundant-expression)
    if (wide_enough && width == 1 && work->along[AG_RESULTS] == 1) {
        NAME(scatter_line)(work, panel, (TOTAL *)panel[AG_RESULTS]);
        return;
    }
    if (wide_enough || !scratch || has_few_repeats(work, panel, scratch)) {
        visit_panel(NAME(add_to_result), work, panel, p, AG_RESULTS);
        return;
    }
    /* If the terms are few, only the results that they hit are widened. */
    bool widens_all = work->range <= 4 * work->length;
    if (widens_all)
        convert_panel(work, &p, true);
    else
        visit_panel(NAME(load_sum), work, panel, p, AG_RESULTS);
    if (width == 1)
        NAME(scatter_line)(work, panel, scratch);
    else
        visit_panel(NAME(add_to_sum), work, panel, p, AG_RESULTS);
    if (widens_all)
        convert_panel(work, &p, false);
    else
        visit_panel(NAME(store_sum), work, panel, p, AG_RESULTS);
}

AG_INLINED void NAME(cumsum_line)(const ELEMENT *restrict x, int64_t x_step, ELEMENT *restrict out,
                                  int64_t out_step, int64_t length) {
    TOTAL sum = 0;
    int64_t j = 0;
    /* In a wider type, pairs can be added first, which halves the chain of additions. The chains of
     * short lines overlap anyway. */
    // NOLINTNEXTLINE(misc-redundant-expression)
    const bool by_pairs = sizeof(TOTAL) > sizeof(ELEMENT) && length >= LONG_CHAIN;
    for (; by_pairs && j + 1 < length; j += 2) {
        TOTAL a = x[j * x_step], b = x[(j + 1) * x_step];
        out[j * out_step] = (ELEMENT)(sum + a);
        out[(j + 1) * out_step] = (ELEMENT)(sum = sum + (a + b));
    }
#pragma GCC unroll 4
    for (; j < length; j++) out[j * out_step] = (ELEMENT)(sum = sum + x[j * x_step]);
}

static void NAME(cumsum)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    const ag_panels w = *work;
    const ELEMENT *restrict x = (const ELEMENT *)panel[AG_VALUES];
    ELEMENT *restrict out = (ELEMENT *)panel[AG_RESULTS];
    (void)scratch;
    if (cumsum_in_wide_copy(work, panel, width)) return;
    if (width == 1 || (w.sideways[AG_RESULTS] != 1 && w.length >= AG_SHORTEST_LINE)) {
        for (int64_t c = 0; c < width; c++) NAME(cumsum_line)
        (x + c * w.sideways[AG_VALUES], w.along[AG_VALUES], out + c * w.sideways[AG_RESULTS],
         w.along[AG_RESULTS], w.length);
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
