/* Running products, maxima and log-sum-exps. The first attribute of each primitive is the axis,
 * from the end. Their derivatives are linear recurrences, whose own derivatives are such again. */
#include "kernels/index/running.h"

#include "ops/elementwise.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#include <float.h>
#include <math.h>

static int axis_of(ag_ints attr) { return (int)attr.at[0]; }

/* Each element moved one place on along the axis, with `first` in the place that is left. */
static ag_tensor *shifted(ag_tensor *x, int axis, double first) {
    if (!x) return NULL;
    axis += x->rank;
    ag_view start;
    ag_view_begin(&start, x);
    start.shape[axis] = 1;
    return ag_joined(AG_LIST(ag_constant_like(x, start.type, first),
                             ag_narrowed(x, axis, 0, x->shape[axis] - 1)),
                     axis);
}

/* On (links, terms), as ag_recurrence_array; the second attribute says whether it runs backwards.
 */
static const ag_op recurrence_op;

static ag_tensor *recurrence(ag_tensor *links, ag_tensor *terms, int axis, bool backwards) {
    return links ? ag_apply(&recurrence_op, AG_LIST(links, terms), links->type,
                            AG_INTS(axis, backwards))
                 : NULL;
}

static bool run_recurrence(const ag_frame *frame) {
    ag_recurrence_array(&frame->in[0], &frame->in[1], frame->out->rank + axis_of(frame->attr),
                        frame->attr.at[1], frame->out);
    return true;
}

static void push_recurrence(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                            ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    int axis = axis_of(step->attr);
    bool backwards = step->attr.at[1];
    ag_tensor *terms = tangent[1];
    if (tangent[0] && backwards) {
        ag_tensor *passed = ag_flip(ag_chain(tangent[0], out[0]), axis);
        terms = ag_accumulate(terms, ag_flip(shifted(passed, axis, 0), axis));
    } else if (tangent[0]) {
        terms = ag_accumulate(terms, ag_chain(tangent[0], shifted(out[0], axis, 0)));
    }
    out_tangent[0] = recurrence(step->in.at[0], terms, axis, backwards);
}

static void pull_recurrence(const ag_pull *p, ag_tensor **gradient) {
    int axis = axis_of(p->step.attr);
    bool backwards = p->step.attr.at[1];
    ag_tensor *y = p->out[0],
              *adjoint = recurrence(p->step.in.at[0], p->cotangent[0], axis, !backwards);
    if (p->wanted[0])
        gradient[0] = backwards ? ag_chain(shifted(adjoint, axis, 0), y)
                                : ag_chain(adjoint, shifted(y, axis, 0));
    if (p->wanted[1]) gradient[1] = adjoint;
}

static unsigned recurrence_reads(const ag_step *step, unsigned wanted) {
    (void)step;
    return AG_INPUT_BIT(0) | (wanted & 1 ? AG_RESULTS_BIT : 0);
}

static const ag_op recurrence_op = {.name = "recurrence",
                                    .run = run_recurrence,
                                    .write_c = ag_recurrence_in_c,
                                    .push = push_recurrence,
                                    .pull = pull_recurrence,
                                    .reads = recurrence_reads,
                                    .pattern = ag_cumsum_pattern,
                                    .batch_axes = ag_axes_before_lines,
                                    .batch = ag_batch_leading};

/* Their `rule` is an ag_running. Their second attribute is 0, as that of a sum that runs forwards.
 */
static const ag_op running_ops[AG_RUNNING_MAX + 1];

static ag_tensor *running(ag_running what, ag_tensor *x, int64_t axis) {
    if (!x) return NULL;
    return x->count ? ag_apply(&running_ops[what], AG_LIST(x), x->type, AG_INTS(axis, false))
                    : ag_copy(x);
}

static bool run(const ag_frame *frame) {
    ag_running_array(frame->op->rule, frame->in, frame->out->rank + axis_of(frame->attr),
                     frame->out);
    return true;
}

/* Nothing is divided by an element, so zeros are fine at every order. */
static void push_steep_product(const ag_step *step, const ag_steepness *steepness,
                               ag_tensor *const *tangent, ag_tensor **out,
                               ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    int axis = axis_of(step->attr);
    ag_tensor *terms = ag_binary(steepness[0] ? AG_RULE_carry : AG_RULE_chain, tangent[0],
                                 shifted(out[0], axis, 1));
    out_tangent[0] = recurrence(step->in.at[0], terms, axis, false);
}

static void push_product(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                         ag_tensor **out_tangent) {
    push_steep_product(step, &(ag_steepness){AG_SMOOTH}, tangent, out, out_tangent);
}

static void pull_product(const ag_pull *p, ag_tensor **gradient) {
    int axis = axis_of(p->step.attr);
    gradient[0] = ag_chain(recurrence(p->step.in.at[0], p->cotangent[0], axis, true),
                           shifted(p->out[0], axis, 1));
}

/* An element has an effect on all results from its own on. */
static void reach_product(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    int axis = axis_of(p->step.attr);
    (void)steepness;
    reach[0] = ag_flip(ag_cumsum(ag_flip(p->cotangent[0], axis), axis), axis);
}

/* Whether each maximum `y` is that of the place before, which the element `x` has not beaten. */
static ag_tensor *carried_over(ag_tensor *x, ag_tensor *y, int axis) {
    ag_tensor *before = shifted(ag_stop_gradient(y), axis, -INFINITY);
    ag_tensor *place = ag_iota(x->ctx, x->shape[x->rank + axis], -1 - axis);
    return ag_logical_and(ag_logical_or(ag_le(x, before), ag_ne(before, before)), ag_gt(place, 0));
}

static void push_maximum(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                         ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    int axis = axis_of(step->attr);
    ag_tensor *carried = carried_over(step->in.at[0], out[0], axis);
    out_tangent[0] =
        recurrence(ag_cast(carried, out[0]->dtype), ag_where(carried, 0, tangent[0]), axis, false);
}

static void pull_maximum(const ag_pull *p, ag_tensor **gradient) {
    int axis = axis_of(p->step.attr);
    ag_tensor *carried = carried_over(p->step.in.at[0], p->out[0], axis);
    ag_tensor *links = ag_cast(carried, p->in_type[0].dtype);
    gradient[0] = ag_where(carried, 0, recurrence(links, p->cotangent[0], axis, true));
}

static const ag_steep_rules steep_product = {.push = push_steep_product, .reach = reach_product};

#define RUNNING(text, what)                                                                        \
    .name = (text), .rule = (what), .run = run, .write_c = ag_running_in_c,                        \
    .batch_axes = ag_axes_before_lines, .batch = ag_batch_leading
static const ag_op running_ops[] = {
    {RUNNING("cumprod", AG_RUNNING_PRODUCT), .push = push_product, .pull = pull_product,
     .reads = ag_reads_all, .steep = &steep_product, .pattern = ag_cumsum_pattern},
    {RUNNING("cummax", AG_RUNNING_MAX), .push = push_maximum, .pull = pull_maximum,
     .reads = ag_reads_all, .steep = &ag_reach_by_pull, .pattern = ag_cumsum_pattern}};

ag_tensor *ag_cumprod(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    int64_t along = axis;
    ag_tensor *operand = ag_enter_along("cumprod", x, &along);
    return running(AG_RUNNING_PRODUCT, operand, along);
}

ag_tensor *ag_cummax(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    int64_t along = axis;
    ag_tensor *operand = ag_enter_along("cummax", x, &along);
    return operand ? ag_convert(running(AG_RUNNING_MAX, operand, along), x->dtype) : NULL;
}

/* Each sum is kept relative to the running maximum, which cancels and so is a constant. The sum is
 * at least 1, unless all terms so far are masked by -inf. */
static ag_tensor *logcumsumexp_formula(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    int axis = axis_of(attr);
    double largest = x->dtype == AG_F32 ? FLT_MAX : DBL_MAX;
    ag_tensor *peak = running(AG_RUNNING_MAX, ag_stop_gradient(x), axis);
    ag_tensor *finite = ag_clamp(peak, -largest, largest);
    ag_tensor *links = ag_exp(ag_sub(shifted(peak, axis, -largest), finite));
    ag_tensor *sums = recurrence(links, ag_exp(ag_sub(x, finite)), axis, false);
    return ag_add(peak, ag_off_pole(AG_RULE_log, ag_where(ag_eq(sums, 0), 1, sums)));
}

ag_tensor *ag_logcumsumexp(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    int64_t along = axis;
    if (!ag_enter_along("logcumsumexp", x, &along)) return NULL;
    ag_tensor *operand = ag_convert(x, ag_floating(x->dtype));
    return ag_blame("logcumsumexp", AG_LIST(x),
                    x->count ? ag_fused(logcumsumexp_formula, AG_LIST(operand), AG_INTS(along))
                             : ag_copy(operand));
}
