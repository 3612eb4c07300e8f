/* Sums over a matrix that is too large to hold, such as the scores of attention.
 *
 * Each operand and each result has a line for every row of that matrix, or for every column. A
 * formula gets the lines of some rows and some columns, and gives what that block adds to the same
 * lines of the results. The op runs it on one block after another, as a plan, so it needs memory
 * only for its operands and results.
 *
 * A derivative of such a sum is the sum of the formula's derivative. So the op stays one op, in the
 * same little memory, in every mode and at every order.
 *
 * block_sum.c has those rules, and block_sum_run.c goes through the blocks. */
#ifndef AG_CONTROL_BLOCK_SUM_H
#define AG_CONTROL_BLOCK_SUM_H

#include "control/higher_order.h"

/* The most rows and columns of a block. */
#define AG_BLOCK_SIDE 64

typedef enum { AG_BY_ROW, AG_BY_COLUMN } ag_side;

/* Define one as {AG_BLOCK_SUM_OP("name"), formula, results}. The formula is a pure function that
 * takes blocks of any size, with or without batch axes. If `triangle`, it leaves out what lies
 * above the diagonal of its block. */
typedef struct {
    ag_op op;
    void (*formula)(ag_list in, bool triangle, ag_tensor **out);
    int results;
} ag_block_sum;

/* The operands and results have one real type, the shape [..., lines, width] with the same batch
 * axes, and no size 0. `sides` has the ag_side of each operand, among which both occur, and then of
 * each result. If `lower`, the sum leaves out what lies above the diagonal of the matrix. */
void ag_sum_blocks(const ag_block_sum *sum, bool lower, ag_list in, const ag_type *type,
                   const int64_t *sides, ag_tensor **out);

#define AG_BLOCK_SUM_OP(title)                                                                     \
    {                                                                                              \
        .name = (title), .expand = ag_expand_block_sum, AG_PUSHES_SERIES(ag_push_block_sum),       \
        .pull = ag_pull_block_sum, .reads = ag_reads_inputs, .batch = ag_batch_leading             \
    }
void ag_expand_block_sum(const ag_step *step, ag_tensor **out);
void ag_push_block_sum(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                       ag_tensor **out_tangent);
void ag_pull_block_sum(const ag_pull *pull, ag_tensor **gradient);

/* The attribute of a step is `lower`, the derivatives that lead to it, and the sides. */
static inline const int64_t *ag_sides_in(ag_ints attr, int inputs, int outputs) {
    return attr.at + attr.count - inputs - outputs;
}

/* The step's derivative of its formula, which the context owns; NULL with an error. */
ag_fn *ag_block_function(const ag_step *step, bool triangle);

#endif
