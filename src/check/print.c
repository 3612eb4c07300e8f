/* A report as a table, followed by the diagnosis. */
#include "core/plain_locale.h"

#include <ambigrad/check.h>

#include <math.h>

static const char *const verdicts[] = {"undecided", "passed", "explained", "FAILED", "skipped"};

static const char *const causes[] = {
    [AG_WRONG_SLOPE] = "a wrong slope",
    [AG_WRONG_TRANSPOSE] = "a wrong transpose",
    [AG_WRONG_SECOND_ORDER] = "a wrong second derivative",
    [AG_WRONG_PLAN] = "a plan that differs from the eager call",
    [AG_KINK] = "a kink, tie or jump at this point",
    [AG_HIDDEN_INFINITY] = "a zero hid an infinite slope",
    [AG_STOPPED_GRADIENT] = "a deliberate stop_gradient",
    [AG_NOT_DETERMINISTIC] = "the function is not deterministic",
    [AG_NOT_FINITE] = "a NaN or inf",
};

static const char *const passes[] = {"the value",    "forward mode",     "reverse mode",
                                     "second order", "single precision", "the compiled function",
                                     "one op"};

static const char *row_title(const ag_report *report, int row) {
    static const char *const titles[] = {
        "value, repeated", "forward vs differences", "reverse vs forward",
        "second order",    "single vs double",       "compiled vs eager",
        "op by op"};
    if (report->by_hand && row != AG_PASS_VALUE) return "by hand vs differences";
    return row == AG_PASS_REVERSE && report->reverse_alone ? "reverse vs differences" : titles[row];
}

static void print_rows(FILE *stream, const ag_report *report) {
    fprintf(stream, "  %-24s %-10s %10s %10s\n", "comparison", "verdict", "difference",
            "tolerance");
    for (int k = 0; k < AG_PASS_COUNT; k++) {
        const ag_row *row = &report->rows[k];
        bool optional = report->by_hand || k == AG_PASS_SINGLE || k == AG_PASS_OPS;
        if (row->verdict == AG_SKIPPED && optional) continue;
        fprintf(stream, "  %-24s ", row_title(report, k));
        if (row->tolerance == 0)
            fprintf(stream, "%s\n", verdicts[row->verdict]);
        else
            fprintf(stream, "%-10s %10.1e %10.1e\n", verdicts[row->verdict], row->difference,
                    row->tolerance);
    }
}

static void print_entry(FILE *stream, const char *title, const ag_entry *entry, ag_cause cause) {
    const char *input = entry->input.text, *output = entry->output.text;
    if (!input[0] && !output[0]) return;
    fprintf(stream, "  %-9s ", title);
    if (input[0] && output[0])
        fprintf(stream, "the slope of %s in %s", output, input);
    else
        fprintf(stream, "%s%s", input[0] ? "the gradient of " : "", input[0] ? input : output);
    if (!isnan(entry->left))
        fprintf(stream, " is given as %.8g; it is %.8g to the left and %.8g to the right",
                entry->claimed, entry->left + 0.0, entry->expected + 0.0);
    else if (!isnan(entry->expected))
        fprintf(stream, " is given as %.8g, %s %.8g", entry->claimed,
                cause == AG_NOT_DETERMINISTIC ? "and before as" : "but is", entry->expected + 0.0);
    else if (isinf(entry->claimed))
        fprintf(stream, " is %g", entry->claimed);
    fputc('\n', stream);
}

static void print_op(FILE *stream, const ag_report *report) {
    const ag_culprit *op = &report->op;
    fprintf(stream, "  %-9s %s, step %lld", "op", op->name, (long long)op->step);
    if (op->inside[0]) fprintf(stream, " inside %s", op->inside);
    if (op->result[0]) fprintf(stream, ", which makes \"%s\"", op->result);
    fputc('\n', stream);
    for (int k = 0; k < op->operand_count; k++)
        fprintf(stream, "  %-9s %s\n", k ? "" : "operands", op->operands[k]);
    print_entry(stream, "in the op", &op->entry, report->cause);
}

static bool is_well_formed(const ag_report *report) {
    bool fine = (unsigned)report->verdict <= AG_SKIPPED &&
                (unsigned)report->cause <= AG_NOT_FINITE &&
                (unsigned)report->pass < AG_PASS_COUNT &&
                (unsigned)report->op.operand_count <= AG_REPORTED_OPERANDS;
    for (int k = 0; k < AG_PASS_COUNT; k++)
        fine = fine && (unsigned)report->rows[k].verdict <= AG_SKIPPED;
    return fine;
}

ag_code ag_print_report(FILE *stream, const ag_report *report) {
    if (!stream || !report || !is_well_formed(report)) return AG_ERROR_ARGUMENT;
    AG_IN_PLAIN_LOCALE;
    fprintf(stream, "Derivative check: %s", verdicts[report->verdict]);
    if (report->cause) fprintf(stream, ", %s", causes[report->cause]);
    if (report->cause && report->cause != AG_NOT_DETERMINISTIC && !report->by_hand)
        fprintf(stream, " (in %s)", passes[report->pass]);
    if (report->verdict == AG_UNDECIDED && report->evaluations)
        fputs(", since differences cannot tell", stream);
    fputc('\n', stream);
    if (report->evaluations) print_rows(stream, report);
    if (report->op.name[0]) print_op(stream, report);
    if (report->cause)
        print_entry(stream, report->op.name[0] ? "overall" : "where", &report->entry,
                    report->cause);
    else if (report->verdict == AG_UNDECIDED && report->entry.input.text[0])
        fprintf(stream, "  %-9s a slope in %s is too weak to show\n", "where",
                report->entry.input.text);
    if (report->detail[0]) fprintf(stream, "  %-9s %s\n", "note", report->detail);
    return fflush(stream) || ferror(stream) ? AG_ERROR_EXTERNAL : AG_OK;
}
