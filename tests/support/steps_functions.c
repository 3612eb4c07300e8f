/* The steps of order, running ops, scatters, tables and rotations. */
#include "step_tables.h"

#define ALL_OPS

#define TABLE function_steps
#include "step_table.inc"
