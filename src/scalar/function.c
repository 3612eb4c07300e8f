/* The rules of scalar code. A step of order k is the k-th derivative, contracted with a seed on all
 * of its k + 1 sides but one. Each rule moves that open side, or adds a side. */
#include "control/lanes.h"
#include "core/rerun.h"
#include "scalar/code.h"

enum { MOST_ORDERS = 2 };

static const ag_op code_op;

static ag_tensor *derivative(ag_scalar_code *code, bool reverse, ag_list in) {
    ag_ctx *ctx = ag_enter(code_op.name, in);
    if (!ctx) return NULL;
    ag_tensor *x = in.at[0], *out = NULL;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < x->rank; d++)
        shape[d] = d < x->rank - 1 ? x->shape[d] : reverse ? code->n : code->m;
    ag_type type = {AG_F64, x->rank, shape};
    ag_step step = {
        &code_op, ctx, in, &type, 1, AG_INTS(reverse, ag_state_word(code->carrier.fn.user)), code};
    int order = in.count - 1;
    if (order > MOST_ORDERS)
        ag_step_error(&step, AG_ERROR_DERIVATIVE, AG_EMPTY,
                      "scalar code has no derivatives past the second; a kernel of ag_map has all");
    if (order < MOST_ORDERS) ag_guard_code(code, ag_form_of(order, reverse), x);
    ag_dispatch(&step, &out);
    return out;
}

/* The derivative of the step's own operands, without number `omitted` (or -1), and with `added` put
 * at `place` among those that remain. */
static ag_tensor *rewired(const ag_step *step, bool reverse, int omitted, int place,
                          ag_tensor *added) {
    ag_tensor *in[MOST_ORDERS + 2] = {0};
    int count = 0;
    for (int k = 0; k < step->in.count; k++) {
        if (k == omitted) continue;
        in[count + (count >= place)] = step->in.at[k];
        count++;
    }
    in[place] = added;
    return derivative(step->payload, reverse, (ag_list){in, count + 1});
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    bool reverse = ag_code_is_reverse(step->attr);
    if (!ag_dispatch(step, out)) return;
    if (tangent[0]) *out_tangent = rewired(step, reverse, -1, step->in.count, tangent[0]);
    for (int k = 1; k < step->in.count; k++)
        if (tangent[k])
            *out_tangent = ag_accumulate(*out_tangent, rewired(step, reverse, k, k, tangent[k]));
}

/* The cotangent of a forward step is one of y; that of a reverse step is one more direction. */
static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    bool reverse = ag_code_is_reverse(step->attr);
    if (!ag_check_rerun(p)) return;
    for (int k = 0; k < step->in.count; k++) {
        int place = reverse ? step->in.count - (k > 0) : 1;
        if (p->wanted[k])
            gradient[k] = rewired(step, !(reverse && k == 1), k ? k : -1, place, p->cotangent[0]);
    }
}

static ag_tensor *sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed) {
    return derivative(step->payload, false, (ag_list){(ag_tensor *[]){x, seed}, seed ? 2 : 1});
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    return ag_code_digest(step, step->in.count == 1 ? out[0] : NULL, sibling,
                          ((ag_scalar_code *)step->payload)->n);
}

static const ag_op code_op = {.name = "scalar_function",
                              .label = ag_carried_label,
                              .impure = true,
                              .calls_back = true,
                              .run = ag_run_code,
                              .digest = digest,
                              .push = push,
                              .pull = pull,
                              .reads = ag_reads_inputs,
                              .pattern = ag_code_pattern,
                              .batch = ag_batch_leading};

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_scalar_code *code = ag_with_user_state(ctx, f, sizeof *code);
    if (!code) return;
    ag_tensor *x =
        ag_flat_operand(&(ag_step){.op = &code_op, .ctx = ctx, .in = in, .payload = f}, code->n);
    out[0] = ag_reshaped(derivative(code, false, AG_LIST(x)),
                         (ag_type){AG_F64, f->ints.count, f->ints.at});
}

ag_fn *(ag_scalar_function)(ag_ctx *ctx, ag_bodies bodies, int64_t inputs, ag_ints shape,
                            void *user) {
    static const ag_fn_kind kind = {
        .name = "scalar_function", .has_user = true, .invoke = invoke, .clear = ag_carrier_clear};
    ag_type result = {AG_F64, shape.count, shape.at};
    if (!ag_check_flat_sizes(ctx, kind.name, inputs, result)) return NULL;
    if (!bodies.plain || !bodies.dual || !bodies.taped || !bodies.taped_dual || !bodies.taped_taped)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "a body is NULL");
    if (inputs > INT32_MAX || ag_elements(result) > INT32_MAX)
        return ag_error(ctx, AG_ERROR_LIMIT, kind.name, AG_EMPTY,
                        "x or y is past the limit of 2^31 - 1 elements");
    ag_scalar_code *code = ag_fn_new(ctx, &kind, sizeof *code, 1, NULL, shape);
    if (!code) return NULL;
    code->bodies = bodies;
    code->carrier.fn.user.data = user;
    code->n = inputs;
    code->m = ag_elements(result);
    return ag_carrier_named(&code->carrier, bodies.name);
}
