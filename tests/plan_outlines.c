/* Each rewrite and each kind of fusion happens. A result cannot show that, so these tests read the
 * printed plan. Their tensors are large, since a small plan becomes one function of scalars. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(plan_outlines);

static void append(phrase *to, const char *text, size_t length) {
    size_t used = strlen(to->text);
    snprintf(to->text + used, sizeof to->text - used, "%.*s", (int)length, text);
}

/* A line such as "t3 = exp(t2): f64[9]" gives "exp". A part that is placed gives "=" or "+=". */
static void append_op(phrase *outline, const char *line) {
    const char *op = strrchr(line, '=') + 2, *operands = strchr(op, '(');
    bool adds = strstr(line, "+=");
    append(outline, adds ? " +" : " ", 2);
    append(outline, operands ? op : "=", operands ? (size_t)(operands - op) : 1);
}

/* How many tensors like the first input, an f64, would fit in the workspace. */
static int64_t stored_tensors(ag_fn *f, ag_list in) {
    char *text = plan_text(ag_compile(f), in, AG_PLAN_TEXT);
    int64_t bytes = strtoll(strstr(text, "workspace of ") + strlen("workspace of "), NULL, 10);
    free(text);
    return bytes / (int64_t)sizeof(double) / ag_count(in.at[0]);
}

/* The ops of a plan, with a bar between steps. */
static phrase outline_of(ag_fn *compiled, ag_list in) {
    char *text = plan_text(compiled, in, AG_PLAN_TEXT), *rest;
    phrase outline = {""};
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (line[0] == ' ')
            append_op(&outline, line);
        else if (strncmp(line, "step", 4) == 0 && outline.text[0])
            append(&outline, " |", 2);
    free(text);
    return say("%s", outline.text + (outline.text[0] == ' '));
}

#define EXPECT_PLAN(f, in, outline)                                                                \
    do {                                                                                           \
        ag_list in_ = in;                                                                          \
        ag_fn *eager_ = f, *compiled_ = ag_compile(eager_);                                        \
        phrase got_ = outline_of(compiled_, in_);                                                  \
        cr_expect_str_eq(got_.text, outline, "%s: \"%s\"", #f, got_.text);                         \
        EXPECT_CLOSE(ag_eval(compiled_, in_), ag_eval(eager_, in_), 1e-10, 1e-10, "%s", #f);       \
    } while (0)

#define GRAD(body) ag_grad(FN(body), AG_WRT(0))
#define TOTAL(x) ag_sum(x, AG_ALL_AXES)
#define X in.at[0]
#define Y in.at[1]
#define Z in.at[2]

static ag_tensor *noise(ag_ints shape) {
    static rng r = {1};
    return random_tensor(&r, ctx, AG_F64, shape, -1, 1);
}

#define GRID noise(AG_SHAPE(150, 130))
#define SQUARE noise(AG_SHAPE(130, 130))
#define LINE noise(AG_SHAPE(20000))

BODY(twice_the_same, ag_mul(ag_exp(ag_add(X, Y)), ag_exp(ag_add(Y, X))))
BODY(with_unused, (ag_cos(X), ag_exp(X)))
BODY(two_running_sums, ag_mul(ag_cumsum(X, 0), ag_cumsum(X, 0)))
BODY(sine_times_itself, TOTAL(ag_mul(X, ag_sin(X))))
BODY(copy_of_result, ag_cumsum(ag_copy(ag_exp(X)), 0))

Test(plan_outlines, work_is_shared_or_dropped) {
    ag_list in = AG_LIST(GRID, GRID);
    EXPECT_PLAN(FN(twice_the_same), in, "add exp mul");
    EXPECT_PLAN(FN(with_unused), in, "exp");
    EXPECT_PLAN(FN(two_running_sums), in, "cumsum | mul");
    EXPECT_PLAN(GRAD(sine_times_itself), in, "sin, sin' chain add");
    EXPECT_PLAN(FN(copy_of_result), in, "exp | cumsum");
}

BODY(times_one, ag_exp(ag_mul(X, 1)))
BODY(negations, ag_add(ag_mul(ag_neg(X), Y), Y))
BODY(negated_sum, ag_sum(ag_neg(X), AG_AXES(1)))
BODY(of_a_broadcast, ag_mul(ag_exp(ag_broadcast_to(ag_at(X, 0), ag_shape_of(X))), Y))
BODY(flat_broadcast,
     ag_cos(ag_reshape(ag_exp(ag_broadcast_to(ag_at(X, 0), ag_shape_of(X))), AG_SHAPE(-1))))
BODY(squares, TOTAL(ag_square(X)))
BODY(rectified, TOTAL(ag_mul(ag_relu(X), Y)))
BODY(complex_sum, TOTAL(ag_complex(X, Y)))

Test(plan_outlines, elementwise_ops_and_sums_get_simpler) {
    ag_list in = AG_LIST(GRID, GRID);
    EXPECT_PLAN(FN(times_one), in, "exp");
    EXPECT_PLAN(FN(negations), in, "mul sub");
    EXPECT_PLAN(FN(negated_sum), in, "sum sub");
    EXPECT_PLAN(FN(of_a_broadcast), in, "exp | mul");
    EXPECT_PLAN(FN(flat_broadcast), in, "exp | cast cos");
    EXPECT_PLAN(GRAD(squares), in, "mul");
    EXPECT_PLAN(GRAD(rectified), in, "relu relu' chain");
    EXPECT_PLAN(FN(complex_sum), in, "complex real sum imag sum | complex");
}

BODY(outer_product, ag_matmul(ag_narrow(X, 1, 0, 1), ag_narrow(Y, 0, 0, 1)))
BODY(equal_rows, ag_matmul(ag_broadcast_to(ag_at(X, 0), ag_shape_of(X)), Y))
BODY(column_sums, ag_matmul(ag_full(ctx, AG_F64, AG_SHAPE(130), 3), X))
BODY(three_products, ag_add(ag_add(ag_matmul(X, Y), ag_matmul(Y, X)), ag_matmul(X, X)))
BODY(regression, TOTAL(ag_exp(ag_matmul(Y, X))))

Test(plan_outlines, products_get_cheaper) {
    ag_list in = AG_LIST(SQUARE, SQUARE);
    EXPECT_PLAN(FN(outer_product), in, "mul add");
    EXPECT_PLAN(FN(equal_rows), in, "matmul | =");
    EXPECT_PLAN(FN(column_sums), in, "mul sum");
    EXPECT_PLAN(FN(three_products), in, "matmul | pack | +matmul | +matmul");
    in = AG_LIST(noise(AG_SHAPE(20)), noise(AG_SHAPE(3000, 20)));
    EXPECT_PLAN(GRAD(regression), in, "matmul exp matmul");
}

BODY(looked_up, ag_exp(ag_index_select(X, Y, 0)))
BODY(bags,
     TOTAL(ag_mul(ag_sum(ag_reshape(ag_index_select(X, Y, 0), AG_SHAPE(50, 4, -1)), AG_AXES(1)),
                  ag_narrow(Z, 0, 0, 50))))
BODY(messages, ag_index_add(X, Y, ag_mul(ag_index_select(Z, Y, 0), ag_unsqueeze(in.at[3], 1)), 0))
BODY(sources,
     ag_index_add(ag_reshape(user ? ag_exp(X) : ag_zeros_like(X), AG_SHAPE(-1)), Y, in.at[3], 0))
BODY(rolled, ag_mul(ag_roll(X, 1, 0), Z))
BODY(joined, ag_cat(AG_LIST(ag_exp(X), ag_cos(Z)), 1))

Test(plan_outlines, moves_join_loops) {
    ag_tensor *rows = ag_cast(ag_mul(noise(AG_SHAPE(200)), 150), AG_I64);
    ag_list in = AG_LIST(GRID, rows, GRID, noise(AG_SHAPE(200)));
    EXPECT_PLAN(FN(looked_up), in, "positions | lookup exp");
    EXPECT_PLAN(GRAD(bags), in, "positions | scatter_rows");
    EXPECT_PLAN(FN(messages), in, "positions | scatter_rows");
    EXPECT_PLAN(ag_function(ctx, sources, &(bool){true}), in, "exp = | +scatter_add");
    EXPECT_PLAN(FN(sources), in, "scatter_add");
    EXPECT_PLAN(FN(rolled), in, "pieces mul");
    EXPECT_PLAN(FN(joined), in, "exp cos = =");
}

static ag_tensor *normalised(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = ag_exp(X);
    return ag_mul(y, ag_unsqueeze(ag_cos(ag_sum(y, AG_AXES(1))), 1));
}

static ag_tensor *siblings(ag_list in, void *user) {
    (void)user;
    ag_tensor *left = ag_exp(X);
    return ag_matmul(left, ag_cos(Y));
}

/* The call is recorded in the middle of a loop, and moves before it. */
static ag_tensor *around_a_call(ag_list in, void *user) {
    ag_tensor *y = normalised(in, user);
    y = ag_add(y, ag_unsqueeze(ag_sum(y, AG_AXES(1)), 1));
    return ag_mul(y, ag_cumsum(Y, 0));
}

/* The product is of a value that is stored anyway, and is first put in that value's loop. */
static ag_tensor *used_late(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = ag_exp(X), *tripled = ag_mul(y, 3);
    return ag_add(tripled, ag_cumsum(y, 0));
}

static ag_tensor *recomputed(ag_list in, void *user) {
    (void)user;
    return TOTAL(ag_square(ag_eval(ag_checkpoint(FN(times_one)), in)));
}

Test(plan_outlines, loops_fuse) {
    ag_list in = AG_LIST(SQUARE, SQUARE);
    EXPECT_PLAN(FN(normalised), in, "exp sum cos mul");
    EXPECT_PLAN(FN(siblings), in, "exp cos | matmul");
    EXPECT_PLAN(FN(around_a_call), in, "cumsum | exp sum cos mul sum add mul");
    EXPECT_PLAN(FN(used_late), in, "exp | cumsum | mul add");
    EXPECT_PLAN(ag_value_and_grad(FN(recomputed), AG_WRT(0)), in, "exp square sum | mul exp chain");
}

static ag_tensor *part(ag_tensor *x, int axis, int64_t front, int64_t back) {
    return ag_narrow(x, axis, front, ag_size(x, axis) - front - back);
}

BODY(distances, ag_exp(ag_sum(ag_square(ag_sub(ag_unsqueeze(X, 1), X)), AG_AXES(2))))
BODY(dense_points, ag_mul(ag_exp(X), X))

Test(plan_outlines, a_short_axis_is_split_where_that_pays) {
    ag_list in = AG_LIST(noise(AG_SHAPE(100, 2)));
    EXPECT_PLAN(FN(distances), in, "cast cast | sub sub square square add add exp");
    in = AG_LIST(noise(AG_SHAPE(10000, 2)));
    EXPECT_PLAN(FN(dense_points), in, "exp mul");
}

BODY(sliced_late, ag_cos(part(ag_exp(X), 0, 1, 0)))
BODY(joined_twice, ag_cat(AG_LIST(ag_cat(AG_LIST(ag_exp(X), ag_cos(X)), 0), ag_sin(X)), 0))
BODY(neighbours, TOTAL(ag_mul(ag_square(part(X, 0, 1, 0)), part(X, 0, 0, 1))))
BODY(one_slice_twice, TOTAL(ag_mul(part(X, 0, 1, 0), part(X, 0, 1, 0))))
BODY(largest_product, ag_max(ag_mul(part(X, 0, 1, 0), part(X, 0, 0, 1)), AG_ALL_AXES))
BODY(costly_neighbours, TOTAL(ag_mul(ag_sin(part(X, 0, 1, 0)), part(X, 0, 0, 1))))

static ag_tensor *smoothed(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = ag_exp(X);
    return ag_add(ag_pad(part(y, 0, 1, 0), 0, 0, 1), ag_pad(part(y, 0, 0, 1), 0, 1, 0));
}

static ag_tensor *stencil(ag_list in, void *user) {
    (void)user;
    ag_tensor *padded = ag_pad(X, 0, 1, 1);
    return TOTAL(ag_sin(ag_add(part(padded, 0, 2, 0), part(padded, 0, 0, 2))));
}

static ag_tensor *delayed(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = ag_exp(X);
    return ag_mul(y, ag_cat(AG_LIST(ag_narrow(X, 0, 0, 1), part(y, 0, 0, 1)), 0));
}

Test(plan_outlines, shifts_become_loads) {
    ag_list in = AG_LIST(LINE);
    EXPECT_PLAN(FN(sliced_late), in, "exp cos");
    EXPECT_PLAN(FN(joined_twice), in, "exp cos sin = = =");
    EXPECT_PLAN(FN(smoothed), in, "exp | pieces pieces add");
    EXPECT_PLAN(FN(delayed), in, "exp | pieces mul");
    cr_expect_eq(stored_tensors(FN(delayed), in), 1);
    cr_expect_eq(stored_tensors(GRAD(neighbours), in), 0);
    EXPECT_PLAN(GRAD(stencil), AG_LIST(noise(AG_SHAPE(100, 100))),
                "pieces pieces add sin' | pieces pieces add");
    EXPECT_PLAN(ag_value_and_grad(FN(neighbours), AG_WRT(0)), in,
                "square mul sum mul chain add = | square mul add add mul chain = =");
    EXPECT_PLAN(GRAD(one_slice_twice), AG_LIST(noise(AG_SHAPE(2, 10000))), "add =");
    /* What a maximum is compared with must be computed only once. */
    EXPECT_PLAN(GRAD(largest_product), in,
                "mul max | ne eq add cast sum | recip | chain chain chain += +=");
    EXPECT_PLAN(GRAD(costly_neighbours), in, "sin, sin' chain += +=");
}
