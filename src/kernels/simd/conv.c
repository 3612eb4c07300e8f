/* Compiles the kernels of image/conv_tiles.h for one instruction set. */
#include "kernels/image/conv_tiles.h"

#include "shuffle.h"
#include "typed.h"

/* Rows by vectors, and terms by two vectors, that fill the registers. Without FMA, a product takes
 * one of those. */
#if AG_VECTOR_BYTES == 64 || defined(__aarch64__)
enum { TILE_ROWS = 8, TILE_VECTORS = 3, WIDE_TILE_TERMS = 8 };
#elif AG_HAS_FMA
enum { TILE_ROWS = 4, TILE_VECTORS = 3, WIDE_TILE_TERMS = 6 };
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 2, WIDE_TILE_TERMS = 6 };
#endif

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
