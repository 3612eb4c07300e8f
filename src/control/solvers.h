/* The two calls by which an implicit function gets its value: the user's solver, and the linear
 * solve of a derivative. Each takes a step whose payload is an ag_implicit, and gives a tensor like
 * its first input. */
#ifndef AG_CONTROL_SOLVERS_H
#define AG_CONTROL_SOLVERS_H

#include "control/higher_order.h"

#include <ambigrad/implicit.h>

#include <float.h>

/* What an implicit function holds. The last two may be NULL. */
enum { AG_EQUATION, AG_LINEAR_SOLVER, AG_TRANSPOSED_SOLVER };

/* The inner function is the user's solver, or for a linear solve its matrix: (u, x, p) -> M u. */
typedef struct {
    ag_labelled_fn base;
    ag_implicit_options options; /* for its numbers; `base` holds what it points to */
    bool linear;
    int user_arguments; /* of a linear solve: how many of its last inputs are the user's (x, p) */
} ag_implicit;

/* Runs the user's solver on plain tensors, and fails unless its answer solves the equation. */
ag_tensor *ag_run_solver(const ag_step *step);

/* Solves M u = the first input. */
ag_tensor *ag_run_linear_solve(const ag_step *step);

/* Fails unless `got`, which `role` gave, is like the guess. */
bool ag_check_like_guess(const ag_step *step, const char *role, ag_type got, ag_type guess);

static inline double ag_epsilon_of(ag_dtype dtype) {
    return dtype == AG_F32 ? FLT_EPSILON : DBL_EPSILON;
}

#endif
