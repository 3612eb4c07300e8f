/* A higher-order op over a batch. Each hook opens the batch again and runs the op's own hook in it,
 * so that the levels below vmap still see one op with those rules. */
#include "batch/vmap.h"
#include "control/higher_order.h"

/* The inner function is that op's, and the integers say which inputs have a batch axis. */
typedef struct {
    ag_labelled_fn base;
    int64_t size;
} mapped;

typedef struct {
    ag_batch *batch;
    ag_step step; /* of that op, on one lane */
    const int64_t *batched;
} opened;

/* `count` tensors inside the batch: those that `batched` marks, or all if it is NULL. */
static ag_tensor **enter(const opened *o, ag_tensor *const *x, int count, const int64_t *batched) {
    ag_tensor **lane = ag_extended_list(o->step.ctx, (ag_list){x, count}, 0);
    for (int k = 0; lane && k < count; k++)
        if (!batched || batched[k]) lane[k] = ag_batch_enter(o->batch, x[k]);
    return lane;
}

static void leave(const opened *o, ag_tensor **x, int count) {
    for (int k = 0; k < count; k++)
        if (x[k]) x[k] = ag_batch_leave(o->batch, x[k]);
}

static opened open_batch(const ag_step *step) {
    const mapped *self = step->payload;
    ag_fn *original = self->base.fn.inner;
    opened o = {ag_batch_begin(step->ctx, self->size), *step, self->base.fn.ints.at};
    o.step.op = &((const ag_higher_order_kind *)original->kind)->op;
    o.step.payload = original;
    o.step.in.at = enter(&o, step->in.at, step->in.count, o.batched);
    ag_type *type = step->type ? ag_scratch(step->ctx, sizeof *type * (size_t)step->outputs) : NULL;
    for (int k = 0; type && k < step->outputs; k++) type[k] = ag_inner_type(step->type[k], 1);
    o.step.type = type;
    return o;
}

static void expand(const ag_step *step, ag_tensor **out) {
    size_t height = step->ctx->height;
    opened o = open_batch(step);
    if (!step->ctx->status) o.step.op->expand(&o.step, out);
    leave(&o, out, step->outputs);
    ag_list results = {out, step->outputs};
    if (!step->ctx->status && ag_check_closed(&o.step, step->in, results))
        ag_unwind(step->ctx, height, results);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    opened o = open_batch(step);
    tangent = enter(&o, tangent, step->in.count, o.batched);
    if (step->ctx->status) return;
    o.step.op->push(&o.step, tangent, out, out_tangent);
    leave(&o, out, step->outputs);
    leave(&o, out_tangent, step->outputs);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    int inputs = p->step.in.count, outputs = p->step.outputs;
    opened o = open_batch(&p->step);
    ag_tensor **out = enter(&o, p->out, outputs, NULL);
    ag_tensor **cotangent = enter(&o, p->cotangent, outputs, NULL);
    AG_TEMPORARY(p->step.ctx, ag_type, type, inputs);
    if (!o.step.in.at || !out || !type || p->step.ctx->status) return;
    for (int k = 0; k < inputs; k++) type[k] = o.step.in.at[k]->type;
    o.step.op->pull(&(ag_pull){o.step, type, p->wanted, out, cotangent, NULL, p->first}, gradient);
    leave(&o, gradient, inputs);
    for (int k = 0; k < inputs; k++)
        if (gradient[k] && !o.batched[k]) gradient[k] = ag_sum(gradient[k], AG_AXES(0));
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    opened o = open_batch(step);
    out = enter(&o, out, step->outputs, NULL);
    return step->ctx->status ? 0 : o.step.op->digest(&o.step, out);
}

void ag_batch_higher_order(const ag_step *step, const bool *batched, int64_t size,
                           ag_tensor **out) {
    static const ag_higher_order_kind kind = AG_HIGHER_ORDER_KIND(
        "vmap", .expand = expand, .push = push, .pull = pull, .reads = ag_reads_all,
        .digest = digest, .batch = ag_batch_higher_order);
    AG_TEMPORARY(step->ctx, int64_t, marks, step->in.count);
    for (int k = 0; marks && k < step->in.count; k++) marks[k] = batched[k];
    mapped *self = ag_fn_new(step->ctx, &kind.fn, sizeof *self, step->outputs, step->payload,
                             (ag_ints){marks, step->in.count});
    if (!self) return;
    self->size = size;
    self->base.name = ag_retain(((ag_labelled_fn *)step->payload)->name);
    int64_t shape[AG_RANK_CAPACITY];
    bool known = step->type && step->outputs == 1;
    ag_type type = known ? ag_batched_type(*step->type, size, shape) : (ag_type){0};
    ag_dispatch_function(&self->base.fn, step->ctx, step->in, known ? &type : NULL, out);
}
