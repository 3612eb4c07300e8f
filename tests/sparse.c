/* Sparse Jacobians and Hessians: their values, how tight their patterns are, and what they refuse.
 */
#include "core/pattern.h"
#include "ops/rules.h"
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"

SUITE_WITH_CONTEXT(sparse);

#define DEFAULTS ((ag_sparse_options){0})
#define BODY(name) static ag_tensor *name(ag_list in, __attribute__((unused)) void *user)
#define X in.at[0]

static ag_tensor *random_reals(ag_ints shape) {
    static rng r = {7};
    return random_tensor(&r, ctx, AG_F64, shape, 0.5, 1.5);
}

/* The matrix that a pattern's two forms and the values describe. */
static ag_tensor *expanded(ag_pattern p, ag_tensor *values) {
    ag_ctx *own = ag_context_of(values);
    for (int64_t i = 0; own && i < p.rows; i++)
        for (int64_t k = p.row_start[i]; k < p.row_start[i + 1]; k++)
            if (p.row[k] != i || (k > p.row_start[i] && p.column[k] <= p.column[k - 1]))
                return ag_fail(own, "the entries are out of order");
    ag_tensor *places = ag_add(ag_mul(ag_from(own, AG_I64, AG_SHAPE(p.count), p.row), p.columns),
                               ag_from(own, AG_I64, AG_SHAPE(p.count), p.column));
    ag_tensor *zeros = ag_zeros(own, ag_dtype_of(values), AG_SHAPE(p.rows * p.columns));
    return ag_reshape(ag_index_add(zeros, places, values, 0), AG_SHAPE(p.rows, p.columns));
}

/* The pattern is found from zeros, at which much is zero that is not elsewhere. */
static phrase against_dense(ag_fn *f, bool hessian, ag_ints wrt, ag_list in, ag_sparse_options how,
                            bool compiled) {
    tensors zeros = joined(in, AG_EMPTY);
    for (int k = 0; k < in.count; k++) zeros.at[k] = ag_zeros_like(in.at[k]);
    ag_fn *sparse =
        (hessian ? ag_sparse_hessian : ag_sparse_jacobian)(f, wrt, list_of(&zeros), how);
    if (compiled) sparse = ag_compile(sparse);
    ag_tensor *got = ag_eval(sparse, in);
    ag_tensor *whole = dense_jacobian(hessian ? ag_grad(f, wrt) : f, wrt, in);
    if (how.triangle) whole = (how.triangle == AG_LOWER_TRIANGLE ? ag_tril : ag_triu)(whole, 0);
    got = how.dense ? got : expanded(ag_pattern_of(sparse), got);
    return matrix_difference(got, ag_cast(whole, ag_dtype_of(got)));
}

static ag_sparse_options random_options(rng *r) {
    ag_triangle triangle = random_chance(r, 0.3) ? random_int(r, 1, 2) : AG_ALL_ENTRIES;
    ag_mode mode = random_int(r, AG_AUTO, AG_REVERSE);
    return (ag_sparse_options){triangle, mode, random_chance(r, 0.2)};
}

static phrase jacobian_property(program *p, rng *r) {
    return against_dense(program_function(p), false, program_wrt(p), program_inputs(p),
                         random_options(r), random_chance(r, 0.5));
}

static phrase hessian_property(program *p, rng *r) {
    return against_dense(scalar_function(p->ctx, p), true, program_wrt(p), program_inputs(p),
                         random_options(r), random_chance(r, 0.5));
}

Test(sparse, jacobians_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(1000, 500, jacobian_property));
}

Test(sparse, hessians_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(2000, 400, hessian_property));
}

/* Products of the elements that two constant lists pick: any graph that one likes. */
BODY(edge_terms) {
    ag_tensor *const *ends = user;
    return ag_sin(ag_mul(ag_index_select(X, ends[0], 0), ag_index_select(X, ends[1], 0)));
}
BODY(edge_sum) { return ag_sum(edge_terms(in, user), AG_ALL_AXES); }
BODY(edge_flows) { return ag_index_add(X, *(ag_tensor **)user, edge_terms(in, user), 0); }

Test(sparse, random_graphs_with_few_and_with_many_colours) {
    for (int k = 0; k < 60; k++) {
        rng r = {(uint64_t)k};
        int64_t n = k < 50 ? 2 + k : 170, edges = k < 50 ? n * (1 + k % 3) : 600L * (k - 49);
        ag_tensor *ends[] = {random_tensor(&r, ctx, AG_I64, AG_SHAPE(edges), 0, k % 2 ? n : n / 2),
                             random_tensor(&r, ctx, AG_I64, AG_SHAPE(edges), -n, n)};
        ag_tensor *x = random_reals(AG_SHAPE(n));
        for (int hessian = 0; hessian < 2; hessian++)
            EXPECT_NO_DIFFERENCE(
                against_dense(ag_function(ctx, hessian ? edge_sum : edge_flows, ends), hessian,
                              AG_WRT(0), AG_LIST(x), random_options(&r), k % 2));
    }
}

static ag_tensor *stencil(void) {
    return ag_reshape(REALS(0, 1, 0, 2, -4, 3, 0, 5, 0), AG_SHAPE(1, 1, 3, 3));
}
static ag_tensor *planes(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(1, 2, 4, 4)); }
static ag_tensor *definite(ag_tensor *x) { return ag_add(x, ag_mul(9, ag_eye(ctx, AG_F64, 4))); }
static ag_tensor *sides(ag_tensor *x) { return ag_sin(ag_narrow(ag_flip(x, 0), 2, 0, 2)); }

BODY(rolled) { return ag_mul(X, ag_roll(X, 1, 2)); }
BODY(padded) { return ag_pad(ag_slice(X, 1, 3, 0, -2), 2, 1, 2); }
BODY(masked) { return ag_mul(ag_triu(X, 1), REALS(1, 0, 2, 3)); }
BODY(frozen) { return ag_mul(X, ag_add(ag_stop_gradient(ag_flip(X, 1)), ag_floor(ag_flip(X, 2)))); }
BODY(compared) { return ag_mul(X, ag_gt(ag_sum(X, AG_ALL_AXES), 0)); }
BODY(picked) { return ag_index_select(X, INTEGERS(-1, 0, 0), 1); }
BODY(scattered) { return ag_index_add(X, INTEGERS(1, 1, 3, 0), ag_square(X), 2); }
BODY(running) { return ag_cumsum(X, 1); }
BODY(rows) { return ag_softmax(X, 1); }
BODY(norms) { return ag_norm(X, AG_AXES(0, 2)); }
BODY(banded) { return ag_matmul(ag_triu(ag_tril(ag_ones(ctx, AG_F64, AG_SHAPE(4, 4)), 1), -1), X); }
BODY(squared) { return ag_matmul(X, ag_tril(ag_at(X, 0), 0)); }
BODY(diffused) {
    return ag_conv2d(ag_reshape(X, AG_SHAPE(2, 1, 4, 4)), stencil(),
                     (ag_conv_options){.padding = {1, 1}});
}
BODY(self_convolved) {
    ag_tensor *kernel = ag_reshape(ag_narrow(ag_at(X, 1), 0, 0, 2), AG_SHAPE(2, 1, 2, 2));
    return ag_conv2d(planes(X), kernel, (ag_conv_options){.dilation = {2, 1}, .groups = 2});
}
BODY(spread) {
    return ag_conv_transpose2d(planes(X), ag_ones(ctx, AG_F64, AG_SHAPE(2, 3, 2, 3)),
                               (ag_conv_options){.stride = {2, 1}, .padding = {0, 1}});
}
BODY(pooled) { return ag_avg_pool2d(planes(X), (ag_pool_options){{3, 2}, {2, 2}, {1, 0}}); }
BODY(solved) { return ag_solve(definite(X), sides(X)); }
BODY(forwards) { return ag_solve_triangular(definite(X), sides(X), true); }
BODY(backwards) { return ag_solve_triangular(definite(X), sides(X), false); }
BODY(factored) { return ag_cholesky(definite(X)); }
BODY(determinants) { return ag_logdet(definite(X)); }
BODY(sum_of_sines) { return ag_sum(ag_sin((*(ag_body **)user)(in, NULL)), AG_ALL_AXES); }

static int64_t nonzeros(ag_tensor *x) {
    return (int64_t)ag_item(ag_sum(ag_gt(ag_abs(x), 1e-15), AG_ALL_AXES));
}

Test(sparse, patterns_of_single_ops_are_exact) {
    ag_body *bodies[] = {rolled,  padded, masked, frozen,   compared,  picked,   scattered,
                         running, rows,   norms,  banded,   squared,   diffused, self_convolved,
                         spread,  pooled, solved, forwards, backwards, factored, determinants};
    ag_tensor *x = random_reals(AG_SHAPE(2, 4, 4));
    for (size_t k = 0; k < sizeof bodies / sizeof *bodies; k++)
        for (int hessian = 0; hessian < 2; hessian++) {
            ag_fn *f = ag_function(ctx, hessian ? sum_of_sines : bodies[k], &bodies[k]);
            ag_fn *first = hessian ? ag_grad(f, AG_WRT(0)) : f;
            ag_pattern p =
                ag_pattern_of(ag_sparse_jacobian(first, AG_WRT(0), AG_LIST(x), DEFAULTS));
            cr_expect_eq(p.count, nonzeros(dense_jacobian(first, AG_WRT(0), AG_LIST(x))),
                         "body %zu, order %d: %lld entries", k, 1 + hessian, (long long)p.count);
            EXPECT_NO_DIFFERENCE(against_dense(f, hessian, AG_WRT(0), AG_LIST(x), DEFAULTS, false));
        }
}

static int64_t entries(ag_fn *f, ag_list like) {
    return ag_pattern_of(ag_sparse_jacobian(f, AG_WRT(0), like, DEFAULTS)).count;
}

BODY(branched) { return ag_where(ag_gt(X, 0), X, ag_flip(X, 1)); }
BODY(looked_up) { return ag_gather(X, in.at[1], 1); }
BODY(dropped_in) { return ag_scatter_add(ag_zeros_like(X), in.at[1], X, 1); }
BODY(largest) { return ag_max_pool2d(planes(X), (ag_pool_options){.kernel = {2, 2}}); }

Test(sparse, choices_made_by_values_keep_every_alternative) {
    ag_tensor *x = random_reals(AG_SHAPE(8, 4)), *index = ag_zeros(ctx, AG_I64, AG_SHAPE(8, 4));
    cr_expect_eq(entries(ag_function(ctx, branched, NULL), AG_LIST(x)), 32L * 2);
    cr_expect_eq(entries(ag_function(ctx, looked_up, NULL), AG_LIST(x, index)), 32L * 4);
    cr_expect_eq(entries(ag_function(ctx, dropped_in, NULL), AG_LIST(x, index)), 32L * 4);
    cr_expect_eq(entries(ag_function(ctx, largest, NULL), AG_LIST(x)), 8L * 4);
}

/* Problem 71 of Hock and Schittkowski: an objective and two constraints. */
static void problem_71(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *first_three = ag_sum(ag_narrow(X, 0, 0, 3), AG_ALL_AXES);
    out[0] = ag_add(ag_mul(ag_mul(ag_at(X, 0), ag_at(X, 3)), first_three), ag_at(X, 2));
    out[1] = ag_stack(AG_LIST(ag_prod(X, AG_ALL_AXES), ag_sum(ag_square(X), AG_ALL_AXES)), 0);
}

Test(sparse, a_lagrangian_takes_its_multipliers_as_inputs) {
    ag_fn *lagrangian = ag_lagrangian(ag_function_n(ctx, problem_71, 2, NULL));
    ag_tensor *x = REALS(1, 2, 3, 4);
    ag_fn *h =
        ag_compile(ag_sparse_hessian(lagrangian, AG_WRT(0), AG_LIST(x, SCALAR(0), REALS(0, 0)),
                                     (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE}));
    EXPECT_SAME(ag_eval(h, AG_LIST(x, SCALAR(1), REALS(0, 0))),
                REALS(8, 4, 0, 4, 0, 0, 7, 1, 1, 0));
    EXPECT_SAME(ag_eval(h, AG_LIST(x, SCALAR(0), REALS(1, 5))),
                REALS(10, 12, 10, 8, 4, 10, 6, 3, 2, 10));
    EXPECT_ERROR(ag_eval(lagrangian, AG_LIST(x, SCALAR(1), REALS(1))), AG_ERROR_SHAPE,
                 "multiplier");
    EXPECT_ERROR(ag_eval(lagrangian, AG_LIST(x)), AG_ERROR_ARGUMENT, "2 multipliers");
}

BODY(arrow) { return ag_sum(ag_sin(ag_mul(X, ag_at(X, -1))), AG_ALL_AXES); }
BODY(bordered) {
    ag_tensor *total = ag_sum(ag_square(X), AG_KEEP_AXES(0));
    return ag_cat(AG_LIST(ag_mul(X, ag_at(X, 0)), total), 0);
}
BODY(deviation) { return ag_std(ag_softmax(X, 0), AG_ALL_AXES, 0); }
BODY(few_parameters) { return ag_cumsum(ag_sin(ag_matmul(in.at[1], X)), 0); }

/* Each has a part that would take n squared steps, or bytes, if its sets were written out. */
Test(sparse, dense_rows_and_columns_cost_only_their_length) {
    const int64_t n = 100000;
    ag_tensor *x = random_reals(AG_SHAPE(n)), *times = random_reals(AG_SHAPE(n, 3));
    const struct {
        ag_body *body;
        ag_list in;
        int64_t count, products;
    } cases[] = {{arrow, AG_LIST(x), 3 * n - 2, 2},
                 {bordered, AG_LIST(x), 3 * n - 1, 3},
                 {deviation, AG_LIST(x), n, 1},
                 {few_parameters, AG_LIST(REALS(1, 2, 3), times), 3 * n, 3}};
    for (int k = 0; k < 4; k++) {
        ag_reset_peak(ctx);
        size_t before = ag_memory(ctx).live_bytes;
        ag_fn *f = ag_function(ctx, cases[k].body, NULL);
        ag_fn *sparse =
            (k ? ag_sparse_jacobian : ag_sparse_hessian)(f, AG_WRT(0), cases[k].in, DEFAULTS);
        ag_pattern p = ag_pattern_of(sparse);
        cr_expect(p.count == cases[k].count && p.products == cases[k].products,
                  "case %d: %lld entries, %lld products", k, (long long)p.count,
                  (long long)p.products);
        cr_expect_lt(ag_memory(ctx).peak_bytes - before, 600 * (size_t)n, "case %d", k);
        /* The entries add up to what one product with ones does. */
        tensors along = joined(cases[k].in, AG_LIST(ag_ones_like(cases[k].in.at[0])));
        ag_tensor *product = ag_eval((k ? ag_jvp : ag_hvp)(f, AG_WRT(0)), list_of(&along));
        EXPECT_CLOSE(ag_sum(ag_eval(sparse, cases[k].in), AG_ALL_AXES),
                     ag_sum(product, AG_ALL_AXES), 1e-9, 1e-15, "case %d", k);
    }
}

BODY(heavy) {
    ag_tensor *wide = ag_mul(ag_unsqueeze(X, 1), ag_linspace(ctx, AG_F64, 1, 2, 20000));
    return ag_cumsum(ag_mean(ag_square(wide), AG_AXES(1)), 0);
}

Test(sparse, lanes_that_do_not_fit_together_run_in_chunks) {
    ag_tensor *x = random_reals(AG_SHAPE(40));
    ag_fn *f = ag_function(ctx, heavy, NULL);
    ag_fn *sparse =
        ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.dense = true});
    ag_tensor *slope = ag_mul(ag_div(ag_at(ag_eval(f, AG_LIST(x)), 0), ag_square(ag_at(x, 0))), 2);
    EXPECT_CLOSE(ag_eval(ag_compile(sparse), AG_LIST(x)),
                 ag_tril(ag_broadcast_to(ag_mul(slope, x), AG_SHAPE(40, 40)), 0), 1e-12, 0,
                 "entries");
}

BODY(coupled) { return ag_mul(ag_sin(bordered(in, user)), ag_sum(in.at[1], AG_ALL_AXES)); }
BODY(coupled_sum) { return ag_mul(arrow(in, user), ag_exp(ag_at(in.at[1], 0))); }
BODY(dense_of) { return dense_jacobian(user, AG_WRT(1, 0), in); }

Test(sparse, they_nest_in_every_transform) {
    ag_list in = AG_LIST(random_reals(AG_SHAPE(12)), random_reals(AG_SHAPE(1)));
    ag_sparse_options dense = {.dense = true};
    ag_fn *f = ag_function(ctx, coupled, NULL), *g = ag_function(ctx, coupled_sum, NULL);
    ag_fn *sparse[] = {ag_sparse_jacobian(f, AG_WRT(1, 0), in, dense),
                       ag_sparse_hessian(g, AG_WRT(1, 0), in, dense)};
    ag_fn *first[] = {f, ag_grad(g, AG_WRT(1, 0))};
    for (int k = 0; k < 2; k++) {
        EXPECT_NO_DIFFERENCE(any_nesting_difference(sparse[k], ag_function(ctx, dense_of, first[k]),
                                                    in, AG_WRT(0, 1), 2, 1e-11));
        EXPECT_NO_DIFFERENCE(against_dense(sparse[k], false, AG_WRT(0), in, DEFAULTS, true));
    }
}

BODY(nothing) { return ag_floor(X); }

Test(sparse, a_matrix_may_have_no_entries) {
    for (int64_t n = 0; n < 3; n += 2) {
        ag_tensor *x = random_reals(AG_SHAPE(n));
        ag_fn *f = ag_function(ctx, nothing, NULL);
        EXPECT_SAME(
            ag_eval(ag_compile(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), DEFAULTS)), AG_LIST(x)),
            ag_zeros(ctx, AG_F64, AG_SHAPE(0)));
        EXPECT_SAME(ag_eval(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x),
                                               (ag_sparse_options){.dense = true}),
                            AG_LIST(x)),
                    ag_zeros(ctx, AG_F64, AG_SHAPE(n, n)));
    }
}

BODY(flipped_tangent) { return ag_flip(in.at[2], 0); }

Test(sparse, a_custom_rule_gives_the_pattern_and_not_the_body) {
    ag_fn *rule = ag_function(ctx, flipped_tangent, NULL), *body = ag_function(ctx, nothing, NULL);
    for (int k = 0; k < 2; k++) {
        ag_fn *f =
            ag_custom(body, AG_WRT(0), (ag_rules){.jvp = k ? NULL : rule, .vjp = k ? rule : NULL});
        cr_expect_eq(entries(f, AG_LIST(REALS(1, 2, 3))), 3);
        EXPECT_NO_DIFFERENCE(
            against_dense(f, false, AG_WRT(0), AG_LIST(REALS(1, 2, 3)), DEFAULTS, k));
    }
}

/* An op on raw memory: (t, x) -> t, reversed if the first element of x is negative. */
static bool run_switch(const ag_frame *frame) {
    const ag_array *t = &frame->in[0];
    int64_t n = ag_elements(t->type), length = t->shape[t->rank - 1];
    bool reversed = *(double *)frame->in[1].data < 0;
    if (reversed && frame->attr.at[0])
        return ag_refuse_stale_pattern(frame->ctx, "switch", "a branch went the other way");
    for (int64_t k = 0; k < n; k++) {
        int64_t j = reversed ? length - 1 - k % length : k % length;
        ((double *)frame->out->data)[k] =
            ((double *)t->data)[k / length * t->stride[0] + j * t->stride[t->rank - 1]];
    }
    return true;
}

static void switch_pattern(ag_dependence *trace) {
    for (int64_t k = 0; k < trace->step->in.at[0]->count; k++) trace->out[0][k] = trace->in[0][k];
}

BODY(switched) {
    return ag_apply(user, AG_LIST(X, ag_stop_gradient(X)), X->type,
                    AG_INTS(((ag_op *)user)->pattern != NULL));
}

static void push_switch(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    ag_dispatch(step, out);
    *out_tangent = ag_apply(step->op, AG_LIST(tangent[0], step->in.at[1]), *step->type, step->attr);
}

Test(sparse, an_unknown_op_is_dense_unless_it_states_a_pattern) {
    ag_op op = {
        .name = "switch", .run = run_switch, .push = push_switch, .batch = ag_batch_leading};
    ag_fn *f = ag_function(ctx, switched, &op);
    ag_tensor *x = REALS(1, 2, 3);
    cr_expect_eq(entries(f, AG_LIST(x)), 9);
    EXPECT_NO_DIFFERENCE(against_dense(f, false, AG_WRT(0), AG_LIST(ag_neg(x)), DEFAULTS, true));
    op.pattern = switch_pattern;
    ag_fn *sparse = ag_compile(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), DEFAULTS));
    EXPECT_SAME(ag_eval(sparse, AG_LIST(x)), REALS(1, 1, 1));
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(ag_neg(x))), AG_ERROR_STATE, "no longer holds");
    op.pattern = NULL;
    EXPECT_SAME(ag_eval(f, AG_LIST(ag_neg(x))), REALS(-3, -2, -1));
}

BODY(weighted) { return ag_matmul(user, X); }
BODY(rated) { return ag_add(X, ag_mul(*(double *)user, ag_flip(X, 0))); }

Test(sparse, a_changed_function_keeps_its_pattern_only_if_that_holds) {
    ag_tensor *x = REALS(1, 1), *weights = ag_copy(MATRIX(2, 1, 0, 2, 3));
    ag_fn *eager =
        ag_sparse_jacobian(ag_function(ctx, weighted, weights), AG_WRT(0), AG_LIST(x), DEFAULTS);
    ag_fn *both[] = {eager, ag_compile(eager)};
    for (int k = 0; k < 2; k++) {
        ag_write(weights, MATRIX(2, 4, 0, 0, 5));
        EXPECT_SAME(ag_eval(both[k], AG_LIST(x)), REALS(4, 0, 5));
        ag_write(weights, MATRIX(2, 4, 1, 0, 5));
        EXPECT_ERROR(ag_eval(both[k], AG_LIST(x)), AG_ERROR_STATE, "no longer holds");
    }
    double rate = 0;
    eager = ag_sparse_jacobian(ag_function(ctx, rated, &rate), AG_WRT(0), AG_LIST(x), DEFAULTS);
    rate = 2;
    EXPECT_SAME(ag_eval(eager, AG_LIST(x)), REALS(1, 2, 2, 1));
}

BODY(branches_in_c) { return ag_item(ag_at(X, 0)) > 0 ? X : ag_flip(X, 0); }
BODY(out_of_range) { return ag_index_select(X, INTEGERS(2), 0); }
BODY(integral) { return ag_cast(X, AG_I64); }
BODY(centred) { return ag_sub(X, ag_mean(X, AG_ALL_AXES)); }

Test(sparse, refusals) {
    ag_tensor *x = REALS(1, 2);
    ag_fn *f = ag_function(ctx, centred, NULL),
          *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), DEFAULTS);
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(REALS(1, 2, 3))), AG_ERROR_SHAPE, "pattern is for f64[2]");
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(ag_cast(x, AG_F32))), AG_ERROR_TYPE, "pattern is for");
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(x, x)), AG_ERROR_ARGUMENT, "1 inputs, not 2");
    EXPECT_ERROR(ag_pattern_of(f), AG_ERROR_ARGUMENT, "no sparse");
    EXPECT_ERROR(entries(f, AG_EMPTY), AG_ERROR_ARGUMENT, "input 0 is to vary");
    EXPECT_ERROR(entries(f, AG_LIST(x, NULL)), AG_ERROR_ARGUMENT, "input 1 is NULL");
    EXPECT_ERROR(entries(f, AG_LIST(INTEGERS(1))), AG_ERROR_TYPE, "input that varies");
    EXPECT_ERROR(entries(ag_function(ctx, integral, NULL), AG_LIST(x)), AG_ERROR_TYPE, "a result");
    EXPECT_ERROR(entries(ag_function(ctx, branches_in_c, NULL), AG_LIST(x)), AG_ERROR_STATE,
                 "ag_where");
    EXPECT_ERROR(entries(ag_function(ctx, out_of_range, NULL), AG_LIST(x)), AG_ERROR_INDEX,
                 "index 2");
    EXPECT_ERROR(entries(f, AG_LIST(random_reals(AG_SHAPE(200000)))), AG_ERROR_LIMIT,
                 "200000 by 200000");
    EXPECT_ERROR(ag_sparse_hessian(f, AG_WRT(0), AG_LIST(x), DEFAULTS), AG_ERROR_SHAPE, "scalar");
    EXPECT_ERROR(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.mode = 3}),
                 AG_ERROR_ARGUMENT, "no mode");
    EXPECT_ERROR(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.triangle = 3}),
                 AG_ERROR_ARGUMENT, "no triangle");
    cr_expect_null(ag_sparse_hessian(NULL, AG_WRT(0), AG_LIST(x), DEFAULTS));
}
