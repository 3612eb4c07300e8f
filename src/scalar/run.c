/* Evaluates scalar code. A lone lane takes the cheapest scalar type for its derivative. A few
 * forward lanes at one point run as jets. Others share a recording of the order below, and sweep it
 * together.
 */
#include "scalar/body.h"
#include "scalar/code.h"

#include <string.h>

ag_strided ag_code_operand(const ag_array *operand, int64_t lane) {
    int last = operand->rank - 1;
    int64_t offset = last == 1 ? lane * operand->stride[0] : ag_item_offset(operand, last, lane);
    return (ag_strided){(const double *)operand->data + offset, operand->stride[last]};
}

static double element(ag_strided x, int64_t i) { return x.at[i * x.stride]; }

/* Declares `x` and a zeroed `y` in the workspace, their sizes, and `rest` for what follows them. */
#define ARGUMENTS(type, rest_type)                                                                 \
    const ag_scalar_code *code = w->code;                                                          \
    int64_t n = code->n, m = code->m;                                                              \
    type *x = w->scalars, *y = memset(x + n, 0, sizeof(type) * (size_t)m);                         \
    AG_UNUSED rest_type *rest = (rest_type *)(y + m)

#define RUN_BODY(instance)                                                                         \
    AG_CALL_BODY(w->ctx, "scalar_function", code->base.name, code->bodies.instance(x, y, w->user))

static void value(ag_code_workspace *w, ag_strided at, double *out) {
    ARGUMENTS(double, double);
    for (int64_t i = 0; i < n; i++) x[i] = element(at, i);
    RUN_BODY(plain);
    memcpy(out, y, sizeof *y * (size_t)m);
}

/* Products at one point, which differ only in their last seed. */
typedef struct {
    ag_strided in[3]; /* of the first; the last operand stands in for those that the order lacks */
    const ag_array *seeds;
    int64_t first, count;
    bool reverse;
    bool for_gradient; /* forward lanes stand in for reverse mode */
    double *out;
    double *value; /* where y goes, if it is wanted too */
} products;

static ag_strided seed_of(const products *p, int64_t lane) {
    return ag_code_operand(p->seeds, p->first + lane);
}

/* Both return whether no tangent is NaN. */

static bool by_duals(ag_code_workspace *w, const products *p) {
    ARGUMENTS(ag_dual, double);
    ag_strided v = seed_of(p, 0);
    for (int64_t i = 0; i < n; i++) x[i] = ag_dual_make(element(p->in[0], i), element(v, i));
    RUN_BODY(dual);
    bool any_nan = false;
    for (int64_t i = 0; i < m; i++) any_nan |= isnan(p->out[i] = y[i].tangent[0]);
    for (int64_t i = 0; p->value && i < m; i++) p->value[i] = y[i].value;
    return !any_nan;
}

static bool by_jets(ag_code_workspace *w, const products *p) {
    ARGUMENTS(ag_wide_jet, double);
    for (int64_t i = 0; i < n; i++) x[i] = ag_wide_jet_lift(element(p->in[0], i));
    for (int64_t lane = 0; lane < p->count; lane++) {
        ag_strided v = seed_of(p, lane);
        for (int64_t i = 0; i < n; i++) x[i].tangent[lane] = element(v, i);
    }
    RUN_BODY(wide_jet);
    bool any_nan = false;
    for (int64_t i = 0; i < m; i++)
        for (int64_t lane = 0; lane < p->count; lane++)
            any_nan |= isnan(p->out[lane * m + i] = y[i].tangent[lane]);
    for (int64_t i = 0; p->value && i < m; i++) p->value[i] = y[i].value;
    return !any_nan;
}

static void one_hvp(ag_code_workspace *w, const ag_strided *in, double *out) {
    ARGUMENTS(ag_taped_dual, ag_dual);
    ag_taped_dual_begin(w->inner);
    for (int64_t i = 0; i < n; i++)
        x[i] = ag_taped_dual_watch(w->inner, ag_dual_make(element(in[0], i), element(in[2], i)));
    RUN_BODY(taped_dual);
    for (int64_t i = 0; i < m; i++) rest[i] = ag_dual_lift(element(in[1], i));
    if (ag_taped_dual_backward_n(w->inner, m, y, rest)) return;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every step has a first result
    for (int64_t i = 0; i < n; i++) out[i] = ag_taped_dual_gradient(w->inner, x[i]).tangent[0];
}

static ag_recording record_value(ag_code_workspace *w, ag_strided at) {
    ARGUMENTS(ag_taped, double);
    for (int64_t i = 0; at.stride != 1 && i < n; i++) rest[i] = element(at, i);
    ag_taped_watch_n(w->outer, n, at.stride == 1 ? at.at : rest, x);
    RUN_BODY(taped);
    return (ag_recording){w->outer, y, m};
}

/* A forward sweep of the inner tape, which the outer one records. */
static void sweep_inner(ag_code_workspace *w, const ag_taped *v, const ag_taped_taped *y,
                        ag_taped *product) {
    const ag_scalar_tape *tape = w->inner;
    if (!ag_block_grow(w->ctx, &w->tangents, tape->size * sizeof(ag_taped))) return;
    const ag_taped_taped_entry_ *e = tape->entries;
    ag_taped *t = memcpy(w->tangents, v, tape->leading * sizeof *v);
    for (size_t k = tape->leading; k < tape->size; k++)
        t[k] = ag_add(ag_chain(t[e[k].a], e[k].da), ag_chain(t[e[k].b], e[k].db));
    for (int64_t i = 0; i < w->code->m; i++) {
        ag_taped_taped result = ag_taped_taped_settled_(y[i]);
        size_t k = result.slot - tape->base;
        product[i] = k < tape->size ? ag_chain(t[k], result.scale) : ag_taped_lift(0);
    }
}

static ag_recording record_product(ag_code_workspace *w, bool reverse, ag_strided at,
                                   ag_strided given) {
    ARGUMENTS(ag_taped_taped, ag_taped);
    int64_t seeds = reverse ? m : n;
    ag_taped *seed = rest, *product = rest + seeds;
    ag_taped_taped_begin(w->inner);
    for (int64_t i = 0; i < n; i++)
        x[i] = ag_taped_taped_watch(w->inner, ag_taped_watch(w->outer, element(at, i)));
    for (int64_t i = 0; i < seeds; i++)
        seed[i] = given.at ? ag_taped_lift(element(given, i)) : ag_taped_watch(w->outer, 1);
    RUN_BODY(taped_taped);
    ag_scalar_tape_end(w->inner);
    if (!reverse && !w->ctx->status) sweep_inner(w, seed, y, product);
    if (reverse && !ag_taped_taped_backward_n(w->inner, m, y, seed))
        for (int64_t i = 0; i < n; i++) product[i] = ag_taped_taped_gradient(w->inner, x[i]);
    return (ag_recording){w->outer, product, reverse ? n : m};
}

ag_recording ag_record_code(ag_code_workspace *w, ag_code_form form, ag_strided x,
                            ag_strided seed) {
    ag_taped_begin(w->outer);
    ag_recording f = form == AG_CODE_VALUE ? record_value(w, x)
                                           : record_product(w, form == AG_CODE_VJP, x, seed);
    ag_scalar_tape_end(w->outer);
    for (int64_t i = 0; i < f.results && !w->ctx->status; i++)
        if (f.result[i].slot && ag_position_of(f.tape, f.result[i]) < 0)
            ag_scalar_tape_outlived_(w->outer, f.result[i].slot);
    return w->ctx->status ? (ag_recording){0} : f;
}

/* A plan gives no memory to a result that it does not read. */
static void read_values(ag_recording f, double *value) {
    for (int64_t i = 0; value && i < f.results; i++) value[i] = f.result[i].value;
}

static void sweep_in_lanes(ag_code_workspace *w, ag_recording f, bool reverse, const products *p) {
    int64_t length = p->reverse ? w->code->n : w->code->m;
    for (int64_t lane = 0; lane < p->count && !w->ctx->status;) {
        ag_sweep_lanes lanes = {.stride = p->seeds->stride[p->seeds->rank - 1]};
        for (; lanes.count < AG_SWEEP_LANES && lane < p->count; lanes.count++, lane++) {
            lanes.seed[lanes.count] = seed_of(p, lane).at;
            lanes.product[lanes.count] = p->out + lane * length;
        }
        ag_sweep_recording(w->ctx, f, reverse, &lanes, &w->sweep);
    }
}

/* By the tape's own sweep, which writes to the tape. */
static void one_vjp(ag_code_workspace *w, ag_recording f, const products *p) {
    double *cotangent = (double *)((ag_taped *)w->scalars + w->code->n + w->code->m);
    ag_strided seed = seed_of(p, 0);
    for (int64_t i = 0; i < f.results; i++) cotangent[i] = element(seed, i);
    if (!ag_taped_backward_n((ag_scalar_tape *)f.tape, f.results, f.result, cotangent))
        memcpy(p->out, f.tape->adjoints, sizeof *p->out * (size_t)w->code->n);
}

/* After a NaN from jets, the tape decides. So it does after one from duals, if they stand in for
 * reverse mode. `kept` may be NULL, or belong to a thread that shares a linearization. */
static void first_order(ag_code_workspace *w, const ag_kept_recording *kept, const products *p) {
    if (!kept && !p->reverse) {
        bool fits_jets = p->count <= AG_FEW_SLOPES && w->code->bodies.wide_jet;
        bool done = p->count == 1 ? by_duals(w, p) || !p->for_gradient : fits_jets && by_jets(w, p);
        if (done || w->ctx->status) return;
    }
    ag_recording f = kept ? (ag_recording){kept->tape, kept->results, w->code->m}
                          : ag_record_code(w, AG_CODE_VALUE, p->in[0], p->in[0]);
    if (!f.tape) return;
    read_values(f, p->value);
    if (p->reverse && p->count == 1 && (!kept || kept->ctx == w->ctx))
        one_vjp(w, f, p);
    else
        sweep_in_lanes(w, f, p->reverse, p);
}

/* Records the value on a tape that stays. NULL with an error. */
static ag_kept_recording *keep_recording(ag_code_workspace *w, ag_strided x, double *value) {
    ag_kept_recording *kept = ag_place_for_recording(w);
    if (!kept) return NULL;
    ag_scalar_tape *own = w->outer;
    w->outer = kept->tape;
    ag_recording f = ag_record_code(w, AG_CODE_VALUE, x, x);
    w->outer = own;
    if (!f.tape) return NULL;
    memcpy(kept->results, f.result, sizeof *f.result * (size_t)f.results);
    read_values(f, value);
    return kept;
}

/* The data of one lane of a result. */
static double *result_of(const ag_frame *frame, int k, int64_t lane) {
    ag_type own = ag_inner_type(frame->out[k].type, frame->out->rank - 1);
    return frame->out[k].data ? (double *)frame->out[k].data + lane * ag_elements(own) : NULL;
}

/* Runs the lanes from `first` up to `end`. */
typedef void lanes_runner(ag_code_workspace *w, const ag_frame *frame, int64_t first, int64_t end);

static void run_step(ag_code_workspace *w, const ag_frame *frame, int64_t first, int64_t end) {
    ag_scalar_code *code = frame->payload;
    int order = frame->inputs - 1;
    products p = {.seeds = &frame->in[order],
                  .first = first,
                  .count = end - first,
                  .reverse = ag_code_is_reverse(frame->attr),
                  .out = result_of(frame, 0, first)};
    for (int k = 0; k < 3; k++) p.in[k] = ag_code_operand(&frame->in[ag_min64(k, order)], first);
    if (order == 0 && code->keeps) {
        code->kept = ag_retain(keep_recording(w, p.in[0], p.out));
    } else if (order == 0) {
        value(w, p.in[0], p.out);
    } else if (order == 1) {
        bool has_ticket = frame->in->shape[frame->in->rank - 1] > code->n;
        first_order(w, has_ticket ? ag_claim_recording(w, element(p.in[0], code->n)) : code->kept,
                    &p);
    } else if (p.count == 1 && p.reverse) {
        one_hvp(w, p.in, p.out);
    } else {
        sweep_in_lanes(w, ag_record_code(w, ag_form_of(1, p.reverse), p.in[0], p.in[1]), false, &p);
    }
}

static void run_with_slopes(ag_code_workspace *w, const ag_frame *frame, int64_t lane,
                            AG_UNUSED int64_t end) {
    /* Each row of the identity starts one place earlier in these. */
    static const double unit[2 * AG_FEW_SLOPES - 1] = {[AG_FEW_SLOPES - 1] = 1};
    static const int64_t shape[] = {AG_FEW_SLOPES, AG_FEW_SLOPES}, stride[] = {-1, 1};
    static const ag_array identity = {
        .type = {AG_F64, 2, shape}, stride, (char *)&unit[AG_FEW_SLOPES - 1]};
    bool reverse = ag_code_is_reverse(frame->attr);
    products p = {.in = {ag_code_operand(frame->in, lane)},
                  .seeds = &identity,
                  .count = reverse ? w->code->m : w->code->n,
                  .reverse = reverse,
                  .for_gradient = true,
                  .out = result_of(frame, 1, lane),
                  .value = result_of(frame, 0, lane)};
    if (p.out)
        first_order(w, NULL, &p);
    else
        value(w, p.in[0], p.value);
}

/* A step that gives a ticket has one lane. No recording has the ticket 0. */
static bool write_ticket(const ag_frame *frame, double ticket) {
    ag_strided x = ag_code_operand(frame->in, 0);
    double *ticketed = (double *)frame->out[1].data;
    int64_t n = frame->in->shape[0];
    for (int64_t i = 0; i < n; i++) ticketed[i] = element(x, i);
    ticketed[n] = ticket;
    return true;
}

static void run_with_ticket(ag_code_workspace *w, const ag_frame *frame, int64_t lane,
                            AG_UNUSED int64_t end) {
    ag_strided x = ag_code_operand(frame->in, lane);
    double *y = result_of(frame, 0, lane);
    if (!frame->out[1].data) {
        value(w, x, y);
        return;
    }
    ag_kept_recording *kept = keep_recording(w, x, y);
    if (!kept) return;
    kept->awaited = true;
    write_ticket(frame, kept->ticket);
}

/* Whether two lanes differ in nothing but the last seed. */
static bool share_recording(const ag_frame *frame, int64_t a, int64_t b) {
    for (int k = 0; k < frame->inputs - 1; k++)
        if (ag_code_operand(&frame->in[k], a).at != ag_code_operand(&frame->in[k], b).at)
            return false;
    return frame->inputs > 1;
}

static bool run(const ag_frame *frame, lanes_runner *run_lanes) {
    ag_ctx *ctx = frame->ctx;
    ag_code_workspace *w = ag_code_workspace_for(ctx, frame->payload);
    int64_t lanes = ag_product(frame->out->shape, frame->out->rank - 1);
    ag_user user = ((ag_fn *)frame->payload)->user;
    if (w) w->user = ag_lend_user_data(ctx, user);
    for (int64_t first = 0, end; w && first < lanes && !ctx->status; first = end) {
        for (end = first + 1; end < lanes && share_recording(frame, first, end);) end++;
        run_lanes(w, frame, first, end);
    }
    if (w) ag_return_user_data(ctx, user, w->user);
    ag_release(ctx, w);
    return !ctx->status;
}

bool ag_run_code(const ag_frame *frame) { return run(frame, run_step); }
bool ag_run_code_with_slopes(const ag_frame *frame) { return run(frame, run_with_slopes); }

/* If nothing needs the value, the one run can wait for the backward step. */
bool ag_run_code_with_ticket(const ag_frame *frame) {
    return frame->out->data ? run(frame, run_with_ticket) : write_ticket(frame, 0);
}
