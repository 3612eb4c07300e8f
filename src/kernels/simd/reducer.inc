/* The members of one ag_reducer, for reduce.inc. Undefines HOW and NAME. */

static void NAME(start)(int64_t n, void *total) {
    for (int64_t k = 0; k < n; k++) ((AG_TOTAL *)total)[k] = NEUTRAL(HOW);
}

static void NAME(rows)(int64_t rows, int64_t length, const void *x, void *out) {
    switch (length) {
    case 2: AG_V(merge_short_rows)(HOW, rows, 2, x, out); return;
    case 3: AG_V(merge_short_rows)(HOW, rows, 3, x, out); return;
    case 4: AG_V(merge_short_rows)(HOW, rows, 4, x, out); return;
    default: break;
    }
#ifndef AG_INTEGERS
    if (length > 0 && length <= SHORT_ROW * LANES) {
        AG_V(merge_rows_together)(HOW, rows, length, x, out);
        return;
    }
#endif
    for (int64_t r = 0; r < rows; r++)
        ((REAL *)out)[r] =
            (REAL)AG_V(merge_run)(HOW, NEUTRAL(HOW), (const REAL *)x + r * length, length);
}

static void NAME(fold_rows)(int64_t rows, int64_t length, const void *x, void *total,
                            int64_t stride) {
#ifndef AG_INTEGERS
    if (length >= AG_V(shortest_merged_row)(HOW) && length <= SHORT_ROW * LANES) {
        REAL merged[ROWS_IN_FOLD];
        for (int64_t first = 0; first < rows; first += ROWS_IN_FOLD) {
            AG_TOTAL *to = (AG_TOTAL *)total + first * stride;
            int64_t count = ag_min64(ROWS_IN_FOLD, rows - first);
            NAME(rows)(count, length, (const REAL *)x + first * length, merged);
            for (int64_t r = 0; r < count; r++)
                to[r * stride] = MERGE(HOW, to[r * stride], merged[r]);
        }
        return;
    }
#endif
    for (int64_t r = 0; r < rows; r++) {
        AG_TOTAL *to = (AG_TOTAL *)total + r * stride;
        *to = AG_V(merge_run)(HOW, *to, (const REAL *)x + r * length, length);
    }
}

static void NAME(fold_columns)(int64_t rows, int64_t length, const void *x, void *total,
                               int64_t stride) {
    if (stride == 1)
        AG_V(merge_short_columns)(HOW, rows, length, x, total, 1);
    else
        AG_V(merge_columns)(HOW, rows, length, x, total, stride);
}

#undef NAME
#undef HOW
