/* Gathers and scatters of whole rows, which a plan runs without their copies. */
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

SUITE_WITH_CONTEXT(lookups);

typedef struct {
    int64_t words, width, bags, bag;
} sizes;

/* One row; rows that are too short, cut between tiles, and hit many times; threads. */
static const sizes cases[] = {{1, 8, 1, 1},    {9, 3, 4, 2},     {8, 8, 1, 1},     {10, 12, 7, 3},
                              {9, 1500, 3, 2}, {8, 17, 200, 11}, {700, 64, 90, 20}};

static ag_tensor *noise(ag_dtype dtype, ag_ints shape) {
    return ag_uniform(ag_integer(ctx, shape.at[0]), dtype, shape, -1, 1);
}

/* Negative ones too. */
static ag_tensor *tokens_for(sizes n) {
    return ag_cast(ag_floor(ag_mul(noise(AG_F64, AG_SHAPE(n.bags * n.bag)), n.words)), AG_I64);
}

static ag_tensor *bags(ag_list in, void *user) {
    const sizes *n = user;
    ag_tensor *rows = ag_index_select(in.at[0], in.at[1], 0);
    return ag_sum(ag_reshape(rows, AG_SHAPE(n->bags, n->bag, n->width)), AG_AXES(1));
}

static ag_tensor *weighted_bags(ag_list in, void *user) {
    return ag_sum(ag_mul(bags(in, user), in.at[2]), AG_ALL_AXES);
}

static void expect_bags(sizes n, ag_dtype dtype, double tolerance) {
    ag_tensor *table = noise(dtype, AG_SHAPE(n.words, n.width)), *tokens = tokens_for(n);
    ag_tensor *weights = noise(dtype, AG_SHAPE(n.bags, n.width));
    const double *x = ag_data(ag_cast(table, AG_F64)), *w = ag_data(ag_cast(weights, AG_F64));
    const int64_t *token = ag_data(tokens);
    double *sum = calloc((size_t)((n.bags + n.words) * n.width), sizeof *sum);
    double *gradient = sum + n.bags * n.width;
    for (int64_t j = 0; j < n.bags * n.bag; j++)
        for (int64_t c = 0, word = (token[j] + n.words) % n.words; c < n.width; c++) {
            sum[j / n.bag * n.width + c] += x[word * n.width + c];
            gradient[word * n.width + c] += w[j / n.bag * n.width + c];
        }
    ag_tensor *expected[] = {ag_from(ctx, AG_F64, AG_SHAPE(n.bags, n.width), sum),
                             ag_from(ctx, AG_F64, AG_SHAPE(n.words, n.width), gradient)};
    free(sum);
    ag_fn *f[] = {ag_function(ctx, bags, &n),
                  ag_grad(ag_function(ctx, weighted_bags, &n), AG_WRT(0))};
    for (int k = 0; k < 8; k++) {
        ag_tensor *flipped = ag_flip(ag_copy(ag_flip(table, 0)), 0);
        ag_list in = AG_LIST(k & 4 ? flipped : table, tokens, weights);
        EXPECT_CLOSE(ag_eval(k & 2 ? ag_compile(f[k & 1]) : f[k & 1], in),
                     ag_cast(expected[k & 1], dtype), tolerance, tolerance, "%s, route %d",
                     tensor_type(table).text, k);
    }
}

Test(lookups, bags_and_their_gradient_are_right) {
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        expect_bags(cases[k], AG_F64, 1e-13);
        expect_bags(cases[k], AG_F32, 1e-5);
    }
}

/* Two lookups in one loop, a row's result spread over it, and a view that cuts the rows. */
static ag_tensor *scores(ag_list in, void *user) {
    (void)user;
    ag_tensor *a = ag_index_select(in.at[0], in.at[1], 0);
    ag_tensor *b = ag_index_select(in.at[0], ag_flip(in.at[1], 0), 0);
    ag_tensor *y = ag_reshape(ag_mul(ag_softmax(a, 1), b), AG_SHAPE(-1, 4, 3));
    return ag_sum(ag_sin(ag_sum(y, AG_AXES(1))), AG_ALL_AXES);
}

Test(lookups, a_plan_matches_eager_alone_and_in_a_batch) {
    ag_tensor *tables = noise(AG_F64, AG_SHAPE(3, 50, 12));
    ag_tensor *tokens = ag_reshape(tokens_for((sizes){50, 12, 3, 400}), AG_SHAPE(3, -1));
    ag_fn *gradient = ag_grad(ag_function(ctx, scores, NULL), AG_WRT(0));
    for (int mapped = 0; mapped < 4; mapped++) {
        ag_ints axes = AG_INTS(mapped & 1 ? 0 : AG_UNMAPPED, mapped & 2 ? 0 : AG_UNMAPPED);
        ag_fn *f = mapped ? ag_vmap(gradient, axes) : gradient;
        ag_list in =
            AG_LIST(mapped & 1 ? tables : ag_at(tables, 1), mapped & 2 ? tokens : ag_at(tokens, 2));
        EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(f, in), 1e-12, 1e-12, "%d", mapped);
    }
}

typedef struct {
    ag_tensor *from, *to;
    int axis;
} mesh;

static ag_tensor *springs(ag_list in, void *user) {
    const mesh *m = user;
    ag_tensor *from = ag_index_select(in.at[0], m->from, m->axis),
              *to = ag_index_select(in.at[0], m->to, m->axis);
    ag_tensor *sums = ag_index_add(in.at[0], m->to, from, m->axis);
    return ag_add(ag_sum(ag_sin(ag_sub(from, to)), AG_ALL_AXES),
                  ag_mean(ag_square(sums), AG_ALL_AXES));
}

Test(lookups, elements_at_constant_indices_are_read_inside_the_loop) {
    enum { NODES = 900, EDGES = 40000 };
    ag_tensor *both_signs = tokens_for((sizes){NODES, 1, 2, EDGES});
    ag_tensor *ends = ag_where(ag_lt(both_signs, 0), ag_add(both_signs, NODES), both_signs);
    for (int k = 0; k < 16; k++) {
        int64_t width = (int64_t[]){1, 2, 3, 9}[k % 4];
        mesh m = {ag_narrow(ends, 0, 0, EDGES), ag_narrow(ends, 0, EDGES, EDGES), k / 4 % 2};
        ag_tensor *x = noise(k < 8 ? AG_F64 : AG_F32,
                             m.axis ? AG_SHAPE(width, NODES) : AG_SHAPE(NODES, width));
        ag_fn *f = ag_grad(ag_function(ctx, springs, &m), AG_WRT(0)), *compiled = ag_compile(f);
        double tolerance = k < 8 ? 1e-12 : 1e-4;
        EXPECT_CLOSE(ag_eval(compiled, AG_LIST(x)), ag_eval(f, AG_LIST(x)), tolerance, tolerance,
                     "%d", k);
        char *text = plan_text(compiled, AG_LIST(x), AG_PLAN_TEXT);
        bool in_loop = !strstr(text, "gather(in0") && !strstr(text, "positions");
        cr_expect(in_loop, "%s", text);
        free(text);
    }
}

/* Messages along edges, and bags with a weight for each word: forward and backward, their scatters
 * pick and weight rows of a table. */
static ag_tensor *messages(ag_list in, void *user) {
    const sizes *n = user;
    ag_tensor *x = in.at[0], *weight = ag_unsqueeze(in.at[2], 1);
    ag_tensor *rows = ag_index_select(x, in.at[1], 0), *to = ag_flip(in.at[1], 0);
    ag_tensor *sum = ag_index_add(ag_index_add(x, to, ag_mul(rows, weight), 0), to, rows, 0);
    ag_tensor *words = ag_reshape(ag_index_select(sum, to, 0), AG_SHAPE(n->bags, n->bag, -1));
    words = ag_mul(words, ag_unsqueeze(ag_narrow(in.at[2], 0, 0, n->bag), 1));
    return ag_sum(ag_square(ag_abs(ag_sum(words, AG_AXES(1)))), AG_ALL_AXES);
}

Test(lookups, weighted_rows_match_eager) {
    const ag_dtype dtypes[] = {AG_F32, AG_F64, AG_C128};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        for (int t = 0; t < 3; t++) {
            sizes n = cases[k];
            ag_fn *f = ag_grad(ag_function(ctx, messages, &n), AG_WRT(0));
            ag_list in = AG_LIST(
                ag_cast(ag_abs(noise(AG_F64, AG_SHAPE(n.words, n.width))), dtypes[t]),
                tokens_for(n), ag_cast(ag_abs(noise(AG_F64, AG_SHAPE(n.bags * n.bag))), dtypes[t]));
            EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(f, in), t ? 1e-13 : 1e-5, 0, "%s",
                         tensor_type(in.at[0]).text);
        }
}

static ag_tensor *rooted_rows(ag_list in, void *user) {
    (void)user;
    ag_tensor *rows = ag_mul(ag_index_select(in.at[0], in.at[1], 0), in.at[2]);
    return ag_sum(ag_sqrt(ag_index_add(ag_zeros_like(in.at[0]), in.at[1], rows, 0)), AG_ALL_AXES);
}

Test(lookups, a_weight_of_zero_wins_over_an_infinite_slope) {
    ag_tensor *table = ag_copy(ag_full(ctx, AG_F64, AG_SHAPE(8, 8), 1));
    ag_fn *f = ag_compile(ag_grad(ag_function(ctx, rooted_rows, NULL), AG_WRT(0)));
    ag_tensor *gradient = ag_eval(f, AG_LIST(table, INTEGERS(1, 2), MATRIX(2, 0, 4)));
    EXPECT_SAME(gradient, ag_broadcast_to(MATRIX(8, 0, 0, 1, 0, 0, 0, 0, 0), AG_SHAPE(8, 8)));
}

Test(lookups, a_row_that_is_hit_often_keeps_its_digits) {
    enum { HITS = 100000 };
    ag_tensor *terms = ag_copy(ag_full(ctx, AG_F32, AG_SHAPE(HITS, 8), 0.1));
    ag_tensor *sums = ag_index_add(ag_full(ctx, AG_F32, AG_SHAPE(8, 8), 1),
                                   ag_full(ctx, AG_I64, AG_SHAPE(HITS), 7), terms, 0);
    EXPECT_CLOSE(ag_at(sums, 7), ag_full(ctx, AG_F32, AG_SHAPE(8), 1 + HITS * 0.1), 1e-6, 0, "hit");
    EXPECT_SAME(ag_at(sums, 6), ag_full(ctx, AG_F32, AG_SHAPE(8), 1));
}

Test(lookups, runs_of_equal_indices_are_summed_in_order) {
    enum { TERMS = 9000, GROUPS = 500 };
    static int64_t index[TERMS];
    rng r = {5};
    for (int64_t longest = 1; longest <= 10000; longest *= 10) {
        ag_tensor *terms = random_tensor(&r, ctx, AG_F64, AG_SHAPE(TERMS), -1, 1);
        const double *term = ag_data(terms);
        double expected[GROUPS] = {0};
        for (int64_t j = 0, left = 0; j < TERMS; j++, left--) {
            index[j] = left ? index[j - 1] : random_int(&r, -GROUPS, GROUPS - 1);
            if (!left) left = random_int(&r, 1, longest);
            expected[(index[j] + GROUPS) % GROUPS] += term[j];
        }
        ag_tensor *zeros = ag_zeros(ctx, AG_F64, AG_SHAPE(GROUPS));
        EXPECT_CLOSE(ag_index_add(zeros, ag_from(ctx, AG_I64, AG_SHAPE(TERMS), index), terms, 0),
                     ag_from(ctx, AG_F64, AG_SHAPE(GROUPS), expected), 0, 0, "runs up to %ld",
                     longest);
        index[5000] = GROUPS;
        EXPECT_ERROR(ag_index_add(zeros, ag_from(ctx, AG_I64, AG_SHAPE(TERMS), index), terms, 0),
                     AG_ERROR_INDEX, "index 500");
    }
}

Test(lookups, an_index_out_of_range_is_named) {
    sizes n = {9, 8, 2, 1};
    ag_tensor *table = ag_named(noise(AG_F32, AG_SHAPE(9, 8)), "table");
    ag_fn *f = ag_function(ctx, bags, &n);
    const char *words =
        "ag_index_select: index -10 is out of range for an axis of size 9: \"table\"";
    EXPECT_ERROR(ag_eval(f, AG_LIST(table, INTEGERS(8, -10))), AG_ERROR_INDEX, words);
    EXPECT_ERROR(ag_eval(ag_compile(f), AG_LIST(table, INTEGERS(8, -10))), AG_ERROR_INDEX, words);
    EXPECT_ERROR(ag_index_add(table, INTEGERS(0, 9), noise(AG_F32, AG_SHAPE(2, 8)), 0),
                 AG_ERROR_INDEX, "ag_index_add: index 9 is out of range");
}

static int64_t side(rng *r) {
    static const int64_t sides[] = {1, 2, 8, 9, 16, 24, 40, 150};
    return RANDOM_ITEM(r, sides);
}

static ag_tensor *indices(ag_tensor *numbers, int64_t count, int64_t range) {
    return ag_cast(ag_floor(ag_mul(ag_narrow(numbers, 0, 0, count), range)), AG_I64);
}

/* One random move on a matrix. `numbers` is a long vector in [-1, 1). */
static ag_tensor *move(rng *r, ag_tensor *x, ag_tensor *numbers) {
    int64_t rows = ag_size(x, 0), width = ag_size(x, 1), n = side(r);
    int axis = (int)random_int(r, 0, 1);
    int64_t size = ag_size(x, axis), cut = random_int(r, 0, size - 1);
    ag_tensor *column = ag_unsqueeze(ag_narrow(numbers, 0, 1, rows), 1);
    switch (random_int(r, 0, 9)) {
    case 0:
    case 1: return ag_index_select(x, indices(numbers, n, rows), 0);
    case 2:
        return ag_index_add(ag_zeros(ctx, AG_F64, AG_SHAPE(n, width)), indices(numbers, rows, n), x,
                            0);
    case 3: return ag_mul(x, column);
    case 4: return ag_add(x, ag_roll(x, cut, axis));
    case 5:
        return ag_cat(AG_LIST(ag_narrow(x, axis, size - cut, cut),
                              ag_narrow(x, axis, cut % 3 == 2, size - cut)),
                      axis);
    case 6: return axis ? ag_transpose(x, 0, 1) : ag_flip(x, (int)(cut % 2));
    case 7: return rows % 2 ? ag_sin(x) : ag_sum(ag_reshape(x, AG_SHAPE(-1, 2, width)), AG_AXES(1));
    case 8:
        return rows > 150 ? x
                          : ag_reshape(ag_broadcast_to(ag_unsqueeze(x, axis),
                                                       axis ? AG_SHAPE(rows, 3, width)
                                                            : AG_SHAPE(3, rows, width)),
                                       AG_SHAPE(-1, width));
    default: return ag_softmax(x, axis);
    }
}

static ag_tensor *moves(ag_list in, void *seed) {
    rng r = {*(const uint64_t *)seed};
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 6; k++) x = move(&r, x, in.at[1]);
    return ag_sum(ag_mul(ag_sin(x), ag_narrow(in.at[1], 0, 2, ag_size(x, 1))), AG_ALL_AXES);
}

Test(lookups, random_moves_match_eager) {
    ag_tensor *numbers = noise(AG_F64, AG_SHAPE(500));
    ag_mark mark = ag_mark_now(ctx);
    for (uint64_t seed = 0; seed < 1500; seed++) {
        rng r = {~seed};
        int64_t rows = side(&r);
        ag_list in = AG_LIST(noise(AG_F64, AG_SHAPE(rows, side(&r))), numbers);
        ag_fn *f = ag_grad(ag_function(ctx, moves, &seed), AG_WRT(0));
        EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(f, in), 1e-10, 1e-10, "seed %d",
                     (int)seed);
        ag_collect(mark, AG_EMPTY);
    }
}
