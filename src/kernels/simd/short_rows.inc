/* Reduces rows of a few vectors at most, for reduce.inc. Merging the lanes of one vector wastes
 * more of them at each step. So LANES rows are merged together, and end in one lane each. */

/* A fold adds rows below a vector's length term by term, in the precision of its totals. */
AG_INLINE int64_t AG_V(shortest_merged_row)(ag_reduction how) { return how == AG_SUM ? LANES : 2; }

/* A row as one vector. Lanes that it does not fill are neutral. */
AG_INLINE VEC AG_V(row_in_lanes)(ag_reduction how, const REAL *x, int64_t length) {
    const int64_t whole = length / LANES, rest = length % LANES;
    if (!rest) return AG_V(merge_many)(how, x, whole, LANES);
    VEC last = AG_V(load_first)(x + whole * LANES, AG_V(first_lanes)(rest));
    if (how != AG_SUM) last = AG_V(first_or)(rest, last, (REAL)NEUTRAL(how));
    return whole ? AG_V(merge_lanes)(how, AG_V(merge_many)(how, x, whole, LANES), last) : last;
}

/* Merges each `count` neighbouring lanes of `count` vectors, in the order of across_lanes. */
AG_INLINE VEC AG_V(merge_neighbours)(ag_reduction how, VEC *v, int64_t count) {
#pragma GCC unroll 4
    for (int64_t left = count / 2; left; left /= 2) {
#pragma GCC unroll 8
        for (int64_t k = 0; k < left; k++)
            v[k] = AG_V(merge_lanes)(how, AG_V(evens)(v[2 * k], v[2 * k + 1]),
                                     AG_V(odds)(v[2 * k], v[2 * k + 1]));
    }
    return how == AG_SUM ? 0 + v[0] : v[0]; /* no sum is -0 */
}

/* A row's result does not depend on its place among the rows. */
AG_INLINE void AG_V(merge_rows_together)(ag_reduction how, int64_t rows, int64_t length,
                                         const REAL *x, REAL *out) {
    int64_t r = 0;
    for (; 2 * length == LANES && r + LANES <= rows; r += LANES) {
        VEC v[LANES / 2];
#pragma GCC unroll 8
        for (int64_t k = 0; k < LANES / 2; k++) v[k] = AG_V(load)(x + r * length + k * LANES);
        AG_V(store)(out + r, AG_V(merge_neighbours)(how, v, LANES / 2));
    }
    for (; r + LANES <= rows; r += LANES) {
        VEC v[LANES];
        for (int64_t k = 0; k < LANES; k++)
            v[k] = AG_V(row_in_lanes)(how, x + (r + k) * length, length);
        AG_V(store)(out + r, AG_V(merge_neighbours)(how, v, LANES));
    }
    for (; r < rows; r++) {
        REAL merged = AG_V(across_lanes)(how, AG_V(row_in_lanes)(how, x + r * length, length));
        out[r] = how == AG_SUM ? 0 + merged : merged;
    }
}
