/* Unrolls an elementwise op into instructions for each of its elements. */
#include "plan/lower.h"
#include "plan/unroll/elements.h"

static ag_value unary(ag_unroller *u, ag_unary_rule rule, int order, ag_value x) {
    return ag_emit_rule(&u->b, (ag_instruction){AG_OP_UNARY, u->dtype, .rule = (uint8_t)rule,
                                                .order = (uint8_t)order, .operand = {x}});
}

/* A call costs more than its arithmetic here, so derivatives that need no call of their own are
 * written out, and every order of sin and cos comes from the one jet that gives both. */
static ag_value heavy_unary(ag_unroller *u, ag_unary_rule rule, int order, ag_value x) {
    if (rule == AG_RULE_exp || rule == AG_RULE_log || rule == AG_RULE_log1p)
        return ag_emit_derivative(&u->b, rule, order, x);
    if (rule != AG_RULE_sin && rule != AG_RULE_cos) return unary(u, rule, order, x);
    int quarters = order + (rule == AG_RULE_cos);
    ag_value y = unary(u, AG_RULE_sin, quarters % 2, x);
    return quarters & 2 ? ag_emit1(&u->b, AG_OP_NEG, y) : y;
}

/* An integer has no sign of zero, and its real stand-in is exact only up to a size. */
static ag_value as_integer(ag_unroller *u, ag_value x) {
    ag_builder *b = &u->b;
    ag_value limit = ag_unrolled_number(u, ag_largest_integer(u));
    ag_require(u, ag_emit2(b, AG_OP_LT, ag_emit1(b, AG_OP_ABS, x), limit));
    return ag_emit2(b, AG_OP_ADD, x, u->zero);
}

static ag_value cast(ag_unroller *u, ag_dtype from, ag_dtype to, ag_value x) {
    ag_builder *b = &u->b;
    if (from == to || (from == AG_I64 && to != AG_BOOL)) return x;
    if (to == AG_BOOL) return ag_emit2(b, AG_OP_NE, x, u->zero);
    if (from == AG_BOOL) return ag_emit(b, AG_OP_SELECT, x, ag_unrolled_number(u, 1), u->zero);
    if (ag_instruction_of(b, x)->opcode == AG_OP_FLOOR) return x;
    return ag_emit(b, AG_OP_SELECT, ag_emit2(b, AG_OP_LT, x, u->zero), ag_emit1(b, AG_OP_CEIL, x),
                   ag_emit1(b, AG_OP_FLOOR, x));
}

/* Bools are compared as the numbers 0 and 1. */
static void widen_bools(ag_unroller *u, const ag_vertex *v, ag_value *x) {
    bool compares = v->op->family == AG_ELEMENTWISE && v->inputs == 2;
    for (int k = 0; compares && k < v->inputs; k++)
        if (v->in[k]->type.dtype == AG_BOOL) x[k] = cast(u, AG_BOOL, u->dtype, x[k]);
}

static ag_value result(ag_unroller *u, const ag_vertex *v, int k, const ag_value *x) {
    const ag_op *op = v->op;
    ag_dtype dtype = v->out[k].type.dtype;
    if (op->family == AG_UNARY && op->heavy) return heavy_unary(u, op->rule, op->order + k, x[0]);
    ag_value y = op->opcode == AG_OP_CAST
                     ? cast(u, v->in[0]->type.dtype, dtype, x[0])
                     : ag_lower_element(&u->b, v, k, dtype == AG_I64 ? u->dtype : dtype, x);
    return dtype == AG_I64 ? as_integer(u, y) : y;
}

void ag_unroll_map(ag_unroller *u, const ag_vertex *v) {
    ag_nest nest;
    ag_nest_begin(&nest, v->domain.rank, v->domain.shape);
    int64_t dense[AG_RANK_CAPACITY] = {0};
    ag_row_major_strides(v->domain, dense);
    for (int d = 0; d < nest.rank; d++) nest.stride[d][AG_RESULT] = dense[d];
    for (int k = 0; k < v->inputs; k++) ag_nest_view(&nest, 1 + k, v->in[k]);
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, true);
    for (int k = 0; k < v->outputs; k++)
        if (v->out[k].live && !ag_begin_elements(u, &v->out[k], nest.lane_stride[AG_RESULT]))
            return;
    /* The nest goes through the result in its own order. */
    int64_t at = 0;
    do {
        ag_value x[3] = {0};
        for (int k = 0; k < v->inputs; k++) x[k] = ag_fetch(u, &nest, 1 + k, 0);
        widen_bools(u, v, x);
        for (int k = 0; k < v->outputs && ag_is_unrolling(u); k++)
            if (v->out[k].live) u->buffer[v->out[k].number].value[at] = result(u, v, k, x);
        at++;
    } while (ag_nest_next(u, &nest));
}

void ag_unroll_guard(ag_unroller *u, const ag_vertex *v) {
    ag_nest nest;
    ag_nest_begin(&nest, v->in[0]->type.rank, v->in[0]->type.shape);
    ag_nest_view(&nest, 1, v->in[0]);
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, false);
    do {
        ag_require(u, ag_fetch(u, &nest, 1, 0));
    } while (ag_nest_next(u, &nest));
}
