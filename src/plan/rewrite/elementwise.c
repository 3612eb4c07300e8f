/* Simpler forms of elementwise ops. No rewrite here changes a result. */
#include "ops/elementwise.h"
#include "plan/rewrite/pass.h"

#include <math.h>

static const ag_ref *add_map(ag_graph *graph, const ag_op *op, const ag_ref **in, int inputs,
                             ag_dtype dtype) {
    ag_type type[AG_COMPILED_ORDER + 1];
    for (int k = 0; k <= AG_COMPILED_ORDER; k++) type[k] = ag_retyped(in[0]->type, dtype);
    /* The derivatives of these reuse a costly value. */
    bool jet = op->family == AG_UNARY &&
               (op->heavy || op->rule == AG_RULE_sqrt || op->rule == AG_RULE_rsqrt);
    ag_vertex model = {.kind = AG_MAP,
                       .op = jet ? &ag_unary_ops[op->rule][0] : op,
                       .in = in,
                       .inputs = inputs,
                       .outputs = jet ? AG_COMPILED_ORDER + 1 : 1};
    const ag_vertex *v = ag_graph_share(graph, &model, type);
    return v ? v->out[jet ? op->order : 0].whole : NULL;
}

static bool is_one_bool(const ag_ref *x) {
    return x->type.dtype == AG_BOOL && x->buffer->origin == AG_FROM_CONSTANT && !x->buffer->memory;
}

static bool is_false(const ag_ref *x) { return is_one_bool(x) && !*x->buffer->data; }

const ag_ref *ag_negated(const ag_ref *x) {
    const ag_vertex *v = x->buffer->writer;
    bool is_neg = v && v->op == &ag_unary_ops[AG_RULE_neg][0] && ag_same_shape(v->domain, x->type);
    return is_neg && ag_ref_is_whole(x) ? v->in[0] : NULL;
}

static const ag_ref *binary(ag_graph *graph, ag_binary_rule rule, const ag_ref *a, const ag_ref *b);

static const ag_ref *unary(ag_graph *graph, const ag_op *op, const ag_ref *x) {
    if (op->rule == AG_RULE_neg && ag_negated(x)) return ag_negated(x);
    if (op->rule == AG_RULE_square && op->order == 1 && !ag_is_complex(x->type.dtype))
        return binary(graph, AG_RULE_mul, ag_graph_number(graph, x->type, 2), x);
    /* The slope of relu can be read off its value, which is usually kept anyway. */
    if (op->rule == AG_RULE_relu && op->order == 1 && !(x = unary(graph, op - 1, x))) return NULL;
    if (op->rule == AG_RULE_square && op->order == 2) return ag_graph_number(graph, x->type, 2);
    return add_map(graph, op, &x, 1, x->type.dtype);
}

static const ag_ref *negate(ag_graph *graph, const ag_ref *x) {
    return x ? unary(graph, &ag_unary_ops[AG_RULE_neg][0], x) : NULL;
}

/* Negations move outwards, to where an add or a constant takes them up. */
static const ag_ref *product(ag_graph *graph, ag_binary_rule rule, const ag_ref *a,
                             const ag_ref *b) {
    double number = ag_number_in(a);
    if (number == 1) return b;
    if (number == -1) return negate(graph, b);
    if (rule == AG_RULE_chain && isfinite(number) && number != 0)
        return binary(graph, AG_RULE_mul, a, b);
    if (ag_negated(b) && !isnan(number))
        return binary(graph, rule, ag_graph_number(graph, a->type, -number), ag_negated(b));
    if (ag_negated(a)) return negate(graph, binary(graph, rule, ag_negated(a), b));
    if (ag_negated(b)) return negate(graph, binary(graph, rule, a, ag_negated(b)));
    return add_map(graph, &ag_binary_ops[rule], (const ag_ref *[]){a, b}, 2, a->type.dtype);
}

/* Numbers come first, so that a + b and b + a are one vertex. */
static bool in_order(const ag_ref *a, const ag_ref *b) {
    bool a_is_number = !isnan(ag_number_in(a)), b_is_number = !isnan(ag_number_in(b));
    return a_is_number != b_is_number ? a_is_number : a->buffer->number <= b->buffer->number;
}

static const ag_ref *binary(ag_graph *graph, ag_binary_rule rule, const ag_ref *a,
                            const ag_ref *b) {
    if (!a || !b) return NULL;
    if (rule == AG_RULE_carry && (isnormal(ag_number_in(a)) || isnormal(ag_number_in(b))))
        rule = AG_RULE_mul;
    bool multiplies = rule == AG_RULE_mul || rule == AG_RULE_chain;
    if ((multiplies || rule == AG_RULE_add) && !in_order(a, b)) return binary(graph, rule, b, a);
    if (multiplies && (is_false(a) || is_false(b))) return is_false(a) ? a : b;
    if (multiplies && !ag_is_complex(a->type.dtype)) return product(graph, rule, a, b);
    if (rule == AG_RULE_add && ag_negated(a)) return binary(graph, AG_RULE_sub, b, ag_negated(a));
    if (rule == AG_RULE_add && ag_negated(b)) return binary(graph, AG_RULE_sub, a, ag_negated(b));
    if (rule == AG_RULE_sub && ag_negated(b)) return binary(graph, AG_RULE_add, a, ag_negated(b));
    return add_map(graph, &ag_binary_ops[rule], (const ag_ref *[]){a, b}, 2, a->type.dtype);
}

const ag_ref *ag_graph_map(ag_graph *graph, const ag_op *op, const ag_ref *const *in, int inputs,
                           ag_type type) {
    if (graph->ctx->status) return NULL;
    /* Along an axis on which no input varies, one element is computed and broadcast. */
    int64_t varying[AG_RANK_CAPACITY];
    for (int d = 0; d < type.rank; d++) {
        varying[d] = 1;
        for (int k = 0; k < inputs; k++)
            if (ag_ref_stride(in[k], type.rank, d)) varying[d] = type.shape[d];
    }
    const ag_ref *x[AG_MOST_MAP_INPUTS] = {0};
    for (int k = 0; k < inputs; k++)
        x[k] = ag_graph_broadcast(graph, in[k], (ag_type){type.dtype, type.rank, varying});
    if (graph->ctx->status || !x[0]) return NULL;
    if (op == &ag_where_op && is_one_bool(x[0]))
        return ag_graph_broadcast(graph, x[is_false(x[0]) ? 2 : 1], type);
    const ag_ref *y = op->family == AG_UNARY    ? unary(graph, op, x[0])
                      : op->family == AG_BINARY ? binary(graph, op->rule, x[0], x[1])
                                                : add_map(graph, op, x, inputs, type.dtype);
    return ag_graph_broadcast(graph, y, type);
}

const ag_ref *ag_graph_binary(ag_graph *graph, ag_binary_rule rule, const ag_ref *a,
                              const ag_ref *b, ag_type type) {
    return ag_graph_map(graph, &ag_binary_ops[rule], (const ag_ref *[]){a, b}, 2, type);
}
