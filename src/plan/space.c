/* The geometry of fusion: which vertices can share a loop, and with what strides. */
#include "backend/interpret/loop.h"
#include "plan/groups.h"

/* A row that is the whole loop makes it one tile, which must stay in L1. */
#define LONGEST_SINGLE_ROW 1024
_Static_assert(AG_LONGEST_SEARCH <= LONGEST_SINGLE_ROW, "a search alone always makes a loop");

static bool add_cut(ag_space *space, int64_t cut) {
    if (cut == 1 || cut == space->count) return true;
    int place = 0;
    while (place < space->cuts && space->cut[place] < cut) place++;
    if (place < space->cuts && space->cut[place] == cut) return true;
    if (space->flat || space->cuts + 1 == AG_RANK_CAPACITY ||
        (place && cut % space->cut[place - 1]) || (place < space->cuts && space->cut[place] % cut))
        return false;
    for (int k = space->cuts++; k > place; k--) space->cut[k] = space->cut[k - 1];
    space->cut[place] = cut;
    return true;
}

/* Cuts wherever memory with these strides cannot be walked as one axis. */
static bool add_cuts(ag_space *space, const ag_vertex *v, const int64_t *stride) {
    int64_t inner = v->per_row ? space->row : 1, expected = 0;
    bool first = true;
    for (int d = v->domain.rank - 1; d >= 0; d--) {
        int64_t size = v->domain.shape[d];
        if (size == 1) continue;
        if (!first && stride[d] != expected && !add_cut(space, inner)) return false;
        first = false;
        expected = stride[d] * size;
        inner *= size;
    }
    return true;
}

void ag_result_strides(const ag_vertex *v, int64_t *stride) {
    int64_t dense_stride = 1;
    for (int d = v->domain.rank - 1; d >= 0; d--) {
        stride[d] = ag_reduces(ag_reduced_axes(v), v->domain.rank, d) ? 0 : dense_stride;
        if (stride[d]) dense_stride *= v->domain.shape[d];
    }
}

/* If these strides give one element to each row, in order, the length of the rows. Otherwise 0. */
static int64_t row_length(ag_type domain, const int64_t *stride) {
    int64_t length = 1, dense_stride = 1;
    for (int d = domain.rank - 1; d >= 0; d--) {
        if (domain.shape[d] == 1) continue;
        if (stride[d] == 0 && dense_stride == 1)
            length *= domain.shape[d];
        else if (stride[d] == dense_stride)
            dense_stride *= domain.shape[d];
        else
            return 0;
    }
    return length;
}

static bool admit_reduction(ag_space *space, ag_vertex *v) {
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(v, stride);
    int64_t row = v->per_row ? 0 : row_length(v->domain, stride);
    v->by_rows = row && (!space->row || space->row == row) &&
                 row <= (row == space->count ? LONGEST_SINGLE_ROW : AG_LONGEST_ROW);
    if (v->by_rows) space->row = row;
    return (v->by_rows || ag_can_fold(v->op->rule)) && add_cuts(space, v, stride);
}

bool ag_space_admit(ag_space *space, ag_vertex *v) {
    v->per_row = v->count != space->count;
    if (v->per_row && (!space->row || v->count != space->count / space->row)) return false;
    if (v->kind == AG_PIECES) return true;
    if (v->kind == AG_ROW_PRODUCTS || v->kind == AG_WEIGHTED_ROWS) {
        space->flat = true;
        return !v->per_row && !space->cuts;
    }
    for (int k = 0; k < v->inputs; k++) {
        const ag_vertex *source = v->in[k]->buffer->writer;
        for (int j = 0; source && source->floats && source->kind == AG_LOOKUP && j < source->inputs;
             j++)
            if (!add_cuts(space, v, source->in[j]->stride)) return false;
        if (!add_cuts(space, v, v->in[k]->stride)) return false;
    }
    if (v->kind == AG_PLACE) return add_cuts(space, v, v->place.target->stride);
    return v->kind != AG_REDUCE || admit_reduction(space, v);
}

ag_edge ag_edge_of(const ag_vertex *reader, int input) {
    const ag_ref *ref = reader->in[input];
    const ag_vertex *writer = ref->buffer->writer;
    bool streamed = ag_reads_in_order(reader) || (reader->kind == AG_WEIGHTED_ROWS && input == 1);
    if (!streamed || !ag_yields_value(writer)) return AG_APART;
    if (ag_ref_is_whole(ref)) return AG_SAME_INDEX;
    const ag_space *space = &writer->group->space;
    bool of_rows = (writer->per_row || writer->by_rows) && reader->count == space->count;
    return of_rows && row_length(ref->type, ref->stride) == space->row ? AG_SAME_ROW : AG_APART;
}

static int64_t cut_below(const ag_space *space, int axis) {
    return axis < space->cuts ? space->cut[space->cuts - 1 - axis] : 1;
}

int ag_space_shape(const ag_space *space, int64_t *shape) {
    for (int d = 0; d <= space->cuts; d++)
        shape[d] = (d ? cut_below(space, d - 1) : space->count) / cut_below(space, d);
    return space->cuts + 1;
}

void ag_space_strides(const ag_space *space, const ag_vertex *v, ag_type type, const int64_t *own,
                      int64_t *stride) {
    for (int axis = 0; axis <= space->cuts; axis++) {
        /* The stride is the offset of the next element along the axis. */
        int64_t index = cut_below(space, axis) / (v->per_row ? space->row : 1);
        stride[axis] = 0;
        for (int d = type.rank - 1; d >= 0 && index; index /= type.shape[d--])
            stride[axis] += index % type.shape[d] * own[d];
    }
}
