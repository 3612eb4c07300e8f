/* Derivatives written by hand in plain C, as subjects in a context of their own. */
#include "check/describe.h"

#include <string.h>

typedef struct {
    ag_subject subject;
    ag_c_scalar *scalar; /* the function is one of these two */
    ag_c_vector *vector;
    ag_c_vector *jacobian; /* and its derivative one of these */
    ag_c_product *product;
    void *user;
    const double *matrix; /* what `jacobian` gives at the point */
    bool by_columns;
    int64_t *evaluations;
} by_hand;

static bool value(const ag_subject *s, const double *x, const double *seed, double *y) {
    const by_hand *self = (const by_hand *)s;
    (void)seed;
    ++*self->evaluations;
    AG_IN_USER_CODE;
    if (self->scalar)
        *y = self->scalar(x, self->user);
    else
        self->vector(x, memset(y, 0, sizeof *y * (size_t)s->m), self->user);
    return true;
}

/* The Hessian is its own transpose. */
static bool hessian_times(const ag_subject *s, const double *x, const double *v, double *out) {
    const by_hand *self = (const by_hand *)s;
    ++*self->evaluations;
    AG_IN_USER_CODE;
    self->product(x, v, memset(out, 0, sizeof *out * (size_t)s->n), self->user);
    return true;
}

/* `matrix` has `rows` rows of `columns`. */
static void multiply(const double *matrix, int64_t rows, int64_t columns, bool transposed,
                     const double *v, double *out) {
    for (int64_t i = 0; !transposed && i < rows; i++)
        out[i] = ag_dot(matrix + i * columns, v, columns);
    for (int64_t i = 0; transposed && i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            out[j] = (i ? out[j] : 0) + v[i] * matrix[i * columns + j];
}

static bool apply(const ag_subject *s, bool transposed, const double *v, double *out) {
    const by_hand *self = (const by_hand *)s;
    bool flipped = self->by_columns;
    multiply(self->matrix, flipped ? s->n : s->m, flipped ? s->m : s->n, transposed != flipped, v,
             out);
    return true;
}

static bool forward(const ag_subject *s, const double *x, const double *v, double *out) {
    return (void)x, apply(s, false, v, out);
}
static bool reverse(const ag_subject *s, const double *x, const double *w, double *out) {
    return (void)x, apply(s, true, w, out);
}

static void add(const by_hand *self, ag_report *report, ag_pass pass, const ag_finding *finding) {
    if (!ag_report_add(report, pass, finding)) return;
    ag_entry *entry = &report->entry;
    *entry = ag_entry_of(finding);
    if (finding->input >= 0) {
        entry->input = (ag_element){0, finding->input, ""};
        snprintf(entry->input.text, sizeof entry->input.text, "x[%lld]", (long long)finding->input);
    }
    if (finding->output >= 0) {
        entry->output = (ag_element){0, finding->output, "f"};
        if (!self->scalar)
            snprintf(entry->output.text, sizeof entry->output.text, "%s[%lld]",
                     self->product ? "gradient" : "f", (long long)finding->output);
    }
}

static void compare_derivative(by_hand *self, ag_finding *found) {
    ag_subject *s = &self->subject;
    for (int64_t k = 0; self->matrix && k < s->m * s->n; k++) {
        if (isfinite(self->matrix[k])) continue;
        ag_finding_reset(found, AG_FAILED, AG_NOT_FINITE);
        found->output = k / s->n, found->input = k % s->n, found->claimed = self->matrix[k];
        return;
    }
    ag_finding other, unused;
    ag_compare_modes(s, (ag_effort){true, AG_EXPLAINED, true}, found, &unused);
    if (found->cause != AG_WRONG_SLOPE) return;
    if (self->product) found->cause = AG_WRONG_SECOND_ORDER;
    if (self->product || s->m == 1 || s->n == 1) return;
    self->by_columns = true;
    s->jacobian = NULL;
    ag_compare_modes(s, (ag_effort){true, AG_SKIPPED, true}, &other, &unused);
    if (other.row.verdict != AG_PASSED) return;
    found->cause = AG_WRONG_TRANSPOSE;
    strcpy(found->detail, "the Jacobian is right if it is read by columns");
}

static void examine(by_hand *self, ag_report *report) {
    ag_subject *s = &self->subject;
    double *y = ag_doubles(s->ctx, s->m);
    double *matrix = self->jacobian ? ag_doubles(s->ctx, s->m * s->n) : NULL;
    if (!y || s->ctx->status) return;
    value(s, s->x, NULL, y);
    s->y = y;
    if (matrix) AG_CALL_BACK(self->jacobian(s->x, matrix, self->user), ++*self->evaluations);
    s->jacobian = self->matrix = matrix;
    ag_finding found;
    ag_compare_values(s, &found);
    add(self, report, AG_PASS_VALUE, &found);
    if (found.cause) return;
    compare_derivative(self, &found);
    add(self, report, self->product ? AG_PASS_SECOND : AG_PASS_FORWARD, &found);
}

static ag_code check_in(ag_ctx *ctx, const char *op, by_hand self, int64_t m, int64_t n,
                        const double *x, ag_report *report) {
    AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
    ag_report_reset(report);
    self.evaluations = &report->evaluations;
    self.subject = (ag_subject){ctx, n, m, x, .one_rule = true, .value = value};
    self.subject.forward = self.product ? hessian_times : forward;
    self.subject.reverse = self.product ? hessian_times : reverse;
    if (!ctx) return ag_report_end(report, ctx);
    if (!x || !(self.scalar || self.vector) || !(self.jacobian || self.product))
        ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "%s is NULL", x ? "a function" : "x");
    else if (m < 1 || n < 1)
        ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "a size is %lld, but must be positive",
                 (long long)ag_min64(m, n));
    else if (ag_check_count(ctx, (ag_type){AG_F64, self.product ? 1 : 2, (int64_t[]){n, m}}))
        examine(&self, report);
    ag_code code = ag_report_end(report, ctx);
    report->by_hand = true;
    return code;
}

static ag_code check(const char *op, by_hand self, int64_t m, int64_t n, const double *x,
                     ag_report *report) {
    if (!report) return AG_ERROR_ARGUMENT;
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_code code = check_in(ctx, op, self, m, n, x, report);
    ag_ctx_free(ctx);
    return code;
}

ag_code ag_check_gradient(ag_c_scalar *f, ag_c_vector *gradient, int64_t n, const double *x,
                          void *user, ag_report *report) {
    by_hand self = {.scalar = f, .jacobian = gradient, .user = user};
    return check("check_gradient", self, 1, n, x, report);
}

ag_code ag_check_jacobian(ag_c_vector *f, ag_c_vector *jacobian, int64_t m, int64_t n,
                          const double *x, void *user, ag_report *report) {
    by_hand self = {.vector = f, .jacobian = jacobian, .user = user};
    return check("check_jacobian", self, m, n, x, report);
}

ag_code ag_check_hvp(ag_c_vector *gradient, ag_c_product *product, int64_t n, const double *x,
                     void *user, ag_report *report) {
    by_hand self = {.vector = gradient, .product = product, .user = user};
    return check("check_hvp", self, n, n, x, report);
}
