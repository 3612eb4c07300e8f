/* Random programs in which a zero follows an infinite slope. Every mode must give the true
 * derivative or one that is not finite, and what is masked must get exactly 0. */
#include "oracle.h"
#include "support/fixture.h"
#include "support/random.h"

SUITE_WITH_CONTEXT(infinite_slopes);

enum { N = 4, MASKED = N - 1, LINKS = 2 };
enum { POLES = 7, CUSPS = 5, MASKS = 8, LINK_KINDS = 13, ENDS = 11 };

/* The sum of end(links(mask(root(x)))). Each part is 0 at 0, and each end is flat there. */
typedef struct {
    int root, mask, link[LINKS], end;
} recipe;

#define SUM(x) ag_sum(x, AG_ALL_AXES)

static ag_tensor *root_of(int kind, ag_tensor *x) {
    ag_tensor *pairs = ag_stack(AG_LIST(x, ag_mul(x, -0.5)), 1);
    switch (kind) {
    case 0: return ag_sqrt(x);
    case 1: return ag_pow(x, 0.5);
    case 2: return ag_acos(ag_sub(1, x));
    case 3: return ag_exp(ag_mul(0.5, ag_log(x)));
    case 4: return ag_div(1, ag_rsqrt(x));
    case 5: return ag_exp(ag_mul(0.5, ag_logdet(ag_reshape(x, AG_SHAPE(N, 1, 1)))));
    case 6: return ag_imag(ag_sqrt(ag_complex(ag_neg(x), 0)));
    /* These have the slope 0, and an infinite curvature. */
    case POLES: return ag_norm(pairs, AG_AXES(1));
    case POLES + 1: return ag_hypot(x, ag_sin(x));
    case POLES + 2: return ag_std(pairs, AG_AXES(1), 0);
    case POLES + 3: return ag_abs(ag_complex(x, x));
    default: return ag_sqrt(ag_sum(ag_square(pairs), AG_AXES(1)));
    }
}

/* Each makes the last element constant. */
static ag_tensor *masked(int kind, ag_tensor *u) {
    ag_tensor *kept = REALS(1, 1, 1, 0), *sunk = ag_add(u, REALS(1, 1, 1, -1));
    switch (kind) {
    case 0: return ag_where(kept, u, 0);
    case 1: return ag_mul(kept, u);
    case 2: return ag_pad(ag_narrow(u, 0, 0, MASKED), 0, 0, 1);
    case 3: return ag_index_select(u, INTEGERS(2, 0, 1, 0), 0);
    case 4: return ag_sub(ag_relu(sunk), kept);
    case 5: return ag_sub(ag_clamp(sunk, 0, 9), kept);
    case 6: return ag_sub(ag_max(ag_stack(AG_LIST(sunk, ag_zeros_like(u)), 0), AG_AXES(0)), kept);
    default: return ag_sub(ag_pow(ag_add(u, 1), kept), 1);
    }
}

static ag_tensor *linked(int kind, ag_tensor *u) {
    ag_tensor *square = ag_reshape(u, AG_SHAPE(2, 2)), *matrix = MATRIX(2, 2, -1, -1, 1);
    switch (kind) {
    case 0: return u;
    case 1: return ag_mul(u, -0.5);
    case 2: return ag_flip(ag_roll(u, 1, 0), 0);
    case 3: return ag_cumsum(u, 0);
    case 4: return ag_sub(u, ag_mean(u, AG_ALL_AXES));
    case 5: return ag_reshape(ag_matmul(matrix, ag_transpose(square, 0, 1)), AG_SHAPE(N));
    case 6: return ag_reshape(ag_solve(matrix, square), AG_SHAPE(N));
    case 7: return ag_tanh(u);
    case 8: return ag_div(u, ag_add(2, u));
    case 9: return ag_mul(u, ag_exp(u));
    case 10: return ag_sub(ag_softmax(u, 0), 1.0 / N);
    case 11: return ag_index_add(u, INTEGERS(0, 0, 3, 1), u, 0);
    default: return ag_real(ag_mul(ag_complex(u, u), ag_complex(SCALAR(2), 1)));
    }
}

static ag_tensor *end_of(int kind, ag_tensor *u) {
    switch (kind) {
    case 0: return ag_cos(u);
    case 1: return ag_square(u);
    case 2: return ag_mul(u, ag_sin(u));
    case 3: return ag_pow(u, 2);
    case 4: return ag_sub(ag_exp(u), u);
    case 5: return ag_matmul(u, u);
    case 6: return ag_var(u, AG_ALL_AXES, 0);
    case 7: return ag_hypot(u, 1);
    case 8: return ag_prod(ag_stack(AG_LIST(u, u, ag_ones_like(u)), 0), AG_AXES(0));
    case 9: return ag_logsumexp(ag_stack(AG_LIST(u, ag_neg(u)), 0), AG_AXES(0));
    default: return ag_exp(ag_matmul(MATRIX(2, 1, -1), ag_unsqueeze(u, 0)));
    }
}

static ag_tensor *body(ag_list in, void *user) {
    const recipe *r = user;
    ag_tensor *u = masked(r->mask, root_of(r->root, in.at[0]));
    for (int k = 0; k < LINKS; k++) u = linked(r->link[k], u);
    return SUM(end_of(r->end, u));
}

static recipe random_recipe(rng *g, int first_root, int roots) {
    recipe r = {.root = first_root + (int)random_int(g, 0, roots - 1)};
    r.mask = (int)random_int(g, 0, MASKS - 1);
    for (int k = 0; k < LINKS; k++) r.link[k] = (int)random_int(g, 0, LINK_KINDS - 1);
    r.end = (int)random_int(g, 0, ENDS - 1);
    return r;
}

static double value_along(ag_fn *f, int k, double step) {
    return ag_item(ag_eval(f, AG_LIST(ag_mul(ag_at(ag_eye(ctx, AG_F64, N), k), step))));
}

/* At 0: eagerly, compiled, or under vmap beside an ordinary point. */
enum { EAGER, COMPILED, MAPPED, SETTINGS };
static ag_tensor *at_origin(ag_fn *f, int setting) {
    ag_tensor *x = ag_zeros(ctx, AG_F64, AG_SHAPE(N));
    if (setting != MAPPED) return ag_eval(setting == COMPILED ? ag_compile(f) : f, AG_LIST(x));
    return ag_at(ag_eval(ag_vmap(f, AG_INTS(0)), AG_LIST(ag_stack(AG_LIST(ag_add(x, 0.3), x), 0))),
                 1);
}

static ag_fn *derived(ag_fn *f, int reverse) {
    return ag_jacobian(f, AG_WRT(0), reverse ? AG_REVERSE : AG_FORWARD);
}

static void judge(const recipe *r, int route, ag_tensor *derivatives, const double *difference) {
    double got[N] = {0};
    ag_read(derivatives, AG_F64, got);
    for (int k = 0; k < N; k++)
        cr_expect(k == MASKED ? got[k] == 0 : is_true_or_not_finite(got[k], difference[k]),
                  "root %d, mask %d, links %d %d, end %d, route %d: element %d is %g, not %g",
                  r->root, r->mask, r->link[0], r->link[1], r->end, route, k, got[k],
                  difference[k]);
}

Test(infinite_slopes, slopes_are_true_or_not_finite) {
    rng g = {1};
    for (int trial = 0; trial < 400; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        recipe r = random_recipe(&g, 0, POLES);
        ag_fn *f = ag_function(ctx, body, &r);
        double slope[N];
        for (int k = 0; k < N; k++)
            slope[k] = (value_along(f, k, SLOPE_STEP) - value_along(f, k, 0)) / SLOPE_STEP;
        for (int route = 0; route < 2 * SETTINGS; route++)
            judge(&r, route, at_origin(derived(f, route % 2), route / 2), slope);
        ag_collect(mark, AG_EMPTY);
    }
}

Test(infinite_slopes, distances_have_slope_0_and_curvatures_that_are_true_or_not_finite) {
    rng g = {2};
    for (int trial = 0; trial < 200; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        recipe r = random_recipe(&g, POLES, CUSPS);
        ag_fn *f = ag_function(ctx, body, &r);
        double curvature[N], step = CURVATURE_STEP;
        for (int k = 0; k < N; k++)
            curvature[k] = 2 * (value_along(f, k, step) - value_along(f, k, 0)) / (step * step);
        for (int route = 0; route < 2 * SETTINGS; route++)
            EXPECT_SAME(at_origin(derived(f, route % 2), route / 2), REALS(0, 0, 0, 0));
        for (int route = 0; route < 4 * SETTINGS; route++) {
            ag_fn *hessian = derived(derived(f, route & 1), route & 2);
            judge(&r, route, ag_diagonal(at_origin(hessian, route / 4)), curvature);
        }
        ag_collect(mark, AG_EMPTY);
    }
}

#define BODY(name, call)                                                                           \
    static ag_tensor *name(ag_list in, void *user) {                                               \
        ag_tensor *x = in.at[0];                                                                   \
        (void)user;                                                                                \
        return SUM(call);                                                                          \
    }
BODY(three_halves, ag_mul(x, ag_sqrt(x)))
BODY(masked_roots, ag_mul(ag_sqrt(x), ag_mul(ag_zeros_like(x), ag_sqrt(x))))
BODY(zero_over_root, ag_div(ag_zeros_like(x), ag_add(1, ag_sqrt(x))))
BODY(flat_after_log, ag_cos(ag_relu(ag_log(x))))
BODY(cosine_of_norm, ag_cos(ag_div(ag_norm(x, AG_ALL_AXES), 2)))

Test(infinite_slopes, factors_and_flat_pieces_give_0) {
    ag_tensor *(*const bodies[])(ag_list, void *) = {three_halves, masked_roots, zero_over_root,
                                                     flat_after_log, cosine_of_norm};
    for (size_t k = 0; k < sizeof bodies / sizeof *bodies; k++)
        for (int route = 0; route < 2 * SETTINGS; route++)
            EXPECT_CLOSE(
                at_origin(derived(ag_function(ctx, bodies[k], NULL), route % 2), route / 2),
                REALS(0, 0, 0, 0), 0, 0, "body %zu, route %d", k, route);
}

static ag_tensor *squared_root(ag_list in, void *user) {
    const int *kind = user;
    ag_tensor *u = kind[0] < POLES ? ag_abs(in.at[0]) : root_of(kind[0], in.at[0]);
    return SUM(kind[1] == 0 ? ag_square(u) : kind[1] == 1 ? ag_mul(u, u) : ag_pow(u, 2));
}

/* Many elements make std and complex abs run fused. */
Test(infinite_slopes, squares_of_roots_have_their_true_curvature) {
    const double curvature[] = {2, 2.5, 4, 1.125, 4, 2.5};
    for (int k = 0; k < 3 * (CUSPS + 1); k++) {
        int kind[] = {POLES - 1 + k / 3, k % 3};
        ag_fn *f = ag_function(ctx, squared_root, kind);
        for (int route = 0; route < 4 * SETTINGS; route++)
            EXPECT_CLOSE(at_origin(derived(derived(f, route & 1), route & 2), route / 4),
                         ag_mul(ag_eye(ctx, AG_F64, N), curvature[k / 3]), 1e-14, 0,
                         "root %d, square %d, route %d", kind[0], kind[1], route);
        ag_tensor *many = ag_zeros(ctx, AG_F64, AG_SHAPE(20000));
        EXPECT_SAME(ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(many, ag_ones_like(many))),
                    ag_full_like(many, curvature[k / 3]));
    }
}

static ag_tensor *cosine_of_root(ag_list in, void *kind) {
    return SUM(ag_cos(root_of(*(int *)kind, in.at[0])));
}

Test(infinite_slopes, a_cusp_shows_in_tensors_that_are_large_enough_to_fuse) {
    ag_tensor *many = ag_zeros(ctx, AG_F64, AG_SHAPE(20000));
    for (int kind = POLES; kind < POLES + CUSPS; kind++) {
        ag_fn *hvp = ag_hvp(ag_function(ctx, cosine_of_root, &kind), AG_WRT(0));
        ag_tensor *product = ag_eval(hvp, AG_LIST(many, ag_ones_like(many)));
        cr_expect_eq(ag_item(SUM(ag_isfinite(product))), 0, "root %d", kind);
    }
}

/* A function of x[0] times each of two matrices, of which the singular one is masked. */
static ag_tensor *masked_matrix(ag_list in, void *user) {
    const int *kind = user;
    ag_tensor *both = ag_reshape(REALS(4, 1, 1, 2, 1, -1, -1, 1), AG_SHAPE(2, 2, 2));
    ag_tensor *a = ag_mul(ag_narrow(both, 0, 0, kind[1]), ag_add(ag_at(in.at[0], 0), 4));
    ag_tensor *b = ag_reshape(ag_exp(in.at[0]), AG_SHAPE(2, 2));
    ag_tensor *y = kind[0] == 0   ? ag_solve(a, b)
                   : kind[0] == 1 ? ag_solve_triangular(ag_cholesky(a), b, true)
                                  : ag_logdet(a);
    return SUM(ag_sin(ag_at(y, 0)));
}

Test(infinite_slopes, a_masked_singular_matrix_changes_no_derivative) {
    for (int kind = 0; kind < 3; kind++)
        for (int route = 0; route < 8 * SETTINGS; route++) {
            ag_tensor *found[2];
            for (int matrices = 1; matrices <= 2; matrices++) {
                int choice[] = {kind, matrices};
                ag_fn *f = ag_function(ctx, masked_matrix, choice);
                f = derived(derived(derived(f, route & 1), route & 2), route & 4);
                found[matrices - 1] = at_origin(f, route / 8);
            }
            EXPECT_CLOSE(found[1], found[0], 1e-12, 1e-14, "op %d, route %d", kind, route);
        }
}

static ag_tensor *mixed_roots(ag_list in, void *matrix) {
    return ag_matmul(matrix, ag_sqrt(in.at[0]));
}

static ag_tensor *roots_of_mixed(ag_list in, void *matrix) {
    return ag_sqrt(ag_matmul(matrix, in.at[0]));
}

Test(infinite_slopes, zeros_that_a_sparse_pattern_drops_spoil_nothing) {
    ag_tensor *x = REALS(0, 1, 4);
    for (int route = 0; route < 8; route++) {
        double first = route & 1 ? 2 : -2; /* a radicand must not fall below 0 */
        ag_tensor *matrix = MATRIX(3, first, 0, 0, 0, 4, 0, 0, 0, 1);
        ag_fn *f = ag_function(ctx, route & 1 ? roots_of_mixed : mixed_roots, matrix);
        ag_sparse_options options = {.mode = route & 2 ? AG_REVERSE : AG_FORWARD};
        f = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), options);
        EXPECT_CLOSE(ag_eval(route & 4 ? ag_compile(f) : f, AG_LIST(x)),
                     REALS(first * INFINITY, route & 1 ? 1 : 2, 0.25), 1e-15, 0, "route %d", route);
    }
}
