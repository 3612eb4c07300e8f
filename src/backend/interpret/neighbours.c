/* Implements neighbours.h. Sorted by their addresses, neighbours stand side by side. */
#include "backend/interpret/neighbours.h"

#include "kernels/move.h"

#include <stdlib.h>

static bool may_join(const ag_tile_instruction *in, int rank) {
    int64_t size = ag_dtype_size(in->dtype);
    const int64_t *stride = in->access.memory.stride;
    return (in->action == AG_READ || in->action == AG_WRITE) && (size == 4 || size == 8) &&
           !in->per_row && !in->access.shared && !in->access.in_place && stride && rank &&
           stride[rank - 1] >= AG_NEIGHBOURS;
}

static int by_address(const void *first, const void *second) {
    const ag_tile_instruction *a = *(ag_tile_instruction *const *)first;
    const ag_tile_instruction *b = *(ag_tile_instruction *const *)second;
    ag_address x = a->access.memory.at, y = b->access.memory.at;
    if (a->action != b->action) return (int)a->action - (int)b->action;
    if (x.base != y.base) return x.base - y.base;
    return x.offset != y.offset ? (x.offset > y.offset) - (x.offset < y.offset) : (a > b) - (a < b);
}

static bool are_neighbours(ag_tile_instruction *const *in, int rank) {
    const ag_walk *first = &in[0]->access.memory;
    for (int k = 1; k < AG_NEIGHBOURS; k++) {
        const ag_walk *other = &in[k]->access.memory;
        if (in[k]->action != in[0]->action || in[k]->dtype != in[0]->dtype ||
            other->at.base != first->at.base ||
            other->at.offset != first->at.offset + k * ag_dtype_size(in[0]->dtype) ||
            memcmp(other->stride, first->stride, sizeof *first->stride * (size_t)rank) != 0)
            return false;
    }
    return true;
}

/* The joined read stands where the first did, and the joined write where the last did. The others
 * lose their values. */
static bool join(ag_tile_instruction *const *in, ag_bump_allocator memory) {
    int *value = ag_allocate(memory, AG_NEIGHBOURS, sizeof *value);
    if (!value) return false;
    ag_tile_instruction joined = *in[0], *place = in[0];
    bool reads = joined.action == AG_READ;
    for (int k = 0; k < AG_NEIGHBOURS; k++) {
        value[k] = in[k]->value[0];
        in[k]->value = NULL;
        if (reads ? in[k] < place : in[k] > place) place = in[k];
    }
    joined.action = reads ? AG_READ_NEIGHBOURS : AG_WRITE_NEIGHBOURS;
    joined.inputs *= AG_NEIGHBOURS, joined.outputs *= AG_NEIGHBOURS;
    joined.value = value;
    *place = joined;
    return true;
}

int ag_join_neighbours(ag_tile_instruction *code, int length, int rank, ag_bump_allocator memory) {
    int count = 0, kept = 0;
    for (int i = 0; i < length; i++) count += may_join(&code[i], rank);
    if (count < AG_NEIGHBOURS) return length;
    ag_tile_instruction **move = ag_allocate(memory, count, sizeof *move);
    if (!move) return -1;
    for (int i = 0, k = 0; i < length; i++)
        if (may_join(&code[i], rank)) move[k++] = &code[i];
    qsort((void *)move, (size_t)count, sizeof *move, by_address);
    for (int k = 0; k + AG_NEIGHBOURS <= count; k++) {
        if (!are_neighbours(move + k, rank)) continue;
        if (!join(move + k, memory)) return -1;
        k += AG_NEIGHBOURS - 1;
    }
    for (int i = 0; i < length; i++)
        if (code[i].value) code[kept++] = code[i];
    return kept;
}
