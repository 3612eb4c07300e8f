/* Implements segments.h. A loop in the user's scalar code has a good order as it is, and tensor
 * code needs the one of order.c, so both are tried. */
#include "backend/native/segments.h"

#include "backend/native/machine_code.h"

#include <math.h>

#define FEWEST_INSTRUCTIONS 2048
#define FEWEST_LANES 256
/* Loads and stores for each instruction, from which one function with its spills is faster. */
#define MOST_TRAFFIC 0.45

static bool counts(const ag_instruction *in) {
    return in->extent != AG_UNIFORM && ag_info_of(in)->kind == AG_KIND_PRIMITIVE;
}

/* The loads and stores between segments, for each instruction. Infinite without memory. */
static double traffic_of(const ag_program *p, ag_bump_allocator memory) {
    struct {
        int32_t made, used; /* segments */
    } *value = ag_allocate(memory, p->code.count, sizeof *value);
    int32_t instructions = 0, moves = 0;
    for (ag_value v = 0; value && v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (!counts(in)) continue;
        int32_t segment = value[v].made = value[v].used = instructions++ / AG_SEGMENT_INSTRUCTIONS;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            ag_value x = in->operand[k];
            if (!counts(&p->code.at[x]) || value[x].used == segment) continue;
            moves += 1 + (value[x].used == value[x].made);
            value[x].used = segment;
        }
    }
    return value ? (double)moves / instructions : INFINITY;
}

static const ag_program *reordered(const ag_program *p, ag_bump_allocator memory) {
    ag_program *copy = ag_allocate_copy(memory, p, sizeof *p);
    if (!copy) return NULL;
    copy->code.at =
        ag_allocate_copy(memory, p->code.at, sizeof *p->code.at * (size_t)p->code.count);
    return copy->code.at && ag_order_for_registers(copy, memory) ? copy : NULL;
}

bool ag_prepare_segments(const ag_program **p, ag_bump_allocator memory) {
    const ag_program *given = *p;
    int32_t instructions = 0;
    for (ag_value v = 0; v < given->code.count; v++) instructions += counts(&given->code.at[v]);
    if (instructions < FEWEST_INSTRUCTIONS || given->shape[0] < FEWEST_LANES) return false;
    /* order.c takes no packs. */
    const ag_program *other = given->list.count ? given : reordered(given, memory);
    if (!(*p = other)) return false;
    double as_given = traffic_of(given, memory), otherwise = traffic_of(other, memory);
    bool cuts = fmin(as_given, otherwise) < MOST_TRAFFIC;
    if (!cuts || as_given <= otherwise) *p = given;
    return cuts;
}
