/* How a series passes through an op, by the op's own forward rule. Start reading at `advance`.
 *
 * For y = exp(x), that rule says y' = x' y. It is written in ops, so it can run on series too,
 * once. Derivative n of y is then derivative n - 1 of that product. By Leibniz's rule this is a sum
 * of n terms, which need y only up to derivative n - 1. So order k takes about k^2 / 2 products.
 *
 * Two things make that work for any op. The series inside a rule are lazy: each has its value at
 * once, and a derivative when something asks for it. And an op that a rule applies again to the
 * same series gives the same series, so the slope of sin is cos, whose slope is that very sin.
 *
 * The user's ops are completed one at a time, and all that their rules made is then dropped. */
#include "dual/series.h"

#include "dual/push.h"
#include "dual/restated.h"
#include "ops/steep.h"

typedef struct application application;

/* A block, the `node` of a wrapper. */
typedef struct {
    application *maker;      /* while derivatives are missing */
    application *last_user;  /* of those whose first series this is */
    int order;               /* the level's */
    ag_tensor *derivative[]; /* references to numbers 1 to `order`; NULL is zero */
} series;

typedef enum {
    BY_TANGENT,  /* derivative n is n - 1 of the tangent that the op's rule gives */
    BY_FORMULA,  /* the op is the derivative of a rule, and stands for the formula of that */
    RESTATED,    /* past the first, the derivatives are those of other ops */
    BY_LEIBNIZ,  /* a product of two series */
    BY_DIVISION, /* the divisor is a series */
    SHIFTED,     /* x' as a series, whose derivative n is n + 1 of x */
} derivation_method;

/* One op on series, at least one of whose results is a series. */
struct application {
    ag_step step; /* a copy, which holds references */
    derivation_method method;
    ag_tensor **out;
    /* If it has sources, derivative n of each result is n + `shift` of its own, which may be NULL.
     */
    ag_tensor **source;
    bool has_sources;
    int shift;
    int known, wanted;        /* the highest derivative that is set, and that is asked for */
    application *asker;       /* which waits for that one */
    application *before;      /* the one made before it */
    application *user_before; /* the same, of those with its first series */
};

typedef struct {
    ag_level level;
    int order;
    application *last; /* NULL between the user's ops */
} series_level;

static const ag_op shift_op = {.name = "taylor"};

static series *series_of(const ag_level *level, const ag_tensor *x) {
    return x && x->level == level ? x->node : NULL;
}

ag_tensor *ag_series_derivative(const ag_level *level, ag_tensor *y, int n) {
    const series *s = series_of(level, y);
    return !s ? (n ? NULL : y) : n ? s->derivative[n - 1] : y->value;
}

static void release_all(ag_ctx *ctx, ag_tensor *const *x, int count) {
    for (int k = 0; x && k < count; k++) ag_release(ctx, x[k]);
}

static void release_derivatives(ag_ctx *ctx, void *block) {
    const series *s = block;
    release_all(ctx, s->derivative, s->order);
}

/* A wrapper whose derivatives are all zero so far. */
static ag_tensor *series_new(series_level *self, ag_tensor *value, application *maker) {
    ag_tensor *x = value ? ag_wrapper(&self->level, value->type, value, NULL) : NULL;
    size_t bytes = sizeof(series) + sizeof(ag_tensor *) * (size_t)self->order;
    series *s = x ? ag_block_zeroed(self->level.ctx, bytes, release_derivatives) : NULL;
    if (!s) return NULL;
    s->maker = maker, s->order = self->order;
    x->node = s;
    return x;
}

/* A complete series as the user gets it. Its partner shows other code what may track its
 * derivatives. */
static ag_tensor *completed(ag_level *level, ag_tensor *x) {
    series *s = series_of(level, x);
    if (!s) return x;
    if (!s->derivative[0]) return ag_own(level->ctx, ag_retain(x->value));
    ag_tensor *y = ag_wrapper(level, x->type, x->value, s->derivative[0]);
    if (y) y->node = ag_retain(s), y->steepness = x->steepness;
    return y;
}

ag_tensor *ag_make_series(ag_level *level, ag_tensor *x, ag_tensor *const *derivative, int stride,
                          int given) {
    ag_tensor *y = series_new((series_level *)level, x, NULL);
    if (!y) return NULL;
    for (ptrdiff_t n = 0; n < given; n++) {
        series_of(level, y)->derivative[n] = ag_retain(ag_current(derivative[n * stride]));
        if (!y->steepness) y->steepness = derivative[n * stride]->steepness;
    }
    return completed(level, y);
}

/* Applications */

/* A step reaches this level only if some input is a series. */
static series *first_series(const ag_level *level, const ag_step *step) {
    int k = 0;
    while (k + 1 < step->in.count && !series_of(level, step->in.at[k])) k++;
    return step->in.at[k]->node;
}

static bool is_same_step(const ag_step *a, const ag_step *b) {
    bool same = a->op == b->op && a->payload == b->payload && a->in.count == b->in.count &&
                a->outputs == b->outputs && a->attr.count == b->attr.count && !a->type == !b->type;
    for (int k = 0; same && k < a->in.count; k++) same = a->in.at[k] == b->in.at[k];
    for (int k = 0; same && k < a->attr.count; k++) same = a->attr.at[k] == b->attr.at[k];
    for (int k = 0; same && a->type && k < a->outputs; k++)
        same = ag_same_type(a->type[k], b->type[k]);
    return same;
}

static application *find_application(const ag_level *level, const ag_step *step) {
    application *a = first_series(level, step)->last_user;
    while (a && !is_same_step(&a->step, step)) a = a->user_before;
    return a;
}

static void release_application(ag_ctx *ctx, void *block) {
    const application *a = block;
    release_all(ctx, a->step.in.at, a->step.in.count);
    release_all(ctx, a->out, 2 * a->step.outputs);
    ag_release(ctx, a->step.payload);
}

/* Makes a lazy series of each floating one of `value`, the results of the step. */
static application *application_new(series_level *self, const ag_step *step,
                                    derivation_method method, ag_tensor *const *value) {
    size_t inputs = (size_t)step->in.count, outputs = (size_t)step->outputs;
    size_t bytes = sizeof(application) + outputs * sizeof(ag_type) +
                   (size_t)step->attr.count * sizeof(int64_t) +
                   (inputs + 2 * outputs) * sizeof(ag_tensor *);
    application *a = ag_block_zeroed(step->ctx, bytes, release_application);
    if (!a) return NULL;
    ag_type *type = (ag_type *)(a + 1);
    int64_t *attr = (int64_t *)(type + outputs);
    ag_tensor **in = (ag_tensor **)(attr + step->attr.count);
    series *first = first_series(&self->level, step);
    *a = (application){*step,
                       method,
                       in + inputs,
                       in + inputs + outputs,
                       .before = self->last,
                       .user_before = first->last_user};
    self->last = first->last_user = a;
    a->step.in.at = in, a->step.attr.at = attr, a->step.type = step->type ? type : NULL;
    ag_retain(step->payload);
    for (size_t k = 0; k < inputs; k++) in[k] = ag_retain(step->in.at[k]);
    for (int k = 0; k < step->attr.count; k++) attr[k] = step->attr.at[k];
    for (size_t k = 0; k < outputs; k++) {
        ag_tensor *y = ag_is_floating(value[k]->dtype) ? series_new(self, value[k], a) : value[k];
        if (!(a->out[k] = ag_retain(y))) return NULL;
        type[k] = y->type;
    }
    return a;
}

static void drop_applications(series_level *self) {
    while (self->last) {
        application *a = self->last;
        self->last = a->before;
        first_series(&self->level, &a->step)->last_user = NULL;
        for (int k = 0; k < a->step.outputs; k++) {
            series *s = series_of(&self->level, a->out[k]);
            if (s) s->maker = NULL;
        }
        ag_release(self->level.ctx, a);
    }
}

/* Derivatives */

static void derivatives_of(const ag_level *level, ag_list x, int n, ag_tensor **derivative) {
    for (int k = 0; k < x.count; k++) derivative[k] = ag_series_derivative(level, x.at[k], n);
}

static bool knows(const series *s, int n) { return !s || !s->maker || s->maker->known >= n; }

/* x' as a series, or as a lower tensor if it is known to be constant. NULL if it is zero. */
static ag_tensor *tangent_of(series_level *self, ag_tensor *x) {
    ag_tensor *first = ag_series_derivative(&self->level, x, 1);
    const series *s = series_of(&self->level, x);
    if (!first || self->order == 1 || (knows(s, 2) && !s->derivative[1])) return first;
    const ag_step step = {&shift_op, x->ctx, AG_LIST(x), .outputs = 1};
    application *a = find_application(&self->level, &step);
    if (a) return a->out[0];
    if (!(a = application_new(self, &step, SHIFTED, &first))) return NULL;
    a->has_sources = true, a->shift = 1;
    a->source[0] = ag_retain(x);
    a->out[0]->steepness = x->steepness;
    return a->out[0];
}

/* Runs a rule on the series themselves. */
static void find_sources(series_level *self, application *a) {
    const ag_step *step = &a->step;
    AG_TEMPORARY(step->ctx, ag_tensor *, tangent, step->in.count);
    AG_TEMPORARY(step->ctx, ag_tensor *, out, step->outputs);
    AG_TEMPORARY(step->ctx, ag_tensor *, source, step->outputs);
    if (!tangent || !out || !source) return;
    if (a->method == BY_TANGENT) {
        bool any = false;
        for (int k = 0; k < step->in.count; k++)
            any |= (tangent[k] = tangent_of(self, step->in.at[k])) != NULL;
        if (any && !step->ctx->status) ag_push(step, step, tangent, out, source);
        a->shift = -1;
    } else {
        source[0] = a->method == BY_FORMULA ? ag_derivative_formula(step)
                                            : ag_restated(&self->level, step, a->out[0]);
        source[0] = ag_broadcast(source[0], step->type[0]);
    }
    a->has_sources = true;
    for (int k = 0; k < step->outputs && !step->ctx->status; k++)
        if (source[k]) a->source[k] = ag_retain(ag_current(source[k]));
}

/* The op's rule on the values, with these as the tangents. */
static ag_tensor *pushed(const ag_level *level, const ag_step *step, ag_tensor *const *tangent) {
    ag_tensor *value[2], *out, *derivative = NULL;
    derivatives_of(level, step->in, 0, value);
    ag_step lower = ag_step_on(step, value);
    if (step->ctx->status || (!tangent[0] && !tangent[1])) return NULL;
    if (step->op->push == ag_bilinear_push) return ag_add_linear_terms(&lower, tangent, 0, NULL);
    ag_push(step, &lower, tangent, &out, &derivative);
    return derivative;
}

static ag_tensor *product_term(const ag_level *level, const ag_step *step, ag_list factor, int i,
                               int j) {
    ag_tensor *in[] = {ag_series_derivative(level, factor.at[0], i),
                       ag_series_derivative(level, factor.at[1], j)};
    if (!in[0] || !in[1]) return NULL;
    if (step->op->family == AG_BINARY) return ag_chain(in[0], in[1]);
    return ag_apply(step->op, (ag_list){in, 2}, step->type[0], step->attr);
}

/* The terms of derivative n of a product in which neither factor is a value. */
static ag_tensor *inner_terms(const ag_level *level, const ag_step *step, ag_list factor, int n) {
    ag_tensor *sum = NULL;
    double binomial = 1;
    for (int i = 1; 2 * i <= n; i++) {
        binomial = binomial * (n - i + 1) / i;
        ag_tensor *pair = product_term(level, step, factor, i, n - i);
        if (2 * i < n) pair = ag_accumulate(pair, product_term(level, step, factor, n - i, i));
        if (pair) sum = ag_accumulate(sum, ag_mul(pair, binomial));
    }
    return sum;
}

/* The terms with a value in them are those of a first derivative, so the op's rule gives them, and
 * with them its conventions. A quotient y = a / b follows from the product a = y b. */
static ag_tensor *derivative_by_rule(const ag_level *level, const application *a, int n) {
    const ag_step *step = &a->step;
    ag_tensor *highest[2] = {0};
    derivatives_of(level, step->in, n, highest);
    if (a->method == BY_LEIBNIZ)
        return ag_accumulate(inner_terms(level, step, step->in, n), pushed(level, step, highest));
    ag_tensor *known = a->method == BY_DIVISION
                           ? inner_terms(level, step, AG_LIST(a->out[0], step->in.at[1]), n)
                           : NULL;
    if (known) highest[0] = highest[0] ? ag_sub(highest[0], known) : ag_neg(known);
    return pushed(level, step, highest);
}

/* Sets the next derivative of the results. Once all are zero, so are the higher ones. */
static void set_next(series_level *self, application *a) {
    const ag_level *level = &self->level;
    int n = ++a->known;
    bool any = false;
    for (int k = 0; k < a->step.outputs; k++) {
        series *s = series_of(level, a->out[k]);
        ag_tensor *derivative = a->has_sources
                                    ? ag_series_derivative(level, a->source[k], n + a->shift)
                                    : derivative_by_rule(level, a, n);
        if (!s || !derivative || level->ctx->status) continue;
        s->derivative[n - 1] = ag_retain(ag_broadcast(derivative, a->out[k]->type));
        any = true;
    }
    if (!any) a->known = self->order;
}

/* Works on the next derivative of `a`, or gives an application that must first go further. */
static application *advance(series_level *self, application *a) {
    int n = a->known + 1;
    ag_list read = a->has_sources ? (ag_list){a->source, a->step.outputs} : a->step.in;
    for (int k = 0; k < read.count; k++) {
        const series *s = series_of(&self->level, read.at[k]);
        if (knows(s, n + a->shift)) continue;
        s->maker->wanted = n + a->shift;
        return s->maker;
    }
    size_t height = self->level.ctx->height;
    bool needs_sources =
        a->method == BY_TANGENT || a->method == BY_FORMULA || (a->method == RESTATED && n > 1);
    if (needs_sources && !a->has_sources)
        find_sources(self, a);
    else
        set_next(self, a);
    ag_unwind(self->level.ctx, height, AG_EMPTY);
    return NULL;
}

/* A user's rule may be long, so this keeps a stack of its own, through `asker`. */
static void complete(series_level *self, application *a) {
    a->wanted = self->order;
    while (a && !self->level.ctx->status) {
        application *first = a->known < a->wanted ? advance(self, a) : NULL;
        if (first)
            first->asker = a, a = first;
        else if (a->known >= a->wanted)
            a = a->asker;
    }
}

/* The level */

static derivation_method method_for(const ag_step *step, unsigned varied) {
    const ag_op *op = step->op;
    bool binary = op->family == AG_BINARY;
    if (op->family == AG_UNARY && op->order > 0) return BY_FORMULA;
    if (binary && op->rule == AG_RULE_div && varied & 2) return BY_DIVISION;
    if (varied == 3 && (binary ? ag_is_product_rule(op->rule) : op->push == ag_bilinear_push))
        return BY_LEIBNIZ;
    return ag_is_restated(op, varied) ? RESTATED : BY_TANGENT;
}

/* Evaluates a step. Gives NULL, and sets `out`, if its results are constants. */
static application *begin(series_level *self, const ag_step *step, ag_tensor **out) {
    AG_TEMPORARY(step->ctx, ag_tensor *, value, step->in.count);
    if (!value) return NULL;
    derivatives_of(&self->level, step->in, 0, value);
    ag_step lower = ag_step_on(step, value);
    if (!ag_dispatch(&lower, out) || !ag_has_derivative(step)) return NULL;
    unsigned varied = 0;
    bool steep = false;
    for (int k = 0; k < step->in.count; k++) {
        if (step->in.at[k]->level == &self->level) varied |= AG_INPUT_BIT(k);
        steep |= step->in.at[k]->steepness;
    }
    steep = steep || ag_is_at_pole(&lower, varied, out);
    application *a = application_new(self, step, method_for(step, varied), out);
    for (int k = 0; a && steep && k < step->outputs; k++) ag_mark_steep(a->out[k], step);
    return a;
}

static void apply_in_rule(series_level *self, const ag_step *step, ag_tensor **out) {
    application *a = find_application(&self->level, step);
    if (!a) a = begin(self, step, out);
    for (int k = 0; a && k < step->outputs; k++) out[k] = ag_own(step->ctx, ag_retain(a->out[k]));
}

static void apply_users_op(series_level *self, const ag_step *step, ag_tensor **out) {
    application *a = begin(self, step, out);
    if (a) complete(self, a);
    for (int k = 0; a && k < step->outputs && !step->ctx->status; k++) {
        out[k] = completed(&self->level, a->out[k]);
        if (out[k] && step->payload && ag_may_be_non_finite(out[k]->partner))
            ag_mark_steep(out[k], step);
    }
    drop_applications(self);
}

/* A loop or a branch runs its own function on series. */
static void apply_to_whole_series(series_level *self, const ag_step *step, ag_tensor **out) {
    ag_level *level = &self->level;
    ag_ctx *ctx = level->ctx;
    ptrdiff_t inputs = step->in.count;
    AG_TEMPORARY(ctx, ag_tensor *, in, (self->order + 1) * inputs);
    AG_TEMPORARY(ctx, ag_tensor *, found, (ptrdiff_t)self->order * step->outputs);
    if (!in || !found) return;
    bool steep = false;
    for (int k = 0; k < inputs; k++) {
        ag_tensor *x = step->in.at[k];
        for (int n = 0; n <= (x->level == level ? self->order : 0); n++) {
            ag_tensor *derivative = ag_series_derivative(level, x, n);
            in[n * inputs + k] = derivative ? derivative : ag_constant(ctx, x->type, 0);
        }
        steep |= x->steepness;
    }
    if (steep) ag_mark_infinite(ctx, (ag_list){in + inputs, self->order * step->in.count});
    ag_step lower = ag_step_on(step, in);
    if (!ctx->status) step->op->push_series(&lower, self->order, in + inputs, out, found);
    for (int k = 0; k < step->outputs && !ctx->status; k++) {
        if (!found[k] || !ag_is_floating(out[k]->dtype)) continue;
        out[k] = ag_make_series(level, out[k], &found[k], step->outputs, self->order);
        if (out[k] && (steep || ag_may_be_non_finite(found[k]))) ag_mark_steep(out[k], step);
    }
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    series_level *self = (series_level *)level;
    size_t height = level->ctx->height;
    if (step->op->push_series && !self->last)
        apply_to_whole_series(self, step, out);
    else if (step->op->inlinable)
        step->op->expand(step, out);
    else
        (self->last ? apply_in_rule : apply_users_op)(self, step, out);
    ag_unwind_to_results(level->ctx, height, out, step->outputs);
}

static void forget(ag_level *level, ag_tensor *wrapper) { ag_release(level->ctx, wrapper->node); }

ag_level *ag_series_begin(ag_ctx *ctx, int order) {
    static const ag_level_kind kind = {.name = "taylor", .apply = apply, .forget = forget};
    series_level *self = ag_level_begin(ctx, &kind, sizeof *self);
    if (self) self->order = order;
    return (ag_level *)self;
}
