/* The reach of a backward pass (see steep.h), and how it passes the families of ops. */
#include "ops/reduce_ops.h"
#include "ops/steep.h"

#include <ambigrad/scalar/zeros.h>

bool ag_is_linear_in(const ag_step *step, const ag_steepness *steepness, int k) {
    const ag_op *op = step->op;
    bool binary = op->family == AG_BINARY;
    if (op->push == ag_bilinear_push || (binary && AG_IS_PRODUCT_(AG_RULE_, op->rule)))
        return steepness[1 - k] == AG_SMOOTH;
    if (op->family == AG_UNARY) return op->rule == AG_RULE_neg;
    return binary ? AG_ONLY_SELECTS_(AG_RULE_, op->rule) : op->push == ag_linear_push;
}

ag_tensor *ag_reach_of(ag_tensor *seed) {
    if (!seed) return NULL;
    if (!ag_is_complex(seed->dtype)) return ag_cast(ag_cast(seed, AG_BOOL), seed->dtype);
    return ag_complex(ag_reach_of(ag_real(seed)), ag_reach_of(ag_imag(seed)));
}

bool ag_reaches_all(ag_tensor *reach) {
    if (reach && ag_is_complex(reach->dtype))
        return ag_reaches_all(ag_real(reach)) && ag_reaches_all(ag_imag(reach));
    return reach && !ag_may_hold(reach, 0);
}

/* The branches differ only in zero times infinity, so a reach that errs spoils no finite number. */
ag_tensor *ag_chain_at_pole(ag_tensor *cotangent, ag_tensor *slope, ag_tensor *reach) {
    ag_tensor *reached = ag_carry(slope, cotangent);
    return ag_reaches_all(reach) ? reached : ag_where(reach, reached, ag_chain(cotangent, slope));
}

static void unchanged(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    (void)steepness;
    reach[0] = p->cotangent[0];
}

static void by_pull(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    (void)steepness;
    p->step.op->pull(p, reach);
}

const ag_steep_rules ag_reach_unchanged = {.reach = unchanged};
const ag_steep_rules ag_reach_by_pull = {.reach = by_pull};

ag_tensor *ag_in_every_part(ag_tensor *reach, ag_dtype dtype) {
    if (reach && ag_is_complex(reach->dtype)) reach = ag_add(ag_real(reach), ag_imag(reach));
    reach = ag_convert(reach, ag_real_dtype(dtype));
    return ag_is_complex(dtype) ? ag_complex(reach, reach) : reach;
}

/* Whether ops on these run at once, and so cost a plan nothing. */
static bool are_known(ag_ctx *ctx, ag_tensor *a, ag_tensor *b) {
    return ag_runs_eagerly(ctx) || (!ag_current(a)->level && !ag_current(b)->level);
}

/* The pullback, with 1 for each element of the other operand that is not a constant zero. A plan
 * does not pay a second product to learn where those are: a product with ones is a sum. */
static ag_tensor *past_product(const ag_pull *p, const ag_steepness *steepness, int k) {
    ag_ctx *ctx = p->step.ctx;
    ag_tensor *other = p->step.in.at[1 - k], *reach = p->cotangent[0], *found[2] = {0};
    ag_type type = ag_retyped(other->type, ag_real_dtype(other->dtype));
    bool has_zeros = !steepness[1 - k] && are_known(ctx, other, reach) && ag_may_hold(other, 0);
    if (!has_zeros && other->count && reach->count && p->step.op->family == AG_PRODUCT &&
        ag_reaches_all(reach))
        return ag_in_every_part(ag_constant(ctx, ag_retyped(p->in_type[k], type.dtype), 1),
                                other->dtype);
    ag_tensor *support = has_zeros ? ag_convert(other, AG_BOOL) : ag_constant(ctx, type, 1);
    ag_tensor *in[2] = {0}, *seed = ag_cast(ag_convert(reach, AG_BOOL), type.dtype);
    in[1 - k] = ag_cast(support, type.dtype);
    if (ctx->status) return NULL;
    ag_type in_type[] = {ag_retyped(p->in_type[0], type.dtype),
                         ag_retyped(p->in_type[1], type.dtype)};
    ag_pull real = {.step = ag_step_on(&p->step, in),
                    .in_type = in_type,
                    .wanted = (bool[]){k == 0, k == 1},
                    .cotangent = &seed};
    p->step.op->pull(&real, found);
    return ag_in_every_part(found[k], other->dtype);
}

/* For an op whose inside is unknown. Its inputs are reached where they have a gradient, and
 * everywhere if a cotangent is 0 by accident. */
static void by_gradient(const ag_pull *p, ag_tensor *const *gradient, ag_tensor *const *out_reach,
                        ag_tensor **reach) {
    ag_tensor *accidents = NULL;
    for (int k = 0; k < p->step.outputs; k++) {
        if (!out_reach[k] || !p->cotangent[k]) continue;
        ag_tensor *vanished = ag_real(ag_where(p->cotangent[k], 0, out_reach[k]));
        accidents = ag_accumulate(accidents, ag_sum(vanished, AG_ALL_AXES));
    }
    for (int k = 0; k < p->step.in.count; k++)
        if (p->wanted[k] && gradient[k])
            reach[k] = ag_accumulate(ag_reach_of(gradient[k]),
                                     ag_in_every_part(accidents, gradient[k]->dtype));
}

void ag_pull_reach(const ag_pull *pull, const ag_steepness *steepness, ag_tensor *const *gradient,
                   ag_tensor *const *out_reach, ag_tensor **reach) {
    const ag_op *op = pull->step.op;
    ag_pull p = *pull;
    p.cotangent = out_reach;
    if (op->steep && op->steep->reach) {
        if (out_reach[0] || op->steep->pull_results) op->steep->reach(&p, steepness, reach);
    } else if (op->push == ag_linear_push) {
        if (out_reach[0]) op->pull(&p, reach);
    } else if (op->push == ag_bilinear_push && out_reach[0] &&
               (op->family == AG_PRODUCT || ag_runs_eagerly(p.step.ctx))) {
        for (int k = 0; k < 2; k++)
            if (p.wanted[k]) reach[k] = past_product(&p, steepness, k);
    } else {
        by_gradient(pull, gradient, out_reach, reach);
    }
}
