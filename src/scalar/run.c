/* Evaluates scalar code. A lone lane takes the cheapest scalar type for its derivative. Lanes at
 * one point share a recording of the order below, and sweep it together. */
#include "core/key.h"
#include "scalar/body.h"
#include "scalar/code.h"

#include <string.h>

struct ag_code_workspace {
    ag_ctx *ctx;
    const ag_scalar_code *code;
    void *user;
    ag_scalar_tape *outer, *inner;
    void *scalars;  /* x and y, of whichever type runs; then the outer x and results */
    void *tangents; /* of the inner tape's entries */
    ag_sweep_memory sweep;
};

static void release_parts(ag_ctx *ctx, void *block) {
    ag_code_workspace *w = block;
    void *parts[] = {w->outer, w->inner, w->scalars, w->tangents, w->sweep.block};
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) ag_release(ctx, parts[k]);
}

static ag_code_workspace *workspace_new(ag_ctx *ctx) {
    ag_code_workspace *w = ag_block_zeroed(ctx, sizeof *w, release_parts);
    if (!w) return NULL;
    size_t height = ctx->height;
    w->ctx = ctx;
    w->outer = ag_retain(ag_scalar_tape_new(ctx));
    w->inner = ag_retain(ag_scalar_tape_new(ctx));
    ag_unwind(ctx, height, AG_EMPTY);
    return w;
}

ag_code_workspace *ag_code_workspace_for(ag_ctx *ctx, const ag_scalar_code *code) {
    ag_key key;
    key.count = 0;
    ag_key_add(&key, (intptr_t)release_parts);
    ag_code_workspace *w = ag_cache_find(ctx, &key);
    /* A third reference is that of a body which is running, and has called this one. */
    if (!w || ag_header_of(w)->references > 2) {
        bool first = !w;
        ag_release(ctx, w);
        w = workspace_new(ctx);
        if (first && !ctx->status) ag_cache_store(ctx, &key, w);
    }
    size_t each = sizeof(ag_taped_taped) + 3 * sizeof(ag_taped);
    if (!ctx->status && ag_block_grow(ctx, &w->scalars, each * (size_t)(code->n + code->m))) {
        w->code = code;
        w->user = code->base.fn.user.data;
        return w;
    }
    ag_release(ctx, w);
    return NULL;
}

ag_strided ag_code_operand(const ag_array *operand, int64_t lane) {
    int last = operand->rank - 1;
    return (ag_strided){(const double *)operand->data + ag_item_offset(operand, last, lane),
                        operand->stride[last]};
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

static void one_jvp(ag_code_workspace *w, ag_strided at, ag_strided v, double *out) {
    ARGUMENTS(ag_dual, double);
    for (int64_t i = 0; i < n; i++) x[i] = ag_dual_make(element(at, i), element(v, i));
    RUN_BODY(dual);
    for (int64_t i = 0; i < m; i++) out[i] = y[i].tangent[0];
}

static void one_vjp(ag_code_workspace *w, ag_strided at, ag_strided cotangent, double *out) {
    ARGUMENTS(ag_taped, double);
    ag_recording f = ag_record_code(w, AG_CODE_VALUE, at, at);
    for (int64_t i = 0; i < m; i++) rest[i] = element(cotangent, i);
    if (!f.tape || ag_taped_backward_n(w->outer, m, y, rest)) return;
    for (int64_t i = 0; i < n; i++) out[i] = ag_taped_gradient(w->outer, x[i]);
}

static void one_hvp(ag_code_workspace *w, const ag_strided *in, double *out) {
    ARGUMENTS(ag_taped_dual, ag_dual);
    ag_taped_dual_begin(w->inner);
    for (int64_t i = 0; i < n; i++)
        x[i] = ag_taped_dual_watch(w->inner, ag_dual_make(element(in[0], i), element(in[2], i)));
    RUN_BODY(taped_dual);
    for (int64_t i = 0; i < m; i++) rest[i] = ag_dual_lift(element(in[1], i));
    if (ag_taped_dual_backward_n(w->inner, m, y, rest)) return;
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

/* Whether two lanes differ in nothing but the last seed. */
static bool share_recording(const ag_frame *frame, int64_t a, int64_t b) {
    for (int k = 0; k < frame->inputs - 1; k++)
        if (ag_code_operand(&frame->in[k], a).at != ag_code_operand(&frame->in[k], b).at)
            return false;
    return frame->inputs > 1;
}

static void run_lanes(ag_code_workspace *w, const ag_frame *frame, int64_t first, int64_t end) {
    int order = frame->inputs - 1;
    bool reverse = ag_code_is_reverse(frame->attr), lone = end == first + 1;
    int64_t length = frame->out->shape[frame->out->rank - 1];
    double *out = (double *)frame->out->data + first * length;
    ag_strided in[3]; /* the last operand stands in for those that the order lacks */
    for (int k = 0; k < 3; k++) in[k] = ag_code_operand(&frame->in[ag_min64(k, order)], first);
    if (order == 0) {
        value(w, in[0], out);
    } else if (lone && order == 1) {
        (reverse ? one_vjp : one_jvp)(w, in[0], in[1], out);
    } else if (lone && reverse) {
        one_hvp(w, in, out);
    } else {
        ag_recording f = ag_record_code(w, ag_form_of(order - 1, reverse), in[0], in[1]);
        for (int64_t lane = first; lane < end && !w->ctx->status;) {
            ag_sweep_lanes lanes = {.stride = in[order].stride};
            for (; lanes.count < AG_SWEEP_LANES && lane < end; lanes.count++, out += length) {
                lanes.seed[lanes.count] = ag_code_operand(&frame->in[order], lane++).at;
                lanes.product[lanes.count] = out;
            }
            ag_sweep_recording(w->ctx, f, reverse && order == 1, &lanes, &w->sweep);
        }
    }
}

bool ag_run_code(const ag_frame *frame) {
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
