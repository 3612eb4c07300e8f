/* Compiles the kernels of image/conv_tiles.h for one instruction set. */
#include "kernels/image/conv_tiles.h"

#include "shuffle.h"
#include "typed.h"

/* Rows by vectors, or terms by two vectors, that fill the registers. */
#define TILE_ROWS (AG_VECTOR_BYTES == 64 ? 8 : 4)
#define TILE_VECTORS 3
#define WIDE_TILE_TERMS (AG_VECTOR_BYTES == 64 ? 8 : 6)

/* The sums of so many terms are stored together: a multiple of each tile's, and of the lanes. */
#define BATCH_TERMS 48

/* Compilers would load it again for each use, and loads are scarce. */
#ifdef __x86_64__
#define IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define IN_REGISTER(vector) (void)(vector)
#endif

#define AG_V(name) name##_f64
#include "squares.inc"

#include "conv.inc"
#undef AG_V

#define AG_V(name) name##_f32
#include "squares.inc" /* NOLINT(readability-duplicate-include) */

#include "conv.inc" /* NOLINT(readability-duplicate-include) */
#undef AG_V

const ag_conv_table AG_ISA_NAME(ag_conv_kernels) = {
    {lanes_f32, TILE_ROWS, convolve_f32, correlate_f32, correlate_wide_f32, all_finite_f32},
    {lanes_f64, TILE_ROWS, convolve_f64, correlate_f64, correlate_wide_f64, all_finite_f64},
};
