/* Rewrites reductions into simpler forms that give the same result. */
#include "ops/elementwise.h"
#include "ops/reduce_ops.h"
#include "plan/rewrite/pass.h"

/* Loops reduce only real numbers. */
static const ag_ref *sum_by_parts(ag_graph *graph, const ag_ref *z, uint32_t mask, ag_type type) {
    ag_dtype real = ag_real_dtype(type.dtype);
    const ag_op *part_op[] = {&ag_real_op, &ag_imag_op};
    const ag_ref *sum[2];
    for (int k = 0; k < 2; k++) {
        const ag_ref *part = ag_graph_map(graph, part_op[k], &z, 1, ag_retyped(z->type, real));
        sum[k] = ag_graph_reduce(graph, AG_SUM, part, mask, ag_retyped(type, real));
    }
    return ag_graph_map(graph, &ag_complex_op, sum, 2, type);
}

const ag_ref *ag_graph_reduce(ag_graph *graph, ag_reduction how, const ag_ref *x, uint32_t mask,
                              ag_type type) {
    if (!x) return NULL;
    /* 0 - sum, since a negation would make a sum of -0. */
    if (how == AG_SUM && ag_negated(x))
        return ag_graph_binary(graph, AG_RULE_sub, ag_graph_number(graph, type, 0),
                               ag_graph_reduce(graph, how, ag_negated(x), mask, type), type);
    if (ag_is_complex(type.dtype)) return sum_by_parts(graph, x, mask, type);
    ag_vertex model = {.kind = AG_REDUCE,
                       .op = &ag_reduction_ops[how],
                       .attr = AG_INTS(mask),
                       .in = &x,
                       .inputs = 1};
    return ag_graph_value(graph, model, type);
}

const ag_ref *ag_graph_reduce_keeping(ag_graph *graph, ag_reduction how, const ag_ref *x,
                                      uint32_t mask) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    if (ag_reduced_count(x->type, mask) > 1)
        return ag_graph_reduce(graph, how, x, mask, ag_reduced_type(x->type, mask, true, shape));
    /* A sum is never -0. */
    return how == AG_SUM ? ag_graph_combine(graph, how, x, ag_graph_number(graph, x->type, 0)) : x;
}

bool ag_reduces_in_parts(const ag_vertex *v) {
    ag_reduction how = v->op->rule;
    return v->kind == AG_REDUCE && (how == AG_SUM || how == AG_MAX || how == AG_MIN);
}

const ag_ref *ag_graph_combine(ag_graph *graph, ag_reduction how, const ag_ref *a,
                               const ag_ref *b) {
    static const ag_binary_rule rule[] = {
        [AG_SUM] = AG_RULE_add, [AG_MAX] = AG_RULE_maximum, [AG_MIN] = AG_RULE_minimum};
    return a ? ag_graph_binary(graph, rule[how], a, b, a->type) : NULL;
}
