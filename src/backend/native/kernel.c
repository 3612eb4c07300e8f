/* A kernel as a function: its constants, its pointer registers, and the loops around its body.
 *
 * A chain costs seven instructions where a product costs one, and differs only where that gives
 * NaN. So a loop runs plain products first, and repeats a vector exactly if a NaN has come out. */
#include "backend/native/known_kernels.h"
#include "backend/native/machine_code.h"

#include <assert.h>

#define MOST_POINTERS 32
/* A kernel that selects more often than this is bound by its comparisons. */
#define INSTRUCTIONS_PER_SELECTION 10
/* In a loop on scalars with fewer instructions, each comparison delays the next round. */
#define SHORT_ROUND 400
enum { POOL_POINTER, SPILL_POINTER, FIRST_BASE_POINTER = AG_OWN_POINTERS };

typedef struct {
    ag_assembler *a;
    ag_kernel_frame frame;
    int32_t pool;                 /* where the constants begin in the code */
    int32_t bound[MOST_POINTERS]; /* the base in each pointer register */
    int pointers;
    ag_machine_code fast, careful, overlapped;
    int overlaps; /* the vectors of the last one, or 0 */
    int64_t spill_bytes;
    ag_value fold[AG_MOST_TOTALS]; /* the instruction that each register of a total is for */
    int totals;
} kernel;

static void align(ag_assembler *a) {
    static const char padding[AG_ALIGNMENT];
    ag_put_bytes(a, padding, -a->code.count & (AG_ALIGNMENT - 1));
}

static bool is_scalar(const ag_kernel_source *source) {
    return source->length == AG_ONE_ELEMENT || source->length == AG_EACH_ELEMENT;
}

/* A constant with these bits in each lane. The pool lies just before the function. */
static ag_machine_operand pooled(kernel *k, uint64_t bits) {
    const ag_target *target = k->a->target;
    ag_dtype dtype = k->frame.source->dtype;
    bool splat = target->splat_operands || is_scalar(k->frame.source);
    ag_machine_operand at = {AG_NO_REGISTER, POOL_POINTER, .splat = splat,
                             .offset = k->a->code.count - k->pool};
    for (int lane = 0; lane < (splat ? 1 : ag_lanes_of(target, dtype)); lane++)
        ag_put_bytes(k->a, &bits, (int)ag_dtype_size(dtype));
    return at;
}

/* The bases that come first get the registers. */
static int pointer_for(kernel *k, int32_t base) {
    for (int pointer = FIRST_BASE_POINTER; pointer < k->pointers; pointer++)
        if (k->bound[pointer] == base) return pointer;
    if (k->pointers == k->a->target->pointers) return AG_NO_REGISTER;
    k->bound[k->pointers] = base;
    return k->pointers++;
}

static bool has_loops(const ag_kernel_source *source) {
    return source->length != AG_ONE_ELEMENT && source->length != AG_ONE_VECTOR;
}

static ag_machine_operand accessed(kernel *k, const ag_instruction *in) {
    const ag_kernel_source *source = k->frame.source;
    const ag_walk *walk = &source->program->access.at[in->access].memory;
    assert(walk->at.offset == (int32_t)walk->at.offset && (!walk->stride || *walk->stride == 1));
    return (ag_machine_operand){AG_NO_REGISTER,
                                (int8_t)pointer_for(k, walk->at.base),
                                .indexed = walk->stride && has_loops(source),
                                .splat = !walk->stride && in->opcode == AG_OP_LOAD &&
                                         !source->carries.base,
                                walk->at.base,
                                (int32_t)walk->at.offset};
}

/* A store whose address must first be loaded holds up the loads after it. In a stencil with more
 * bases than registers, that cost half as much again. */
static void bind_stores(kernel *k) {
    const ag_program *p = k->frame.source->program;
    for (const ag_instruction *in = p->code.at; in < p->code.at + p->code.count; in++)
        if (in->opcode == AG_OP_STORE) pointer_for(k, p->access.at[in->access].memory.at.base);
}

static bool lay_out_frame(kernel *k) {
    ag_kernel_frame *frame = &k->frame;
    const ag_program *p = frame->source->program;
    frame->memory = ag_allocate(k->a->scratch, p->code.count, sizeof *frame->memory);
    if (!frame->memory) return false;
    align(k->a);
    k->pool = k->a->code.count;
    uint64_t sign = frame->source->dtype == AG_F64 ? 1ULL << 63 : 1ULL << 31;
    frame->zero = pooled(k, 0);
    frame->sign = pooled(k, sign);
    frame->magnitude = pooled(k, sign - 1);
    frame->spills = (ag_machine_operand){AG_NO_REGISTER, .pointer = SPILL_POINTER};
    if (frame->source->length == AG_ANY_LENGTH) bind_stores(k);
    ag_address below = frame->source->spills;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (in->opcode == AG_OP_LANE)
            frame->memory[v] = (ag_machine_operand){
                AG_NO_REGISTER, (int8_t)pointer_for(k, below.base), .base = below.base,
                .offset = (int32_t)(below.offset -= k->a->target->vector_bytes)};
        if (in->opcode == AG_OP_CONSTANT) frame->memory[v] = pooled(k, ag_lane_bits(p, in));
        if (ag_info_of(in)->has == AG_HAS_ACCESS) frame->memory[v] = accessed(k, in);
        if (in->opcode == AG_OP_FOLD) k->fold[k->totals++] = v;
    }
    align(k->a);
    return true;
}

static ag_assembled assemble(kernel *k, const ag_machine_code *code, const ag_invariants *hoisted) {
    ag_assembled done = ag_assemble_code(k->a, code, k->frame.spills, hoisted);
    k->spill_bytes = ag_max64(k->spill_bytes, done.spill_bytes);
    return done;
}

static void add_to_total(kernel *k, int total, ag_machine_operand term) {
    ag_machine_operand x[3] = {ag_in_register(total), ag_in_register(k->totals)};
    k->a->target->move(k->a, k->totals, term);
    k->a->target->compute(k->a, AG_MACHINE_ADD, total, x);
}

/* The totals of the vectors go through the memory for spills, from where the scalar pass adds up
 * their lanes and goes on. `bias` is how far the pass's pointer is past that memory. */
static ag_machine_operand lane_of_total(const kernel *k, int32_t bias, int total, int lane) {
    ag_machine_operand at = k->frame.spills;
    at.offset =
        total * k->a->target->vector_bytes + lane * (int32_t)ag_dtype_size(k->a->dtype) - bias;
    return at;
}

static void begin_totals(kernel *k, int32_t bias) {
    const ag_target *target = k->a->target;
    for (int total = 0; total < k->totals; total++) {
        target->move(k->a, total, k->a->scalar ? lane_of_total(k, bias, total, 0) : k->frame.zero);
        for (int lane = 1; k->a->scalar && lane < ag_lanes_of(target, k->a->dtype); lane++)
            add_to_total(k, total, lane_of_total(k, bias, total, lane));
    }
    k->spill_bytes = ag_max64(k->spill_bytes, (int64_t)k->totals * target->vector_bytes);
}

static void end_totals(kernel *k, int32_t bias) {
    const ag_program *p = k->frame.source->program;
    for (int total = 0; total < k->totals; total++) {
        ag_value v = k->fold[total];
        ag_machine_operand to =
            k->a->scalar ? k->frame.memory[v] : lane_of_total(k, bias, total, 0);
        if (k->a->scalar && p->access.at[p->code.at[v].access].shared) add_to_total(k, total, to);
        k->a->target->store(k->a, to, total);
    }
}

/* The loop over several vectors at once. If a guard fails, it leaves that vector and all later ones
 * to the next loop. */
static void emit_overlapped_loop(kernel *k, int lanes) {
    ag_assembler *a = k->a;
    const ag_target *target = a->target;
    ag_invariants hoisted = ag_hoist_invariants(a, &k->overlapped, k->totals);
    int32_t begun = target->begin_loop(a, k->overlaps * lanes);
    ag_assembled done = assemble(k, &k->overlapped, &hoisted);
    target->end_loop(a, k->overlaps * lanes, begun);
    for (int vector = 0; vector < done.jumps; vector++) {
        int32_t to_next_loop = target->jump(a);
        target->land(a, done.jump[vector]);
        target->skip(a, vector * lanes, (k->overlaps - vector) * lanes);
        done.jump[vector] = to_next_loop;
    }
    for (int vector = 0; vector < done.jumps; vector++) target->land(a, done.jump[vector]);
}

/* Returns the jump that a failed speculation takes, or -1. */
static int32_t emit_body(kernel *k, const ag_invariants *hoisted) {
    const ag_target *target = k->a->target;
    ag_assembled fast = assemble(k, &k->fast, hoisted);
    if (!fast.jumps) return -1;
    if (k->frame.source->program->speculative) return fast.jump[0];
    int32_t done = target->jump(k->a);
    target->land(k->a, fast.jump[0]);
    assemble(k, &k->careful, hoisted);
    target->land(k->a, done);
    return -1;
}

/* Whether the elements after the last whole vector go as part of a vector, and not one by one. */
static bool ends_with_part(const kernel *k) {
    return k->frame.source->length == AG_ANY_LENGTH && k->a->target->begin_part;
}

static void emit_part(kernel *k, const ag_invariants *hoisted) {
    int32_t none_left = k->a->target->begin_part(k->a);
    k->a->partial = true;
    emit_body(k, hoisted);
    k->a->partial = false;
    k->a->target->land(k->a, none_left);
}

/* One pass over the elements. Returns the jump that a failed speculation takes, or -1. */
static int32_t emit_pass(kernel *k, bool scalar, bool loops) {
    ag_assembler *a = k->a;
    const ag_target *target = a->target;
    const ag_kernel_source *source = k->frame.source;
    int lanes = scalar ? 1 : ag_lanes_of(target, source->dtype);
    a->scalar = scalar;
    int32_t bias = target->spill_bias * lanes * (int32_t)ag_dtype_size(source->dtype);
    target->bind_base(a, SPILL_POINTER, source->spills.base, (int32_t)source->spills.offset + bias);
    if (source->carries.base) {
        ag_assembled loop = ag_emit_carrying_loop(a, &k->frame, &k->fast);
        k->spill_bytes = loop.spill_bytes;
        return loop.jumps ? loop.jump[0] : -1;
    }
    begin_totals(k, bias);
    if (k->overlaps && !scalar) emit_overlapped_loop(k, lanes);
    int32_t failed = -1;
    if (!scalar || !ends_with_part(k)) {
        ag_invariants hoisted =
            loops ? ag_hoist_invariants(a, &k->fast, k->totals) : (ag_invariants){.count = 0};
        int32_t begun = loops ? target->begin_loop(a, lanes) : 0;
        failed = emit_body(k, &hoisted);
        if (loops) target->end_loop(a, lanes, begun);
        if (ends_with_part(k)) emit_part(k, &hoisted);
    }
    end_totals(k, bias);
    return failed;
}

static void emit_function(kernel *k) {
    ag_assembler *a = k->a;
    const ag_target *target = a->target;
    ag_kernel_length length = k->frame.source->length;
    bool loops = has_loops(k->frame.source);
    int64_t vectors =
        ag_max64(ag_vectors_wanted(a, &k->fast, loops), ag_vectors_wanted(a, &k->careful, loops));
    if (k->overlaps || k->frame.source->carries.base) vectors = target->vectors;
    ag_registers_used used = {k->pointers, (int)ag_min64(vectors + k->totals, target->vectors)};
    target->enter(a, used);
    target->bind_code(a, POOL_POINTER, k->pool);
    for (int pointer = FIRST_BASE_POINTER; pointer < k->pointers; pointer++)
        target->bind_base(a, pointer, k->bound[pointer], 0);
    int32_t failed = emit_pass(k, is_scalar(k->frame.source), loops);
    if (length == AG_ANY_LENGTH) emit_pass(k, true, true);
    target->leave(a, used, 0);
    if (failed < 0) return;
    target->land(a, failed);
    target->leave(a, used, 1);
}

/* A kernel on single elements has no use for wide vectors. */
static const ag_target *best_encoding(const ag_target *target, const ag_kernel_source *source) {
    const ag_program *p = source->program;
    if (!is_scalar(source) || !target->for_comparisons) return target;
    int32_t selections = 0;
    for (ag_value v = 0; v < p->code.count; v++) selections += p->code.at[v].opcode == AG_OP_SELECT;
    bool waits = source->length == AG_EACH_ELEMENT && p->code.count < SHORT_ROUND;
    return selections > (waits ? 0 : p->code.count / INSTRUCTIONS_PER_SELECTION)
               ? target->for_comparisons
               : target;
}

static bool compile(ag_assembler *a, const ag_kernel_source *source, ag_known_kernel *made) {
    ag_program *p = source->program;
    kernel k = {a, {.source = source}, .pointers = FIRST_BASE_POINTER};
    a->dtype = source->dtype;
    bool ready = source->length == AG_EACH_ELEMENT
                     ? ag_order_for_latency(p, source->carries.base, a->scratch)
                 : p->speculative ? ag_order_for_registers(p, a->scratch)
                                  : ag_place_guards(p, a->scratch);
    if (!ready) return false;
    if (!lay_out_frame(&k) || !ag_select_instructions(&k.frame, false, a->scratch, &k.fast) ||
        (!p->speculative && !ag_select_instructions(&k.frame, true, a->scratch, &k.careful)))
        return false;
    if (has_loops(source)) k.overlaps = ag_overlap_vectors(a, source, &k.fast, &k.overlapped);
    made->begin = a->code.count;
    emit_function(&k);
    made->end = a->code.count;
    made->spill_bytes = k.spill_bytes;
    return !a->failed;
}

int64_t ag_compile_kernel(ag_module *module, const ag_kernel_source *source) {
    ag_assembler *a = &module->assembler;
    assert(!source->program->speculative || source->length != AG_ANY_LENGTH);
    /* The kernels of an unrolled program have its addresses in them, so no two are the same. */
    ag_known_kernel alone = {.end = 0};
    ag_known_kernel *k = source->program->speculative ? &alone : ag_entry_of_kernel(module, source);
    const ag_target *target = a->target;
    a->target = best_encoding(target, source);
    bool done = k && (k->end || compile(a, source, k)) &&
                AG_APPEND(a->memory, module->symbols, (ag_symbol){source->entry, k->begin, k->end});
    a->target = target;
    if (module->clear_scratch) module->clear_scratch(a->scratch.owner);
    return done ? k->spill_bytes : -1;
}
