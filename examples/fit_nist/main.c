/* Fits one of NIST's nonlinear regression data sets: ambigrad's Jacobian drives MINPACK's
 * Levenberg-Marquardt. Prints each parameter with its standard deviation.
 * pkg-config: cminpack */
#include "data_set.h"
#include "formula.h"

#include <cminpack.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    ag_fn *residuals, *jacobian;
    ag_tensor *rows;
} problem;

/* MINPACK asks for the residuals with request 1, and for their Jacobian with request 2. */
static int evaluate(void *user, int m, int n, const double *b, double *residual, double *jacobian,
                    int leading, int request) {
    problem *p = user;
    ag_ctx *ctx = ag_context_of(p->rows);
    ag_mark mark = ag_mark_now(ctx);
    ag_layout by_columns = {.strides = (int64_t[]){1, leading}};
    ag_tensor *out[] = {request == 1
                            ? ag_wrap(ctx, AG_F64, AG_SHAPE(m), residual)
                            : ag_wrap_as(ctx, AG_F64, AG_SHAPE(m, n), jacobian, by_columns)};
    ag_call(request == 1 ? p->residuals : p->jacobian,
            AG_LIST(ag_from(ctx, AG_F64, AG_SHAPE(n), b), p->rows), AG_OUT(out));
    ag_collect(mark, AG_EMPTY);
    return ag_status(ctx) ? -1 : 0;
}

/* Moves `b` to the minimum and sets `deviations`. Gives what went wrong, or NULL. */
static const char *solve(problem *p, int m, int n, double *b, double *deviations) {
    enum { MOST_EVALUATIONS = 20000, GAVE_UP = 5 };
    double *residual = calloc((size_t)m * (n + 2), sizeof(double));
    if (!residual) return "no memory";
    double *long_work = residual + m, *jacobian = long_work + m, work[5][MAX_PARAMETERS];
    int pivots[MAX_PARAMETERS], evaluations, jacobians, outcome = 1;
    /* The second run starts at the minimum, and leaves the factored Jacobian of that point. */
    for (int run = 0; run < 2 && outcome > 0 && outcome != GAVE_UP; run++)
        outcome = lmder(evaluate, p, m, n, b, residual, jacobian, m, 1e-15, 1e-15, 0,
                        MOST_EVALUATIONS, work[0], 1, 100, 0, &evaluations, &jacobians, pivots,
                        work[1], work[2], work[3], work[4], long_work);
    double spread = enorm(m, residual) / sqrt(m - n);
    const char *fault = NULL;
    if (outcome == 0 || outcome == GAVE_UP) fault = "the fit does not converge";
    if (!isfinite(spread)) fault = "the model is not finite on these observations";
    if (outcome < 0) fault = ag_message(ag_context_of(p->rows));
    if (!fault) covar(n, jacobian, m, pivots, 0, work[0]);
    for (int k = 0; !fault && k < n; k++) {
        double variance = jacobian[(size_t)k * m + k];
        if (!(variance > 0) || !isfinite(variance))
            fault = "the data do not determine the parameters";
        deviations[k] = spread * sqrt(variance);
    }
    free(residual);
    return fault;
}

static bool fit(data_set *set) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *f = ag_function(ctx, residuals, set);
    problem p = {ag_compile(f), ag_compile(ag_jacobian(f, AG_WRT(0), AG_AUTO)),
                 ag_wrap(ctx, AG_F64, AG_SHAPE(set->row_count, set->column_count), set->rows)};
    double *b = set->start, deviations[MAX_PARAMETERS] = {0};
    const char *fault = solve(&p, set->row_count, set->parameter_count, b, deviations);
    if (fault) fprintf(stderr, "%s: %s\n", set->path, fault);
    for (int k = 0; !fault && k < set->parameter_count; k++)
        printf("b%d %.10E %.10E\n", k + 1, b[k], deviations[k]);
    ag_ctx_free(ctx);
    return !fault;
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs(
            "usage: fit_nist FILE\nFits a nonlinear regression file of NIST's StRD from its second "
            "starting point, and prints\na line \"b1 VALUE DEVIATION\" for each parameter.\n",
            stderr);
        return 2;
    }
    data_set set;
    bool good = read_data_set(argv[1], &set) && fit(&set);
    free(set.rows);
    return !good;
}
