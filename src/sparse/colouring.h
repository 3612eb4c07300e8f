/* Colourings of sparse matrices. The columns of one colour share a product. */
#ifndef AG_SPARSE_COLOURING_H
#define AG_SPARSE_COLOURING_H

#include "sparse/structure.h"

#include <ambigrad/transforms.h>

#define AG_NO_COLOUR (-1)

/* The cost of a product in reverse mode, where one in forward mode costs AG_FORWARD_COST. */
#define AG_FORWARD_COST 2
#define AG_REVERSE_COST 3

/* The context owns the tensor. After an error it is NULL. */
typedef struct {
    ag_tensor *colour; /* i64, one for each column; AG_NO_COLOUR for one that needs no product */
    int64_t colours;
} ag_colouring;

static inline const int64_t *ag_colours_in(ag_colouring c) { return (int64_t *)c.colour->data; }

/* Colours some rows, for reverse mode, and the columns of the other rows, for forward mode. */
void ag_colour_jacobian(ag_ctx *ctx, ag_entries entries, ag_mode mode, ag_colouring *columns,
                        ag_colouring *rows);

/* A star colouring of a symmetric matrix. Each entry is alone in its row, or its mirror image is:
 * whichever lies in the column of the lower colour. */
ag_colouring ag_colour_star(ag_ctx *ctx, const ag_lists *rows);

/* A colouring of a symmetric matrix in which each diagonal entry is alone in its row. */
ag_colouring ag_colour_diagonal(ag_ctx *ctx, const ag_lists *rows);

#endif
