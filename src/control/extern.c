/* Foreign code. One op calls any of its callbacks, and the rules of each are calls of the others.
 * Every operand is a vector, after the leading axes of any batches. */
#include "control/c_code.h"
#include "control/lanes.h"
#include "control/typed_code.h"
#include "core/rerun.h"

/* The operands are x, then v for JVP, w for VJP, and w and v for HVP; typed code may add its
 * integers. VALUE gives y, and then any integers. JOINT gives those and the Jacobian: it has no
 * rules, since only a step that ag_may_run_once becomes one. */
typedef enum { VALUE, JVP, VJP, JACOBIAN, HVP, JOINT } callback;

/* The integers are the shape of the result, unless the code is typed. */
typedef struct {
    ag_labelled_fn base;
    ag_extern_callbacks code;
    int64_t n, m;
    ag_typed_code typed; /* zeros if it is not */
    ag_kept_type type[];
} foreign;

static const ag_op call_op, joint_op;

static callback callback_of(ag_ints attr) { return (callback)attr.at[1]; }

static size_t bytes_with_types(int64_t count) {
    return sizeof(foreign) + sizeof(ag_kept_type) * (size_t)count;
}

/* The callback that serves a lane's step. */
static callback callback_for(const ag_frame *lane) {
    const ag_extern_callbacks *code = &((foreign *)lane->payload)->code;
    callback which = callback_of(lane->attr);
    if (which == JOINT && !lane->out[lane->outputs - 1].data) which = VALUE;
    return (which == VALUE && !code->value) || (which == JACOBIAN && !code->jacobian) ? JOINT
                                                                                      : which;
}

static int call_back(const ag_extern_callbacks *code, callback which, const double *const *in,
                     double *out, double *rows, void *user) {
    AG_IN_USER_CODE;
    switch (which) {
    case VALUE: return code->value(in[0], out, user);
    case JVP: return code->jvp(in[0], in[1], out, user);
    case VJP: return code->vjp(in[0], in[1], out, user);
    case JACOBIAN: return code->jacobian(in[0], rows, user);
    case HVP: return code->hvp(in[0], in[1], in[2], out, user);
    default: return code->value_and_jacobian(in[0], out, rows, user);
    }
}

/* Memory for what a callback must write, and the step does not give. */
static void *unwanted(ag_ctx *ctx, int64_t rows, int64_t columns) {
    if (!ag_check_count(ctx, (ag_type){AG_F64, 2, (int64_t[]){rows, columns}})) return NULL;
    return ag_own(ctx, ag_block_new(ctx, sizeof(double) * (size_t)(rows * columns), NULL));
}

static bool run_lane(const ag_frame *lane) {
    static const char *const name[] = {"value",    "jvp", "vjp",
                                       "jacobian", "hvp", "value_and_jacobian"};
    ag_ctx *ctx = lane->ctx;
    const foreign *self = lane->payload;
    size_t height = ctx->height;
    callback asked = callback_of(lane->attr), which = callback_for(lane);
    const double *in[4] = {0};
    for (int k = 0; k < lane->inputs; k++) in[k] = (const double *)lane->in[k].data;
    double *out = (double *)lane->out->data, *rows = (double *)lane->out[lane->outputs - 1].data;
    if (!out || (which == JOINT && asked == JACOBIAN)) out = unwanted(ctx, 1, self->m);
    if (which == JOINT && (asked == VALUE || !rows)) rows = unwanted(ctx, self->m, self->n);

    void *user = ag_lend_user_data(ctx, self->base.fn.user);
    ag_typed_run typed = {.typed = &self->typed, .type = self->type, .user = user};
    if (self->typed.takes.integers)
        typed.given_integers = (int64_t *)lane->in[lane->inputs - 1].data;
    if (self->typed.gives.integers)
        typed.found_integers = lane->outputs > 1 && lane->out[1].data
                                   ? (void *)lane->out[1].data
                                   : unwanted(ctx, 1, self->typed.gives.integers);
    if (self->typed.takes.arrays)
        typed.spare = unwanted(ctx, 1, ag_typed_spare_bytes(&self->typed) / 8);

    int status =
        ctx->status ? 0 : call_back(&self->code, which, in, out, rows, typed.spare ? &typed : user);
    ag_return_user_data(ctx, self->base.fn.user, user);
    if (status)
        AG_LANE_ERROR(lane, AG_ERROR_EXTERNAL, "the callback `%s` returned %d", name[which],
                      status);
    if (ctx->height > height) ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static bool run(const ag_frame *frame) { return ag_run_lanes(frame, run_lane); }

/* The leading axes of `x`, then `own`. */
static ag_type after_leading(const ag_tensor *x, ag_ints own, int64_t *shape) {
    int leading = x->rank - 1;
    for (int d = 0; d < leading + own.count; d++)
        shape[d] = d < leading ? x->shape[d] : own.at[d - leading];
    return (ag_type){AG_F64, leading + own.count, shape};
}

/* Where the code is called. */
typedef struct {
    foreign *self;
    ag_tensor *x;
    ag_tensor *integers; /* NULL if it takes none */
} point;

static point point_of(const ag_step *step) {
    foreign *self = step->payload;
    ag_list in = step->in;
    return (point){self, in.at[0], self->typed.takes.integers ? in.at[in.count - 1] : NULL};
}

/* Sets up to three results, and gives the last. */
static ag_tensor *call_for_all(point at, callback which, ag_list seeds, ag_tensor **out) {
    foreign *self = at.self;
    ag_tensor *operand[4] = {at.x};
    ag_list in = {operand, 1};
    for (int k = 0; k < seeds.count; k++) operand[in.count++] = seeds.at[k];
    if (self->typed.takes.integers) operand[in.count++] = at.integers;
    ag_ctx *ctx = ag_enter("extern", in);
    if (!ctx) return NULL;

    int64_t shape[3][AG_RANK_CAPACITY], sizes[] = {self->m, self->n};
    ag_ints first = {sizes + (which == VJP || which == HVP), which == JACOBIAN ? 2 : 1};
    ag_type type[3] = {after_leading(at.x, first, shape[0])};
    int count = 1;
    if ((which == VALUE || which == JOINT) && self->typed.gives.integers)
        type[count++] =
            ag_retyped(after_leading(at.x, AG_INTS(self->typed.gives.integers), shape[1]), AG_I64);
    if (which == JOINT) type[count++] = after_leading(at.x, (ag_ints){sizes, 2}, shape[2]);
    ag_ints attr = AG_INTS(first.count, which, ag_state_word(self->base.fn.user));
    ag_dispatch(&(ag_step){which == JOINT ? &joint_op : &call_op, ctx, in, type, count, attr, self},
                out);
    return out[count - 1];
}

/* Gives the first result. */
static ag_tensor *call(point at, callback which, ag_list seeds) {
    ag_tensor *out[2] = {0};
    call_for_all(at, which, seeds, out);
    return out[0];
}

static ag_tensor *lacks(point at, const char *what) {
    ag_step step = {.op = &call_op, .ctx = ag_context_of(at.x), .payload = at.self};
    if (step.ctx) ag_step_error(&step, AG_ERROR_DERIVATIVE, AG_EMPTY, "%s", what);
    return NULL;
}

static ag_tensor *first_order(point at, callback which, ag_tensor *seed) {
    const ag_extern_callbacks *code = &at.self->code;
    if (which == JVP ? code->jvp : code->vjp) return call(at, which, AG_LIST(seed));
    if (code->jacobian || code->value_and_jacobian)
        return ag_slopes_times(call(at, JACOBIAN, AG_EMPTY), seed, which == VJP);
    return lacks(at, which == JVP ? "forward mode needs `jvp` or `jacobian`, and it has neither"
                                  : "reverse mode needs `vjp` or `jacobian`, and it has neither");
}

static ag_tensor *second_order(point at, ag_tensor *w, ag_tensor *v) {
    if (at.self->code.hvp) return call(at, HVP, AG_LIST(w, v));
    return lacks(at, "a second derivative needs `hvp`, which it lacks");
}

/* A vector, `rows` times over. It may be NULL. */
static ag_tensor *repeated(ag_tensor *vector, int64_t rows) {
    if (!vector) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    int last = vector->rank - 1;
    ag_type type = after_leading(vector, AG_INTS(rows, vector->shape[last]), shape);
    return ag_broadcast(ag_insert_axes(vector, last, 1), ag_retyped(type, vector->dtype));
}

/* Row i is the Hessian of result i times `v`, which has such rows or is one for all. */
static ag_tensor *by_result(point at, ag_tensor *v) {
    int64_t shape[AG_RANK_CAPACITY], m = at.self->m;
    ag_type square = after_leading(at.x, AG_INTS(m, m), shape);
    return second_order((point){at.self, repeated(at.x, m), repeated(at.integers, m)},
                        ag_broadcast(ag_eye(at.x->ctx, AG_F64, m), square),
                        v->rank < square.rank ? repeated(v, m) : v);
}

static const char third_order[] = "foreign code has no derivatives past the second";

static ag_tensor *push_x(const ag_step *step, ag_tensor *dx) {
    point at = point_of(step);
    switch (callback_of(step->attr)) {
    case VALUE: return first_order(at, JVP, dx);
    case JVP: return ag_slopes_times(by_result(at, dx), step->in.at[1], false);
    case VJP: return second_order(at, step->in.at[1], dx);
    case JACOBIAN: return by_result(at, dx);
    default: return lacks(at, third_order);
    }
}

static ag_tensor *pull_x(const ag_step *step, ag_tensor *cotangent) {
    point at = point_of(step);
    switch (callback_of(step->attr)) {
    case VALUE: return first_order(at, VJP, cotangent);
    case JVP: return second_order(at, cotangent, step->in.at[1]);
    case VJP: return second_order(at, step->in.at[1], cotangent);
    case JACOBIAN: return ag_sum(by_result(at, cotangent), AG_AXES(-2));
    default: return lacks(at, third_order);
    }
}

/* If one run can serve a value and this product: sets the results, and gives the Jacobian. */
static ag_tensor *run_jointly(const ag_step *step, callback product, ag_tensor **out) {
    const ag_extern_callbacks *code = &((foreign *)step->payload)->code;
    if (callback_of(step->attr) != VALUE || !code->value_and_jacobian ||
        (product == JVP ? code->jvp : code->vjp) || !ag_may_run_once(step))
        return NULL;
    ag_tensor *all[3] = {0}, *jacobian = call_for_all(point_of(step), JOINT, AG_EMPTY, all);
    for (int k = 0; k < step->outputs; k++) out[k] = all[k];
    return jacobian;
}

static ag_tensor *linearize(const ag_step *step, ag_tensor **out) {
    return run_jointly(step, VJP, out);
}

/* Every callback is linear in each of its seeds. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_tensor *jacobian = run_jointly(step, JVP, out);
    if (jacobian)
        out_tangent[0] = ag_slopes_times(jacobian, tangent[0], false);
    else if (ag_dispatch(step, out))
        out_tangent[0] =
            ag_add_linear_terms(step, tangent, 1, tangent[0] ? push_x(step, tangent[0]) : NULL);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    ag_tensor *const *in = step->in.at, *cotangent = p->cotangent[0];
    if (p->residual) {
        gradient[0] = ag_slopes_times(p->residual, cotangent, true);
        return;
    }
    if (!ag_check_rerun(p)) return;
    point at = point_of(step);
    callback which = callback_of(step->attr);
    if (p->wanted[0]) gradient[0] = pull_x(step, cotangent);
    if (which == HVP) {
        if (p->wanted[1]) gradient[1] = ag_slopes_times(by_result(at, in[2]), cotangent, false);
        if (p->wanted[2]) gradient[2] = second_order(at, in[1], cotangent);
    } else if (step->in.count > 1 && p->wanted[1]) {
        gradient[1] = first_order(at, which == JVP ? VJP : JVP, cotangent);
    }
}

static callback some_product(const foreign *self) { return self->code.vjp ? VJP : JVP; }

static ag_tensor *sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed) {
    point at = point_of(step);
    at.x = x;
    return seed ? first_order(at, some_product(at.self), seed) : call(at, VALUE, AG_EMPTY);
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    const foreign *self = step->payload;
    return ag_code_digest(step, callback_of(step->attr) == VALUE ? out[0] : NULL, sibling,
                          some_product(self) == VJP ? self->m : self->n);
}

#define CALLS_THE_CODE                                                                             \
    .name = "extern", .impure = true, .effects = true, .label = ag_label_of, .run = run,           \
    .prepare = ag_prepare_lanes, .batch = ag_batch_leading

static const ag_op joint_op = {CALLS_THE_CODE, .skips_unread = true};
static const ag_op call_op = {CALLS_THE_CODE,          .calls_back = true, .digest = digest,
                              .linearize = linearize,  .push = push,       .pull = pull,
                              .reads = ag_reads_inputs};

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const ag_typed_code *typed = &((foreign *)f)->typed;
    foreign *self =
        ag_with_user_state(ctx, f, bytes_with_types(typed->takes.arrays + typed->gives.arrays));
    if (!self) return;
    ag_step whole = {.op = &call_op, .ctx = ctx, .in = in, .payload = f};
    if (!typed->takes.arrays) {
        ag_tensor *y = call((point){self, ag_flat_operand(&whole, self->n), NULL}, VALUE, AG_EMPTY);
        out[0] = ag_reshaped(y, (ag_type){AG_F64, f->ints.count, f->ints.at});
        return;
    }
    ag_tensor *given[2] = {0}, *found[2] = {0};
    ag_join_typed_inputs(&whole, typed, self->type, given);
    ag_tensor *x = self->m ? given[0] : ag_stop_gradient(given[0]);
    if (call_for_all((point){self, x, given[1]}, VALUE, AG_EMPTY, found))
        ag_split_typed_results(typed, self->type, found, out);
}

static bool is_typed(const ag_typed_callbacks *c) {
    return c->takes.count || c->gives.count || c->value || c->jvp || c->vjp ||
           c->value_and_jacobian || c->hvp;
}

static bool check_callbacks(ag_ctx *ctx, const ag_extern_callbacks *c) {
    if (!ag_usable(ctx)) return false;
    bool has_value = c->value || c->value_and_jacobian;
    if (!is_typed(&c->typed)) {
        ag_check_flat_sizes(ctx, "extern", c->inputs,
                            (ag_type){AG_F64, c->shape.count, c->shape.at});
    } else if (has_value || c->inputs || c->shape.count || c->jvp || c->vjp || c->jacobian ||
               c->hvp) {
        ag_error(
            ctx, AG_ERROR_ARGUMENT, "extern", AG_EMPTY,
            "`typed` replaces the sizes and the callbacks on doubles, so give only one of them");
    } else {
        ag_check_typed_callbacks(ctx, &c->typed);
        has_value = c->typed.value || c->typed.value_and_jacobian;
    }
    if (!has_value) ag_error(ctx, AG_ERROR_ARGUMENT, "extern", AG_EMPTY, "`value` is NULL");
    return !ctx->status;
}

ag_fn *ag_extern(ag_ctx *ctx, ag_extern_callbacks callbacks) {
    static const ag_fn_kind kind = {
        .name = "extern", .has_user = true, .invoke = invoke, .clear = ag_clear_labelled};
    if (!check_callbacks(ctx, &callbacks)) return NULL;
    const ag_typed_callbacks *typed = &callbacks.typed;
    foreign *self = ag_fn_new(ctx, &kind, bytes_with_types(typed->takes.count + typed->gives.count),
                              is_typed(typed) ? typed->gives.count : 1, NULL, callbacks.shape);
    if (!self) return NULL;
    self->base.fn.user.data = callbacks.user;
    if (is_typed(typed)) {
        self->code = ag_adapt_typed_code(typed, &self->typed, self->type);
        self->n = self->typed.takes.reals;
        self->m = self->typed.gives.reals;
    } else {
        self->code = callbacks;
        self->n = callbacks.inputs;
        self->m = ag_product(callbacks.shape.at, callbacks.shape.count);
    }
    return ag_with_label(&self->base, callbacks.name);
}
