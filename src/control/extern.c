/* Foreign code. One op calls any of its callbacks, and the rules of each are calls of the others.
 * Every operand is a vector of doubles, after the leading axes of any batches. */
#include "control/c_code.h"
#include "control/lanes.h"
#include "core/rerun.h"

/* The operands are x, then v for JVP, w for VJP, and w and v for HVP. */
typedef enum { VALUE, JVP, VJP, JACOBIAN, HVP } callback;
static const char *const callback_name[] = {"value", "jvp", "vjp", "jacobian", "hvp"};

/* The integers are the shape of the result. */
typedef struct {
    ag_labelled_fn base;
    ag_extern_callbacks code;
    int64_t n, m;
} foreign;

static const ag_op call_op;

static bool call_back(const ag_frame *lane) {
    const ag_extern_callbacks *code = &((foreign *)lane->payload)->code;
    const double *in[3] = {0};
    for (int k = 0; k < lane->inputs; k++) in[k] = (const double *)lane->in[k].data;
    double *out = (double *)lane->out->data;
    callback which = (callback)lane->attr.at[1];
    ag_user own = ((ag_fn *)lane->payload)->user;
    void *user = ag_lend_user_data(lane->ctx, own);
    if (lane->ctx->status) return false;
    int status;
    AG_CALL_BACK(status = which == VALUE      ? code->value(in[0], out, user)
                          : which == JVP      ? code->jvp(in[0], in[1], out, user)
                          : which == VJP      ? code->vjp(in[0], in[1], out, user)
                          : which == JACOBIAN ? code->jacobian(in[0], out, user)
                                              : code->hvp(in[0], in[1], in[2], out, user));
    ag_return_user_data(lane->ctx, own, user);
    if (status)
        AG_LANE_ERROR(lane, AG_ERROR_EXTERNAL, "the callback `%s` returned %d",
                      callback_name[which], status);
    return !lane->ctx->status;
}

static bool run(const ag_frame *frame) { return ag_run_lanes(frame, call_back); }

/* The leading axes of `x`, then `own`. */
static ag_type after_leading(const ag_tensor *x, ag_ints own, int64_t *shape) {
    int leading = x->rank - 1;
    for (int d = 0; d < leading + own.count; d++)
        shape[d] = d < leading ? x->shape[d] : own.at[d - leading];
    return (ag_type){AG_F64, leading + own.count, shape};
}

static ag_tensor *call(foreign *self, callback which, ag_list in) {
    ag_ctx *ctx = ag_enter("extern", in);
    if (!ctx) return NULL;
    int64_t shape[AG_RANK_CAPACITY], sizes[] = {self->m, self->n};
    ag_ints own = {sizes + (which == VJP || which == HVP), which == JACOBIAN ? 2 : 1};
    ag_type type = after_leading(in.at[0], own, shape);
    ag_tensor *out;
    ag_ints attr = AG_INTS(own.count, which, ag_state_word(self->base.fn.user));
    ag_dispatch(&(ag_step){&call_op, ctx, in, &type, 1, attr, self}, &out);
    return out;
}

static ag_tensor *lacks(const ag_step *step, const char *what) {
    ag_step_error(step, AG_ERROR_DERIVATIVE, AG_EMPTY, "%s", what);
    return NULL;
}

/* matrix v, or its transpose times v. */
static ag_tensor *times(ag_tensor *matrix, ag_tensor *v, bool transposed) {
    if (!matrix || !v) return NULL;
    int last = v->rank - 1;
    ag_tensor *terms = ag_chain(matrix, ag_insert_axes(v, last + transposed, 1));
    return ag_sum(terms, AG_AXES(last + !transposed));
}

static ag_tensor *first_order(const ag_step *step, callback which, ag_tensor *seed) {
    foreign *self = step->payload;
    ag_tensor *x = step->in.at[0];
    if (which == JVP ? self->code.jvp : self->code.vjp) return call(self, which, AG_LIST(x, seed));
    if (self->code.jacobian) return times(call(self, JACOBIAN, AG_LIST(x)), seed, which == VJP);
    return lacks(step, which == JVP ? "forward mode needs `jvp` or `jacobian`, and it has neither"
                                    : "reverse mode needs `vjp` or `jacobian`, and it has neither");
}

static ag_tensor *second_order(const ag_step *step, ag_tensor *x, ag_tensor *w, ag_tensor *v) {
    foreign *self = step->payload;
    if (self->code.hvp) return call(self, HVP, AG_LIST(x, w, v));
    return lacks(step, "a second derivative needs `hvp`, which it lacks");
}

/* Row i is the Hessian of result i times `v`, which has such rows or is one for all. */
static ag_tensor *by_result(const ag_step *step, ag_tensor *v) {
    const foreign *self = step->payload;
    ag_tensor *x = step->in.at[0];
    int64_t shape[2][AG_RANK_CAPACITY];
    ag_type rows = after_leading(x, AG_INTS(self->m, self->n), shape[0]);
    ag_type square = after_leading(x, AG_INTS(self->m, self->m), shape[1]);
    if (v->rank < rows.rank) v = ag_insert_axes(v, x->rank - 1, 1);
    return second_order(step, ag_broadcast(ag_insert_axes(x, x->rank - 1, 1), rows),
                        ag_broadcast(ag_eye(step->ctx, AG_F64, self->m), square),
                        ag_broadcast(v, rows));
}

static const char third_order[] = "foreign code has no derivatives past the second";

static ag_tensor *push_x(const ag_step *step, ag_tensor *dx) {
    ag_tensor *const *in = step->in.at;
    switch ((callback)step->attr.at[1]) {
    case VALUE: return first_order(step, JVP, dx);
    case JVP: return times(by_result(step, dx), in[1], false);
    case VJP: return second_order(step, in[0], in[1], dx);
    case JACOBIAN: return by_result(step, dx);
    default: return lacks(step, third_order);
    }
}

static ag_tensor *pull_x(const ag_step *step, ag_tensor *cotangent) {
    ag_tensor *const *in = step->in.at;
    switch ((callback)step->attr.at[1]) {
    case VALUE: return first_order(step, VJP, cotangent);
    case JVP: return second_order(step, in[0], cotangent, in[1]);
    case VJP: return second_order(step, in[0], in[1], cotangent);
    case JACOBIAN: return ag_sum(by_result(step, cotangent), AG_AXES(-2));
    default: return lacks(step, third_order);
    }
}

/* Every callback is linear in each operand after x. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    out_tangent[0] =
        ag_add_linear_terms(step, tangent, 1, tangent[0] ? push_x(step, tangent[0]) : NULL);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    ag_tensor *const *in = step->in.at, *cotangent = p->cotangent[0];
    callback which = (callback)step->attr.at[1];
    if (!ag_check_rerun(p)) return;
    if (p->wanted[0]) gradient[0] = pull_x(step, cotangent);
    if (which == HVP) {
        if (p->wanted[1]) gradient[1] = times(by_result(step, in[2]), cotangent, false);
        if (p->wanted[2]) gradient[2] = second_order(step, in[0], in[1], cotangent);
    } else if (step->in.count > 1 && p->wanted[1]) {
        gradient[1] = first_order(step, which == JVP ? VJP : JVP, cotangent);
    }
}

static callback some_product(const foreign *self) { return self->code.vjp ? VJP : JVP; }

static ag_tensor *sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed) {
    if (!seed) return call(step->payload, VALUE, AG_LIST(x));
    ag_step at_x = ag_step_on(step, &x);
    return first_order(&at_x, some_product(step->payload), seed);
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    const foreign *self = step->payload;
    return ag_code_digest(step, step->attr.at[1] == VALUE ? out[0] : NULL, sibling,
                          some_product(self) == VJP ? self->m : self->n);
}

static const ag_op call_op = {.name = "extern",
                              .impure = true,
                              .calls_back = true,
                              .digest = digest,
                              .effects = true,
                              .label = ag_label_of,
                              .run = run,
                              .prepare = ag_prepare_lanes,
                              .push = push,
                              .pull = pull,
                              .reads = ag_reads_inputs,
                              .batch = ag_batch_leading};

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    foreign *self = ag_with_user_state(ctx, f, sizeof *self);
    if (!self) return;
    ag_tensor *x =
        ag_flat_operand(&(ag_step){.op = &call_op, .ctx = ctx, .in = in, .payload = f}, self->n);
    out[0] =
        ag_reshaped(call(self, VALUE, AG_LIST(x)), (ag_type){AG_F64, f->ints.count, f->ints.at});
}

ag_fn *ag_extern(ag_ctx *ctx, ag_extern_callbacks callbacks) {
    static const ag_fn_kind kind = {
        .name = "extern", .has_user = true, .invoke = invoke, .clear = ag_clear_labelled};
    ag_type result = {AG_F64, callbacks.shape.count, callbacks.shape.at};
    if (!ag_check_flat_sizes(ctx, kind.name, callbacks.inputs, result)) return NULL;
    if (!callbacks.value)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "`value` is NULL");
    foreign *self = ag_fn_new(ctx, &kind, sizeof *self, 1, NULL, callbacks.shape);
    if (!self) return NULL;
    self->code = callbacks;
    self->base.fn.user.data = callbacks.user;
    self->n = callbacks.inputs;
    self->m = ag_elements(result);
    return ag_with_label(&self->base, callbacks.name);
}
