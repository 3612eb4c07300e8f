/* Scalar code in which a zero follows an infinite slope. Every type must give the true derivative
 * or one that is not finite, and exactly 0 for the last input, which is masked. */
#include "oracle.h"
#include "support/fixture.h"

#include <ambigrad/scalar.h>

enum { N = 3, MASKED = N - 1, POLES = 4, CUSPS = 3, MASKS = 6, LINKS = 4, ENDS = 5 };
enum { CANCELLING_END = 3 };

typedef struct {
    int root, mask, link, end;
} recipe;

#define AG_SOURCE "infinite_slopes/recipe.inc"
#include <ambigrad/scalar/instances.inc>

SUITE_WITH_CONTEXT(infinite_scalar_slopes);

static double value_along(recipe *r, int k, double step) {
    double x[N] = {0}, y;
    x[k] = step;
    program_double(x, &y, r);
    return y;
}

enum { SLOPE_ROUTES = 5, CURVATURE_ROUTES = 8 };

static double through_function(ag_fn *f, int orders, int reverse, int k) {
    for (int j = 0; j < orders; j++)
        f = ag_jacobian(f, AG_WRT(0), reverse >> j & 1 ? AG_REVERSE : AG_FORWARD);
    ag_tensor *y = ag_eval(f, AG_LIST(ag_zeros(ctx, AG_F64, AG_SHAPE(N))));
    return ag_item(ag_at(orders == 2 ? ag_diagonal(y) : y, k));
}

static ag_fn *function_of(recipe *r) {
    return ag_scalar_function(ctx, AG_BODIES(program), N, AG_SCALAR, r);
}

static void find_slopes(recipe *r, int k, double *slope) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_dual d[N + 1];
    ag_jet j[N + 1];
    ag_taped t[N + 1];
    ag_taped_begin(tape);
    for (int i = 0; i < N; i++)
        d[i] = ag_dual_make(0, i == k), j[i] = ag_jet_seed(0, i), t[i] = ag_taped_watch(tape, 0);
    program_ag_dual(d, d + N, r), program_ag_jet(j, j + N, r), program_ag_taped(t, t + N, r);
    ag_taped_backward(tape, t[N]);
    slope[0] = d[N].tangent[0], slope[1] = j[N].tangent[k],
    slope[2] = ag_taped_gradient(tape, t[k]);
    for (int m = 0; m < 2; m++) slope[3 + m] = through_function(function_of(r), 1, m, k);
}

static void find_curvatures(recipe *r, int k, double *curvature) {
    ag_scalar_tape *outer = ag_scalar_tape_new(ctx), *inner = ag_scalar_tape_new(ctx);
    ag_scalar_tape *of_duals = ag_scalar_tape_new(ctx);
    ag_taped t[N];
    ag_dual_dual dd[N + 1];
    ag_dual_taped dt[N + 1];
    ag_taped_dual td[N + 1];
    ag_taped_taped tt[N + 1];
    ag_taped_begin(outer), ag_taped_taped_begin(inner), ag_taped_dual_begin(of_duals);
    for (int i = 0; i < N; i++) {
        t[i] = ag_taped_watch(outer, 0);
        dd[i] = ag_dual_dual_make(ag_dual_make(0, i == k), ag_dual_lift(i == k));
        dt[i] = ag_dual_taped_make(t[i], ag_taped_lift(i == k));
        td[i] = ag_taped_dual_watch(of_duals, ag_dual_make(0, i == k));
        tt[i] = ag_taped_taped_watch(inner, t[i]);
    }
    program_ag_dual_dual(dd, dd + N, r), program_ag_dual_taped(dt, dt + N, r);
    program_ag_taped_dual(td, td + N, r), program_ag_taped_taped(tt, tt + N, r);
    ag_taped_dual_backward(of_duals, td[N]), ag_taped_taped_backward(inner, tt[N]);
    curvature[0] = dd[N].tangent[0].tangent[0];
    curvature[1] = ag_taped_dual_gradient(of_duals, td[k]).tangent[0];
    ag_taped slope[] = {dt[N].tangent[0], ag_taped_taped_gradient(inner, tt[k])};
    for (int m = 0; m < 2; m++) {
        ag_taped_backward(outer, slope[m]);
        curvature[2 + m] = ag_taped_gradient(outer, t[k]);
    }
    for (int m = 0; m < 4; m++) curvature[4 + m] = through_function(function_of(r), 2, m, k);
}

static void judge(const recipe *r, int k, const double *got, int routes, double difference,
                  bool must_be_zero) {
    for (int route = 0; route < routes; route++)
        cr_expect(must_be_zero ? got[route] == 0 : is_true_or_not_finite(got[route], difference),
                  "root %d, mask %d, link %d, end %d, route %d of %d: element %d is %g, not %g",
                  r->root, r->mask, r->link, r->end, route, routes, k, got[route], difference);
}

Test(infinite_scalar_slopes, derivatives_are_true_or_not_finite) {
    for (int n = 0; n < (POLES + CUSPS) * MASKS * LINKS * ENDS * N; n++) {
        ag_mark mark = ag_mark_now(ctx);
        int k = n % N, c = n / N;
        recipe r = {c / (MASKS * LINKS * ENDS), c / (LINKS * ENDS) % MASKS, c / ENDS % LINKS,
                    c % ENDS};
        double got[CURVATURE_ROUTES], step = r.root < POLES ? SLOPE_STEP : CURVATURE_STEP;
        double slope = (value_along(&r, k, step) - value_along(&r, k, 0)) / step;
        find_slopes(&r, k, got);
        judge(&r, k, got, SLOPE_ROUTES, slope, k == MASKED || r.root >= POLES);
        find_curvatures(&r, k, got);
        /* Under nesting the terms of exp(u) - u cancel as adjoints, which a scalar tape takes for a
         * mask (see docs/ops.md). */
        if (k == MASKED || (r.root >= POLES && r.end != CANCELLING_END))
            judge(&r, k, got, CURVATURE_ROUTES, 2 * slope / step, k == MASKED);
        ag_collect(mark, AG_EMPTY);
    }
}

Test(infinite_scalar_slopes, a_smooth_factor_of_0_wins) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(three_halves), N, AG_SCALAR, NULL);
    for (int k = 0; k < N; k++) {
        ag_dual d[N + 1];
        ag_jet j[N + 1];
        for (int i = 0; i < N; i++) d[i] = ag_dual_make(0, i == k), j[i] = ag_jet_seed(0, i);
        three_halves_ag_dual(d, d + N, NULL), three_halves_ag_jet(j, j + N, NULL);
        cr_expect(d[N].tangent[0] == 0 && j[N].tangent[k] == 0, "input %d", k);
        for (int m = 0; m < 2; m++) cr_expect_eq(through_function(f, 1, m, k), 0, "input %d", k);
    }
}
