/* Compares first derivatives along a few directions. The first moves each input in proportion to
 * its size, so it stays inside a domain. The second moves each as far as it takes to be seen.
 * Further ones move only the inputs whose slopes have been too weak to show beside the others. */
#include "check/compare.h"

#include "check/agree.h"
#include "check/narrow.h"
#include "check/solver_error.h"

/* A pass needs the slopes of all but one input in this many to have shown. */
#define INPUTS_PER_UNSEEN 50

#define MOST_WEAK_DIRECTIONS 32

typedef struct {
    const ag_subject *s;
    ag_effort effort;
    const double *w, *g; /* plain weights and their gradient; `g` is NULL without reverse mode */
    bool *seen;          /* for each input: an error in its slope would have shown */
    /* For each entry of the Jacobian if that is at hand, and else for each input: differences have
     * told the claimed slope from half of it, and so from one of the wrong sign. */
    bool *sign_seen;
    bool has_jumps; /* as the value of a solver does */
    bool resolved;  /* some direction has confirmed every output */
    ag_finding *forward, *reverse;
} comparison;

static void mark_seen(const comparison *c, const double *v, const double *w, const double *g,
                      const double *bound) {
    const ag_subject *s = c->s;
    double blur = 0, typical = ag_typical_slope(g, s->n);
    for (int64_t i = 0; i < s->m; i++)
        if (w[i] != 0) blur = ag_larger(blur, fabs(w[i]) * bound[i]);
    for (int64_t j = 0; j < s->n; j++)
        c->seen[j] |=
            v[j] == 0 || blur <= fabs(v[j]) * ag_resolution(s) * ag_larger(typical, fabs(g[j]));
}

static int64_t sign_rows(const ag_subject *s) { return s->jacobian ? s->m : 1; }

static void mark_signs(const comparison *c, const double *v, const double *w, const double *g,
                       const double *bound) {
    const ag_subject *s = c->s;
    double blur = 0;
    for (int64_t i = 0; i < s->m; i++)
        if (w[i] != 0) blur = ag_larger(blur, isnan(bound[i]) ? INFINITY : fabs(w[i]) * bound[i]);
    const double *claims = s->jacobian ? s->jacobian : g, *bounds = s->jacobian ? bound : &blur;
    for (int64_t i = 0, k = 0; i < sign_rows(s); i++)
        for (int64_t j = 0; j < s->n; j++, k++)
            c->sign_seen[k] |= !isnormal(claims[k]) || !isfinite(s->x[j]) ||
                               2 * bounds[i] < fabs(claims[k] * v[j]);
}

static int64_t count_unseen_signs(const comparison *c) {
    int64_t unseen = 0;
    for (int64_t k = 0; k < sign_rows(c->s) * c->s->n; k++) unseen += !c->sign_seen[k];
    return unseen;
}

static bool needs_each_input(const comparison *c) {
    return c->g && c->effort.strict && !c->s->lenient;
}

static bool is_decided(const comparison *c) {
    int64_t unseen = 0;
    bool counts = needs_each_input(c);
    for (int64_t j = 0; counts && c->seen && j < c->s->n; j++) unseen += !c->seen[j];
    return c->resolved && unseen * INPUTS_PER_UNSEEN <= c->s->n;
}

/* One direction's word is enough for a pass, for a fault, and for a gap that may be either. */
static void take_either(ag_finding *kept, const ag_finding *found) {
    if (ag_is_put_down_to_solver(kept) && !found->cause) return;
    if ((kept->row.verdict == AG_UNDECIDED && found->row.verdict == AG_PASSED) ||
        (ag_is_put_down_to_solver(found) && !kept->cause))
        *kept = *found;
    else if (kept->row.verdict != AG_PASSED || found->row.verdict != AG_UNDECIDED)
        ag_finding_merge(kept, found);
}

static void judge_slopes(comparison *c, const double *v, const double *jv, double *bound) {
    ag_judgement judged = ag_judge(c->s, v, jv, -1, bound);
    ag_verdict verdict = judged.row.verdict;
    /* The longer steps of the second direction can take a kink nearby for one at the point. */
    if (verdict == AG_EXPLAINED && is_decided(c)) return;
    ag_finding found;
    ag_finding_reset(&found, verdict,
                     verdict == AG_FAILED      ? AG_WRONG_SLOPE
                     : verdict == AG_EXPLAINED ? AG_KINK
                                               : AG_NO_CAUSE);
    found.row = judged.row;
    found.output = judged.output;
    ag_verdict least = c->effort.narrows;
    bool narrows = least != AG_SKIPPED && ag_gravity(verdict) >= ag_gravity(least);
    if (narrows) ag_narrow_slope(c->s, v, jv, &judged, &found);
    c->has_jumps |= found.has_jumps;
    c->resolved |= verdict == AG_PASSED;
    take_either(c->forward, &found);
}

/* `evens` asks for weights that even out the results. */
static void compare_along(comparison *c, const double *v, bool evens) {
    const ag_subject *s = c->s;
    ag_ctx *ctx = s->ctx;
    double *jv = ag_doubles(ctx, s->m), *bound = ag_doubles(ctx, s->m);
    if (!bound || !s->forward(s, s->x, v, jv)) {
        ag_finding_from_error(ctx, c->forward, AG_WRONG_SLOPE);
        return;
    }
    judge_slopes(c, v, jv, bound);
    if (c->forward->cause != AG_WRONG_SLOPE && evens)
        ag_note_non_finite(s, AG_PASS_FORWARD, jv, c->forward);
    if (!c->g || c->forward->cause == AG_WRONG_SLOPE) return;
    const double *w = c->w, *g = c->g;
    if (evens && s->m > 1) {
        w = ag_weights(s, jv);
        double *evened = ag_doubles(ctx, s->n);
        if (!evened || !s->reverse(s, s->x, w, evened)) {
            ag_finding_from_error(ctx, c->reverse, AG_WRONG_TRANSPOSE);
            return;
        }
        g = evened;
    }
    if (c->forward->row.verdict == AG_PASSED && c->resolved) mark_seen(c, v, w, g, bound);
    mark_signs(c, v, w, g, bound);
    if (s->one_rule || c->reverse->cause) return;
    ag_finding found;
    ag_compare_transpose(s, v, jv, w, g, &found);
    take_either(c->reverse, &found);
}

/* A direction that moves the first `most` inputs with a slope whose sign has not shown. */
static const double *weak_direction(const comparison *c, int64_t most) {
    const ag_subject *s = c->s;
    double *v = ag_balanced_direction(s, NULL, NULL);
    for (int64_t j = 0; v && j < s->n; j++) {
        bool weak = false;
        for (int64_t i = 0; i < sign_rows(s); i++) weak |= !c->sign_seen[i * s->n + j];
        if (!weak || most-- <= 0) v[j] = 0;
    }
    return v;
}

/* Moves the weak inputs together while that shows more of them. In a Jacobian each may be strong in
 * another's row, so there they then move one by one. A sign that never shows leaves no pass. */
static void compare_weak_inputs(comparison so_far) {
    comparison *c = &so_far;
    ag_subject_copy exacting = ag_copy_subject(c->s);
    exacting.subject.exacting = c->s->jacobian;
    c->s = &exacting.subject;
    ag_ctx *ctx = c->s->ctx;
    int64_t unseen = count_unseen_signs(c), most = c->s->n;
    for (int k = 0; k < MOST_WEAK_DIRECTIONS && unseen && c->forward->row.verdict == AG_PASSED;
         k++) {
        size_t height = ctx->height;
        compare_along(c, weak_direction(c, most), true);
        ag_unwind(ctx, height, AG_EMPTY);
        int64_t before = unseen;
        if ((unseen = count_unseen_signs(c)) < before) continue;
        if (most == 1 || sign_rows(c->s) == 1) break;
        most = 1;
    }
    if (!unseen || c->forward->row.verdict != AG_PASSED) return;
    c->forward->row.verdict = AG_UNDECIDED;
    int64_t first = 0;
    while (c->sign_seen[first]) first++;
    c->forward->input = first % c->s->n;
}

/* Long steps confirm the slope of x + 1e20. They cannot refute one, unless it is constant. */
static void confirm_from_afar(comparison *c) {
    const ag_subject *s = c->s;
    const double *v = ag_long_direction(s);
    double *jv = ag_doubles(s->ctx, s->m), *bound = ag_doubles(s->ctx, s->m);
    if (bound && s->forward(s, s->x, v, jv)) {
        ag_row row = ag_judge(s, v, jv, -1, bound).row;
        if (row.verdict == AG_PASSED) c->forward->row = row, c->resolved = true;
    }
    ag_forgive(s->ctx);
}

/* w.y, whose derivative reverse mode alone can give. */
typedef struct {
    ag_subject subject;
    const ag_subject *whole;
    const double *w, *g;
    double *scratch;
} projection;

static bool projected_value(const ag_subject *s, const double *x, const double *seed, double *y) {
    const projection *p = (const projection *)s;
    if (!p->whole->value(p->whole, x, seed, p->scratch)) return false;
    /* Subtracting first keeps the digits that a sum of large results would lose. */
    for (int64_t i = 0; p->whole->m > 1 && i < p->whole->m; i++) p->scratch[i] -= p->whole->y[i];
    *y = ag_dot(p->w, p->scratch, p->whole->m);
    return true;
}

static bool projected_tangent(const ag_subject *s, const double *x, const double *v, double *jv) {
    (void)x;
    *jv = ag_dot(((const projection *)s)->g, v, s->n);
    return true;
}

static bool projected_gradient(const ag_subject *s, const double *x, const double *w, double *g) {
    (void)x;
    for (int64_t j = 0; j < s->n; j++) g[j] = *w * ((const projection *)s)->g[j];
    return true;
}

static void compare_reverse_alone(const comparison *c) {
    const ag_subject *s = c->s;
    double y = s->m > 1 ? 0 : ag_dot(c->w, s->y, s->m);
    projection p = {*s, s, c->w, c->g, ag_doubles(s->ctx, s->m)};
    p.subject.m = 1;
    p.subject.y = &y;
    p.subject.one_rule = true;
    p.subject.jacobian = NULL;
    if (s->m > 1) p.subject.diluted_inputs = s->n;
    p.subject.value = projected_value;
    p.subject.forward = projected_tangent;
    p.subject.reverse = projected_gradient;
    ag_finding unused;
    /* What forward mode has placed need not be placed again. */
    ag_effort effort = c->effort;
    if (c->forward->input >= 0) effort.narrows = AG_SKIPPED;
    if (p.scratch) ag_compare_modes(&p.subject, effort, c->reverse, &unused);
    if (c->reverse->cause) ag_narrow_output(s, c->w, c->reverse);
    if (c->reverse->cause == AG_WRONG_SLOPE && s->m > 1) ag_allow_solver_leeway(c->reverse);
    c->reverse->alone = true;
}

void ag_compare_modes(const ag_subject *s, ag_effort effort, ag_finding *forward,
                      ag_finding *reverse) {
    ag_ctx *ctx = s->ctx;
    size_t height = ctx->height;
    ag_finding_reset(forward, AG_SKIPPED, AG_NO_CAUSE);
    ag_finding_reset(reverse, AG_SKIPPED, AG_NO_CAUSE);
    comparison c = {s, effort, ag_weights(s, NULL), .forward = forward, .reverse = reverse};
    double *g = ag_doubles(ctx, s->n);
    c.seen = g ? ag_scratch(ctx, (size_t)s->n) : NULL;
    c.sign_seen = c.seen ? ag_scratch(ctx, (size_t)(sign_rows(s) * s->n)) : NULL;
    if (!c.sign_seen || !s->reverse(s, s->x, c.w, g))
        ag_finding_from_error(ctx, reverse, AG_WRONG_TRANSPOSE);
    else
        c.g = g;
    if (c.g && !s->one_rule) ag_note_non_finite(s, AG_PASS_REVERSE, g, reverse);

    for (int k = 0; k < 2 && !ctx->status; k++) {
        size_t before = ctx->height;
        compare_along(&c, k ? ag_balanced_direction(s, c.w, c.g) : ag_relative_direction(s), !k);
        ag_unwind(ctx, before, AG_EMPTY);
        bool agree = is_decided(&c) && reverse->row.verdict != AG_UNDECIDED;
        if (forward->by_error || forward->row.verdict == AG_FAILED || (agree && !effort.thorough))
            break;
    }
    if (c.has_jumps && !s->coarse && !forward->cause) {
        /* The value is a solver's, so it is held to the accuracy of one. */
        ag_subject_copy coarse = ag_copy_subject(s);
        coarse.subject.coarse = true;
        ag_unwind(ctx, height, AG_EMPTY);
        ag_compare_modes(&coarse.subject, effort, forward, reverse);
        return;
    }
    if (forward->row.verdict == AG_UNDECIDED && !effort.strict) confirm_from_afar(&c);
    if (forward->row.verdict == AG_PASSED && !is_decided(&c)) forward->row.verdict = AG_UNDECIDED;
    if (forward->row.verdict == AG_PASSED && needs_each_input(&c)) compare_weak_inputs(c);
    /* Where forward mode is lacking or wrong, it is no measure for reverse mode. */
    bool alone = forward->by_error || forward->cause == AG_WRONG_SLOPE;
    if (alone && c.g && !s->one_rule && !reverse->cause) compare_reverse_alone(&c);
    ag_unwind(ctx, height, AG_EMPTY);
}
