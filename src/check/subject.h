/* What the checker compares: a map between flat arrays of doubles, with its derivatives at a point.
 * A complex number is two elements, which makes the dot product the one that gradients follow. */
#ifndef AG_CHECK_SUBJECT_H
#define AG_CHECK_SUBJECT_H

#include "core/error.h"

#include <ambigrad/check.h>

#include <math.h>

typedef struct ag_subject ag_subject;

/* Sets `out` from the point and a tangent or weights. Returns false with the context's error. */
typedef bool ag_subject_pass(const ag_subject *s, const double *x, const double *seed, double *out);

struct ag_subject {
    ag_ctx *ctx;
    int64_t n, m;
    const double *x, *y;
    bool single;            /* something in it rounds to single precision */
    bool one_rule;          /* both modes come from the same numbers */
    ag_subject_pass *value; /* takes no seed */
    ag_subject_pass *forward, *reverse;
    const double *jacobian; /* `m` rows of `n`, if all claimed entries are at hand */
    /* The slopes in so many first inputs are weighted sums, in which a fault looks smaller. */
    int64_t diluted_inputs;
    bool coarse;     /* its rules need hold only as far as single precision or a solver does */
    bool lenient;    /* each output is measured against a typical one, not against itself */
    bool holds_huge; /* no direction moves an input that ag_is_huge names */
    bool exacting;   /* each slope that is not 0 is measured against itself alone */
};

/* A stand-in for `original`, whose flags may be changed. */
typedef struct {
    ag_subject subject;
    const ag_subject *original;
} ag_subject_copy;

ag_subject_copy ag_copy_subject(const ag_subject *original);

/* What one comparison found. Elements are flat positions, or -1. */
typedef struct {
    ag_row row;
    ag_cause cause;
    int64_t input, output;
    double claimed, expected, left;
    bool alone;     /* reverse mode was held against differences, not forward mode */
    bool has_jumps; /* the value is a solver's, whose error may be all that was found */
    bool by_error;  /* the pass gave an error instead of numbers */
    char detail[AG_MESSAGE_BYTES];
} ag_finding;

void ag_finding_reset(ag_finding *finding, ag_verdict verdict, ag_cause cause);

/* Moves the context's error into a finding: as a lack if it is one, else as a fault with `cause`.
 * Lack of memory stays in the context. */
void ag_finding_from_error(ag_ctx *ctx, ag_finding *finding, ag_cause cause);

/* Orders the verdicts, from skipped to failed. */
int ag_gravity(ag_verdict verdict);

/* Merges two rows as ag_finding_merge does. Returns whether the second was the graver. */
bool ag_row_merge(ag_row *first, ag_row second);

/* Keeps the graver of two findings in `first`; the earlier if they are equally grave. */
void ag_finding_merge(ag_finding *first, const ag_finding *second);

static inline double ag_epsilon(const ag_subject *s) { return s->single ? 0x1p-23 : 0x1p-52; }

/* Whether a curvature such as that of log or 1/x may underflow at this input. */
static inline bool ag_is_huge(const ag_subject *s, double x) {
    return isfinite(x) && fabs(x) > (s->single ? 0x1p31 : 0x1p255);
}

/* Half of the digits. Agreement to this is all that is ever asked. */
static inline double ag_half_precision(const ag_subject *s) {
    return s->single ? 0x1p-12 : 0x1p-26;
}

/* Relative differences below this are no fault. */
static inline double ag_leeway(const ag_subject *s) {
    return s->coarse && !s->single ? 0x1p-15 : ag_half_precision(s);
}

/* A derivative is confirmed if its error is bounded by this part of its size. */
static inline double ag_resolution(const ag_subject *s) { return s->single ? 2e-2 : 5e-4; }

/* Zeros that the context owns, or NULL. */
static inline double *ag_doubles(ag_ctx *ctx, int64_t count) {
    return ctx->status ? NULL : ag_scratch(ctx, sizeof(double) * (size_t)count);
}

/* fmax, for an `a` that is not NaN, without the call. */
static inline double ag_larger(double a, double b) { return b > a ? b : a; }

/* These two pass over elements that are not finite. */
double ag_largest(const double *a, int64_t count);
double ag_root_mean_square(const double *a, int64_t count);

/* A product in which zero wins, summed in extended precision. */
double ag_dot(const double *a, const double *b, int64_t count);

/* Seeded random vectors, which the context owns. Each element has eight bits, so that steps along
 * them are exact, and is 0 where `x` or `y` is not finite. */

/* Each element about as large as that of `x`. */
double *ag_relative_direction(const ag_subject *s);
/* Each element large enough to show beside the others, given the gradient `g` of w.y, or NULL. */
double *ag_balanced_direction(const ag_subject *s, const double *w, const double *g);
/* Each element so large that a slope of 1 moves the largest result. Only for a linear function. */
double *ag_long_direction(const ag_subject *s);
/* Weights of about 1, or ones that even out the results and their tangent `jv`. */
double *ag_weights(const ag_subject *s, const double *jv);

/* The slope below which that of an input counts as nothing, given the gradient. */
double ag_typical_slope(const double *g, int64_t n);

/* The power of two at or below |a|; 0 for subnormal numbers. */
double ag_binade(double a);

#endif
