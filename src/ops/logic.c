/* Comparisons, selection and the ops made of them. */
#include "ops/logic.h"

#include "ops/elementwise.h"
#include "ops/patterns.h"

static ag_kernel *comparison_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)to;
    return ag_comparison_kernel(op->rule, from);
}

#define OPCODE_eq .opcode = AG_OP_EQ
#define OPCODE_ne .opcode = AG_OP_NE
#define OPCODE_lt .opcode = AG_OP_LT
#define OPCODE_le .opcode = AG_OP_LE
#define OPCODE_gt OPCODE_lt, .mirrored = true
#define OPCODE_ge OPCODE_le, .mirrored = true
#define OP(text, ...)                                                                              \
    {.name = #text,                                                                                \
     .family = AG_ELEMENTWISE,                                                                     \
     .rule = AG_RULE_##text,                                                                       \
     OPCODE_##text,                                                                                \
     .kernel = comparison_kernel,                                                                  \
     .batch = ag_batch_elementwise},
const ag_op ag_comparison_ops[] = {AG_COMPARISON_OPS(OP)};

static ag_tensor *compare(ag_comparison comparison, ag_tensor *a, ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    const ag_op *op = &ag_comparison_ops[comparison];
    ag_mapping m;
    ag_list operands = AG_LIST(a, b);
    if (!ag_mapping_begin(&m, op->name, operands)) return NULL;
    ag_dtype dtype = ag_promoted(operands);
    if (!ag_comparison_kernel(comparison, dtype)) {
        if (!ag_check_real(op->name, operands)) return NULL;
        dtype = AG_I64;
    }
    ag_mapping_convert(&m, 0, dtype);
    return ag_mapping_apply(&m, op, AG_BOOL);
}

#define DEFINE(name, ...)                                                                          \
    ag_tensor *(ag_##name)(ag_tensor * a, ag_tensor * b) { return compare(AG_RULE_##name, a, b); }
AG_COMPARISON_OPS(DEFINE)

static ag_kernel *where_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)op, (void)to;
    return ag_where_kernel(from);
}

static unsigned reads_condition(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_INPUT_BIT(0);
}

static void pull_where(const ag_pull *p, ag_tensor **gradient) {
    ag_tensor *condition = p->step.in.at[0], *cotangent = p->cotangent[0];
    if (p->wanted[1]) gradient[1] = ag_sum_to(ag_where(condition, cotangent, 0), p->in_type[1]);
    if (p->wanted[2]) gradient[2] = ag_sum_to(ag_where(condition, 0, cotangent), p->in_type[2]);
}

const ag_op ag_where_op = {.name = "where",
                           .family = AG_ELEMENTWISE,
                           .opcode = AG_OP_SELECT,
                           .kernel = where_kernel,
                           .push = ag_linear_push,
                           .pull = pull_where,
                           .pattern = ag_where_pattern,
                           .reads = reads_condition,
                           .batch = ag_batch_elementwise};

static ag_tensor *choose(const char *name, ag_list operands) {
    AG_HOLD_FOR_OP(operands.at[0]);
    ag_mapping m;
    if (!ag_mapping_begin(&m, name, operands)) return NULL;
    ag_dtype dtype = ag_promoted((ag_list){operands.at + 1, 2});
    m.in[0] = ag_convert(m.in[0], AG_BOOL);
    ag_mapping_convert(&m, 1, dtype);
    return ag_mapping_apply(&m, &ag_where_op, dtype);
}

ag_tensor *(ag_where)(ag_tensor *condition, ag_tensor *a, ag_tensor *b) {
    return choose("where", AG_LIST(condition, a, b));
}

ag_tensor *ag_masked_fill(ag_tensor *x, ag_tensor *mask, double value) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("masked_fill", AG_LIST(x, mask));
    if (!ctx) return NULL;
    return ag_blame("masked_fill", AG_LIST(x, mask), ag_where(mask, value, x));
}

/* On bools, mul is "and" and add is "or". */
static ag_tensor *connect(const char *name, ag_binary_rule rule, ag_list operands) {
    AG_HOLD_FOR_OP(operands.at[0]);
    ag_mapping m;
    if (!ag_mapping_begin(&m, name, operands)) return NULL;
    ag_mapping_convert(&m, 0, AG_BOOL);
    return ag_mapping_apply(&m, &ag_binary_ops[rule], AG_BOOL);
}

ag_tensor *(ag_logical_and)(ag_tensor *a, ag_tensor *b) {
    return connect("logical_and", AG_RULE_mul, AG_LIST(a, b));
}

ag_tensor *(ag_logical_or)(ag_tensor *a, ag_tensor *b) {
    return connect("logical_or", AG_RULE_add, AG_LIST(a, b));
}

ag_tensor *ag_logical_not(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    return ag_eq(x, ag_scalar_like(x, 0));
}
