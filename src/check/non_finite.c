/* Following a NaN or inf against the flow of its pass. One that something masks is never met. */
#include "check/blame.h"
#include "ops/rules.h"

typedef struct {
    const ag_noted *tensor;
    int64_t flat;
} place;

/* A flat element of `x` that is not finite, or -1. If the step works element by element, only the
 * one that lines up with element `at` of `model` will do. */
static int64_t find(const ag_noted_step *t, ag_tensor *x, const ag_tensor *model, int64_t at) {
    if (!x || !ag_flat_count(x)) return -1;
    bool aligned = ag_is_elementwise(t->step.op) && ag_same_shape(x->type, model->type);
    int64_t width = ag_flat_count(x) / x->count, index = at >> ag_is_complex(model->dtype);
    int64_t k = aligned ? index * width : 0, end = aligned ? k + width : ag_flat_count(x);
    ag_ctx *ctx = x->ctx;
    size_t height = ctx->height;
    const double *flat = ag_flatten(x);
    while (flat && k < end && isfinite(flat[k])) k++;
    ag_unwind(ctx, height, AG_EMPTY);
    return flat && k < end ? k : -1;
}

static place first_place(ag_noted *const *x, int64_t flat) {
    for (; flat >= ag_flat_count((*x)->plain); x++) flat -= ag_flat_count((*x)->plain);
    return (place){*x, flat};
}

static const ag_noted_step *follow_operands(ag_call_trace *trace, ag_pass pass, int64_t flat,
                                            ag_report *report) {
    place at = first_place(trace->results, flat);
    const ag_noted_step *t = at.tensor->maker;
    for (int k = 0; t && k < t->step.in.count;) {
        const ag_noted *x = t->in[k++];
        ag_tensor *seen = pass == AG_PASS_VALUE ? x->plain : x->found[pass];
        int64_t found = x->maker ? find(t, seen, at.tensor->plain, at.flat) : -1;
        if (found >= 0) at = (place){x, found}, t = x->maker, k = 0;
    }
    for (int k = 0; t && k < t->step.outputs; k++)
        if (t->out[k] == at.tensor) ag_blame_element(report, t, true, k, at.flat);
    return t;
}

static const ag_noted_step *follow_uses(ag_call_trace *trace, int64_t flat, ag_report *report) {
    place at = first_place(trace->inputs, flat);
    for (const ag_noted_step *t = trace->first; t; t = t->next)
        for (int k = 0; k < t->step.in.count; k++) {
            const ag_tensor *x = at.tensor->plain;
            int64_t own = t->in[k] == at.tensor ? find(t, t->share[k], x, at.flat) : -1, later = -1;
            if (own < 0) continue;
            for (int r = 0; r < t->step.outputs && later < 0; r++)
                if ((later = find(t, t->out[r]->found[AG_PASS_REVERSE], x, own)) >= 0)
                    at = (place){t->out[r], later};
            if (later < 0) return ag_blame_element(report, t, false, k, own), t;
        }
    /* The terms were finite, and their sum is not. */
    if (at.tensor->maker) ag_blame_step(report, at.tensor->maker, NULL);
    return NULL;
}

void ag_blame_non_finite(ag_call_trace *trace, ag_pass pass, const ag_finding *finding,
                         ag_report *report) {
    const ag_subject *s = &trace->probe->subject;
    if (pass != AG_PASS_VALUE) {
        const double *seed =
            pass == AG_PASS_FORWARD ? ag_relative_direction(s) : ag_weights(s, NULL);
        if (!seed || !ag_replay(trace, pass, seed)) return;
    }
    const ag_noted_step *t = pass == AG_PASS_REVERSE
                                 ? follow_uses(trace, finding->input, report)
                                 : follow_operands(trace, pass, finding->output, report);
    ag_report inner;
    bool same = false;
    if (t && ag_look_inside(t, &inner, &same) && inner.cause == AG_NOT_FINITE &&
        inner.pass == pass && inner.op.name[0])
        report->op = inner.op;
}
