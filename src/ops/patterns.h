/* The `pattern` hooks of the ops whose family does not tell their pattern. */
#ifndef AG_OPS_PATTERNS_H
#define AG_OPS_PATTERNS_H

#include "core/pattern.h"

void ag_where_pattern(ag_dependence *trace);
void ag_gather_pattern(ag_dependence *trace);
void ag_scatter_pattern(ag_dependence *trace);
void ag_cumsum_pattern(ag_dependence *trace);

void ag_matmul_pattern(ag_dependence *trace);
void ag_solve_pattern(ag_dependence *trace);
void ag_cholesky_pattern(ag_dependence *trace);
void ag_logdet_pattern(ag_dependence *trace);

void ag_conv_pattern(ag_dependence *trace);
void ag_pool_pattern(ag_dependence *trace);

/* `count` lines of sets, `apart` from each other, whose elements are `step` apart. */
typedef struct {
    const ag_set *at;
    int64_t count, apart, step;
} ag_set_lines;

/* Adds to out[i * b.count + j] the sets of the dot product of line i of `a` and line j of `b`. */
void ag_add_product_pattern(ag_dependence *trace, ag_set_lines a, ag_set_lines b, int64_t length,
                            ag_set *out);

#endif
