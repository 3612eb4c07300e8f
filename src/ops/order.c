/* Sorting and searching. The primitives give only positions, and a gather then moves the values, so
 * each slope goes with its element. */
#include "ops/order.h"

#include "kernels/capacity.h"
#include "kernels/order/order.h"
#include "ops/in_c/in_c.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

/* Up to this many elements, a search across rows is turned into one along them. */
#define FEW_ELEMENTS 1024

/* The attributes of argsort and of first_extreme: the axis from the end, and whether the order is
 * descending or the extreme the minimum. Their result differs from the operand only on that axis.
 */
static int axis_of(const ag_frame *frame) { return frame->out->rank + (int)frame->attr.at[0]; }

static ag_tensor *positions(const ag_op *op, ag_tensor *x, int64_t axis, bool reversed,
                            int64_t count) {
    if (!x) return NULL;
    ag_view result;
    ag_view_begin(&result, x);
    result.shape[x->rank + axis] = count;
    return ag_apply(op, AG_LIST(x), ag_retyped(result.type, AG_I64), AG_INTS(axis, reversed));
}

/* The state is the number of threads that the scratch memory serves. */
static int64_t prepare_sort(const ag_frame *frame, void *state) {
    int64_t length = frame->in->shape[axis_of(frame)], elements = ag_elements(frame->in->type);
    int threads = *(int *)state =
        (int)ag_min64(ag_thread_capacity(8 * elements), elements / length);
    return threads * ag_sort_scratch(length, frame->out->shape[axis_of(frame)]);
}

static bool run_sort(const ag_frame *frame) {
    int threads = ag_threads_within(*(const int *)frame->state, 8 * ag_elements(frame->in->type));
    ag_argsort_array(frame->in, axis_of(frame), frame->attr.at[1], frame->out, frame->scratch,
                     threads);
    return true;
}

static const ag_op argsort_op = {.name = "argsort",
                                 .run = run_sort,
                                 .write_c = ag_argsort_in_c,
                                 .prepare = prepare_sort,
                                 .state_bytes = sizeof(int),
                                 .batch = ag_batch_leading};

static ag_tensor *order_of(const char *op, ag_tensor *x, int64_t axis, bool descending) {
    ag_tensor *keys = ag_enter_along(op, x, &axis);
    return keys ? positions(&argsort_op, keys, axis, descending, x->shape[x->rank + axis]) : NULL;
}

ag_tensor *ag_argsort(ag_tensor *x, int axis, bool descending) {
    AG_HOLD_FOR_OP(x);
    return order_of("argsort", x, axis, descending);
}

ag_tensor *ag_sort(ag_tensor *x, int axis, bool descending) {
    AG_HOLD_FOR_OP(x);
    ag_tensor *order = order_of("sort", x, axis, descending);
    return order ? ag_blame("sort", AG_LIST(x), ag_gather(x, order, axis)) : NULL;
}

ag_code ag_topk(ag_tensor *x, int64_t k, int axis, ag_tensor **values, ag_tensor **indices) {
    if (values) *values = NULL;
    if (indices) *indices = NULL;
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    int64_t along = axis;
    ag_tensor *keys = ag_enter_along("topk", x, &along);
    if (keys && (k < 0 || k > x->shape[x->rank + along]))
        keys = ag_error(x->ctx, AG_ERROR_ARGUMENT, "topk", AG_LIST(x),
                        "k is %lld, but must be from 0 to the size of axis %d", (long long)k, axis);
    ag_tensor *order = positions(&argsort_op, keys, along, true, k);
    ag_tensor *top =
        order && values ? ag_blame("topk", AG_LIST(x), ag_gather(x, order, axis)) : order;
    if (!top) return ag_failure(AG_LIST(x));
    if (values) *values = top;
    if (indices) *indices = order;
    return AG_OK;
}

/* On (sorted, x), both with their lines on the last axis. The attribute is `right`. */
static bool run_search(const ag_frame *frame) {
    ag_search_sorted_array(&frame->in[0], &frame->in[1], frame->attr.at[0], frame->out);
    return true;
}

ag_tensor *ag_searchsorted(ag_tensor *sorted, ag_tensor *x, bool right) {
    static const ag_op op = {.name = "searchsorted",
                             .run = run_search,
                             .write_c = ag_searchsorted_in_c,
                             .batch = ag_batch_leading};
    AG_HOLD_FOR_OP(sorted);
    ag_list operands = AG_LIST(sorted, x);
    if (!ag_enter(op.name, operands) || !ag_check_real(op.name, operands)) return NULL;
    if (sorted->rank != 1)
        return ag_error(x->ctx, AG_ERROR_SHAPE, op.name, operands,
                        "the sorted table must be a vector");
    ag_dtype dtype = ag_number_dtype(ag_promoted(operands));
    ag_type line = {AG_I64, 1, &x->count};
    ag_list in = AG_LIST(ag_convert(sorted, dtype), ag_reshaped(ag_convert(x, dtype), line));
    return ag_blame(op.name, operands,
                    ag_reshaped(ag_apply(&op, in, line, AG_INTS(right)), x->type));
}

static bool run_extreme(const ag_frame *frame) {
    ag_first_extreme_array(frame->in, axis_of(frame), frame->attr.at[1], frame->out);
    return true;
}

/* Short rows go to a reduction, which a plan can fuse and unroll. */
ag_tensor *ag_first_extreme(ag_reduction how, ag_tensor *x, int axis) {
    static const ag_op op = {.name = "first_extreme",
                             .run = run_extreme,
                             .write_c = ag_first_extreme_in_c,
                             .batch = ag_batch_leading};
    if (!x) return NULL;
    int64_t size = x->shape[x->rank + axis];
    bool suits_rows = axis == -1 ? x->level || x->row_major : x->level && x->count <= FEW_ELEMENTS;
    if (!suits_rows || size == 1 || size > AG_LONGEST_SEARCH)
        return positions(&op, x, axis, how == AG_MIN, 1);
    ag_tensor *rows = ag_stop_gradient(x);
    if (axis != -1) rows = ag_move_axis(rows, x->rank + axis, x->rank - 1);
    ag_tensor *found = ag_reduce(how == AG_MAX ? AG_ARGMAX : AG_ARGMIN, rows, 1, true);
    int64_t shape[AG_RANK_CAPACITY];
    return ag_reshaped(ag_convert(found, AG_I64),
                       ag_reduced_type(x->type, 1U << (-1 - axis), true, shape));
}
