/* Shortens a step whose next state is affine in the last, as that of every backward pass is.
 *
 * Such a step may be a long chain, for which each round of the loop has to wait. It equals
 * s' = A s + c, where A and c do not depend on the state, and so are computed for all steps at
 * once. The loop is then left with one small product. The chain itself stays for the step's other
 * results, and runs after the loop, in lanes too. */
#include "backend/native/recurrence_parts.h"
#include "ir/build.h"

#define MOST_STATES 8
/* In cycles: an instruction on a chain, and one of many on vectors. */
#define CHAIN_CYCLES 3.0
#define VECTOR_CYCLES 0.5
#define LEAST_GAIN 1.5

/* A factor for each state, then a constant term. AG_NO_VALUE stands for 0. */
typedef struct {
    ag_value term[MOST_STATES + 1];
} affine;

typedef struct {
    const ag_program *p;
    const ag_step_note *note;
    ag_builder b;
    ag_value *copy;
    affine *form;   /* of each value between the state and the next */
    int32_t *links; /* of each value: its uses on the chain */
    ag_value state[MOST_STATES];
    int states;
} rewriter;

static bool is_on_chain(const ag_step_note *note) { return note->on_state && note->feeds_state; }

static bool is_affine(const ag_instruction *in, const ag_step_note *note) {
    bool first = note[in->operand[0]].on_state, second = note[in->operand[1]].on_state;
    if (in->opcode == AG_OP_MUL || ag_is_careful_product(in)) return first != second;
    if (in->opcode == AG_OP_DIV) return !second;
    if (in->opcode == AG_OP_SELECT) return !first;
    return in->opcode == AG_OP_ADD || in->opcode == AG_OP_SUB || in->opcode == AG_OP_NEG;
}

/* Whether the step is affine, and would gain. `depth` is room for a number for each value. */
static bool gains(const ag_recurrence_source *source, const ag_step_note *note, int vector_lanes,
                  int32_t *depth) {
    const ag_program *p = source->step;
    int64_t states = 0, instructions = 0, longest = 0;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        depth[v] = 0;
        states += note[v].role == AG_READS_STATE;
        if (note[v].role != AG_STEP_ARITHMETIC || !is_on_chain(&note[v])) continue;
        if (!is_affine(in, note)) return false;
        for (int k = 0; k < ag_info_of(in)->operands; k++)
            depth[v] = (int32_t)ag_max64(depth[v], depth[in->operand[k]] + 1);
        longest = ag_max64(longest, depth[v]);
        instructions++;
    }
    double steps = (double)ag_min64(source->most_steps, 1 << 20);
    double vectors_per_step = (double)ag_ceil_div((int64_t)steps, vector_lanes) / steps;
    double cycles = CHAIN_CYCLES * (double)(states + 2) +
                    VECTOR_CYCLES * vectors_per_step * (double)(instructions * (states + 2));
    return states <= MOST_STATES && LEAST_GAIN * cycles < CHAIN_CYCLES * (double)longest;
}

static ag_value term_of(const rewriter *r, ag_value x, int k) {
    if (r->note[x].on_state) return r->form[x].term[k];
    return k == MOST_STATES ? r->copy[x] : AG_NO_VALUE;
}

/* Term k of an affine instruction. */
static ag_value next_term(rewriter *r, const ag_instruction *in, int k) {
    ag_builder *b = &r->b;
    const ag_value *x = in->operand;
    ag_value first = term_of(r, x[0], k), zero = ag_emit_number(b, in->dtype, 0);
    if (in->opcode == AG_OP_NEG)
        return first == AG_NO_VALUE ? first : ag_emit1(b, AG_OP_NEG, first);
    ag_value second = term_of(r, x[1], k);
    if (in->opcode == AG_OP_SELECT) {
        ag_value third = term_of(r, x[2], k);
        return second == third
                   ? second
                   : ag_emit(b, AG_OP_SELECT, r->copy[x[0]], second == AG_NO_VALUE ? zero : second,
                             third == AG_NO_VALUE ? zero : third);
    }
    if (in->opcode == AG_OP_ADD || in->opcode == AG_OP_SUB) {
        if (second == AG_NO_VALUE) return first;
        return ag_emit2(b, in->opcode, first == AG_NO_VALUE ? zero : first, second);
    }
    bool is_first = r->note[x[0]].on_state;
    ag_value varying = is_first ? first : second;
    if (varying == AG_NO_VALUE) return varying;
    return ag_emit2(b, in->opcode == AG_OP_DIV ? AG_OP_DIV : AG_OP_MUL, varying,
                    r->copy[x[is_first]]);
}

/* A factor may overflow where the chain would not, so the result has a guard. */
static ag_value evaluated(rewriter *r, const affine *form, ag_dtype dtype) {
    ag_value sum = form->term[MOST_STATES];
    if (sum == AG_NO_VALUE) sum = ag_emit_number(&r->b, dtype, 0);
    for (int k = 0; k < r->states; k++)
        if (form->term[k] != AG_NO_VALUE)
            sum = ag_emit2(&r->b, AG_OP_ADD, sum,
                           ag_emit2(&r->b, AG_OP_MUL, form->term[k], r->state[k]));
    ag_guard(&r->b, sum);
    return sum;
}

/* A step that first adds something to a state, as the cotangent of an output, is affine in that
 * sum. Taking the sum for the state saves carrying a constant term along the chain. */
static bool replaces_state(rewriter *r, ag_value v) {
    const ag_instruction *in = &r->p->code.at[v];
    if (in->opcode != AG_OP_ADD) return false;
    bool is_second = r->note[in->operand[1]].on_state;
    ag_value x = in->operand[is_second];
    if (r->links[x] != 1 || r->note[in->operand[!is_second]].on_state) return false;
    for (int k = 0; k < r->states; k++)
        if (r->state[k] == r->copy[x] && r->note[x].role == AG_READS_STATE) {
            r->state[k] = r->copy[v];
            r->form[v] = r->form[x];
            return true;
        }
    return false;
}

static void rewrite(rewriter *r, ag_value v) {
    const ag_instruction *old = &r->p->code.at[v];
    ag_step_role role = r->note[v].role;
    ag_instruction in = *old;
    in.guarded = false;
    for (int k = 0; k < ag_info_of(old)->operands; k++) in.operand[k] = r->copy[old->operand[k]];
    if (role == AG_WRITES_STATE && r->note[v].on_state)
        in.operand[0] = evaluated(r, &r->form[old->operand[0]], in.dtype);
    r->copy[v] = role == AG_STEP_CONSTANT
                     ? ag_emit_element(&r->b, in.dtype, r->p->number.at[in.number].bytes)
                 : role == AG_STEP_ARITHMETIC
                     ? ag_emit_raw(&r->b, in)
                     : ag_emit_access(&r->b, in, &r->p->access.at[in.access]);
    if (old->guarded) ag_guard(&r->b, r->copy[v]);
    bool is_link = role == AG_STEP_ARITHMETIC && is_on_chain(&r->note[v]);
    if (is_link && replaces_state(r, v)) return;
    for (int k = 0; k <= MOST_STATES; k++)
        r->form[v].term[k] = is_link ? next_term(r, old, k) : AG_NO_VALUE;
    if (role != AG_READS_STATE) return;
    r->form[v].term[r->states] = ag_emit_number(&r->b, in.dtype, 1);
    r->state[r->states++] = r->copy[v];
}

const ag_program *ag_shorten_affine_step(const ag_recurrence_source *source,
                                         const ag_step_note *note, int vector_lanes,
                                         ag_bump_allocator memory) {
    const ag_program *p = source->step;
    /* A factor such as 1 + h a is rounded alike in each step, which only f64 can afford. */
    if (p->shape[0] > 1 || source->stops || source->dtype != AG_F64) return p;
    rewriter r = {p, note, .copy = ag_allocate(memory, p->code.count, sizeof *r.copy)};
    if (!r.copy) return NULL;
    if (!gains(source, note, vector_lanes, r.copy)) return p;
    r.form = ag_allocate(memory, p->code.count, sizeof *r.form);
    r.links = ag_allocate_zeroed(memory, p->code.count, sizeof *r.links);
    if (!r.form || !r.links || !ag_builder_begin(&r.b, memory, 1, p->shape)) return NULL;
    r.b.program.speculative = r.b.any_zero = true;
    for (ag_value v = 0; v < p->code.count; v++)
        for (int k = 0; k < ag_info_of(&p->code.at[v])->operands; k++)
            r.links[p->code.at[v].operand[k]] += is_on_chain(&note[v]);
    for (ag_value v = 0; v < p->code.count; v++) rewrite(&r, v);
    if (r.b.failed || !ag_drop_dead_code(&r.b.program, memory)) return NULL;
    return ag_allocate_copy(memory, &r.b.program, sizeof r.b.program);
}
