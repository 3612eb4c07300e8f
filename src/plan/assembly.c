#include "plan/assembly.h"

#include "core/view.h"
#include "ops/elementwise.h"
#include "plan/lookups.h"

/* How far back an assembly looks for a part that has the same place. */
#define MERGE_WINDOW 8

/* `model` says how the part is placed. */
static void place(ag_graph *graph, ag_vertex model, const ag_ref *part, const ag_ref *target) {
    if (!part || !target) return;
    model.kind = AG_PLACE;
    model.in = &part;
    model.inputs = model.outputs = 1;
    model.out = target->buffer;
    model.target = target;
    model.after = target->buffer->writer;
    ag_graph_add(graph, &model, NULL);
}

static const ag_ref *zeros(ag_graph *graph, ag_type type) {
    const ag_tensor *zero = ag_constant(graph->ctx, type, 0);
    return zero ? ag_graph_constant(graph, zero) : NULL;
}

const ag_ref *ag_graph_own_buffer(ag_graph *graph, const ag_ref *x) {
    const ag_ref *copy = ag_graph_whole(graph, ag_graph_buffers(graph, AG_COMPUTED, &x->type, 1));
    place(graph, (ag_vertex){.op = &ag_copy_op}, x, copy);
    return copy;
}

/* Whether a part is most of a loop's result, and the rest of that would lie outside the whole. */
static bool is_shift(const ag_ref *part, const ag_ref *target) {
    const ag_buffer *source = part->buffer;
    int64_t length = ag_elements(part->type), rest = source->count - length;
    return source->writer && source->writer->kind == AG_MAP && rest > 0 && rest <= length / 4 &&
           ag_ref_is_dense(part) && ag_ref_is_dense(target) &&
           (part->offset == 0 || target->offset == 0) &&
           (part->offset == rest || target->offset + length == target->buffer->count);
}

static const ag_ref *run_of(ag_graph *graph, ag_buffer *buffer, int64_t start, int64_t length) {
    return ag_graph_ref(graph, buffer, (ag_type){buffer->type.dtype, 1, &length}, (int64_t[]){1},
                        start);
}

/* Lets that loop write all of its result into a longer buffer, which saves the copy. The parts
 * are disjoint. Returns the whole, as a view of that buffer. */
static const ag_ref *place_shifted(ag_graph *graph, const ag_step *step, const ag_ref **part,
                                   const ag_ref **target, int count, int shifted) {
    ag_buffer *source = part[shifted]->buffer;
    const ag_ref *whole = ag_graph_whole(graph, target[0]->buffer);
    int64_t size = target[0]->buffer->count, origin = part[shifted]->offset;
    int64_t start = target[shifted]->offset, length = ag_elements(part[shifted]->type);
    ag_type longer = {source->type.dtype, 1, (int64_t[]){size + source->count - length}};
    ag_buffer *buffer = ag_graph_buffers(graph, AG_COMPUTED, &longer, 1);
    if (!buffer || !whole) return NULL;
    ag_vertex model = {.op = step->op};
    place(graph, model, run_of(graph, source, 0, source->count),
          run_of(graph, buffer, start, source->count));
    for (int k = 0; k < count; k++)
        if (k != shifted)
            place(graph, model, part[k],
                  ag_graph_ref(graph, buffer, target[k]->type, target[k]->stride,
                               origin + target[k]->offset));
    /* A lone part touches one end of the whole, and the other end is zero. */
    const ag_ref *gap = count == 1 && length < size
                            ? run_of(graph, buffer, start ? origin : origin + length, size - length)
                            : NULL;
    if (gap) place(graph, model, zeros(graph, gap->type), gap);
    return ag_graph_ref(graph, buffer, whole->type, whole->stride, origin);
}

/* Finds where each part goes, and adds up the parts that go to one place. Returns their number. */
static int gather_parts(ag_graph *graph, const ag_step *step, const ag_ref *whole,
                        const ag_ref **part, const ag_ref **target) {
    int count = 0, rank = whole->type.rank;
    for (int k = 0; k < step->in.count && !step->ctx->status; k++) {
        if (step->in.at[k]->count == 0) continue;
        int64_t stride[AG_RANK_CAPACITY];
        ag_type type = step->in.at[k]->type;
        int64_t offset =
            ag_map_strides(ag_assembly_map(step->attr, rank, k), rank, whole->stride, type, stride);
        part[count] = part[k];
        target[count] = ag_graph_ref(graph, whole->buffer, type, stride, offset);
        int j = count > MERGE_WINDOW ? count - MERGE_WINDOW : 0;
        while (j < count && target[count] && !ag_same_ref(target[j], target[count])) j++;
        if (j == count)
            count++;
        else
            part[j] = ag_graph_map(graph, &ag_binary_ops[AG_RULE_add],
                                   (const ag_ref *[]){part[j], part[count]}, 2, type);
    }
    return count;
}

const ag_ref *ag_graph_assemble(ag_graph *graph, const ag_step *step, const ag_ref **part) {
    ag_ctx *ctx = step->ctx;
    const ag_ref *whole =
        ag_graph_whole(graph, ag_graph_buffers(graph, AG_COMPUTED, step->type, 1));
    AG_TEMPORARY(ctx, const ag_ref *, target, step->in.count);
    if (!whole || !target) return NULL;
    int count = gather_parts(graph, step, whole, part, target);
    if (ctx->status) return NULL;
    bool exact = step->attr.at[0];
    const ag_ref *rolled = exact && count == 2 ? ag_graph_roll(graph, part, target) : NULL;
    if (rolled) return rolled;
    for (int k = 0; k < count && (exact || count == 1); k++)
        if (is_shift(part[k], target[k])) return place_shifted(graph, step, part, target, count, k);
    if (count == 2 && ag_same_ref(target[0], whole) && is_shift(part[1], target[1])) {
        part[1] = place_shifted(graph, step, part + 1, target + 1, 1, 0);
        return part[1] ? ag_graph_map(graph, &ag_binary_ops[AG_RULE_add], part, 2, whole->type)
                       : NULL;
    }
    int64_t size = whole->buffer->count, first = count ? ag_elements(part[0]->type) : 0;
    bool covered = exact || first == size;
    ag_vertex model = {.op = step->op, .overlaps = !exact};
    /* A loop that writes most of the buffer clears it as it goes, which saves a pass. */
    bool cleared_apart = !covered && 2 * first < size;
    if (cleared_apart) place(graph, model, zeros(graph, whole->type), whole);
    for (int k = 0; k < count; k++) {
        model.clears = k == 0 && !covered && !cleared_apart;
        model.adds = !exact && (k > 0 || (!covered && count > 1));
        place(graph, model, part[k], target[k]);
    }
    return whole;
}
