/* ag_traced_function. Each call traces the body, so it sees the present data and branches, and then
 * replays the schedule of that trace. Only ag_compile makes calls skip the body. */
#include "control/c_code.h"
#include "ops/guard.h"
#include "trace/deferred.h"
#include "trace/paths.h"

#include <pthread.h>

/* Finding the repeats takes ten times as long as tracing, so the last few schedules are kept. */
#define KEPT_SCHEDULES 4

/* A batch of so many fills the vectors by itself. */
#define ENOUGH_LANES 16

/* The integers are the shape of the result. */
typedef struct {
    ag_labelled_fn base;
    ag_traced_body body;
    int64_t inputs;
    pthread_mutex_t lock;
    ag_schedule *kept[KEPT_SCHEDULES]; /* references, the latest first */
} traced;

static ag_type result_of(const ag_fn *f) { return (ag_type){AG_F64, f->ints.count, f->ints.at}; }

/* Makes `made`, or if that is NULL the kept schedule with this digest, the latest. Gives it. */
static ag_schedule *keep(traced *self, ag_ctx *ctx, uint64_t digest, bool has_lanes,
                         ag_schedule *made) {
    pthread_mutex_lock(&self->lock);
    int k = 0;
    while (k < KEPT_SCHEDULES - 1 && self->kept[k] &&
           (self->kept[k]->digest != digest || self->kept[k]->has_lanes != has_lanes))
        k++;
    ag_schedule *old = self->kept[k];
    bool found = old && old->digest == digest && old->has_lanes == has_lanes;
    ag_schedule *latest = ag_retain(found ? old : made);
    if (latest) {
        for (; k > 0; k--) self->kept[k] = self->kept[k - 1];
        self->kept[0] = ag_retain(latest);
    }
    pthread_mutex_unlock(&self->lock);
    if (latest) ag_release(ctx, old);
    return latest;
}

static bool has_lanes(ag_list in) {
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = in.at[k];
        while (x->value) x = x->value;
        if (x->count && x->count >= ENOUGH_LANES * in.at[k]->count) return true;
    }
    return false;
}

/* Gives a reference. NULL after an error, and if the branches were guessed. */
static ag_schedule *schedule_at(traced *self, ag_ctx *ctx, ag_list in) {
    ag_fn *f = &self->base.fn;
    size_t height = ctx->height;
    bool guessed = false, lanes = has_lanes(in);
    if (ctx->user_log) ag_log_body(ctx, f, f->user);
    void *user = ag_lend_user_data(ctx, f->user);
    const ag_trace *t =
        ag_trace_body(ctx, self->body, in, ag_elements(result_of(f)), user, &guessed);
    ag_return_user_data(ctx, f->user, user);
    ag_schedule *s = NULL;
    if (t && !guessed && t->result.count) {
        uint64_t digest = ag_trace_digest(ctx, t);
        s = keep(self, ctx, digest, lanes, NULL);
        ag_schedule *made = s ? NULL : ag_schedule_of(ctx, t, lanes);
        if (made) s = keep(self, ctx, digest, lanes, made);
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return s;
}

static traced *traced_new(ag_ctx *ctx, ag_traced_body body, int64_t inputs, ag_ints shape);

/* A recording may change the user's data before the plan runs the body, so a copy remembers it. */
static ag_tensor *deferred(const traced *self, ag_ctx *ctx, ag_list in) {
    const ag_fn *f = &self->base.fn;
    traced *copy = traced_new(ctx, self->body, self->inputs, f->ints);
    if (!copy) return NULL;
    copy->base.fn.user = (ag_user){f->user.data, f->user.bytes, NULL};
    if (ctx->user_log) copy->base.fn.user.state = ag_log_call(ctx, f->user);
    ag_type type = result_of(f);
    ag_tensor *y = NULL;
    ag_call_deferred(ctx, &copy->base.fn, in, &type, &y);
    return y;
}

static ag_tensor *results_at(traced *self, ag_ctx *ctx, ag_list in) {
    ag_type type = result_of(&self->base.fn);
    ag_code_identity code = {self->body.run, self->base.fn.user.data, ag_elements(type)};
    ag_schedule *s = ag_own(ctx, schedule_at(self, ctx, in));
    if (ctx->status || !code.results) return ctx->status ? NULL : ag_tensor_new(ctx, type);
    ag_note_path(ctx, code, s);
    ag_tensor *y = s ? ag_replay_schedule(ctx, s, in.at) : ag_depend_as_paths_do(ctx, code, in);
    return y || ctx->status ? ag_reshaped(y, type) : deferred(self, ctx, in);
}

/* The inputs stay apart, so that data gets no derivatives, and a parameter no batch axis. */
static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    static const ag_op blamed = {.name = "traced_function", .label = ag_label_of};
    traced *self = (traced *)f;
    ag_step step = {.op = &blamed, .ctx = ctx, .in = in, .payload = f};
    ag_tensor **x = ag_flat_operands(&step, self->inputs);
    for (int k = 0; x && k < in.count; k++)
        if (x[k]->weak) x[k] = ag_cast(x[k], AG_F64);
    if (!x || ctx->status) return;
    bool doubted = ag_doubt_path(false);
    out[0] = results_at(self, ctx, (ag_list){x, in.count});
    if (out[0] && out[0]->weak) out[0] = ag_cast(out[0], AG_F64);
    ag_doubt_path(doubted);
}

static void clear(ag_ctx *ctx, ag_fn *f) {
    traced *self = (traced *)f;
    for (int k = 0; k < KEPT_SCHEDULES; k++) ag_release(ctx, self->kept[k]);
    pthread_mutex_destroy(&self->lock);
    ag_clear_labelled(ctx, f);
}

static const ag_fn_kind kind = {
    .name = "traced_function", .has_user = true, .invoke = invoke, .clear = clear};

static traced *traced_new(ag_ctx *ctx, ag_traced_body body, int64_t inputs, ag_ints shape) {
    traced *self = ag_fn_new(ctx, &kind, sizeof *self, 1, NULL, shape);
    if (!self) return NULL;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (!ag_with_label(&self->base, body.name)) return NULL;
    self->body = (ag_traced_body){self->base.name, body.run};
    self->inputs = inputs;
    return self;
}

ag_fn *(ag_traced_function)(ag_ctx *ctx, ag_traced_body body, int64_t inputs, ag_ints shape,
                            void *user) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_type result = {AG_F64, shape.count, shape.at};
    if (!ag_check_flat_sizes(ctx, kind.name, inputs, result)) return NULL;
    if (!body.run) return ag_error(ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "the body is NULL");
    if (inputs >= AG_MOST_NODES || ag_elements(result) >= AG_MOST_NODES)
        return ag_error(ctx, AG_ERROR_LIMIT, kind.name, AG_EMPTY,
                        "x or y is past the limit of 2^27 - 1 elements");
    traced *self = traced_new(ctx, body, inputs, shape);
    if (self) self->base.fn.user.data = user;
    return (ag_fn *)self;
}
