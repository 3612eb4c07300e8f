/* Compiles the kernels of index/add_multiple.h for one instruction set. */
#include "kernels/index/add_multiple.h"

#include "typed.h"
#include "vector.h"

#include <math.h>

#define AG_V(name) name##_f32
#include "add_multiple.inc"
#define AG_V(name) name##_f64
#include "add_multiple.inc"

const ag_add_multiple_table AG_ISA_NAME(ag_add_multiples) = {add_multiple_f32, add_multiple_f64};
