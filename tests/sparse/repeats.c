/* Sparse derivatives that are taken repeat by repeat, and not by colours. */
#include "sparse/repeats/repeats.h"

#include "expect.h"
#include "support/nestings.h"

#include <ambigrad/scalar.h>
#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(repeats);

#define COLOURED ((ag_sparse_options){.mode = AG_FORWARD})

static int64_t followed[2]; /* by single columns, and in blocks */

/* Whatever it costs, and with all entries wanted. Terms may decline. */
static phrase forced_difference(ag_fn *f, ag_ints wrt, ag_list in, bool in_blocks) {
    ag_ctx *own = f->ctx;
    ag_tensor *expected = dense_jacobian(f, wrt, in);
    ag_lists *all = expected ? ag_lists_new(own) : NULL;
    for (int64_t i = 0; all && i < ag_size(expected, 0); i++) {
        for (int64_t j = 0; j < ag_size(expected, 1); j++) ag_lists_add(all, j);
        ag_lists_close(all);
    }
    bool within;
    ag_sparse_method method = {true, .terms = {in_blocks, .budget = 1e6}};
    ag_tensor *got = all ? ag_entries_by_repeats(own, f, wrt, in, method, all, all, &within) : NULL;
    if (!got) return (phrase){""};
    followed[in_blocks]++;
    return matrix_difference(ag_reshape(got, ag_shape_of(expected)),
                             ag_cast(expected, ag_dtype_of(got)));
}

static phrase forced_property(program *p, rng *r) {
    ag_fn *f = random_chance(r, 0.5) ? program_function(p)
                                     : ag_grad(scalar_function(p->ctx, p), program_wrt(p));
    return forced_difference(f, program_wrt(p), program_inputs(p), random_chance(r, 0.5));
}

Test(repeats, terms_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(3000, 700, forced_property));
    cr_expect(followed[0] > 80 && followed[1] > 80, "only %d and %d", (int)followed[0],
              (int)followed[1]);
}

/* Ops that terms can follow, on rows of inputs, with any earlier result as an operand. */
static ag_tensor *random_row_op(rng *r, ag_tensor *a, ag_tensor *b) {
    ag_ctx *own = ag_context_of(a);
    int64_t rows = ag_size(a, 0), width = ag_size(a, 1);
    int axis = (int)random_int(r, 0, 1);
    ag_tensor *index =
        random_tensor(r, own, AG_I64, AG_SHAPE(ag_size(a, axis)), 0, ag_size(a, axis));
    switch (random_int(r, 0, 12)) {
    case 0: return ag_add(a, b);
    case 1: return ag_sub(b, ag_sin(a));
    case 2: return ag_mul(ag_cos(a), b);
    case 3: return ag_where(ag_gt(a, 1), a, ag_neg(b));
    case 4: return ag_roll(a, 1, axis);
    case 5: return ag_index_select(a, index, axis);
    case 6: return ag_index_add(a, index, b, axis);
    case 7: return ag_add(ag_mean(a, AG_KEEP_AXES(axis)), b);
    case 8: return ag_pad(ag_narrow(a, axis, 1, ag_size(a, axis) - 1), axis, 0, 1);
    case 9: return ag_cat(AG_LIST(ag_narrow(b, 1, 0, 1), ag_narrow(a, 1, 1, width - 1)), 1);
    case 10: return ag_reshape(ag_flip(ag_reshape(a, AG_SHAPE(-1)), 0), AG_SHAPE(rows, width));
    case 11: return ag_mul(ag_narrow(a, axis, 0, 1), ag_tanh(b));
    default: return ag_matmul(a, random_tensor(r, own, AG_F64, AG_SHAPE(width, width), -1, 1));
    }
}

BODY_NAMED(random_rows) {
    enum { MOST = 10 };
    rng r = *(const rng *)user;
    ag_tensor *made[MOST] = {X, ag_flip(X, 1)};
    int count = (int)random_int(&r, 4, MOST);
    for (int k = 2; k < count; k++) {
        ag_tensor *a = made[random_int(&r, k - 2, k - 1)], *b = made[random_int(&r, 0, k - 1)];
        made[k] = random_row_op(&r, a, b);
    }
    return ag_add(made[count - 2], made[count - 1]);
}
BODY_NAMED(their_squares) { return ag_sum(ag_square(random_rows(in, user)), AG_ALL_AXES); }

Test(repeats, terms_of_random_ops_on_rows) {
    for (int k = 0; k < 1200; k++) {
        ag_mark mark = ag_mark_now(ctx);
        rng r = {(uint64_t)k};
        ag_fn *f = ag_function(ctx, k & 2 ? their_squares : random_rows, &r);
        ag_tensor *x = random_reals(AG_SHAPE(4 + k % 13, 2 + k / 4 % 3));
        phrase why =
            forced_difference(k & 2 ? ag_grad(f, AG_WRT(0)) : f, AG_WRT(0), AG_LIST(x), k & 1);
        cr_assert(!why.text[0] && !ag_status(ctx), "seed %d: %s%s", k, why.text, ag_message(ctx));
        ag_collect(mark, AG_EMPTY);
    }
    cr_expect(followed[0] > 300 && followed[1] > 300, "only %d and %d", (int)followed[0],
              (int)followed[1]);
}

/* Each has a hub, which needs a colour for each of its many edges; also loops and double edges. */
typedef struct {
    ag_tensor *from, *to, *weight;
    ag_body *body;
} network;

static network random_network(uint64_t seed, int64_t nodes, int64_t edges, ag_body *body) {
    rng r = {seed};
    ag_tensor *from = random_tensor(&r, ctx, AG_I64, AG_SHAPE(edges), -nodes, nodes);
    return (network){
        ag_mul(from, ag_gt(random_tensor(&r, ctx, AG_F64, AG_SHAPE(edges), 0, 1), 0.5)),
        random_tensor(&r, ctx, AG_I64, AG_SHAPE(edges), 0, nodes),
        random_tensor(&r, ctx, AG_F32, AG_SHAPE(edges), 0.5, 1.5), body};
}

#define NET ((const network *)user)

static ag_tensor *across(ag_tensor *x, const network *n) {
    return ag_sub(ag_index_select(x, n->from, 0), ag_index_select(x, n->to, 0));
}

static ag_tensor *net_flow(ag_tensor *x, ag_tensor *flow, const network *n) {
    return ag_index_add(ag_index_add(ag_zeros_like(x), n->from, flow, 0), n->to, ag_neg(flow), 0);
}

BODY_NAMED(flows) {
    ag_tensor *flow = ag_mul(NET->weight, ag_sin(across(X, NET)));
    return ag_cat(AG_LIST(ag_add(ag_square(X), net_flow(X, flow, NET)), ag_square(flow)), 0);
}
BODY_NAMED(computed_before_the_gather) { return net_flow(X, ag_exp(across(ag_cos(X), NET)), NET); }
BODY_NAMED(scaled_after_the_scatter) {
    ag_tensor *sum = net_flow(X, ag_sin(across(X, NET)), NET);
    return ag_where(ag_gt(X, 1), ag_mul(sum, X), ag_div(sum, 3));
}

/* On nodes in space, a row each. */
BODY_NAMED(springs) {
    ag_tensor *d = ag_add(across(X, NET), 1), *length = ag_norm(d, AG_KEEP_AXES(1));
    return net_flow(X, ag_mul(ag_div(d, length), ag_sub(length, ag_unsqueeze(NET->weight, 1))),
                    NET);
}
BODY_NAMED(one_joint) {
    ag_tensor *column = ag_unsqueeze(X, 1), *eye = ag_eye(ag_context_of(X), ag_dtype_of(X), 3);
    ag_tensor *mass = ag_add(ag_matmul(column, ag_transpose(column, 0, 1)), eye);
    ag_tensor *force = ag_cumsum(ag_index_select(ag_sin(column), INTEGERS(2, 0, 0), 0), 0);
    return ag_squeeze(ag_solve(mass, force), 1);
}
BODY_NAMED(joints) {
    ag_fn *each = ag_vmap(ag_function(ag_context_of(X), one_joint, NULL), AG_INTS(0));
    return net_flow(X, ag_eval(each, AG_LIST(across(X, NET))), NET);
}

/* A sum that is linear in the results, as a Lagrangian is. */
BODY_NAMED(weighted_sum) {
    ag_tensor *y = NET->body(in, user);
    ag_tensor *weights = ag_cos(ag_arange(ctx, ag_dtype_of(y), 0, (double)ag_count(y), 1));
    return ag_sum(ag_mul(y, ag_reshape(weights, ag_shape_of(y))), AG_ALL_AXES);
}

static const struct {
    ag_body *body;
    bool in_space;
} models[] = {{flows, false},
              {computed_before_the_gather, false},
              {scaled_after_the_scatter, false},
              {springs, true},
              {joints, true}};
enum { MODELS = sizeof models / sizeof *models };

static ag_tensor *nodes_for(int model, int64_t nodes) {
    return random_reals(models[model].in_space ? AG_SHAPE(nodes, 3) : AG_SHAPE(nodes));
}

Test(repeats, networks_against_dense_derivatives) {
    for (int k = 0; k < 8 * MODELS; k++) {
        int model = k % MODELS, variant = k / MODELS, nodes = 20 + k;
        network n = random_network((uint64_t)k, nodes, 3L * nodes, models[model].body);
        ag_tensor *x =
            ag_cast(nodes_for(model, nodes), variant == 3 || variant == 4 ? AG_F32 : AG_F64);
        bool hessian = variant & 1, compiled = variant & 2;
        ag_sparse_options how = {.triangle = variant & 4 ? AG_LOWER_TRIANGLE : AG_ALL_ENTRIES};
        ag_fn *f = ag_function(ctx, hessian ? weighted_sum : n.body, &n);
        phrase why = against_dense(f, hessian, AG_WRT(0), AG_LIST(x), how, compiled);
        cr_expect(!why.text[0], "model %d, variant %d: %s", model, variant, why.text);
    }
}

static double bytes_computed(ag_fn *f, ag_list in) {
    uint64_t before = ctx->produced;
    ag_eval(f, in);
    return (double)(ctx->produced - before);
}

static void expect_less_work(ag_fn *f, bool hessian, ag_tensor *x, const char *name) {
    ag_fn *sparse[2];
    for (int k = 0; k < 2; k++)
        sparse[k] = (hessian ? ag_sparse_hessian : ag_sparse_jacobian)(f, AG_WRT(0), AG_LIST(x),
                                                                       k ? COLOURED : DEFAULTS);
    double gain = bytes_computed(sparse[1], AG_LIST(x)) / bytes_computed(sparse[0], AG_LIST(x));
    cr_expect_gt(gain, 4, "%s, order %d: only %g times less", name, 1 + hessian, gain);
    EXPECT_NO_DIFFERENCE(matrix_difference(ag_eval(ag_compile(sparse[0]), AG_LIST(x)),
                                           ag_eval(sparse[1], AG_LIST(x))));
}

Test(repeats, a_hub_costs_no_product_for_each_edge) {
    for (int k = 0; k < 2 * MODELS; k++) {
        network n = random_network(1, 100, 300, models[k / 2].body);
        /* The Hessian of a hub that is only added to is an arrow, which has few colours. */
        if (k % 2) n = random_network(1, 40, 1500, n.body);
        expect_less_work(ag_function(ctx, k % 2 ? weighted_sum : n.body, &n), k % 2,
                         nodes_for(k / 2, k % 2 ? 40 : 100), say("model %d", k / 2).text);
    }
}

AG_BODY(flows_in_a_loop, {
    const int64_t *from = ag_data(NET->from), *to = ag_data(NET->to);
    for (int64_t k = 0; k < ag_count(NET->from); k++) {
        int64_t start = llabs(from[k]) % 100;
        AG_S flow = ag_sin(ag_sub(x[start], x[to[k]]));
        if (ag_gt(flow, 0.25)) flow = ag_mul(flow, x[start]);
        y[start] = ag_add(y[start], flow);
        y[to[k]] = ag_sub(y[to[k]], ag_square(flow));
    }
})

Test(repeats, so_it_is_in_a_traced_loop) {
    network n = random_network(2, 100, 300, NULL);
    ag_fn *f = ag_traced_function(ctx, AG_TRACED(flows_in_a_loop), 100, AG_SHAPE(100), &n);
    expect_less_work(f, false, random_reals(AG_SHAPE(100)), "traced");
}

BODY_NAMED(dense_of) { return dense_jacobian(user, AG_WRT(0), in); }

Test(repeats, they_nest_in_every_transform) {
    for (int k = 0; k < 2; k++) {
        network n = random_network(3, 12, k ? 100 : 40, k ? scaled_after_the_scatter : springs);
        ag_list in = AG_LIST(random_reals(k ? AG_SHAPE(12) : AG_SHAPE(12, 3)));
        ag_fn *f = ag_function(ctx, k ? weighted_sum : n.body, &n);
        ag_fn *first = k ? ag_grad(f, AG_WRT(0)) : f;
        cr_expect(ag_choose_sparse_method(ctx, first, AG_WRT(0), in, 12, 0).by_repeats);
        ag_fn *sparse = (k ? ag_sparse_hessian : ag_sparse_jacobian)(
            f, AG_WRT(0), in, (ag_sparse_options){.dense = true});
        static const char *const nestings[] = {"f", "r", "m", "rc", "mc", "fr", "rm", "mrc"};
        for (size_t j = 0; j < sizeof nestings / sizeof *nestings; j++)
            EXPECT_NO_DIFFERENCE(nesting_difference(sparse, ag_function(ctx, dense_of, first), in,
                                                    AG_WRT(0), nestings[j], 1e-11));
        EXPECT_NO_DIFFERENCE(
            nesting_difference(ag_checkpoint(sparse), sparse, in, AG_WRT(0), "r", 1e-11));
        EXPECT_NO_DIFFERENCE(against_dense(sparse, false, AG_WRT(0), in, DEFAULTS, true));
    }
}

/* At equal nodes: the square of a root, a root that a mask hides, and one that nothing hides. */
BODY_NAMED(at_poles) {
    ag_tensor *d = across(X, NET), *root = ag_sqrt(d);
    ag_tensor *smooth = ag_add(ag_square(root), ag_where(ag_gt(d, 0), root, 0));
    ag_tensor *steep = ag_sqrt(ag_sub(ag_index_select(X, NET->to, 0), 1));
    return ag_cat(AG_LIST(net_flow(X, smooth, NET), steep), 0);
}

Test(repeats, infinite_slopes_keep_the_conventions) {
    network n = random_network(4, 60, 200, NULL);
    ag_tensor *x = ag_ones(ctx, AG_F64, AG_SHAPE(60));
    ag_fn *f = ag_function(ctx, at_poles, &n);
    ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), DEFAULTS);
    ag_tensor *expected =
        ag_eval(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), COLOURED), AG_LIST(x));
    cr_expect(isinf(ag_item(ag_at(expected, -1))) &&
              !ag_item(ag_sum(ag_isnan(expected), AG_ALL_AXES)));
    EXPECT_SAME(ag_eval(sparse, AG_LIST(x)), expected);
    EXPECT_SAME(ag_eval(ag_compile(sparse), AG_LIST(x)), expected);
}

Test(repeats, a_changed_index_is_followed_or_refused) {
    enum { NODES = 50, EDGES = 200 };
    for (int k = 0; k < 8; k++) {
        bool compiled = k & 1, wrapped = k & 2, in_space = k & 4;
        network n =
            random_network(5, NODES, EDGES, in_space ? springs : computed_before_the_gather);
        int64_t ends[2][EDGES];
        memcpy(ends[0], ag_data(n.from), sizeof *ends),
            memcpy(ends[1], ag_data(n.to), sizeof *ends);
        if (wrapped) n.from = ag_wrap(ctx, AG_I64, AG_SHAPE(EDGES), ends[0]);
        if (wrapped) n.to = ag_wrap(ctx, AG_I64, AG_SHAPE(EDGES), ends[1]);
        ag_list in = AG_LIST(random_reals(in_space ? AG_SHAPE(NODES, 3) : AG_SHAPE(NODES)));
        ag_fn *f = ag_function(ctx, n.body, &n);
        ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), in, (ag_sparse_options){.dense = true});
        if (compiled) sparse = ag_compile(sparse);
        ag_eval(sparse, in);
        /* The same edges, each turned round, have the same pattern. */
        ag_tensor *from = ag_copy(n.from);
        if (wrapped) /* behind the library's back */
            memcpy(ends[0], ends[1], sizeof *ends), memcpy(ends[1], ag_data(from), sizeof *ends);
        else
            ag_write(n.from, n.to), ag_write(n.to, from);
        EXPECT_NO_DIFFERENCE(
            matrix_difference(ag_eval(sparse, in), dense_jacobian(f, AG_WRT(0), in)));
        ag_write(n.to, ag_flip(from, 0));
        EXPECT_ERROR(ag_eval(sparse, in), AG_ERROR_STATE, "no longer holds");
        ag_write(n.to, ag_add(from, 2 * NODES));
        EXPECT_ERROR(ag_eval(sparse, in), AG_ERROR_INDEX, "out of range");
    }
}

/* Stages of one state and one control, where the state before the first is known. */
BODY_NAMED(stages) {
    ag_tensor *both = ag_reshape(X, AG_SHAPE(-1, 2)), *state = ag_at(ag_transpose(both, 0, 1), 0);
    ag_tensor *before = ag_pad(ag_narrow(state, 0, 0, ag_count(state) - 1), 0, 1, 0);
    ag_tensor *step = ag_mul(ag_cos(before), ag_prod(both, AG_AXES(1)));
    return ag_stack(AG_LIST(ag_sub(state, step), ag_mul(step, before)), 1);
}

Test(repeats, evenly_spaced_entries_with_ends_that_differ) {
    for (int64_t count = 7; count < 40; count += 4)
        for (int k = 0; k < 4; k++) {
            network n = {.body = stages};
            ag_fn *f = ag_function(ctx, k & 1 ? weighted_sum : stages, &n);
            EXPECT_NO_DIFFERENCE(against_dense(
                f, k & 1, AG_WRT(0), AG_LIST(random_reals(AG_SHAPE(2 * count))), DEFAULTS, k & 2));
        }
}
