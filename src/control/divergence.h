/* Predicates of branches and loops, and what to do where the lanes of a vmap disagree on one.
 *
 * Such code runs if any lane needs it. The other lanes get the inputs of one that does, so they can
 * neither fail nor loop for ever, and ag_where drops their results. These functions pass NULL on.
 */
#ifndef AG_CONTROL_DIVERGENCE_H
#define AG_CONTROL_DIVERGENCE_H

#include "ops/rules.h"

/* `x` as a bool of rank 0. Fails unless it has one element; `what` is its name in the message. */
ag_tensor *ag_as_predicate(const char *op, const char *what, ag_tensor *x);

/* Whether `x` has a value for each lane of some vmap, and the number of all those lanes. */
bool ag_has_batch(ag_tensor *x);
int64_t ag_lanes_around(ag_tensor *x);

/* The greatest value in any lane of a bool or an i64 of rank 0, which is never negative. */
ag_tensor *ag_most_of_lanes(ag_tensor *x);

/* Whether C code can read a predicate that has no lanes, and if so sets `*holds`. A recording never
 * reads one. */
bool ag_read_predicate(ag_tensor *predicate, bool *holds);

/* A copy of `in`, in which each lane where `active` is false has the values of one where it holds.
 * The context owns it. */
ag_tensor **ag_with_active_values(ag_ctx *ctx, ag_tensor *active, ag_list in);

#endif
