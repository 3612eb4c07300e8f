/* The rules of unary and binary ops on steep tensors; see steep.h. */
#include "ops/elementwise.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"

#include <ambigrad/scalar/zeros.h>

#include <math.h>

/* A complex slope mixes the two parts of a reach. */
static ag_tensor *mixed(ag_tensor *reach) {
    if (!ag_is_complex(reach->dtype)) return reach;
    ag_tensor *both = ag_add(ag_real(reach), ag_imag(reach));
    return ag_complex(both, both);
}

static ag_tensor *unless_zero(ag_tensor *factor, ag_tensor *reach) {
    return ag_may_hold(factor, 0) ? ag_where(factor, reach, 0) : reach;
}

static bool unary_at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    ag_tensor *x = step->in.at[0];
    (void)varied;
    if (ag_is_off_pole(step)) return false;
    if (AG_IS_INFINITE_AT_POLES_(AG_RULE_, step->op->rule)) return ag_may_be_non_finite(out[0]);
    switch (step->op->rule) {
    case AG_RULE_log1p: return ag_may_hold(x, -1);
    case AG_RULE_acosh: return ag_may_hold(x, 1);
    case AG_RULE_asin:
    case AG_RULE_acos:
    case AG_RULE_atanh: return ag_may_hold(x, 1) || ag_may_hold(x, -1);
    default: return ag_may_hold(x, 0);
    }
}

static void push_unary(const ag_step *step, const ag_steepness *steepness,
                       ag_tensor *const *tangent, ag_tensor **out, ag_tensor **out_tangent) {
    int rule = step->op->rule;
    (void)steepness;
    if (rule == AG_RULE_neg || AG_UNARY_HAS_FLAT_PIECE_(AG_RULE_, rule))
        step->op->push(step, tangent, out, out_tangent);
    else if (ag_dispatch(step, out))
        out_tangent[0] = ag_carry(tangent[0], rule == AG_RULE_exp ? out[0] : ag_unary_slope(step));
}

static void pull_unary(const ag_pull *p, const ag_steepness *steepness, ag_tensor *reach,
                       ag_tensor **gradient) {
    (void)steepness;
    gradient[0] = ag_chain_at_pole(p->cotangent[0], ag_conj(ag_unary_slope(&p->step)), reach);
}

static void reach_unary(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    int rule = p->step.op->rule;
    (void)steepness;
    if (AG_UNARY_HAS_FLAT_PIECE_(AG_RULE_, rule))
        reach[0] = unless_zero(ag_unary_slope(&p->step), p->cotangent[0]);
    else
        reach[0] = rule == AG_RULE_neg ? p->cotangent[0] : mixed(p->cotangent[0]);
}

const ag_steep_rules ag_steep_unary = {NULL, push_unary, NULL, .reach = reach_unary};
const ag_steep_rules ag_steep_unary_with_pole = {unary_at_pole, push_unary, pull_unary,
                                                 .reach = reach_unary};

static bool is_natural(double number) { return number >= 0 && number == floor(number); }

static bool binary_at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    ag_tensor *a = step->in.at[0], *b = step->in.at[1];
    if (step->op->rule == AG_RULE_hypot) return ag_shows_cusp(out[0]);
    if (step->op->rule == AG_RULE_div) return varied & 2 && ag_may_hold(b, 0);
    if (step->op->rule == AG_RULE_lbeta) return ag_may_be_non_finite(out[0]);
    if (step->op->rule == AG_RULE_xlogy) return ag_may_hold(b, 0);
    if (step->op->rule == AG_RULE_xlog1py) return ag_may_hold(b, -1);
    return varied & 1 && !is_natural(ag_known_number(b)) && ag_may_hold(a, 0);
}

bool ag_is_product_rule(int rule) {
    return AG_IS_PRODUCT_(AG_RULE_, rule) || rule == AG_RULE_carry;
}

/* A chain of which both factors may be masks. The step tells it by having an attribute. */
static ag_tensor *masking_chain(const ag_step *step, ag_tensor *a, ag_tensor *b) {
    return ag_apply(&ag_binary_ops[AG_RULE_chain], AG_LIST(a, b), step->type[0], AG_INTS(true));
}

/* Whether a zero of the other operand is a constant factor to operand k. A smooth one is as good:
 * x sqrt(x) has slope 0. Between two steep ones, as in sqrt(x) sqrt(x), it is enough that one zero
 * loses, so the other may win for the sake of its masks. The first operand of chain and carry is a
 * tangent or cotangent, which may always have some. */
static bool other_is_factor(const ag_step *step, const ag_steepness *steepness, int k) {
    int rule = step->op->rule;
    if (rule == AG_RULE_carry) return k == 1;
    if (!AG_OTHER_IS_FACTOR_(AG_RULE_, rule, k)) return false;
    if (steepness[1 - k] == AG_SMOOTH) return true;
    if (rule == AG_RULE_chain) return k == 1 || step->attr.count > 0;
    return steepness[1 - k] == AG_STEEP_BUT_MASKED && (k == 1 || steepness[0] == AG_STEEP);
}

static ag_tensor *partial(const ag_step *step, int k, ag_tensor *y, ag_tensor *t) {
    return (k ? ag_binary_db : ag_binary_da)(step->op->rule, step->in.at[0], step->in.at[1], y, t);
}

static ag_tensor *slope_by(const ag_step *step, int k, ag_tensor *y) {
    return ag_is_product_rule(step->op->rule) ? step->in.at[1 - k]
                                              : partial(step, k, y, ag_scalar_like(y, 1));
}

static ag_tensor *tangent_term(const ag_step *step, const ag_steepness *steepness, int k,
                               ag_tensor *y, ag_tensor *t) {
    if (!t) return NULL;
    ag_tensor *other = step->in.at[1 - k];
    bool factor = other_is_factor(step, steepness, k);
    if (factor && ag_is_product_rule(step->op->rule)) return masking_chain(step, t, other);
    if (steepness[k] == AG_SMOOTH && step->op->rule != AG_RULE_carry) return partial(step, k, y, t);
    ag_tensor *slope = slope_by(step, k, y), *term = ag_carry(t, slope);
    if (!factor || !ag_may_hold(other, 0)) return term;
    return ag_where(other, term, masking_chain(step, t, slope));
}

static void push_binary(const ag_step *step, const ag_steepness *steepness,
                        ag_tensor *const *tangent, ag_tensor **out, ag_tensor **out_tangent) {
    if (AG_ONLY_SELECTS_(AG_RULE_, step->op->rule)) {
        step->op->push(step, tangent, out, out_tangent);
    } else if (ag_dispatch(step, out)) {
        ag_tensor *by_a = tangent_term(step, steepness, 0, out[0], tangent[0]);
        ag_tensor *by_b = tangent_term(step, steepness, 1, out[0], tangent[1]);
        out_tangent[0] = ag_broadcast(ag_accumulate(by_a, by_b), step->type[0]);
    }
}

static ag_tensor *summed_to_input(const ag_pull *p, int k, ag_tensor *full) {
    return ag_sum_to(ag_broadcast(full, p->step.type[0]), p->in_type[k]);
}

/* `poles` is the mask of the operands by which the slope may be infinite. */
static void pull_with_poles(const ag_pull *p, unsigned poles, ag_tensor *reach,
                            ag_tensor **gradient) {
    ag_pull ordinary = *p;
    ordinary.wanted = (bool[]){p->wanted[0] && !(poles & 1), p->wanted[1] && !(poles & 2)};
    p->step.op->pull(&ordinary, gradient);
    for (int k = 0; k < 2; k++) {
        if (!p->wanted[k] || ordinary.wanted[k]) continue;
        ag_tensor *slope = ag_conj(slope_by(&p->step, k, p->out[0]));
        gradient[k] = summed_to_input(p, k, ag_chain_at_pole(p->cotangent[0], slope, reach));
    }
}

static void pull_binary(const ag_pull *p, const ag_steepness *steepness, ag_tensor *reach,
                        ag_tensor **gradient) {
    int rule = p->step.op->rule;
    (void)steepness;
    pull_with_poles(p, rule == AG_RULE_pow ? 1 : rule == AG_RULE_div ? 2 : 3, reach, gradient);
}

/* The second factor of chain and carry is the slope of some op, which may be at its pole. */
static void pull_by_slope(const ag_pull *p, const ag_steepness *steepness, ag_tensor *reach,
                          ag_tensor **gradient) {
    pull_with_poles(p, steepness[1] && ag_may_be_non_finite(p->step.in.at[1]), reach, gradient);
}

static void reach_binary(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    int rule = p->step.op->rule;
    for (int k = 0; k < 2; k++) {
        if (!p->wanted[k]) continue;
        ag_tensor *full = AG_IS_SUM_(AG_RULE_, rule) ? p->cotangent[0] : mixed(p->cotangent[0]);
        if (AG_BINARY_HAS_FLAT_PIECE_(AG_RULE_, rule))
            full = unless_zero(slope_by(&p->step, k, p->out[0]), full);
        else if (other_is_factor(&p->step, steepness, k))
            full = unless_zero(p->step.in.at[1 - k], full);
        reach[k] = summed_to_input(p, k, full);
    }
}

const ag_steep_rules ag_steep_binary = {NULL, push_binary, NULL, .reach = reach_binary};
const ag_steep_rules ag_steep_binary_with_pole = {binary_at_pole, push_binary, pull_binary,
                                                  .reach = reach_binary};
const ag_steep_rules ag_steep_chain = {NULL, push_binary, pull_by_slope, .reach = reach_binary};
