/* Reductions and row ops at the ends of the range and at the conventions, on one row and on so many
 * that the op runs fused, in both modes and compiled. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(conventions);

#define ROW_OP(name, call)                                                                         \
    static ag_tensor *name(ag_list in, void *user) {                                               \
        ag_tensor *x = in.at[0];                                                                   \
        (void)user;                                                                                \
        return call;                                                                               \
    }
#define LAST AG_AXES(-1)
#define FIRST_OF(y) ag_squeeze(ag_narrow(y, -1, 0, 1), -1)
#define AT(k) ag_squeeze(ag_narrow(x, -1, k, 1), -1)
ROW_OP(max, ag_max(x, LAST))
ROW_OP(min, ag_min(x, LAST))
ROW_OP(sum, ag_sum(x, LAST))
ROW_OP(mean, ag_mean(x, LAST))
ROW_OP(prod, ag_prod(x, LAST))
ROW_OP(norm, ag_norm(x, LAST))
ROW_OP(var, ag_var(x, LAST, 0))
ROW_OP(std, ag_std(x, LAST, 0))
ROW_OP(logsumexp, ag_logsumexp(x, LAST))
ROW_OP(cumsum, FIRST_OF(ag_cumsum(x, -1)))
ROW_OP(softmax, FIRST_OF(ag_softmax(x, -1)))
ROW_OP(log_softmax, FIRST_OF(ag_log_softmax(x, -1)))
ROW_OP(layer_norm, FIRST_OF(ag_layer_norm(x, 0)))
ROW_OP(damped_layer_norm, FIRST_OF(ag_layer_norm(x, 0.25)))
ROW_OP(clamp, ag_clamp(AT(0), AT(1), AT(2)))
ROW_OP(maximum, ag_maximum(AT(0), AT(1)))
ROW_OP(radius, ag_hypot(AT(0), AT(1)))
ROW_OP(cosine, ag_real(ag_sign(ag_complex(AT(0), AT(1)))))

typedef ag_tensor *row_op(ag_list in, void *user);
enum { MANY_ROWS = 16500 };

typedef struct {
    row_op *op;
    ag_dtype dtype;
    double x[3], y, slope[3];
} point;

static ag_tensor *rows_of(const double *row, ag_dtype dtype, int64_t rows) {
    ag_tensor *one = ag_cast(ag_from(ctx, AG_F64, AG_SHAPE(3), row), dtype);
    return ag_copy(ag_broadcast_to(one, AG_SHAPE(rows, 3)));
}

static double last_of(ag_tensor *y) { return ag_item(ag_at(y, -1)); }

static bool near(double got, double wanted, double error) {
    return got == wanted || (isnan(got) && isnan(wanted)) ||
           (isfinite(wanted) && fabs(got - wanted) <= error);
}

static void check_point(const point *p, size_t number, int64_t rows, bool compiled) {
    ag_mark mark = ag_mark_now(ctx);
    ag_fn *f = ag_function(ctx, p->op, NULL);
    ag_fn *jvp = ag_jvp(f, AG_WRT(0)), *vjp = ag_vjp(f, AG_WRT(0));
    if (compiled) f = ag_compile(f), jvp = ag_compile(jvp), vjp = ag_compile(vjp);
    ag_tensor *x = rows_of(p->x, p->dtype, rows), *y = ag_eval(f, AG_LIST(x));
    ag_tensor *gradient = ag_at(ag_eval(vjp, AG_LIST(x, ag_ones_like(y))), -1);
    double precision = p->dtype == AG_F32 ? 2e-6 : 1e-14;
    double error = precision * fmax(fmax(fabs(p->slope[0]), fabs(p->slope[1])), fabs(p->slope[2]));
    cr_expect(near(last_of(y), p->y, precision * fabs(p->y)),
              "point %zu, %ld rows, compiled %d: %g", number, (long)rows, compiled, last_of(y));
    for (int k = 0; k < 3; k++) {
        ag_tensor *t = rows_of((double[]){k == 0, k == 1, k == 2}, p->dtype, rows);
        double forward = last_of(ag_eval(jvp, AG_LIST(x, t))),
               reverse = ag_item(ag_at(gradient, k));
        cr_expect(near(forward, p->slope[k], error) && near(reverse, p->slope[k], error),
                  "point %zu, %ld rows, compiled %d: slope %d is %g and %g", number, (long)rows,
                  compiled, k, forward, reverse);
    }
    ag_collect(mark, AG_EMPTY);
}

Test(conventions, values_and_slopes) {
    const double inf = INFINITY, half = sqrt(0.5), s = sqrt(2.0 / 3), c = 1 / (3 * s);
    /* clang-format off */
    const point points[] = {
        {max, AG_F32, {NAN, 5, NAN}, NAN, {0.5, 0, 0.5}},
        {min, AG_F64, {-inf, NAN, 1}, NAN, {0, 1, 0}},
        {max, AG_F64, {-inf, -inf, -inf}, -inf, {1.0 / 3, 1.0 / 3, 1.0 / 3}},
        {maximum, AG_F32, {NAN, NAN, 0}, NAN, {0.5, 0.5, 0}},
        {clamp, AG_F32, {NAN, NAN, NAN}, NAN, {0.25, 0.25, 0.5}},
        {clamp, AG_F64, {1, 1, 2}, 1, {0.5, 0.5, 0}},
        {clamp, AG_F64, {3, 1, NAN}, NAN, {0, 0, 1}},
        {norm, AG_F32, {2.4e38, 0, -3.2e38}, inf, {0.6, 0, -0.8}},
        {norm, AG_F64, {1.2e308, 0, -1.6e308}, inf, {0.6, 0, -0.8}},
        {norm, AG_F32, {0x1p-149, 0x1p-149, 0}, 0x1p-149, {half, half, 0}},
        {norm, AG_F64, {3e-300, 4e-300, 0}, 5e-300, {0.6, 0.8, 0}},
        {norm, AG_F32, {1, -inf, 2}, inf, {0, -1, 0}},
        {norm, AG_F64, {inf, -inf, 2}, inf, {half, -half, 0}},
        {norm, AG_F64, {0, 0, 0}, 0, {0, 0, 0}},
        {radius, AG_F32, {2.4e38, 3.2e38, 0}, inf, {0.6, 0.8, 0}},
        {radius, AG_F64, {-inf, 3, 0}, inf, {-1, 0, 0}},
        {cosine, AG_F64, {0, 0, 0}, 0, {0, 0, 0}},
        {cosine, AG_F64, {3, 4, 0}, 0.6, {0.128, -0.096, 0}},
        {logsumexp, AG_F32, {1, inf, 2}, inf, {0, 1, 0}},
        {logsumexp, AG_F64, {inf, -inf, inf}, inf, {0.5, 0, 0.5}},
        {logsumexp, AG_F64, {-inf, -inf, -inf}, -inf, {0, 0, 0}},
        {logsumexp, AG_F32, {1e30, 1e30, 0}, 1e30, {0.5, 0.5, 0}},
        {std, AG_F32, {-3e38, 0, 3e38}, 3e38 * s, {-c, 0, c}},
        {std, AG_F32, {1e-30, 2e-30, 3e-30}, 1e-30 * s, {-c, 0, c}},
        {std, AG_F64, {-1.7e308, 0, 1.7e308}, 1.7e308 * s, {-c, 0, c}},
        {std, AG_F64, {1e-200, 2e-200, 3e-200}, 1e-200 * s, {-c, 0, c}},
        {std, AG_F32, {0.1, 0.1, 0.1}, 0, {0, 0, 0}},
        {var, AG_F32, {-2.1e19, 0, 2.1e19}, 2.94e38, {-1.4e19, 0, 1.4e19}},
        {var, AG_F32, {-3e30, 0, 3e30}, inf, {-2e30, 0, 2e30}},
        {var, AG_F32, {-3e-30, 0, 3e-30}, 0, {-2e-30, 0, 2e-30}},
        {var, AG_F32, {1e7, 1e7 + 1, 1e7 + 3}, 14.0 / 9, {-8.0 / 9, -2.0 / 9, 10.0 / 9}},
        {var, AG_F64, {1, inf, 2}, NAN, {NAN, NAN, NAN}},
        {layer_norm, AG_F32, {0, -1e25, 1e25}, 0, {2e-25 * c, -1e-25 * c, -1e-25 * c}},
        {layer_norm, AG_F32, {0, -1e-25, 1e-25}, 0, {2e25 * c, -1e25 * c, -1e25 * c}},
        {layer_norm, AG_F64, {0, -1e200, 1e200}, 0, {2e-200 * c, -1e-200 * c, -1e-200 * c}},
        {damped_layer_norm, AG_F32, {3e30, 3e30, 3e30}, 0, {4.0 / 3, -2.0 / 3, -2.0 / 3}},
        {layer_norm, AG_F32, {-3e38, 0, 3e38}, -3 * c, {c / 6e38, -c / 3e38, c / 6e38}},
        {layer_norm, AG_F64, {-1e308, 0, 1e308}, -3 * c, {c / 2 / 1e308, -c / 1e308, c / 2 / 1e308}},
        {mean, AG_F32, {3e38, 3e38, -1.5e38}, 1.5e38, {1.0 / 3, 1.0 / 3, 1.0 / 3}},
        {mean, AG_F64, {1.7e308, 1.7e308, 1.7e308}, 1.7e308, {1.0 / 3, 1.0 / 3, 1.0 / 3}},
        {mean, AG_F32, {0x1p-149, 0x1p-149, 0x1p-149}, 0x1p-149, {1.0 / 3, 1.0 / 3, 1.0 / 3}},
        {mean, AG_F32, {3e38, 3e38, -inf}, -inf, {1.0 / 3, 1.0 / 3, 1.0 / 3}},
        {prod, AG_F64, {0, inf, 2}, NAN, {inf, 0, 0}},
        {prod, AG_F32, {1e30, 1e30, 1e-30}, 1e30, {1, 1, inf}},
        {prod, AG_F64, {1e-200, 1e-200, 1e300}, 1e-100, {1e100, 1e100, 0}},
        {prod, AG_F64, {1e200, 1e200, 0}, 0, {0, 0, inf}},
        {prod, AG_F32, {1e-20, 1e-15, 1e-15}, 0, {1e-30, 1e-35, 1e-35}},
        {prod, AG_F64, {1e150, 1e150, 1e150}, inf, {1e300, 1e300, 1e300}},
    };
    /* clang-format on */
    for (size_t k = 0; k < sizeof points / sizeof *points; k++)
        for (int route = 0; route < 3; route++)
            check_point(&points[k], k, route == 1 ? MANY_ROWS : 1, route == 2);
}

static bool is_all_zero(ag_tensor *x) {
    return x && ag_item(ag_sum(ag_ne(x, 0), AG_ALL_AXES)) == 0;
}

static row_op *const row_ops[] = {max,     min,         sum,        mean,      prod,
                                  norm,    var,         std,        logsumexp, cumsum,
                                  softmax, log_softmax, layer_norm, clamp,     radius};

/* The derivative along `t` of derivative `order` - 1, for a cotangent `w`. */
static ag_tensor *higher(row_op *op, int order, bool reverse, ag_tensor *x, ag_tensor *t,
                         ag_tensor *w) {
    if (order == 0) return ag_chain(op(AG_LIST(x), NULL), w);
    if (reverse) {
        ag_tape *tape = ag_tape_begin(ctx);
        x = ag_watch(tape, x);
        ag_backward(tape, higher(op, order - 1, reverse, x, t, w), NULL);
        return ag_chain(ag_gradient(tape, x), t);
    }
    ag_duals *duals = ag_duals_begin(ctx);
    return ag_tangent(duals, higher(op, order - 1, reverse, ag_make_dual(duals, x, t), t, w));
}

Test(conventions, a_zero_seed_wins_over_a_row_that_is_not_finite) {
    const double wild[][3] = {{INFINITY, 1, -INFINITY}, {NAN, 0, 1}, {0, 0, 0}};
    for (size_t k = 0; k < sizeof row_ops / sizeof *row_ops; k++)
        for (int j = 0; j < 4 * 6; j++) {
            int row = j / 6, order = 1 + j % 3;
            bool reverse = j % 6 >= 3;
            ag_mark mark = ag_mark_now(ctx);
            ag_tensor *x = rows_of(wild[row % 3], AG_F32, row == 3 ? MANY_ROWS / 3 : 1);
            ag_tensor *t = ag_full_like(x, reverse), *w = ag_full(ctx, AG_F32, AG_SCALAR, !reverse);
            cr_expect(is_all_zero(higher(row_ops[k], order, reverse, x, t, w)),
                      "op %zu, row %d, order %d, reverse %d", k, row, order, reverse);
            ag_collect(mark, AG_EMPTY);
        }
}

Test(conventions, empty_and_rank_0_operands) {
    ag_tensor *empty = ag_zeros(ctx, AG_F64, AG_SHAPE(2, 0)), *no_rows = ag_transpose(empty, 0, 1);
    const struct {
        row_op *op;
        double y;
    } of_nothing[] = {{sum, 0},   {mean, NAN},           {prod, 1}, {norm, 0}, {var, NAN},
                      {std, NAN}, {logsumexp, -INFINITY}};
    for (size_t k = 0; k < sizeof of_nothing / sizeof *of_nothing; k++) {
        row_op *op = of_nothing[k].op;
        cr_expect(near(last_of(op(AG_LIST(empty), NULL)), of_nothing[k].y, 0), "op %zu", k);
        cr_expect_eq(ag_size(higher(op, 2, true, empty, empty, SCALAR(1)), 1), 0);
        cr_expect(is_all_zero(higher(op, 1, false, empty, empty, SCALAR(1))), "op %zu", k);
        cr_expect_eq(ag_size(higher(op, 2, false, no_rows, no_rows, SCALAR(1)), 0), 0);
    }
    cr_expect_eq(ag_size(ag_layer_norm(empty, 1e-5), 0), 2);
    cr_expect_eq(ag_size(ag_tril(empty, 0), 0), 2);
    EXPECT_SAME(ag_norm(SCALAR(-3), AG_ALL_AXES), SCALAR(3));
    EXPECT_SAME(ag_logsumexp(SCALAR(-3), AG_ALL_AXES), SCALAR(-3));
    EXPECT_SAME(ag_std(SCALAR(-3), AG_ALL_AXES, 0), SCALAR(0));
}

Test(conventions, integers_and_bools_small_and_large) {
    for (int64_t rows = 1; rows <= MANY_ROWS; rows += MANY_ROWS - 1) {
        ag_tensor *n = rows_of((double[]){3, 0, 4}, AG_I64, rows), *b = ag_cast(n, AG_BOOL);
        EXPECT_SAME(ag_at(ag_norm(n, LAST), -1), SCALAR(5));
        EXPECT_SAME(ag_at(ag_var(b, LAST, 1), -1), SCALAR(1.0 / 3));
        EXPECT_SAME(ag_at(ag_logsumexp(b, LAST), -1), SCALAR(log(1 + 2 * exp(1))));
        EXPECT_SAME(ag_at(ag_clamp(n, 1, 3), -1), INTEGERS(3, 1, 3));
        EXPECT_SAME(ag_at(ag_clamp(n, 0.5, 3), -1), REALS(3, 0.5, 3));
        EXPECT_SAME(ag_at(ag_affine(b, 2, 0.5), -1), REALS(2.5, 0.5, 2.5));
        EXPECT_SAME(ag_at(ag_cumsum(b, -1), -1), INTEGERS(1, 1, 2));
        cr_expect_eq(last_of(ag_argmin(b, -1, false)), 1);
        cr_expect_eq(last_of(ag_argmax(ag_add(n, INT64_MAX - 4), -1, false)), 2);
        cr_expect_eq(ag_dtype_of(ag_max(b, LAST)), AG_BOOL);
        cr_expect_eq(last_of(ag_sum(ag_isfinite(b), LAST)), 3);
    }
}

Test(conventions, reducing_a_broadcast_tensor_is_reducing_its_copy) {
    ag_tensor *rows = ag_reshape(REALS(1, 0.5, -1, 1, 2, 1), AG_SHAPE(2, 1, 3));
    ag_tensor *x = ag_broadcast_to(rows, AG_SHAPE(2, 8192, 3)), *copy = ag_copy(x);
    ag_tensor *(*const ops[])(ag_tensor *, ag_axes) = {ag_sum, ag_max, ag_min, ag_prod};
    const ag_axes axes[] = {AG_AXES(1), AG_AXES(2), AG_KEEP_AXES(0), AG_AXES(0, 1)};
    EXPECT_SAME(ag_at(ag_sum(copy, AG_AXES(0)), -1), REALS(2, 2.5, 0));
    EXPECT_SAME(ag_at(ag_prod(copy, AG_AXES(0)), -1), REALS(1, 1, -1));
    EXPECT_SAME(ag_at(ag_max(copy, AG_AXES(0)), -1), REALS(1, 2, 1));
    EXPECT_SAME(ag_at(ag_min(copy, AG_AXES(0)), -1), REALS(1, 0.5, -1));
    for (int k = 0; k < 16; k++)
        EXPECT_SAME(ops[k / 4](x, axes[k % 4]), ops[k / 4](copy, axes[k % 4]));
}

/* Each shape takes another route: one dense line, a sparse line, and rows in one panel or several.
 */
Test(conventions, long_single_precision_scatters_keep_their_sums) {
    const int64_t shapes[][2] = {{3, 1}, {20000, 1}, {3, 70}, {2000, 70}}, terms = 4096;
    for (int k = 0; k < 4; k++) {
        int64_t width = shapes[k][1];
        ag_tensor *base = ag_full(ctx, AG_F32, AG_SHAPE(shapes[k][0], width), 0x1p24);
        ag_tensor *index = ag_full(ctx, AG_I64, AG_SHAPE(terms), -1);
        ag_tensor *y = ag_index_add(base, index, ag_ones(ctx, AG_F32, AG_SHAPE(terms, width)), 0);
        EXPECT_SAME(ag_at(y, -1), ag_add(ag_at(base, 0), terms));
        EXPECT_SAME(ag_at(y, -2), ag_at(base, 0));
    }
}

Test(conventions, transposing_copies_at_every_remainder) {
    for (int k = 0; k < 16; k++) {
        int64_t rows = 128 + 3 * k, columns = 16 + k;
        ag_tensor *x = ag_arange(ctx, k & 1 ? AG_F32 : AG_F64, 0, (double)(rows * columns), 1);
        ag_tensor *turned = ag_transpose(ag_reshape(x, AG_SHAPE(rows, columns)), 0, 1);
        ag_tensor *by_lines =
            ag_index_select(turned, ag_arange(ctx, AG_I64, 0, (double)columns, 1), 0);
        EXPECT_SAME(ag_copy(turned), by_lines);
    }
}
