/* Implements clears.h, on the stores that are the same in all lanes. */
#include "backend/native/clears.h"

#include "backend/native/native.h"

/* Fewer stores cost less than a call. */
#define FEWEST_ZEROS 32

static bool is_uniform_store(const ag_instruction *in) {
    return in->opcode == AG_OP_STORE && in->extent == AG_UNIFORM;
}

static bool stores_zero(const ag_program *p, const ag_instruction *in) {
    if (!is_uniform_store(in)) return false;
    const ag_instruction *stored = &p->code.at[in->operand[0]];
    return stored->opcode == AG_OP_CONSTANT && !ag_lane_bits(p, stored);
}

/* Extends an empty clear over the stores from `first` on, for as long as each follows the one
 * before it in memory. Returns the instruction after those. */
static ag_value cover_stores(const ag_program *p, ag_value first, ag_clear *clear) {
    ag_value v = first;
    for (; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (!is_uniform_store(in)) continue;
        ag_address at = p->access.at[in->access].memory.at;
        if (!clear->bytes) clear->start = at;
        if (at.base != clear->start.base ||
            at.offset != clear->start.offset + (int64_t)clear->bytes)
            break;
        clear->bytes += (size_t)ag_dtype_size(in->dtype);
    }
    return v;
}

const bool *ag_find_clears(const ag_program *p, ag_bump_allocator memory, ag_bump_allocator kept,
                           ag_clears *clears) {
    bool *needless = ag_allocate_zeroed(memory, p->code.count, sizeof *needless);
    for (ag_value first = 0, end; needless && first < p->code.count; first = end) {
        ag_clear clear = {.bytes = 0};
        end = cover_stores(p, first, &clear);
        int32_t stores = 0, zeros = 0;
        for (const ag_instruction *in = p->code.at + first; in < p->code.at + end; in++)
            stores += is_uniform_store(in), zeros += stores_zero(p, in);
        if (zeros < FEWEST_ZEROS || 4 * zeros < stores) continue;
        if (!AG_APPEND(kept, *clears, clear)) return NULL;
        for (ag_value v = first; v < end; v++) needless[v] = stores_zero(p, &p->code.at[v]);
    }
    return needless;
}
