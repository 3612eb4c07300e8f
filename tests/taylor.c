/* Taylor mode: it agrees with nested duals and with known series, and costs about the order
 * squared. The reference cases check it on every op, at orders 1 and 3. */
#include "plan/graph.h"
#include "support/bodies.h"
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/subjects.h"

#include <math.h>

SUITE_WITH_CONTEXT(taylor);

#define X in.at[0]

/* (x, v) -> derivative `order` of `f` along v, by nested duals. */
typedef struct {
    ag_fn *f;
    int order;
} nesting;

static ag_tensor *nested(ag_list in, void *user) {
    const nesting *n = user;
    if (n->order == 0) return ag_eval(n->f, AG_LIST(X));
    ag_duals *duals = ag_duals_begin(ag_context_of(X));
    ag_tensor *y =
        nested(AG_LIST(ag_make_dual(duals, X, in.at[1]), in.at[1]), &(nesting){n->f, n->order - 1});
    y = ag_tangent(duals, y);
    ag_duals_end(duals);
    return y;
}

BODY(last_result, ag_eval(user, in))

static ag_fn *derivative(ag_fn *f, int order) {
    return ag_function(ctx, last_result, ag_taylor(f, AG_WRT(0), order));
}

static void expect_as_nested(const char *name, ag_fn *f, ag_tensor *x, ag_tensor *v, int order) {
    ag_tensor *expected = nested(AG_LIST(x, v), &(nesting){f, order});
    double noise = 1e-11 * largest_part(expected);
    ag_fn *d = derivative(f, order);
    EXPECT_CLOSE(ag_eval(d, AG_LIST(x, v)), expected, 1e-9, noise, "%s", name);
    EXPECT_CLOSE(ag_eval(ag_compile(d), AG_LIST(x, v)), expected, 1e-9, noise, "%s, planned", name);
}

BODY(geometric, ag_div(1, ag_sub(1, X)))
BODY(bell, ag_exp(ag_expm1(X)))
BODY(tangent, ag_tan(X))
BODY(self_power, ag_pow(X, X))

Test(taylor, gives_each_derivative_of_known_series) {
    enum { ORDER = 9 };
    const struct {
        ag_body *body;
        double at, derivative[ORDER + 1];
    } known[] = {
        {geometric, 0, {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880}},
        {bell, 0, {1, 1, 2, 5, 15, 52, 203, 877, 4140, 21147}},
        {tangent, 0, {0, 1, 0, 2, 0, 16, 0, 272, 0, 7936}},
        {self_power, 1, {1, 1, 2, 3, 8, 10, 54, -42, 944, -5112}},
    };
    for (int k = 0; k < 4; k++) {
        tensors y = call_all(ag_taylor(FN(known[k].body), AG_WRT(0), ORDER),
                             AG_LIST(SCALAR(known[k].at), SCALAR(1)));
        cr_assert_eq(y.count, ORDER + 1);
        for (int n = 0; n <= ORDER; n++)
            EXPECT_CLOSE(y.at[n], SCALAR(known[k].derivative[n]), 1e-11, 0, "%d, order %d", k, n);
    }
    ag_tensor *highest = ag_eval(ag_taylor(FN(geometric), AG_WRT(0), AG_MAX_TAYLOR_ORDER),
                                 AG_LIST(SCALAR(0), SCALAR(1)));
    EXPECT_CLOSE(highest, SCALAR(tgamma(AG_MAX_TAYLOR_ORDER + 1)), 1e-12, 0, "the highest order");
}

static void several(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[2], ag_square(X));
    out[1] = ag_exp(in.at[1]);
    out[2] = ag_gt(X, 0);
}

Test(taylor, orders_its_results_by_derivative) {
    ag_fn *f = ag_taylor(ag_function_n(ctx, several, 3, NULL), AG_WRT(2, 0), 4);
    /* (5 + t) (3 + 2 t)^2 */
    tensors y = call_all(f, AG_LIST(SCALAR(3), SCALAR(0), SCALAR(5), SCALAR(1), SCALAR(2)));
    const double expected[] = {45, 69, 64, 24, 0};
    for (ptrdiff_t n = 0; n <= 4; n++) {
        EXPECT_SAME(y.at[3 * n], SCALAR(expected[n]));
        EXPECT_SAME(y.at[3 * n + 1], SCALAR(n == 0));
        cr_expect_eq(ag_item(y.at[3 * n + 2]), n == 0);
    }
}

/* Each op meets operands that have derivatives of every order. */
static ag_tensor *curve(ag_tensor *x) { return ag_mul(ag_sin(x), 0.9); }
static ag_tensor *other_curve(ag_tensor *x) { return ag_exp(ag_mul(x, -0.4)); }

#define UNARY_BODY(name, ...) BODY(name##_body, ag_##name(curve(X)))
#define BINARY_BODY(name, ...) BODY(name##_body, ag_##name(curve(X), other_curve(X)))
#define PARAMETRIC_BODY(name, ...) BODY(name##_body, ag_##name(curve(X), 0.7))
AG_UNARY_OPS(UNARY_BODY)
AG_BINARY_OPS(BINARY_BODY)
AG_PARAMETRIC_OPS(PARAMETRIC_BODY)

static ag_tensor *matrix(ag_tensor *x) {
    ag_tensor *a = ag_reshape(curve(x), AG_SHAPE(2, 2));
    return ag_add(ag_matmul(a, ag_transpose(a, 0, 1)), ag_eye(ctx, AG_F64, 2));
}

BODY(prod_body, ag_prod(ag_cat(AG_LIST(curve(X), ag_narrow(X, 0, 0, 3)), 0), AG_ALL_AXES))
BODY(norm_body, ag_norm(curve(X), AG_ALL_AXES))
BODY(logsumexp_body, ag_logsumexp(curve(X), AG_ALL_AXES))
BODY(softmax_body, ag_softmax(curve(X), 0))
BODY(solve_body, ag_solve(matrix(X), ag_reshape(other_curve(X), AG_SHAPE(2, 2))))
BODY(cholesky_body, ag_cholesky(matrix(X)))
BODY(logdet_body, ag_logdet(matrix(X)))
BODY(complex_body, ag_abs(ag_tanh(ag_sqrt(ag_complex(curve(X), other_curve(X))))))

#define ROW(name, ...) {#name, name##_body},
static const struct {
    const char *name;
    ag_body *body;
} ops[] = {AG_UNARY_OPS(ROW) AG_BINARY_OPS(ROW) AG_PARAMETRIC_OPS(ROW) ROW(prod, ) ROW(norm, ) ROW(
    logsumexp, ) ROW(softmax, ) ROW(solve, ) ROW(cholesky, ) ROW(logdet, ) ROW(complex, )};
enum { OPS = sizeof ops / sizeof *ops };

Test(taylor, each_op_agrees_with_nested_duals_at_order_five) {
    for (int k = 0; k < OPS; k++)
        expect_as_nested(ops[k].name, FN(ops[k].body), REALS(0.3, 0.9, -0.5, 2),
                         REALS(1, -0.7, 0.5, 0.8), 5);
}

static int recorded_ops(ag_fn *f, int order) {
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *x = REALS(0.3, 0.9, -0.5, 2);
    const ag_graph *graph = ag_record(ctx, ag_taylor(f, AG_WRT(0), order), AG_LIST(x, x), NULL);
    int count = graph ? graph->last->number : 0;
    ag_collect(mark, AG_EMPTY);
    return count;
}

BODY(network, ag_tanh(ag_matmul(matrix(X), ag_sigmoid(ag_div(matrix(X), ag_sqrt(matrix(X)))))))

/* From order 6 to 12, a square grows 4 times, a cube 8 times, and 2^k 64 times. */
Test(taylor, the_cost_is_polynomial_in_the_order) {
    cr_expect_lt(recorded_ops(FN(network), 12), 4.2 * recorded_ops(FN(network), 6));
    for (int k = 0; k < OPS; k++) {
        int low = recorded_ops(FN(ops[k].body), 6), high = recorded_ops(FN(ops[k].body), 12);
        cr_expect_lt(high, 8 * low, "%s: %d ops, then %d", ops[k].name, low, high);
    }
}

BODY(stirred, ag_tanh(ag_mul(X, ag_roll(X, 1, 0))))
BODY(doubled, ag_mul(2, ag_sin(X)))
BODY(is_small, ag_lt(ag_abs(ag_at(X, 0)), 1.2))
BODY(times_cosine, ag_mul(X, ag_cos(in.at[1])))

static ag_tensor *looping(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_eval(ag_scan(FN(stirred), (ag_scan_options){.carried = 1, .steps = 3}), in);
    x = ag_eval(ag_cond(FN(doubled), FN(stirred)), AG_LIST(is_small(in, NULL), ag_add(x, X)));
    x = ag_eval(ag_cond(FN(times_cosine), FN(times_cosine)), AG_LIST(is_small(in, NULL), x, X));
    return ag_eval(ag_checkpoint(ag_while(FN(is_small), FN(doubled), 50)), AG_LIST(x));
}

/* By nested duals, order 20 would have a million copies of the state. */
Test(taylor, a_loop_carries_one_series) {
    ag_tensor *x = REALS(0.3, 0.9, -0.5, 2), *v = REALS(1, -0.7, 0.5, 0.8);
    expect_as_nested("loops", FN(looping), x, v, 4);
    ag_fn *high = derivative(FN(looping), 20);
    EXPECT_CLOSE(ag_eval(ag_compile(high), AG_LIST(x, v)), ag_eval(high, AG_LIST(x, v)), 1e-8, 0,
                 "order 20");
    ag_fn *reference = ag_function(ctx, nested, &(nesting){FN(looping), 2});
    EXPECT_NO_DIFFERENCE(nesting_difference(derivative(FN(looping), 2), reference, AG_LIST(x, v),
                                            AG_WRT(0, 1), "rmc", 1e-10));
}

BODY(tanh_slope, ag_eval(ag_jvp(user, AG_WRT(0)), AG_LIST(X, ag_ones_like(X))))
BODY(plain_tanh, ag_tanh(X))
BODY(plain_asin, ag_asin(X))

Test(taylor, keeps_relative_accuracy_in_the_tails) {
    ag_tensor *ones = REALS(1, 1, 1), *x = REALS(30, -300, 1000);
    ag_tensor *fourth = ag_mul(ag_sign(x), ag_mul(-32, ag_exp(ag_mul(-2, ag_abs(x)))));
    EXPECT_CLOSE(ag_eval(derivative(FN(plain_tanh), 4), AG_LIST(x, ones)), fourth, 1e-13, 0,
                 "tanh");
    ag_fn *slope = ag_function(ctx, tanh_slope, FN(plain_tanh));
    EXPECT_CLOSE(ag_eval(derivative(slope, 3), AG_LIST(x, ones)), fourth, 1e-13, 0, "its slope");
    x = REALS(1e-20, -1e-100, 0);
    EXPECT_SAME(ag_eval(derivative(FN(plain_asin), 4), AG_LIST(x, ones)), ag_mul(9, x));
}

BODY(masked_root, ag_where(ag_gt(X, 1), ag_sqrt(X), ag_pow(X, 4)))
BODY(root_squared, ag_square(ag_norm(ag_stack(AG_LIST(X, ag_square(X)), 0), AG_ALL_AXES)))
BODY(cosine_of_root, ag_cos(ag_sqrt(X)))
BODY(two_roots, ag_mul(ag_pow(X, 1.5), ag_pow(ag_mul(X, 1), 1.5)))

Test(taylor, keeps_the_conventions_of_zero_times_infinity) {
    for (int planned = 0; planned < 2; planned++) {
#define AT_ZERO(body, order)                                                                       \
    ag_eval(planned ? ag_compile(derivative(FN(body), order)) : derivative(FN(body), order),       \
            AG_LIST(SCALAR(0), SCALAR(1)))
        EXPECT_SAME(AT_ZERO(masked_root, 4), SCALAR(24));
        EXPECT_SAME(AT_ZERO(root_squared, 2), SCALAR(2));
        EXPECT_SAME(AT_ZERO(root_squared, 4), SCALAR(24));
        for (int order = 1; order < 5; order++)
            cr_expect_not(isfinite(ag_item(AT_ZERO(cosine_of_root, order))), "order %d", order);
        cr_expect_not(isfinite(ag_item(AT_ZERO(two_roots, 3))));
    }
}

Test(taylor, passes_through_each_op_that_carries_a_function) {
    for (int k = 0; k < subject_count; k++)
        expect_as_nested(subjects[k].name, subjects[k].make(ctx), subject_point(ctx),
                         REALS(1, -0.7, 0.5, 0.8), 2);
}

static phrase agrees_with_nested_duals(program *p, rng *r) {
    ag_ints wrt = program_wrt(p);
    tensors in = joined(program_inputs(p), AG_EMPTY);
    for (int k = 0; k < wrt.count; k++) in.at[in.count++] = random_like(r, p->inputs[wrt.at[k]]);
    route_stage nest[MAX_STAGES], series[MAX_STAGES];
    /* The mixed route has a series both above and below duals. */
    ag_fn *f = route_function(p, random_chance(r, 0.5) ? "f3" : "3f", series);
    return matrix_difference(ag_eval(f, list_of(&in)),
                             ag_eval(route_function(p, "ffff", nest), list_of(&in)));
}

Test(taylor, random_programs_agree_with_nested_duals) {
    EXPECT_NO_DIFFERENCE(for_random_programs(1, 60, agrees_with_nested_duals));
}

Test(taylor, nests_with_every_transform) {
    ag_fn *reference = ag_function(ctx, nested, &(nesting){FN(network), 3});
    ag_list in = AG_LIST(REALS(0.3, 0.9, 0.5, 2), REALS(1, -0.7, 0.5, 0.8));
    EXPECT_NO_DIFFERENCE(
        any_nesting_difference(derivative(FN(network), 3), reference, in, AG_WRT(0, 1), 1, 1e-10));
    ag_fn *twice = derivative(ag_function(ctx, tanh_slope, FN(bell)), 2);
    EXPECT_SAME(ag_eval(ag_taylor(twice, AG_WRT(0), 3), AG_LIST(SCALAR(0), SCALAR(1), SCALAR(1))),
                SCALAR(203));
}

BODY(neighbours, ag_tanh(ag_mul(X, ag_roll(X, 1, 0))))

Test(taylor, keeps_a_jacobian_sparse_and_passes_the_checker) {
    ag_tensor *x = ag_linspace(ctx, AG_F64, 0.1, 1, 12);
    ag_list in = AG_LIST(x, ag_flip(x, 0));
    ag_fn *f = derivative(FN(neighbours), 4);
    ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), in, (ag_sparse_options){.dense = true});
    cr_expect_eq(ag_pattern_of(sparse).count, 24);
    EXPECT_NO_DIFFERENCE(matrix_difference(ag_eval(sparse, in), dense_jacobian(f, AG_WRT(0), in)));
    ag_report report;
    ag_check(f, AG_WRT(0, 1), in, &report);
    cr_expect_eq(report.verdict, AG_PASSED);
}

Test(taylor, refuses_bad_arguments) {
    ag_fn *f = FN(bell), *second = ag_taylor(f, AG_WRT(0), 2);
    EXPECT_ERROR(ag_taylor(f, AG_WRT(0), 0), AG_ERROR_ARGUMENT, "order must be from 1 to 100");
    EXPECT_ERROR(ag_taylor(f, AG_WRT(0), INT32_MAX), AG_ERROR_LIMIT, "order must be");
    EXPECT_ERROR(ag_taylor(f, AG_WRT(0, 0), 2), AG_ERROR_ARGUMENT, "repeated");
    EXPECT_ERROR(ag_eval(second, AG_LIST(SCALAR(1))), AG_ERROR_ARGUMENT, "at least 2 tensors");
    EXPECT_ERROR(ag_eval(second, AG_LIST(SCALAR(1), REALS(1, 2))), AG_ERROR_SHAPE,
                 "a tangent must");
    EXPECT_ERROR(ag_eval(second, AG_LIST(INTEGERS(1), INTEGERS(1))), AG_ERROR_TYPE,
                 "only floating");
    cr_expect_null(ag_taylor(NULL, AG_WRT(0), 2));
}
