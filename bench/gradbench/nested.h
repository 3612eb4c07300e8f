/* What particle and saddle share: scalars that nest, a gradient on each of them, and descent. */
#ifndef GRADBENCH_NESTED_H
#define GRADBENCH_NESTED_H

#include "job.h"

#include <ambigrad/scalar.h>

/* The functions ff, fr, rf and rr name the outer mode, then the inner one. */
enum { FF, FR, RF, RR };

/* The most variables of a function, and the most parameters. */
enum { PLANE = 2 };

typedef struct {
    job *job;
    ag_scalar_tape *outer, *inner;
    double start[PLANE], *out;
} nest;

static inline nest *make_nest(job *j, ag_ints output) {
    nest *n = j->state = take(j, 1, sizeof *n);
    if (!n) return NULL;
    n->job = j;
    n->outer = ag_scalar_tape_new(j->ctx), n->inner = ag_scalar_tape_new(j->ctx);
    n->out = take_output(j, output);
    return n;
}

/* A pair is a dual with a lane for each axis of the plane. The last word names its numbers. */
/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S pair
#define AG_INNER_S ag_double
#define AG_LANES PLANE
#include <ambigrad/scalar/forward.inc>
#define AG_S pair_dual
#define AG_INNER_S ag_dual
#define AG_LANES PLANE
#include <ambigrad/scalar/forward.inc>
#define AG_S pair_pair
#define AG_INNER_S pair
#define AG_LANES PLANE
#include <ambigrad/scalar/forward.inc>
#define AG_S pair_taped
#define AG_INNER_S ag_taped
#define AG_LANES PLANE
#define AG_DEFINE static inline AG_UNUSED
#include <ambigrad/scalar/forward.inc>
#define AG_S taped_pair
#define AG_INNER_S pair
#define AG_TAPE 3
#define AG_DEFINE static inline AG_UNUSED
#include <ambigrad/scalar/reverse.inc>
/* NOLINTEND(readability-duplicate-include) */

#undef AG_OWN_SCALARS
#define AG_OWN_SCALARS(X, name)                                                                    \
    X(pair, name) X(pair_dual, name) X(pair_pair, name) X(pair_taped, name) X(taped_pair, name)

/* In generic code: `name` for the type NUMBER, and a function of the type AG_S. */
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b
#define ON_NUMBER(name) JOIN(name##_, NUMBER)
#define OF_TYPE(name) JOIN(AG_S, _##name)

#endif
