/* Each step by itself, on the operands that it had. A fault is then not diluted by other terms. */
#include "check/blame.h"
#include "ops/roots.h"

#include <ambigrad/ambigrad.h>

/* Whether the operands may line up with the result, as those of a user's rule often do. */
static bool may_line_up(const ag_op *op) { return ag_is_elementwise(op) || op->label || !op->push; }

void ag_blame_step(ag_report *report, const ag_noted_step *t, const ag_entry *entry) {
    ag_culprit *op = &report->op;
    *op = (ag_culprit){.step = t->number, .entry = entry ? *entry : AG_NO_ENTRY};
    ag_put_text(op->name, sizeof op->name, "%s", ag_step_name(&t->step));
    for (int k = t->step.outputs - 1; k >= 0; k--)
        if (t->out[k]->named->name)
            ag_put_text(op->result, sizeof op->result, "%s", t->out[k]->named->name);
    /* The operands are shown at the element of the input if that is known, else of the output. */
    const ag_element *in = &op->entry.input, *out = &op->entry.output;
    const ag_tensor *result = t->out[0]->plain;
    int64_t at = out->tensor == 0 && out->index < result->count ? out->index : -1;
    if (in->tensor >= 0 && in->tensor < t->step.in.count && in->index < result->count &&
        ag_same_shape(t->step.in.at[in->tensor]->type, result->type))
        at = in->index;
    if (result->count == 1) at = 0;
    ag_report_operands(op, ag_noted_list(t->step.ctx, t->in, t->step.in.count),
                       at >= 0 && may_line_up(t->step.op) ? result : NULL, at);
}

void ag_blame_element(ag_report *report, const ag_noted_step *t, bool of_result, int k,
                      int64_t flat) {
    ag_entry entry = AG_NO_ENTRY;
    if (flat >= 0 && of_result)
        entry.output = ag_checked_element("", "result", k, t->out[k]->named, flat);
    if (flat >= 0 && !of_result)
        entry.input = ag_checked_element("", "operand", k, t->in[k]->named, flat);
    ag_blame_step(report, t, &entry);
}

/* False for a body that only calls C code, of which there is no more to say than of its step. */
static bool is_written_in_ops(const ag_probe *body) {
    ag_ctx *ctx = body->subject.ctx;
    size_t height = ctx->height;
    const ag_call_trace *trace = ag_trace_call(body, body->subject.x);
    bool found = false;
    for (const ag_noted_step *t = trace ? trace->first : NULL; t; t = t->next)
        found = found || ag_stops_gradient(t);
    for (int k = 0; trace && k < body->out.count; k++) found = found || trace->results[k]->varies;
    ag_unwind(ctx, height, AG_EMPTY);
    return found;
}

bool ag_look_inside(const ag_noted_step *t, ag_report *inner, bool *same) {
    ag_ctx *ctx = t->step.ctx;
    if (!t->step.payload || !t->step.op->expand) return false;
    size_t height = ctx->height;
    int64_t evaluations = 0;
    ag_probe whole, expanded;
    ag_report_reset(inner);
    if (ag_probe_step(&expanded, t, true, &evaluations) && is_written_in_ops(&expanded))
        ag_examine(&expanded, inner);
    bool examined = ag_forgive(ctx) && inner->rows[AG_PASS_VALUE].verdict != AG_SKIPPED;
    *same = examined && ag_probe_step(&whole, t, false, &evaluations) &&
            ag_same_derivatives(&expanded, &whole);
    if (t->step.op->label)
        ag_put_text(inner->op.inside, sizeof inner->op.inside, "%s", ag_step_name(&t->step));
    ag_unwind(ctx, height, AG_EMPTY);
    return ag_forgive(ctx) && examined;
}

/* Whether the step inverts a matrix at the cost of half of the digits. Its value is then no measure
 * for its slope. */
static bool is_ill_conditioned(const ag_noted_step *t, const ag_subject *s) {
    if (!ag_is_remade(t, t->step.in.count - 1)) return false;
    ag_tensor *a = t->step.in.at[0];
    const double *entries = ag_flatten(a);
    ag_tensor *inverse = ag_solve(a, ag_eye(s->ctx, a->dtype, ag_size(a, -1)));
    double size = ag_item(ag_max(ag_abs(inverse), AG_ALL_AXES));
    return entries && !(size * ag_largest(entries, a->count) * ag_half_precision(s) < 1);
}

/* Whether one of a library op's several results has no derivative. Another may then have one along
 * each line and yet no gradient, as a repeated eigenvalue does, which no difference shows. */
static bool has_singular_result(const ag_noted_step *t, const ag_subject *s) {
    if (t->step.outputs < 2 || t->step.op->label) return false;
    double *v = ag_doubles(s->ctx, s->n), *slope = ag_doubles(s->ctx, s->m);
    for (int64_t j = 0; v && j < s->n; j++) v[j] = sin((double)j + 1);
    return v && slope && s->forward(s, s->x, v, slope) && !isfinite(ag_dot(slope, slope, s->m));
}

/* They carry the user's names. A body that is no pure function may have changed their shapes. */
static void take_traced_results(ag_probe *p, const ag_noted_step *t) {
    ag_list traced = ag_noted_list(t->step.ctx, t->out, t->step.outputs);
    for (int k = 0; k < traced.count; k++)
        if (!ag_same_type(traced.at[k]->type, p->out.at[k]->type)) return;
    p->out = traced;
}

void ag_audit_step(const ag_noted_step *t, ag_audit_kind kind, ag_report *local) {
    ag_ctx *ctx = t->step.ctx;
    size_t height = ctx->height;
    ag_probe p;
    ag_report_reset(local);
    if (ag_probe_step(&p, t, false, &local->evaluations)) {
        take_traced_results(&p, t);
        ag_survey survey = {local, .of_op = true, .of_library_op = !t->step.op->label};
        if (!ctx->status)
            (kind == AG_AUDIT_PLANS ? ag_survey_compiled : ag_survey_modes)(&survey, &p);
        if (local->verdict == AG_FAILED &&
            (is_ill_conditioned(t, &p.subject) ||
             (local->cause == AG_WRONG_SLOPE && has_singular_result(t, &p.subject)))) {
            ag_report_reset(local);
            local->verdict = AG_UNDECIDED;
        }
    } else {
        local->verdict = AG_UNDECIDED;
    }
    ag_report inner;
    bool same = false;
    if (ag_forgive(ctx) && ag_gravity(local->verdict) > ag_gravity(AG_PASSED)) {
        ag_blame_step(local, t, &local->entry);
        /* A rule that is the derivative of its body is as right as the ops of that body. */
        if (ag_look_inside(t, &inner, &same) && same && (inner.op.name[0] || !inner.cause))
            *local = inner;
    }
    ag_unwind(ctx, height, AG_EMPTY);
}

static bool needs_audit(const ag_noted_step *t, ag_audit_kind kind) {
    if (t->step.op == &ag_as_radicand_op) return false; /* its operands cannot move apart */
    bool reaches = false;
    for (int k = 0; k < t->step.outputs; k++) reaches |= t->out[k]->varies && t->out[k]->matters;
    return reaches && (kind != AG_AUDIT_RULES || t->step.op->label);
}

/* A rule may take a matrix for its derivative, and that matrix's factors for its value. Moving the
 * one without the other proves nothing about its slope. */
static bool leans_on_operand(const ag_noted_step *t, const ag_report *local) {
    bool drifts = false;
    for (int k = 0; k < t->step.in.count; k++)
        drifts = drifts || (t->in[k]->drifts && !ag_is_remade(t, k));
    const ag_op *op = t->step.op;
    return drifts && (op->label || op->family == AG_OPAQUE || op->family == AG_FACTORISATION) &&
           !local->op.inside[0] && !local->detail[0] &&
           (local->cause == AG_WRONG_SLOPE || local->cause == AG_WRONG_SECOND_ORDER);
}

static void note_first(const ag_noted_step **first, const ag_noted_step *t) {
    if (!*first) *first = t;
}

void ag_audit_trace(ag_call_trace *trace, ag_audit_kind kind, ag_audit *audit) {
    audit->row = (ag_row){AG_SKIPPED, 0, 0};
    audit->suspect = audit->first_rough = audit->first_singular = audit->first_singular_curvature =
        NULL;
    ag_report *local = &audit->fault;
    for (ag_noted_step *t = trace->first; t && !trace->level.ctx->status; t = t->next) {
        if (!needs_audit(t, kind)) continue;
        ag_audit_step(t, kind, local);
        /* A kink or an infinite slope of one op is no fault: what follows may well cancel it. */
        if (local->cause == AG_NOT_FINITE && local->pass == AG_PASS_SECOND) {
            note_first(&audit->first_singular_curvature, t);
        } else if (local->cause == AG_NOT_FINITE || local->cause == AG_HIDDEN_INFINITY) {
            note_first(&audit->first_singular, t);
        } else if (local->verdict == AG_EXPLAINED) {
            note_first(&audit->first_rough, t);
            t->rough = true;
        } else if (local->verdict == AG_FAILED && leans_on_operand(t, local)) {
            if (t->step.op->label) note_first(&audit->suspect, t);
            local->verdict = kind == AG_AUDIT_RULES ? AG_PASSED : AG_UNDECIDED;
        } else if (local->verdict == AG_FAILED) {
            audit->row = local->rows[local->pass];
            audit->row.verdict = AG_FAILED;
            return;
        } else {
            for (int k = 0; k < AG_PASS_COUNT; k++)
                if (local->rows[k].verdict == local->verdict)
                    ag_row_merge(&audit->row, local->rows[k]);
        }
        ag_row_merge(&audit->row,
                     (ag_row){local->verdict == AG_UNDECIDED ? AG_UNDECIDED : AG_PASSED, 0, 0});
    }
}
