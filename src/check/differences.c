/* Judges a claimed tangent by finite differences. Start reading at ag_judge. */
#include "check/differences.h"

#include <string.h>

enum {
    MOST_RUNGS = 20,
    SAMPLES = 6,            /* of a window: each of three steps, forwards and backwards */
    MOST_FOLLOWED = 1 << 18 /* outputs whose samples are kept for the whole ladder */
};

/* A difference counts if it is this many times the estimated error. */
#define CERTAIN 16

double ag_step_length(const ag_subject *s, int rung) {
    return ldexp(s->single ? 0x1p-3 : 0x1p-6, -2 * rung);
}

/* The last step must still move each input, in double precision exactly. */
static int count_rungs(const ag_subject *s, const double *v) {
    int rungs = s->single ? 9 : MOST_RUNGS;
    double shortest = 1, finest = ag_step_length(s, rungs - 1);
    for (int64_t j = 0; j < s->n; j++)
        if (v[j] != 0 && fabs(v[j]) < shortest * ag_binade(s->x[j]))
            shortest = ag_binade(v[j]) / ag_binade(s->x[j]);
    while (rungs > 3 && ag_step_length(s, rungs - 1) * shortest < finest) rungs--;
    return rungs;
}

void ag_sample(const ag_subject *s, const double *v, double h, double *x, double *y) {
    for (int64_t j = 0; j < s->n; j++) x[j] = s->x[j] + h * v[j];
    if (s->ctx->status || !s->value(s, x, NULL, y))
        for (int64_t i = 0; i < s->m; i++) y[i] = NAN;
    ag_forgive(s->ctx);
}

/* Sample k is on rung k / 2. */
static void sample(const ag_subject *s, const double *v, int k, double *x, double *y) {
    ag_sample(s, v, ag_step_length(s, k / 2) * (k % 2 ? -1 : 1), x, y);
}

/* Richardson's extrapolation. The odd part errs by h^2 and h^4, the even part by h and h^3. */
static inline ag_estimate extrapolate(const double *y, double centre, double per_step) {
    double odd[3], even[3];
    for (long k = 0; k < 3; k++, per_step *= 4) {
        odd[k] = (y[2 * k] - y[2 * k + 1]) * per_step / 2;
        even[k] = ((y[2 * k] - centre) + (y[2 * k + 1] - centre)) * per_step / 2;
    }
    for (int k = 0; k < 2; k++) {
        odd[k] = odd[k + 1] + (odd[k + 1] - odd[k]) * (1.0 / 15);
        even[k] = even[k + 1] + (even[k + 1] - even[k]) * (1.0 / 3);
    }
    return (ag_estimate){odd[1] + (odd[1] - odd[0]) * (1.0 / 255),
                         even[1] + (even[1] - even[0]) * (1.0 / 63)};
}

ag_estimate ag_estimate_at(const ag_subject *s, const double *v, int window, int64_t output) {
    size_t height = s->ctx->height;
    double *x = ag_doubles(s->ctx, s->n), *y = ag_doubles(s->ctx, s->m), seen[SAMPLES] = {0};
    for (int k = 0; y && k < SAMPLES; k++) {
        sample(s, v, 2 * window + k, x, y);
        seen[k] = y[output];
    }
    ag_unwind(s->ctx, height, AG_EMPTY);
    return extrapolate(seen, s->y[output], 1 / ag_step_length(s, window));
}

typedef struct {
    const ag_subject *s;
    const double *v, *claim;
    double *bound;
    int rungs;
    double spread;     /* the size of a typical claim */
    double flat_floor; /* what a result that never moves may hide, if its terms are near 1 */
    double lost_term;  /* what one term may hide that has been lost in another */
    double *x;
    bool *open; /* for each output: not settled yet */
    int64_t open_count;
    ag_judgement judgement;
    double worst; /* how clearly the judgement's element earned its verdict */
} ladder;

static double allowance(const ladder *l, int64_t i, double relative) {
    if (l->s->exacting && l->claim[i] != 0) return relative * fabs(l->claim[i]);
    double centre = fabs(l->s->y[i]);
    double size = fabs(l->claim[i]) + (centre < l->spread && !l->s->lenient ? centre : l->spread);
    return relative * size + (l->s->lenient ? l->lost_term : 0);
}

/* Records one output's verdict, unless another's is graver or clearer. */
static bool conclude(ladder *l, int64_t i, ag_verdict verdict, double difference,
                     double tolerance) {
    ag_row *row = &l->judgement.row;
    double size = fabs(l->claim[i]) + l->spread;
    double clarity = verdict == AG_UNDECIDED ? tolerance / size : difference / tolerance;
    if (verdict != row->verdict && ag_gravity(verdict) < ag_gravity(row->verdict)) return false;
    if (verdict == AG_PASSED) {
        row->difference = ag_larger(row->difference, difference / size);
        row->tolerance = ag_larger(row->tolerance, tolerance / size);
        return false;
    }
    if (verdict == row->verdict && !(clarity > l->worst)) return false;
    l->worst = clarity;
    l->judgement.output = i;
    *row = (ag_row){verdict, difference / size, tolerance / size};
    return true;
}

static void bound_error(ladder *l, int64_t i, double difference, double bound) {
    l->bound[i] = bound;
    bool resolved = bound <= ag_resolution(l->s) * (fabs(l->claim[i]) + l->spread);
    conclude(l, i, resolved ? AG_PASSED : AG_UNDECIDED, difference, bound);
}

/* Settles the outputs whose claims this window confirms. */
static void settle(ladder *l, double *const *y, int window) {
    const ag_subject *s = l->s;
    double per_step = 1 / ag_step_length(s, window);
    double rounding = ag_epsilon(s) / ag_step_length(s, window + 2),
           floor = 8 * ag_epsilon(s) / ag_step_length(s, 2);
    for (int64_t i = 0; i < s->m; i++) {
        if (!l->open[i]) continue;
        double seen[SAMPLES], centre = s->y[i];
        for (int k = 0; k < SAMPLES; k++) seen[k] = y[k][i];
        /* A result that has stopped moving may only have run out of digits. */
        if (seen[4] == centre && seen[5] == centre && window > 0 && centre != 0) continue;
        ag_estimate e = extrapolate(seen, centre, per_step);
        double miss = fabs(e.slope - l->claim[i]) + fabs(e.kink);
        double tolerance = allowance(l, i, ag_half_precision(s)) + floor * fabs(centre);
        if (!(miss + rounding * fabs(centre) <= tolerance)) continue;
        l->open[i] = false;
        l->open_count--;
        bound_error(l, i, miss, tolerance);
    }
}

/* One output's windows. */
typedef struct {
    ag_estimate estimate;
    double error, kink_error;
    double noise; /* in the values, as this and all shorter steps show it */
    bool flat;
} window;

/* Returns the number of windows; the last has no error estimate. */
static int estimate_errors(const ladder *l, const double *y, double centre, window *w) {
    const ag_subject *s = l->s;
    int count = l->rungs - 2;
    double noise = 0, kink_noise = 0;
    for (int k = count - 1; k >= 0; k--) {
        const double *seen = y + 2L * k;
        double h = ag_step_length(s, k + 2), rounding = ag_epsilon(s) * fabs(centre);
        w[k].estimate = extrapolate(seen, centre, 1 / ag_step_length(s, k));
        w[k].flat = seen[4] == centre && seen[5] == centre;
        double change = k + 1 < count ? w[k].estimate.slope - w[k + 1].estimate.slope : NAN;
        if (isfinite(change)) {
            noise = ag_larger(noise, h * fabs(change));
            kink_noise =
                ag_larger(kink_noise, h * fabs(w[k].estimate.kink - w[k + 1].estimate.kink));
        }
        w[k].noise = noise;
        w[k].error = isfinite(change) ? (noise + rounding) / h : INFINITY;
        w[k].kink_error = isfinite(change) ? (kink_noise + rounding) / h : INFINITY;
    }
    return count;
}

static void judge_output(ladder *l, int64_t i, const double *y) {
    const ag_subject *s = l->s;
    window w[MOST_RUNGS] = {0};
    double claim = l->claim[i], centre = s->y[i], allowed = allowance(l, i, ag_leeway(s));
    int count = estimate_errors(l, y, centre, w);
    bool moves = false;
    for (int k = 0; k < count; k++) moves = moves || !w[k].flat;
    double hidden = moves ? 0 : l->flat_floor;
    allowed += hidden;

    /* Any window that comes far closer to the claim overrules one that contradicts it: a long step
     * can pass over a feature, and a short one can be lost in a large term. */
    double bound = INFINITY, moving_bound = INFINITY, difference = 0;
    for (int k = 0; k < count; k++) {
        double miss = fabs(w[k].estimate.slope - claim) + fabs(w[k].estimate.kink);
        if (miss + w[k].error < bound) bound = miss + w[k].error, difference = miss;
        if (!w[k].flat || !moves) moving_bound = fmin(moving_bound, miss + w[k].error);
    }
    bool found = false;
    /* The last windows have seen too little of the noise to contradict anything. */
    for (int k = 0; k < count - 3; k++) {
        ag_estimate e = w[k].estimate;
        double gap = fabs(e.slope - claim), kink = fabs(e.kink);
        double tolerance = CERTAIN * (w[k].error + kink) + allowed;
        double kink_tolerance = CERTAIN * w[k].kink_error + allowed;
        /* A function that swings faster than the shortest step looks like a noisy constant. */
        bool legible = CERTAIN * w[k].error < fabs(e.slope) ||
                       w[k].noise < ag_half_precision(s) * fmax(fabs(centre), 1);
        bool wrong = gap > tolerance && gap < 8 * moving_bound && legible && !(w[k].flat && moves);
        bool kinked = kink > kink_tolerance && kink < 8 * bound;
        /* In a tail, 1 + erf(x) no longer moves, while the tiny terms beside it still do. */
        bool faint = (wrong ? gap : kink) < l->lost_term;
        if (wrong ? conclude(l, i, faint ? AG_UNDECIDED : AG_FAILED, gap, tolerance)
                  : kinked &&
                        conclude(l, i, faint ? AG_UNDECIDED : AG_EXPLAINED, kink, kink_tolerance)) {
            l->judgement.window = k;
            l->judgement.estimate = e;
        }
        found = found || wrong || kinked;
    }
    if (found)
        l->bound[i] = NAN;
    else
        bound_error(l, i, difference, bound + hidden + allowance(l, i, ag_half_precision(s)));
}

/* Goes down the ladder while any output is open. `kept` may be NULL, or takes each sample. */
static void descend(ladder *l, double **kept) {
    const ag_subject *s = l->s;
    double *y[SAMPLES] = {0};
    for (int k = 0; k < 2 * l->rungs && l->open_count; k++) {
        double *next = kept || !y[0] ? ag_doubles(s->ctx, s->m) : y[0];
        if (!next) return;
        sample(s, l->v, k, l->x, next);
        if (kept) kept[k] = next;
        memmove(y, y + 1, sizeof *y * (SAMPLES - 1));
        y[SAMPLES - 1] = next;
        if (y[0] && k % 2) settle(l, y, k / 2 - 2);
    }
}

/* Judges the open outputs, or as many as memory allows, after sampling them again if need be. */
static void judge_open(ladder *l, double **kept) {
    const ag_subject *s = l->s;
    int64_t stride = ag_ceil_div(l->open_count, MOST_FOLLOWED), count = 0;
    int64_t *followed = ag_scratch(s->ctx, sizeof *followed * (size_t)(l->open_count / stride + 1));
    for (int64_t i = 0, seen = 0; followed && i < s->m; i++) {
        if (!l->open[i]) continue;
        if (seen++ % stride)
            bound_error(l, i, 0, INFINITY);
        else
            followed[count++] = i;
    }
    double *y = kept[0] ? NULL : ag_doubles(s->ctx, s->m);
    for (int k = 0; y && k < 2 * l->rungs && (kept[k] = ag_doubles(s->ctx, count)); k++) {
        sample(s, l->v, k, l->x, y);
        for (int64_t c = 0; c < count; c++) kept[k][c] = y[followed[c]];
    }
    for (int64_t c = 0; c < count && !s->ctx->status; c++) {
        double seen[2 * MOST_RUNGS] = {0};
        for (int k = 0; k < 2 * l->rungs; k++)
            seen[k] = kept[k] ? kept[k][y ? c : followed[c]] : NAN;
        judge_output(l, followed[c], seen);
    }
}

ag_judgement ag_judge(const ag_subject *s, const double *v, const double *claim, int64_t only,
                      double *bound) {
    ag_ctx *ctx = s->ctx;
    size_t height = ctx->height;
    ladder l = {.s = s, .v = v, .claim = claim, .bound = bound, .rungs = count_rungs(s, v)};
    l.judgement = (ag_judgement){.row.verdict = AG_PASSED, .output = -1};
    /* Claims that are all zero are measured against a slope of 1. */
    l.spread = ag_root_mean_square(claim, s->m);
    if (l.spread == 0) l.spread = s->n ? ag_largest(v, s->n) : 1;
    double largest = ag_largest(s->y, s->m);
    l.flat_floor = CERTAIN * ag_epsilon(s) * fmax(largest, 1) / ag_step_length(s, 2);
    l.lost_term = CERTAIN * ag_epsilon(s) * fmin(largest, 1) / ag_step_length(s, 0);
    l.x = ag_doubles(ctx, s->n);
    l.open = l.x ? ag_scratch(ctx, (size_t)s->m) : NULL;
    for (int64_t i = 0; l.open && i < s->m; i++) {
        l.open[i] = isfinite(s->y[i]) && isfinite(claim[i]) && (only < 0 || only == i);
        l.open_count += l.open[i];
        bound[i] = 0;
    }
    double *kept[2 * MOST_RUNGS] = {0};
    descend(&l, s->m <= MOST_FOLLOWED ? kept : NULL);
    if (l.open_count && !ctx->status) judge_open(&l, kept);
    if (ctx->status) l.judgement.row.verdict = AG_UNDECIDED;
    ag_unwind(ctx, height, AG_EMPTY);
    return l.judgement;
}
