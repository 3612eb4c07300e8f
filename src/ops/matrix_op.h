/* Ops that map each matrix of a batch on its own, and whose derivatives are matrix products.
 *
 * Products follow IEEE, so one bad matrix would put NaN into a gradient even where a mask or a zero
 * seed says that nothing depends on it. Such an op therefore states only its formulas, and the
 * hooks here keep bad matrices out of them (see ops/steep.h). All its inputs and results begin with
 * the same batch axes: those of the first input, but for its last two. These functions pass NULL
 * on. */
#ifndef AG_OPS_MATRIX_OP_H
#define AG_OPS_MATRIX_OP_H

#include "ops/matrices.h"
#include "ops/patterns.h"
#include "ops/steep.h"

typedef enum {
    AG_WHOLE_MATRICES,
    AG_LOWER_OPERAND, /* of the first input, only the lower triangle is read */
    AG_ALL_LOWER,     /* and so of the others; the result is lower triangular */
} ag_triangles;

typedef struct {
    ag_op op; /* with AG_MATRIX_HOOKS */
    /* As `push`, given the results. */
    void (*tangents)(const ag_step *step, ag_tensor *const *tangent, ag_tensor *const *out,
                     ag_tensor **out_tangent);
    /* As `pull`. `reach` has that of each result if a matrix may be at a pole, and is else NULL. */
    void (*gradients)(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient);
    /* Optional: a vector of real constants for each matrix. Where the results are finite and these
     * are all positive, the op is smooth. */
    ag_tensor *(*margins)(const ag_step *step, ag_tensor *const *out);
    /* Some derivatives outlast a margin of 0, and the formulas know which. */
    bool partly_smooth;
    ag_triangles triangles;
} ag_matrix_op;

static inline bool ag_reads_lower(const ag_matrix_op *op, int input) {
    return op->triangles == AG_ALL_LOWER || (op->triangles == AG_LOWER_OPERAND && input == 0);
}

void ag_push_matrices(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                      ag_tensor **out_tangent);
void ag_pull_matrices(const ag_pull *pull, ag_tensor **gradient);
extern const ag_steep_rules ag_steep_matrices;

#define AG_MATRIX_HOOKS                                                                            \
    .push = ag_push_matrices, .pull = ag_pull_matrices, .reads = ag_reads_all,                     \
    .steep = &ag_steep_matrices, .batch = ag_batch_leading

/* The formulas of an op that is the gradient of a holomorphic number, as exp(a) is that of its
 * trace. `derivative` takes a and any number of directions, in which it is linear and symmetric.
 * `in` has the step's a and directions. */
ag_tensor *ag_tangent_of_gradient(const ag_op *derivative, ag_list in, ag_tensor *const *tangent);
void ag_pull_gradient(const ag_op *derivative, ag_list in, const ag_pull *pull,
                      ag_tensor **gradient);

/* Where an n by n matrix is off its diagonal. */
ag_tensor *ag_off_diagonal(ag_ctx *ctx, int64_t n);

/* The lower triangle with half the diagonal. */
ag_tensor *ag_lower_half(ag_tensor *x);

/* The Hermitian matrix that has the lower triangle of `x`, and the transpose of that map. */
static inline ag_tensor *ag_hermitian(ag_tensor *x) { return ag_plus_adjoint(ag_lower_half(x)); }
static inline ag_tensor *ag_folded_down(ag_tensor *x) { return ag_lower_half(ag_plus_adjoint(x)); }

/* `x`, but 0 where a decomposition cannot tell it from 0. Its errors are relative to the
 * largest magnitude in `scale` over the axes in `mask`. */
ag_tensor *ag_resolved(ag_tensor *x, ag_tensor *scale, uint32_t mask);

#endif
