/* Every op on every scalar type gives the derivatives that tensors do, at the edges too. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>

SUITE_WITH_CONTEXT(scalar_rules);

#define NUMBERED(name, ...) OP_##name,
#define NAMED(name, ...) #name,
enum { AG_UNARY_OPS(NUMBERED) AG_PARAMETRIC_OPS(NUMBERED) AG_BINARY_OPS(NUMBERED) OPS };
static const char *const names[] = {AG_UNARY_OPS(NAMED) AG_PARAMETRIC_OPS(NAMED)
                                        AG_BINARY_OPS(NAMED)};

/* clang-format off */
#define ON_ONE(name, ...) case OP_##name: return ag_##name(a);
#define WITH_PARAMETER(name, ...) case OP_##name: return ag_##name(a, 0.3);
#define ON_TWO(name, ...) case OP_##name: return ag_##name(a, b);
#define APPLY(type)                                                                                \
    static __attribute__((noinline, cold)) type apply_##type(int op, type a, type b) {             \
        switch (op) {                                                                              \
            AG_UNARY_OPS(ON_ONE) AG_PARAMETRIC_OPS(WITH_PARAMETER) AG_BINARY_OPS(ON_TWO)           \
            default: return a;                                                                     \
        }                                                                                          \
    }
typedef ag_tensor *tensor;
APPLY(tensor) APPLY(double) APPLY(ag_dual) APPLY(ag_jet) APPLY(ag_taped)
APPLY(ag_dual_dual) APPLY(ag_dual_taped) APPLY(ag_taped_dual) APPLY(ag_taped_taped)

static ag_tensor *tensor_body(ag_list in, void *op) {
    return apply_tensor(*(int *)op, ag_at(in.at[0], 0), ag_at(in.at[0], 1));
}
/* clang-format on */

/* Each of these sets entry i of the gradient, or entry (i, j) of the Hessian. */
typedef struct {
    int op;
    const double *x;
    ag_scalar_tape *outer, *inner;
} point;

static double by_dual(point p, int i) {
    return apply_ag_dual(p.op, ag_dual_make(p.x[0], i == 0), ag_dual_make(p.x[1], i == 1))
        .tangent[0];
}

static double by_jet(point p, int i) {
    return apply_ag_jet(p.op, ag_jet_seed(p.x[0], 3), ag_jet_seed(p.x[1], 0)).tangent[i ? 0 : 3];
}

static void watch_both(point p, ag_taped *x) {
    ag_taped_begin(p.outer);
    for (int k = 0; k < 2; k++) x[k] = ag_taped_watch(p.outer, p.x[k]);
}

static double outer_gradient(point p, ag_taped y, ag_taped x) {
    ag_taped_backward(p.outer, y);
    return ag_taped_gradient(p.outer, x);
}

static double by_tape(point p, int i) {
    ag_taped x[2];
    watch_both(p, x);
    return outer_gradient(p, apply_ag_taped(p.op, x[0], x[1]), x[i]);
}

static double forward_over_forward(point p, int i, int j) {
    ag_dual_dual x[2];
    for (int k = 0; k < 2; k++)
        x[k] = ag_dual_dual_make(ag_dual_make(p.x[k], k == j), ag_dual_lift(k == i));
    return apply_ag_dual_dual(p.op, x[0], x[1]).tangent[0].tangent[0];
}

static double reverse_over_forward(point p, int i, int j) {
    ag_taped x[2];
    watch_both(p, x);
    ag_dual_taped y = apply_ag_dual_taped(p.op, ag_dual_taped_make(x[0], ag_taped_lift(i == 0)),
                                          ag_dual_taped_make(x[1], ag_taped_lift(i == 1)));
    return outer_gradient(p, y.tangent[0], x[j]);
}

static double forward_over_reverse(point p, int i, int j) {
    ag_taped_dual x[2];
    ag_taped_dual_begin(p.inner);
    for (int k = 0; k < 2; k++) x[k] = ag_taped_dual_watch(p.inner, ag_dual_make(p.x[k], k == j));
    ag_taped_dual_backward(p.inner, apply_ag_taped_dual(p.op, x[0], x[1]));
    return ag_taped_dual_gradient(p.inner, x[i]).tangent[0];
}

static double reverse_over_reverse(point p, int i, int j) {
    ag_taped x[2];
    watch_both(p, x);
    ag_taped_taped_begin(p.inner);
    ag_taped_taped z[2] = {ag_taped_taped_watch(p.inner, x[0]),
                           ag_taped_taped_watch(p.inner, x[1])};
    ag_taped_taped_backward(p.inner, apply_ag_taped_taped(p.op, z[0], z[1]));
    return outer_gradient(p, ag_taped_taped_gradient(p.inner, z[i]), x[j]);
}

static bool agrees(double got, double expected, double size) {
    return got == expected || (isnan(got) && isnan(expected)) ||
           (isfinite(expected) && fabs(got - expected) <= 1e-12 * size + 1e-300);
}

#define EXPECT_AGREES(got, expected) EXPECT_WITHIN(got, expected, fabs(expected))
#define EXPECT_WITHIN(got, expected, size)                                                         \
    do {                                                                                           \
        if (!agrees(got, expected, size))                                                          \
            cr_expect_fail("%s(%g, %g): %s is %.17g, not %.17g", names[p.op], p.x[0], p.x[1],      \
                           #got, got, expected);                                                   \
    } while (0)

static void compare(point p, bool second_order) {
    ag_mark mark = ag_mark_now(ctx);
    ag_fn *f = ag_function(ctx, tensor_body, &p.op);
    ag_tensor *x = REALS(p.x[0], p.x[1]);
    const double *gradient = ag_data(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(x)));
    const double *hessian = ag_data(ag_eval(ag_hessian(f, AG_WRT(0)), AG_LIST(x)));
    cr_assert(gradient && hessian, "%s", ag_message(ctx));
    EXPECT_AGREES(apply_double(p.op, p.x[0], p.x[1]), ag_item(ag_eval(f, AG_LIST(x))));
    /* An entry of the Hessian can be 0 by cancellation, so its error is relative to them all. */
    double size = fabs(hessian[0]) + fabs(hessian[1]) + fabs(hessian[3]);
    for (int i = 0; i < 2; i++) {
        EXPECT_AGREES(by_dual(p, i), gradient[i]);
        EXPECT_AGREES(by_jet(p, i), gradient[i]);
        EXPECT_AGREES(by_tape(p, i), gradient[i]);
        for (int j = 0; second_order && j < 2; j++) {
            EXPECT_WITHIN(forward_over_forward(p, i, j), hessian[2 * i + j], size);
            EXPECT_WITHIN(reverse_over_forward(p, i, j), hessian[2 * i + j], size);
            EXPECT_WITHIN(forward_over_reverse(p, i, j), hessian[2 * i + j], size);
            EXPECT_WITHIN(reverse_over_reverse(p, i, j), hessian[2 * i + j], size);
        }
    }
    ag_collect(mark, AG_EMPTY);
}

static void compare_on_grid(const double *values, int count, bool second_order) {
    point p = {.outer = ag_scalar_tape_new(ctx), .inner = ag_scalar_tape_new(ctx)};
    for (p.op = 0; p.op < OPS; p.op++)
        for (int i = 0; i < count; i++)
            for (int j = 0; j < (p.op < OP_add ? 1 : count); j++) {
                p.x = (double[]){values[i], values[j]};
                if (!second_order || isfinite(apply_double(p.op, p.x[0], p.x[1])))
                    compare(p, second_order);
            }
}

Test(scalar_rules, agree_with_tensors_to_second_order) {
    compare_on_grid((double[]){-20.25, -1.7, -0.4, 0.3, 0.8, 2.6, 25}, 7, true);
}

Test(scalar_rules, agree_with_tensors_at_the_edges) {
    compare_on_grid((double[]){-INFINITY, -800.5, -1, -0.0, 0, 1, 800, INFINITY}, 8, false);
}

Test(scalar_rules, clamp_of_tensors_stays_one_op) {
    ag_tensor *x = REALS(-1, 0.5, 2), *target = REALS(0, 0, 0);
    cr_expect_eq(ag_clamp(ag_into(target, x), 0, 1), target);
    EXPECT_SAME(target, REALS(0, 0.5, 1));
    EXPECT_ERROR(ag_clamp(x, REALS(0, 0), 1), AG_ERROR_SHAPE, "ag_clamp");
}

static void expect_slope(const char *name, double slope, double (*value)(double), double x) {
    double h = 1e-6, expected = (value(x + h) - value(x - h)) / (2 * h);
    if (isnan(expected)) return; /* outside the domain */
    cr_expect_float_eq(slope, expected, 1e-7, "%s at %g: %g, not %g", name, x, slope, expected);
}

/* The lists hold the helpers of rules too, which are no ops. */
Test(scalar_rules, every_unary_slope_is_that_of_its_value) {
#define EXPECT_SLOPE(name, ...)                                                                    \
    expect_slope(#name, ag_dual_##name(ag_dual_make(x, 1)).tangent[0], ag_double_##name, x);
    for (int k = 0; k < 2; k++) {
        double x = k ? 1.3 : 0.4;
        AG_HOLOMORPHIC_SLOPES_(EXPECT_SLOPE)
        AG_REAL_SLOPES_(EXPECT_SLOPE)
    }
}
