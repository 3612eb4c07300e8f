/* The slopes of the unary rules, as formulas in ops.
 *
 * It is the generic scalar on tensors, as in ops/tensor_instance.c, but here the helpers of the
 * rules are ops as well, each with its own slope. So tanh' is the op sech2, whose slope is
 * -2 tanh sech2, and no derivative of either leads to a third function. */
#include "dual/restated.h"
#include "ops/elementwise.h"
#include "ops/tensor_instance.h"

#include <ambigrad/modes.h>
#include <ambigrad/scalar/instance.h>

#define EACH_SLOPE(X) AG_HOLOMORPHIC_SLOPES_(X) AG_REAL_SLOPES_(X)
#define OUTLINED static AG_UNUSED __attribute__((cold))

/* Rules go by the numbers of scalar/instance.h here, which count the helpers too. */
static ag_tensor *rule_of(int id, ag_tensor *x);

#define WITH_SLOPE(name, ...)                                                                      \
    OUTLINED ag_tensor *name##_op(ag_tensor *x) { return rule_of(AG_ID_##name, x); }
#define STEP(name, ...)                                                                            \
    OUTLINED ag_tensor *name##_op(ag_tensor *x) { return (ag_##name)(x); }
#define BINARY(name, ...)                                                                          \
    OUTLINED ag_tensor *name##_op(ag_tensor *a, ag_tensor *b) {                                    \
        return ag_binary(AG_RULE_##name, a, b);                                                    \
    }
#define OF_TWO(name, ...)                                                                          \
    OUTLINED ag_tensor *name##_op(ag_tensor *a, ag_tensor *b) { return (ag_##name)(a, b); }
EACH_SLOPE(WITH_SLOPE)
AG_STEP_OPS(STEP)
AG_BINARY_RULES(BINARY)
AG_COMPARISON_OPS(OF_TWO)
#define constant_op ag_scalar_like
#define where_op (ag_where)
#define both_op (ag_logical_and)
#define either_op (ag_logical_or)

typedef ag_tensor *tensor;
#define AG_S tensor
#define AG_MASK tensor
#define AG_FN(name) name##_op
#define AG_DEFINE OUTLINED
#define AG_GIVES_ALL
#include <ambigrad/scalar/rules.inc>

static ag_tensor *slope_of(int id, ag_tensor *x, ag_tensor *y) {
#define SLOPE(name, ...) [AG_ID_##name] = name##_slope_op,
    static ag_tensor *(*const slopes[])(ag_tensor *, ag_tensor *) = {EACH_SLOPE(SLOPE)};
    return x && y ? slopes[id](x, y) : NULL;
}

/* As tanh', sech2 has a kernel, and in a plan it shares the work of tanh. */
static void expand_helper(const ag_step *step, ag_tensor **out) {
    ag_tensor *x = step->in.at[0];
    int id = step->op->rule;
    out[0] = id == AG_ID_sech2 ? ag_unary(AG_RULE_tanh, 1, x) : ag_expand_helper(id, x);
}

static void push_helper(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    if (ag_dispatch(step, out))
        out_tangent[0] = ag_chain(tangent[0], slope_of(step->op->rule, step->in.at[0], out[0]));
}

static void pull_helper(const ag_pull *p, ag_tensor **gradient) {
    ag_tensor *slope = slope_of(p->step.op->rule, p->step.in.at[0], p->out[0]);
    gradient[0] = ag_chain(p->cotangent[0], ag_conj(slope));
}

#define HELPER(text, ...)                                                                          \
    [AG_ID_##text] = {.name = #text,                                                               \
                      .rule = AG_ID_##text,                                                        \
                      .expand = expand_helper,                                                     \
                      .push = push_helper,                                                         \
                      .pull = pull_helper,                                                         \
                      .reads = ag_reads_all,                                                       \
                      .batch = ag_batch_elementwise},
static const ag_op helpers[] = {EACH_SLOPE(HELPER)};

#define EACH_OP(X) AG_HOLOMORPHIC_UNARY_OPS(X) AG_REAL_UNARY_OPS(X) X(unit_clip, LIGHT)
#define OP_OF_ID(name, ...) [AG_ID_##name] = ag_unary_ops[AG_RULE_##name],
#define ID_OF_RULE(name, ...) [AG_RULE_##name] = AG_ID_##name,

static ag_tensor *rule_of(int id, ag_tensor *x) {
    static const ag_op *const ops[sizeof helpers / sizeof *helpers] = {EACH_OP(OP_OF_ID)};
    return x ? ag_apply(ops[id] ? ops[id] : &helpers[id], AG_LIST(x), x->type, AG_NO_ATTR) : NULL;
}

/* Derivative `order` of the slope. */
static ag_tensor *slope_derivative(const ag_step *step, int order, ag_tensor *x) {
    static const int ids[] = {EACH_OP(ID_OF_RULE)};
    int rule = step->op->rule;
    if (!x) return NULL;
    if (order == 0)
        return slope_of(ids[rule], x,
                        ag_apply(ag_unary_ops[rule], AG_LIST(x), x->type, step->attr));
    ag_duals *duals = ag_duals_begin(step->ctx);
    ag_tensor *dual = ag_make_dual(duals, x, ag_constant(step->ctx, x->type, 1));
    ag_tensor *derivative = ag_tangent(duals, slope_derivative(step, order - 1, dual));
    ag_duals_end(duals);
    return derivative;
}

ag_tensor *ag_derivative_formula(const ag_step *step) {
    return slope_derivative(step, step->op->order - 1, step->in.at[0]);
}
