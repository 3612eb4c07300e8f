/* An error names the op, its operands and the broken rule, and sticks until it is cleared. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(errors);

static ag_tensor *ones(ag_dtype dtype, ag_ints shape) { return ag_ones(ctx, dtype, shape); }

Test(errors, the_first_error_sticks) {
    ag_tensor *images = ag_named(ones(AG_F32, AG_SHAPE(32, 784)), "images");
    ag_tensor *w1 = ag_named(ones(AG_F32, AG_SHAPE(748, 10)), "w1");
    cr_expect_null(ag_sum(ag_add(ag_matmul(images, w1), 1), AG_AXES(9)));
    cr_expect_null(ag_exp(images));
    cr_expect_str_eq(ag_message(ctx), "ag_matmul: inner sizes differ (784 and 748): \"images\" is "
                                      "f32[32, 784], \"w1\" is f32[748, 10]");
    ag_clear_error(ctx);
    cr_expect_not_null(ag_exp(images));
}

Test(errors, shapes_and_axes) {
    ag_tensor *x = ag_named(ones(AG_F64, AG_SHAPE(2, 3)), "x"), *v = REALS(1, 2);
    ag_tensor *deep = ones(AG_F64, AG_SHAPE(1, 1, 1, 1, 1, 1, 1, 1));
    EXPECT_ERROR(ag_add(x, v), AG_ERROR_SHAPE,
                 "ag_add: the shapes do not broadcast: \"x\" is f64[2, 3], operand 1 is f64[2]");
    EXPECT_ERROR(ag_clamp(x, v, 1), AG_ERROR_SHAPE, "ag_clamp: the shapes do not broadcast");
    EXPECT_ERROR(ag_masked_fill(x, v, 0), AG_ERROR_SHAPE, "ag_masked_fill: the shapes");
    EXPECT_ERROR(ag_var(x, AG_AXES(2), 0), AG_ERROR_SHAPE,
                 "ag_var: axis 2 is out of range for 2 axes: \"x\"");
    EXPECT_ERROR(ag_sum(x, AG_AXES(1, -1)), AG_ERROR_SHAPE, "ag_sum: [1, -1] repeats an axis");
    EXPECT_ERROR(ag_argmin(ag_narrow(x, 1, 0, 0), 1, false), AG_ERROR_SHAPE,
                 "ag_argmin: an empty axis");
    EXPECT_ERROR(ag_reshape(x, AG_SHAPE(4, -1)), AG_ERROR_SHAPE,
                 "6 elements do not fit the shape [4, -1]");
    EXPECT_ERROR(ag_broadcast_to(x, AG_SHAPE(3)), AG_ERROR_SHAPE, "does not broadcast to [3]");
    EXPECT_ERROR(ag_permute(x, AG_INTS(0)), AG_ERROR_SHAPE, "ag_permute: it needs 2 axes");
    EXPECT_ERROR(ag_squeeze(x, 0), AG_ERROR_SHAPE, "ag_squeeze: axis 0 is not of size 1");
    EXPECT_ERROR(ag_diagonal(v), AG_ERROR_SHAPE, "ag_diagonal: axis -2");
    EXPECT_ERROR(ag_tril(v, 0), AG_ERROR_SHAPE, "ag_tril: axis -2");
    EXPECT_ERROR(ag_stack(AG_LIST(x, v), 0), AG_ERROR_SHAPE,
                 "ag_stack: the shapes of operands 0 and 1 differ");
    EXPECT_ERROR(ag_pad(x, 0, -1, 0), AG_ERROR_ARGUMENT, "ag_pad: the widths");
    EXPECT_ERROR(ag_cross_entropy(x, INTEGERS(0)), AG_ERROR_SHAPE, "labels of shape [N]");
    EXPECT_ERROR(ag_item(x), AG_ERROR_SHAPE, "exactly one element");
    EXPECT_ERROR(ag_write(v, x), AG_ERROR_SHAPE, "does not broadcast to the target");
    EXPECT_ERROR(ag_diag_embed(deep), AG_ERROR_LIMIT, "rank 9 is past the limit of 8");
    EXPECT_ERROR(ag_stack(AG_LIST(deep), 0), AG_ERROR_LIMIT, "rank 9");
}

Test(errors, indices_and_types) {
    ag_tensor *x = ag_named(ones(AG_F64, AG_SHAPE(2, 3)), "x"), *z = ag_complex(x, x);
    EXPECT_ERROR(ag_at(x, 2), AG_ERROR_INDEX, "ag_at: index 2 is out of range");
    EXPECT_ERROR(ag_index_select(x, INTEGERS(0, -4), 1), AG_ERROR_INDEX,
                 "ag_index_select: index -4 is out of range for an axis of size 3: \"x\"");
    EXPECT_ERROR(ag_index_add(x, INTEGERS(0, 2), x, 0), AG_ERROR_INDEX, "ag_index_add: index 2");
    EXPECT_ERROR(ag_cross_entropy(x, INTEGERS(0, 3)), AG_ERROR_INDEX, "ag_cross_entropy: label 3");
    EXPECT_ERROR(ag_gather(x, x, 0), AG_ERROR_TYPE, "ag_gather: indices must be i64");
    EXPECT_ERROR(ag_gather(x, INTEGERS(0), 0), AG_ERROR_SHAPE, "must have the operand's rank");
    EXPECT_ERROR(ag_index_add(x, INTEGERS(0), x, 0), AG_ERROR_SHAPE,
                 "the source must have the shape [1, 3]");
    EXPECT_ERROR(ag_lt(z, x), AG_ERROR_TYPE,
                 "ag_lt: it takes no complex tensors: operand 0 is c128[2, 3]");
    EXPECT_ERROR(ag_hard_sigmoid(z, 1, 0), AG_ERROR_TYPE, "ag_hard_sigmoid: it takes no complex");
    EXPECT_ERROR(ag_softmax(z, 0), AG_ERROR_TYPE, "ag_softmax: it takes no complex");
    EXPECT_ERROR(ag_cast(z, AG_F64), AG_ERROR_TYPE, "would drop the imaginary part");
    EXPECT_ERROR(ag_zeros(ctx, (ag_dtype)17, AG_SCALAR), AG_ERROR_TYPE, "17 is no element type");
}

Test(errors, sizes_past_the_limits_are_refused_at_once) {
    ag_tensor *tall = ag_broadcast_to(REALS(1), AG_SHAPE(1LL << 40, 1));
    EXPECT_ERROR(ag_zeros(ctx, AG_F64, AG_SHAPE(1LL << 40, 1LL << 40)), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(ag_zeros(ctx, AG_F64, AG_SHAPE(1LL << 50)), AG_ERROR_MEMORY, "no memory");
    EXPECT_ERROR(ag_zeros(ctx, AG_F64, AG_SHAPE(2, -1)), AG_ERROR_SHAPE, "negative size");
    EXPECT_ERROR(ag_add(tall, ag_transpose(tall, 0, 1)), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(ag_pad(REALS(1), 0, INT64_MAX, INT64_MAX), AG_ERROR_LIMIT, "ag_pad");
    EXPECT_ERROR(ag_arange(ctx, AG_F64, 0, 1e300, 1), AG_ERROR_LIMIT, "2^56");
    EXPECT_SAME(ag_slice(REALS(1, 2, 3), 0, INT64_MAX, INT64_MIN, INT64_MIN), REALS(3));
    EXPECT_SAME(ag_roll(REALS(1, 2, 3), INT64_MIN, 0), REALS(3, 1, 2));
}

static ag_tensor *add_two(ag_list in, void *user) { return (void)user, ag_add(in.at[0], in.at[1]); }
static ag_tensor *give_up(ag_list in, void *user) { return ag_fail(ag_context_of(in.at[0]), user); }

Test(errors, calls) {
    ag_fn *f = ag_function(ctx, add_two, NULL);
    ag_tensor *x = REALS(1, 2), *two[2] = {0}, *wrong[] = {REALS(0)};
    EXPECT_ERROR(ag_eval(f, AG_LIST(x)), AG_ERROR_ARGUMENT, "ag_add: operand 1 is NULL");
    EXPECT_ERROR(ag_call(f, AG_LIST(x, x), AG_OUT(two)), AG_ERROR_ARGUMENT,
                 "1 results, but there are 2 slots");
    EXPECT_ERROR(ag_call(f, AG_LIST(x, x), AG_OUT(wrong)), AG_ERROR_SHAPE, "result 0 is f64[2]");
    cr_expect(isnan(ag_item(wrong[0])));
    EXPECT_ERROR(ag_eval(ag_function(ctx, give_up, "100%s"), AG_LIST(x)), AG_ERROR_EXTERNAL,
                 "100%s");
    EXPECT_ERROR(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(x, x)), AG_ERROR_SHAPE, "must be a scalar");
    EXPECT_ERROR(ag_eval(ag_grad(f, AG_WRT(2)), AG_LIST(x, x)), AG_ERROR_ARGUMENT,
                 "input 2 is to vary");
    EXPECT_ERROR(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(INTEGERS(1), x)), AG_ERROR_TYPE,
                 "ag_grad: only floating");
    EXPECT_ERROR(ag_grad(f, AG_WRT(0, 0)), AG_ERROR_ARGUMENT, "repeated");
    EXPECT_ERROR(ag_eval(ag_jvp(f, AG_WRT(0)), AG_LIST(x, x, REALS(1))), AG_ERROR_SHAPE,
                 "ag_jvp: a tangent must");
    EXPECT_ERROR(ag_eval(ag_vjp(f, AG_WRT(0)), AG_LIST(x, x, REALS(1))), AG_ERROR_SHAPE,
                 "ag_vjp: a cotangent must");
    EXPECT_ERROR(ag_eval(ag_vmap(f, AG_INTS(0, 0)), AG_LIST(x, REALS(1))), AG_ERROR_SHAPE,
                 "differ in size");
    ag_ctx *other = ag_ctx_new(NULL);
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, ag_number(other, 1))), AG_ERROR_ARGUMENT, "another context");
    ag_ctx_free(other);
    ag_fn *deep = f;
    for (int k = 0; k < 100; k++) deep = ag_vmap(deep, AG_INTS(0, 0));
    EXPECT_ERROR(deep, AG_ERROR_LIMIT, "nest past the limit");
}

Test(errors, malformed_lists_and_missing_pointers) {
    ag_fn *f = ag_function(ctx, add_two, NULL);
    ag_tensor *x = REALS(1, 2), *out[1] = {0};
    ag_list no_array = {NULL, 2};
    double number;
    EXPECT_ERROR(ag_call(f, no_array, AG_OUT(out)), AG_ERROR_ARGUMENT, "list is malformed");
    EXPECT_ERROR(ag_collect(ag_mark_now(ctx), no_array), AG_ERROR_ARGUMENT, "keep is malformed");
    EXPECT_ERROR(ag_sparse_jacobian(f, AG_WRT(0), no_array, (ag_sparse_options){0}),
                 AG_ERROR_ARGUMENT, "list is malformed");
    EXPECT_ERROR(ag_print_plan(stdout, ag_compile(f), no_array, AG_PLAN_TEXT), AG_ERROR_ARGUMENT,
                 "list is malformed");
    EXPECT_ERROR(ag_call_arrays(f, (ag_inputs){NULL, 2}, AG_OUTPUTS(AG_0D(&number))),
                 AG_ERROR_ARGUMENT, "a list is malformed");
    EXPECT_ERROR(
        ag_call_arrays(f, AG_INPUTS({.data = &number, .rank = 4}), AG_OUTPUTS(AG_0D(&number))),
        AG_ERROR_ARGUMENT, "an array has rank 4");
    EXPECT_ERROR(ag_sum(x, ((ag_axes){.axes = {NULL, 1}})), AG_ERROR_ARGUMENT, "axes is malformed");
    EXPECT_ERROR(ag_function(ctx, NULL, NULL), AG_ERROR_ARGUMENT, "the body is NULL");
    EXPECT_ERROR(ag_from(ctx, AG_F64, AG_SHAPE(2), NULL), AG_ERROR_ARGUMENT, "the data is NULL");
    EXPECT_ERROR(ag_read(x, AG_F64, NULL), AG_ERROR_ARGUMENT, "the destination is NULL");
    EXPECT_ERROR(ag_sincos(x, out, NULL), AG_ERROR_ARGUMENT, "a place for a result is NULL");
}

Test(errors, values_that_an_op_cannot_take) {
    ag_tensor *x = REALS(1, 2), *seed = ag_integer(ctx, 1);
    double numbers[2];
    EXPECT_ERROR(ag_read(ag_complex(x, x), AG_F64, numbers), AG_ERROR_TYPE,
                 "f64 cannot hold complex numbers");
    EXPECT_ERROR(ag_arange(ctx, AG_F64, 0, 1, 0), AG_ERROR_ARGUMENT, "the step not 0");
    EXPECT_ERROR(ag_add(ag_into(ag_copy(x), x), ag_into(ag_copy(x), x)), AG_ERROR_ARGUMENT,
                 "ag_add: it has two targets");
    EXPECT_ERROR(ag_index_select(x, ag_zeros(ctx, AG_I64, AG_SHAPE(1, 1)), 0), AG_ERROR_SHAPE,
                 "the index must be a vector");
    EXPECT_ERROR(ag_uniform(SCALAR(1), AG_F64, AG_SCALAR, 0, 1), AG_ERROR_TYPE, "an i64 scalar");
    EXPECT_ERROR(ag_normal(seed, AG_I64, AG_SCALAR, 0, 1), AG_ERROR_TYPE, "f32 or f64, not i64");
    EXPECT_ERROR(ag_uniform(seed, AG_F64, AG_SCALAR, 1, 1), AG_ERROR_ARGUMENT, "low below high");
    EXPECT_ERROR(ag_uniform(seed, AG_F64, AG_SHAPE(-1), 0, 1), AG_ERROR_SHAPE, "negative size");
    EXPECT_ERROR(ag_wrap_as(ctx, AG_F64, AG_SHAPE(2), numbers,
                            (ag_layout){.strides = (int64_t[]){INT64_MAX}}),
                 AG_ERROR_LIMIT, "span more than 2^56 elements");
    ag_tensor *image = ag_broadcast_to(SCALAR(1), AG_SHAPE(1, 1, 5000, 5000));
    EXPECT_ERROR(ag_max_pool2d(image, (ag_pool_options){.kernel = {5000, 5000}}), AG_ERROR_LIMIT,
                 "a window has more than");
}

Test(errors, tapes_nest_only_so_deep) {
    ag_tensor *x = SCALAR(1);
    for (int k = 0; x && k < 1000; k++) x = ag_watch(ag_tape_begin(ctx), x);
    EXPECT_ERROR(x, AG_ERROR_LIMIT, "nest past the limit");
}

Test(errors, a_stream_that_refuses) {
    char text[4];
    FILE *stream = fmemopen(text, sizeof text, "w");
    EXPECT_ERROR(ag_print(stream, REALS(1, 2)), AG_ERROR_EXTERNAL, "ag_print: cannot write");
    fclose(stream);
}
