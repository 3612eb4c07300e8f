/* Compiles the kernels of linalg/decompose.h for one instruction set. */
#include "kernels/linalg/decompose.h"

#include "typed.h"
#include "vector.h"

#include <float.h>
#include <math.h>

/* Convergence is quadratic, and takes about eight. */
#define MOST_SWEEPS 40

#define AG_V(name) name##_f32
#include "decompositions.inc"
#define AG_V(name) name##_f64
#include "decompositions.inc"

const ag_decomposer_table AG_ISA_NAME(ag_lane_decomposers) = {decompose_f32, decompose_f64};
