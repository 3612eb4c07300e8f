#include "calls.h"

#include "support/routes.h"
#include "support/timing.h"
#include "support/workloads.h"

#include <string.h>

const char *const mode_names[MODES] = {"value", "jvp", "vjp"};

/* An eager row uses the duals and the tape, as PyTorch's does: ag_call would copy every view. */
typedef struct {
    const program *p;
    int result;
    tensors seeds; /* the tangents, or the cotangent */
    tensors out;   /* the value, or else the derivatives */
    ag_mark mark;
} timed_call;

ag_tensor *run_step(const program *p, ag_tensor *const *operands, int result) {
    ag_tensor *results[MAX_RESULTS] = {0};
    step_run(p->steps, p->ctx, operands, results);
    return results[result];
}

static bool call_value(void *user) {
    timed_call *c = user;
    ag_collect(c->mark, AG_EMPTY);
    c->out.at[0] = run_step(c->p, c->p->inputs, c->result);
    return c->out.at[0];
}

static bool call_jvp(void *user) {
    timed_call *c = user;
    const program *p = c->p;
    ag_collect(c->mark, AG_EMPTY);
    ag_duals *duals = ag_duals_begin(p->ctx);
    ag_tensor *in[MAX_OPERANDS];
    memcpy(in, p->inputs, sizeof in);
    for (int k = 0; k < p->wrt_count; k++)
        in[p->wrt[k]] = ag_make_dual(duals, in[p->wrt[k]], c->seeds.at[k]);
    c->out.at[0] = ag_tangent(duals, run_step(p, in, c->result));
    return c->out.at[0];
}

static bool call_vjp(void *user) {
    timed_call *c = user;
    const program *p = c->p;
    ag_collect(c->mark, AG_EMPTY);
    ag_tape *tape = ag_tape_begin(p->ctx);
    ag_tensor *in[MAX_OPERANDS];
    memcpy(in, p->inputs, sizeof in);
    for (int k = 0; k < p->wrt_count; k++) in[p->wrt[k]] = ag_watch(tape, in[p->wrt[k]]);
    ag_backward(tape, run_step(p, in, c->result), c->seeds.at[0]);
    for (int k = 0; k < p->wrt_count; k++) c->out.at[k] = ag_gradient(tape, in[p->wrt[k]]);
    return ag_status(p->ctx) == AG_OK;
}

/* PyTorch's gradients of these ops are views of the cotangent. Ours are too if it is constant; one
 * that the caller may still write is copied. */
static bool hands_on_cotangent(const program *p) {
    return strcmp(p->steps->op, "cat") == 0 || strcmp(p->steps->op, "stack") == 0;
}

static ag_tensor *as_constant(ag_ctx *ctx, ag_tensor *x) {
    return ag_wrap_as(ctx, ag_dtype_of(x), ag_shape_of(x), (void *)ag_data(x),
                      (ag_layout){.constant = true});
}

static tensors seeds_for(const program *p, int result, call_mode mode) {
    tensors seeds = {.count = mode == VALUE ? 0 : mode == JVP ? p->wrt_count : 1};
    for (int k = 0; k < seeds.count; k++) {
        ag_tensor *like = mode == JVP ? p->inputs[p->wrt[k]] : run_step(p, p->inputs, result);
        seeds.at[k] = stream_tensor(p->ctx, 200 + k, ag_dtype_of(like), ag_shape_of(like), -1, 1);
    }
    if (mode == VJP && hands_on_cotangent(p)) seeds.at[0] = as_constant(p->ctx, seeds.at[0]);
    return seeds;
}

measurement time_eagerly(const program *p, int result, call_mode mode, double budget) {
    static bool (*const calls[])(void *) = {call_value, call_jvp, call_vjp};
    timed_call c = {.p = p,
                    .result = result,
                    .seeds = seeds_for(p, result, mode),
                    .out.count = mode == VJP ? p->wrt_count : 1};
    c.mark = ag_mark_now(p->ctx);
    double seconds = measure(calls[mode], &c, budget).seconds;
    return (measurement){seconds, fingerprint_of(list_of(&c.out))};
}

static ag_tensor *step_body(ag_list in, void *user) {
    const timed_call *c = user;
    return run_step(c->p, in.at, c->result);
}

typedef struct {
    ag_fn *plan;
    tensors in, out;
} compiled_call;

static bool call_compiled(void *user) {
    compiled_call *c = user;
    return ag_call(c->plan, list_of(&c->in), (ag_slots){c->out.at, c->out.count}) == AG_OK;
}

measurement time_compiled(const program *p, int result, call_mode mode, double budget) {
    timed_call step = {.p = p, .result = result};
    ag_fn *f = ag_function(p->ctx, step_body, &step);
    if (mode != VALUE) f = (mode == JVP ? ag_jvp : ag_vjp)(f, program_wrt(p));
    tensors seeds = seeds_for(p, result, mode);
    compiled_call c = {.plan = ag_compile(f), .in = joined(program_inputs(p), list_of(&seeds))};
    c.out = call_all(c.plan, list_of(&c.in));
    for (int k = 0; k < c.out.count; k++) c.out.at[k] = ag_copy(c.out.at[k]);
    double seconds = measure(call_compiled, &c, budget).seconds;
    int values = mode != VALUE;
    return (measurement){seconds,
                         fingerprint_of((ag_list){c.out.at + values, c.out.count - values})};
}
