/* Compiles the kernels of kernels/normalise.h for one instruction set. */
#include "kernels/normalise.h"

#include "shuffle.h"
#include "typed.h"

#include <math.h>

/* So many vectors are summed in their own precision, and those sums in double. */
#define STRETCH 16

#define AG_V(name) name##_f32
#include "normalise.inc"
#define AG_V(name) name##_f64
#include "normalise.inc"

const ag_normaliser_table AG_ISA_NAME(ag_normalisers) = {normalise_f32, normalise_f64};
