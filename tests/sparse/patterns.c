/* How tight the patterns are, op by op. */
#include "core/pattern.h"
#include "ops/rules.h"

#include "expect.h"
#include "support/nestings.h"

SUITE_WITH_CONTEXT(patterns);

static ag_tensor *stencil(void) {
    return ag_reshape(REALS(0, 1, 0, 2, -4, 3, 0, 5, 0), AG_SHAPE(1, 1, 3, 3));
}
static ag_tensor *planes(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(1, 2, 4, 4)); }
static ag_tensor *definite(ag_tensor *x) { return ag_add(x, ag_mul(9, ag_eye(ctx, AG_F64, 4))); }
static ag_tensor *sides(ag_tensor *x) { return ag_sin(ag_narrow(ag_flip(x, 0), 2, 0, 2)); }

BODY_NAMED(rolled) { return ag_mul(X, ag_roll(X, 1, 2)); }
BODY_NAMED(padded) { return ag_pad(ag_slice(X, 1, 3, 0, -2), 2, 1, 2); }
BODY_NAMED(masked) { return ag_mul(ag_triu(X, 1), REALS(1, 0, 2, 3)); }
BODY_NAMED(frozen) {
    return ag_mul(X, ag_add(ag_stop_gradient(ag_flip(X, 1)), ag_floor(ag_flip(X, 2))));
}
BODY_NAMED(compared) { return ag_mul(X, ag_gt(ag_sum(X, AG_ALL_AXES), 0)); }
BODY_NAMED(picked) { return ag_index_select(X, INTEGERS(-1, 0, 0), 1); }
BODY_NAMED(scattered) { return ag_index_add(X, INTEGERS(1, 1, 3, 0), ag_square(X), 2); }
BODY_NAMED(running) { return ag_cumsum(X, 1); }
BODY_NAMED(rows) { return ag_softmax(X, 1); }
BODY_NAMED(norms) { return ag_norm(X, AG_AXES(0, 2)); }
BODY_NAMED(banded) {
    return ag_matmul(ag_triu(ag_tril(ag_ones(ctx, AG_F64, AG_SHAPE(4, 4)), 1), -1), X);
}
BODY_NAMED(squared) { return ag_matmul(X, ag_tril(ag_at(X, 0), 0)); }
BODY_NAMED(diffused) {
    return ag_conv2d(ag_reshape(X, AG_SHAPE(2, 1, 4, 4)), stencil(),
                     (ag_conv_options){.padding = {1, 1}});
}
BODY_NAMED(self_convolved) {
    ag_tensor *kernel = ag_reshape(ag_narrow(ag_at(X, 1), 0, 0, 2), AG_SHAPE(2, 1, 2, 2));
    return ag_conv2d(planes(X), kernel, (ag_conv_options){.dilation = {2, 1}, .groups = 2});
}
BODY_NAMED(spread) {
    return ag_conv_transpose2d(planes(X), ag_ones(ctx, AG_F64, AG_SHAPE(2, 3, 2, 3)),
                               (ag_conv_options){.stride = {2, 1}, .padding = {0, 1}});
}
BODY_NAMED(pooled) { return ag_avg_pool2d(planes(X), (ag_pool_options){{3, 2}, {2, 2}, {1, 0}}); }
BODY_NAMED(solved) { return ag_solve(definite(X), sides(X)); }
BODY_NAMED(forwards) { return ag_solve_triangular(definite(X), sides(X), true); }
BODY_NAMED(backwards) { return ag_solve_triangular(definite(X), sides(X), false); }
BODY_NAMED(factored) { return ag_cholesky(definite(X)); }
BODY_NAMED(determinants) { return ag_logdet(definite(X)); }
BODY_NAMED(sum_of_sines) { return ag_sum(ag_sin((*(ag_body **)user)(in, NULL)), AG_ALL_AXES); }

static int64_t nonzeros(ag_tensor *x) {
    return (int64_t)ag_item(ag_sum(ag_gt(ag_abs(x), 1e-15), AG_ALL_AXES));
}

Test(patterns, patterns_of_single_ops_are_exact) {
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

BODY_NAMED(branched) { return ag_where(ag_gt(X, 0), X, ag_flip(X, 1)); }
BODY_NAMED(looked_up) { return ag_gather(X, in.at[1], 1); }
BODY_NAMED(dropped_in) { return ag_scatter_add(ag_zeros_like(X), in.at[1], X, 1); }
BODY_NAMED(largest) { return ag_max_pool2d(planes(X), (ag_pool_options){.kernel = {2, 2}}); }

Test(patterns, choices_made_by_values_keep_every_alternative) {
    ag_tensor *x = random_reals(AG_SHAPE(8, 4)), *index = ag_zeros(ctx, AG_I64, AG_SHAPE(8, 4));
    cr_expect_eq(entries(ag_function(ctx, branched, NULL), AG_LIST(x)), 32L * 2);
    cr_expect_eq(entries(ag_function(ctx, looked_up, NULL), AG_LIST(x, index)), 32L * 4);
    cr_expect_eq(entries(ag_function(ctx, dropped_in, NULL), AG_LIST(x, index)), 32L * 4);
    cr_expect_eq(entries(ag_function(ctx, largest, NULL), AG_LIST(x)), 8L * 4);
}

BODY_NAMED(flipped_tangent) { return ag_flip(in.at[2], 0); }

Test(patterns, a_custom_rule_gives_the_pattern_and_not_the_body) {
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

BODY_NAMED(switched) {
    return ag_apply(user, AG_LIST(X, ag_stop_gradient(X)), X->type,
                    AG_INTS(((ag_op *)user)->pattern != NULL));
}

static void push_switch(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    ag_dispatch(step, out);
    *out_tangent = ag_apply(step->op, AG_LIST(tangent[0], step->in.at[1]), *step->type, step->attr);
}

Test(patterns, an_unknown_op_is_dense_unless_it_states_a_pattern) {
    static ag_op op = {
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
