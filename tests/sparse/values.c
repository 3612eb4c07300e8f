/* The entries of sparse Jacobians and Hessians, and what they cost. */
#include "expect.h"
#include "support/nestings.h"

SUITE_WITH_CONTEXT(values);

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

Test(values, jacobians_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(1000, 500, jacobian_property));
}

Test(values, hessians_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(2000, 400, hessian_property));
}

/* Products of the elements that two constant lists pick: any graph that one likes. */
BODY_NAMED(edge_terms) {
    ag_tensor *const *ends = user;
    return ag_sin(ag_mul(ag_index_select(X, ends[0], 0), ag_index_select(X, ends[1], 0)));
}
BODY_NAMED(edge_sum) { return ag_sum(edge_terms(in, user), AG_ALL_AXES); }
BODY_NAMED(edge_flows) { return ag_index_add(X, *(ag_tensor **)user, edge_terms(in, user), 0); }

Test(values, random_graphs_with_few_and_with_many_colours) {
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

/* Problem 71 of Hock and Schittkowski: an objective and two constraints. */
static void problem_71(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *first_three = ag_sum(ag_narrow(X, 0, 0, 3), AG_ALL_AXES);
    out[0] = ag_add(ag_mul(ag_mul(ag_at(X, 0), ag_at(X, 3)), first_three), ag_at(X, 2));
    out[1] = ag_stack(AG_LIST(ag_prod(X, AG_ALL_AXES), ag_sum(ag_square(X), AG_ALL_AXES)), 0);
}

Test(values, a_lagrangian_takes_its_multipliers_as_inputs) {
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

BODY_NAMED(arrow) { return ag_sum(ag_sin(ag_mul(X, ag_at(X, -1))), AG_ALL_AXES); }
BODY_NAMED(bordered) {
    ag_tensor *total = ag_sum(ag_square(X), AG_KEEP_AXES(0));
    return ag_cat(AG_LIST(ag_mul(X, ag_at(X, 0)), total), 0);
}
BODY_NAMED(deviation) { return ag_std(ag_softmax(X, 0), AG_ALL_AXES, 0); }
BODY_NAMED(few_parameters) { return ag_cumsum(ag_sin(ag_matmul(in.at[1], X)), 0); }

/* Each has a part that would take n squared steps, or bytes, if its sets were written out. */
Test(values, dense_rows_and_columns_cost_only_their_length) {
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

BODY_NAMED(heavy) {
    ag_tensor *wide = ag_mul(ag_unsqueeze(X, 1), ag_linspace(ctx, AG_F64, 1, 2, 20000));
    return ag_cumsum(ag_mean(ag_square(wide), AG_AXES(1)), 0);
}

Test(values, lanes_that_do_not_fit_together_run_in_chunks) {
    ag_tensor *x = random_reals(AG_SHAPE(40));
    ag_fn *f = ag_function(ctx, heavy, NULL);
    ag_fn *sparse =
        ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.dense = true});
    ag_tensor *slope = ag_mul(ag_div(ag_at(ag_eval(f, AG_LIST(x)), 0), ag_square(ag_at(x, 0))), 2);
    EXPECT_CLOSE(ag_eval(ag_compile(sparse), AG_LIST(x)),
                 ag_tril(ag_broadcast_to(ag_mul(slope, x), AG_SHAPE(40, 40)), 0), 1e-12, 0,
                 "entries");
}

BODY_NAMED(coupled) { return ag_mul(ag_sin(bordered(in, user)), ag_sum(in.at[1], AG_ALL_AXES)); }
BODY_NAMED(coupled_sum) { return ag_mul(arrow(in, user), ag_exp(ag_at(in.at[1], 0))); }
BODY_NAMED(dense_of) { return dense_jacobian(user, AG_WRT(1, 0), in); }

Test(values, they_nest_in_every_transform) {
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

Test(values, a_matrix_may_have_no_entries) {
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

enum { BLOCK = 160, BESIDE = 60000 };

BODY_NAMED(block_and_diagonal) {
    ag_tensor *block = ag_softmax(ag_narrow(X, 0, 0, BLOCK), 0),
              *rest = ag_narrow(X, 0, BLOCK, BESIDE);
    for (int k = 0; k < 12; k++) rest = ag_neg(rest);
    return ag_cat(AG_LIST(block, ag_square(rest)), 0);
}
BODY_NAMED(its_squares) { return ag_sum(ag_square(block_and_diagonal(in, user)), AG_ALL_AXES); }

Test(values, a_plan_holds_no_more_products_at_once_than_an_eager_call) {
    for (int hessian = 0; hessian < 2; hessian++) {
        size_t peak[2];
        double sum[2];
        for (int compiled = 0; compiled < 2; compiled++) {
            ag_ctx *own = ag_ctx_new(NULL);
            ag_list in = AG_LIST(ag_linspace(own, AG_F64, 0, 1, BLOCK + BESIDE));
            ag_fn *f = ag_function(own, hessian ? its_squares : block_and_diagonal, NULL);
            f = (hessian ? ag_sparse_hessian : ag_sparse_jacobian)(
                f, AG_WRT(0), in, (ag_sparse_options){.mode = AG_FORWARD});
            ag_reset_peak(own);
            sum[compiled] =
                ag_item(ag_norm(ag_eval(compiled ? ag_compile(f) : f, in), AG_ALL_AXES));
            peak[compiled] = ag_memory(own).peak_bytes;
            ag_ctx_free(own);
        }
        cr_expect_leq(peak[1], peak[0], "order %d: %zu bytes against %zu", 1 + hessian, peak[1],
                      peak[0]);
        cr_expect_float_eq(sum[1], sum[0], 1e-12 * sum[0]);
    }
}
