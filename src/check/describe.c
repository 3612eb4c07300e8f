/* Fills a report: merges findings into its rows, and names elements and operands as a user would.
 */
#include "check/describe.h"

#include "core/plain_locale.h"
#include "kernels/elementwise.h"

#include <stdarg.h>
#include <string.h>

void ag_put_text(char *text, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(text, capacity, format, arguments);
    va_end(arguments);
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f) *c = '?';
    if (length < capacity) return;
    /* The last character of UTF-8 may have lost its end. */
    size_t end = capacity - 1;
    while (end > 0 && (text[end - 1] & 0xc0) == 0x80) end--;
    if (end > 0 && text[end - 1] & 0x80) text[end - 1] = 0;
}

ag_entry ag_entry_of(const ag_finding *finding) {
    return (ag_entry){
        {-1, -1, ""}, {-1, -1, ""}, finding->claimed, finding->expected, finding->left};
}

void ag_report_reset(ag_report *report) {
    *report = (ag_report){AG_SKIPPED, .entry = AG_NO_ENTRY, .op.step = -1};
    report->op.entry = report->entry;
    for (int k = 0; k < AG_PASS_COUNT; k++) report->rows[k].verdict = AG_SKIPPED;
}

bool ag_report_add(ag_report *report, ag_pass pass, const ag_finding *finding) {
    bool gravest = ag_gravity(finding->row.verdict) > ag_gravity(report->verdict);
    ag_row_merge(&report->rows[pass], finding->row);
    if (pass == AG_PASS_REVERSE) report->reverse_alone = finding->alone;
    bool decisive = gravest && (finding->cause || finding->detail[0]);
    if (decisive || (!finding->cause && !report->detail[0] && !report->cause))
        ag_put_text(report->detail, sizeof report->detail, "%s", finding->detail);
    if (!gravest) return false;
    report->verdict = finding->row.verdict;
    report->cause = finding->cause;
    report->pass = pass;
    return report->verdict != AG_PASSED;
}

ag_code ag_report_end(ag_report *report, const ag_ctx *ctx) {
    if (ag_status(ctx)) {
        ag_report_reset(report);
        ag_put_text(report->detail, sizeof report->detail, "%s", ag_message(ctx));
    }
    if (report->verdict == AG_SKIPPED) report->verdict = AG_UNDECIDED;
    if (report->verdict == AG_PASSED) report->pass = AG_PASS_VALUE;
    return ag_status(ctx);
}

static ag_text title(const char *role, int k, const ag_tensor *x) {
    ag_text out;
    char name[64];
    if (ag_name_of(x)) {
        ag_put_text(name, sizeof name, "%s", ag_name_of(x));
        snprintf(out.text, sizeof out.text, "\"%s\"", name);
    } else {
        snprintf(out.text, sizeof out.text, "%s %d", role, k);
    }
    return out;
}

static void coordinates(ag_type type, int64_t index, int64_t *at) {
    for (int d = type.rank - 1; d >= 0; index /= type.shape[d--]) at[d] = index % type.shape[d];
}

ag_element ag_checked_element(const char *prefix, const char *role, int k, const ag_tensor *x,
                              int64_t flat) {
    bool is_complex = ag_is_complex(x->dtype);
    ag_element element = {k, flat >> is_complex, ""};
    int64_t at[AG_RANK_CAPACITY];
    coordinates(x->type, element.index, at);
    const char *part = flat % 2 ? " (imaginary part)" : " (real part)";
    ag_put_text(element.text, sizeof element.text, "%s%s%s%s%s", prefix, title(role, k, x).text,
                x->rank && !ag_name_of(x) ? " at " : "",
                x->rank ? ag_ints_text((ag_ints){at, x->rank}).text : "", is_complex ? part : "");
    return element;
}

/* The position in `list` of the tensor that holds `*flat`, which becomes relative to that. `order`
 * lists the positions that are laid out, or is NULL for all. */
static int holder(ag_list list, const int64_t *order, int64_t *flat) {
    for (int k = 0;; k++) {
        int position = order ? (int)order[k] : k;
        if (*flat < ag_flat_count(list.at[position])) return position;
        *flat -= ag_flat_count(list.at[position]);
    }
}

/* Adds which of several results a gradient is of, or along which of several inputs a tangent is. */
static void name_unit_seed(const ag_probe *p, const char *role, ag_element *derivative) {
    const ag_probe *own = p->parent;
    bool of_gradient = p->pass == AG_PASS_REVERSE;
    int64_t flat = p->unit_seed;
    if (flat < 0 || p->subject.n - own->subject.n == 1) return;
    ag_list list = of_gradient ? own->out : own->in;
    int k = holder(list, of_gradient ? NULL : own->wrt.at, &flat);
    ag_element seed = ag_checked_element("", of_gradient ? "result" : role, k, list.at[k], flat);
    size_t used = strlen(derivative->text);
    ag_put_text(derivative->text + used, sizeof derivative->text - used, " (%s %s)",
                of_gradient ? "for" : "along", seed.text);
}

ag_entry ag_describe(const ag_probe *p, const ag_finding *finding, bool of_op) {
    const ag_probe *own = p->parent ? p->parent : p;
    const char *role = of_op ? "operand" : "input";
    bool of_gradient = p->parent && p->pass == AG_PASS_REVERSE;
    ag_entry entry = ag_entry_of(finding);
    int64_t flat = finding->input;
    if (flat >= 0) {
        int k = holder(p->in, p->wrt.at, &flat), seed = k - own->in.count;
        if (seed >= 0 && !of_gradient) k = (int)own->wrt.at[seed];
        entry.input =
            seed >= 0 && of_gradient
                ? ag_checked_element("the cotangent of ", "result", seed, own->out.at[seed], flat)
                : ag_checked_element(seed >= 0 ? "the tangent of " : "", role, k, own->in.at[k],
                                     flat);
    }
    if ((flat = finding->output) >= 0) {
        int k = holder(p->out, NULL, &flat);
        if (of_gradient) k = (int)own->wrt.at[k];
        entry.output = of_gradient
                           ? ag_checked_element("the gradient of ", role, k, own->in.at[k], flat)
                           : ag_checked_element(p->parent ? "the tangent of " : "", "result", k,
                                                own->out.at[k], flat);
        if (p->parent) name_unit_seed(p, role, &entry.output);
    }
    return entry;
}

/* The element of `x` that broadcasts to element `index` of `type`. */
static ag_text value_text(const ag_tensor *x, ag_type type, int64_t index) {
    while (x->value) x = x->value;
    int64_t at[AG_RANK_CAPACITY], offset = 0;
    coordinates(type, index, at);
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] > 1) offset += at[type.rank - x->rank + d] * x->stride[d];
    double z[2] = {0};
    bool is_complex = ag_is_complex(x->dtype);
    ag_cast_kernel(x->dtype, is_complex ? AG_C128 : AG_F64)(
        1, (char *[]){x->data + offset * ag_dtype_size(x->dtype), (char *)z}, 0);
    AG_IN_PLAIN_LOCALE;
    ag_text out;
    snprintf(out.text, sizeof out.text, is_complex ? ", here %.8g%+.8gi" : ", here %.8g",
             isnan(z[0]) ? NAN : z[0], z[1]);
    return out;
}

void ag_report_operands(ag_culprit *op, ag_list operands, const ag_tensor *result, int64_t at) {
    op->operand_count = (int)ag_min64(operands.count, AG_REPORTED_OPERANDS);
    for (int k = 0; k < op->operand_count; k++) {
        const ag_tensor *x = operands.at[k];
        bool aligned = result && ag_broadcasts_to(x->type, result->type);
        ag_put_text(op->operands[k], sizeof op->operands[k], "%s is %s%s",
                    title("operand", k, x).text, ag_type_text(x->type).text,
                    aligned ? value_text(x, result->type, at).text : "");
    }
}
