/* Implements movement.h for each kind of step. All positions come from a walk with strides, to
 * which a gather or a scatter adds its index. */
#include "sparse/repeats/movement.h"

#include "core/view.h"
#include "kernels/index/lines.h"
#include "kernels/reduce.h"
#include "ops/rules.h"

/* A strided view of a row-major array. */
typedef struct {
    ag_type type;
    int64_t stride[AG_RANK_CAPACITY], offset;
} walk;

static int32_t *write_positions(const walk *w, int axis, int64_t offset, int32_t *next) {
    if (axis == w->type.rank) return *next = (int32_t)offset, next + 1;
    int64_t length = w->type.shape[axis], stride = w->stride[axis];
    if (axis < w->type.rank - 1) {
        for (int64_t i = 0; i < length; i++)
            next = write_positions(w, axis + 1, offset + i * stride, next);
        return next;
    }
    for (int64_t i = 0; i < length; i++) next[i] = (int32_t)(offset + i * stride);
    return next + length;
}

static int32_t *positions(const walk *w, ag_bump_allocator memory) {
    int32_t *position = ag_allocate(memory, ag_elements(w->type), sizeof *position);
    if (position) write_positions(w, 0, w->offset, position);
    return position;
}

/* NULL if the walk goes through all of an array of `count` elements in order. */
static const int32_t *unless_in_order(const walk *w, int64_t count, ag_bump_allocator memory) {
    bool in_order = ag_elements(w->type) == count &&
                    ag_is_row_major(&(ag_array){.type = w->type, .stride = w->stride});
    return in_order ? NULL : positions(w, memory);
}

/* Over `large`, in an array of the shape `small` that broadcasts to it. */
static const int32_t *broadcast_positions(ag_type small, ag_type large, ag_bump_allocator memory) {
    walk w = {.type = large};
    int64_t stride = 1;
    for (int d = 1; d <= small.rank; stride *= small.shape[small.rank - d++])
        if (small.shape[small.rank - d] > 1) w.stride[large.rank - d] = stride;
    return unless_in_order(&w, ag_elements(small), memory);
}

/* What a plan records here holds only for the present contents of an index in wrapped memory. A
 * copy, made by an op while the recording is paused, tells it so. */
static const int64_t *index_elements(ag_tensor *index) {
    ag_ctx *ctx = index->ctx;
    ag_level *paused = ag_pause_recording(ctx);
    const ag_tensor *copy = ag_copy(index);
    ag_resume_recording(ctx, paused);
    return copy ? (const int64_t *)copy->data : NULL;
}

/* Of the elements that the index of a gather or a scatter addresses. */
static const int32_t *indexed_positions(const ag_step *step, ag_bump_allocator memory) {
    ag_tensor *index = step->in.at[1];
    ag_type whole = step->in.at[0]->type;
    walk w = {.type = index->type};
    ag_row_major_strides(whole, w.stride);
    int axis = whole.rank + (int)step->attr.at[0];
    int64_t stride = w.stride[axis];
    w.stride[axis] = 0;
    size_t height = step->ctx->height;
    const int64_t *given = index_elements(index);
    int32_t *position = given ? positions(&w, memory) : NULL;
    for (int64_t k = 0; position && k < index->count; k++) {
        int64_t i = given[k];
        if (ag_resolve_index(&i, whole.shape[axis]))
            position[k] += (int32_t)(i * stride);
        else
            position = NULL;
    }
    ag_unwind(step->ctx, height, AG_EMPTY);
    return position;
}

static const int32_t *viewed_positions(const ag_linear_step *s, ag_bump_allocator memory) {
    if (!s->step.op->view) return NULL;
    walk w = {.type = s->type};
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(s->source[0]->type, dense);
    s->step.op->view(&s->step, dense, w.stride, &w.offset);
    return unless_in_order(&w, s->source[0]->count, memory);
}

static const int32_t *assembled_positions(const ag_linear_step *s, int k,
                                          ag_bump_allocator memory) {
    walk w = {.type = s->source[k]->type};
    int64_t dense[AG_RANK_CAPACITY];
    int rank = s->type.rank;
    ag_row_major_strides(s->type, dense);
    w.offset =
        ag_map_strides(ag_assembly_map(s->step.attr, rank, k), rank, dense, w.type, w.stride);
    return unless_in_order(&w, s->count, memory);
}

/* The axes of operand k along which a step adds, with bit 0 for the last. */
static uint32_t summed_axes(const ag_step *step, int k) {
    switch (step->op->family) {
    case AG_REDUCTION: return (uint32_t)step->attr.at[0];
    case AG_CUMSUM: return 1U << (-1 - step->attr.at[0]);
    default: return k ? 2 : 1; /* the rows of a right operand, or the columns of a left one */
    }
}

static void sum_and_spread(const ag_linear_step *s, int k, ag_bump_allocator memory,
                           ag_movement *m) {
    ag_type operand = s->source[k]->type;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < operand.rank; d++)
        shape[d] = ag_reduces(summed_axes(&s->step, k), operand.rank, d) ? 1 : operand.shape[d];
    ag_type middle = {operand.dtype, operand.rank, shape};
    m->middle_count = ag_elements(middle);
    m->to = broadcast_positions(middle, operand, memory);
    if (s->kind == AG_LINEAR_MIX) m->from = broadcast_positions(middle, s->type, memory);
}

bool ag_find_movement(const ag_linear_step *s, int operand, ag_bump_allocator memory,
                      ag_movement *m) {
    const ag_linear_step *source = s->source[operand];
    *m = (ag_movement){source->count, source->count, .result_count = s->count};
    switch (s->kind) {
    case AG_LINEAR_VIEW: m->from = viewed_positions(s, memory); break;
    case AG_LINEAR_GATHER: return (m->from = indexed_positions(&s->step, memory));
    case AG_LINEAR_SCATTER:
        m->middle_count = s->count;
        return operand == 0 || (m->to = indexed_positions(&s->step, memory));
    case AG_LINEAR_ASSEMBLY:
        m->middle_count = s->count;
        m->to = assembled_positions(s, operand, memory);
        break;
    case AG_LINEAR_SUM:
    case AG_LINEAR_MIX: sum_and_spread(s, operand, memory, m); break;
    default: m->from = broadcast_positions(source->type, s->type, memory);
    }
    return !s->step.ctx->status;
}
