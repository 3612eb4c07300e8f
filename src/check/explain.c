/* Why a function departs from its differences when no op is wrong. */
#include "check/blame.h"

static bool same_constant(const ag_noted *a, const ag_noted *b) {
    return a->constant == b->constant && (!a->constant || ag_identical(a->plain, b->plain));
}

ag_parting ag_find_parting(const ag_call_trace *a, const ag_call_trace *b, bool same_point) {
    const ag_noted_step *t = a->first, *u = b->first;
    for (; t && u; t = t->next, u = u->next) {
        if (t->step.op != u->step.op || t->step.in.count != u->step.in.count ||
            t->step.outputs != u->step.outputs)
            break;
        for (int k = 0; k < t->step.in.count; k++)
            if (!same_constant(t->in[k], u->in[k])) return (ag_parting){AG_OTHER_CONSTANT, t, k};
        for (int k = 0; same_point && k < t->step.outputs; k++)
            if (!ag_identical(t->out[k]->plain, u->out[k]->plain))
                return (ag_parting){AG_OTHER_RESULT, t, -1};
    }
    if (t || u) return (ag_parting){AG_OTHER_OP, t, -1};
    for (int k = 0; k < a->probe->out.count; k++)
        if (!same_constant(a->results[k], b->results[k]))
            return (ag_parting){AG_OTHER_CONSTANT, NULL, -1};
    return (ag_parting){AG_ALIKE, NULL, -1};
}

/* A point so near that only what is not smooth at x shows there. */
static double *nearby(const ag_subject *s, int side) {
    double *x = ag_relative_direction(s), h = side * (s->single ? 0x1p-13 : 0x1p-32);
    for (int64_t j = 0; x && j < s->n; j++) x[j] = s->x[j] + h * x[j];
    return x;
}

ag_parting ag_find_parting_nearby(const ag_call_trace *trace) {
    ag_ctx *ctx = trace->level.ctx;
    ag_parting parting = {AG_ALIKE, NULL, -1};
    for (int side = -1; side <= 1 && parting.how == AG_ALIKE; side += 2) {
        size_t height = ctx->height;
        const double *x = nearby(&trace->probe->subject, side);
        const ag_call_trace *other = x ? ag_trace_call(trace->probe, x) : NULL;
        if (other) parting = ag_find_parting(trace, other, false);
        ag_unwind(ctx, height, AG_EMPTY);
    }
    return parting;
}

/* Between x and a point nearby, a step's results change, and so do its operands. Weighted by their
 * gradients, the two changes are equal where the step is smooth. What is left is its own part of
 * the function's mismatch: nothing if, as in softmax, a stopped gradient cancels out. */
typedef struct {
    double defect, flow, rounding;
    double *by_element; /* of the first result; NULL unless the operands line up with it */
    int64_t count;
} balance;

static void add_change(balance *b, const ag_noted *x, ag_tensor *gradient, double sign) {
    if (!gradient) return;
    const double *before = ag_flatten(x->plain), *after = ag_flatten(x->found[AG_PASS_VALUE]);
    const double *g = ag_flatten(gradient);
    int64_t count = ag_flat_count(gradient);
    if (!before || !after || !g) return;
    if (count != b->count) b->by_element = NULL;
    for (int64_t k = 0; k < count; k++) {
        double change = g[k] * (after[k] - before[k]);
        if (!isfinite(change) || change == 0) continue;
        b->defect += sign * change;
        b->flow += fabs(change);
        b->rounding = hypot(b->rounding, g[k] * before[k]);
        if (b->by_element) b->by_element[k] += sign * change;
    }
}

static balance balance_of(const ag_noted_step *t) {
    balance b = {.count = ag_flat_count(t->out[0]->plain)};
    b.by_element = ag_doubles(t->step.ctx, b.count);
    for (int k = 0; k < t->step.outputs; k++)
        add_change(&b, t->out[k], t->out[k]->found[AG_PASS_REVERSE], 1);
    for (int k = 0; t->step.op->push && k < t->step.in.count; k++)
        add_change(&b, t->in[k], t->share[k], -1);
    return b;
}

static bool can_be_rough(const ag_noted_step *t) {
    bool can = t->rough || !t->step.op->push;
    for (int k = 0; k < t->step.in.count && !can; k++)
        can = !ag_is_floating(t->in[k]->plain->dtype) &&
              !ag_identical(t->in[k]->plain, t->in[k]->found[AG_PASS_VALUE]);
    return can;
}

static ag_cause blame_rough_step(const ag_noted_step *t, const balance *b, ag_report *report) {
    int64_t worst = b->by_element ? 0 : -1;
    for (int64_t k = 0; b->by_element && k < b->count; k++)
        if (fabs(b->by_element[k]) > fabs(b->by_element[worst])) worst = k;
    ag_blame_element(report, t, true, 0, worst);
    ag_report inner;
    bool same = false;
    if (ag_look_inside(t, &inner, &same) && same && inner.verdict == AG_EXPLAINED &&
        inner.op.name[0]) {
        report->op = inner.op;
        return inner.cause;
    }
    return ag_stops_gradient(t) ? AG_STOPPED_GRADIENT : AG_KINK;
}

static ag_cause blame_defect(ag_call_trace *trace, int64_t first_stop, ag_report *report) {
    ag_ctx *ctx = trace->level.ctx;
    size_t height = ctx->height;
    double flow = 0, epsilon = ag_epsilon(&trace->probe->subject);
    for (const ag_noted_step *t = trace->first; t; t = t->next) {
        flow = fmax(flow, balance_of(t).flow);
        ag_unwind(ctx, height, AG_EMPTY);
    }
    for (const ag_noted_step *t = trace->first; t && !ctx->status; t = t->next) {
        if (!can_be_rough(t) || (ag_stops_gradient(t) && t->number < first_stop)) continue;
        balance b = balance_of(t);
        double noise = 1024 * flow + (t->step.op->push ? 16 * b.rounding : 0);
        if (fabs(b.defect) > epsilon * noise) return blame_rough_step(t, &b, report);
        ag_unwind(ctx, height, AG_EMPTY);
    }
    return AG_NO_CAUSE;
}

const ag_noted_step *ag_first_jump(ag_call_trace *trace) {
    const ag_subject *s = &trace->probe->subject;
    const ag_noted_step *t = NULL;
    for (int side = 1; side >= -1 && !t; side -= 2) {
        size_t height = s->ctx->height;
        const double *x = nearby(s, side);
        t = x && ag_replay(trace, AG_PASS_VALUE, x) ? trace->first : NULL;
        for (; t; t = t->next) {
            const ag_noted *y = t->out[0];
            bool steps = !t->step.op->push && ag_is_elementwise(t->step.op);
            if (steps && !ag_identical(y->plain, y->found[AG_PASS_VALUE])) break;
        }
        ag_unwind(s->ctx, height, AG_EMPTY);
    }
    return t;
}

ag_cause ag_blame_roughness(ag_call_trace *trace, ag_report *report) {
    const ag_subject *s = &trace->probe->subject;
    ag_cause cause = AG_NO_CAUSE;
    /* Without a mismatch to account for, a stop_gradient must prove that it has any effect. */
    const ag_noted_step *stop = report->cause ? trace->first : ag_first_effective_stop(trace);
    int64_t first_stop = stop ? stop->number : INT64_MAX;
    for (int side = 1; side >= -1 && !cause; side -= 2) {
        size_t height = s->ctx->height;
        const double *x = nearby(s, side), *w = ag_weights(s, NULL);
        if (w && ag_replay(trace, AG_PASS_VALUE, x) && ag_replay(trace, AG_PASS_REVERSE, w))
            cause = blame_defect(trace, first_stop, report);
        ag_unwind(s->ctx, height, AG_EMPTY);
    }
    return cause;
}

/* Whether the results change if each stop_gradient before step `end` gives something else. */
static bool stops_show(ag_call_trace *trace, int64_t end) {
    const ag_subject *s = &trace->probe->subject;
    size_t height = s->ctx->height;
    double tolerance = ag_resolution(s) / 64 * ag_largest(s->y, s->m) + 64 * ag_epsilon(s);
    const double *before = s->y;
    bool shows = false;
    trace->nudged = end;
    bool replayed = ag_replay(trace, AG_PASS_VALUE, s->x);
    trace->nudged = 0;
    for (int k = 0; replayed && k < trace->probe->out.count; k++) {
        const double *after = ag_flatten(trace->results[k]->found[AG_PASS_VALUE]);
        for (int64_t i = 0; after && i < ag_flat_count(trace->probe->out.at[k]); i++)
            shows |= !(fabs(after[i] - *before++) <= tolerance);
    }
    ag_unwind(s->ctx, height, AG_EMPTY);
    return shows;
}

const ag_noted_step *ag_first_effective_stop(ag_call_trace *trace) {
    int64_t none = 0, some = trace->last ? trace->last->number + 1 : 0;
    if (!stops_show(trace, some)) return NULL;
    while (some - none > 1) {
        int64_t middle = none + (some - none) / 2;
        *(stops_show(trace, middle) ? &some : &none) = middle;
    }
    const ag_noted_step *t = trace->first;
    while (t && t->number < none) t = t->next;
    return t && ag_stops_gradient(t) ? t : NULL;
}
