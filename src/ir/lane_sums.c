/* Merges sums over the lanes. The gradient by a parameter that all lanes share has such a sum for
 * each use of the parameter, so a loop of 100 steps has 100. As sum(a) + c sum(b) = sum(a + c b),
 * they can add up in a register, and be summed over the lanes once. */
#include "ir/copy.h"

/* Each merge of a sum costs work in every lane, so one with more uses is left as it is. */
#define MOST_USES 4

typedef struct {
    int32_t uses;
    bool sole;      /* nothing else needs the sum that it is made of */
    bool late;      /* it needs a result of all lanes, so the lanes cannot use it */
    ag_value terms; /* in the copy: the lanes that it is the sum of, or AG_NO_VALUE */
} node;

static bool is_lane_sum(const ag_instruction *in) {
    return in->opcode == AG_OP_REDUCE_ROWS && in->rule == AG_SUM;
}

/* A merge makes a new sum, so it has to make an old one needless. */
static bool merges(const ag_instruction *in, const node *of) {
    const node *a = &of[in->operand[0]], *b = &of[in->operand[1]];
    return (in->opcode == AG_OP_ADD || in->opcode == AG_OP_SUB) && a->terms != AG_NO_VALUE &&
           b->terms != AG_NO_VALUE && (a->sole || b->sole);
}

/* A product is a chain, so that the guards find a lane of 0 times an infinite factor. */
static ag_value terms_of(ag_copier *c, const ag_instruction *in, const node *of) {
    const ag_value *x = in->operand;
    if (is_lane_sum(in)) return c->copy[x[0]];
    if (merges(in, of)) return ag_emit2(&c->b, in->opcode, of[x[0]].terms, of[x[1]].terms);
    if (in->opcode == AG_OP_NEG && of[x[0]].terms != AG_NO_VALUE)
        return ag_emit1(&c->b, AG_OP_NEG, of[x[0]].terms);
    bool multiplies = in->opcode == AG_OP_MUL || in->opcode == AG_OP_CHAIN;
    for (int k = 0; multiplies && in->extent == AG_UNIFORM && k < 2; k++)
        if (of[x[k]].terms != AG_NO_VALUE && !of[x[!k]].late)
            return ag_emit2(&c->b, AG_OP_CHAIN, c->copy[x[!k]], of[x[k]].terms);
    return AG_NO_VALUE;
}

const ag_program *ag_merge_lane_sums(const ag_program *p, ag_bump_allocator memory) {
    int32_t sums = 0;
    for (ag_value v = 0; v < p->code.count; v++) sums += is_lane_sum(&p->code.at[v]);
    if (sums < 2) return p;
    ag_copier c;
    node *of = ag_allocate_zeroed(memory, p->code.count, sizeof *of);
    if (!of || !ag_begin_copy(&c, p, memory)) return NULL;
    for (ag_value v = 0; v < p->code.count; v++) {
        ag_operands x = ag_operands_of(p, v);
        of[v].late = is_lane_sum(&p->code.at[v]) || p->code.at[v].opcode == AG_OP_LANE;
        for (int k = 0; k < x.count; k++) of[x.at[k]].uses++, of[v].late |= of[x.at[k]].late;
    }
    for (ag_value v = 0; v < p->code.count && !c.b.failed; v++) {
        const ag_instruction *in = &p->code.at[v];
        of[v].terms = in->guarded ? AG_NO_VALUE : terms_of(&c, in, of);
        of[v].sole = of[v].uses == 1 && of[v].terms != AG_NO_VALUE &&
                     (is_lane_sum(in) || of[in->operand[0]].sole || of[in->operand[1]].sole);
        if (of[v].terms != AG_NO_VALUE && merges(in, of))
            c.copy[v] =
                ag_emit_raw(&c.b, (ag_instruction){AG_OP_REDUCE_ROWS, in->dtype, AG_UNIFORM,
                                                   .rule = AG_SUM, .operand = {of[v].terms}});
        else
            ag_copy_instruction(&c, v);
        if (of[v].uses > MOST_USES) of[v].terms = AG_NO_VALUE;
    }
    if (c.b.failed || !ag_drop_dead_code(&c.b.program, memory)) return NULL;
    return ag_allocate_copy(memory, &c.b.program, sizeof c.b.program);
}
