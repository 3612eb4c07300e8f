/* The two calls by which an implicit function gets its value. Each takes the step of such a
 * function, whose payload is a carrier, and gives a tensor like its first input. */
#ifndef AG_CONTROL_SOLVERS_H
#define AG_CONTROL_SOLVERS_H

#include "control/carrier.h"

/* Runs the carrier's inner function on plain tensors. */
ag_tensor *ag_run_solver(const ag_step *step);

/* Solves inner(u, the other inputs) = the first input, by GMRES. */
ag_tensor *ag_run_gmres(const ag_step *step, ag_implicit_options options);

/* Fails unless `got`, which `role` gave, is like the guess. */
bool ag_check_like_guess(const ag_step *step, const char *role, ag_type got, ag_type guess);

#endif
