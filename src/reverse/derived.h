/* Rules for an op that carries a function, and whose derivatives are a like op on the derivatives
 * of that function. */
#ifndef AG_REVERSE_DERIVED_H
#define AG_REVERSE_DERIVED_H

#include "core/function.h"

/* One derivative of a function, with the arguments to call it on. */
typedef struct {
    ag_ints wrt;
    ag_ints seeded;      /* the results that have a cotangent; empty in forward mode */
    ag_list in;          /* the inputs, then the tangents or the cotangents */
    const ag_type *type; /* of the derivative's results; NULL if the step has none */
    int order; /* if above 1, the derivative is ag_taylor_in, and `in` has that many for each */
} ag_derivation;

/* In forward mode ag_jvp; in reverse (inputs, a cotangent for each of `seeded`) -> (gradients).
 * It uses only `wrt`, `seeded` and `order`, and `ctx` owns it. */
ag_fn *ag_derived(ag_ctx *ctx, ag_fn *f, const ag_derivation *d);

/* Sets the results of the derivative of the step's function. */
typedef void ag_deriver(const ag_step *step, const ag_derivation *d, ag_tensor **out);

/* The deriver that runs that derivative as it is. */
ag_deriver ag_apply_derived;

/* The bodies of the hooks `push_series`, `push` and `pull`, which go with ag_reads_inputs. */
void ag_push_series_derived(const ag_step *step, int order, ag_tensor *const *tangent,
                            ag_tensor **out, ag_tensor **out_tangent, ag_deriver *derive);
static inline void ag_push_derived(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                                   ag_tensor **out_tangent, ag_deriver *derive) {
    ag_push_series_derived(step, 1, tangent, out, out_tangent, derive);
}
void ag_pull_derived(const ag_pull *p, ag_tensor **gradient, ag_deriver *derive);

#endif
