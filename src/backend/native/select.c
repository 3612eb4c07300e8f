/* Instruction selection: from a kernel's primitives to machine instructions. A product that only
 * one sum uses is fused with it, and rounds once. */
#include "backend/native/machine_code.h"

/* A guard adds to one of several sums in turn, so that they do not wait for each other. */
#define GUARD_SUMS 2
#define NONE (-1)

typedef struct {
    const ag_kernel_frame *frame;
    const ag_program *p;
    ag_bump_allocator memory;
    ag_machine_code *code;
    bool careful, failed;
    int32_t *uses;     /* of each value; 0 once it is known to be fused */
    int32_t *selected; /* each value's virtual register */
    int32_t zero, sign, magnitude, guard_sum[GUARD_SUMS];
    int guards, totals;
} selector;

static int32_t add(selector *s, ag_machine_instruction in) {
    s->failed = s->failed || !AG_APPEND(s->memory, *s->code, in);
    return s->failed ? 0 : s->code->count - 1;
}

static int32_t named(selector *s, ag_machine_operand memory) {
    return add(s, (ag_machine_instruction){AG_NAME_MEMORY, .memory = memory});
}

static int32_t compute(selector *s, ag_machine_op op, int32_t x, int32_t y, int32_t z) {
    int operands = y == NONE ? 1 : z == NONE ? 2 : 3;
    return add(s,
               (ag_machine_instruction){AG_COMPUTE_REGISTER, op, operands, .operand = {x, y, z}});
}

static int32_t binary(selector *s, ag_machine_op op, int32_t x, int32_t y) {
    return compute(s, op, x, y, NONE);
}

static bool is_product(const ag_instruction *in) {
    return in->opcode == AG_OP_MUL || ag_is_careful_product(in);
}

/* A factor of a product. In an exact chain, a zero makes the other factor a zero of the same sign,
 * so the result is the plain product wherever that is not NaN. */
static int32_t factor(selector *s, const ag_instruction *product, int k) {
    int32_t own = s->selected[product->operand[k]], other = s->selected[product->operand[!k]];
    bool yields = product->opcode == AG_OP_CHAIN || (product->opcode == AG_OP_CARRY && k == 1);
    if (!yields || !s->careful) return own;
    int32_t kept = binary(s, AG_MACHINE_OR, binary(s, AG_MACHINE_NE, other, s->zero), s->sign);
    return binary(s, AG_MACHINE_AND, own, kept);
}

static int32_t sum(selector *s, const ag_instruction *in) {
    bool adds = in->opcode == AG_OP_ADD;
    for (int k = 0; k < 2; k++) {
        if (s->uses[in->operand[k]]) continue;
        const ag_instruction *product = &s->p->code.at[in->operand[k]];
        int32_t x = factor(s, product, 0), y = factor(s, product, 1);
        ag_machine_op op = adds ? AG_MACHINE_FMADD : k ? AG_MACHINE_FNMADD : AG_MACHINE_FMSUB;
        return compute(s, op, x, y, s->selected[in->operand[!k]]);
    }
    return binary(s, adds ? AG_MACHINE_ADD : AG_MACHINE_SUB, s->selected[in->operand[0]],
                  s->selected[in->operand[1]]);
}

static bool is_plain_zero(const ag_program *p, ag_value v) {
    return p->code.at[v].opcode == AG_OP_CONSTANT && !ag_lane_bits(p, &p->code.at[v]);
}

static int32_t lane_of(selector *s, ag_value v, int32_t x) {
    ag_machine_operand at = s->frame->memory[v];
    add(s,
        (ag_machine_instruction){AG_STORE_REGISTER, .operands = 1, .operand = {x}, .memory = at});
    at.splat = true;
    at.offset += s->p->code.at[v].lane * (int32_t)ag_dtype_size(s->frame->source->dtype);
    return named(s, at);
}

static int32_t value_of(selector *s, ag_value v) {
    static const ag_machine_op same[] = {[AG_OP_DIV] = AG_MACHINE_DIV,
                                         [AG_OP_SQRT] = AG_MACHINE_SQRT,
                                         [AG_OP_FLOOR] = AG_MACHINE_FLOOR,
                                         [AG_OP_CEIL] = AG_MACHINE_CEIL,
                                         [AG_OP_ROUND] = AG_MACHINE_ROUND,
                                         [AG_OP_EQ] = AG_MACHINE_EQ,
                                         [AG_OP_NE] = AG_MACHINE_NE,
                                         [AG_OP_LT] = AG_MACHINE_LT,
                                         [AG_OP_LE] = AG_MACHINE_LE,
                                         [AG_OP_AND] = AG_MACHINE_AND,
                                         [AG_OP_OR] = AG_MACHINE_OR,
                                         [AG_OP_FUSED] = AG_MACHINE_FMADD,
                                         [AG_OP_AT_MOST] = AG_MACHINE_AT_MOST,
                                         [AG_OP_AT_LEAST] = AG_MACHINE_AT_LEAST,
                                         [AG_OP_BIT_AND] = AG_MACHINE_AND,
                                         [AG_OP_BIT_OR] = AG_MACHINE_OR,
                                         [AG_OP_BIT_XOR] = AG_MACHINE_XOR,
                                         [AG_OP_BIT_ADD] = AG_MACHINE_ADD_BITS,
                                         [AG_OP_BIT_SUB] = AG_MACHINE_SUB_BITS,
                                         [AG_OP_SHIFT_LEFT] = AG_MACHINE_SHIFT_LEFT,
                                         [AG_OP_SHIFT_RIGHT] = AG_MACHINE_SHIFT_RIGHT};
    const ag_instruction *in = &s->p->code.at[v];
    int32_t x[3] = {NONE, NONE, NONE};
    for (int k = 0; k < ag_info_of(in)->operands; k++) x[k] = s->selected[in->operand[k]];
    switch (in->opcode) {
    case AG_OP_CONSTANT:
    case AG_OP_LOAD: return named(s, s->frame->memory[v]);
    case AG_OP_ADD:
    case AG_OP_SUB: return sum(s, in);
    case AG_OP_MUL:
    case AG_OP_CARRY:
    case AG_OP_CHAIN:
        x[0] = factor(s, in, 0);
        return binary(s, AG_MACHINE_MUL, x[0], factor(s, in, 1));
    case AG_OP_LANE: return lane_of(s, v, x[0]);
    case AG_OP_NEG: return binary(s, AG_MACHINE_XOR, x[0], s->sign);
    case AG_OP_ABS: return binary(s, AG_MACHINE_AND, x[0], s->magnitude);
    case AG_OP_SHIFT_LEFT:
    case AG_OP_SHIFT_RIGHT:
        return add(s, (ag_machine_instruction){AG_COMPUTE_REGISTER, same[in->opcode], 1,
                                               .shift = in->rule, .operand = {x[0]}});
    case AG_OP_SELECT:
        if (is_plain_zero(s->p, in->operand[2])) return binary(s, AG_MACHINE_AND, x[0], x[1]);
        return compute(s, AG_MACHINE_SELECT, x[0], x[1], x[2]);
    default: return compute(s, same[in->opcode], x[0], x[1], x[2]);
    }
}

static void sink(selector *s, ag_value v) {
    bool folds = s->p->code.at[v].opcode == AG_OP_FOLD;
    add(s, (ag_machine_instruction){folds ? AG_ADD_TO_TOTAL : AG_STORE_REGISTER, .operands = 1,
                                    .total = folds ? s->totals++ : 0,
                                    .operand = {s->selected[s->p->code.at[v].operand[0]]},
                                    .memory = s->frame->memory[v]});
}

static void guard(selector *s, int32_t x) {
    int32_t *total = &s->guard_sum[s->guards % GUARD_SUMS];
    *total = s->guards++ < GUARD_SUMS ? x : binary(s, AG_MACHINE_ADD, *total, x);
}

/* A sum is finite only if all its terms are. Less itself, an infinite one is NaN too. */
static void jump_if_a_guard_fails(selector *s) {
    if (!s->guards) return;
    int32_t total = s->guard_sum[0];
    for (int k = 1; k < GUARD_SUMS && k < s->guards; k++)
        total = binary(s, AG_MACHINE_ADD, total, s->guard_sum[k]);
    if (s->p->speculative) total = binary(s, AG_MACHINE_SUB, total, total);
    add(s, (ag_machine_instruction){AG_JUMP_IF_NAN, .operands = 1, .operand = {total}});
}

/* Of two products, a sum takes the later one, for which it would have to wait longer. */
static void choose_fusions(selector *s) {
    const ag_program *p = s->p;
    for (const ag_instruction *in = p->code.at; in < p->code.at + p->code.count; in++)
        for (int k = 0; k < ag_info_of(in)->operands; k++) s->uses[in->operand[k]]++;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        s->uses[v] += in->guarded;
        if (in->opcode != AG_OP_ADD && in->opcode != AG_OP_SUB) continue;
        ag_value fused = AG_NO_VALUE;
        for (int k = 0; k < 2; k++) {
            ag_value x = in->operand[k];
            if (s->uses[x] == 1 && is_product(&p->code.at[x]) && x > fused) fused = x;
        }
        if (fused != AG_NO_VALUE) s->uses[fused] = 0;
    }
}

bool ag_select_instructions(const ag_kernel_frame *frame, bool careful, ag_bump_allocator memory,
                            ag_machine_code *code) {
    const ag_program *p = frame->source->program;
    selector s = {frame, p, memory, code, careful, .failed = false};
    code->count = 0;
    s.uses = ag_allocate_zeroed(memory, p->code.count, 2 * sizeof *s.uses);
    if (!s.uses) return false;
    s.selected = s.uses + p->code.count;
    s.zero = named(&s, frame->zero);
    s.sign = named(&s, frame->sign);
    s.magnitude = named(&s, frame->magnitude);
    choose_fusions(&s);
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (in->opcode == AG_OP_STORE && p->speculative) sink(&s, v);
        if (!s.uses[v] || ag_info_of(in)->kind == AG_KIND_SINK) continue;
        s.selected[v] = value_of(&s, v);
        if (in->guarded && !careful) guard(&s, s.selected[v]);
    }
    jump_if_a_guard_fails(&s);
    for (ag_value v = 0; v < p->code.count && !p->speculative; v++)
        if (ag_info_of(&p->code.at[v])->kind == AG_KIND_SINK) sink(&s, v);
    return !s.failed;
}
