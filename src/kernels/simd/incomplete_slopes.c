/* The first derivatives of what incomplete_values.c computes, for one instruction set. */
#define TERM_COUNT 2
#define TABLE ag_incomplete_slopes
#include "incomplete_lanes.inc"
