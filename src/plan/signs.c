/* Implements signs.h, by one pass forwards and one backwards. */
#include "plan/signs.h"

static bool is_derivative(const ag_vertex *v, int k, const bool *derivative) {
    const ag_op *op = v->op;
    bool found =
        op->opcode == AG_OP_PARTIAL || (op->family == AG_UNARY && op->order + k > 0) ||
        (op->family == AG_BINARY && (op->rule == AG_RULE_chain || op->rule == AG_RULE_carry));
    for (int j = 0; !found && j < v->inputs; j++) found = derivative[v->in[j]->buffer->number];
    return found;
}

/* Whether -0 and 0 as input k give different numbers, as they do for a divisor or in atan2. */
static bool tells_zeros_apart(const ag_op *op, int k) {
    if (op->child || op->opcode == AG_OP_COMPLEX) return true;
    if (op->family == AG_UNARY) return op->rule == AG_RULE_recip || op->rule == AG_RULE_rsqrt;
    bool second_tells = op->rule == AG_RULE_div || op->rule == AG_RULE_copysign;
    return op->family == AG_BINARY && (op->heavy || (second_tells && k == 1));
}

/* Whether a vertex gives +0 for either zero, as a sum that starts at 0 does. */
static bool sums_from_zero(const ag_vertex *v) {
    if (v->op->family == AG_PRODUCT || (v->kind == AG_REDUCE && v->op->rule == AG_SUM)) return true;
    bool adds = v->op->family == AG_BINARY && v->op->rule == AG_RULE_add;
    return adds && ag_word_of(ag_number_in(v->in[0])) == 0;
}

/* The zeros of a result keep their signs unless it is a derivative, whose seeds can then be
 * constant-folded. No sum passes a sign on. */
bool *ag_signs_to_keep(ag_graph *graph, bool of_results) {
    bool *keeps = ag_graph_take(graph, 2 * (size_t)graph->buffers);
    if (!keeps) return NULL;
    bool *derivative = keeps + graph->buffers;
    for (const ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++)
            derivative[v->out[k].number] = is_derivative(v, k, derivative);
    for (int k = 0; k < graph->results; k++) {
        const ag_ref *result = graph->result[k];
        if (result && of_results)
            keeps[result->buffer->number] = !derivative[result->buffer->number];
    }
    for (const ag_vertex *v = graph->last; v; v = v->previous) {
        bool passes = false;
        bool sums = sums_from_zero(v);
        for (int k = 0; k < v->outputs; k++) passes |= keeps[v->out[k].number] && !sums;
        for (int k = 0; k < v->inputs; k++)
            keeps[v->in[k]->buffer->number] |= passes || tells_zeros_apart(v->op, k);
    }
    return keeps;
}
