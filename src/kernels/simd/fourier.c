/* Compiles the kernels of fourier/fft.h for one instruction set. */
#include "kernels/fourier/fft.h"

#include "shuffle.h"
#include "typed.h"

#define PAIR AG_V(pair)

/* Lines in memory. Strides are in elements, and one of the two is 1. */
typedef struct {
    char *data;
    int64_t along, across; /* from element to element, and from line to line */
    int64_t count;         /* the elements of a line that exist */
    bool real;
} lines;

#define AG_V(name) name##_f32
#include "butterflies.inc"

#include "fourier.inc"
#undef AG_V

#define AG_V(name) name##_f64
#include "butterflies.inc" /* NOLINT(readability-duplicate-include) */

#include "fourier.inc" /* NOLINT(readability-duplicate-include) */
#undef AG_V

const ag_fourier_table AG_ISA_NAME(ag_fourier_kernels) = {
    {run_f32, transform_long_f32},
    {run_f64, transform_long_f64},
};
