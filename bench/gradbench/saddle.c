/* The saddle point of |x|^2 - |y|^2. The outer descent differentiates every step of the inner. */
#include "nested.h"

#define SQUARED_LENGTH(v) ag_add(ag_square((v)[0]), ag_square((v)[1]))
#define NEGATED_PAYOFF(x, y) ag_sub(SQUARED_LENGTH(y), SQUARED_LENGTH(x))

/* NOLINTBEGIN(readability-duplicate-include) */
#define NUMBER double
#include "descent.inc"
#define NUMBER pair
#include "descent.inc"
#define NUMBER ag_taped
#include "descent.inc"

#define AG_S pair
#define NUMBER double
#define REVERSE 0
#include "saddle.inc"
#define AG_S ag_taped
#define NUMBER double
#define REVERSE 1
#include "saddle.inc"
#define AG_S pair_pair
#define NUMBER pair
#define REVERSE 0
#include "saddle.inc"
#define AG_S taped_pair
#define NUMBER pair
#define REVERSE 1
#include "saddle.inc"
#define AG_S pair_taped
#define NUMBER ag_taped
#define REVERSE 0
#include "saddle.inc"
#define AG_S ag_taped_taped
#define NUMBER ag_taped
#define REVERSE 1
#include "saddle.inc"
/* NOLINTEND(readability-duplicate-include) */

static void slope(nest *n, const double *x, const double *unused, double *out) {
    switch (n->job->function) {
    case FF: gradient_pair(maximum_pair_pair, n, NULL, PLANE, x, unused, out); break;
    case FR: gradient_pair(maximum_taped_pair, n, NULL, PLANE, x, unused, out); break;
    case RF: gradient_ag_taped(maximum_pair_taped, n, n->outer, PLANE, x, unused, out); break;
    default: gradient_ag_taped(maximum_ag_taped_taped, n, n->outer, PLANE, x, unused, out);
    }
}

static void find_saddle(job *j) {
    nest *n = j->state;
    double *x = n->out, *y = x + PLANE;
    bool inner_forward = j->function == FF || j->function == RF;
    descend_double(inner_forward ? maximum_pair : maximum_ag_taped, slope, n, PLANE,
                   (double[PLANE]){0}, x);
    /* The last maximum is found in the outer mode. */
    if (j->function == FF || j->function == FR)
        maximise_pair(n, x, y);
    else
        maximise_ag_taped(n, x, y);
}

static void set_up(job *j) {
    nest *n = make_nest(j, AG_SHAPE(2L * PLANE));
    const double *start = read_numbers(j, "start", 1, (int64_t[]){PLANE});
    for (int k = 0; start && k < PLANE; k++) n->start[k] = start[k];
    j->run = find_saddle;
}

const eval saddle_eval = {"saddle", {"ff", "fr", "rf", "rr"}, set_up};
