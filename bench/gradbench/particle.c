/* Steers a charged particle to the origin: a descent whose objective takes gradients itself. */
#include "nested.h"

enum { LONGEST_FLIGHT = 1000000 };

/* NOLINTBEGIN(readability-duplicate-include) */
#define NUMBER double
#include "descent.inc"

#define AG_S pair
#define NUMBER double
#define REVERSE 0
#include "particle.inc"
#define AG_S ag_taped
#define NUMBER double
#define REVERSE 1
#include "particle.inc"
#define AG_S pair_dual
#define NUMBER ag_dual
#define REVERSE 0
#include "particle.inc"
#define AG_S ag_taped_dual
#define NUMBER ag_dual
#define REVERSE 1
#include "particle.inc"
#define AG_S pair_taped
#define NUMBER ag_taped
#define REVERSE 0
#include "particle.inc"
#define AG_S ag_taped_taped
#define NUMBER ag_taped
#define REVERSE 1
#include "particle.inc"

#define AG_S ag_dual
#define NUMBER double
#define REVERSE 0
#include "gradient.inc"
/* NOLINTEND(readability-duplicate-include) */

static void slope(nest *n, const double *w, const double *unused, double *out) {
    switch (n->job->function) {
    case FF: gradient_ag_dual(miss_pair_dual, n, NULL, 1, w, unused, out); break;
    case FR: gradient_ag_dual(miss_ag_taped_dual, n, NULL, 1, w, unused, out); break;
    case RF: gradient_ag_taped(miss_pair_taped, n, n->outer, 1, w, unused, out); break;
    default: gradient_ag_taped(miss_ag_taped_taped, n, n->outer, 1, w, unused, out);
    }
}

static void steer(job *j) {
    nest *n = j->state;
    bool inner_forward = j->function == FF || j->function == RF;
    descend_double(inner_forward ? miss_pair : miss_ag_taped, slope, n, 1, (double[PLANE]){0},
                   n->out);
}

static void set_up(job *j) {
    nest *n = make_nest(j, AG_SCALAR);
    if (n) n->start[0] = read_number(j, "w");
    j->run = steer;
}

const eval particle_eval = {"particle", {"ff", "fr", "rf", "rr"}, set_up};
