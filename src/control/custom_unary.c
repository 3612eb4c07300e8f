/* An elementwise op from C functions. A kernel has no closure, so the address of the function is
 * its first operand: plans then fuse it, and threads split it, as they do any other. */
#include "control/higher_order.h"
#include "core/rerun.h"
#include "ops/elementwise.h"

typedef union {
    int64_t word;
    double (*of_x)(double x);
    double (*of_x_and_value)(double x, double value);
} address;

#define KERNELS(type, suffix)                                                                      \
    static void value_##suffix(int64_t n, char *const *arg, unsigned splat) {                      \
        double (*f)(double) = n ? (address){*(int64_t *)arg[0]}.of_x : NULL;                       \
        AG_IN_USER_CODE;                                                                           \
        const type *x = (type *)arg[1];                                                            \
        for (int64_t i = 0, dx = !(splat & 2); i < n; i++) ((type *)arg[2])[i] = f(x[i * dx]);     \
    }                                                                                              \
    static void slope_##suffix(int64_t n, char *const *arg, unsigned splat) {                      \
        double (*f)(double, double) = n ? (address){*(int64_t *)arg[0]}.of_x_and_value : NULL;     \
        AG_IN_USER_CODE;                                                                           \
        const type *x = (type *)arg[1], *y = (type *)arg[2];                                       \
        for (int64_t i = 0, dx = !(splat & 2), dy = !(splat & 4); i < n; i++)                      \
            ((type *)arg[3])[i] = f(x[i * dx], y[i * dy]);                                         \
    }
KERNELS(float, f32)
KERNELS(double, f64)

static ag_kernel *kernel(const ag_op *op, ag_dtype from, ag_dtype to) {
    (void)from;
    if (op->order) return to == AG_F32 ? slope_f32 : slope_f64;
    return to == AG_F32 ? value_f32 : value_f64;
}

#define CALL_OP(title, derivative)                                                                 \
    {                                                                                              \
        .name = title, .family = AG_ELEMENTWISE, .order = derivative, .heavy = true,               \
        .impure = true, .kernel = kernel, .batch = ag_batch_elementwise                            \
    }

/* Derivative `order` as a function of x. Past order 0 it is also given the value, which stands for
 * no variable of its own: the next derivative accounts for it. */
typedef struct {
    ag_labelled_fn base;
    address code[3];
    int order;
} derivative;

static const ag_higher_order_kind kind;

static void expand(const ag_step *step, ag_tensor **out) {
    static const ag_op ops[] = {CALL_OP("custom_value", 0), CALL_OP("custom_slope", 1)};
    const derivative *self = step->payload;
    ag_tensor *x = step->in.at[0], *code = ag_integer(step->ctx, self->code[self->order].word);
    ag_tensor *in[] = {code, x, step->in.at[step->in.count - 1]};
    out[0] =
        ag_apply(&ops[self->order > 0], (ag_list){in, 1 + step->in.count}, x->type, AG_NO_ATTR);
}

/* The next derivative, at the step's input. */
static ag_tensor *slope(const ag_step *step, ag_tensor *result) {
    const derivative *self = step->payload;
    if (self->order == 2 || !self->code[self->order + 1].word) {
        ag_step_error(step, AG_ERROR_DERIVATIVE, AG_LIST(step->in.at[0]), "%s",
                      self->order == 2 ? "it has no derivatives past the second"
                                       : "a second derivative needs `curvature`, which it lacks");
        return NULL;
    }
    derivative *next = ag_fn_new(step->ctx, &kind.fn, sizeof *next, 1, NULL, AG_NO_ATTR);
    if (!next) return NULL;
    next->base.name = ag_retain(self->base.name);
    for (int k = 0; k < 3; k++) next->code[k] = self->code[k];
    next->order = self->order + 1;
    ag_tensor *found = NULL;
    ag_invoke_as_op(
        &next->base.fn, step->ctx,
        AG_LIST(step->in.at[0], self->order ? step->in.at[1] : ag_stop_gradient(result)), &found);
    return found;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    if (ag_dispatch(step, out) && tangent[0])
        out_tangent[0] = ag_chain(tangent[0], slope(step, out[0]));
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    if (p->wanted[0] && ag_check_rerun(p))
        gradient[0] = ag_chain(p->cotangent[0], slope(&p->step, p->out[0]));
}

static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_tensor *in[2] = {0};
    for (int k = 0; k < step->in.count; k++)
        in[k] = ag_with_batch(step->in.at[k], batched[k], size);
    ag_invoke_as_op(step->payload, step->ctx, (ag_list){in, step->in.count}, out);
}

static const ag_higher_order_kind kind =
    AG_HIGHER_ORDER_KIND("custom_unary", .like_first_input = true, .expand = expand, .push = push,
                         .pull = pull, .reads = ag_reads_all, .batch = batch);

static void invoke_checked(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (in.count != 1)
        ag_error(ctx, AG_ERROR_ARGUMENT, f->kind->name, in, "it takes 1 input, not %d", in.count);
    else if (ag_check_real(f->kind->name, in))
        ag_invoke_as_op(f->inner, ctx, AG_LIST(ag_convert(in.at[0], ag_floating(in.at[0]->dtype))),
                        out);
}

ag_fn *ag_custom_unary(ag_ctx *ctx, ag_unary_callbacks callbacks) {
    static const ag_fn_kind checked = {.name = "custom_unary", .invoke = invoke_checked};
    if (ctx && (!callbacks.value || !callbacks.slope))
        return ag_error(ctx, AG_ERROR_ARGUMENT, checked.name, AG_EMPTY,
                        "`value` or `slope` is NULL");
    derivative *self = ag_fn_new(ctx, &kind.fn, sizeof *self, 1, NULL, AG_NO_ATTR);
    if (!self) return NULL;
    self->code[0].of_x = callbacks.value;
    self->code[1].of_x_and_value = callbacks.slope;
    self->code[2].of_x_and_value = callbacks.curvature;
    return ag_fn_new(ctx, &checked, sizeof(ag_fn), 1, ag_with_label(&self->base, callbacks.name),
                     AG_NO_ATTR);
}
