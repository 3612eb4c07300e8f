/* An assembly (a cat, a pad, the gradient of slices) becomes one AG_PLACE for each part, so that
 * the loop which computes a part writes it straight into the whole. */
#include "core/view.h"
#include "kernels/index/scatter_rows.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "plan/flow/states.h"
#include "plan/rewrite/rules.h"

/* How far back an assembly looks for a part that has the same place. */
#define MERGE_WINDOW 8

/* A scatter adds in place if its base has so many bytes, and so many elements for each index. */
#define LEAST_SCATTERED_BYTES 8192
#define SPARSITY 8

static void place(ag_graph *graph, const ag_ref *part, ag_placement how) {
    static const ag_op op = {.name = "place"};
    if (part && how.target)
        ag_graph_write(
            graph, (ag_vertex){.kind = AG_PLACE, .op = &op, .in = &part, .inputs = 1, .place = how},
            how.target->buffer);
}

static void place_at(ag_graph *graph, const ag_ref *part, const ag_ref *target) {
    place(graph, part, (ag_placement){.target = target});
}

void ag_separate_results(ag_graph *graph) {
    for (int k = 0; k < graph->results; k++) {
        const ag_ref *result = graph->result[k];
        if (!result || !ag_elements(result->type)) continue;
        if (!ag_ref_is_whole(result) || result->buffer->is_result) {
            ag_buffer *own = ag_graph_buffers(graph, AG_COMPUTED, &result->type, 1);
            if (!own) return;
            place_at(graph, result, own->whole);
            own->live = true;
            own->readers = 1;
            graph->result[k] = own->whole;
        }
        graph->result[k]->buffer->is_result = true;
    }
}

/* Finds where each part goes, and adds up the parts that go to one place. Returns their number. */
static int gather_parts(ag_graph *graph, const ag_vertex *v, const ag_ref **part,
                        const ag_ref **target) {
    const ag_ref *whole = v->out->whole;
    int count = 0, rank = whole->type.rank;
    for (int k = 0; k < v->inputs && !graph->ctx->status; k++) {
        ag_type type = v->in[k]->type;
        if (ag_elements(type) == 0) continue;
        int64_t stride[AG_RANK_CAPACITY];
        int64_t offset =
            ag_map_strides(ag_assembly_map(v->attr, rank, k), rank, whole->stride, type, stride);
        part[count] = v->in[k];
        target[count] = ag_graph_ref(graph, whole->buffer, type, stride, offset);
        int j = count > MERGE_WINDOW ? count - MERGE_WINDOW : 0;
        while (j < count && target[count] && !ag_same_ref(target[j], target[count])) j++;
        if (j == count)
            count++;
        else
            part[j] = ag_graph_binary(graph, AG_RULE_add, part[j], part[count], type);
    }
    return count;
}

/* Each place waits for the one before it. A part that is most of the whole goes first, so that no
 * small part can keep it out of the loop that computes it. */
static void put_bulk_first(const ag_ref **part, const ag_ref **target, int count) {
    for (int k = 1; k < count; k++) {
        if (ag_elements(part[k]->type) / 3 <= target[k]->buffer->count / 4) continue;
        const ag_ref *bulk = part[k], *its_target = target[k];
        part[k] = part[0], target[k] = target[0];
        part[0] = bulk, target[0] = its_target;
    }
}

static const ag_ref *assemble(ag_graph *graph, const ag_vertex *v) {
    const ag_ref *whole = v->out->whole;
    AG_TEMPORARY(graph->ctx, const ag_ref *, part, v->inputs);
    AG_TEMPORARY(graph->ctx, const ag_ref *, target, v->inputs);
    int count = part && target ? gather_parts(graph, v, part, target) : 0;
    if (!part || !target || graph->ctx->status) return NULL;
    bool exact = v->attr.at[0];
    if (exact) put_bulk_first(part, target, count);
    int64_t size = whole->buffer->count, first = count ? ag_elements(part[0]->type) : 0;
    bool covered = exact || first == size;
    /* A loop that writes most of the buffer clears it as it goes, which saves a pass. */
    bool cleared_apart = !covered && 2 * first < size;
    v->out->writer = NULL;
    if (cleared_apart)
        place(graph, ag_graph_number(graph, whole->type, 0),
              (ag_placement){.target = whole, .overlaps = true});
    for (int k = 0; k < count; k++)
        place(graph, part[k],
              (ag_placement){.target = target[k],
                             .clears = k == 0 && !covered && !cleared_apart,
                             .adds = !exact && (k > 0 || (!covered && count > 1)),
                             .overlaps = !exact});
    return whole;
}

bool ag_assemble_in_place(ag_graph *graph, ag_vertex *v) {
    return ag_replace(v->out, assemble(graph, v));
}

/* Whether placing `x` may cost nothing: a loop computes it, or it is a state that can stay put. */
static bool is_free_to_place(const ag_graph *graph, const ag_ref *x) {
    const ag_vertex *v = x->buffer->writer;
    if (v) return ag_yields_value(v) && ag_ref_is_whole(x);
    return graph->routes && x->buffer->number < graph->routes->count && ag_ref_is_dense(x);
}

/* Such as a point source. The loop that computes the base writes it where the scatter adds to it.
 */
bool ag_scatter_in_place(ag_graph *graph, ag_vertex *scatter) {
    ag_buffer *out = scatter->out;
    ag_array index = {.type = scatter->in[1]->type, .stride = scatter->in[1]->stride};
    if (!is_free_to_place(graph, scatter->in[0]) ||
        ag_suits_scatter_rows(&index, out->type.rank + (int)scatter->attr.at[0], out->type) ||
        ag_bytes_of(out->type) < LEAST_SCATTERED_BYTES ||
        ag_elements(index.type) > out->count / SPARSITY)
        return false;
    out->writer = NULL;
    place(graph, scatter->in[0], (ag_placement){.target = out->whole, .overlaps = true});
    if (out->writer) out->writer->required = scatter->required;
    ag_vertex adding = *scatter;
    adding.op = &ag_scatter_in_place_op;
    adding.in =
        (const ag_ref *[]){ag_graph_number(graph, out->type, 0), scatter->in[1], scatter->in[2]};
    return ag_graph_write(graph, adding, out);
}
