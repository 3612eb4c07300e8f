/* Moves the boxes of image/box.h, for the type whose suffix AG_V appends. */

static void AG_V(fill)(const ag_band *band, double value) {
    REAL *staged = band->staged;
    int64_t count = band->planes * band->staging->plane;
    UNROLLED
    for (int64_t i = 0; i < count; i += LANES)
        AG_V(store)(staged + i, AG_V(broadcast)((REAL)value));
}

/* Stores a constant number of elements without a mask, which is slow. */
AG_INLINE void AG_V(store_exactly)(REAL *to, VEC v, const int64_t count) {
    memcpy(to, &v, count * sizeof *to);
}

/* Adds 1 <= n <= LANES elements, which lie 1 or 2 apart in the image. */
AG_INLINE void AG_V(add_part)(const int step, int64_t n, REAL *image, const REAL *staged) {
    VEC v = AG_V(get)(staged, n);
    int64_t low = ag_min64(2 * n - 1, LANES), high = 2 * n - 1 - low;
    if (step == 1) {
        AG_V(put)(image, v, n, true);
        return;
    }
    AG_V(put)(image, AG_V(weave_low)(v, (VEC){0}), low, true);
    if (high) AG_V(put)(image + LANES, AG_V(weave_high)(v, (VEC){0}), high, true);
}

AG_INLINE void AG_V(move_part)(const ag_box_move move, const int step, const int64_t n, REAL *image,
                               REAL *staged) {
    int64_t low = ag_min64(2 * n - 1, LANES), high = 2 * n - 1 - low;
    if (move == AG_BOX_ADD) {
        AG_V(add_part)(step, n, image, staged);
    } else if (move == AG_BOX_CLEAR) {
        AG_V(store_exactly)(image, (VEC){0}, n);
    } else if (step == 2) {
        VEC a = AG_V(get)(image, low), b = high ? AG_V(get)(image + LANES, high) : a;
        AG_V(store_exactly)(staged, AG_V(evens)(a, b), n);
    } else if (n == LANES) {
        AG_V(store)(staged, AG_V(load)(image));
    } else {
        memcpy(staged, image, n * sizeof *image);
    }
}

/* A row goes in parts of `width` elements, of which the last may overlap the one before, unless it
 * is added. A `step` of 0 stands for any other than 1 and 2. */
AG_INLINE void AG_V(move_row)(const ag_box_move move, const int step, const int64_t width,
                              ag_box_axis row, REAL *image, REAL *staged) {
    int64_t n = row.count, j = 0, last = n - width;
    if (step == 0) {
        for (; move == AG_BOX_STAGE && j < n; j++) staged[j] = image[j * row.image_pitch];
        for (; j < n; j++) image[j * row.image_pitch] += staged[j];
        return;
    }
    do AG_V(move_part)(move, step, width, image + j * step, staged + j);
    while ((j += width) <= last);
    if (j < n && move == AG_BOX_ADD)
        AG_V(add_part)(step, n - j, image + j * step, staged + j);
    else if (j < n)
        AG_V(move_part)(move, step, width, image + last * step, staged + last);
}

AG_INLINE void AG_V(move_rows)(const ag_box_move move, const int step, const int64_t width,
                               const ag_box_axis *box, REAL *image, REAL *staged) {
    const ag_box_axis planes = box[2], rows = box[3], row = box[4];
    for (int64_t i = 0; i < box[0].count; i++)
        for (int64_t j = 0; j < box[1].count; j++) {
            REAL *x = image + i * box[0].image_pitch + j * box[1].image_pitch;
            REAL *y = staged + i * box[0].staged_pitch + j * box[1].staged_pitch;
            for (int64_t k = 0; k < planes.count; k++)
                for (int64_t l = 0; l < rows.count; l++)
                    (AG_V(move_row))(move, step, width, row,
                                     x + k * planes.image_pitch + l * rows.image_pitch,
                                     y + k * planes.staged_pitch + l * rows.staged_pitch);
        }
}

/* Takes the widest parts that fit in a row. */
AG_INLINE void AG_V(move_in_parts)(const ag_box_move move, const int step, const ag_box_axis *box,
                                   REAL *image, REAL *staged) {
    int64_t n = box[AG_BOX_RANK - 1].count;
    if (n >= LANES)
        AG_V(move_rows)(move, step, LANES, box, image, staged);
    else if (n >= LANES / 2)
        AG_V(move_rows)(move, step, LANES / 2, box, image, staged);
    else if (LANES >= 8 && n >= LANES / 4)
        AG_V(move_rows)(move, step, ag_max64(1, LANES / 4), box, image, staged);
    else
        AG_V(move_rows)(move, step, 1, box, image, staged);
}

AG_INLINE void AG_V(move_box_by)(const ag_box_move move, const ag_box_axis *box, REAL *image,
                                 REAL *staged) {
    int64_t step = box[AG_BOX_RANK - 1].image_pitch;
    if (move == AG_BOX_CLEAR || step == 1)
        AG_V(move_in_parts)(move, 1, box, image, staged);
    else if (step == 2 && box[AG_BOX_RANK - 1].count >= LANES / 4)
        AG_V(move_in_parts)(move, 2, box, image, staged);
    else
        AG_V(move_rows)(move, 0, 1, box, image, staged);
}

static void AG_V(move_box)(ag_box_move move, const ag_box_axis given[AG_BOX_RANK], void *image,
                           void *staged) {
    ag_box_axis box[AG_BOX_RANK];
    simplify_box(given, box);
    switch (move) {
    case AG_BOX_STAGE: AG_V(move_box_by)(AG_BOX_STAGE, box, image, staged); break;
    case AG_BOX_ADD: AG_V(move_box_by)(AG_BOX_ADD, box, image, staged); break;
    default: AG_V(move_box_by)(AG_BOX_CLEAR, box, image, staged);
    }
}
