/* The loop of a kernel that carries values from one round to the next (ag_carrying in native.h).
 *
 * Such a value is a slot of memory that the body loads and stores. The slots that fit stay in
 * registers from before the first round until after the last, so that their stores are moves. */
#include "backend/native/machine_code.h"

/* The other registers are for the body. */
#define CARRIED_SHARE 2

static bool is_slot(const ag_machine_instruction *in, int base) {
    return (in->role == AG_NAME_MEMORY || in->role == AG_STORE_REGISTER) && in->memory.base == base;
}

static int32_t append(ag_assembler *a, ag_machine_code *code, ag_machine_instruction in) {
    a->failed = a->failed || !AG_APPEND(a->scratch, *code, in);
    return a->failed ? 0 : code->count - 1;
}

/* The body for several vectors, each instruction for all of them in turn. Their chains do not wait
 * for each other. They share the constants, and one jump. */
static ag_machine_code widened(ag_assembler *a, const ag_machine_code *body, ag_carrying how) {
    ag_machine_code wide = {0};
    int32_t(*copy)[AG_MOST_OVERLAPPED] = ag_allocate(a->scratch, body->count, sizeof *copy);
    a->failed = a->failed || !copy;
    for (int32_t v = 0; v < body->count && !a->failed; v++)
        for (int k = 0; k < how.vectors; k++) {
            ag_machine_instruction in = body->at[v];
            bool is_own = in.memory.indexed || is_slot(&in, how.base);
            for (int j = 0; j < in.operands; j++) in.operand[j] = copy[in.operand[j]][k];
            if (is_own) in.memory.offset += k * a->target->vector_bytes;
            if (in.role != AG_JUMP_IF_NAN) {
                copy[v][k] =
                    k && in.role == AG_NAME_MEMORY && !is_own ? copy[v][0] : append(a, &wide, in);
                continue;
            }
            ag_machine_instruction sum = {AG_COMPUTE_REGISTER, AG_MACHINE_ADD, 2,
                                          .operand = {in.operand[0], k ? copy[v][k - 1] : 0}};
            in.operand[0] = copy[v][k] = k ? append(a, &wide, sum) : in.operand[0];
            if (k == how.vectors - 1) append(a, &wide, in);
        }
    return wide;
}

/* For each slot by its number, the last instruction that reads it, or 0. */
static int32_t *find_last_reads(ag_assembler *a, const ag_machine_code *body, int base) {
    int32_t slots = 0;
    for (const ag_machine_instruction *in = body->at; in < body->at + body->count; in++)
        if (is_slot(in, base))
            slots = (int32_t)ag_max64(slots, in->memory.offset / a->target->vector_bytes + 1);
    int32_t *last = ag_allocate_zeroed(a->scratch, slots + 1, sizeof *last);
    for (int32_t v = 0; last && v < body->count; v++)
        for (int k = 0; k < body->at[v].operands; k++) {
            const ag_machine_instruction *x = &body->at[body->at[v].operand[k]];
            if (is_slot(x, base)) last[x->memory.offset / a->target->vector_bytes] = v;
        }
    return last;
}

/* A slot is read where its value is used, so a store waits until the end if a use follows it. If
 * it stores another slot, which may change meanwhile, a copy takes its place. */
static void delay_stores(ag_assembler *a, ag_machine_code *body, int base) {
    const int32_t *last_read = find_last_reads(a, body, base);
    a->failed = a->failed || !last_read;
    for (int32_t v = 0, count = body->count; v < count && !a->failed; v++) {
        ag_machine_instruction store = body->at[v];
        if (store.role != AG_STORE_REGISTER || !is_slot(&store, base) ||
            last_read[store.memory.offset / a->target->vector_bytes] <= v)
            continue;
        int32_t x = store.operand[0];
        body->at[v] = body->at[0]; /* a name that nothing uses */
        if (is_slot(&body->at[x], base)) {
            body->at[v] =
                (ag_machine_instruction){AG_COMPUTE_REGISTER, AG_MACHINE_OR, 2, .operand = {x, x}};
            store.operand[0] = v;
        }
        append(a, body, store);
    }
}

/* Loads the stored slots that get a register, and then what else the loop should keep in one. */
static ag_invariants load_registers(ag_assembler *a, const ag_machine_code *body, int base,
                                    int *carried) {
    ag_invariants held = {.count = 0};
    for (const ag_machine_instruction *in = body->at; in < body->at + body->count; in++) {
        if (in->role != AG_STORE_REGISTER || !is_slot(in, base) ||
            held.count == a->target->vectors / CARRIED_SHARE)
            continue;
        a->target->move(a, held.count, in->memory);
        held.at[held.count++] = in->memory;
    }
    *carried = held.count;
    ag_hoist_more_invariants(a, body, &held);
    return held;
}

/* The index moves on by one element, so a pointer makes up the rest of its stride. */
static void advance_walks(ag_assembler *a, const ag_machine_code *body, ag_carrying how) {
    bool done[AG_MOST_WALKS] = {false};
    for (const ag_machine_instruction *in = body->at; in < body->at + body->count; in++) {
        int walk = in->memory.base - how.base - 1;
        if (walk < 0 || done[walk]) continue;
        done[walk] = true;
        a->target->advance(a, in->memory.pointer,
                           how.stride[walk] - (int32_t)ag_dtype_size(a->dtype));
    }
}

ag_assembled ag_emit_carrying_loop(ag_assembler *a, const ag_kernel_frame *frame,
                                   const ag_machine_code *one_vector) {
    const ag_target *target = a->target;
    ag_carrying how = frame->source->carries;
    int lanes = a->scalar ? 1 : how.vectors * ag_lanes_of(target, a->dtype), carried;
    ag_machine_code body = widened(a, one_vector, how);
    if (!a->failed) delay_stores(a, &body, how.base);
    if (a->failed) return (ag_assembled){.jumps = 0};
    ag_invariants held = load_registers(a, &body, how.base, &carried);
    int32_t begun = target->begin_loop(a, lanes), stopped = 0;
    ag_assembled done = ag_assemble_code(a, &body, frame->spills, &held);
    for (const ag_machine_instruction *in = body.at; how.stops && in < body.at + body.count; in++) {
        if (in->role != AG_STORE_REGISTER || !is_slot(in, how.base) || in->memory.offset) continue;
        target->move(a, held.count, ag_where_held(&held, in->memory));
        stopped = target->jump_if_nan(a, held.count, held.count + 1);
    }
    advance_walks(a, &body, how);
    target->end_loop(a, lanes, begun);
    if (how.stops) target->land(a, stopped);
    for (int k = 0; k < carried; k++) target->store(a, held.at[k], k);
    return done;
}
