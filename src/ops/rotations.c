/* Cross products and rotations in space, as formulas in the components. Near the angle 0 they are
 * series in its square, which takes no root, and so they are smooth there at every order. */
#include "kernels/cross.h"
#include "ops/elementwise.h"
#include "ops/view_ops.h"

#include <math.h>

/* Component k of the last axis, without that axis. */
static ag_tensor *component(ag_tensor *x, int k) {
    if (!x) return NULL;
    ag_view view;
    ag_view_begin(&view, x);
    ag_view_drop_axis(&view, x->rank - 1, k);
    return ag_view_part(&view);
}

static ag_tensor *squared_length(ag_tensor *const *v) {
    return ag_add(ag_add(ag_square(v[0]), ag_square(v[1])), ag_square(v[2]));
}

static ag_tensor *cross_formula(ag_list in, ag_ints attr) {
    ag_tensor *a[3], *b[3], *c[3];
    (void)attr;
    for (int k = 0; k < 3; k++) a[k] = component(in.at[0], k), b[k] = component(in.at[1], k);
    for (int k = 0; k < 3; k++) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        c[k] = ag_sub(ag_mul(a[i], b[j]), ag_mul(a[j], b[i]));
    }
    return ag_stack((ag_list){c, 3}, -1);
}

static bool run_cross(const ag_frame *frame) {
    int64_t count = ag_elements(frame->out->type);
    const ag_cross_table *tasks = ag_cross_products();
    ag_parallel_for(count / 3, ag_threads_for(count),
                    frame->out->dtype == AG_F32 ? tasks->f32 : tasks->f64,
                    &(ag_triples){frame->in[0].data, frame->in[1].data, frame->out->data});
    return true;
}

/* The formula moves each component by itself. A kernel serves where nothing is differentiated or
 * fused, and no second run must repeat the same ops. */
static ag_tensor *cross_product(ag_list in) {
    static const ag_op kernel = {.name = "cross", .run = run_cross};
    const ag_tensor *a = in.at[0], *b = in.at[1];
    if (ag_all_plain(a->ctx, in) && !a->ctx->watched && a->row_major && b->row_major &&
        ag_is_real_float(a->dtype) && ag_same_type(a->type, b->type))
        return ag_apply(&kernel, in, a->type, AG_NO_ATTR);
    return ag_fused(cross_formula, in, AG_NO_ATTR);
}

static bool ends_in_threes(const ag_tensor *x, int axes) {
    return x->rank >= axes && x->shape[x->rank - 1] == 3 && x->shape[x->rank - axes] == 3;
}

ag_tensor *ag_cross(ag_tensor *a, ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    ag_list operands = AG_LIST(a, b);
    ag_ctx *ctx = ag_enter("cross", operands);
    if (!ctx) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    int rank = 0;
    if (!ends_in_threes(a, 1) || !ends_in_threes(b, 1))
        return ag_error(ctx, AG_ERROR_SHAPE, "cross", operands, "the last axes must have size 3");
    if (!ag_broadcast_shape(&rank, shape, ag_shape_of(a)) ||
        !ag_broadcast_shape(&rank, shape, ag_shape_of(b)))
        return ag_error(ctx, AG_ERROR_SHAPE, "cross", operands, "the shapes do not broadcast");
    return ag_blame("cross", operands, cross_product(operands));
}

/* The sum of term(k) x^k over the first `count` terms. */
static ag_tensor *series(double (*term)(int k), int count, ag_tensor *x) {
    ag_tensor *sum = ag_mul(x, term(count - 1));
    for (int k = count - 2; k > 0; k--) sum = ag_mul(ag_add(sum, term(k)), x);
    return ag_add(sum, term(0));
}

/* Those of cos(t / 2) and of sin(t / 2) / t in t^2, and that of atan(t) / t in t^2. */
static double half_cosine_term(int k) {
    return k ? half_cosine_term(k - 1) / (-8.0 * k * (2 * k - 1)) : 1;
}
static double half_sine_term(int k) { return half_cosine_term(k) / (4 * k + 2); }
static double arctangent_term(int k) { return (k % 2 ? -1.0 : 1.0) / (2 * k + 1); }

/* The root of `square`, kept away from 0 where a series takes its place. */
static ag_tensor *far_root(ag_tensor *near, ag_tensor *square) {
    return ag_off_pole(AG_RULE_sqrt, ag_where(near, 1, square));
}

/* By way of the unit quaternion (c, s w). */
static ag_tensor *exp_formula(ag_list in, ag_ints attr) {
    ag_tensor *w[3], *v[3], *twice[3], *entry[9];
    (void)attr;
    for (int k = 0; k < 3; k++) w[k] = component(in.at[0], k);
    ag_tensor *square = squared_length(w), *near = ag_lt(square, 1),
              *angle = far_root(near, square);
    ag_tensor *half = ag_mul(angle, 0.5);
    int terms = in.at[0]->dtype == AG_F32 ? 6 : 9;
    ag_tensor *c = ag_where(near, series(half_cosine_term, terms, square), ag_cos(half));
    ag_tensor *s = ag_where(near, series(half_sine_term, terms, square),
                            ag_mul(ag_sin(half), ag_off_pole(AG_RULE_recip, angle)));
    for (int k = 0; k < 3; k++) v[k] = ag_mul(s, w[k]), twice[k] = ag_add(v[k], v[k]);
    for (int k = 0; k < 3; k++) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        ag_tensor *even = ag_mul(twice[i], v[j]), *odd = ag_mul(twice[k], c);
        entry[3 * k + k] = ag_sub(1, ag_add(ag_mul(twice[i], v[i]), ag_mul(twice[j], v[j])));
        entry[3 * i + j] = ag_sub(even, odd);
        entry[3 * j + i] = ag_add(even, odd);
    }
    int64_t shape[AG_RANK_CAPACITY];
    int rank = in.at[0]->rank + 1;
    for (int d = 0; d < rank; d++) shape[d] = d < rank - 1 ? in.at[0]->shape[d] : 3;
    return ag_reshaped(ag_stack((ag_list){entry, 9}, -1), (ag_type){0, rank, shape});
}

/* Sets q to a multiple of the rotation's quaternion, with the real part last. The matrix 4 q q' is
 * linear in the rotation, and its row with the largest diagonal entry loses no digits. */
static void quaternion_of(ag_tensor *rotation, ag_tensor **q) {
    ag_tensor *r[3][3], *outer[4][4];
    for (int j = 0; j < 3; j++) {
        ag_tensor *column = component(rotation, j);
        for (int i = 0; i < 3; i++) r[i][j] = component(column, i);
    }
    ag_tensor *trace = ag_add(ag_add(r[0][0], r[1][1]), r[2][2]), *rest = ag_sub(1, trace);
    ag_tensor *largest = outer[3][3] = ag_add(1, trace);
    for (int k = 0; k < 3; k++) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        outer[k][k] = ag_add(rest, ag_mul(r[k][k], 2));
        outer[i][j] = outer[j][i] = ag_add(r[j][i], r[i][j]);
        outer[k][3] = outer[3][k] = ag_sub(r[j][i], r[i][j]);
    }
    for (int j = 0; j < 4; j++) q[j] = outer[3][j];
    for (int k = 0; k < 3; k++) {
        ag_tensor *larger = ag_lt(largest, outer[k][k]);
        largest = ag_where(larger, outer[k][k], largest);
        for (int j = 0; j < 4; j++) q[j] = ag_where(larger, outer[k][j], q[j]);
    }
}

/* With the quaternion (c, v), the vector is 2 atan(|v| / c) v / |v|. */
static ag_tensor *log_formula(ag_list in, ag_ints attr) {
    ag_tensor *q[4];
    (void)attr;
    quaternion_of(in.at[0], q);
    ag_tensor *square = squared_length(q), *near = ag_lt(ag_mul(square, 16), ag_square(q[3]));
    ag_tensor *inverse = ag_off_pole(AG_RULE_recip, ag_where(near, q[3], far_root(near, square)));
    ag_tensor *tangent_squared = ag_mul(square, ag_square(inverse));
    /* Far from 0 it goes by the cotangent, which is finite at a half turn. */
    ag_tensor *right_angle = ag_where(ag_lt(q[3], 0), -M_PI_2, ag_scalar_like(q[3], M_PI_2));
    ag_tensor *far = ag_sub(right_angle, ag_atan(ag_mul(q[3], inverse)));
    int terms = in.at[0]->dtype == AG_F32 ? 8 : 16;
    ag_tensor *scale = ag_mul(ag_where(near, series(arctangent_term, terms, tangent_squared), far),
                              ag_mul(inverse, 2));
    return ag_stack(AG_LIST(ag_mul(q[0], scale), ag_mul(q[1], scale), ag_mul(q[2], scale)), -1);
}

/* `axes` is the number of last axes that must have size 3. */
static ag_tensor *rotation(const char *op, ag_formula *formula, ag_tensor *x, int axes) {
    AG_HOLD_FOR_OP(x);
    ag_list operands = AG_LIST(x);
    if (!ag_enter(op, operands) || !ag_check_real(op, operands)) return NULL;
    if (!ends_in_threes(x, axes))
        return ag_error(x->ctx, AG_ERROR_SHAPE, op, operands, "it needs the shape [..., %s]",
                        axes == 1 ? "3" : "3, 3");
    if (axes == 1 && !ag_check_rank(op, operands, x->rank + 1)) return NULL;
    ag_list in = AG_LIST(ag_convert(x, ag_floating(x->dtype)));
    return ag_blame(op, operands, ag_fused(formula, in, AG_NO_ATTR));
}

ag_tensor *ag_so3_exp(ag_tensor *vector) { return rotation("so3_exp", exp_formula, vector, 1); }
ag_tensor *ag_so3_log(ag_tensor *matrix) { return rotation("so3_log", log_formula, matrix, 2); }
