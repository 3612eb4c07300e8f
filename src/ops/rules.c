/* Implements the argument checks and the shared hooks of rules.h. */
#include "ops/rules.h"

bool ag_check_axis(const char *op, ag_list operands, int rank, int64_t *axis) {
    if (*axis < -rank || *axis >= rank)
        return ag_error(operands.at[0]->ctx, AG_ERROR_SHAPE, op, operands,
                        "axis %lld is out of range for %d axes", (long long)*axis, rank);
    if (*axis < 0) *axis += rank;
    return true;
}

bool ag_check_real(const char *op, ag_list operands) {
    for (int k = 0; k < operands.count; k++)
        if (ag_is_complex(operands.at[k]->dtype))
            return ag_error(operands.at[0]->ctx, AG_ERROR_TYPE, op, operands,
                            "it takes no complex tensors");
    return true;
}

ag_tensor *ag_enter_along(const char *op, ag_tensor *x, int64_t *axis) {
    ag_list operands = AG_LIST(x);
    if (!ag_enter(op, operands) || !ag_check_real(op, operands) ||
        !ag_check_axis(op, operands, x->rank, axis))
        return NULL;
    *axis -= x->rank;
    return ag_convert(x, ag_number_dtype(x->dtype));
}

static ag_dtype wider(ag_dtype a, ag_dtype b) {
    ag_dtype most = a > b ? a : b;
    return most == AG_C64 && (a == AG_F64 || b == AG_F64) ? AG_C128 : most;
}

ag_dtype ag_promoted(ag_list operands) {
    ag_dtype strong = AG_BOOL, weak = AG_BOOL;
    for (int k = 0; k < operands.count; k++) {
        ag_dtype *kind = operands.at[k]->weak ? &weak : &strong;
        *kind = wider(*kind, operands.at[k]->dtype);
    }
    return ag_is_floating(strong) ? strong : wider(strong, weak);
}

bool ag_broadcast_shape(int *rank, int64_t *shape, ag_ints other) {
    int grown = other.count - *rank;
    if (grown > 0) {
        for (int d = other.count - 1; d >= 0; d--) shape[d] = d < grown ? 1 : shape[d - grown];
        *rank = other.count;
    }
    shape += *rank - other.count;
    for (int d = 0; d < other.count; d++) {
        if (shape[d] == 1) shape[d] = other.at[d];
        if (shape[d] != other.at[d] && other.at[d] != 1) return false;
    }
    return true;
}

ag_tensor *ag_accumulate(ag_tensor *a, ag_tensor *b) { return !a ? b : !b ? a : ag_add(a, b); }

bool ag_same_view(const ag_step *step, const int64_t *in_stride, int64_t *stride, int64_t *offset) {
    for (int d = 0; d < step->type->rank; d++) stride[d] = in_stride[d];
    *offset = 0;
    return true;
}

void ag_linear_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                    ag_tensor **out_tangent) {
    AG_TEMPORARY(step->ctx, ag_tensor *, in, step->in.count);
    if (!in || !ag_dispatch(step, out)) return;
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = step->in.at[k];
        in[k] = tangent[k]                 ? tangent[k]
                : ag_is_floating(x->dtype) ? ag_constant(x->ctx, x->type, 0)
                                           : x;
    }
    ag_step linear = ag_step_on(step, in);
    ag_dispatch(&linear, out_tangent);
}

ag_tensor *ag_add_linear_terms(const ag_step *step, ag_tensor *const *tangent, int first,
                               ag_tensor *sum) {
    for (int k = first; k < step->in.count; k++) {
        ag_tensor *in[4], *term;
        for (int j = 0; j < step->in.count; j++) in[j] = j == k ? tangent[k] : step->in.at[j];
        ag_step partial = ag_step_on(step, in);
        if (tangent[k] && ag_dispatch(&partial, &term)) sum = ag_accumulate(sum, term);
    }
    return sum;
}

void ag_bilinear_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                      ag_tensor **out_tangent) {
    ag_dispatch(step, out);
    out_tangent[0] = ag_add_linear_terms(step, tangent, 0, NULL);
}

unsigned ag_bilinear_reads(const ag_step *step, unsigned wanted) {
    (void)step;
    return (wanted & 1) << 1 | (wanted & 2) >> 1;
}

unsigned ag_reads_inputs(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_INPUT_BITS;
}

unsigned ag_reads_all(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_INPUT_BITS | AG_RESULTS_BIT;
}

ag_type ag_batched_type(ag_type type, int64_t size, int64_t *shape) {
    shape[0] = size;
    for (int d = 0; d < type.rank; d++) shape[d + 1] = type.shape[d];
    return (ag_type){type.dtype, type.rank + 1, shape};
}

ag_tensor *ag_with_batch(ag_tensor *x, bool batched, int64_t size) {
    int64_t shape[AG_RANK_CAPACITY];
    return batched || !x ? x : ag_broadcast(x, ag_batched_type(x->type, size, shape));
}

int ag_axes_before_planes(int rank, ag_ints attr) {
    (void)attr;
    return rank - 2;
}

int ag_axes_before_lines(int rank, ag_ints attr) { return rank + (int)attr.at[0]; }

void ag_batch_leading(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    typedef int64_t sizes[AG_RANK_CAPACITY];
    AG_TEMPORARY(step->ctx, ag_tensor *, in, step->in.count);
    AG_TEMPORARY(step->ctx, ag_type, type, step->outputs);
    sizes *shape = ag_scratch(step->ctx, sizeof(sizes) * (size_t)step->outputs);
    if (!in || !type || !shape) return;
    for (int k = 0; k < step->in.count; k++)
        in[k] = ag_with_batch(step->in.at[k], batched[k], size);
    for (int k = 0; k < step->outputs; k++)
        type[k] = ag_batched_type(step->type[k], size, shape[k]);
    ag_step wide = ag_step_on(step, in);
    wide.type = type;
    ag_dispatch(&wide, out);
}
