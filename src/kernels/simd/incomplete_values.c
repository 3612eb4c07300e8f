/* The incomplete gamma and beta functions, and their densities, for one instruction set. */
#define TERM_COUNT 1
#define TABLE ag_incomplete_values
#include "incomplete_lanes.inc"
