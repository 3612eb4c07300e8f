/* Finds the few elements of a line that can be among its greatest, for the type whose suffix AG_V
 * appends. Undefines AG_V. */

/* A number that at least `wanted` elements reach. The elements are dealt into twice as many groups,
 * and the bar is the least of the `wanted` greatest maxima of those. About 1.4 times `wanted`
 * elements reach it, if their order is random. NaNs are passed over. */
static REAL AG_V(bar_for)(const REAL *x, int64_t length, int64_t wanted) {
    const int64_t vectors = ag_ceil_div(2 * wanted, LANES), groups = vectors * LANES;
    VEC maxima[2 * AG_MOST_WANTED / AG_V(lanes)];
    for (int64_t v = 0; v < vectors; v++) {
        VEC greatest = AG_V(broadcast)(-INFINITY);
        for (int64_t j = v * LANES; j + LANES <= length; j += groups)
            greatest = AG_V(larger)(AG_V(load)(x + j), greatest);
        maxima[v] = greatest;
    }
    VEC least = AG_V(broadcast)(INFINITY);
    for (int64_t v = 0; v < vectors; v++) {
        AG_V(mask) greater = {0};
        for (int64_t w = 0; w < vectors; w++)
            for (int l = 0; l < LANES; l++) greater -= maxima[w][l] > maxima[v];
        least = AG_V(select)(greater < (int32_t)wanted, AG_V(smaller)(maxima[v], least), least);
    }
    REAL bar = least[0];
    for (int l = 1; l < LANES; l++) bar = least[l] < bar ? least[l] : bar;
    return bar;
}

/* Which elements reach the bar cannot be predicted, so the loops count and do not branch. */
static int64_t AG_V(shortlist)(const void *line, int64_t length, int64_t wanted, int64_t most,
                               int64_t *position) {
    const REAL *x = line, bar = AG_V(bar_for)(x, length, wanted);
    int64_t promising[AG_LONGEST_SHORTLIST + 1], vectors = 0, count = 0, j = 0;
    for (; j + LANES <= length && vectors <= most; j += LANES) {
        promising[vectors] = j;
        vectors += AG_V(any)(~(AG_V(load)(x + j) < bar));
    }
    if (vectors > most) return -1;
    promising[vectors++] = j;
    for (const int64_t *first = promising; first < promising + vectors; first++)
        for (int64_t end = ag_min64(*first + LANES, length), i = *first; i < end; i++) {
            position[count] = i;
            count += !(x[i] < bar);
            if (count > most) return -1;
        }
    return count;
}

#undef AG_V
