/* The kernels of the elementwise rules for c64. */
#include "functions.h"
#include "kernels/elementwise_tables.h"

#define AG_V(name) name##_f32
#define TABLE ag_rules_c64
#include "complex.inc"
