/* The steps of einsum, factorisations, matrix functions, Fourier transforms and networks. */
#include "step_tables.h"

#define ALL_OPS

#define TABLE matrix_steps
#include "step_table.inc"
