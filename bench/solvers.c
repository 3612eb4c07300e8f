/* Times custom rules, foreign code, checkpoints, scans and implicit functions, as
 * python/solvers_peers.py does JAX. Each row gives a value and its gradients. */
#include "support/bodies.h"
#include "support/table.h"

#include <math.h>

#define OF(body) ag_function(r->ctx, body, NULL)

static ag_tensor *total(ag_tensor *x) { return ag_sum(x, AG_ALL_AXES); }

/* The last input weights the result of `user` on the others. */
BODY(weighted, total(ag_mul(in.at[in.count - 1], ag_eval(user, (ag_list){in.at, in.count - 1}))))

static ag_fn *weighted_gradient(row *r, ag_fn *f, ag_ints shape, ag_ints wrt) {
    add_input(r, 100, ag_dtype_of(r->in[0]), shape, -1, 1);
    return ag_value_and_grad(ag_function(r->ctx, weighted, f), wrt);
}

static ag_fn *of_one_input(row *r, ag_fn *f, ag_ints shape) {
    add_input(r, 0, AG_F64, shape, 0.5, 3);
    return weighted_gradient(r, f, shape, AG_WRT(0));
}

BODY(soft_plus, ag_log1p(ag_exp(in.at[0])))
BODY(soft_plus_vjp, ag_mul(in.at[2], ag_sigmoid(in.at[0])))

static ag_fn *custom_vjp(row *r) {
    return of_one_input(r,
                        ag_custom(OF(soft_plus), AG_WRT(0), (ag_rules){.vjp = OF(soft_plus_vjp)}),
                        AG_SHAPE(r->size[0]));
}

static ag_tensor *row_products(ag_tensor *a, ag_tensor *b) {
    return ag_sum(ag_mul(a, b), AG_KEEP_AXES(1));
}
static ag_tensor *over_lengths(ag_tensor *v, ag_tensor *x) {
    return ag_div(v, ag_sqrt(row_products(x, x)));
}

BODY(unit_rows, over_lengths(in.at[0], in.at[0]))
BODY(unit_rows_jvp,
     over_lengths(ag_sub(in.at[2], ag_mul(in.at[1], row_products(in.at[1], in.at[2]))), in.at[0]))

static ag_fn *custom_jvp(row *r) {
    return of_one_input(r,
                        ag_custom(OF(unit_rows), AG_WRT(0), (ag_rules){.jvp = OF(unit_rows_jvp)}),
                        (ag_ints){r->size, 2});
}

static double cbrt_slope(double x, double value) { return value / (3 * x); }

static ag_fn *unary(row *r) {
    return of_one_input(
        r, ag_custom_unary(r->ctx, (ag_unary_callbacks){.value = cbrt, .slope = cbrt_slope}),
        AG_SHAPE(r->size[0]));
}

/* The length of a polygon through the points (i, x[i]). */
static int length(const double *x, double *y, void *user) {
    double sum = 0;
    for (int64_t i = 1; i < *(const int64_t *)user; i++)
        sum += sqrt(1 + (x[i] - x[i - 1]) * (x[i] - x[i - 1]));
    *y = sum;
    return 0;
}

static int length_vjp(const double *x, const double *w, double *product, void *user) {
    int64_t n = *(const int64_t *)user;
    double left = 0;
    for (int64_t i = 0; i < n; i++) {
        double rise = i + 1 < n ? x[i + 1] - x[i] : 0, right = *w * rise / sqrt(1 + rise * rise);
        product[i] = left - right;
        left = right;
    }
    return 0;
}

BODY(of_squares, ag_log(ag_eval(user, AG_LIST(ag_square(in.at[0])))))

static ag_fn *foreign(row *r) {
    ag_extern_callbacks code = {
        .inputs = r->size[0], .value = length, .vjp = length_vjp, .user = (void *)r->size};
    add_input(r, 0, AG_F64, AG_SHAPE(r->size[0]), 0.5, 3);
    return ag_value_and_grad(ag_function(r->ctx, of_squares, ag_extern(r->ctx, code)), AG_WRT(0));
}

static ag_tensor *four_times(ag_list in, void *user) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 4; k++) x = ag_eval(user, AG_LIST(x, in.at[1]));
    return x;
}

BODY(layer, ag_add(in.at[0], ag_mul(0.1, ag_tanh(ag_matmul(in.at[0], in.at[1])))))

static ag_fn *checkpoint(row *r) {
    double bound = pow((double)r->size[1], -0.5);
    add_input(r, 0, AG_F32, (ag_ints){r->size, 2}, -1, 1);
    add_input(r, 1, AG_F32, AG_SHAPE(r->size[1], r->size[1]), -bound, bound);
    ag_fn *block = ag_checkpoint(ag_function(r->ctx, four_times, OF(layer)));
    return weighted_gradient(r, ag_function(r->ctx, four_times, block), (ag_ints){r->size, 2},
                             AG_WRT(0, 1));
}

/* Driven pendulums: (angle, speed; drive; stiffness) -> (angle, speed). */
static void swing(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *torque = ag_sub(in.at[2], ag_mul(in.at[3], ag_sin(in.at[0])));
    out[1] = ag_add(in.at[1], ag_mul(1e-4, torque));
    out[0] = ag_add(in.at[0], ag_mul(1e-4, out[1]));
}

static ag_tensor *swing_in_c(ag_list in, void *user) {
    ag_tensor *state[] = {in.at[0], in.at[1]};
    ag_mark mark = ag_mark_now(ag_context_of(in.at[0]));
    for (int64_t t = 0; t < ag_count(in.at[2]); t++) {
        swing(AG_LIST(state[0], state[1], ag_at(in.at[2], t), in.at[3]), state, user);
        ag_collect(mark, (ag_list){state, 2});
    }
    return state[1];
}

static ag_fn *pendulums(row *r, ag_fn *loop) {
    ag_ints state = AG_SHAPE(r->size[1]);
    add_input(r, 0, AG_F64, state, -1, 1);
    add_input(r, 1, AG_F64, state, -1, 1);
    add_input(r, 2, AG_F64, AG_SHAPE(r->size[0]), -1, 1);
    add_input(r, 3, AG_F64, state, 1, 2);
    return weighted_gradient(r, loop, state, AG_WRT(0, 1, 2, 3));
}

static ag_fn *in_segments(row *r, int64_t segment) {
    return pendulums(r, ag_scan(ag_function_n(r->ctx, swing, 2, NULL),
                                (ag_scan_options){2, 1, .segment = segment}));
}

static ag_fn *scan(row *r) { return in_segments(r, 0); }
static ag_fn *scan_keeping_all(row *r) { return in_segments(r, r->size[0]); }
static ag_fn *eager_scan(row *r) { return r->eager = true, scan(r); }
static ag_fn *plain_tape(row *r) { return r->eager = true, pendulums(r, OF(swing_in_c)); }

/* The solver is 40 rounds of the map. */
static ag_fn *settled(row *r, ag_fn *map, ag_solve_method method) {
    ag_fn *solver = ag_compile(ag_scan(map, (ag_scan_options){1, .steps = 40}));
    ag_fn *f =
        ag_fixed_point(map, solver, (ag_implicit_options){.method = method, .tolerance = 1e-12});
    return weighted_gradient(r, f, AG_SHAPE(r->size[0]), AG_WRT(1, 2));
}

BODY(recurrence, ag_tanh(ag_add(ag_matmul(in.at[1], in.at[0]), in.at[2])))

static ag_fn *dense_root(row *r) {
    int64_t n = r->size[0];
    double bound = 0.7 / sqrt((double)n);
    add_input(r, 0, AG_F64, AG_SHAPE(n), -1, 1);
    add_input(r, 1, AG_F64, AG_SHAPE(n, n), -bound, bound);
    add_input(r, 2, AG_F64, AG_SHAPE(n), -1, 1);
    return settled(r, OF(recurrence), AG_SOLVE_DENSE);
}

BODY(ring,
     ag_tanh(ag_add(ag_mul(in.at[1], ag_add(ag_roll(in.at[0], 1, 0), ag_roll(in.at[0], -1, 0))),
                    in.at[2])))

static ag_fn *matrix_free_root(row *r) {
    for (int k = 0; k < 3; k++)
        add_input(r, k, AG_F64, AG_SHAPE(r->size[0]), k == 1 ? 0.1 : -1, k == 1 ? 0.25 : 1);
    return settled(r, OF(ring), AG_SOLVE_MATRIX_FREE);
}

static const table_entry table[] = {
    {"custom/vjp", custom_vjp, {{100}, {1000000}}},
    {"custom/jvp", custom_jvp, {{16, 8}, {16384, 64}}},
    {"custom/unary", unary, {{100}, {1000000}}},
    {"extern/grad", foreign, {{100}, {1000000}}},
    {"checkpoint/grad", checkpoint, {{8, 16}, {512, 256}}},
    {"scan/grad", scan, {{1000, 16}, {100000, 256}}},
    {"scan/one_segment", scan_keeping_all, {{1000, 16}, {100000, 256}}},
    {"scan/eager", eager_scan, {{1000, 16}, {100000, 256}}},
    {"scan/plain_tape", plain_tape, {{1000, 16}, {100000, 256}}},
    {"fixed_point/dense", dense_root, {{8}, {256}}},
    {"fixed_point/matrix_free", matrix_free_root, {{100}, {100000}}},
};

int main(int argc, char **argv) {
    return time_table(table, sizeof table / sizeof *table, argc, argv);
}
