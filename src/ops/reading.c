/* The public functions that hand a tensor's numbers to C code. */
#include "backend/interpret/map.h"
#include "core/evaluate.h"
#include "ops/rules.h"

#include <math.h>

double ag_item(ag_tensor *x) {
    AG_HOLD_OR_RETURN(ag_context_of(x), NAN);
    const ag_tensor *plain = ag_plain_value("item", x);
    double value = NAN;
    if (!plain || !ag_check_real("item", AG_LIST(x))) return value;
    if (plain->count != 1)
        ag_error(x->ctx, AG_ERROR_SHAPE, "item", AG_LIST(x), "it needs exactly one element");
    else
        ag_cast_kernel(plain->dtype, AG_F64)(1, (char *[]){plain->data, (char *)&value}, 0);
    return value;
}

ag_code ag_read(ag_tensor *x, ag_dtype dtype, void *out) {
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    const ag_tensor *plain = ag_plain_value("read", x);
    if (!plain) return ag_failure(AG_LIST(x));
    ag_ctx *ctx = x->ctx;
    if (!ag_check_type(ctx, "read", AG_LIST(x), (ag_type){dtype, 0, NULL})) return ctx->status;
    if (plain->count && !out)
        ag_error(ctx, AG_ERROR_ARGUMENT, "read", AG_LIST(x), "the destination is NULL");
    if (ag_is_complex(plain->dtype) && !ag_is_complex(dtype))
        ag_error(ctx, AG_ERROR_TYPE, "read", AG_LIST(x), "%s cannot hold complex numbers",
                 ag_dtype_name(dtype));
    int64_t stride[AG_RANK_CAPACITY];
    ag_row_major_strides(plain->type, stride);
    if (!ctx->status)
        ag_copy_array(&plain->array,
                      &(ag_array){.type = ag_retyped(plain->type, dtype), stride, out});
    return ctx->status;
}

const void *ag_data(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_tensor *plain = ag_plain_value("data", x);
    if (plain && !plain->row_major) plain = ag_dense_copy(plain);
    return plain ? plain->data : NULL;
}

bool ag_allclose(ag_tensor *a, ag_tensor *b, double rtol, double atol) {
    AG_HOLD_OR_RETURN(ag_context_of(a), false);
    ag_list operands = AG_LIST(a, b);
    ag_ctx *ctx = ag_enter("allclose", operands);
    if (!ctx) return false;
    size_t height = ctx->height;
    ag_dtype dtype = ag_floating(ag_promoted(operands));
    ag_tensor *x = ag_convert(ag_plain_value("allclose", a), dtype);
    ag_tensor *y = ag_convert(ag_plain_value("allclose", b), dtype);
    ag_tensor *near = ag_le(ag_abs(ag_sub(x, y)), ag_affine(ag_abs(y), rtol, atol));
    ag_tensor *close = ag_logical_or(ag_logical_and(near, ag_isfinite(y)), ag_eq(x, y));
    ag_tensor *misses = ag_blame("allclose", operands, ag_sum(ag_logical_not(close), AG_ALL_AXES));
    bool all = ag_item(misses) == 0;
    ag_unwind(ctx, height, AG_EMPTY);
    return all;
}
