/* Compiles the kernels of image/window.h for one instruction set. */
#include "kernels/image/window.h"

#include "shuffle.h"
#include "typed.h"

#include <math.h>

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
    {fill_f32, stage_f32, add_staged_f32, im2col_f32, col2im_f32, pool_f32, pool_pairs_f32},
    {fill_f64, stage_f64, add_staged_f64, im2col_f64, col2im_f64, pool_f64, pool_pairs_f64},
};
