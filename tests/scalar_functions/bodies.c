/* Scalar code as a function, against the same formula on tensors. */
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <ambigrad/scalar.h>
#include <stdlib.h>

#define AG_SOURCE "scalar_functions/chain.inc"
#include <ambigrad/scalar/instances.inc>

SUITE_WITH_CONTEXT(scalar_bodies);

static int length = 7;

static ag_fn *chain_in(ag_ctx *owner) {
    return ag_scalar_function(owner, AG_BODIES(chain), length, AG_SHAPE(length - 1), &length);
}

static ag_tensor *chain_of_tensors(ag_list in, AG_UNUSED void *user) {
    ag_tensor *x = in.at[0], *a = ag_narrow(x, 0, 0, length - 1),
              *b = ag_narrow(x, 0, 1, length - 1);
    return ag_mul(ag_mul(ag_sin(a), ag_square(b)), ag_where(ag_lt(a, 0), ag_at(x, 0), 1));
}

/* A tensor program with the function `inside` in its middle. */
static ag_tensor *loss(ag_list in, void *inside) {
    ag_tensor *y = ag_eval(inside, AG_LIST(ag_mul(0.5, ag_sinh(in.at[0]))));
    return ag_sum(ag_mul(ag_exp(y), ag_narrow(in.at[0], 0, 1, length - 1)), AG_ALL_AXES);
}

static ag_tensor *weighted_sum(ag_list in, void *f) {
    ag_tensor *y = ag_eval(f, in);
    return ag_sum(ag_mul(ag_sin(y), y), AG_ALL_AXES);
}

static ag_tensor *along_itself(ag_list in, void *f) {
    return ag_eval(ag_jvp(f, AG_WRT(0)), AG_LIST(in.at[0], ag_cos(in.at[0])));
}

/* The ways to take one derivative. A product has one lane, and a Jacobian has many. */
enum { JVP, GRAD, FORWARD, REVERSE, WAYS };
static ag_fn *derived(ag_fn *f, int way) {
    if (way == JVP) return ag_function(ctx, along_itself, f);
    if (way == GRAD) return ag_grad(ag_function(ctx, weighted_sum, f), AG_WRT(0));
    return ag_jacobian(f, AG_WRT(0), way == FORWARD ? AG_FORWARD : AG_REVERSE);
}

static void expect_alike(ag_fn *f, ag_fn *reference, ag_tensor *x, const char *what) {
    ag_tensor *expected = ag_eval(reference, AG_LIST(x));
    double atol = 1e-13 * largest_part(expected);
    EXPECT_CLOSE(ag_eval(f, AG_LIST(x)), expected, 0, atol, "%s", what);
    EXPECT_CLOSE(ag_eval(ag_compile(f), AG_LIST(x)), expected, 0, atol, "%s, compiled", what);
}

Test(scalar_bodies, every_nesting_agrees_with_tensors) {
    rng r = {7};
    ag_fn *bare[] = {chain_in(ctx), ag_function(ctx, chain_of_tensors, NULL)};
    ag_fn *inside[] = {ag_function(ctx, loss, bare[0]), ag_function(ctx, loss, bare[1])};
    for (int round = 0; round < 4; round++) {
        ag_fn **f = round % 2 ? inside : bare;
        ag_tensor *x = random_strides(&r, random_tensor(&r, ctx, AG_F64, AG_SHAPE(length), -1, 1));
        ag_tensor *batch = random_tensor(&r, ctx, AG_F64, AG_SHAPE(length, 3), -1, 1);
        expect_alike(f[0], f[1], x, "the value");
        for (int inner = 0; inner < WAYS; inner++) {
            ag_fn *g[] = {derived(f[0], inner), derived(f[1], inner)};
            expect_alike(g[0], g[1], x, say("way %d", inner).text);
            for (int outer = 0; outer < WAYS; outer++) {
                ag_fn *h[] = {derived(g[0], outer), derived(g[1], outer)};
                phrase what = say("way %d over %d", outer, inner);
                expect_alike(h[0], h[1], x, what.text);
                expect_alike(ag_vmap(h[0], AG_INTS(1)), ag_vmap(h[1], AG_INTS(1)), batch,
                             what.text);
            }
        }
    }
}

/* The product is linear in both, so this needs no third derivative. */
Test(scalar_bodies, a_hessian_product_varies_with_its_weights_and_its_direction) {
    ag_fn *f[] = {chain_in(ctx), ag_function(ctx, chain_of_tensors, NULL)};
    for (int k = 0; k < 2; k++) f[k] = ag_jvp(ag_vjp(f[k], AG_WRT(0)), AG_WRT(0));
    ag_tensor *x = REALS(1, -2, 3, 0.5, -0.7, 1, 2);
    ag_list in = AG_LIST(x, REALS(2, -1, 0.5, 3, 1, -4), ag_cos(x));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(f[0], f[1], in, AG_WRT(1, 2), 1, 1e-13));
}

/* On the tape, the entry before is now the first operand and now the second. */
AG_BODY(nested_products, {
    y[0] = ag_mul(x[0], ag_mul(x[1], x[2]));
    y[1] = ag_mul(ag_mul(x[1], x[2]), x[0]);
})

Test(scalar_bodies, lanes_sweep_operands_in_either_order) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(nested_products), 3, AG_SHAPE(2), NULL);
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++)
        EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), mode), AG_LIST(REALS(2, 3, 5))),
                    MATRIX(2, 15, 10, 6, 15, 10, 6));
}

Test(scalar_bodies, a_plan_follows_branches_and_allocates_nothing) {
    ag_fn *reference = ag_jacobian(ag_function(ctx, chain_of_tensors, NULL), AG_WRT(0), AG_AUTO);
    ag_fn *plan = ag_compile(ag_jacobian(chain_in(ctx), AG_WRT(0), AG_AUTO));
    /* Negative numbers make the longest tape. */
    ag_tensor *x = REALS(-1, -2, -3, -4, -5, -6, -7), *negated = ag_neg(x);
    ag_tensor *out[] = {ag_zeros(ctx, AG_F64, AG_SHAPE(6, 7))};
    ag_call(plan, AG_LIST(x), AG_OUT(out));
    uint64_t warm = ag_memory(ctx).allocations;
    ag_call(plan, AG_LIST(negated), AG_OUT(out));
    cr_expect_eq(ag_memory(ctx).allocations, warm);
    EXPECT_SAME(out[0], ag_eval(reference, AG_LIST(negated)));
}

Test(scalar_bodies, takes_several_inputs_of_any_real_type) {
    ag_tensor *head = ag_cast(MATRIX(2, 1, -2, 3, 4), AG_F32), *tail = INTEGERS(5, -6, 7);
    ag_tensor *whole = ag_eval(ag_jacobian(chain_in(ctx), AG_WRT(0), AG_AUTO),
                               AG_LIST(REALS(1, -2, 3, 4, 5, -6, 7)));
    ag_tensor *part =
        ag_eval(ag_jacobian(chain_in(ctx), AG_WRT(0), AG_FORWARD), AG_LIST(head, tail));
    EXPECT_SAME(part, ag_reshape(ag_narrow(whole, 1, 0, 4), AG_SHAPE(6, 2, 2)));
}

Test(scalar_bodies, passes_the_checker) {
    ag_report report;
    ag_check(chain_in(ctx), AG_WRT(0), AG_LIST(REALS(1, -2, 3, 0.5, -0.7, 1, 2)), &report);
    cr_expect_eq(report.verdict, AG_PASSED, "%s", report.detail);
    cr_expect_eq(report.rows[AG_PASS_SECOND].verdict, AG_PASSED, "%s", report.detail);
}

AG_BODY(norms, {
    y[0] = ag_sqrt(ag_add(ag_square(x[0]), ag_square(x[1])));
    y[1] = ag_add(ag_sqrt(ag_mul(x[0], x[2])), x[1]);
    y[2] = ag_sqrt(ag_add(x[0], x[1]));
})

Test(scalar_bodies, a_zero_wins_in_every_lane) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(norms), 3, AG_SHAPE(4), NULL);
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++)
        EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), mode), AG_LIST(REALS(0, 0, 0))),
                    MATRIX(4, 0, 0, 0, 0, 1, 0, INFINITY, INFINITY, 0, 0, 0, 0));
}

static void expect_sparse(ag_fn *sparse, ag_fn *dense, ag_tensor *x) {
    EXPECT_CLOSE(ag_eval(sparse, AG_LIST(x)), ag_eval(dense, AG_LIST(x)), 1e-13, 1e-15, "sparse");
}

static ag_tensor *total(ag_list in, AG_UNUSED void *user) {
    return ag_sum(ag_eval(ag_compile(chain_in(ctx)), in), AG_ALL_AXES);
}

Test(scalar_bodies, a_pattern_holds_until_a_branch_adds_to_it) {
    ag_sparse_options dense = {.dense = true};
    ag_tensor *positive = REALS(1, 2, 3, 4, 5, 6, 7), *zeros = ag_zeros_like(positive);
    ag_tensor *first_negative = REALS(-1, 2, 3, 4, 5, 6, 7), *mixed = REALS(1, 2, 3, -4, 5, 6, 7);
    for (int k = 0; k < 4; k++) {
        bool hessian = k / 2;
        ag_fn *f = hessian ? ag_function(ctx, total, NULL) : chain_in(ctx);
        ag_fn *reference = hessian ? ag_hessian(f, AG_WRT(0)) : ag_jacobian(f, AG_WRT(0), AG_AUTO);
        ag_fn *(*make)(ag_fn *, ag_ints, ag_list, ag_sparse_options) =
            hessian ? ag_sparse_hessian : ag_sparse_jacobian;
        ag_fn *narrow = make(f, AG_WRT(0), AG_LIST(zeros), dense);
        ag_fn *wide = make(f, AG_WRT(0), AG_LIST(mixed), dense);
        if (k % 2) narrow = ag_compile(narrow), wide = ag_compile(wide);
        cr_expect_eq(ag_pattern_of(narrow).count, hessian ? 19 : 12);
        cr_expect_eq(ag_pattern_of(wide).count, hessian ? 23 : 13);
        expect_sparse(narrow, reference, positive);
        expect_sparse(narrow, reference, first_negative);
        EXPECT_ERROR(ag_eval(narrow, AG_LIST(mixed)), AG_ERROR_STATE, "a branch went another way");
        expect_sparse(narrow, reference, positive);
        expect_sparse(wide, reference, mixed);
        expect_sparse(wide, reference, positive);
    }
}

AG_BODY(hinge, { *y = ag_gt(*x, 0) ? ag_square(*x) : ag_as(AG_S, 0); })
AG_BODY(selected, { *y = ag_where(ag_gt(x[0], 0), x[1], ag_maximum(x[2], x[3])); })

Test(scalar_bodies, an_empty_pattern_is_watched_too) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(hinge), 1, AG_SCALAR, NULL);
    ag_fn *sparse = ag_sparse_hessian(f, AG_WRT(0), AG_LIST(REALS(-1)), (ag_sparse_options){0});
    cr_expect_eq(ag_pattern_of(sparse).count, 0);
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(REALS(1))), AG_ERROR_STATE, "a branch");
    EXPECT_ERROR(ag_eval(ag_compile(sparse), AG_LIST(REALS(1))), AG_ERROR_STATE, "a branch");
}

Test(scalar_bodies, a_pattern_covers_both_sides_of_where) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(selected), 4, AG_SCALAR, NULL);
    f = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(REALS(1, 1, 1, 0)), (ag_sparse_options){0});
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(-1, 1, 1, 2))), REALS(0, 0, 1));
}

/* x times a constant that another scalar function's derivative gives. */
AG_BODY(calling, {
    ag_tensor *slope = ag_eval(user, AG_LIST(SCALAR(3)));
    if (ag_gt(x[0], 100)) ag_fail(ctx, "too far");
    *y = ag_mul(ag_mul(x[0], ag_item(slope)), x[1]);
})

Test(scalar_bodies, a_body_may_call_another_or_fail) {
    ag_fn *inner =
        ag_grad(ag_scalar_function(ctx, AG_BODIES(hinge), 1, AG_SCALAR, NULL), AG_WRT(0));
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(calling), 2, AG_SCALAR, inner);
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(REALS(2, 5))), REALS(30, 12));
    EXPECT_SAME(ag_eval(ag_hessian(f, AG_WRT(0)), AG_LIST(REALS(2, 5))), MATRIX(2, 0, 6, 6, 0));
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(200, 5))), AG_ERROR_EXTERNAL, "too far");
}

Test(scalar_bodies, bad_arguments_are_errors) {
    ag_fn *f = chain_in(ctx);
    ag_tensor *x = REALS(1, 2, 3, 4, 5, 6, 7);
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, x)), AG_ERROR_SHAPE,
                 "\"chain\": it takes 7 numbers, not 14");
    EXPECT_ERROR(ag_eval(f, AG_LIST(ag_complex(x, x))), AG_ERROR_TYPE, "");
    EXPECT_ERROR(ag_eval(derived(derived(derived(f, JVP), GRAD), JVP), AG_LIST(x)),
                 AG_ERROR_DERIVATIVE, "past the second");
    EXPECT_ERROR(ag_scalar_function(ctx, (ag_bodies){0}, 1, AG_SCALAR, NULL), AG_ERROR_ARGUMENT,
                 "a body is NULL");
    EXPECT_ERROR(ag_scalar_function(ctx, AG_BODIES(hinge), 0, AG_SCALAR, NULL), AG_ERROR_ARGUMENT,
                 "at least 1");
    EXPECT_ERROR(ag_scalar_function(ctx, AG_BODIES(hinge), 1L << 40, AG_SCALAR, NULL),
                 AG_ERROR_LIMIT, "limit");
}

typedef struct {
    int left, live;
} budget;

static void *allocate(size_t bytes, void *user) {
    budget *b = user;
    return b->left-- > 0 ? (b->live++, aligned_alloc(64, bytes)) : NULL;
}
static void release(void *memory, AG_UNUSED size_t bytes, void *user) {
    ((budget *)user)->live--;
    free(memory);
}

static ag_tensor *summed(ag_list in, void *f) { return ag_sum(ag_eval(f, in), AG_ALL_AXES); }

Test(scalar_bodies, any_allocation_may_fail) {
    ag_code status = AG_ERROR_MEMORY;
    for (int allowed = 0; status == AG_ERROR_MEMORY; allowed++) {
        budget b = {allowed, 0};
        ag_ctx *own = ag_ctx_new(&(ag_options){{allocate, release, &b}, .pool_bytes = 1});
        ag_tensor *x = ag_linspace(own, AG_F64, -1, 1, length);
        ag_fn *f = ag_function(own, summed, chain_in(own));
        ag_eval(ag_sparse_hessian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0}), AG_LIST(x));
        ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(x, x));
        status = ag_status(own);
        ag_ctx_free(own);
        cr_assert_eq(b.live, 0, "after %d allocations", allowed);
    }
    cr_expect_eq(status, AG_OK);
}
