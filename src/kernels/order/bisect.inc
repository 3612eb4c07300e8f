/* Binary search in one ELEMENT type. Undefines its parameters. */

/* Whether `entry` counts for `x`, which is not NaN. */
static inline bool NAME(precedes)(bool right, ELEMENT entry, ELEMENT x) {
    return right ? entry <= x : entry < x;
}

/* A NaN comes after all numbers, and to the right also after the other NaNs. */
static int64_t NAME(place_of_nan)(const ELEMENT *table, int64_t stride, int64_t end, bool right) {
    for (int64_t begin = 0; !right && begin < end;) {
        int64_t middle = begin + (end - begin) / 2;
        ELEMENT entry = table[middle * stride], same = entry;
        *(entry == same ? &begin : &end) = middle + (entry == same);
    }
    return end;
}

static inline __attribute__((always_inline)) void NAME(bisect_together)(const ag_panels *work,
                                                                        char *const *panel,
                                                                        bool right, int64_t stride,
                                                                        int64_t first, int count) {
    const ELEMENT *table = (const ELEMENT *)panel[AG_VALUES],
                  *x = (const ELEMENT *)panel[AG_INDICES];
    const int64_t range = work->range;
    ELEMENT sought[SEARCHES];
    int64_t at[SEARCHES] = {0};
#pragma GCC unroll 8
    for (int k = 0; k < count; k++) sought[k] = x[(first + k) * work->along[AG_INDICES]];
    for (int64_t left = range; left > 1; left -= left / 2) {
        const int64_t half = left / 2;
#pragma GCC unroll 8
        for (int k = 0; k < count; k++)
            at[k] +=
                half & -(int64_t)NAME(precedes)(right, table[(at[k] + half) * stride], sought[k]);
    }
#pragma GCC unroll 8
    for (int k = 0; k < count; k++) {
        ELEMENT same = sought[k];
        ((int64_t *)panel[AG_RESULTS])[first + k] =
            sought[k] != same
                ? NAME(place_of_nan)(table, stride, range, right)
                : at[k] + (range && NAME(precedes)(right, table[at[k] * stride], sought[k]));
    }
}

static void NAME(bisect)(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {
    (void)width, (void)scratch;
    const int64_t stride = work->along[AG_VALUES],
                  whole = stride == 1 ? work->length / SEARCHES * SEARCHES : 0;
    int64_t j = 0;
    for (; work->reversed && j < whole; j += SEARCHES)
        NAME(bisect_together)(work, panel, true, 1, j, SEARCHES);
    for (; j < whole; j += SEARCHES) NAME(bisect_together)(work, panel, false, 1, j, SEARCHES);
    for (; j < work->length; j++) NAME(bisect_together)(work, panel, work->reversed, stride, j, 1);
}

#undef ELEMENT
#undef NAME
