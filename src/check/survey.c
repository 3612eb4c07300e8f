/* Runs each comparison of a report on one function, and adds what it finds to its row. */
#include "check/survey.h"

#include "check/solver_error.h"

void ag_survey_add(ag_survey *survey, const ag_probe *p, ag_pass pass, const ag_finding *finding) {
    survey->broken |= finding->by_error && finding->row.verdict == AG_FAILED;
    if (ag_report_add(survey->report, pass, finding))
        survey->report->entry = ag_describe(p, finding, survey->of_op);
}

static ag_effort effort(const ag_survey *survey, bool thorough) {
    return (ag_effort){thorough, survey->of_op ? AG_FAILED : AG_EXPLAINED, !survey->of_library_op};
}

/* A comparison on the probe of a first derivative. It makes up to two findings. */
typedef void second_order_test(const ag_survey *survey, ag_probe *derived, bool narrows,
                               ag_finding *found);

static bool has_huge_input(const ag_subject *s) {
    for (int64_t j = 0; j < s->n; j++)
        if (ag_is_huge(s, s->x[j])) return true;
    return false;
}

static bool is_wrong(const ag_finding *found) {
    return found->cause == AG_WRONG_SLOPE || found->cause == AG_WRONG_TRANSPOSE;
}

/* The curvature of log at 1e200 underflows, though times a step of that size it would show. So a
 * fault counts only if it stays when the huge inputs are held still. */
static void rule_out_underflow(const ag_subject *s, ag_effort how, ag_finding *found) {
    ag_subject_copy held = ag_copy_subject(s);
    ag_finding again[2];
    held.subject.holds_huge = true;
    ag_compare_modes(&held.subject, how, again, again + 1);
    for (int k = 0; k < 2; k++)
        if (is_wrong(&again[k]))
            found[k] = again[k];
        else if (is_wrong(&found[k]))
            ag_finding_reset(&found[k], AG_UNDECIDED, AG_NO_CAUSE);
}

/* Second order is first order of the gradients, and of the tangents. */
static void compare_second_modes(const ag_survey *survey, ag_probe *derived, bool narrows,
                                 ag_finding *found) {
    /* The user's rules are checked strictly, one by one. */
    derived->subject.lenient = !survey->of_op;
    ag_effort how = narrows ? effort(survey, false) : (ag_effort){.narrows = AG_SKIPPED};
    ag_compare_modes(&derived->subject, how, found, found + 1);
    if ((is_wrong(found) || is_wrong(found + 1)) && has_huge_input(&derived->subject))
        rule_out_underflow(&derived->subject, how, found);
    for (int k = 0; k < 2; k++) {
        if (is_wrong(&found[k])) found[k].cause = AG_WRONG_SECOND_ORDER;
        /* A right rule can have infinite curvature, as x^1.5 has at 0. */
        if (found[k].cause == AG_NOT_FINITE && isinf(found[k].claimed))
            found[k].row.verdict = AG_EXPLAINED;
    }
}

static void compare_second_plan(const ag_survey *survey, ag_probe *derived, bool narrows,
                                ag_finding *found) {
    (void)survey, (void)narrows;
    ag_probe compiled = ag_probe_compiled(derived);
    ag_compare_twins(&derived->subject, &compiled.subject, AG_PASS_FORWARD, AG_WRONG_PLAN, found);
    ag_finding_reset(found + 1, AG_SKIPPED, AG_NO_CAUSE);
}

/* A derivative is probed under random seeds, so the numbers of its finding are a weighted sum of
 * second derivatives. This bisects the seeds, and replaces the probe and the finding by those of
 * the one seed that shows the same cause. If none does, the finding loses its numbers. */
static void isolate_seed(const ag_survey *survey, second_order_test *test, int which,
                         ag_probe *derived, ag_finding *finding) {
    const ag_probe *p = derived->parent;
    ag_ctx *ctx = p->subject.ctx;
    ag_probe part;
    ag_finding found[2];
    for (int64_t begin = 0, end = derived->subject.n - p->subject.n; begin < end;) {
        size_t height = ctx->height;
        bool last = end - begin == 1;
        int64_t middle = last ? end : begin + (end - begin) / 2;
        if (!ag_probe_part_of_derivative(&part, p, derived->pass, begin, middle)) break;
        test(survey, &part, last, found);
        bool shows = found[which].cause == finding->cause &&
                     found[which].row.verdict == finding->row.verdict;
        if (last && (shows || ag_is_put_down_to_solver(&found[which]))) {
            *derived = part, *finding = found[which];
            return;
        }
        *(shows ? &end : &begin) = middle;
        ag_unwind(ctx, height, AG_EMPTY);
    }
    finding->claimed = finding->expected = finding->left = NAN;
}

static void survey_second(ag_survey *survey, const ag_probe *p, ag_pass first, ag_pass row,
                          second_order_test *test) {
    ag_ctx *ctx = p->subject.ctx;
    size_t height = ctx->height;
    ag_probe derived;
    ag_finding found[2];
    if (ag_probe_derivative(&derived, p, first)) {
        test(survey, &derived, true, found);
        for (int k = 0; k < 2; k++) {
            ag_probe shown = derived;
            /* A slope in a seed is a first derivative, which has no weight. */
            bool weighted = !isnan(found[k].expected) && found[k].input < p->subject.n;
            if (weighted && ag_gravity(found[k].row.verdict) > ag_gravity(survey->report->verdict))
                isolate_seed(survey, test, k, &shown, &found[k]);
            ag_survey_add(survey, &shown, row, &found[k]);
        }
    }
    ag_forgive(ctx);
    ag_unwind(ctx, height, AG_EMPTY);
}

void ag_survey_modes(ag_survey *survey, const ag_probe *p) {
    ag_report *report = survey->report;
    ag_finding forward, reverse;
    ag_compare_modes(&p->subject, effort(survey, true), &forward, &reverse);
    if (forward.row.verdict == AG_SKIPPED && reverse.row.verdict == AG_SKIPPED)
        forward.row.verdict = AG_UNDECIDED;
    ag_survey_add(survey, p, AG_PASS_FORWARD, &forward);
    ag_survey_add(survey, p, AG_PASS_REVERSE, &reverse);
    /* At a kink the gradient jumps. An op's other elements can still show a wrong curvature. */
    for (ag_pass first = AG_PASS_REVERSE; first >= AG_PASS_FORWARD; first--)
        if (report->verdict != AG_FAILED && (survey->of_op || report->verdict != AG_EXPLAINED))
            survey_second(survey, p, first, AG_PASS_SECOND, compare_second_modes);
}

void ag_survey_compiled(ag_survey *survey, const ag_probe *p) {
    ag_ctx *ctx = p->subject.ctx;
    size_t height = ctx->height;
    ag_probe compiled = ag_probe_compiled(p);
    ag_finding found;
    for (ag_pass pass = AG_PASS_VALUE; pass <= AG_PASS_REVERSE; pass++) {
        ag_compare_twins(&p->subject, &compiled.subject, pass, AG_WRONG_PLAN, &found);
        ag_survey_add(survey, p, AG_PASS_COMPILED, &found);
    }
    if (found.row.verdict == AG_PASSED)
        survey_second(survey, p, AG_PASS_REVERSE, AG_PASS_COMPILED, compare_second_plan);
    ag_forgive(ctx);
    ag_unwind(ctx, height, AG_EMPTY);
}

void ag_survey_single(ag_survey *survey, const ag_probe *single, const ag_probe *wide) {
    for (ag_pass pass = AG_PASS_FORWARD; pass <= AG_PASS_REVERSE; pass++) {
        ag_finding found;
        ag_compare_twins(&wide->subject, &single->subject, pass,
                         pass == AG_PASS_FORWARD ? AG_WRONG_SLOPE : AG_WRONG_TRANSPOSE, &found);
        /* However large, a gap that does not come back is the rounding of single precision. */
        if (found.row.verdict == AG_UNDECIDED) found.row.verdict = AG_PASSED;
        ag_survey_add(survey, single, AG_PASS_SINGLE, &found);
    }
}

static ag_verdict same_passes(const ag_probe *a, const ag_probe *b) {
    ag_verdict forward = ag_same_pass(&a->subject, &b->subject, AG_PASS_FORWARD);
    ag_verdict reverse = ag_same_pass(&a->subject, &b->subject, AG_PASS_REVERSE);
    return ag_gravity(forward) > ag_gravity(reverse) ? forward : reverse;
}

bool ag_same_derivatives(const ag_probe *a, const ag_probe *b) {
    ag_ctx *ctx = a->subject.ctx;
    size_t height = ctx->height;
    ag_verdict first_order = same_passes(a, b);
    bool same = first_order != AG_FAILED && first_order != AG_SKIPPED;
    for (ag_pass first = AG_PASS_FORWARD; same && first <= AG_PASS_REVERSE; first++) {
        ag_probe of_a, of_b;
        if (ag_probe_derivative(&of_a, a, first) && ag_probe_derivative(&of_b, b, first))
            same = same_passes(&of_a, &of_b) != AG_FAILED;
        ag_forgive(ctx);
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return same;
}
