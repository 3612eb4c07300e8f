/* The assembly op, which builds cat, pad and their kin, and the gradients of slices. */
#include "backend/interpret/map.h"
#include "kernels/parallel.h"
#include "ops/short_assembly.h"
#include "ops/view_ops.h"

/* Parts of short rows share their cache lines. So they are all placed for one block of the first
 * axis, while that is in the cache, before the next. The components of points move faster whole. */
#define MOST_COMPONENTS 4
#define LONGEST_SHORT_ROW 256
#define BLOCK_BYTES 32768
#define LEAST_ELEMENTS_OF_PART 512

/* Fills `count` items of the first axis of `whole`, from `first` on. If that is not all of them,
 * each part must span the axis. */
static void fill(const ag_step *step, ag_array whole, int64_t first, int64_t count) {
    const int64_t size = ag_dtype_size(whole.dtype);
    const bool exact = step->attr.at[0], is_block = whole.rank && count < whole.shape[0];
    const bool cleared = !exact && step->in.at[0]->count != ag_elements(whole.type);
    int64_t shape[2][AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    if (is_block) {
        for (int d = 0; d < whole.rank; d++) shape[0][d] = d ? whole.shape[d] : count;
        whole.shape = shape[0], whole.data += first * whole.stride[0] * size;
    }
    if (cleared) ag_clear_array(&whole);
    for (int k = 0; k < step->in.count; k++) {
        const ag_axis_map *map = ag_assembly_map(step->attr, whole.rank, k);
        ag_array part = step->in.at[k]->array;
        if (is_block && step->in.at[k]->count) {
            for (int d = 0; d < part.rank; d++) shape[1][d] = d ? part.shape[d] : count;
            part.shape = shape[1], part.data += first * part.stride[0] * size;
        }
        ag_array place = {.type = part.type, .stride = stride};
        place.data =
            whole.data + ag_map_strides(map, whole.rank, whole.stride, part.type, stride) * size;
        if (exact || k == 0)
            ag_copy_array(&part, &place);
        else
            ag_map_arrays(ag_binary_kernel(AG_RULE_add, whole.dtype), false,
                          (const ag_array *[]){&place, &part, &place}, 2, 3);
    }
}

/* Whether the first axis of a part is that of the whole, and no other. */
static bool spans_first_axis(const ag_tensor *part, const ag_axis_map *map, ag_type whole) {
    bool spans = map->axis == 0 && map->step == 1 && part->shape[0] == whole.shape[0];
    for (int d = 1; d < whole.rank; d++) spans = spans && map[d].axis != 0;
    return spans;
}

/* The items of the first axis in a block, or 0 if blocks do not pay. */
static int64_t items_in_block(const ag_step *step, const ag_tensor *whole) {
    if (whole->count < AG_PARALLEL_WORK) return 0;
    int64_t row = whole->shape[whole->rank - 1];
    if (row <= MOST_COMPONENTS || row > LONGEST_SHORT_ROW) return 0;
    for (int k = 0; k < step->in.count; k++)
        if (!spans_first_axis(step->in.at[k], ag_assembly_map(step->attr, whole->rank, k),
                              whole->type))
            return 0;
    int64_t item = whole->count / whole->shape[0];
    int64_t items = BLOCK_BYTES / ag_dtype_size(whole->dtype) / item;
    return items * item / step->in.count >= LEAST_ELEMENTS_OF_PART ? items : 0;
}

typedef struct {
    const ag_step *step;
    const ag_array *whole;
    int64_t items;
} blocks;

static void fill_blocks(const void *job, int64_t begin, int64_t end, int thread) {
    const blocks *b = job;
    (void)thread;
    for (int64_t first = begin; first < end; first += b->items)
        fill(b->step, *b->whole, first, ag_min64(b->items, end - first));
}

static void evaluate(const ag_step *step, ag_tensor **out) {
    ag_tensor *whole = out[0] = ag_tensor_new(step->ctx, step->type[0]);
    if (!whole || ag_assemble_by_shuffles(step, whole)) return;
    blocks b = {step, &whole->array, items_in_block(step, whole)};
    if (b.items)
        ag_parallel_for(whole->shape[0], ag_threads_for(whole->count), fill_blocks, &b);
    else
        fill(step, whole->array, 0, INT64_MAX);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    int rank = p->step.type->rank;
    for (int k = 0; k < p->step.in.count; k++) {
        if (!p->wanted[k]) continue;
        ag_view view;
        view.x = p->cotangent[0];
        view.type = p->in_type[k];
        for (int s = 0; s < rank; s++) view.map[s] = ag_assembly_map(p->step.attr, rank, k)[s];
        gradient[k] = ag_view_part(&view);
    }
}

static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    int rank = step->type->rank, count = step->in.count;
    int64_t shape[AG_RANK_CAPACITY];
    int64_t *attr = ag_assembly_attr(step->ctx, rank + 1, count, step->attr.at[0]);
    AG_TEMPORARY(step->ctx, ag_tensor *, parts, count);
    if (!attr || !parts) return;
    for (int k = 0; k < count; k++) {
        parts[k] = ag_with_batch(step->in.at[k], batched[k], size);
        ag_batched_map(ag_assembly_map(step->attr, rank, k), rank,
                       ag_assembly_slot(attr, rank + 1, k));
    }
    out[0] =
        ag_assemble((ag_list){parts, count}, ag_batched_type(step->type[0], size, shape), attr);
}

ag_tensor *ag_assemble(ag_list parts, ag_type type, const int64_t *attr) {
    static const ag_op op = {.name = "assemble",
                             .family = AG_ASSEMBLY,
                             .expand = evaluate,
                             .push = ag_linear_push,
                             .pull = pull,
                             .batch = batch};
    return attr ? ag_apply(&op, parts, type, (ag_ints){attr, 1 + 3 * type.rank * parts.count})
                : NULL;
}

int64_t *ag_assembly_attr(ag_ctx *ctx, int rank, int count, bool exact) {
    int64_t words = 1 + 3LL * rank * count;
    if (words > INT32_MAX)
        return ag_error(ctx, AG_ERROR_LIMIT, "cat", AG_EMPTY, "%d tensors are too many", count);
    int64_t *attr = ag_scratch(ctx, sizeof(int64_t) * (size_t)words);
    if (!attr) return NULL;
    attr[0] = exact;
    for (int k = 0; k < count; k++)
        for (int d = 0; d < rank; d++) ag_assembly_slot(attr, rank, k)[d] = (ag_axis_map){d, 0, 1};
    return attr;
}

/* Whether `part`, at `own` on some axis, ends before `next` starts. Neither step is negative. */
static bool ends_before(const ag_tensor *part, ag_axis_map own, ag_axis_map next) {
    return own.start + own.step * (own.axis < 0 ? 0 : part->shape[own.axis] - 1) < next.start;
}

/* Whether two parts lie apart on some axis. */
static bool are_apart(ag_list parts, int rank, int64_t *attr, int i, int j) {
    for (int d = 0; d < rank; d++) {
        ag_axis_map a = ag_assembly_slot(attr, rank, i)[d], b = ag_assembly_slot(attr, rank, j)[d];
        if (a.step < 0 || b.step < 0) continue;
        if (ends_before(parts.at[i], a, b) || ends_before(parts.at[j], b, a)) return true;
    }
    return false;
}

/* Whether each part lies after the one before it on the first axis, or each before. A loop over the
 * elements or rows of a tensor leaves its gradient so. */
static bool are_in_line(ag_list parts, int rank, int64_t *attr) {
    bool rising = true, falling = true;
    for (int k = 1; k < parts.count; k++) {
        ag_axis_map a = *ag_assembly_slot(attr, rank, k - 1), b = *ag_assembly_slot(attr, rank, k);
        if (a.step < 0 || b.step < 0) return false;
        rising = rising && ends_before(parts.at[k - 1], a, b);
        falling = falling && ends_before(parts.at[k], b, a);
    }
    return rising || falling;
}

/* Parts that cover the whole exactly need no zeros and no sums. */
static bool cover_exactly(ag_list parts, ag_type type, int64_t *attr) {
    int64_t elements = 0;
    for (int i = 0; i < parts.count; i++)
        elements = ag_min64(elements + parts.at[i]->count, 2 * AG_MAX_ELEMENTS);
    bool exact = elements == ag_elements(type);
    if (parts.count > 16) return exact && type.rank && are_in_line(parts, type.rank, attr);
    for (int i = 0; i < parts.count; i++)
        for (int j = 0; exact && j < i; j++) exact = are_apart(parts, type.rank, attr, i, j);
    return exact;
}

ag_tensor *ag_assemble_sparse(ag_ctx *ctx, ag_type type, ag_tensor *base,
                              const ag_sparse_cotangent *sparse) {
    int first = base != NULL, count = first;
    for (const ag_sparse_cotangent *term = sparse; term; term = term->next) count++;
    int64_t *attr = ag_assembly_attr(ctx, type.rank, count, false);
    AG_TEMPORARY(ctx, ag_tensor *, parts, count);
    if (!attr || !parts) return NULL;
    parts[0] = base;
    for (int k = first; sparse; sparse = sparse->next, k++) {
        parts[k] = ag_convert(sparse->cotangent, type.dtype);
        for (int d = 0; d < type.rank; d++)
            ag_assembly_slot(attr, type.rank, k)[d] = ag_map_of(sparse->attr)[d];
    }
    attr[0] = !ctx->status && cover_exactly((ag_list){parts, count}, type, attr);
    return ag_assemble((ag_list){parts, count}, type, attr);
}

ag_tensor *ag_joined(ag_list parts, int axis) {
    ag_tensor *first = parts.at[0];
    if (!first || first->ctx->status) return NULL;
    int64_t *attr = ag_assembly_attr(first->ctx, first->rank, parts.count, true);
    if (!attr) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < first->rank; d++) shape[d] = first->shape[d];
    shape[axis] = 0;
    for (int k = 0; k < parts.count; k++) {
        ag_assembly_slot(attr, first->rank, k)[axis].start = shape[axis];
        /* Saturating leaves a sum that is too large for the allocation to refuse. */
        shape[axis] = ag_min64(shape[axis] + parts.at[k]->shape[axis], 2 * AG_MAX_ELEMENTS);
    }
    return ag_assemble(parts, (ag_type){first->dtype, first->rank, shape}, attr);
}
