/* Runs the plan of a loop's step again and again, with its states on the routes of states.h. */
#include "backend/interpret/map.h"
#include "plan/flow/states.h"

/* Grids that are a multiple of 4 KiB apart would look alike to the store buffer and to L1. */
#define SKEW (21L * AG_ALIGNMENT)

/* The loop's own memory for a state. While the state is an operand, a result or a stacked row,
 * `held` is unused. */
typedef struct {
    char *held, *spare, *next;
    size_t bytes;
} state_memory;

/* The scratch memory: the plan's workspace, this table, then two places for each state. */
static int64_t table_bytes(const ag_frame *frame, int carried) {
    int64_t shifts = (frame->inputs + frame->outputs) * (int64_t)sizeof(int64_t);
    return ag_round_up(carried * (int64_t)sizeof(state_memory) + shifts, AG_ALIGNMENT);
}

static int64_t place_bytes(const ag_array *state) {
    int64_t bytes = ag_round_up(ag_bytes_of(state->type), AG_ALIGNMENT);
    return bytes < AG_IN_PLACE_FROM ? bytes : bytes + SKEW;
}

int64_t ag_repeat_scratch(const ag_frame *frame) {
    const ag_flow *flow = frame->payload;
    int64_t bytes = ag_workspace_of_body(flow->plan[0]) + table_bytes(frame, flow->layout.carried);
    for (int k = 0; k < flow->layout.carried; k++) bytes += 2 * place_bytes(&frame->out[k]);
    return bytes;
}

/* Points `*data` at the first slice of `x` to be visited, and gives the bytes to the next. */
static int64_t aim_at_slices(bool backwards, int64_t steps, const ag_array *x, char **data) {
    int64_t shift = steps && ag_elements(x->type) ? x->stride[0] * ag_dtype_size(x->dtype) : 0;
    *data = x->data + (backwards ? (steps - 1) * shift : 0);
    return backwards ? -shift : shift;
}

typedef struct {
    const ag_frame *frame;
    const ag_state_routes *routes;
    state_memory *memory;
    char **in, **out; /* the plan's bases */
    int64_t *in_shift, *out_shift;
} runner;

static runner begin(const ag_frame *frame, int64_t steps) {
    const ag_flow *flow = frame->payload;
    ag_scan_layout layout = flow->layout;
    char *table = (char *)frame->scratch + ag_workspace_of_body(flow->plan[0]);
    runner r = {frame, flow->routes, (state_memory *)table,
                .in = ag_plan_bind(flow->plan[0], frame->scratch)};
    r.out = r.in + frame->inputs;
    r.in_shift = (int64_t *)(r.memory + layout.carried);
    r.out_shift = r.in_shift + frame->inputs;
    char *place = table + table_bytes(frame, layout.carried);
    for (int k = 0; k < frame->inputs; k++) {
        r.in[k] = frame->in[k].data;
        if (ag_is_scanned(layout, k))
            r.in_shift[k] = aim_at_slices(layout.backwards, steps, &frame->in[k], &r.in[k]);
    }
    for (int k = 0; k < layout.carried; place += 2 * place_bytes(&frame->out[k++])) {
        ag_array first = frame->out[k];
        r.memory[k] = (state_memory){place, place + place_bytes(&first),
                                     .bytes = (size_t)ag_bytes_of(first.type)};
        if (ag_is_row_major(&frame->in[k])) continue;
        r.in[k] = first.data = place;
        ag_copy_array(&frame->in[k], &first);
    }
    for (int k = layout.carried; k < frame->outputs; k++)
        r.out_shift[k] = aim_at_slices(layout.backwards, steps, &frame->out[k], &r.out[k]);
    return r;
}

static void put_state(const runner *r, int k, char *place) {
    if (r->in[k] != place && r->memory[k].bytes) memcpy(place, r->in[k], r->memory[k].bytes);
}

/* Stacks the states that are not in their rows yet, and says where each next one goes. */
static void route_states(const runner *r, bool last) {
    for (int k = 0; k < r->routes->count; k++) {
        ag_state_route route = r->routes->of[k];
        state_memory *own = &r->memory[k];
        char *given = r->memory[route.donor].held;
        if (route.stack) put_state(r, k, r->out[route.stack]);
        own->next = route.kind == AG_NEW_STATE ? own->spare : given;
        if (route.kind == AG_NEW_STATE) own->spare = given;
        r->out[k] = route.kind == AG_PASSED_STATE ? r->in[route.donor]
                    : last                        ? r->frame->out[k].data
                    : route.stack                 ? r->out[route.stack] + r->out_shift[route.stack]
                                                  : own->next;
    }
}

bool ag_repeat_plan(const ag_frame *frame, int64_t steps) {
    const ag_flow *flow = frame->payload;
    ag_scan_layout layout = flow->layout;
    runner r = begin(frame, steps);
    bool conditional = layout.ending == AG_WHILE_TRUE;
    /* So it is when a backward pass computes the states of a segment again. */
    bool last_is_idle = flow->last_state_unread && r.routes->all_stacks_are_states &&
                        !frame->op->effects && !frame->op->impure;
    for (int64_t left = steps; left && (!conditional || *r.in[0]);) {
        route_states(&r, left == 1);
        if (left == 1 && last_is_idle) return true;
        if (!ag_plan_run_steps(flow->plan[0], frame->ctx, frame->scratch)) return false;
        for (int k = 0; k < layout.carried; k++)
            r.in[k] = r.out[k], r.memory[k].held = r.memory[k].next;
        if (--left == 0) break;
        for (int k = layout.carried; k < layout.carried + layout.scanned; k++)
            r.in[k] += r.in_shift[k];
        for (int k = layout.carried; k < frame->outputs; k++) r.out[k] += r.out_shift[k];
    }
    for (int k = 0; k < layout.carried; k++) put_state(&r, k, frame->out[k].data);
    return true;
}
