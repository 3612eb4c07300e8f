/* An eager reduction, as a loop of the interpreter. */
#include "backend/interpret/loop.h"
#include "backend/interpret/map.h"

const ag_loop *ag_schedule_reduction(ag_reduction how, const ag_array *x, uint32_t mask,
                                     void *memory) {
    int order[AG_RANK_CAPACITY], rank = x->rank, row_rank = 0;
    int64_t shape[AG_RANK_CAPACITY], from[AG_RANK_CAPACITY], to[AG_RANK_CAPACITY];
    int64_t kept[AG_RANK_CAPACITY], dense_stride = 1, row = 1;
    for (int d = rank - 1; d >= 0; d--) {
        kept[d] = ag_reduces(mask, rank, d) ? 0 : dense_stride;
        if (kept[d]) dense_stride *= x->shape[d];
    }
    ag_memory_order(x, order);
    for (int d = 0; d < rank; d++) {
        shape[d] = x->shape[order[d]];
        from[d] = x->stride[order[d]];
        to[d] = kept[order[d]];
    }
    for (int d = rank - 1; d >= 0 && (!to[d] || shape[d] == 1); d--, row_rank++) row *= shape[d];
    /* Short rows go straight to the result, with no accumulators between. */
    bool by_rows = row * dense_stride == ag_elements(x->type) && row <= AG_LONGEST_ROW;
    static const int value[] = {0, 1};
    ag_access source = {.memory = {{0, 0}, .stride = from}},
              result = {.memory = {{1, 0}, .stride = to}};
    ag_tile_instruction code[] = {
        {AG_READ, x->dtype, .outputs = 1, .value = value, .access = source},
        {by_rows ? AG_REDUCE_ROWS : AG_FOLD, x->dtype, .inputs = 1, .outputs = by_rows,
         .value = value, .reduction = how, .access = result},
        {AG_WRITE, x->dtype, .per_row = true, .inputs = 1, .value = value + 1, .access = result},
    };
    ag_tile_program program = {rank, by_rows ? row_rank : 0, shape, code, by_rows ? 3 : 2, 2, 1,
                               NULL};
    return ag_loop_schedule(&program, memory);
}
