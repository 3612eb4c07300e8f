/* Products and multiples wait as terms until a sum takes them up, and then all run as one kernel.
 * Only signs and doublings move across a product, which changes no result in the normal range. */
#include "kernels/terms.h"

#include "ops/elementwise.h"
#include "plan/lowering.h"

#include <math.h>

/* Keeps a scale far from overflow, in either type. */
#define LARGEST_SCALE 0x1p30

static int factors(ag_term term) { return term.factor[1] == AG_NO_VALUE ? 1 : 2; }

static bool is_doubling(double scale) {
    int exponent;
    return fabs(frexp(scale, &exponent)) == 0.5 && exponent >= 1 && exponent <= 8;
}

/* A value that points at a copy of `bytes` of data in the plan. */
static int emit_constant(ag_lowering *l, const ag_vertex *v, const void *data, size_t bytes) {
    void *copy = ag_arena_take(l->graph->ctx, l->arena, bytes);
    ag_instruction *in = ag_emit(l, AG_READ, v->out->type.dtype, v->per_row);
    if (copy) in->memory = ag_fixed_address(__builtin_memcpy(copy, data, bytes));
    return ag_give(l, in);
}

static int emit_terms(ag_lowering *l, const ag_vertex *v, ag_term_form form, ag_term a, ag_term b) {
    ag_term_weights weights = {{a.scale, b.scale}, {a.chain, b.chain}};
    int x[] = {a.factor[0], a.factor[1], b.factor[0], b.factor[1],
               emit_constant(l, v, &weights, sizeof weights)};
    return ag_emit_kernel(l, v, ag_terms_kernel(form, v->out->type.dtype), x, 5);
}

static int emit_binary(ag_lowering *l, const ag_vertex *v, ag_binary_rule rule, int a, int b) {
    return ag_emit_kernel(l, v, ag_binary_kernel(rule, v->out->type.dtype), (int[]){a, b}, 2);
}

int ag_term_value(ag_lowering *l, const ag_vertex *v, ag_term term) {
    if (factors(term) == 2 && term.scale == 1 && !term.chain)
        return emit_binary(l, v, AG_RULE_mul, term.factor[0], term.factor[1]);
    if (factors(term) == 2) return emit_terms(l, v, AG_TERMS_2_0, term, ag_plain_term(AG_NO_VALUE));
    if (term.scale == 1) return term.factor[0];
    float single = (float)term.scale;
    int scale = v->out->type.dtype == AG_F32 ? emit_constant(l, v, &single, sizeof single)
                                             : emit_constant(l, v, &term.scale, sizeof term.scale);
    return emit_binary(l, v, AG_RULE_mul, scale, term.factor[0]);
}

int ag_sum_of_terms(ag_lowering *l, const ag_vertex *v, ag_term a, ag_term b) {
    if (factors(a) < factors(b) || (factors(a) == 1 && a.scale != 1 && b.scale == 1))
        return ag_sum_of_terms(l, v, b, a);
    if (factors(a) == 2)
        return emit_terms(l, v, factors(b) == 2 ? AG_TERMS_2_2 : AG_TERMS_2_1, a, b);
    if (a.scale != 1 || fabs(b.scale) != 1) return emit_terms(l, v, AG_TERMS_1_1, a, b);
    return emit_binary(l, v, b.scale == 1 ? AG_RULE_add : AG_RULE_sub, a.factor[0], b.factor[0]);
}

static ag_term multiple(ag_lowering *l, const ag_vertex *v, int k, double number) {
    ag_term term = ag_operand_term(l, v, k);
    bool exact = fabs(number) == 1 || fabs(term.scale) == 1 ||
                 ((is_doubling(number) || is_doubling(term.scale)) &&
                  fabs(number * term.scale) < LARGEST_SCALE);
    if (!exact) term = ag_plain_term(ag_operand(l, v, k));
    term.scale *= number;
    return term;
}

static ag_term product(ag_lowering *l, const ag_vertex *v) {
    ag_term result = {1, {0}, v->op == &ag_binary_ops[AG_RULE_chain]};
    for (int k = 0; k < 2; k++) {
        ag_term x = ag_operand_term(l, v, k % v->inputs);
        if (factors(x) == 2 || !is_doubling(x.scale))
            x = ag_plain_term(ag_operand(l, v, k % v->inputs));
        result.scale *= x.scale;
        result.factor[k] = x.factor[0];
    }
    return result;
}

bool ag_lower_arithmetic(ag_lowering *l, const ag_vertex *v, ag_term *result) {
    const ag_op *op = v->op;
    if (!ag_is_real_float(v->out->type.dtype)) return false;
    bool adds = op == &ag_binary_ops[AG_RULE_add], multiplies = op == &ag_binary_ops[AG_RULE_mul];
    if (op == &ag_unary_ops[AG_RULE_neg][0]) {
        *result = multiple(l, v, 0, -1);
    } else if (multiplies && isfinite(ag_number_in(v->in[0]))) {
        *result = multiple(l, v, 1, ag_number_in(v->in[0]));
    } else if (multiplies || op == &ag_binary_ops[AG_RULE_chain] ||
               op == &ag_unary_ops[AG_RULE_square][0]) {
        *result = product(l, v);
    } else if (adds || op == &ag_binary_ops[AG_RULE_sub]) {
        ag_term a = ag_operand_term(l, v, 0);
        *result = ag_plain_term(ag_sum_of_terms(l, v, a, multiple(l, v, 1, adds ? 1 : -1)));
    } else {
        return false;
    }
    return true;
}
