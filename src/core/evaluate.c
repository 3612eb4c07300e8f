/* Implements evaluate.h: allocates a step's results and runs its kernel, or makes its view. */
#include "core/evaluate.h"

#include "backend/interpret/loop.h"
#include "backend/interpret/map.h"
#include "core/prepare.h"
#include "kernels/parallel.h"

/* A new tensor laid out in memory as `model` is, so that a loop walks through both in order. */
static ag_tensor *new_tensor_like(ag_ctx *ctx, ag_type type, const ag_tensor *model) {
    ag_tensor *x = ag_tensor_new(ctx, type);
    if (!x || !model) return x;
    int order[AG_RANK_CAPACITY];
    ag_memory_order(&model->array, order);
    int64_t step = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        x->dims[type.rank + order[d]] = step;
        step *= type.shape[order[d]];
    }
    x->row_major = ag_is_row_major(&x->array);
    return x;
}

static void evaluate_strided(ag_kernel *kernel, bool heavy, ag_list in, ag_type type,
                             unsigned wanted, ag_tensor **out) {
    ag_ctx *ctx = in.at[0]->ctx;
    const ag_array *array[AG_MOST_ARGUMENTS] = {0};
    const ag_tensor *model = NULL;
    /* Along an axis on which no input varies, one element is computed and broadcast. */
    int64_t varying[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    for (int d = 0; d < type.rank; d++) varying[d] = ag_min64(type.shape[d], 1);
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = in.at[k];
        if (!x) continue;
        array[k] = &x->array;
        bool varies_on_all = x->rank == type.rank;
        for (int d = 0; d < type.rank; d++) {
            bool varies = ag_broadcast_stride(array[k], type.rank, d) != 0;
            if (varies) varying[d] = type.shape[d];
            varies_on_all = varies_on_all && (varies || type.shape[d] == 1);
        }
        if (varies_on_all && (!model || x->row_major)) model = x;
    }
    ag_type computed = {type.dtype, type.rank, varying};
    int outputs = 32 - __builtin_clz(wanted);
    for (int k = 0; k < outputs; k++) {
        if (!(wanted >> k & 1)) continue;
        out[k] = new_tensor_like(ctx, computed, model && !model->row_major ? model : NULL);
        if (!out[k]) return;
        array[in.count + k] = &out[k]->array;
    }
    ag_map_arrays(kernel, heavy, array, in.count, in.count + outputs);
    for (int k = 0; k < outputs && !ag_same_shape(computed, type); k++) {
        if (!(wanted >> k & 1)) continue;
        for (int d = 0; d < type.rank; d++)
            stride[d] = ag_broadcast_stride(&out[k]->array, type.rank, d);
        out[k] = ag_tensor_on(ctx, type, stride, out[k]->data, out[k]->memory);
    }
}

void ag_evaluate_kernel(ag_kernel *kernel, bool heavy, ag_list in, ag_type type, unsigned wanted,
                        ag_tensor **out) {
    ag_ctx *ctx = in.at[0]->ctx;
    if (type.rank > 1 && !ag_check_count(ctx, type)) return;
    int64_t n = ag_elements(type);
    char *argument[AG_MOST_ARGUMENTS] = {0};
    unsigned splat = 0;
    bool direct = n < AG_PARALLEL_WORK / AG_HEAVY_COST;
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = in.at[k];
        if (!x) continue;
        argument[k] = x->data;
        if (x->count != n) splat |= 1U << k;
        direct = direct && x->row_major && (x->count == n || x->count == 1);
    }
    if (!direct) {
        evaluate_strided(kernel, heavy, in, type, wanted, out);
        return;
    }
    for (int k = 0; wanted >> k; k++) {
        if (!(wanted >> k & 1)) continue;
        out[k] = ag_tensor_new(ctx, type);
        if (!out[k]) return;
        argument[in.count + k] = out[k]->data;
    }
    kernel(n, argument, splat);
}

ag_tensor *ag_dense_copy(ag_tensor *x) {
    ag_tensor *copy = ag_tensor_new(x->ctx, x->type);
    if (!copy) return NULL;
    ag_copy_array(&x->array, &copy->array);
    copy->weak = x->weak;
    return copy;
}

static ag_tensor *evaluate_view(const ag_step *step, ag_tensor *x) {
    int64_t stride[AG_RANK_CAPACITY], offset = 0;
    if (!x) return NULL;
    if (!step->op->view(step, x->stride, stride, &offset))
        return evaluate_view(step, ag_dense_copy(x));
    return ag_tensor_on(step->ctx, step->type[0], stride,
                        x->data + offset * ag_dtype_size(x->dtype), x->memory);
}

static void run_with_scratch(ag_frame *frame, int64_t bytes) {
    /* Kernels add offsets to their scratch, and C does not allow even 0 to be added to NULL. */
    static _Alignas(AG_ALIGNMENT) char none;
    char *block = bytes > 0 ? ag_block_new(frame->ctx, (size_t)bytes, NULL) : NULL;
    frame->scratch = block ? block : &none;
    if (!frame->ctx->status) frame->op->run(frame);
    ag_release(frame->ctx, block);
}

static void evaluate_opaque(const ag_step *step, ag_tensor **out) {
    const ag_op *op = step->op;
    int inputs = step->in.count;
    AG_TEMPORARY(step->ctx, ag_array, array, inputs + step->outputs);
    if (!array) return;
    bool empty = true;
    for (int k = 0; k < inputs; k++) array[k] = step->in.at[k]->array;
    for (int k = 0; k < step->outputs; k++) {
        out[k] = ag_tensor_new(step->ctx, step->type[k]);
        if (!out[k]) return;
        array[inputs + k] = out[k]->array;
        empty = empty && out[k]->count == 0;
    }
    if (empty) return;
    ag_frame frame = {step->ctx,  step->in,      op,   array, array + inputs, inputs, step->outputs,
                      step->attr, step->payload, NULL, NULL};
    if (op->discard) {
        ag_prepared *prepared = ag_prepare_cached(&frame);
        if (!prepared) return;
        frame.state = prepared->state;
        run_with_scratch(&frame, prepared->scratch_bytes);
        ag_release(step->ctx, prepared);
    } else {
        _Alignas(AG_ALIGNMENT) char state[AG_STATE_BYTES];
        __builtin_memset(state, 0, op->state_bytes);
        int64_t bytes = op->prepare ? op->prepare(&frame, state) : 0;
        frame.state = state;
        run_with_scratch(&frame, bytes);
    }
}

void ag_evaluate(const ag_step *step, ag_tensor **out) {
    const ag_op *op = step->op;
    if (op->expand) {
        op->expand(step, out);
    } else if (op->kernel) {
        ag_dtype from = step->in.at[step->in.count - 1]->dtype;
        ag_evaluate_kernel(op->kernel(op, from, step->type->dtype), op->heavy, step->in,
                           step->type[0], 1, out);
    } else if (op->view) {
        out[0] = evaluate_view(step, step->in.at[0]);
    } else {
        evaluate_opaque(step, out);
    }
}
