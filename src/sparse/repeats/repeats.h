/* Sparse derivatives without colours, for a function that repeats a small computation: over lines,
 * stages or observations. Each repeat is differentiated by its own few inputs, and the results are
 * added into known places. terms.h explains how. */
#ifndef AG_SPARSE_REPEATS_REPEATS_H
#define AG_SPARSE_REPEATS_REPEATS_H

#include "core/lists.h"
#include "sparse/repeats/terms.h"

typedef struct {
    bool by_repeats; /* and else by colours */
    ag_term_options terms;
    bool has_poles; /* as in ag_structure */
} ag_sparse_method;

/* The cheapest way for the Jacobian of `f`, where colouring takes the time of so many `products` of
 * forward mode for its `entries`. Only the types of `like` matter. Fails only for lack of memory.
 */
ag_sparse_method ag_choose_sparse_method(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list like,
                                         double products, int64_t entries);

/* The `wanted` entries of the Jacobian of `f`, as a vector. NULL after an error, or if `f` no
 * longer suits the method. Sets `*within` if it is sure that no entry lies outside `pattern`. */
ag_tensor *ag_entries_by_repeats(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list in,
                                 ag_sparse_method method, const ag_lists *pattern,
                                 const ag_lists *wanted, bool *within);

#endif
