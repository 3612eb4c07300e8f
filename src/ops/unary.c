/* Unary elementwise ops. Derivative k of a rule is an op of its own, whose slope is k + 1. */
#include "core/evaluate.h"
#include "ops/elementwise.h"
#include "ops/roots.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"

#include <ambigrad/scalar/zeros.h>

/* From this size on, keeping a heavy slope is cheaper than computing it again. */
#define LINEARIZE_FROM 16

static ag_kernel *kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)to;
    return ag_unary_kernel(op->rule, from);
}

static ag_tensor *derivative(ag_unary_rule rule, int order, ag_tensor *x, ag_ints attr) {
    if (!x) return NULL;
    if (order > AG_COMPILED_ORDER) return ag_broadcast(ag_expand_unary_order(rule, x), x->type);
    return ag_apply(&ag_unary_ops[rule][order], AG_LIST(x), x->type, attr);
}

ag_tensor *ag_unary(ag_unary_rule rule, int order, ag_tensor *x) {
    return derivative(rule, order, x, AG_NO_ATTR);
}

ag_tensor *ag_unary_slope(const ag_step *step) {
    return derivative(step->op->rule, step->op->order + 1, step->in.at[0], step->attr);
}

ag_tensor *ag_off_pole(ag_unary_rule rule, ag_tensor *x) {
    return derivative(rule, 0, x, AG_INTS(true));
}

/* One pass over plain tensors: the op's value if `value` is not NULL, and its slope times `t`. */
static ag_tensor *jet(const ag_op *op, int order, ag_tensor *x, ag_tensor *t, ag_tensor **value) {
    ag_tensor *out[AG_COMPILED_ORDER + 1] = {0};
    ag_evaluate_kernel(ag_jet_kernel(op->rule, order, x->dtype), op->heavy, AG_LIST(x, t), x->type,
                       (value ? 3U : 2U) << (order - 1), out);
    if (value) *value = out[order - 1];
    return out[order];
}

static void expand_derivative(const ag_step *step, ag_tensor **out) {
    out[0] = jet(step->op, step->op->order, step->in.at[0], NULL, NULL);
}

static bool has_jet(const ag_op *op, ag_tensor *x, ag_tensor *t) {
    return op->order < AG_COMPILED_ORDER && ag_all_plain(x->ctx, AG_LIST(x, t));
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    const ag_op *op = step->op;
    ag_tensor *x = step->in.at[0];
    /* A product with a complex -1 would spread an infinite part to the other as NaN. */
    if (has_jet(op, x, tangent[0]) && !(op->rule == AG_RULE_neg && ag_is_complex(x->dtype)))
        out_tangent[0] = jet(op, op->order + 1, x, tangent[0], out);
    else if (!ag_dispatch(step, out))
        return;
    else if (op->rule == AG_RULE_neg)
        out_tangent[0] = ag_neg(tangent[0]);
    else
        out_tangent[0] =
            ag_chain(tangent[0], op->rule == AG_RULE_exp ? out[0] : ag_unary_slope(step));
}

static ag_tensor *linearize(const ag_step *step, ag_tensor **out) {
    const ag_op *op = step->op;
    ag_tensor *x = step->in.at[0];
    if (op->rule == AG_RULE_exp) return ag_dispatch(step, out) ? out[0] : NULL;
    if (!op->heavy || x->count < LINEARIZE_FROM || !has_jet(op, x, NULL)) return NULL;
    return jet(op, op->order + 1, x, NULL, out);
}

static unsigned reads(const ag_step *step, unsigned wanted) {
    return step->op->rule == AG_RULE_neg ? 0 : wanted;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_op *op = p->step.op;
    ag_tensor *x = p->step.in.at[0], *cotangent = p->cotangent[0];
    if (op->rule == AG_RULE_neg)
        gradient[0] = ag_neg(cotangent);
    else if (p->residual)
        gradient[0] = ag_chain(cotangent, ag_conj(p->residual));
    else if (!ag_is_complex(x->dtype) && has_jet(op, x, cotangent))
        gradient[0] = jet(op, op->order + 1, x, cotangent, NULL);
    else
        gradient[0] = ag_chain(cotangent, ag_conj(ag_unary_slope(&p->step)));
}

/* The order from which a rule's derivative is piecewise constant, so that modes can skip it. */
#define CONSTANT_FROM(rule)                                                                        \
    ((rule) >= AG_RULE_sign                                                           ? 0          \
     : (rule) == AG_RULE_abs || (rule) == AG_RULE_relu || (rule) == AG_RULE_unit_clip ? 1          \
     : (rule) == AG_RULE_square                                                       ? 2          \
                                : AG_COMPILED_ORDER + 1)
#define IF_VARYING(rule, k, hook) ((k) < CONSTANT_FROM(rule) ? (hook) : NULL)
#define STEEP(rule)                                                                                \
    (AG_UNARY_HAS_POLE_(AG_RULE_, rule) ? &ag_steep_unary_with_pole : &ag_steep_unary)
#define ORDER(text, id, weight, k)                                                                 \
    {                                                                                              \
        .name = (text), .family = AG_UNARY, .rule = (id), .order = (k), .heavy = (weight),         \
        .kernel = (k) ? NULL : kernel, .expand = (k) ? expand_derivative : NULL,                   \
        .push = IF_VARYING(id, k, push), .pull = IF_VARYING(id, k, pull), .reads = reads,          \
        .linearize = linearize, .steep = STEEP(id), .batch = ag_batch_elementwise                  \
    }
#define ORDERS(name, weight)                                                                       \
    {ORDER(#name, AG_RULE_##name, AG_##weight, 0),                                                 \
     ORDER(#name "'", AG_RULE_##name, AG_##weight, 1),                                             \
     ORDER(#name "''", AG_RULE_##name, AG_##weight, 2),                                            \
     ORDER(#name "'''", AG_RULE_##name, AG_##weight, 3)},
// NOLINTNEXTLINE(misc-redundant-expression,bugprone-branch-clone)
const ag_op ag_unary_ops[AG_UNARY_RULE_COUNT][AG_COMPILED_ORDER + 1] = {AG_UNARY_RULES(ORDERS)};

static ag_tensor *of_complex(ag_unary_rule rule, ag_list in) {
    if (rule == AG_RULE_sign) return ag_fused(ag_complex_sign, in, AG_NO_ATTR);
    return ag_note_radicand(ag_fused_root(ag_complex_abs, in, AG_NO_ATTR), ag_sum_of_squares, in,
                            AG_NO_ATTR);
}

static ag_tensor *with_roots(ag_unary_rule rule, ag_list in, ag_tensor *y) {
    if (rule == AG_RULE_sqrt) return ag_note_radicand(y, ag_radicand_of_sqrt, in, AG_NO_ATTR);
    if (rule == AG_RULE_abs) return ag_note_radicand(y, ag_sum_of_squares, in, AG_NO_ATTR);
    return y && rule == AG_RULE_square && in.at[0]->radicand ? ag_as_radicand(y, in.at[0]) : y;
}

static ag_tensor *unary(ag_unary_rule rule, ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    const ag_op *op = &ag_unary_ops[rule][0];
    if (!x) return NULL;
    if (!x->level && !ag_is_collected(x) && ag_real_dtype(x->dtype) == x->dtype &&
        ag_is_floating(x->dtype))
        return ag_apply(op, AG_LIST(x), x->type, AG_NO_ATTR);
    ag_mapping m;
    ag_list operands = AG_LIST(x);
    if (!ag_mapping_begin(&m, op->name, operands)) return NULL;
    ag_dtype dtype = x->dtype;
    if (ag_is_complex(dtype) && (rule == AG_RULE_abs || rule == AG_RULE_sign))
        return ag_mapping_end(&m, of_complex(rule, ag_mapping_operands(&m)));
    if (!ag_is_floating(dtype)) dtype = ag_unary_kernel(rule, AG_I64) ? AG_I64 : AG_F64;
    if (!ag_unary_kernel(rule, dtype) && !ag_check_real(op->name, operands)) return NULL;
    ag_mapping_convert(&m, 0, dtype);
    return with_roots(rule, ag_mapping_operands(&m), ag_mapping_apply(&m, op, dtype));
}

#define DEFINE(name, weight)                                                                       \
    ag_tensor *(ag_##name)(ag_tensor * x) { return unary(AG_RULE_##name, x); }
AG_UNARY_OPS(DEFINE)

static void expand_sincos(const ag_step *step, ag_tensor **out) {
    ag_tensor *x = step->in.at[0];
    if (ag_all_plain(step->ctx, step->in)) {
        out[1] = jet(&ag_unary_ops[AG_RULE_sin][0], 1, x, NULL, &out[0]);
        return;
    }
    /* As orders of one op, the two still share a pass in a plan. */
    for (int order = 0; order < 2; order++) out[order] = ag_unary(AG_RULE_sin, order, x);
}

/* Each result is the other's slope, up to the sign. */
static void push_sincos(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    out_tangent[0] = ag_chain(tangent[0], out[1]);
    out_tangent[1] = ag_neg(ag_chain(tangent[0], out[0]));
}

static void pull_sincos(const ag_pull *p, ag_tensor **gradient) {
    if (p->cotangent[0]) gradient[0] = ag_chain(p->cotangent[0], ag_conj(p->out[1]));
    if (!p->cotangent[1]) return;
    gradient[0] = ag_accumulate(gradient[0], ag_neg(ag_chain(p->cotangent[1], ag_conj(p->out[0]))));
}

ag_code ag_sincos(ag_tensor *x, ag_tensor **sine, ag_tensor **cosine) {
    static const ag_op op = {.name = "sincos",
                             .expand = expand_sincos,
                             .push = push_sincos,
                             .pull = pull_sincos,
                             .reads = ag_reads_all,
                             .batch = ag_batch_leading};
    if (sine) *sine = NULL;
    if (cosine) *cosine = NULL;
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    ag_ctx *ctx = ag_enter("sincos", AG_LIST(x));
    ag_tensor *both[2] = {0};
    if (ctx && (!sine || !cosine))
        ag_error(ctx, AG_ERROR_ARGUMENT, "sincos", AG_LIST(x), "a place for a result is NULL");
    ag_tensor *angle = ag_usable(ctx) ? ag_convert(x, ag_floating(x->dtype)) : NULL;
    if (angle && angle->steepness)
        both[0] = ag_sin(angle), both[1] = ag_cos(angle);
    else if (angle)
        ag_dispatch(&(ag_step){&op, ctx, AG_LIST(angle), (ag_type[]){angle->type, angle->type}, 2,
                               AG_NO_ATTR, NULL},
                    both);
    if (sine && cosine) *sine = both[0], *cosine = both[1];
    return ctx ? ctx->status : ag_failure(AG_LIST(x));
}
