/* The mover for elements of one size. Undefines AG_V. */

AG_INLINE void AG_V(move_rows)(int64_t rows, int64_t length, ag_plane from, int64_t from_stride,
                               ag_plane to, int64_t to_stride) {
    for (int64_t r = 0; r < rows; r++) {
        const AG_V(word) *restrict source = (const AG_V(word) *)from.data + r * from.row;
        AG_V(word) *restrict target = (AG_V(word) *)to.data + r * to.row;
#pragma GCC unroll 4
        for (int64_t k = 0; k < length; k++) target[k * to_stride] = source[k * from_stride];
    }
}

/* Fills each row with one element, `part` bytes at a time. The last part of a row overlaps the one
 * before it. */
AG_INLINE void AG_V(fill_parts)(size_t part, bool many, int64_t rows, int64_t length, ag_plane from,
                                ag_plane to) {
    enum { LANES = AG_VECTOR_BYTES / sizeof(AG_V(word)) };
    const int64_t count = (int64_t)(part / sizeof(AG_V(word))), last = length - count;
    const int64_t middle = many ? last : 0;
    for (int64_t r = 0; r < rows; r++) {
        AG_V(word) filler[LANES], *target = (AG_V(word) *)to.data + r * to.row;
        for (int k = 0; k < count; k++) filler[k] = ((const AG_V(word) *)from.data)[r * from.row];
        if (last) memcpy(target, filler, part);
#pragma GCC unroll 4
        for (int64_t k = count; k < middle; k += count) memcpy(target + k, filler, part);
        memcpy(target + last, filler, part);
    }
}

/* For rows of at least 8 bytes. */
static void AG_V(fill_rows)(int64_t rows, int64_t length, ag_plane from, ag_plane to) {
    const int64_t bytes = length * (int64_t)sizeof(AG_V(word));
    if (bytes >= AG_VECTOR_BYTES)
        AG_V(fill_parts)(AG_VECTOR_BYTES, true, rows, length, from, to);
    else if (AG_VECTOR_BYTES > 32 && bytes >= 32)
        AG_V(fill_parts)(AG_VECTOR_BYTES / 2, false, rows, length, from, to);
    else if (sizeof(AG_V(word)) == 16 || bytes >= 16)
        AG_V(fill_parts)(16, false, rows, length, from, to);
    else
        AG_V(fill_parts)(8, false, rows, length, from, to);
}

static void AG_V(move)(int64_t rows, int64_t length, const ag_plane *source,
                       const ag_plane *target) {
    ag_plane from = *source, to = *target;
    const int64_t size = sizeof(AG_V(word)), lanes = AG_VECTOR_BYTES / size;
    if (to.stride == 1 && from.stride == 0 && length * size >= 8) {
        AG_V(fill_rows)(rows, length, from, to);
        return;
    }
    if ((size == 4 || size == 8) && rows == 1) {
        int64_t done = permute((int)size, length, &from, &to);
        from.data += done * from.stride * size, to.data += done * to.stride * size;
        length -= done;
    }
    if ((size == 4 || size == 8) && to.stride == 1 && from.row == 1 && rows >= 4 &&
        length >= lanes) {
        int64_t down = rows / 4 * 4, across = length / lanes * lanes;
        transpose(size, down, across, from, to);
        ag_plane from_right = {from.data + across * from.stride * size, 1, from.stride};
        ag_plane to_right = {to.data + across * size, to.row, 1};
        AG_V(move_rows)(down, length - across, from_right, from.stride, to_right, 1);
        from.data += down * size, to.data += down * to.row * size;
        rows -= down;
    }
    bool contiguous = length > 1 && to.stride == 1 && from.stride == 1;
    if (contiguous && length >= lanes) {
        move_long_rows(rows, length * size, from.data, from.row * size, to.data, to.row * size);
    } else if (contiguous && length * size >= 8) {
        move_short_rows(rows, length * size, from.data, from.row * size, to.data, to.row * size);
    } else if (length < 8 && rows > length) {
        /* Short rows make a poor inner loop. */
        ag_plane across = {from.data, from.stride, from.row}, down = {to.data, to.stride, to.row};
        AG_V(move_rows)(length, rows, across, across.stride, down, down.stride);
    } else if (to.stride == 1 && from.stride == -1) {
        AG_V(move_rows)(rows, length, from, -1, to, 1);
    } else if (to.stride == 1 && from.stride == 2) {
        AG_V(move_rows)(rows, length, from, 2, to, 1);
    } else if (to.stride == 1 && from.stride == 3) {
        AG_V(move_rows)(rows, length, from, 3, to, 1);
    } else {
        AG_V(move_rows)(rows, length, from, from.stride, to, to.stride);
    }
}

#undef AG_V
