/* ag_check. It first compares the passes of the whole function (survey.c). It then checks the
 * user's rules one by one, and every op if some row has not passed (audit.c). If no op is wrong
 * and the rows still differ, it looks for the reason (explain.c). */
#include "check/blame.h"
#include "plan/compile.h"

#include <string.h>

static void blame_nondeterminism(const ag_probe *p, const ag_call_trace *trace, ag_report *report) {
    ag_parting parting = {AG_ALIKE, NULL, -1};
    for (int trial = 0; trial < 4 && parting.how == AG_ALIKE; trial++) {
        const ag_call_trace *other = ag_trace_call(p, p->subject.x);
        if (other) parting = ag_find_parting(trace, other, true);
    }
    if (!parting.step) return;
    ag_blame_step(report, parting.step, NULL);
    if (parting.how == AG_OTHER_CONSTANT)
        ag_put_text(report->detail, sizeof report->detail,
                    "its operand %d changes from call to call", parting.operand);
    ag_report inner;
    bool same = false;
    if (parting.how == AG_OTHER_RESULT && ag_look_inside(parting.step, &inner, &same) &&
        inner.cause == AG_NOT_DETERMINISTIC && inner.op.name[0]) {
        report->op = inner.op;
        memcpy(report->detail, inner.detail, sizeof inner.detail);
    }
}

/* Whether the function repeats, and each pass is finite. Differences need both. */
static bool is_sound(const ag_probe *p, ag_report *report) {
    ag_survey survey = {.report = report};
    ag_finding found;
    ag_pass pass = AG_PASS_VALUE;
    ag_compare_values(&p->subject, &found);
    ag_survey_add(&survey, p, pass, &found);
    while (!found.cause && ++pass <= AG_PASS_REVERSE)
        if (ag_find_non_finite(&p->subject, pass, &found)) ag_survey_add(&survey, p, pass, &found);
    ag_call_trace *trace = found.cause ? ag_trace_call(p, p->subject.x) : NULL;
    if (trace && found.cause == AG_NOT_FINITE) ag_blame_non_finite(trace, pass, &found, report);
    if (trace && found.cause == AG_NOT_DETERMINISTIC) blame_nondeterminism(p, trace, report);
    return !found.cause;
}

/* Gives the verdict to the rows of derivatives that were worse. */
static void conclude(ag_report *report, ag_verdict verdict, ag_cause cause) {
    report->verdict = verdict;
    report->cause = cause;
    if (!cause) report->entry = AG_NO_ENTRY;
    for (int k = AG_PASS_FORWARD; k <= AG_PASS_SECOND && verdict != AG_PASSED; k++)
        if (ag_gravity(report->rows[k].verdict) >= ag_gravity(AG_EXPLAINED))
            report->rows[k].verdict = verdict;
}

static bool blames_an_op(ag_call_trace *trace, ag_audit_kind kind, ag_audit *audit,
                         ag_report *report) {
    ag_audit_trace(trace, kind, audit);
    ag_row_merge(&report->rows[AG_PASS_OPS], audit->row);
    if (audit->row.verdict != AG_FAILED) return false;
    const ag_report *fault = &audit->fault;
    if (report->verdict != AG_FAILED || report->pass != fault->pass) report->entry = AG_NO_ENTRY;
    report->verdict = AG_FAILED;
    report->cause = fault->cause;
    report->pass = fault->pass;
    report->op = fault->op;
    memcpy(report->detail, fault->detail, sizeof fault->detail);
    return true;
}

static ag_cause blame_audited(const ag_noted_step *t, ag_report *report) {
    ag_report local;
    ag_audit_step(t, AG_AUDIT_OPS, &local);
    report->op = local.op;
    return local.cause;
}

/* Looks for an op that accounts for the mismatch without being wrong. */
static bool finds_good_reason(ag_call_trace *trace, const ag_audit *audit, ag_report *report) {
    ag_cause cause = ag_blame_roughness(trace, report);
    if (!cause && audit->first_singular) {
        blame_audited(audit->first_singular, report);
        cause = AG_HIDDEN_INFINITY;
    }
    /* Weighing sees first order only, and needs reverse mode. */
    bool unweighed =
        report->pass == AG_PASS_SECOND || report->rows[AG_PASS_REVERSE].verdict == AG_SKIPPED;
    const ag_noted_step *stop =
        !cause && unweighed && report->verdict == AG_FAILED && !audit->suspect
            ? ag_first_effective_stop(trace)
            : NULL;
    if (stop) {
        ag_blame_step(report, stop, NULL);
        cause = AG_STOPPED_GRADIENT;
    }
    if (!cause && audit->first_rough && (report->cause == AG_KINK || (unweighed && report->cause)))
        cause = blame_audited(audit->first_rough, report);
    const ag_noted_step *jump = !cause && report->cause == AG_KINK ? ag_first_jump(trace) : NULL;
    if (jump) {
        ag_blame_step(report, jump, NULL);
        cause = AG_KINK;
    }
    if (cause) conclude(report, AG_EXPLAINED, cause);
    return cause;
}

/* Whether all has passed but some input that is too weak to show. Most large models have one, and
 * it is no reason to doubt the library's own ops. */
static bool lacks_only_a_weak_input(const ag_report *report) {
    int undecided = 0;
    for (int k = 0; k < AG_PASS_COUNT; k++) undecided += report->rows[k].verdict == AG_UNDECIDED;
    return report->verdict == AG_UNDECIDED && undecided == 1 && report->entry.input.tensor >= 0;
}

/* Right ops make a right function, unless its C code computes with their values. */
static void weigh_c_code(const ag_call_trace *trace, const ag_audit *audit, ag_report *report) {
    ag_parting parting = ag_find_parting_nearby(trace);
    bool ops_pass = ag_gravity(audit->row.verdict) <= ag_gravity(AG_PASSED);
    bool weak = lacks_only_a_weak_input(report);
    if (parting.how == AG_ALIKE) {
        if (audit->suspect && report->verdict == AG_FAILED) {
            report->cause = blame_audited(audit->suspect, report);
            report->rows[AG_PASS_OPS].verdict = AG_FAILED;
        }
        if (ops_pass && report->verdict == AG_UNDECIDED) {
            conclude(report, AG_PASSED, AG_NO_CAUSE);
            ag_put_text(report->detail, sizeof report->detail,
                        "differences of the whole cannot tell, but %s",
                        weak ? "the weak inputs pass only through the library's ops and right rules"
                             : "each op is right by itself");
        }
        if (report->cause && report->rows[AG_PASS_OPS].verdict != AG_FAILED)
            conclude(report, AG_UNDECIDED, AG_NO_CAUSE);
        return;
    }
    if (parting.step && report->cause) ag_blame_step(report, parting.step, NULL);
    if (parting.how == AG_OTHER_OP || report->cause == AG_KINK)
        ag_put_text(report->detail, sizeof report->detail,
                    "the function's C code takes another branch right beside this point");
    else
        ag_put_text(report->detail, sizeof report->detail,
                    "%s is computed in C from a value that was read, and so has no derivative",
                    parting.step ? "an operand" : "a result");
}

/* A pass that is `broken` by an error needs no other explanation. */
static void diagnose(ag_call_trace *trace, bool broken, ag_report *report) {
    ag_audit audit;
    if (blames_an_op(trace, AG_AUDIT_RULES, &audit, report) || report->verdict == AG_PASSED ||
        (!lacks_only_a_weak_input(report) && blames_an_op(trace, AG_AUDIT_OPS, &audit, report)) ||
        broken)
        return;
    if (report->cause == AG_NOT_FINITE) {
        const ag_noted_step *t = audit.first_singular_curvature;
        bool slopes_pass = report->rows[AG_PASS_FORWARD].verdict == AG_PASSED;
        if (audit.first_singular && !(t && slopes_pass)) t = audit.first_singular;
        if (t) blame_audited(t, report);
        if (t && t == audit.first_singular && report->pass == AG_PASS_SECOND)
            conclude(report, AG_EXPLAINED, AG_HIDDEN_INFINITY);
    } else if (report->cause != AG_WRONG_TRANSPOSE && !finds_good_reason(trace, &audit, report)) {
        weigh_c_code(trace, &audit, report);
    }
}

/* The rows of the modes, with their diagnosis. Returns false if some pass gave an error. */
static bool examine_modes(ag_probe p, ag_report *report) {
    ag_ctx *ctx = p.subject.ctx;
    size_t height = ctx->height;
    ag_survey survey = {.report = report};
    ag_call_trace *trace = ag_trace_call(&p, p.subject.x);
    p.subject.single |= trace && trace->single;
    p.subject.coarse |= trace && trace->iterates;
    ag_survey_modes(&survey, &p);
    bool has_derivative = report->rows[AG_PASS_REVERSE].verdict != AG_SKIPPED ||
                          report->rows[AG_PASS_FORWARD].verdict != AG_UNDECIDED ||
                          !report->detail[0];
    if (trace && has_derivative) diagnose(trace, survey.broken, report);
    ag_unwind(ctx, height, AG_EMPTY);
    return !survey.broken;
}

/* The row of single precision or of plans, with the op at fault if it fails. */
static void examine_twin(ag_probe p, const ag_probe *wide, ag_report *report) {
    ag_report own;
    ag_report_reset(&own);
    ag_survey survey = {.report = &own};
    ag_pass pass = wide ? AG_PASS_SINGLE : AG_PASS_COMPILED;
    if (wide)
        ag_survey_single(&survey, &p, wide);
    else
        ag_survey_compiled(&survey, &p);
    report->rows[pass] = own.rows[pass];
    if (!report->detail[0] && !report->cause) memcpy(report->detail, own.detail, sizeof own.detail);
    if (ag_gravity(own.verdict) <= ag_gravity(report->verdict)) return;
    ag_audit audit;
    ag_call_trace *trace = own.verdict == AG_FAILED ? ag_trace_call(&p, p.subject.x) : NULL;
    bool named = trace && blames_an_op(trace, wide ? AG_AUDIT_OPS : AG_AUDIT_PLANS, &audit, &own);
    /* Where each op is right in single precision, the gap is their rounding. */
    if (wide && !named && !survey.broken) {
        report->rows[pass] =
            (ag_row){AG_PASSED, own.rows[pass].difference, own.rows[pass].difference};
        return;
    }
    ag_row_merge(&own.rows[AG_PASS_OPS], report->rows[AG_PASS_OPS]);
    memcpy(own.rows, report->rows, sizeof(ag_row) * AG_PASS_OPS);
    own.pass = pass;
    own.reverse_alone = report->reverse_alone;
    *report = own;
}

void ag_examine(const ag_probe *p, ag_report *report) {
    if (!is_sound(p, report)) return;
    ag_probe wide, own = *p;
    ag_report before = *report;
    bool widened = ag_probe_widen(&wide, p) && examine_modes(wide, report);
    if (widened) {
        examine_twin(own, &wide, report);
    } else {
        *report = before;
        examine_modes(own, report);
    }
    examine_twin(own, NULL, report);
}

static void blame_stale_plan(ag_report *report) {
    report->verdict = AG_FAILED;
    report->cause = AG_WRONG_PLAN;
    report->pass = AG_PASS_COMPILED;
    report->entry = AG_NO_ENTRY;
    report->op = (ag_culprit){.step = -1, .entry = AG_NO_ENTRY};
    report->rows[AG_PASS_COMPILED] = (ag_row){AG_FAILED, 0, 0};
    ag_put_text(report->detail, sizeof report->detail,
                "the plan is stale: a global, or data of unknown size behind `user`, has changed "
                "since it was recorded");
}

/* The inputs as plain tensors, or NULL if the call is refused. */
static ag_tensor **plain_inputs(ag_ctx *ctx, ag_fn *f, ag_list in, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "check"};
    if (!f) return ag_error(ctx, AG_ERROR_ARGUMENT, "check", AG_EMPTY, "the function is NULL");
    if (in.count < 1 || !in.at)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "check", AG_EMPTY, "there is no input");
    if (!ag_enter("check", in))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "check", AG_EMPTY, "the inputs are NULL");
    const ag_fn *checked = ag_transform_new(ctx, &kind, sizeof *f, 1, f, wrt);
    ag_tensor **x = checked ? ag_primal_inputs(checked, ctx, in, 0) : NULL;
    for (int k = 0; x && k < in.count; k++)
        if ((x[k] = ag_current(x[k]))->level || !ag_runs_eagerly(ctx))
            return ag_error(ctx, AG_ERROR_STATE, "check", AG_LIST(x[k]),
                            "it cannot run inside a transform, or on a tracked tensor");
    for (int k = 0; x && k < wrt.count; k++)
        if (!ag_is_floating(x[wrt.at[k]]->dtype))
            return ag_error(ctx, AG_ERROR_TYPE, "check", AG_LIST(x[wrt.at[k]]),
                            "input %d is to vary, but only floating tensors have derivatives",
                            (int)wrt.at[k]);
    return x;
}

ag_code ag_check(ag_fn *f, ag_ints wrt, ag_list in, ag_report *report) {
    ag_ctx *ctx = ag_context_of_call(f, in, (ag_slots){0});
    if (report) *report = (ag_report){0};
    if (!ctx) return AG_ERROR_ARGUMENT;
    AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
    if (!report) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "check", AG_EMPTY, "the report is NULL");
        return ctx->status;
    }
    size_t height = ctx->height;
    int64_t evaluations = 0;
    ag_report_reset(report);
    ag_tensor **x = plain_inputs(ctx, f, in, wrt);
    bool stale = x && ag_has_stale_plan(f, ctx, (ag_list){x, in.count});
    f = ag_uncompiled(f);
    ag_probe p;
    if (x && ag_probe_begin(&p, ctx, f, (ag_list){x, in.count}, wrt, &evaluations))
        ag_examine(&p, report);
    if (stale && report->verdict != AG_FAILED) blame_stale_plan(report);
    report->evaluations = evaluations;
    ag_unwind(ctx, height, AG_EMPTY);
    return ag_report_end(report, ctx);
}
