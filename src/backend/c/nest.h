/* A program as a nest of loops in C, with one loop for each of its axes. Each instruction stands
 * in the outermost loop in which its value is the same, so in
 *
 *     for (long i0 = 0; i0 < 50; i0++) {          the stages of a controller
 *         const double v7 = sin(in_x[17 * i0]);
 *         for (long i1 = 0; i1 < 17; i1++) ...    the directions of its Jacobian
 *
 * a value is computed once for all its derivatives. The program is legal (legalise.h). It only
 * loads, stores, computes elementwise and reduces rows. */
#ifndef AG_BACKEND_C_NEST_H
#define AG_BACKEND_C_NEST_H

#include "backend/c/unit.h"

/* Whether a speculative version of this program could save enough to be worth its table. */
bool ag_c_may_speculate(const ag_program *careful);

/* Writes the statements of a step into the present function. `quick` is a speculative version of
 * the same program, or NULL. If it is the better one it runs first, and only after a failed guard
 * does `careful`, as a table that takes little room; or else, with `finite_only`, the function
 * fails. `scratch` need not outlive the call. */
void ag_c_write_step(ag_c_unit *u, const char *comment, const ag_program *careful,
                     const ag_program *quick, ag_bump_allocator scratch);

#endif
