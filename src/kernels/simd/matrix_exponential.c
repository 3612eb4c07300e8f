/* Compiles the kernels of linalg/exponential.h for one instruction set. */
#include "kernels/linalg/exponential.h"

#include "typed.h"
#include "vector.h"

#include <math.h>

/* Up to this norm, the series of degree 12 (f32) or 20 (f64) is exact to the last digit. */
#define LARGEST_NORM 1.4

#define AG_V(name) name##_f32
#include "matrix_exponential.inc"
#define AG_V(name) name##_f64
#include "matrix_exponential.inc"

const ag_exponentiator_table AG_ISA_NAME(ag_exponentiators) = {exponentiate_f32, exponentiate_f64};
