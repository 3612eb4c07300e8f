/* The kernels of the elementwise rules for f64. */
#include "interleave.h"

#include "functions.h"
#include "kernels/elementwise_tables.h"

#define AG_V(name) name##_f64
#define TABLE ag_rules_f64
#include "real.inc"
