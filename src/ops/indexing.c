/* Gather and scatter, each the other's transpose. */
#include "ops/indexing.h"

#include "backend/interpret/map.h"
#include "kernels/capacity.h"
#include "kernels/index/lines.h"
#include "kernels/index/row_sums.h"
#include "kernels/index/scatter_rows.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/view_ops.h"

/* Elements from which a sparse cotangent costs more to copy than a scatter of its own does to
 * start. */
#define LARGE_TERM 1024

typedef enum { GATHER, INDEX_SELECT, SCATTER_ADD, INDEX_ADD, CROSS_ENTROPY } caller;
static const char *const caller_names[] = {"gather", "index_select", "scatter_add", "index_add",
                                           "cross_entropy"};

static int axis_of(const ag_frame *frame) { return frame->out->rank + (int)frame->attr.at[0]; }

bool ag_are_labels(ag_ints attr) { return attr.at[1] == CROSS_ENTROPY; }

bool ag_refuse_index(const ag_frame *frame, const char *op, bool label, int64_t index) {
    return ag_error(frame->ctx, AG_ERROR_INDEX, op, frame->operands,
                    label ? "label %lld is out of range for %lld classes, which count from 0"
                          : "index %lld is out of range for an axis of size %lld",
                    (long long)index, (long long)frame->in[0].shape[axis_of(frame)]);
}

static bool out_of_range(const ag_frame *frame, int64_t index) {
    return ag_refuse_index(frame, caller_names[frame->attr.at[1]], ag_are_labels(frame->attr),
                           index);
}

/* The least of 0 and the indices from `at` on, along `axis` and those after it. */
static int64_t least_index(const ag_array *index, int axis, const int64_t *at) {
    bool innermost = ag_product(index->shape + axis + 1, index->rank - axis - 1) == 1;
    int64_t least = 0;
    for (int64_t k = 0; k < index->shape[axis]; k++, at += index->stride[axis])
        least = ag_min64(least, innermost ? *at : least_index(index, axis + 1, at));
    return least;
}

static bool run_gather(const ag_frame *frame) {
    const ag_array *index = &frame->in[1];
    /* A label does not count from the end: -1 commonly marks padding. */
    int64_t bad =
        ag_are_labels(frame->attr) ? least_index(index, 0, (const int64_t *)index->data) : 0;
    if (bad) return out_of_range(frame, bad);
    return ag_gather_array(&frame->in[0], index, axis_of(frame), frame->out, &bad) ||
           out_of_range(frame, bad);
}

static bool run_positions(const ag_frame *frame) {
    int64_t range = frame->in[0].shape[axis_of(frame)], count = ag_elements(frame->out->type);
    int64_t *position = (int64_t *)frame->out->data;
    ag_copy_array(&frame->in[1], frame->out);
    for (int64_t k = 0; k < count; k++)
        if (!ag_resolve_index(&position[k], range)) return out_of_range(frame, position[k]);
    return true;
}

const ag_op ag_positions_op = {.name = "positions", .effects = true, .run = run_positions};

/* The state is the number of threads that the scratch memory serves. */
static int scatter_threads(const ag_frame *frame, int *state) {
    return *state = ag_thread_capacity(2 * ag_elements(frame->in[1].type) +
                                       ag_elements(frame->out->type));
}

static int64_t prepare_scatter(const ag_frame *frame, void *state) {
    return ag_scatter_scratch(&frame->in[2], &frame->in[1], axis_of(frame), frame->out,
                              scatter_threads(frame, state));
}

static bool run_scatter_in_place(const ag_frame *frame) {
    int64_t bad;
    return ag_scatter_array(&frame->in[2], &frame->in[1], axis_of(frame), frame->out,
                            frame->scratch, *(const int *)frame->state, &bad) ||
           out_of_range(frame, bad);
}

const ag_op ag_scatter_in_place_op = {.name = "scatter_add",
                                      .effects = true,
                                      .run = run_scatter_in_place,
                                      .prepare = prepare_scatter,
                                      .state_bytes = sizeof(int)};

static bool run_scatter(const ag_frame *frame) {
    const ag_array *base = &frame->in[0], *index = &frame->in[1], *source = &frame->in[2];
    int axis = axis_of(frame), threads = *(const int *)frame->state;
    int64_t bad;
    if (ag_scatter_goes_by_rows(source, index, axis, frame->out->type)) {
        ag_rows rows = {.table = source->data, .stride = source->stride[axis]};
        return ag_scatter_rows(base, rows, index, axis, frame->out, frame->scratch, threads,
                               &bad) ||
               out_of_range(frame, bad);
    }
    ag_copy_array(base, frame->out);
    return run_scatter_in_place(frame);
}

static int64_t prepare_rows(const ag_frame *frame, void *state) {
    return ag_scatter_rows_scratch(&frame->in[AG_ROWS_INDEX], axis_of(frame), frame->out->type,
                                   scatter_threads(frame, state));
}

static bool run_rows(const ag_frame *frame) {
    const ag_array *in = frame->in;
    ag_rows rows = {.table = in[AG_ROWS_TABLE].data,
                    .stride = frame->attr.at[AG_ROWS_STRIDE],
                    .pick = (const int64_t *)in[AG_ROWS_PICK].data,
                    .weight = frame->inputs > AG_ROWS_WEIGHT ? in[AG_ROWS_WEIGHT].data : NULL,
                    .chain = frame->attr.at[AG_ROWS_CHAIN]};
    int64_t bad;
    return ag_scatter_rows(&in[AG_ROWS_BASE], rows, &in[AG_ROWS_INDEX], axis_of(frame), frame->out,
                           frame->scratch, *(const int *)frame->state, &bad) ||
           out_of_range(frame, bad);
}

const ag_op ag_scatter_rows_op = {.name = "scatter_rows",
                                  .effects = true,
                                  .run = run_rows,
                                  .prepare = prepare_rows,
                                  .state_bytes = sizeof(int)};

static bool run_row_sums(const ag_frame *frame) {
    int64_t bad;
    return ag_row_sums()->add(&frame->in[2], &frame->in[1], axis_of(frame), frame->out, &bad) ||
           out_of_range(frame, bad);
}

const ag_op ag_scatter_to_sums_op = {.name = "scatter_add", .effects = true, .run = run_row_sums};

unsigned ag_reads_index(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_INPUT_BIT(1);
}

static ag_tensor *scattered(ag_tensor *base, ag_tensor *index, ag_tensor *source, int64_t axis) {
    return base ? ag_apply(&ag_scatter_op, AG_LIST(base, index, source), base->type,
                           AG_INTS(axis, SCATTER_ADD))
                : NULL;
}

/* A scatter copies its base, so the small sparse cotangents along one axis are joined and go in
 * one. */
static ag_tensor *scatter_sparse(ag_ctx *ctx, ag_type type, ag_tensor *base,
                                 const ag_sparse_cotangent *sparse) {
    int count = 0;
    for (const ag_sparse_cotangent *term = sparse; term; term = term->next) count++;
    AG_TEMPORARY(ctx, ag_tensor *, index, count);
    AG_TEMPORARY(ctx, ag_tensor *, source, count);
    if (!base) base = ag_constant(ctx, type, 0);
    for (int axis = 0; index && source && axis < type.rank; axis++) {
        int n = 0;
        for (const ag_sparse_cotangent *term = sparse; term; term = term->next) {
            if (term->attr.at[0] != axis - type.rank) continue;
            index[n] = term->index;
            source[n] = ag_convert(term->cotangent, type.dtype);
            if (term->cotangent->count < ag_max64(ag_elements(type), LARGE_TERM))
                n++;
            else
                base = scattered(base, index[n], source[n], axis - type.rank);
        }
        if (n > 1) index[0] = ag_joined((ag_list){index, n}, axis);
        if (n > 1) source[0] = ag_joined((ag_list){source, n}, axis);
        if (n) base = scattered(base, index[0], source[0], axis - type.rank);
    }
    return base;
}

static void pull_scatter(const ag_pull *p, ag_tensor **gradient) {
    if (p->wanted[0]) gradient[0] = p->cotangent[0];
    if (p->wanted[2])
        gradient[2] = ag_apply(&ag_gather_op, AG_LIST(p->cotangent[0], p->step.in.at[1]),
                               p->in_type[2], p->step.attr);
}

const ag_op ag_gather_op = {.name = "gather",
                            .family = AG_GATHER,
                            .effects = true,
                            .run = run_gather,
                            .write_c = ag_gather_in_c,
                            .push = ag_linear_push,
                            .pull_sparse = scatter_sparse,
                            .pattern = ag_gather_pattern,
                            .reads = ag_reads_index,
                            .batch = ag_batch_leading};

const ag_op ag_scatter_op = {.name = "scatter_add",
                             .family = AG_SCATTER,
                             .effects = true,
                             .run = run_scatter,
                             .write_c = ag_scatter_add_in_c,
                             .prepare = prepare_scatter,
                             .state_bytes = sizeof(int),
                             .push = ag_linear_push,
                             .pull = pull_scatter,
                             .pattern = ag_scatter_pattern,
                             .reads = ag_reads_index,
                             .batch = ag_batch_leading};

/* Checks (x, index, ...), and gives the index in the shape of the elements that it picks. */
static ag_tensor *full_index(const char *op, ag_list operands, bool slices, int64_t *axis) {
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || !ag_check_axis(op, operands, operands.at[0]->rank, axis)) return NULL;
    ag_tensor *x = operands.at[0], *index = operands.at[1];
    if (index->dtype != AG_I64)
        return ag_error(ctx, AG_ERROR_TYPE, op, operands, "indices must be i64");
    if (x->shape[*axis] == 0 && index->count)
        return ag_error(ctx, AG_ERROR_INDEX, op, operands, "no index is in range on an empty axis");
    if (slices) {
        if (index->rank > 1)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "the index must be a vector");
        ag_view view;
        ag_view_begin(&view, x);
        view.x = index;
        view.type.dtype = AG_I64;
        view.shape[*axis] = index->count;
        view.map[0].axis = *axis;
        return ag_check_type(ctx, op, operands, view.type) ? ag_view_all(&view) : NULL;
    }
    bool fits = index->rank == x->rank;
    for (int d = 0; fits && d < x->rank; d++) fits = d == *axis || index->shape[d] <= x->shape[d];
    if (fits) return index;
    return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                    "the index must have the operand's rank, and be no larger on the other axes");
}

/* The leading part of `x` that has the sizes of `index`, except on `axis`. */
static void begin_corner(ag_view *view, ag_tensor *x, const ag_tensor *index, int64_t axis) {
    ag_view_begin(view, x);
    for (int d = 0; d < x->rank; d++)
        if (d != axis) view->shape[d] = index->shape[d];
}

static ag_tensor *corner(ag_tensor *x, const ag_tensor *index, int64_t axis) {
    ag_view view;
    begin_corner(&view, x, index, axis);
    return ag_same_shape(view.type, x->type) ? x : ag_view_part(&view);
}

/* Whether the slices that a vector of indices moves are better taken as rows, which move whole. The
 * reshape may copy all of `x`, so they must be about as many as it has. */
static bool moves_as_rows(const ag_tensor *x, const ag_tensor *index, int64_t axis) {
    return axis + 2 < x->rank && index->count >= ag_max64(x->count / 2, LARGE_TERM);
}

/* `x` with the axes after `axis` joined. */
static ag_tensor *as_rows(ag_tensor *x, int64_t axis) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d <= axis; d++) shape[d] = x->shape[d];
    shape[axis + 1] = ag_product(x->shape + axis + 1, x->rank - (int)axis - 1);
    return ag_reshaped(x, (ag_type){x->dtype, (int)axis + 2, shape});
}

static ag_tensor *pick(caller by, ag_list operands, bool slices, int64_t axis) {
    AG_HOLD_FOR_OP(operands.at[0]);
    const char *op = caller_names[by];
    ag_tensor *index = full_index(op, operands, slices, &axis), *x = operands.at[0];
    if (!index) return NULL;
    ag_type type = ag_retyped(index->type, x->dtype);
    bool rows = slices && moves_as_rows(x, index, axis);
    x = rows ? as_rows(x, axis) : corner(x, index, axis);
    if (rows) index = as_rows(index, axis);
    if (!x || !index) return ag_blame(op, operands, NULL);
    ag_blame_ahead(operands);
    ag_tensor *y = ag_apply(&ag_gather_op, AG_LIST(x, index), ag_retyped(index->type, x->dtype),
                            AG_INTS(axis - x->rank, by));
    return ag_blame(op, operands, rows ? ag_reshaped(y, type) : y);
}

ag_tensor *ag_scatter_source(const char *op, ag_list operands, bool slices, int64_t *axis,
                             ag_tensor **full) {
    ag_tensor *index = *full = full_index(op, operands, slices, axis);
    if (!index) return NULL;
    ag_tensor *x = operands.at[0], *source = operands.at[2];
    bool larger = !slices && source->rank == index->rank;
    for (int d = 0; larger && d < index->rank; d++) larger = source->shape[d] >= index->shape[d];
    if (!larger && source->rank && !ag_same_shape(source->type, index->type))
        return ag_error(x->ctx, AG_ERROR_SHAPE, op, operands, "the source must have the shape %s",
                        ag_ints_text(ag_shape_of(index)).text);
    ag_dtype dtype = ag_promoted(AG_LIST(x, source));
    return ag_broadcast(ag_convert(larger ? corner(source, index, -1) : source, dtype),
                        index->type);
}

static ag_tensor *add_at(caller by, ag_list operands, bool slices, int64_t axis) {
    AG_HOLD_FOR_OP(operands.at[0]);
    const char *op = caller_names[by];
    ag_tensor *index, *source = ag_scatter_source(op, operands, slices, &axis, &index);
    if (!source) return NULL;
    ag_tensor *x = operands.at[0];
    ag_dtype dtype = source->dtype;
    if (slices && moves_as_rows(x, index, axis)) {
        ag_tensor *in[] = {as_rows(ag_convert(x, dtype), axis), as_rows(index, axis),
                           as_rows(source, axis)};
        ag_blame_ahead(operands);
        ag_tensor *sum =
            in[0] ? ag_apply(&ag_scatter_op, (ag_list){in, 3}, in[0]->type, AG_INTS(-2, by)) : NULL;
        return ag_blame(op, operands, ag_reshaped(sum, ag_retyped(x->type, dtype)));
    }
    ag_view part;
    begin_corner(&part, x, index, axis);
    ag_type type = ag_retyped(part.type, dtype);
    bool whole = ag_same_shape(type, x->type);
    ag_tensor *base = ag_convert(x, dtype);
    ag_blame_ahead(operands);
    ag_tensor *sum =
        ag_apply(&ag_scatter_op,
                 AG_LIST(whole || !base ? base : ag_constant_like(base, type, 0), index, source),
                 type, AG_INTS(axis - x->rank, by));
    if (!whole)
        sum = ag_assemble(AG_LIST(base, sum), ag_retyped(x->type, dtype),
                          ag_assembly_attr(x->ctx, x->rank, 2, false));
    return ag_blame(op, operands, sum);
}

ag_tensor *ag_gather(ag_tensor *x, ag_tensor *index, int axis) {
    return pick(GATHER, AG_LIST(x, index), false, axis);
}

ag_tensor *ag_at_labels(ag_tensor *logits, ag_tensor *labels) {
    return pick(CROSS_ENTROPY, AG_LIST(logits, labels), false, 1);
}

ag_tensor *ag_index_select(ag_tensor *x, ag_tensor *index, int axis) {
    return pick(INDEX_SELECT, AG_LIST(x, index), true, axis);
}

ag_tensor *ag_scatter_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    return add_at(SCATTER_ADD, AG_LIST(x, index, source), false, axis);
}

ag_tensor *ag_index_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    return add_at(INDEX_ADD, AG_LIST(x, index, source), true, axis);
}
