/* Moves the boxes of image/box.h, for the type whose suffix AG_V appends. */

static void AG_V(fill)(const ag_band *band, double value) {
    REAL *staged = band->staged;
    int64_t count = band->planes * band->staging->plane;
    UNROLLED
    for (int64_t i = 0; i < count; i += LANES)
        AG_V(store)(staged + i, AG_V(broadcast)((REAL)value));
}

/* Sets `width` contiguous elements. */
AG_INLINE void AG_V(move_part)(const ag_box_move move, const int64_t width, REAL *image,
                               REAL *staged) {
    if (move == AG_BOX_CLEAR)
        memset(image, 0, width * sizeof *image);
    else if (width == LANES)
        AG_V(store)(staged, AG_V(load)(image));
    else
        memcpy(staged, image, width * sizeof *image);
}

/* 1 <= n <= LANES elements, which lie 2 apart in the image. */
AG_INLINE void AG_V(move_evens)(const ag_box_move move, int64_t n, REAL *image, REAL *staged) {
    int64_t low = ag_min64(2 * n - 1, LANES), high = 2 * n - 1 - low;
    if (move == AG_BOX_STAGE) {
        VEC a = AG_V(get)(image, low), b = high ? AG_V(get)(image + LANES, high) : a;
        AG_V(put)(staged, AG_V(evens)(a, b), n, false);
    } else {
        VEC v = AG_V(get)(staged, n);
        AG_V(put)(image, AG_V(weave_low)(v, (VEC){0}), low, true);
        if (high) AG_V(put)(image + LANES, AG_V(weave_high)(v, (VEC){0}), high, true);
    }
}

AG_INLINE void AG_V(move_row)(const ag_box_move move, const row_kind kind, const int64_t width,
                              ag_box_axis row, REAL *image, REAL *staged) {
    int64_t n = row.count, j = 0;
    if (kind <= LONG_ROW && move == AG_BOX_ADD) {
        for (; j + LANES <= n; j += LANES)
            AG_V(put)(image + j, AG_V(load)(staged + j), LANES, true);
        if (j < n) AG_V(put)(image + j, AG_V(get)(staged + j, n - j), n - j, true);
    } else if (kind <= LONG_ROW) {
        /* The last part overlaps the one before, since a masked store is slow. */
        do AG_V(move_part)(move, width, image + j, staged + j);
        while (kind == LONG_ROW && (j += width) < n - width);
        AG_V(move_part)(move, width, image + n - width, staged + n - width);
    } else if (kind == EVEN_ELEMENTS) {
        for (; j + LANES <= n; j += LANES) AG_V(move_evens)(move, LANES, image + 2 * j, staged + j);
        if (j < n) AG_V(move_evens)(move, n - j, image + 2 * j, staged + j);
    } else if (move == AG_BOX_STAGE) {
        for (; j < n; j++) staged[j] = image[j * row.image_pitch];
    } else {
        for (; j < n; j++) image[j * row.image_pitch] += staged[j];
    }
}

AG_INLINE void AG_V(move_rows)(const ag_box_move move, const row_kind kind, const int64_t width,
                               const ag_box_axis *box, REAL *image, REAL *staged) {
    const ag_box_axis planes = box[2], rows = box[3], row = box[4];
    for (int64_t i = 0; i < box[0].count; i++)
        for (int64_t j = 0; j < box[1].count; j++)
            for (int64_t k = 0; k < planes.count; k++) {
                REAL *x = image + i * box[0].image_pitch + j * box[1].image_pitch +
                          k * planes.image_pitch;
                REAL *y = staged + i * box[0].staged_pitch + j * box[1].staged_pitch +
                          k * planes.staged_pitch;
                for (int64_t l = 0; l < rows.count; l++)
                    AG_V(move_row)
                    (move, kind, width, row, x + l * rows.image_pitch, y + l * rows.staged_pitch);
            }
}

AG_INLINE void AG_V(move_box_by)(const ag_box_move move, const ag_box_axis *box, REAL *image,
                                 REAL *staged) {
    int64_t n = box[AG_BOX_RANK - 1].count, step = box[AG_BOX_RANK - 1].image_pitch;
    if (move != AG_BOX_CLEAR && step == 2)
        AG_V(move_rows)(move, EVEN_ELEMENTS, LANES, box, image, staged);
    else if (move != AG_BOX_CLEAR && step > 2)
        AG_V(move_rows)(move, SINGLE_ELEMENTS, 1, box, image, staged);
    else if (move == AG_BOX_ADD || n > 2 * LANES)
        AG_V(move_rows)(move, LONG_ROW, LANES, box, image, staged);
    else if (n > LANES)
        AG_V(move_rows)(move, SHORT_ROW, LANES, box, image, staged);
    else if (LANES > 8 && n > 8)
        AG_V(move_rows)(move, SHORT_ROW, LANES / 2, box, image, staged);
    else if (LANES > 4 && n > 4)
        AG_V(move_rows)(move, SHORT_ROW, ag_min64(LANES, 4), box, image, staged);
    else if (n > 2)
        AG_V(move_rows)(move, SHORT_ROW, 2, box, image, staged);
    else
        AG_V(move_rows)(move, SHORT_ROW, 1, box, image, staged);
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
