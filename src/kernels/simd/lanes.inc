/* Moves a group of matrices to lanes and back, for the type whose suffix AG_V appends. Undefines
 * AG_V. */
#include "squares.inc"

static void AG_V(fill)(const char *from, int64_t stride, int64_t count, int64_t length,
                       int64_t columns, char *vectors) {
    const REAL *x = (const REAL *)from;
    for (int64_t done = 0, place = 0; done < length; done += LANES) {
        VEC square[AG_V(lanes)];
        int64_t part = ag_min64(LANES, length - done);
        if (count == LANES && part == LANES)
            AG_V(square_to_lanes)(x + done, stride, LANES, LANES, square, 1);
        else
            AG_V(square_to_lanes)(x + done, stride, count, part, square, 1);
        for (int64_t k = 0; k < part; k++) {
            ((VEC *)vectors)[place] = square[k];
            place += place + columns < length ? columns : columns + 1 - length;
        }
    }
}

static void AG_V(drain)(const char *vectors, int64_t length, int64_t count, char *to) {
    const VEC *from = (const VEC *)vectors;
    REAL *y = (REAL *)to;
    int64_t done = 0;
    for (; count == LANES && done + LANES <= length; done += LANES)
        AG_V(square_from_lanes)(y + done, length, LANES, LANES, from + done, 1, 1);
    for (; done < length; done += LANES) {
        int64_t part = ag_min64(LANES, length - done);
        AG_V(square_from_lanes)(y + done, length, count, part, from + done, 1, 1);
    }
}

#undef AG_V
