/* What forward mode does to the tangents of a function, written down as a list of linear steps.
 *
 * The function runs once on duals whose tangents are placeholders. Values and slopes are computed
 * as usual. For y = sin(x[i]) the list is a gather of the tangent and a product with cos(x[i]),
 * which is a fixed operand of that step. So all rules and conventions are those of forward mode. */
#ifndef AG_SPARSE_REPEATS_TANGENT_PROGRAM_H
#define AG_SPARSE_REPEATS_TANGENT_PROGRAM_H

#include "core/arena.h"
#include "core/function.h"

typedef enum {
    AG_LINEAR_INPUT,
    AG_LINEAR_VIEW, /* or a copy */
    AG_LINEAR_GATHER,
    AG_LINEAR_SCATTER,
    AG_LINEAR_ASSEMBLY,
    AG_LINEAR_SUM,   /* along axes */
    AG_LINEAR_ADD,   /* add, sub and neg */
    AG_LINEAR_SCALE, /* any other elementwise op, such as a product with a slope */
    AG_LINEAR_MIX,   /* a matrix product, a solve or a running sum, which mixes along one axis */
} ag_linear_kind;

typedef struct ag_linear_step {
    ag_linear_kind kind;
    ag_step step; /* its operands are references */
    /* For each operand, the step that made it, or NULL if it is fixed. */
    struct ag_linear_step **source;
    ag_type type;
    int64_t count;
    int64_t first_column; /* of an input */
    int number;
    bool live;     /* a result depends on it */
    bool overlaps; /* it adds several of its tangents' elements into one */
    bool in_tail;  /* all that follows only moves its elements to their places in the results */
} ag_linear_step;

/* It lasts as long as the scope in which it was recorded. */
typedef struct {
    ag_level level;
    ag_arena arena;
    AG_VECTOR_OF(ag_linear_step *) steps;
    int results;
    ag_tensor **tangent; /* of each result */
    bool unusable;       /* some step has none of the kinds above, and is missing */
} ag_tangent_program;

/* NULL after an error, or if the program is unusable. */
ag_tangent_program *ag_record_tangents(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list in);

/* The step that made a tensor, or NULL if that is fixed. */
static inline ag_linear_step *ag_linear_step_of(const ag_tangent_program *p, const ag_tensor *x) {
    return x->level == &p->level ? x->node : NULL;
}

#endif
