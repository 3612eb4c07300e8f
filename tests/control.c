/* Each function that carries another: under the checker, on several threads, and with allocations
 * that fail. */
#include "support/allocations.h"
#include "support/bodies.h"

#include <math.h>
#include <pthread.h>

SUITE_WITH_CONTEXT(control);

enum { N = 4 };
enum { CUSTOM_JVP, CUSTOM_VJP, UNARY, CHECKPOINT, SCAN, EXTERN, DENSE_ROOT, KRYLOV_ROOT, FEATURES };

BODY(exponential, ag_exp(in.at[0]))
BODY(times_result, ag_mul(in.at[1], in.at[2]))
BODY(log_minus, ag_sub(ag_log(in.at[0]), in.at[1]))
BODY(exp_of_second, ag_exp(in.at[1]))
BODY(twice_given, ag_eval(user, AG_LIST(in.at[0], in.at[0])))
BODY(sum_of_squares, ag_sum(ag_square(ag_eval(user, in)), AG_ALL_AXES))

static void grow(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[0], ag_cos(in.at[1]));
    out[1] = ag_sin(out[0]);
}

BODY(summed_outputs, ag_sum(twice_given(in, user), AG_AXES(0)))

static double same_value(double x, double value) { return (void)x, value; }

static int exp_hvp(const double *x, const double *w, const double *v, double *out, void *user) {
    for (int i = 0; i < N; i++) out[i] = exp(x[i]) * (w ? w[i] : 1) * (v ? v[i] : 1);
    return user != NULL;
}
static int exp_product(const double *x, const double *v, double *out, void *user) {
    return exp_hvp(x, v, NULL, out, user);
}
static int exp_value(const double *x, double *out, void *user) {
    return exp_product(x, NULL, out, user);
}

static ag_fn *feature(ag_ctx *c, int which) {
    ag_fn *f = ag_function(c, exponential, NULL), *rule = ag_function(c, times_result, NULL);
    switch (which) {
    case CUSTOM_JVP: return ag_custom(f, AG_WRT(0), (ag_rules){"growth", .jvp = rule});
    case CUSTOM_VJP: return ag_custom(f, AG_WRT(0), (ag_rules){"growth", .vjp = rule});
    case UNARY:
        return ag_custom_unary(c, (ag_unary_callbacks){"growth", exp, same_value, same_value});
    case CHECKPOINT: return ag_checkpoint(f);
    case SCAN:
        f = ag_scan(ag_function_n(c, grow, 2, NULL),
                    (ag_scan_options){1, .steps = 5, .segment = 2});
        return ag_function(c, summed_outputs, f);
    case EXTERN:
        return ag_extern(c, (ag_extern_callbacks){"growth", N, AG_SHAPE(N), exp_value, exp_product,
                                                  exp_product, .hvp = exp_hvp});
    default:
        f = ag_root(ag_function(c, log_minus, NULL), ag_function(c, exp_of_second, NULL),
                    (ag_implicit_options){"growth", .method = which == DENSE_ROOT
                                                                  ? AG_SOLVE_DENSE
                                                                  : AG_SOLVE_MATRIX_FREE});
        return ag_function(c, twice_given, f);
    }
}

static ag_tensor *point(ag_ctx *c) { return ag_linspace(c, AG_F64, 0.2, 1.1, N); }
static ag_fn *loss(ag_ctx *c, int which) {
    return ag_function(c, sum_of_squares, feature(c, which));
}

Test(control, the_checker_passes_each) {
    for (int which = 0; which < FEATURES; which++) {
        ag_report report;
        cr_assert_eq(ag_check(feature(ctx, which), AG_WRT(0), AG_LIST(point(ctx)), &report), AG_OK,
                     "%d: %s", which, ag_message(ctx));
        cr_expect_eq(report.verdict, AG_PASSED, "%d: cause %d, %s", which, report.cause,
                     report.detail);
    }
}

static double second_order(ag_ctx *c, ag_fn *hvp) {
    return ag_item(ag_sum(ag_eval(hvp, AG_LIST(point(c), point(c))), AG_ALL_AXES));
}

typedef struct {
    ag_fn *hvp;
    double found;
} job;

static void *work(void *argument) {
    job *j = argument;
    ag_ctx *own = ag_ctx_new(NULL);
    for (int k = 0; k < 20; k++) j->found = second_order(own, j->hvp);
    ag_ctx_free(own);
    return NULL;
}

Test(control, threads_share_each) {
    for (int k = 0; k < 2 * FEATURES; k++) {
        ag_fn *hvp = ag_hvp(loss(ctx, k / 2), AG_WRT(0));
        if (k % 2) hvp = ag_compile(hvp);
        job jobs[] = {{hvp, 0}, {hvp, 0}};
        pthread_t threads[2];
        for (int t = 0; t < 2; t++)
            cr_assert_eq(pthread_create(&threads[t], NULL, work, &jobs[t]), 0);
        for (int t = 0; t < 2; t++) pthread_join(threads[t], NULL);
        for (int t = 0; t < 2; t++) cr_expect_eq(jobs[t].found, second_order(ctx, hvp), "%d", k);
    }
}

static int current;

static double mapped_second_order(ag_ctx *c) {
    ag_fn *mapped = ag_function(c, sum_of_squares, ag_vmap(feature(c, current), AG_INTS(0)));
    ag_fn *hvp = ag_hvp(mapped, AG_WRT(0));
    ag_tensor *x = ag_unsqueeze(point(c), 0);
    ag_tensor *both = ag_add(ag_eval(hvp, AG_LIST(x, x)), ag_eval(ag_compile(hvp), AG_LIST(x, x)));
    return ag_item(ag_sum(both, AG_ALL_AXES));
}

Test(control, each_allocation_can_fail) {
    for (current = 0; current < FEATURES; current++) fail_each_allocation(50, mapped_second_order);
}
