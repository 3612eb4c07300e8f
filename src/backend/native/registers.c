/* Register allocation, in one pass over straight code. When no register is free, the value whose
 * next use is furthest away gives up its own (Belady's rule), and is stored unless memory holds it
 * already. An operand in memory is read in place if the processor can, and if it is not needed
 * again soon. */
#include "backend/native/machine_code.h"

#include <assert.h>

#define NEVER INT32_MAX
#define NONE (-1)

/* A value that is used again within this many instructions is worth a register. */
#define SOON 12

typedef struct {
    int32_t next_use;
    int32_t slot; /* where it has been spilled, or NONE */
    int8_t vector;
} value_state;

typedef struct {
    ag_assembler *a;
    const ag_machine_instruction *code;
    value_state *value;
    int32_t (*use_after)[3]; /* for each operand of each instruction */
    int32_t holder[AG_MOST_VECTORS];
    uint32_t free, pinned; /* sets of registers; the instruction at hand needs the pinned ones */
    int reserved;          /* so many registers hold invariants, and never anything else */
    ag_machine_operand spills;
    int32_t *spare_slot, spare_slots, slots, slot_bytes;
} allocator;

static bool is_in_memory(const allocator *r, int32_t v) {
    return r->code[v].role == AG_NAME_MEMORY || r->value[v].slot != NONE;
}

static ag_machine_operand memory_of(const allocator *r, int32_t v) {
    assert(is_in_memory(r, v));
    if (r->code[v].role == AG_NAME_MEMORY) return r->code[v].memory;
    ag_machine_operand slot = r->spills;
    slot.offset += r->value[v].slot * r->slot_bytes;
    return slot;
}

static ag_machine_operand operand_of(const allocator *r, int32_t v) {
    return r->value[v].vector == NONE ? memory_of(r, v) : ag_in_register(r->value[v].vector);
}

static void hold(allocator *r, int vector, int32_t v) {
    r->holder[vector] = v;
    r->value[v].vector = (int8_t)vector;
    r->free &= ~(1U << vector);
}

static bool is_hoisted(const allocator *r, int32_t v) {
    return r->value[v].vector != NONE && r->value[v].vector < r->reserved;
}

static void leave_register(allocator *r, int32_t v) {
    if (is_hoisted(r, v)) return;
    if (r->value[v].vector != NONE) r->free |= 1U << r->value[v].vector;
    r->value[v].vector = NONE;
}

/* Dropping a value that memory holds saves a store, so it counts as twice as far away. */
static void evict(allocator *r, int32_t now) {
    int32_t victim = NONE;
    int64_t furthest = -1;
    for (int vector = r->reserved; vector < r->a->target->vectors; vector++) {
        int32_t v = r->holder[vector];
        int64_t distance = (int64_t)(r->value[v].next_use - now) << is_in_memory(r, v);
        if (!(r->pinned >> vector & 1) && distance > furthest) furthest = distance, victim = v;
    }
    assert(victim != NONE);
    if (!is_in_memory(r, victim)) {
        r->value[victim].slot = r->spare_slots ? r->spare_slot[--r->spare_slots] : r->slots++;
        r->a->target->store(r->a, memory_of(r, victim), r->value[victim].vector);
    }
    leave_register(r, victim);
}

static int free_register(allocator *r, int32_t now) {
    if (!r->free) evict(r, now);
    return __builtin_ctz(r->free);
}

static void load(allocator *r, int32_t v, int32_t now) {
    if (r->value[v].vector != NONE) return;
    int vector = free_register(r, now);
    r->a->target->move(r->a, vector, memory_of(r, v));
    hold(r, vector, v);
    r->pinned |= 1U << vector;
}

static bool is_multiply_add(ag_machine_op op) {
    return op == AG_MACHINE_FMADD || op == AG_MACHINE_FMSUB || op == AG_MACHINE_FNMADD;
}

static bool commutes(ag_machine_op op) {
    return op == AG_MACHINE_ADD || op == AG_MACHINE_MUL || op == AG_MACHINE_AND ||
           op == AG_MACHINE_OR || op == AG_MACHINE_XOR || op == AG_MACHINE_EQ ||
           op == AG_MACHINE_NE || op == AG_MACHINE_ADD_BITS;
}

static bool is_repeated(const ag_machine_instruction *in, int k) {
    for (int j = 0; j < in->operands; j++)
        if (j != k && in->operand[j] == in->operand[k]) return true;
    return false;
}

/* The operand that is to be read in place, or NONE. */
static int operand_in_place(const allocator *r, const ag_machine_instruction *in, int32_t now) {
    int best = NONE;
    for (int k = 0; k < in->operands && in->role == AG_COMPUTE_REGISTER; k++) {
        const value_state *x = &r->value[in->operand[k]];
        bool can = x->vector == NONE && !is_repeated(in, k) &&
                   (k == in->operands - 1 || commutes(in->op) || is_multiply_add(in->op)) &&
                   r->a->target->takes_memory(r->a, in->op, memory_of(r, in->operand[k]));
        if (can && x->next_use - now > SOON &&
            (best == NONE || x->next_use > r->value[in->operand[best]].next_use))
            best = k;
    }
    return best;
}

/* The operand whose register an instruction of three operands is to overwrite: one that is not
 * needed again, else one that memory holds too, else NONE. */
static int overwritten_operand(const allocator *r, const ag_machine_instruction *in, int32_t now) {
    int best = NONE, first = r->a->target->overwrites(r->a, in->op) == AG_OVERWRITES_LAST ? 2 : 0;
    for (int k = 2; k >= first; k--) {
        const value_state *x = &r->value[in->operand[k]];
        if (x->vector == NONE || is_repeated(in, k) || is_hoisted(r, in->operand[k])) continue;
        if (x->next_use == NEVER) return k;
        if (is_in_memory(r, in->operand[k]) && x->next_use - now > SOON) best = k;
    }
    return best;
}

static void retire_operands(allocator *r, const ag_machine_instruction *in) {
    for (int k = 0; k < in->operands; k++) {
        value_state *x = &r->value[in->operand[k]];
        if (x->next_use != NEVER) continue;
        leave_register(r, in->operand[k]);
        if (x->slot != NONE) r->spare_slot[r->spare_slots++] = x->slot;
        x->slot = NONE;
    }
}

static void assemble_computation(allocator *r, int32_t now, ag_machine_operand *x) {
    const ag_machine_instruction *in = &r->code[now];
    int result;
    if (in->operands == 3 && r->a->target->overwrites(r->a, in->op) != AG_OVERWRITES_NONE) {
        int k = overwritten_operand(r, in, now);
        result = k == NONE ? free_register(r, now) : x[k].vector;
        if (k == NONE) r->a->target->move(r->a, result, x[2]), x[2] = ag_in_register(result);
        if (k != NONE) leave_register(r, in->operand[k]);
        retire_operands(r, in);
    } else {
        /* A spill for the result must not take the slot of an operand that is yet to be read. */
        bool frees_one = false;
        for (int k = 0; k < in->operands; k++)
            frees_one |= x[k].vector >= r->reserved && r->value[in->operand[k]].next_use == NEVER;
        if (!frees_one) free_register(r, now);
        retire_operands(r, in);
        result = free_register(r, now);
        if (ag_in_memory(x[0])) x[2] = x[0], x[0] = x[1], x[1] = x[2];
    }
    if (in->shift) x[1].offset = in->shift;
    r->a->target->compute(r->a, in->op, result, x);
    if (r->value[now].next_use != NEVER) hold(r, result, now);
}

/* Sets where each operand is, after loading those that must be in registers. */
static void fetch_operands(allocator *r, int32_t now, ag_machine_operand *x) {
    const ag_machine_instruction *in = &r->code[now];
    r->pinned = 0;
    for (int k = in->operands - 1; k >= 0; k--) {
        value_state *operand = &r->value[in->operand[k]];
        if (operand->vector != NONE) r->pinned |= 1U << operand->vector;
        if (operand->next_use == now) operand->next_use = r->use_after[now][k];
    }
    int in_place = operand_in_place(r, in, now);
    for (int k = 0; k < in->operands; k++)
        if (k != in_place) load(r, in->operand[k], now);
    for (int k = 0; k < in->operands; k++) x[k] = operand_of(r, in->operand[k]);
}

static void find_uses(allocator *r, int32_t count) {
    for (int32_t v = 0; v < count; v++) r->value[v] = (value_state){NEVER, NONE, NONE};
    for (int32_t at = count - 1; at >= 0; at--) {
        const ag_machine_instruction *in = &r->code[at];
        for (int k = 0; k < in->operands; k++)
            r->use_after[at][k] = r->value[in->operand[k]].next_use;
        for (int k = 0; k < in->operands; k++) r->value[in->operand[k]].next_use = at;
    }
}

static void reserve_registers(allocator *r, int32_t count, const ag_invariants *hoisted) {
    r->reserved = hoisted->count;
    r->free &= UINT32_MAX << r->reserved;
    for (int vector = hoisted->totals; vector < r->reserved; vector++)
        for (int32_t v = 0; v < count; v++)
            if (r->code[v].role == AG_NAME_MEMORY &&
                ag_same_address(r->code[v].memory, hoisted->at[vector]))
                r->value[v].vector = (int8_t)vector;
}

static void store(ag_assembler *a, ag_machine_operand to, ag_machine_operand x) {
    if (ag_in_memory(to))
        a->target->store(a, to, x.vector);
    else
        a->target->move(a, to.vector, x);
}

ag_assembled ag_assemble_code(ag_assembler *a, const ag_machine_code *code,
                              ag_machine_operand spills, const ag_invariants *hoisted) {
    const ag_target *target = a->target;
    allocator r = {a, code->at, .free = UINT32_MAX >> (AG_MOST_VECTORS - target->vectors),
                   .spills = spills};
    r.slot_bytes = a->scalar ? (int32_t)ag_dtype_size(a->dtype) : target->vector_bytes;
    r.spills.offset = -target->spill_bias * r.slot_bytes;
    ag_assembled done = {.jumps = 0};
    r.value = ag_allocate(a->scratch, code->count, sizeof *r.value + 4 * sizeof(int32_t));
    a->failed = a->failed || !r.value;
    if (a->failed) return done;
    r.use_after = (int32_t(*)[3])(r.value + code->count);
    r.spare_slot = (int32_t *)(r.use_after + code->count);
    find_uses(&r, code->count);
    reserve_registers(&r, code->count, hoisted);
    for (int32_t now = 0; now < code->count; now++) {
        const ag_machine_instruction *in = &code->at[now];
        if (in->role == AG_NAME_MEMORY) continue;
        ag_machine_operand x[3] = {{0}};
        fetch_operands(&r, now, x);
        if (in->role == AG_COMPUTE_REGISTER) {
            assemble_computation(&r, now, x);
            continue;
        }
        if (in->role == AG_STORE_REGISTER)
            store(a, ag_where_held(hoisted, in->memory), x[0]);
        else if (in->role == AG_ADD_TO_TOTAL)
            x[1] = ag_in_register(in->total), target->compute(a, AG_MACHINE_ADD, in->total, x);
        else
            done.jump[done.jumps++] = target->jump_if_nan(a, x[0].vector, free_register(&r, now));
        retire_operands(&r, in);
    }
    done.spill_bytes = (int64_t)r.slots * r.slot_bytes;
    return done;
}
