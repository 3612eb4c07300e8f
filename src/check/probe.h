/* A function of tensors as a subject: its varied inputs and floating results, laid end to end. */
#ifndef AG_CHECK_PROBE_H
#define AG_CHECK_PROBE_H

#include "check/agree.h"
#include "check/compare.h"
#include "core/function.h"

typedef struct ag_probe {
    ag_subject subject;
    ag_fn *f, *jvp, *vjp;
    ag_list in, out; /* at the point */
    ag_ints wrt;
    int64_t *evaluations;
    /* For a probe of a first derivative: whose it is, and which. */
    const struct ag_probe *parent;
    ag_pass pass;
    int64_t unit_seed; /* the one element that is seeded, with 1; or -1 if the seeds are random */
} ag_probe;

/* Evaluates `f`. The context owns all that the probe holds. Returns false with its error. */
bool ag_probe_begin(ag_probe *p, ag_ctx *ctx, ag_fn *f, ag_list in, ag_ints wrt,
                    int64_t *evaluations);

/* A probe of the tangents or the gradients of `p`, as a function of its inputs and of the seeds. */
bool ag_probe_derivative(ag_probe *derived, const ag_probe *p, ag_pass pass);

/* The same with only the flat elements `begin` to `end` seeded. If that is one, its seed is 1. */
bool ag_probe_part_of_derivative(ag_probe *derived, const ag_probe *p, ag_pass pass, int64_t begin,
                                 int64_t end);

/* A probe of `p` in double precision. False, without an error, if the function will not have it. */
bool ag_probe_widen(ag_probe *wide, const ag_probe *p);

/* `p` with each pass compiled. */
ag_probe ag_probe_compiled(const ag_probe *p);

/* The inputs at the flat point `x`, followed by room for `more`. NULL on failure. */
ag_tensor **ag_probe_inputs(const ag_probe *p, const double *x, int more);

/* A tensor like `like` from the front of `*flat`, which moves on; zeros if it is not floating. */
ag_tensor *ag_unflatten(ag_tensor *like, const double **flat);

/* The elements of one floating tensor, which the context owns, and their number. */
double *ag_flatten(ag_tensor *x);

/* Fails unless a result has the type that it had before, as one of a pure function does. */
bool ag_is_as_due(const ag_tensor *x, const ag_tensor *due);
static inline int64_t ag_flat_count(const ag_tensor *x) {
    return ag_is_floating(x->dtype) ? x->count << ag_is_complex(x->dtype) : 0;
}

#endif
