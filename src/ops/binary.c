/* Defines the elementwise ops of two operands, whose derivatives come from the generic scalar. */
#include "core/evaluate.h"
#include "ops/elementwise.h"
#include "ops/roots.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"

#include <ambigrad/scalar/zeros.h>

#define READS_NONE 0U
#define READS_A 1U
#define READS_B 2U
#define READS_AB 3U
#define READS_Y AG_RESULTS_BIT
#define READS_AY (READS_A | READS_Y)
#define READS_BY (READS_B | READS_Y)
#define READS_ABY (READS_AB | READS_Y)

#define PARTIALS(name, weight, da, db) [AG_RULE_##name] = {READS_##da, READS_##db},
#define PARAMETRIC(name, weight) PARTIALS(name, weight, AB, NONE)
static const unsigned partial_reads[][2] = {AG_BINARY_OPS(PARTIALS) AG_PARAMETRIC_OPS(PARAMETRIC)
                                                AG_CARRY_RULE(PARTIALS)};

static ag_kernel *kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)to;
    return ag_binary_kernel(op->rule, from);
}

static unsigned reads(const ag_step *step, unsigned wanted) {
    const unsigned *partial = partial_reads[step->op->rule];
    return (wanted & 1 ? partial[0] : 0) | (wanted & 2 ? partial[1] : 0);
}

/* The partial derivatives of the rules that select take a dozen ops, so a plan gets their dual
 * kernels instead, as ops on {a, b, ta}. */
#define SELECTING_RULES(X) X(maximum) X(minimum) X(leaky_relu)
#define SELECTION_KERNEL(text, dtype)                                                              \
    static void text##_##dtype(int64_t n, char *const *arg, unsigned splat) {                      \
        char *dual[] = {arg[0], arg[1], arg[2], NULL, NULL, arg[3]};                               \
        ag_binary_dual_kernel(AG_RULE_##text, AG_##dtype)(n, dual, splat);                         \
    }
#define SELECTION_KERNELS(text) SELECTION_KERNEL(text, F32) SELECTION_KERNEL(text, F64)
SELECTING_RULES(SELECTION_KERNELS)

static ag_kernel *selection_kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
#define KERNEL_PAIR(text) [AG_RULE_##text] = {text##_F32, text##_F64},
    static ag_kernel *const kernels[][2] = {SELECTING_RULES(KERNEL_PAIR)};
    (void)to;
    return kernels[op->rule][from == AG_F64];
}

#define SELECTION(text)                                                                            \
    [AG_RULE_##text] = {.name = #text "'",                                                         \
                        .family = AG_ELEMENTWISE,                                                  \
                        .rule = AG_RULE_##text,                                                    \
                        .opcode = AG_OP_PARTIAL,                                                   \
                        .kernel = selection_kernel},
static const ag_op selections[AG_BINARY_RULE_COUNT] = {SELECTING_RULES(SELECTION)};

/* `t` times the partial derivative by input k. */
static ag_tensor *partial(const ag_step *step, int k, ag_tensor *y, ag_tensor *t) {
    if (!t) return NULL;
    /* maximum and minimum are symmetric, and a parameter has no derivative. */
    const ag_op *selection = &selections[step->op->rule];
    ag_tensor *own = step->in.at[k], *other = step->in.at[1 - k];
    if (selection->kernel && ag_needs_no_rules(own) && ag_needs_no_rules(other) &&
        ag_needs_no_rules(t))
        return ag_apply(selection, AG_LIST(own, other, t), step->type[0], AG_NO_ATTR);
    return (k ? ag_binary_db : ag_binary_da)(step->op->rule, step->in.at[0], step->in.at[1], y, t);
}

/* The dual kernel on plain tensors: the value if `value` is not NULL, and the tangent. */
static ag_tensor *dual(const ag_step *step, ag_tensor *ta, ag_tensor *tb, ag_tensor **value) {
    ag_tensor *out[2] = {0};
    ag_evaluate_kernel(ag_binary_dual_kernel(step->op->rule, step->type->dtype), step->op->heavy,
                       AG_LIST(step->in.at[0], step->in.at[1], ta, tb), step->type[0],
                       value ? 3 : 2, out);
    if (value) *value = out[0];
    return out[1];
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_tensor *ta = tangent[0], *tb = tangent[1];
    bool passes_through = !reads(step, 3) && !(ta && tb);
    if (!passes_through && ag_all_plain(step->ctx, AG_LIST(step->in.at[0], step->in.at[1], ta, tb)))
        out_tangent[0] = dual(step, ta, tb, out);
    else if (ag_dispatch(step, out))
        out_tangent[0] =
            ag_broadcast(ag_accumulate(partial(step, 0, out[0], ta), partial(step, 1, out[0], tb)),
                         step->type[0]);
}

static ag_tensor *pull_one(const ag_pull *p, int k) {
    const ag_step *step = &p->step;
    ag_tensor *cotangent = p->cotangent[0];
    unsigned read = partial_reads[step->op->rule][k];
    if (!read) return partial(step, k, NULL, ag_sum_to(cotangent, p->in_type[k]));
    ag_tensor *full;
    if (ag_is_complex(cotangent->dtype))
        full = ag_conj(partial(step, k, p->out[0], ag_conj(cotangent)));
    else if ((read & READS_AB) == READS_AB &&
             ag_all_plain(step->ctx, AG_LIST(step->in.at[0], step->in.at[1], cotangent)))
        full = dual(step, k ? NULL : cotangent, k ? cotangent : NULL, NULL);
    else
        full = partial(step, k, p->out[0], cotangent);
    return ag_sum_to(ag_broadcast(full, step->type[0]), p->in_type[k]);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    for (int k = 0; k < 2; k++)
        if (p->wanted[k]) gradient[k] = pull_one(p, k);
}

#define STEEP(rule)                                                                                \
    (AG_BINARY_HAS_POLE_(AG_RULE_, rule) || (rule) == AG_RULE_hypot ? &ag_steep_binary_with_pole   \
     : (rule) == AG_RULE_chain || (rule) == AG_RULE_carry           ? &ag_steep_chain              \
                                                                    : &ag_steep_binary)
#define OP_OF(text, weight)                                                                        \
    {.name = #text,                                                                                \
     .family = AG_BINARY,                                                                          \
     .rule = AG_RULE_##text,                                                                       \
     .heavy = AG_##weight,                                                                         \
     .kernel = kernel,                                                                             \
     .push = push,                                                                                 \
     .pull = pull,                                                                                 \
     .steep = STEEP(AG_RULE_##text),                                                               \
     .reads = reads,                                                                               \
     .batch = ag_batch_elementwise},
#define OP(text, weight, da, db) OP_OF(text, weight)
const ag_op ag_binary_ops[AG_BINARY_RULE_COUNT] = {AG_BINARY_OPS(OP) AG_PARAMETRIC_OPS(OP_OF)
                                                       AG_CARRY_RULE(OP)};

static bool squares(ag_binary_rule rule, ag_tensor *a, ag_tensor *b) {
    return (rule == AG_RULE_mul && a == b) || (rule == AG_RULE_pow && ag_known_number(b) == 2);
}

/* Whether an operand needs no check, conversion or note of a root, beside one that is `like` it. */
static inline bool is_ordinary(const ag_tensor *x, const ag_tensor *like) {
    return x->ctx == like->ctx && x->dtype == like->dtype && !ag_is_collected(x) && !x->radicand &&
           !(x->level && x->level->kind->hides_value);
}

/* For the usual operands, the one whose type the result has; otherwise NULL. */
static inline const ag_tensor *model_of_result(const ag_tensor *a, const ag_tensor *b) {
    if (!a || !b || !ag_is_real_float(a->dtype) || !is_ordinary(a, b) || !is_ordinary(b, a))
        return NULL;
    return !a->rank ? b : !b->rank || ag_same_shape(a->type, b->type) ? a : NULL;
}

ag_tensor *ag_binary(ag_binary_rule rule, ag_tensor *a, ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    const ag_op *op = &ag_binary_ops[rule];
    ag_mapping m;
    ag_list operands = AG_LIST(a, b);
    const ag_tensor *model = rule == AG_RULE_hypot ? NULL : model_of_result(a, b);
    if (model && !a->ctx->status) return ag_apply(op, operands, model->type, AG_NO_ATTR);
    if (!ag_mapping_begin(&m, op->name, operands)) return NULL;
    ag_dtype dtype = a->dtype == b->dtype ? a->dtype : ag_promoted(operands);
    if (!ag_is_real_float(dtype) && !ag_binary_kernel(rule, dtype)) {
        if (!ag_check_real(op->name, operands)) return NULL;
        dtype = ag_binary_kernel(rule, AG_I64) ? AG_I64 : AG_F64;
    }
    ag_mapping_convert(&m, 0, dtype);
    ag_tensor *y = ag_mapping_apply(&m, op, dtype);
    if (rule == AG_RULE_hypot)
        return ag_note_radicand(y, ag_sum_of_squares, ag_mapping_operands(&m), AG_NO_ATTR);
    return a->radicand && squares(rule, a, b) ? ag_as_radicand(y, a) : y;
}

#define DEFINE(name, ...)                                                                          \
    ag_tensor *(ag_##name)(ag_tensor * a, ag_tensor * b) { return ag_binary(AG_RULE_##name, a, b); }
AG_BINARY_OPS(DEFINE)

#define DEFINE_PARAMETRIC(name, ...)                                                               \
    ag_tensor *(ag_##name)(ag_tensor * x, double alpha) {                                          \
        return ag_binary(AG_RULE_##name, x, ag_number(ag_context_of(x), alpha));                   \
    }
AG_PARAMETRIC_OPS(DEFINE_PARAMETRIC)
