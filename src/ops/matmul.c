/* Defines the matrix product as an op with its rules, and ag_matmul, which aligns its operands. */
#include "kernels/linalg/matmul.h"
#include "ops/matrices.h"
#include "ops/patterns.h"

#include <inttypes.h>

static int64_t prepare(const ag_frame *frame, void *state) {
    ag_matmul_plan *plan = state;
    int64_t flags = frame->attr.count ? frame->attr.at[0] : 0;
    ag_matmul_prepare(plan, &frame->in[0], &frame->in[1], flags & AG_PRODUCT_ADDS,
                      flags & AG_PRODUCT_PACKED);
    return plan->scratch_bytes;
}

bool ag_library_lacks_memory(const ag_frame *frame) {
    return ag_error(frame->ctx, AG_ERROR_MEMORY, frame->op->name, frame->operands,
                    "no memory for the buffers of OpenBLAS or oneDNN");
}

static bool run(const ag_frame *frame) {
    return ag_matmul_run(frame->state, frame->in[0].data, frame->in[1].data, frame->out->data,
                         frame->scratch, NULL) ||
           ag_library_lacks_memory(frame);
}

static bool run_pack(const ag_frame *frame) {
    const ag_array *b = frame->in;
    ag_products_of(b->dtype)->pack(ag_first_matrix(b), b->shape[0], b->shape[1], frame->out->data);
    return true;
}

const ag_op ag_pack_op = {.name = "pack", .run = run_pack};

static void pull(const ag_pull *from, ag_tensor **gradient) {
    ag_tensor *a = from->step.in.at[0], *b = from->step.in.at[1], *g = from->cotangent[0];
    if (from->wanted[0]) gradient[0] = ag_product_to(g, ag_adjoint_of(b), from->in_type[0]);
    if (from->wanted[1]) gradient[1] = ag_product_to(ag_adjoint_of(a), g, from->in_type[1]);
}

void ag_share_in_batch(const ag_step *step, const bool *batched, ag_tensor **in) {
    for (int k = 0; k < step->in.count; k++)
        in[k] = batched[k] ? step->in.at[k] : ag_insert_axes(step->in.at[k], 0, 1);
}

static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    (void)size;
    ag_tensor *in[2] = {0};
    ag_share_in_batch(step, batched, in);
    *out = ag_matrix_product(in[0], in[1]);
}

_Static_assert(sizeof(ag_matmul_plan) <= AG_STATE_BYTES, "eager calls keep the plan on the stack");
const ag_op ag_matmul_op = {.name = "matmul",
                            .family = AG_PRODUCT,
                            .run = run,
                            .prepare = prepare,
                            .state_bytes = sizeof(ag_matmul_plan),
                            .push = ag_bilinear_push,
                            .pull = pull,
                            .pattern = ag_matmul_pattern,
                            .reads = ag_bilinear_reads,
                            .batch = batch};

ag_type ag_product_type(ag_type a, ag_type b, int64_t *shape) {
    for (int d = 0; d < a.rank - 2; d++) shape[d] = a.shape[d] == 1 ? b.shape[d] : a.shape[d];
    shape[a.rank - 2] = a.shape[a.rank - 2];
    shape[a.rank - 1] = b.shape[a.rank - 1];
    return (ag_type){a.dtype, a.rank, shape};
}

ag_tensor *ag_matrix_product(ag_tensor *a, ag_tensor *b) {
    if (!a || !b) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    return ag_apply(&ag_matmul_op, AG_LIST(a, b), ag_product_type(a->type, b->type, shape),
                    AG_NO_ATTR);
}

/* The summed axes join the inner one, so that this is one product, and not many and their sum. */
ag_tensor *ag_product_to(ag_tensor *a, ag_tensor *b, ag_type type) {
    if (!a || !b) return NULL;
    int last = type.rank - 1, joined = 0;
    int64_t a_shape[AG_RANK_CAPACITY], b_shape[AG_RANK_CAPACITY];
    ag_type a_type = {a->dtype, type.rank, a_shape}, b_type = {b->dtype, type.rank, b_shape};
    for (int d = 0; d <= last; d++) a_shape[d] = a->shape[d], b_shape[d] = b->shape[d];
    for (int d = last - 2; d >= 0; d--) {
        if (type.shape[d] != 1 || a_shape[d] == 1) continue;
        a_shape[last] *= a_shape[d], b_shape[last - 1] *= a_shape[d];
        a_shape[d] = b_shape[d] = 1;
        a = ag_move_axis(a, d, last - 1 - joined);
        b = ag_move_axis(b, d, last - 2 - joined);
        joined++;
    }
    if (joined) a = ag_reshaped(a, a_type), b = ag_reshaped(b, b_type);
    return ag_matrix_product(a, b);
}

static ag_tensor *aligned(ag_tensor *x, ag_dtype dtype, int rank) {
    if (x->dtype != dtype) x = ag_convert(x, dtype);
    return x && x->rank < rank ? ag_insert_axes(x, 0, rank - x->rank) : x;
}

bool ag_align_batches(const char *op, ag_list operands, ag_dtype dtype, ag_tensor **a,
                      ag_tensor **b) {
    if (!*a || !*b) return false;
    int rank = (int)ag_max64((*a)->rank, (*b)->rank);
    *a = aligned(*a, dtype, rank), *b = aligned(*b, dtype, rank);
    if (!*a || !*b) return false;
    for (int d = 0; d < rank - 2; d++) {
        int64_t first = (*a)->shape[d], second = (*b)->shape[d];
        if (first != second && first != 1 && second != 1)
            return ag_error((*a)->ctx, AG_ERROR_SHAPE, op, operands,
                            "batch sizes do not broadcast (%" PRId64 " and %" PRId64 ")", first,
                            second);
    }
    return true;
}

static ag_tensor *without_added_axes(ag_tensor *y, bool had_rows, bool had_columns) {
    if (!y || (had_rows && had_columns)) return y;
    int64_t shape[AG_RANK_CAPACITY];
    int rank = 0;
    for (int d = 0; d < y->rank; d++)
        if (d < y->rank - 2 || (d == y->rank - 2 ? had_rows : had_columns))
            shape[rank++] = y->shape[d];
    return ag_reshaped(y, (ag_type){y->dtype, rank, shape});
}

ag_tensor *ag_matmul(ag_tensor *a, ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    ag_list operands = AG_LIST(a, b);
    ag_ctx *ctx = ag_enter("matmul", operands);
    if (!ctx) return NULL;
    if (a->rank == 0 || b->rank == 0)
        return ag_error(ctx, AG_ERROR_SHAPE, "matmul", operands, "an operand has no axes");
    bool has_rows = a->rank > 1, has_columns = b->rank > 1;
    int64_t inner = a->shape[a->rank - 1], other = b->shape[has_columns ? b->rank - 2 : 0];
    if (inner != other)
        return ag_error(ctx, AG_ERROR_SHAPE, "matmul", operands,
                        "inner sizes differ (%" PRId64 " and %" PRId64 ")", inner, other);
    ag_dtype dtype = a->dtype == b->dtype ? a->dtype : ag_promoted(operands);
    if (!has_rows) a = ag_insert_axes(a, 0, 1);
    if (!has_columns) b = ag_insert_axes(b, 1, 1);
    ag_tensor *y = NULL;
    if (ag_align_batches("matmul", operands, dtype == AG_BOOL ? AG_I64 : dtype, &a, &b))
        y = without_added_axes(ag_matrix_product(a, b), has_rows, has_columns);
    if (dtype == AG_BOOL) y = ag_convert(y, AG_BOOL);
    return y ? y : ag_blame("matmul", operands, y);
}
