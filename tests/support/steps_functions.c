/* The steps of the incomplete functions, order, running ops, scatters, tables and rotations. */
#include "step_tables.h"

#define ALL_OPS BINARY(gammainc, _) BINARY(gammaincc, _) OP(betainc, 3, x[0], x[1], x[2])

#define TABLE function_steps
#include "step_table.inc"
