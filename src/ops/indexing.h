/* The primitives behind gather and scatter. Their attributes are the axis, from the end, and
 * the public op that an index out of range is blamed on, also when a plan finds it. */
#ifndef AG_OPS_INDEXING_H
#define AG_OPS_INDEXING_H

#include "core/op.h"

/* On (x, index), and on (base, index, source). */
extern const ag_op ag_gather_op, ag_scatter_op;

/* Whether the indices of a gather are the labels of ag_at_labels. */
bool ag_are_labels(ag_ints attr);

/* Only for plans, on a gather's operands: checks the indices, and makes none negative. */
extern const ag_op ag_positions_op;

/* Only for plans: a scatter whose result holds the base already. It must not go by rows. */
extern const ag_op ag_scatter_in_place_op;

/* Only for plans: a scatter whose source is an ag_rows. The operands and attributes that a plain
 * scatter lacks are the fields of that. The weight may be left out. */
extern const ag_op ag_scatter_rows_op;
enum { AG_ROWS_BASE, AG_ROWS_INDEX, AG_ROWS_TABLE, AG_ROWS_PICK, AG_ROWS_WEIGHT, AG_ROWS_OPERANDS };
enum { AG_ROWS_AXIS, AG_ROWS_CALLER, AG_ROWS_STRIDE, AG_ROWS_CHAIN, AG_ROWS_ATTRIBUTES };

/* Only for pipelines, on a scatter's operands: adds rows to the doubles that stand in the place of
 * its result, and leaves the base out. */
extern const ag_op ag_scatter_to_sums_op;

/* Checks a scatter's (x, index, source), in which the index lists `slices` or single elements.
 * Gives the source in the result's dtype, and sets `*full` to the index; both have the shape of
 * what is placed. NULL on failure. */
ag_tensor *ag_scatter_source(const char *op, ag_list operands, bool slices, int64_t *axis,
                             ag_tensor **full);

/* Sets the error for an index, or a label, that is out of range in the first operand. Gives false.
 */
bool ag_refuse_index(const ag_frame *frame, const char *op, bool label, int64_t index);

/* The `reads` hook of an op that is linear in all but its index. */
unsigned ag_reads_index(const ag_step *step, unsigned wanted);

/* ag_gather along axis 1, which takes no negative index, and whose errors name ag_cross_entropy. */
ag_tensor *ag_at_labels(ag_tensor *logits, ag_tensor *labels);

#endif
