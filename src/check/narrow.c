/* Finds one wrong entry of a Jacobian. A mismatch along a direction is a sum over its elements, so
 * halving the direction again and again leads to the element that adds most. */
#include "check/narrow.h"

#include "check/solver_error.h"

#include <float.h>
#include <string.h>

typedef struct search search;
struct search {
    const ag_subject *s;
    const double *seed; /* the vector whose elements are searched */
    int64_t count;
    double (*gap)(const search *self); /* the mismatch along `part` */
    double *part, *image;              /* a part of `seed`, and room for a pass to write */
    const double *w, *known;           /* weights; a gradient or a column that is known */
    int64_t element;                   /* on the other side of the Jacobian */
    const ag_judgement *judged;
    const ag_subject *twin; /* with the pass that it is compared in */
    ag_pass pass;
};

static void select_range(const search *self, int64_t begin, int64_t end) {
    memset(self->part, 0, sizeof(double) * (size_t)self->count);
    memcpy(self->part + begin, self->seed + begin, sizeof(double) * (size_t)(end - begin));
}

static double gap_in(const search *self, int64_t begin, int64_t end) {
    select_range(self, begin, end);
    double gap = self->s->ctx->status ? 0 : fabs(self->gap(self));
    return ag_forgive(self->s->ctx) && isfinite(gap) ? gap : 0;
}

/* Leaves `part` as the one element that it returns; -1 without memory. */
static int64_t bisect(search *self, double gap) {
    ag_ctx *ctx = self->s->ctx;
    self->part = ag_doubles(ctx, self->count);
    self->image = ag_doubles(ctx, ag_max64(self->s->n, self->s->m));
    if (!self->image) return -1;
    int64_t begin = 0, end = self->count;
    for (gap = fabs(gap); end - begin > 1;) {
        int64_t middle = begin + (end - begin) / 2;
        double first = gap_in(self, begin, middle);
        double second = first >= gap / 2 ? 0 : first < gap / 64 ? gap : gap_in(self, middle, end);
        *(first >= second ? &end : &begin) = middle;
        gap = fmax(first, second);
    }
    select_range(self, begin, end);
    return ctx->status ? -1 : begin;
}

static double slope_gap(const search *self) {
    const ag_subject *s = self->s;
    ag_estimate e = ag_estimate_at(s, self->part, self->judged->window, self->element);
    if (self->judged->row.verdict == AG_EXPLAINED) return e.kink;
    return s->forward(s, s->x, self->part, self->image) ? e.slope - self->image[self->element] : 0;
}

static void set_slopes(ag_finding *finding, double claim, ag_estimate e, double length) {
    bool kinked = finding->cause == AG_KINK;
    finding->claimed = claim / length;
    finding->expected = e.slope / length + (kinked ? e.kink / fabs(length) : 0);
    finding->left = kinked ? e.slope / length - e.kink / fabs(length) : NAN;
}

bool ag_entry_agrees(const ag_subject *s, const ag_finding *finding) {
    return fabs(finding->claimed - finding->expected) <= ag_epsilon(s) * fabs(finding->expected);
}

static void weigh_solver_error(const ag_subject *s, ag_mismatched_slope mismatch,
                               ag_finding *finding) {
    ag_solver_evidence evidence = ag_find_solver_error(s, &mismatch);
    bool diluted = finding->input < s->diluted_inputs;
    if (evidence == AG_NO_SOLVER_ERROR || (evidence == AG_MAYBE_SOLVER_ERROR && diluted)) return;
    double gap = fabs(mismatch.claim - mismatch.slope);
    ag_put_down_to_solver(finding, gap / fmax(fabs(mismatch.claim), fabs(mismatch.slope)));
    finding->has_jumps = evidence == AG_SOLVER_ERROR;
}

/* Returns false if the guilty input alone bears the claim out: it was lost among the others. */
static bool stands_alone(const ag_subject *s, const double *v, const double *claim,
                         const ag_judgement *judged, ag_finding *finding) {
    int64_t i = finding->output = judged->output;
    search self = {.s = s, .seed = v, .count = s->n, .gap = slope_gap};
    self.element = i;
    self.judged = judged;
    bool kinked = judged->row.verdict == AG_EXPLAINED;
    int64_t j = bisect(&self, kinked ? judged->estimate.kink : judged->estimate.slope - claim[i]);
    double *bound = ag_doubles(s->ctx, s->m);
    if (j < 0 || !bound || !s->forward(s, s->x, self.part, self.image)) return ag_forgive(s->ctx);
    finding->input = j;
    set_slopes(finding, self.image[i], ag_estimate_at(s, self.part, judged->window, i), v[j]);

    double gap = fabs(finding->claimed - finding->expected), length = v[j];
    int window = judged->window;
    bool confirmed = false;
    double lengths[] = {ag_binade(s->x[j]), 1};
    for (int k = 0; k < 2 && !kinked; k++) {
        if (lengths[k] == 0 || (k == 1 && lengths[0] >= 1)) continue;
        self.part[j] = lengths[k];
        if (!s->forward(s, s->x, self.part, self.image)) return ag_forgive(s->ctx);
        ag_judgement alone = ag_judge(s, self.part, self.image, i, bound);
        if (alone.row.verdict == AG_FAILED) {
            /* Steps far longer than the input round it away, so the first estimate stands. */
            if (confirmed) continue;
            confirmed = true, length = lengths[k], window = alone.window;
            set_slopes(finding, self.image[i], alone.estimate, length);
        } else if (alone.row.verdict != AG_EXPLAINED && !(bound[i] >= gap * lengths[k] / 8)) {
            return false;
        }
    }
    if (kinked) return true;
    if (ag_entry_agrees(s, finding)) return false;
    self.part[j] = length;
    weigh_solver_error(s,
                       (ag_mismatched_slope){self.part, i, finding->claimed * length,
                                             finding->expected * length, ag_step_length(s, window)},
                       finding);
    return true;
}

void ag_narrow_slope(const ag_subject *s, const double *v, const double *claim,
                     const ag_judgement *judged, ag_finding *finding) {
    if (!stands_alone(s, v, claim, judged, finding))
        ag_finding_reset(finding, AG_UNDECIDED, AG_NO_CAUSE);
}

/* The element that is searched for, in the pass of `s` along `part`. */
static double element_of_pass(const search *self, const ag_subject *s) {
    ag_subject_pass *run = self->pass == AG_PASS_FORWARD ? s->forward : s->reverse;
    return run(s, s->x, self->part, self->image) ? self->image[self->element] : NAN;
}

/* A NaN in the twin alone is the largest gap of all. */
static double twins_gap(const search *self) {
    double gap = element_of_pass(self, self->twin) - element_of_pass(self, self->s);
    return isfinite(gap) ? gap : DBL_MAX;
}

void ag_narrow_twins(const ag_subject *s, const ag_subject *twin, ag_pass pass, const double *seed,
                     ag_finding *finding) {
    bool forward = pass == AG_PASS_FORWARD;
    search self = {s, seed, forward ? s->n : s->m, twins_gap, .twin = twin, .pass = pass};
    self.element = forward ? finding->output : finding->input;
    double gap = finding->claimed - finding->expected;
    int64_t k = self.count ? bisect(&self, isfinite(gap) ? gap : DBL_MAX) : -1;
    if (k < 0) return;
    *(forward ? &finding->input : &finding->output) = k;
    self.part[k] = 1;
    finding->claimed = element_of_pass(&self, twin);
    finding->expected = element_of_pass(&self, s);
    ag_forgive(s->ctx);
}

static double input_gap(const search *self) {
    const ag_subject *s = self->s;
    if (!s->forward(s, s->x, self->part, self->image)) return 0;
    return ag_dot(self->w, self->image, s->m) - ag_dot(self->known, self->part, s->n);
}

static double output_gap(const search *self) {
    const ag_subject *s = self->s;
    if (!s->reverse(s, s->x, self->part, self->image)) return 0;
    return self->image[self->element] - ag_dot(self->part, self->known, s->m);
}

/* Finds the output at which reverse mode departs from `column`, that of the finding's input. */
static void search_column(const ag_subject *s, const double *w, const double *column,
                          ag_finding *finding) {
    search self = {.s = s, .seed = w, .count = s->m, .gap = output_gap, .known = column};
    self.element = finding->input;
    int64_t i = bisect(&self, finding->claimed - ag_dot(w, column, s->m));
    if (i >= 0 && s->reverse(s, s->x, self.part, self.image)) {
        finding->output = i;
        finding->claimed = self.image[finding->input] / w[i];
        finding->expected = column[i];
    }
    ag_forgive(s->ctx);
}

void ag_narrow_transpose(const ag_subject *s, const double *v, const double *w, const double *g,
                         double gap, ag_finding *finding) {
    search self = {.s = s, .seed = v, .count = s->n, .gap = input_gap, .w = w, .known = g};
    int64_t j = finding->input = bisect(&self, gap);
    if (j < 0) return;
    self.part[j] = 1;
    finding->claimed = g[j];
    if (s->forward(s, s->x, self.part, self.image)) search_column(s, w, self.image, finding);
    ag_forgive(s->ctx);
}

void ag_narrow_output(const ag_subject *s, const double *w, ag_finding *finding) {
    int64_t j = finding->input;
    finding->output = s->m == 1 ? 0 : -1;
    if (j < 0) return;
    if (s->m == 1) {
        finding->claimed /= w[0], finding->expected /= w[0], finding->left /= w[0];
        return;
    }
    double *x = ag_doubles(s->ctx, s->n), *behind = ag_doubles(s->ctx, s->m);
    double *column = ag_doubles(s->ctx, s->m);
    if (!column || finding->cause == AG_KINK) return;
    /* The mismatch is known, so one central difference will do to place it. */
    double h = cbrt(ag_epsilon(s)) * (s->x[j] == 0 ? 1 : fabs(s->x[j]));
    memcpy(x, s->x, sizeof *x * (size_t)s->n);
    x[j] = s->x[j] - h;
    bool found = s->value(s, x, NULL, behind);
    x[j] = s->x[j] + h;
    found = found && s->value(s, x, NULL, column);
    for (int64_t i = 0; i < s->m; i++) column[i] = (column[i] - behind[i]) / (2 * h);
    if (ag_forgive(s->ctx) && found && isfinite(ag_dot(w, column, s->m)))
        search_column(s, w, column, finding);
}
