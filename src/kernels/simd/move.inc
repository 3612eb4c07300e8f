/* The mover for elements of one size. Undefines AG_V. */

AG_INLINE void AG_V(move_rows)(int64_t rows, int64_t length, ag_plane from, int64_t from_step,
                               ag_plane to, int64_t to_step) {
    for (int64_t r = 0; r < rows; r++) {
        const AG_V(word) *restrict source = (const AG_V(word) *)from.data + r * from.row;
        AG_V(word) *restrict target = (AG_V(word) *)to.data + r * to.row;
#pragma GCC unroll 4
        for (int64_t k = 0; k < length; k++) target[k * to_step] = source[k * from_step];
    }
}

static void AG_V(move)(int64_t rows, int64_t length, const ag_plane *source,
                       const ag_plane *target) {
    ag_plane from = *source, to = *target;
    if (length < 8 && rows > length) {
        /* Short rows make a poor inner loop. */
        ag_plane across = {from.data, from.step, from.row}, down = {to.data, to.step, to.row};
        AG_V(move_rows)(length, rows, across, across.step, down, down.step);
    } else if (to.step == 1 && from.step == 1) {
        AG_V(move_rows)(rows, length, from, 1, to, 1);
    } else if (to.step == 1 && from.step == 0) {
        AG_V(move_rows)(rows, length, from, 0, to, 1);
    } else if (to.step == 1 && from.step == -1) {
        AG_V(move_rows)(rows, length, from, -1, to, 1);
    } else if (to.step == 1 && from.step == 2) {
        AG_V(move_rows)(rows, length, from, 2, to, 1);
    } else {
        AG_V(move_rows)(rows, length, from, from.step, to, to.step);
    }
}

#undef AG_V
