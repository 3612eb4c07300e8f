/* Compiles the kernels of linalg/lanes.h for one instruction set. */
#include "kernels/linalg/lanes.h"

#include "shuffle.h"
#include "typed.h"

#define AG_V(name) name##_f32
#include "lanes.inc"
#define AG_V(name) name##_f64
#include "lanes.inc"

const ag_lane_table AG_ISA_NAME(ag_lane_kernels) = {
    {lanes_f32, fill_f32, drain_f32},
    {lanes_f64, fill_f64, drain_f64},
};
