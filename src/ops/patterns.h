/* Declares the `pattern` hooks, by which the built-in ops state their sparsity (core/pattern.h). */
#ifndef AG_OPS_PATTERNS_H
#define AG_OPS_PATTERNS_H

#include "core/pattern.h"

typedef void ag_pattern_hook(ag_dependence *trace);

/* The op's own hook, or its family's, or NULL. */
ag_pattern_hook *ag_pattern_hook_of(const ag_op *op);

/* Every element of the results depends on all inputs. */
void ag_dense_pattern(ag_dependence *trace);

/* For an op with the attribute and the `rule` of that family. */
void ag_reduction_pattern(ag_dependence *trace);

void ag_where_pattern(ag_dependence *trace);
void ag_gather_pattern(ag_dependence *trace);
void ag_scatter_pattern(ag_dependence *trace);
void ag_overwrite_pattern(ag_dependence *trace);
void ag_cumsum_pattern(ag_dependence *trace);
void ag_cofactor_pattern(ag_dependence *trace);

/* Each element depends on its whole line along the axis that the first attribute counts from the
 * end. */
void ag_lines_pattern(ag_dependence *trace);

void ag_matmul_pattern(ag_dependence *trace);
void ag_solve_pattern(ag_dependence *trace);
void ag_cholesky_pattern(ag_dependence *trace);
/* Each result of a matrix depends on all of it; for an ag_matrix_op, on the triangles it reads. */
void ag_matrices_pattern(ag_dependence *trace);

void ag_conv_pattern(ag_dependence *trace);
void ag_pool_pattern(ag_dependence *trace);

/* `count` lines of sets, `apart` from each other, whose elements are `stride` apart. */
typedef struct {
    const ag_set *at;
    int64_t count, apart, stride;
} ag_set_lines;

/* Adds to out[i * b.count + j] the sets of the dot product of line i of `a` and line j of `b`. */
void ag_add_product_pattern(ag_dependence *trace, ag_set_lines a, ag_set_lines b, int64_t length,
                            ag_set *out);

#endif
