/* The level that lists steps. It hides no value, so the function runs as it does eagerly. */
#include "check/trace.h"

#include "ops/rules.h"
#include "reverse/tape.h"

#include <string.h>

static void *take(ag_call_trace *trace, int count, size_t size) {
    return ag_arena_zeroed(trace->level.ctx, &trace->arena, (size_t)count * size);
}

static ag_noted *hold(ag_call_trace *trace, ag_tensor *plain, ag_tensor *named) {
    ag_noted *x = plain && named ? take(trace, 1, sizeof *x) : NULL;
    if (!x) return NULL;
    *x = (ag_noted){ag_retain(plain), ag_retain(named), .older = trace->newest};
    return trace->newest = x;
}

static ag_noted *track(ag_call_trace *trace, ag_tensor *plain) {
    ag_noted *x = hold(trace, plain, ag_wrapper(&trace->level, plain->type, plain, NULL));
    if (x) x->named->node = x;
    trace->single |= ag_real_dtype(plain->dtype) == AG_F32;
    return x;
}

/* Whether memory may be gone when the function has returned, as an array on its stack is. */
static bool is_fleeting(const ag_call_trace *trace, const ag_tensor *x) {
    if (x->level || !ag_header_of(x->memory)->foreign) return false;
    for (int k = 0; k < trace->probe->in.count; k++)
        if (trace->probe->in.at[k]->memory == x->memory) return false;
    return true;
}

static ag_noted *traced(ag_call_trace *trace, ag_tensor *x) {
    if (x->level == &trace->level) return x->node;
    const char *name = ag_name_of(x);
    if (is_fleeting(trace, x)) x = name ? ag_named(ag_copy(x), name) : ag_copy(x);
    ag_noted *constant = hold(trace, x, x);
    if (constant) constant->constant = true;
    return constant;
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_call_trace *trace = (ag_call_trace *)level;
    ag_ctx *ctx = level->ctx;
    int inputs = step->in.count;
    ag_noted_step *t = take(trace, 1, sizeof *t);
    ag_noted **tensors = take(trace, inputs + step->outputs, sizeof *tensors);
    ag_tensor **plain = take(trace, 2 * inputs, sizeof *plain);
    ag_type *type = take(trace, step->outputs, sizeof *type);
    int64_t *attr = ag_arena_words(ctx, &trace->arena, step->attr.at, step->attr.count);
    bool varies = false, drifts = false;
    for (int k = 0; k < inputs && !ctx->status; k++) {
        if (!(tensors[k] = traced(trace, step->in.at[k]))) return;
        plain[k] = tensors[k]->plain;
        varies = varies || tensors[k]->varies;
        drifts = drifts || tensors[k]->drifts;
    }
    ag_step lower = ag_step_on(step, plain);
    if (ctx->status || !ag_dispatch(&lower, out)) return;
    for (int k = 0; k < step->outputs; k++) {
        ag_noted *y = tensors[inputs + k] = track(trace, out[k]);
        if (!y) return;
        y->maker = t;
        y->varies = varies && step->op->push && ag_is_floating(out[k]->dtype);
        y->drifts = !y->varies && (varies || drifts) && ag_is_floating(out[k]->dtype);
        type[k] = out[k]->type;
        out[k] = y->named;
    }
    trace->iterates |= step->op->iterates;
    lower.type = type;
    lower.attr.at = attr;
    ag_retain(step->payload);
    *t = (ag_noted_step){trace->last,
                         NULL,
                         trace->last ? trace->last->number + 1 : 0,
                         lower,
                         tensors,
                         tensors + inputs,
                         plain + inputs,
                         trace->probe->subject.coarse || step->op->iterates,
                         false};
    *(trace->last ? &trace->last->next : &trace->first) = t;
    trace->last = t;
}

static void clear(ag_level *level) {
    ag_call_trace *trace = (ag_call_trace *)level;
    for (ag_noted_step *t = trace->first; t; t = t->next) ag_release(level->ctx, t->step.payload);
    for (ag_noted *x = trace->newest; x; x = x->older) {
        ag_release(level->ctx, x->plain);
        ag_release(level->ctx, x->named);
    }
    ag_arena_clear(level->ctx, &trace->arena);
}

static void mark_what_matters(ag_call_trace *trace) {
    for (int k = 0; k < trace->probe->out.count; k++) trace->results[k]->matters = true;
    for (ag_noted_step *t = trace->last; t; t = t->previous)
        for (int r = 0; r < t->step.outputs; r++)
            for (int k = 0; k < t->step.in.count && t->out[r]->matters && t->out[r]->varies; k++)
                t->in[k]->matters = true;
}

ag_call_trace *ag_trace_call(const ag_probe *p, const double *x) {
    static const ag_level_kind kind = {.name = "check", .apply = apply, .clear = clear};
    ag_ctx *ctx = p->subject.ctx;
    ag_tensor **in = ag_probe_inputs(p, x, p->out.count);
    ag_call_trace *trace = ag_level_begin(ctx, &kind, sizeof *trace);
    if (!trace) return NULL;
    trace->probe = p;
    trace->inputs = take(trace, p->wrt.count, sizeof *trace->inputs);
    trace->results = take(trace, p->out.count, sizeof *trace->results);
    for (int k = 0; k < p->wrt.count && !ctx->status; k++) {
        if (!(trace->inputs[k] = track(trace, in[p->wrt.at[k]]))) break;
        trace->inputs[k]->varies = true;
        in[p->wrt.at[k]] = trace->inputs[k]->named;
    }
    ag_tensor **out = in + p->in.count;
    ++*p->evaluations;
    ag_invoke(p->f, ctx, (ag_list){in, p->in.count}, out);
    for (int k = 0; k < p->out.count && !ctx->status; k++)
        if (ag_is_as_due(out[k], p->out.at[k])) trace->results[k] = traced(trace, out[k]);
    trace->level.ended = true;
    if (ctx->status) return ag_forgive(ctx), NULL;
    mark_what_matters(trace);
    return trace;
}

bool ag_stops_gradient(const ag_noted_step *t) {
    return !strcmp(t->step.op->name, "stop_gradient");
}

/* On a tape, each use of a tensor is a copy, whose gradient is that step's share. A result without
 * a derivative is watched, so that what it would have passed on is known. */
static void replay_step(ag_noted_step *t, ag_tape *tape) {
    const ag_step *step = &t->step;
    AG_TEMPORARY(step->ctx, ag_tensor *, out, step->outputs);
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = t->in[k]->replayed;
        bool taped = tape && x->level == &tape->level;
        /* A user's rule need not cover an operand that carries no derivative. */
        t->share[k] = !taped ? x : t->in[k]->varies || !step->op->label ? ag_copy(x) : x->value;
    }
    ag_step again = ag_step_on(step, t->share);
    if (!out || !ag_dispatch(&again, out)) return;
    for (int k = 0; k < step->outputs; k++)
        t->out[k]->replayed =
            tape && ag_is_floating(out[k]->dtype) ? ag_watch(tape, out[k]) : out[k];
}

static ag_tensor *gradient_of(ag_tape *tape, ag_tensor *x) {
    return x->level == &tape->level ? ag_found_gradient(tape, x) : NULL;
}

static void sweep(ag_call_trace *trace, ag_tape *tape, const double *w) {
    ag_ctx *ctx = trace->level.ctx;
    int results = trace->probe->out.count;
    AG_TEMPORARY(ctx, ag_tensor *, y, 2L * results);
    for (int k = 0; y && k < results; k++) {
        y[k] = trace->results[k]->replayed;
        y[results + k] = ag_unflatten(trace->probe->out.at[k], &w);
    }
    if (ctx->status || !ag_sweep(tape, "check", (ag_list){y, results}, y + results, false)) return;
    for (ag_noted *x = trace->newest; x; x = x->older)
        x->found[AG_PASS_REVERSE] = gradient_of(tape, x->replayed);
    for (ag_noted_step *t = trace->first; t; t = t->next)
        for (int k = 0; k < t->step.in.count; k++) t->share[k] = gradient_of(tape, t->share[k]);
}

/* Not by one amount for all elements, which a softmax would cancel, nor by enough to overflow. */
static ag_tensor *nudged(ag_tensor *x) {
    return ag_add(x, ag_affine(ag_atan(ag_real(x)), 0x1p-6, 0x1p-4));
}

bool ag_replay(ag_call_trace *trace, ag_pass pass, const double *seed) {
    ag_ctx *ctx = trace->level.ctx;
    ag_duals *duals = pass == AG_PASS_FORWARD ? ag_duals_begin(ctx) : NULL;
    ag_tape *tape = pass == AG_PASS_REVERSE ? ag_tape_begin(ctx) : NULL;
    for (ag_noted *x = trace->newest; x; x = x->older)
        x->replayed = x->plain, x->found[pass] = NULL;
    for (int k = 0; k < trace->probe->wrt.count && !ctx->status; k++) {
        ag_tensor **x = &trace->inputs[k]->replayed;
        ag_tensor *given = tape ? NULL : ag_unflatten(*x, &seed);
        *x = tape ? ag_watch(tape, *x) : duals ? ag_make_dual(duals, *x, given) : given;
    }
    for (ag_noted_step *t = trace->first; t && !ctx->status; t = t->next) {
        replay_step(t, tape);
        if (t->number < trace->nudged && ag_stops_gradient(t) && t->in[0]->varies)
            t->out[0]->replayed = nudged(t->out[0]->replayed);
    }
    if (tape && !ctx->status) sweep(trace, tape, seed);
    for (ag_noted *x = trace->newest; x && !tape && !ctx->status; x = x->older)
        x->found[pass] = duals ? x->replayed->partner : x->replayed;
    ag_duals_end(duals);
    bool done = !ctx->status;
    return ag_forgive(ctx) && done;
}

bool ag_is_remade(const ag_noted_step *t, int k) {
    const ag_noted_step *maker = t->in[k]->maker;
    return k > 0 && t->in[k]->drifts && !t->step.op->label && maker->step.op->run &&
           maker->step.in.count == 1 && maker->step.outputs == 1 && maker->in[0] == t->in[0];
}

typedef struct {
    ag_fn fn;
    const ag_noted_step *traced;
    bool expanded;
} step_fn;

static void invoke_step(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const step_fn *self = (step_fn *)f;
    AG_TEMPORARY(ctx, ag_tensor *, operand, in.count);
    for (int k = 0; operand && k < in.count; k++) {
        operand[k] = in.at[k];
        if (!ag_is_remade(self->traced, k)) continue;
        ag_step remake = ag_step_on(&self->traced->in[k]->maker->step, operand);
        ag_dispatch(&remake, &operand[k]);
    }
    ag_step again = ag_step_on(&self->traced->step, operand);
    if (self->expanded && !ctx->status)
        again.op->expand(&again, out);
    else
        ag_dispatch(&again, out);
}

ag_list ag_noted_list(ag_ctx *ctx, ag_noted *const *x, int count) {
    ag_tensor **named = ag_scratch(ctx, sizeof *named * (size_t)count);
    for (int k = 0; named && k < count; k++) named[k] = x[k]->named;
    return (ag_list){named, named ? count : 0};
}

bool ag_probe_step(ag_probe *p, const ag_noted_step *t, bool expanded, int64_t *evaluations) {
    static const ag_fn_kind kind = {.name = "check", .invoke = invoke_step};
    ag_ctx *ctx = t->step.ctx;
    int inputs = t->step.in.count, varied = 0;
    step_fn *self = ag_fn_new(ctx, &kind, sizeof *self, t->step.outputs, NULL, AG_NO_ATTR);
    int64_t *wrt = self ? ag_scratch(ctx, sizeof *wrt * (size_t)inputs) : NULL;
    if (!wrt) return false;
    self->traced = t;
    self->expanded = expanded;
    for (int k = 0; k < inputs; k++)
        if (t->in[k]->varies) wrt[varied++] = k;
    bool begun = ag_probe_begin(p, ctx, &self->fn, ag_noted_list(ctx, t->in, inputs),
                                (ag_ints){wrt, varied}, evaluations);
    p->subject.coarse = t->coarse;
    return begun;
}

bool ag_identical(ag_tensor *a, ag_tensor *b) {
    if (a == b || !ag_same_type(a->type, b->type)) return a == b;
    ag_ctx *ctx = a->ctx;
    size_t height = ctx->height, bytes = (size_t)(a->count * ag_dtype_size(a->dtype));
    const void *first = ag_data(a), *second = ag_data(b);
    bool same = !first || !second || !memcmp(first, second, bytes);
    ag_unwind(ctx, height, AG_EMPTY);
    return same;
}
