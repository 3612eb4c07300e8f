/* The patterns that whole families of ops share. */
#include "core/view.h"
#include "ops/elementwise.h"
#include "ops/patterns.h"

static bool is_binary(const ag_op *op, ag_binary_rule rule) { return op == &ag_binary_ops[rule]; }

static bool multiplies(const ag_op *op) {
    return is_binary(op, AG_RULE_mul) || is_binary(op, AG_RULE_chain) ||
           is_binary(op, AG_RULE_carry);
}

static void elementwise_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_op *op = step->op;
    bool keeps_zero = op->push == ag_linear_push || op == &ag_unary_ops[AG_RULE_neg][0] ||
                      is_binary(op, AG_RULE_add) || is_binary(op, AG_RULE_sub) || multiplies(op);
    ag_set *out = trace->out[0];
    int64_t n = ag_elements(step->type[0]);
    for (int64_t i = 0; i < n; i++) out[i] = ag_max64(trace->in[0][i], !keeps_zero);
    for (int k = 1; k < step->in.count; k++)
        for (int64_t i = 0; i < n; i++) out[i] = ag_union(trace, out[i], trace->in[k][i]);
    int factors = multiplies(op) ? 2 : is_binary(op, AG_RULE_div);
    for (int k = 0; k < factors; k++) {
        /* A single number is a setting that may be zero for now, and not a mask. */
        if (!step->in.at[k]->level && step->in.at[k]->rank == 0) continue;
        for (int64_t i = 0; i < n; i++)
            if (trace->in[k][i] == AG_ALWAYS_ZERO) out[i] = AG_ALWAYS_ZERO;
    }
}

/* Adds each set of `from` to its place in `to`, which has these strides over the same shape. */
static const ag_set *add_strided(ag_dependence *trace, const ag_set *from, ag_ints shape,
                                 const int64_t *stride, ag_set *to) {
    if (shape.count == 0) {
        *to = ag_union(trace, *to, *from);
        return from + 1;
    }
    if (shape.count == 1 && stride[0] == 0) {
        ag_include(trace, *to);
        for (int64_t i = 0; i < shape.at[0]; i++) ag_include(trace, *from++);
        *to = ag_united(trace);
    } else if (shape.count == 1) {
        for (int64_t i = 0; i < shape.at[0]; i++, to += stride[0])
            *to = ag_union(trace, *to, *from++);
    } else {
        for (int64_t i = 0; i < shape.at[0]; i++, to += stride[0])
            from =
                add_strided(trace, from, (ag_ints){shape.at + 1, shape.count - 1}, stride + 1, to);
    }
    return from;
}

void ag_reduction_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_tensor *x = step->in.at[0];
    int64_t stride[AG_RANK_CAPACITY] = {0}, count = 1;
    for (int d = x->rank - 1; d >= 0; d--)
        if (!ag_reduces((uint32_t)step->attr.at[0], x->rank, d))
            stride[d] = count, count *= x->shape[d];
    for (int64_t i = 0; step->op->rule != AG_SUM && i < count; i++)
        trace->out[0][i] = AG_INDEPENDENT;
    add_strided(trace, trace->in[0], ag_shape_of(x), stride, trace->out[0]);
}

static void assembly_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    int64_t whole[AG_RANK_CAPACITY] = {0}, stride[AG_RANK_CAPACITY] = {0};
    int rank = step->type->rank;
    ag_row_major_strides(step->type[0], whole);
    for (int k = 0; k < step->in.count; k++) {
        const ag_tensor *part = step->in.at[k];
        int64_t offset =
            ag_map_strides(ag_assembly_map(step->attr, rank, k), rank, whole, part->type, stride);
        add_strided(trace, trace->in[k], ag_shape_of(part), stride, trace->out[0] + offset);
    }
}

void ag_dense_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    for (int k = 0; k < step->in.count; k++)
        for (int64_t i = 0; i < step->in.at[k]->count; i++) ag_include(trace, trace->in[k][i]);
    ag_set all = ag_not_zero(ag_united(trace));
    for (int k = 0; k < step->outputs; k++)
        for (int64_t i = 0, n = ag_elements(step->type[k]); i < n; i++) trace->out[k][i] = all;
}

ag_pattern_hook *ag_pattern_hook_of(const ag_op *op) {
    return op->pattern                  ? op->pattern
           : ag_is_elementwise(op)      ? elementwise_pattern
           : op->family == AG_REDUCTION ? ag_reduction_pattern
           : op->family == AG_ASSEMBLY  ? assembly_pattern
                                        : NULL;
}
