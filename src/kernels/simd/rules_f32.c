/* The kernels of the elementwise rules for f32. */
#include "interleave.h"

#include "functions.h"
#include "kernels/elementwise_tables.h"

#define AG_V(name) name##_f32
#define TABLE ag_rules_f32
#include "real.inc"
