/* Computes the terms of terms.h, by ordinary ops. */
#ifndef AG_SPARSE_REPEATS_TERM_VALUES_H
#define AG_SPARSE_REPEATS_TERM_VALUES_H

#include "sparse/repeats/terms.h"

/* Sets the tangent of each term that has users, and of those only. `has_poles` is that of
 * ag_structure. The tangents are references, also after an error. */
void ag_evaluate_terms(ag_ctx *ctx, ag_terms *terms, bool has_poles);

/* The tangent that a loose term picks from, with its sign, and a first axis more if it has lanes.
 */
ag_tensor *ag_source_of(const ag_loose_term *l);

#endif
