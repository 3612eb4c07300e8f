/* Compiles the vector kernels of linalg/factor.h for one instruction set. */
#include "kernels/linalg/factor.h"

#include "shuffle.h"
#include "typed.h"

#include <math.h>

#define AG_V(name) name##_f32
#include "substitution.inc"
#define AG_V(name) name##_f64
#include "substitution.inc"

const ag_elimination_table AG_ISA_NAME(ag_elimination_kernels) = {
    {eliminate_f32, substitute_f32},
    {eliminate_f64, substitute_f64},
};
