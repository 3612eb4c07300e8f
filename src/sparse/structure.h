/* Which results of a function can have a derivative by which inputs, found without any values. */
#ifndef AG_SPARSE_STRUCTURE_H
#define AG_SPARSE_STRUCTURE_H

#include "core/function.h"
#include "core/pattern.h"

/* Rows are the elements of all results, and columns those of all inputs that vary. */
typedef struct {
    /* A list of members for each set: the two empty ones, each column, the unions, each row. */
    ag_lists *graph;
    int64_t rows, columns;
    ag_tensor **result;   /* zeros of the type of each */
    uint64_t fingerprint; /* of the graph */
    bool has_poles;       /* whether an op may have an infinite slope */
    int64_t bytes;        /* of all that the function computes */
} ag_structure;

/* Runs `f` on sets instead of numbers; only the types of `in` matter. The context owns what the
 * structure points to. `op` is for messages, and `may_assume` is that of ag_dependence. */
bool ag_find_structure(ag_ctx *ctx, const char *op, ag_fn *f, ag_ints wrt, ag_list in,
                       bool may_assume, ag_structure *structure);

/* Fails unless `x`, whose elements are rows or columns, is f32 or f64. */
bool ag_check_matrix_side(const char *op, const char *role, ag_tensor *x);

#define AG_MOST_ENTRIES ((int64_t)1 << 27)

/* A sparse matrix without values, both ways round. Each list is ascending. */
typedef struct {
    ag_lists *rows, *columns;
} ag_entries;

/* Writes the structure out, joined with its transpose if `symmetric`. The context owns the lists.
 * Past `most` entries it fails with AG_ERROR_LIMIT. */
ag_entries ag_find_entries(ag_ctx *ctx, const char *op, const ag_structure *structure,
                           bool symmetric, int64_t most);

/* Whether these tensors stand on sets whose pattern may hold only at some inputs. */
bool ag_may_assume_about(ag_list tensors);

#endif
