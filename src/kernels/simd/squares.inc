/* Moves between short runs of memory and the lanes of vectors, by transposing squares in registers,
 * for the type whose suffix AG_V appends. */

AG_INLINE void AG_V(transpose_square)(VEC *v) {
    UNROLLED
    for (int64_t done = 1; done < LANES; done *= 2) {
        VEC woven[AG_V(lanes)];
        UNROLLED
        for (int64_t i = 0; i < LANES / 2; i++) {
            woven[2 * i] = AG_V(weave_low)(v[i], v[i + LANES / 2]);
            woven[2 * i + 1] = AG_V(weave_high)(v[i], v[i + LANES / 2]);
        }
        UNROLLED_WHOLLY
        for (int64_t i = 0; i < LANES; i++) v[i] = woven[i];
    }
}

/* Moves `length` reals of each of `count` contiguous lines to vectors that lie `step` apart. */
AG_INLINE void AG_V(square_to_lanes)(const REAL *x, int64_t across, int64_t count, int64_t length,
                                     VEC *to, int64_t step) {
    VEC v[AG_V(lanes)];
    UNROLLED_WHOLLY
    for (int64_t l = 0; l < LANES; l++)
        v[l] = l < count ? AG_V(get)(x + l * across, length) : (VEC){0};
    AG_V(transpose_square)(v);
    UNROLLED_WHOLLY
    for (int64_t j = 0; j < LANES; j++)
        if (j < length) to[j * step] = v[j];
}

AG_INLINE void AG_V(square_from_lanes)(REAL *x, int64_t across, int64_t count, int64_t length,
                                       const VEC *from, int64_t step, REAL scale) {
    VEC v[AG_V(lanes)];
    UNROLLED_WHOLLY
    for (int64_t j = 0; j < LANES; j++) v[j] = j < length ? from[j * step] * scale : (VEC){0};
    AG_V(transpose_square)(v);
    UNROLLED_WHOLLY
    for (int64_t l = 0; l < LANES; l++)
        if (l < count) AG_V(put)(x + l * across, v[l], length, false);
}
