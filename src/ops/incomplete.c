/* The incomplete gamma and beta functions. One op stands for each of them and for all its mixed
 * derivatives. Its attribute is an ag_incomplete_partial_, and its slopes are the next ones. */
#include "kernels/special/incomplete.h"

#include "backend/interpret/map.h"
#include "ops/elementwise.h"
#include "ops/in_c/in_c.h"
#include "ops/steep.h"

typedef union {
    int64_t word;
    ag_incomplete_partial_ partial;
} attribute;

static ag_incomplete_partial_ partial_of(ag_ints attr) { return (attribute){attr.at[0]}.partial; }

static int64_t word_of(ag_incomplete_partial_ partial) {
    attribute both = {0};
    both.partial = partial;
    return both.word;
}

static bool run(const ag_frame *frame) {
    int64_t word = frame->attr.at[0];
    ag_array which = {.type = {AG_I64, 0, NULL}, .data = (char *)&word};
    const ag_array *x = &frame->in[frame->inputs - 1];
    ag_map_arrays(ag_incomplete_kernel(partial_of(frame->attr), frame->out->dtype), true,
                  (const ag_array *[]){frame->in, x - 1, x, &which, frame->out}, 4, 5);
    return true;
}

static ag_tensor *slope_by(const ag_step *step, int k) {
    bool by_x = k == step->in.count - 1;
    ag_incomplete_partial_ next = ag_next_partial_(partial_of(step->attr), by_x ? 2 : k);
    if (next.order[0] + next.order[1] + next.order[2] > AG_INCOMPLETE_ORDER) {
        ag_step_error(step, AG_ERROR_ARGUMENT, step->in, "it has no derivatives past order %d",
                      AG_INCOMPLETE_ORDER);
        return NULL;
    }
    return ag_apply(step->op, step->in, step->type[0], AG_INTS(word_of(next)));
}

static void push_by(ag_binary_rule product, const ag_step *step, ag_tensor *const *tangent,
                    ag_tensor **out, ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    ag_tensor *sum = NULL;
    for (int k = 0; k < step->in.count; k++)
        if (tangent[k]) sum = ag_accumulate(sum, ag_binary(product, tangent[k], slope_by(step, k)));
    out_tangent[0] = sum;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    push_by(AG_RULE_chain, step, tangent, out, out_tangent);
}

/* `reach` is NULL away from a pole. */
static void pull_reaching(const ag_pull *p, ag_tensor *reach, ag_tensor **gradient) {
    for (int k = 0; k < p->step.in.count; k++) {
        if (!p->wanted[k]) continue;
        ag_tensor *slope = slope_by(&p->step, k), *cotangent = p->cotangent[0];
        gradient[k] = ag_sum_to(reach ? ag_chain_at_pole(cotangent, slope, reach)
                                      : ag_chain(cotangent, slope),
                                p->in_type[k]);
    }
}

static void pull(const ag_pull *p, ag_tensor **gradient) { pull_reaching(p, NULL, gradient); }

/* The density may be infinite at the ends. */
static bool at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    int last = step->in.count - 1;
    (void)out;
    return varied >> last & 1 &&
           (ag_may_hold(step->in.at[last], 0) || (last == 2 && ag_may_hold(step->in.at[last], 1)));
}

static void push_steep(const ag_step *step, const ag_steepness *steepness,
                       ag_tensor *const *tangent, ag_tensor **out, ag_tensor **out_tangent) {
    (void)steepness;
    push_by(AG_RULE_carry, step, tangent, out, out_tangent);
}

static void pull_steep(const ag_pull *p, const ag_steepness *steepness, ag_tensor *reach,
                       ag_tensor **gradient) {
    (void)steepness;
    pull_reaching(p, reach, gradient);
}

static void reach_all(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    (void)steepness;
    for (int k = 0; k < p->step.in.count; k++)
        if (p->wanted[k]) reach[k] = ag_sum_to(p->cotangent[0], p->in_type[k]);
}

static const ag_steep_rules steep = {at_pole, push_steep, pull_steep, .reach = reach_all};

#define OP(text)                                                                                   \
    {                                                                                              \
        .name = (text), .heavy = true, .run = run, .write_c = ag_incomplete_in_c, .push = push,    \
        .pull = pull, .reads = ag_reads_inputs, .steep = &steep, .batch = ag_batch_elementwise     \
    }
static const ag_op ops[] = {[AG_GAMMAINC_] = OP("gammainc"),
                            [AG_GAMMAINCC_] = OP("gammaincc"),
                            [AG_BETAINC_] = OP("betainc")};

static ag_tensor *incomplete(uint8_t function, ag_list operands) {
    AG_HOLD_FOR_OP(operands.at[0]);
    const ag_op *op = &ops[function];
    ag_mapping m;
    if (!ag_mapping_begin(&m, op->name, operands) || !ag_check_real(op->name, operands))
        return NULL;
    m.type.dtype = ag_floating(ag_promoted(operands));
    ag_mapping_convert(&m, 0, m.type.dtype);
    int64_t word = word_of((ag_incomplete_partial_){.function = function});
    return ag_mapping_end(&m, ag_apply(op, ag_mapping_operands(&m), m.type, AG_INTS(word)));
}

ag_tensor *(ag_gammainc)(ag_tensor *a, ag_tensor *x) {
    return incomplete(AG_GAMMAINC_, AG_LIST(a, x));
}
ag_tensor *(ag_gammaincc)(ag_tensor *a, ag_tensor *x) {
    return incomplete(AG_GAMMAINCC_, AG_LIST(a, x));
}
ag_tensor *(ag_betainc)(ag_tensor *a, ag_tensor *b, ag_tensor *x) {
    return incomplete(AG_BETAINC_, AG_LIST(a, b, x));
}
