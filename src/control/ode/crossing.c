/* The function by which a solve for derivatives passes a jump; see jumps.h. That of the user's own
 * equation changes nothing. That of a sensitivity equation is the JVP of `move`. */
#include "control/ode/jumps.h"
#include "control/ode/switches.h"

#include <ambigrad/loops.h>

#include <string.h>

void ag_ode_derive(ag_ode_fn *self, const ag_ode_fn *ode, int inputs, ag_ints wrt,
                   ag_fn *crossing) {
    ag_fn **held = self->base.held, *rate = ode->base.fn.inner;
    for (int k = AG_LAST_RATE; k <= AG_CROSSING; k++) ag_release(self->base.fn.ctx, held[k]);
    held[AG_LAST_RATE] = ag_retain(rate), held[AG_CROSSING] = ag_retain(crossing);
    self->others[AG_LAST_RATE] = inputs - rate->results;
    if (self->order++ == 0)
        held[AG_USER_RATE] = ag_retain(rate), self->others[AG_USER_RATE] = inputs - rate->results;
    for (int k = rate->results; k < wrt.count; k++) {
        int64_t other = wrt.at[k] - rate->results;
        if (other < self->others[AG_USER_RATE]) self->varied |= AG_INPUT_BIT(other);
    }
}

/* Each derivative appends its tangents to the states, and to the parameters. */
ag_list ag_inputs_of_rate(ag_ctx *ctx, const ag_ode_fn *ode, int which, ag_tensor *const *x) {
    int states = ode->base.held[which]->results, others = ode->others[which];
    ag_tensor **in = x && !ctx->status ? ag_extended_list(ctx, (ag_list){x, states}, others) : NULL;
    if (!in) return AG_EMPTY;
    memcpy(in + states, x + ode->base.fn.inner->results, sizeof *in * (size_t)others);
    return (ag_list){in, states + others};
}

/* The inputs of a crossing, as those of the rate: without the place, and if `before` moved by it.
 */
static ag_list at_place(ag_ctx *ctx, const ag_ode_fn *ode, ag_list in, bool before) {
    int n = ode->base.fn.inner->results, place = ag_place_count(ode), count = in.count - place;
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    if (!x) return AG_EMPTY;
    for (int k = 0; before && k < place - 2; k++) x[k] = ag_add(x[k], x[n + 2 + k]);
    if (before) x[n] = ag_add(x[n], x[n + place]);
    memmove(x + n + 1, x + n + 1 + place, sizeof *x * (size_t)(count - n - 1));
    return (ag_list){x, count};
}

static ag_tensor *value_of(const ag_level *duals, ag_tensor *x) {
    return duals && x ? ag_unwrap(duals, x) : ag_stop_gradient(x);
}

/* How much later the switch flips from `in` than from its value `x`, where the states have the
 * rates in `rate`. That is 0, with the right first derivative. */
static ag_tensor *delay_of(ag_ctx *ctx, const ag_ode_fn *ode, const ag_level *duals, ag_list in,
                           ag_list x, ag_tensor *const *rate) {
    ag_fn *user = ode->order ? ode->base.held[AG_USER_RATE] : ode->base.fn.inner;
    ag_tensor *position = ag_unsqueeze(in.at[ode->base.fn.inner->results + 1], 0);
    in = at_place(ctx, ode, in, true);
    if (ode->order)
        in = ag_inputs_of_rate(ctx, ode, AG_USER_RATE, in.at),
        x = ag_inputs_of_rate(ctx, ode, AG_USER_RATE, x.at);
    ag_tensor **flow = ag_extended_list(ctx, (ag_list){rate, user->results}, x.count);
    if (!flow || !x.at || ctx->status) return NULL;
    flow[user->results] = ag_ones_like(x.at[user->results]);
    ag_tensor *speed = ag_index_select(ag_switch_slopes(ctx, user, x, true, flow), position, 0);
    ag_tensor *distance =
        ag_index_select(ag_switches_of(ctx, user, in, true).distance, position, 0);
    return ag_at(ag_chain(ag_sub(value_of(duals, distance), distance), ag_recip(speed)), 0);
}

/* Goes on to the switch at the old rate, crosses there, and comes back at the new rate. */
static void move(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const ag_ode_fn *ode = (ag_ode_fn *)f;
    const ag_level *duals = f->ints.at[0] ? in.at[0]->level : NULL;
    int n = f->results;
    ag_tensor **value = ag_extended_list(ctx, in, n), **x = ag_extended_list(ctx, in, 0);
    if (!value || !x) return;
    ag_tensor **rate = value + in.count;
    for (int k = 0; k < in.count; k++) value[k] = value_of(duals, value[k]);
    ag_list before = at_place(ctx, ode, (ag_list){value, in.count}, true);
    if (ctx->status || !ag_invoke(f->inner, ctx, before, rate)) return;
    ag_tensor *delay = delay_of(ctx, ode, duals, in, before, rate);
    for (int k = 0; k < n; k++) out[k] = x[k] = ag_add(x[k], ag_scaled_by(rate[k], delay));
    x[n] = ag_add(x[n], delay);
    if (ode->order && !ctx->status)
        ag_invoke(ode->base.held[AG_CROSSING], ctx, (ag_list){x, in.count}, out);
    for (int k = 0; k < n; k++) value[k] = value_of(duals, out[k]);
    ag_list after = at_place(ctx, ode, (ag_list){value, in.count}, false);
    if (ctx->status || !ag_invoke(f->inner, ctx, after, rate)) return;
    for (int k = 0; k < n; k++) out[k] = ag_sub(out[k], ag_scaled_by(rate[k], delay));
}

ag_fn *ag_moving_crossing(ag_ctx *ctx, const ag_ode_fn *ode, bool on_duals) {
    static const ag_fn_kind kind = {"ode", .invoke = move, .clear = ag_clear_labelled};
    ag_fn *rate = ode->base.fn.inner;
    return ag_ode_part(ctx, &kind, ode, rate, rate->results, AG_INTS(on_duals));
}

static void give_first_inputs(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    (void)ctx;
    memcpy(out, in.at, sizeof *out * (size_t)f->results);
}

bool ag_ode_run_if(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor **out) {
    static const ag_fn_kind kind = {"ode", .invoke = give_first_inputs};
    if (ctx->status) return false;
    ag_fn *cond = ag_cond(f, ag_fn_new(ctx, &kind, sizeof *f, f->results, NULL, AG_NO_ATTR));
    return cond && ag_invoke(cond, ctx, in, out);
}

/* (rates, the crossing's inputs) -> (rates, states) */
static void cross(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const ag_ode_fn *ode = (ag_ode_fn *)f;
    int n = f->inner->results, count = in.count - n;
    ag_tensor **x = ag_extended_list(ctx, (ag_list){in.at + n, count}, 0);
    if (!x || !ag_invoke(ode->base.held[AG_CROSSING], ctx, (ag_list){x, count}, out + n)) return;
    for (int k = 0; k < count; k++) x[k] = ag_stop_gradient(k < n ? out[n + k] : x[k]);
    ag_list after = at_place(ctx, ode, (ag_list){x, count}, false);
    if (!ctx->status) ag_invoke(f->inner, ctx, after, out);
}

void ag_cross_jump(ag_ctx *ctx, const ag_ode_fn *ode, ag_tensor *const *jump, ag_list parameters,
                   ag_tensor **rate) {
    static const ag_fn_kind kind = {"ode", .invoke = cross, .clear = ag_clear_labelled};
    int n = ode->base.fn.inner->results, place = ag_place_count(ode);
    int count = 2 * n + 2 + place + parameters.count;
    ag_tensor **x = ag_extended_list(ctx, AG_LIST(jump[0]), count - 1);
    if (!x) return;
    memcpy(x + 1, rate, sizeof *x * (size_t)(2 * n + 1));
    memcpy(x + 2 + n + n, jump + 1, sizeof *x * (size_t)place);
    memcpy(x + count - parameters.count, parameters.at, sizeof *x * (size_t)parameters.count);
    ag_ode_run_if(ctx, ag_ode_part(ctx, &kind, ode, ode->base.fn.inner, 2L * n, AG_NO_ATTR),
                  (ag_list){x, count}, rate);
}
