/* The public ops that make tensors: from numbers, the user's memory or another context. */
#include "backend/interpret/map.h"
#include "core/evaluate.h"
#include "ops/view_ops.h"

#include <math.h>
#include <string.h>

static bool begin(ag_ctx *ctx, const char *op, ag_dtype dtype, ag_ints shape, ag_type *type) {
    *type = (ag_type){dtype, shape.count, shape.at};
    return ag_usable(ctx) && ag_check_type(ctx, op, AG_EMPTY, *type);
}

ag_tensor *ag_from(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, const void *data) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type type;
    if (!begin(ctx, "from", dtype, shape, &type)) return NULL;
    size_t bytes = (size_t)ag_bytes_of(type);
    if (bytes && !data)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "from", AG_EMPTY, "the data is NULL");
    ag_tensor *x = ag_tensor_new(ctx, type);
    if (x && bytes) memcpy(x->data, data, bytes);
    return x;
}

static void release_foreign(ag_ctx *ctx, void *block) {
    const ag_layout *layout = block;
    (void)ctx;
    if (layout->release) AG_CALL_BACK(layout->release(layout->user));
}

static bool strides_overflow(ag_type type, const int64_t *stride) {
    double span = 0;
    for (int d = 0; d < type.rank; d++)
        span += fabs((double)stride[d]) * (double)(type.shape[d] - 1);
    return span > (double)AG_MAX_ELEMENTS;
}

ag_tensor *ag_wrap_as(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, void *data, ag_layout layout) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type type;
    if (!begin(ctx, "wrap", dtype, shape, &type)) return NULL;
    int64_t stride[AG_MAX_RANK], step = 1, alignment = ag_dtype_size(ag_real_dtype(dtype));
    for (int k = 0; k < type.rank; k++) {
        int d = layout.column_major ? k : type.rank - 1 - k;
        stride[d] = layout.strides && type.shape[d] > 1 ? layout.strides[d] : step;
        step *= type.shape[d];
    }
    if (step && (!data || (uintptr_t)data % (uintptr_t)alignment))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "wrap", AG_EMPTY, "the data of %s is %s",
                        ag_type_text(type).text, data ? "not aligned for its type" : "NULL");
    if (strides_overflow(type, stride))
        return ag_error(ctx, AG_ERROR_LIMIT, "wrap", AG_EMPTY,
                        "the strides %s span more than 2^56 elements",
                        ag_ints_text((ag_ints){stride, type.rank}).text);
    ag_layout *memory = ag_block_zeroed(ctx, sizeof *memory, release_foreign);
    if (!memory) return NULL;
    ag_header_of(memory)->foreign = true;
    ag_header_of(memory)->constant = layout.constant;
    ag_tensor *x = ag_tensor_on(ctx, type, stride, data ? data : (void *)memory, memory);
    if (x) *memory = layout;
    ag_release(ctx, memory);
    return x;
}

ag_tensor *ag_wrap(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, void *data) {
    return ag_wrap_as(ctx, dtype, shape, data, (ag_layout){0});
}

ag_tensor *ag_share(ag_ctx *ctx, ag_tensor *x) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    if (!x) return ag_error(ctx, AG_ERROR_ARGUMENT, "share", AG_EMPTY, "the tensor is NULL");
    if (!ag_check_alive(ctx, "share", "the tensor", x)) return NULL;
    const ag_tensor *plain = ag_current(x);
    if (plain->level) return ag_error(ctx, AG_ERROR_STATE, "share", AG_LIST(x), "it is tracked");
    ag_tensor *view = ag_tensor_on(ctx, plain->type, plain->stride, plain->data, plain->memory);
    if (view) view->weak = plain->weak;
    return ag_name_of(x) ? ag_named(view, ag_name_of(x)) : view;
}

static ag_tensor *c_number(ag_ctx *ctx, ag_dtype dtype, const void *value) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_tensor *x = ag_usable(ctx) ? ag_tensor_new(ctx, (ag_type){dtype, 0, NULL}) : NULL;
    if (!x) return NULL;
    memcpy(x->data, value, sizeof(double));
    x->weak = ag_header_of(x)->constant = true;
    return x;
}

ag_tensor *ag_number(ag_ctx *ctx, double value) { return c_number(ctx, AG_F64, &value); }
ag_tensor *ag_integer(ag_ctx *ctx, int64_t value) { return c_number(ctx, AG_I64, &value); }

static ag_tensor *filled(ag_ctx *ctx, const char *op, ag_dtype dtype, ag_ints shape, double value) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type type;
    ag_tensor *x = begin(ctx, op, dtype, shape, &type) ? ag_constant(ctx, type, value) : NULL;
    /* Nothing can be written while a plan is recorded, so one element serves there. */
    return x && ag_allows_writes(ctx) ? ag_dense_copy(x) : x;
}

ag_tensor *ag_full(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, double value) {
    return filled(ctx, "full", dtype, shape, value);
}

ag_tensor *ag_zeros(ag_ctx *ctx, ag_dtype dtype, ag_ints shape) {
    return filled(ctx, "zeros", dtype, shape, 0);
}
ag_tensor *ag_ones(ag_ctx *ctx, ag_dtype dtype, ag_ints shape) {
    return filled(ctx, "ones", dtype, shape, 1);
}

ag_tensor *ag_full_like(ag_tensor *x, double value) {
    ag_tensor *y = ag_full(ag_context_of(x), ag_dtype_of(x), ag_shape_of(x), value);
    return y && x->weak ? ag_weaken(y) : y;
}

ag_tensor *ag_zeros_like(ag_tensor *x) { return ag_full_like(x, 0); }
ag_tensor *ag_ones_like(ag_tensor *x) { return ag_full_like(x, 1); }

ag_tensor *ag_iota(ag_ctx *ctx, int64_t count, int trailing) {
    int64_t shape[AG_RANK_CAPACITY] = {count};
    for (int d = 1; d <= trailing; d++) shape[d] = 1;
    ag_tensor *x = ag_tensor_new(ctx, (ag_type){AG_I64, trailing + 1, shape});
    for (int64_t k = 0; x && k < count; k++) ((int64_t *)x->data)[k] = k;
    return x;
}

/* start + k step, with `last` for the last element unless that is NaN. */
static ag_tensor *sequence(ag_ctx *ctx, const char *op, ag_dtype dtype, int64_t count, double start,
                           double step, double last) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type type;
    ag_ints shape = AG_SHAPE(count);
    if (!begin(ctx, op, dtype, shape, &type)) return NULL;
    ag_tensor *x = ag_tensor_new(ctx, ag_retyped(type, AG_F64));
    for (int64_t k = 0; x && k < count; k++)
        ((double *)x->data)[k] = k + 1 < count || isnan(last) ? start + (double)k * step : last;
    return ag_convert(x, dtype);
}

ag_tensor *ag_arange(ag_ctx *ctx, ag_dtype dtype, double start, double stop, double step) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (ctx && (step == 0 || !isfinite(start) || !isfinite(stop) || !isfinite(step)))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "arange", AG_EMPTY,
                        "the bounds and the step must be finite, and the step not 0");
    double count = fmin(fmax(ceil((stop - start) / step), 0), 2.0 * AG_MAX_ELEMENTS);
    return sequence(ctx, "arange", dtype, (int64_t)count, start, step, NAN);
}

ag_tensor *ag_linspace(ag_ctx *ctx, ag_dtype dtype, double start, double stop, int64_t count) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (isinf(stop - start) && isfinite(start) && isfinite(stop) && dtype == AG_F64)
        return ag_mul(ag_linspace(ctx, dtype, start / 2, stop / 2, count), 2);
    double step = count > 1 ? (stop - start) / (double)(count - 1) : 0;
    return sequence(ctx, "linspace", dtype, count, start, step, count > 1 ? stop : start);
}

ag_tensor *ag_eye(ag_ctx *ctx, ag_dtype dtype, int64_t n) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type type;
    if (!begin(ctx, "eye", dtype, AG_SHAPE(n, n), &type)) return NULL;
    return ag_diag_embed(ag_constant(ctx, (ag_type){dtype, 1, &n}, 1));
}
