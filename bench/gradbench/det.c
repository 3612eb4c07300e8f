/* The determinant, by expansion by minors: recursive scalar code on the scalar tape. */
#include "job.h"

#include <ambigrad/scalar.h>
#include <string.h>

/* The tape of one term then takes 4 GB. */
enum { LONGEST_SIDE = 12 };

/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S double
#include "det.inc"
#define AG_S ag_taped
#include "det.inc"
/* NOLINTEND(readability-duplicate-include) */

typedef struct {
    int n;
    const double *a;
    double *out;
    ag_scalar_tape *tape;
} problem;

static void determinant(job *j) {
    const problem *p = j->state;
    *p->out = 0;
    for (int column = 0; column < p->n; column++) *p->out += term_double(p->a, p->n, column);
}

/* One recording of all the terms would take gigabytes at the eval's largest size. */
static void gradient(job *j) {
    const problem *p = j->state;
    int count = p->n * p->n;
    memset(p->out, 0, count * sizeof *p->out);
    for (int column = 0; column < p->n; column++) {
        ag_taped a[LONGEST_SIDE * LONGEST_SIDE];
        ag_taped_begin(p->tape);
        for (int k = 0; k < count; k++) a[k] = ag_taped_watch(p->tape, p->a[k]);
        if (ag_taped_backward(p->tape, term_ag_taped(a, p->n, column))) return;
        for (int k = 0; k < count; k++) p->out[k] += ag_taped_gradient(p->tape, a[k]);
    }
}

static void set_up(job *j) {
    int64_t n = read_integer(j, "ell", 1, LONGEST_SIDE);
    problem *p = j->state = take(j, 1, sizeof *p);
    if (!p) return;
    p->n = (int)n;
    p->a = read_numbers(j, "A", 1, (int64_t[]){n * n});
    p->out = take_output(j, wants_derivative(j) ? AG_SHAPE(n * n) : AG_SCALAR);
    p->tape = ag_scalar_tape_new(j->ctx);
    j->run = wants_derivative(j) ? gradient : determinant;
}

const eval det_eval = {"det", {"primal", "gradient"}, set_up};
