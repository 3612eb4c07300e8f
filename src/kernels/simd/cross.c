/* Compiles the tasks of kernels/cross.h for one instruction set. */
#include "kernels/cross.h"

#include "typed.h"
#include "vector.h"

#define AG_V(name) name##_f32
#include "cross.inc"
#define AG_V(name) name##_f64
#include "cross.inc"

const ag_cross_table AG_ISA_NAME(ag_cross_products) = {cross_f32, cross_f64};
