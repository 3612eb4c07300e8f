/* Looks for the tiny jumps that give a solver away. A high difference of evenly spaced values is
 * largest where they are least smooth. Zooming in on that place, it vanishes if the function is
 * smooth or has a kink, grows at a pole, and keeps its size at a jump. */
#include "check/solver_error.h"

#include "check/differences.h"
#include "core/plain_locale.h"

enum { ORDER = 6, FIRST_SAMPLES = 65, ZOOM = 4, ZOOMS = 8, ZOOMED_SAMPLES = ZOOM + 2 * ORDER };

/* How much more than one jump a solver's slope may be off, over the size of the input. */
#define SLOPE_PER_JUMP 1000

typedef struct {
    const ag_subject *s;
    const ag_mismatched_slope *mismatch;
    double *x, *y;
} line;

static double value_at(const line *l, double t) {
    ag_sample(l->s, l->mismatch->v, t, l->x, l->y);
    return l->y[l->mismatch->output];
}

/* Samples `count` values around `*centre`, and moves that to where they are roughest. Returns the
 * jump that would make them so rough. */
static double roughest(const line *l, int count, double spacing, double *centre) {
    double y[FIRST_SAMPLES], first = *centre - 0.5 * (count - 1) * spacing, largest = 0;
    for (int k = 0; k < count; k++) y[k] = value_at(l, first + k * spacing);
    for (int order = 1; order <= ORDER; order++)
        for (int k = 0; k < count - order; k++) y[k] = y[k + 1] - y[k];
    for (int k = 0; k < count - ORDER; k++)
        if (isfinite(y[k]) && fabs(y[k]) > largest)
            largest = fabs(y[k]), *centre = first + (k + 0.5 * ORDER) * spacing;
    return largest / 10; /* the largest sixth difference of a unit step */
}

/* A jump of `least` to `most`, within `radius` times the direction. */
static bool has_jump(const line *l, double radius, double least, double most) {
    double centre = 0, spacing = 2 * radius / (FIRST_SAMPLES - 1);
    double jump = roughest(l, FIRST_SAMPLES, spacing, &centre), before = jump;
    for (int k = 0; k < ZOOMS && jump >= least; k++) {
        before = jump;
        jump = roughest(l, ZOOMED_SAMPLES, spacing /= ZOOM, &centre);
    }
    return jump >= least && jump <= most && fabs(jump - before) <= jump / 8;
}

ag_solver_evidence ag_find_solver_error(const ag_subject *s, const ag_mismatched_slope *mismatch) {
    line l = {s, mismatch, ag_doubles(s->ctx, s->n), ag_doubles(s->ctx, s->m)};
    if (!l.y) return AG_NO_SOLVER_ERROR;
    /* A slope that happens to be near 0 is measured against those beside it. */
    double h = mismatch->step, centre = s->y[mismatch->output];
    double bend = fabs(value_at(&l, h) - 2 * centre + value_at(&l, -h)) / h;
    double size = fmax(fabs(mismatch->slope), isfinite(bend) ? bend : 0);
    double gap = fabs(mismatch->claim - mismatch->slope), largest = ag_largest(s->y, s->m);
    if (gap > 0.1 * size && gap > 1e-3 * largest) return AG_NO_SOLVER_ERROR;
    double least = fmax(gap / SLOPE_PER_JUMP, 0x1p10 * ag_epsilon(s) * fabs(centre));
    double most = 0.01 * (largest + size);
    /* A solver may not end at all on another sign or a far larger input, so the search stays near.
     */
    const double *v = mismatch->v;
    double whole = fabs(ag_dot(s->x, v, s->n)) / ag_dot(v, v, s->n);
    if (!isnormal(whole)) whole = 0.25;
    if (has_jump(&l, whole / 8, least, most) || has_jump(&l, whole / 2, least, most))
        return AG_SOLVER_ERROR;
    return gap <= AG_SOLVER_LEEWAY * size ? AG_MAYBE_SOLVER_ERROR : AG_NO_SOLVER_ERROR;
}

void ag_put_down_to_solver(ag_finding *finding, double gap) {
    AG_IN_PLAIN_LOCALE;
    ag_row row = {AG_UNDECIDED, finding->row.difference, finding->row.tolerance};
    ag_finding_reset(finding, AG_UNDECIDED, AG_NO_CAUSE);
    finding->row = row;
    snprintf(finding->detail, sizeof finding->detail,
             "a derivative is off by %.1e of its size, as the tolerance of an iteration or an "
             "integrator can make it; tighten that, and if there is none, this is a fault",
             gap);
}

void ag_allow_solver_leeway(ag_finding *finding) {
    double gap = fabs(finding->claimed - finding->expected) / fabs(finding->expected);
    if (gap <= AG_SOLVER_LEEWAY) ag_put_down_to_solver(finding, gap);
}
