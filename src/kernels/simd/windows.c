/* Compiles the kernels of image/window.h for one instruction set. */
#include "kernels/image/window.h"

#include "kernels/move.h"
#include "shuffle.h"
#include "typed.h"

#include <math.h>

/* Joins the axes that continue each other, so that the inner loops are long. Few rows give way to
 * the longest outer axis. */
static inline void simplify_box(const ag_box_axis *given, ag_box_axis *box) {
    enum { ROWS = AG_BOX_RANK - 2, ROW };
    int inner = ROW;
    box[ROW] = given[ROW];
    if (box[ROW].count == 1) box[ROW].image_pitch = 1;
    for (int d = ROWS; d >= 0; d--) {
        ag_box_axis *last = &box[inner];
        if (given[d].image_pitch == last->count * last->image_pitch &&
            given[d].staged_pitch == last->count * last->staged_pitch)
            last->count *= given[d].count;
        else if (given[d].count > 1)
            box[--inner] = given[d];
    }
    while (inner > 0) box[--inner] = (ag_box_axis){.count = 1};
    for (int d = ROWS - 1; d >= 0 && box[ROWS].count < 4; d--) {
        ag_box_axis rows = box[ROWS];
        if (box[d].count > rows.count) box[ROWS] = box[d], box[d] = rows;
    }
}

#define AG_V(name) name##_f32
#include "staging.inc"

#include "pool.inc"
#undef AG_V

#define AG_V(name) name##_f64
#include "staging.inc" /* NOLINT(readability-duplicate-include) */

#include "pool.inc" /* NOLINT(readability-duplicate-include) */
#undef AG_V

const ag_window_table AG_ISA_NAME(ag_window_kernels) = {
    AG_VECTOR_BYTES,
    {fill_f32, move_box_f32, pool_f32, pool_pairs_f32},
    {fill_f64, move_box_f64, pool_f64, pool_pairs_f64},
};
