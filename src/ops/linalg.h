/* What the ops on the tasks of kernels/linalg/factor.h share. Their inputs are a, then b if the
 * task has one, then the LU factors if it reads them. These functions pass NULL on. */
#ifndef AG_OPS_LINALG_H
#define AG_OPS_LINALG_H

#include "kernels/linalg/factor.h"
#include "ops/in_c/in_c.h"
#include "ops/matrices.h"

int64_t ag_prepare_factor_task(const ag_frame *frame, void *state);
bool ag_run_factor_task(const ag_frame *frame);

#define AG_FACTOR_TASK(task)                                                                       \
    .family = AG_FACTORISATION, .rule = (task), .run = ag_run_factor_task,                         \
    .write_c = ag_factorisation_in_c, .prepare = ag_prepare_factor_task,                           \
    .state_bytes = sizeof(ag_factor_plan)

/* The result of AG_LU, a constant. */
ag_tensor *ag_factored(ag_tensor *a);

/* Applies an op whose task gives a number. */
ag_tensor *ag_of_determinant(const ag_op *op, ag_tensor *a, ag_tensor *factors);

/* The logarithm of the determinant: of its size if `a` is real, and else with its angle. */
ag_tensor *ag_log_of_determinant(ag_tensor *a);

/* AG_SOLVE_UPPER, AG_SOLVE_LOWER or AG_SOLVE_LU, on operands of one rank and type. */
ag_tensor *ag_solved(ag_factor_task task, ag_tensor *a, ag_tensor *b);

/* A public op on a matrix and a right side, which may be a vector. */
typedef ag_tensor *ag_solver(ag_tensor *a, ag_tensor *b);
ag_tensor *ag_checked_solve(const char *op, ag_solver *solver, bool square, ag_tensor *a,
                            ag_tensor *b);

#endif
