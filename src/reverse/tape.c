/* The forward pass of reverse mode: runs each step on the values that the tape wraps, and appends a
 * node with what its pullback will read. Start at `apply`. */
#include "reverse/tape.h"

#include "core/rerun.h"
#include "ops/steep.h"

uint64_t ag_versions_of(const ag_tensor *x) {
    if (!x) return 0;
    if (x->level) return ag_versions_of(x->value) + ag_versions_of(x->partner);
    return ag_header_of(x->memory)->version;
}

uint64_t ag_saved_versions(const ag_node *node) {
    uint64_t sum = 0;
    for (int k = 0; k < ag_saved_count(node); k++) sum += ag_versions_of(node->saved[k]);
    return sum;
}

static ag_tensor *steady(ag_tape *tape, ag_tensor *x) {
    return ag_snapshot(x, tape->inputs, &tape->copies);
}

static ag_tensor *save(ag_tape *tape, ag_tensor *x) { return ag_retain(steady(tape, x)); }

static void *carve(char **memory, size_t count, size_t size) {
    *memory += count * size;
    return *memory - count * size;
}

/* A node that is on the tape, with nothing saved or tracked yet. */
static ag_node *append_node(ag_tape *tape, const ag_step *step, ag_tensor *const *out) {
    ag_ctx *ctx = tape->level.ctx;
    size_t inputs = (size_t)step->in.count, outputs = (size_t)step->outputs;
    size_t bytes = sizeof(ag_node) + outputs * (sizeof(ag_adjoint) + sizeof(ag_type)) +
                   inputs * (sizeof(ag_adjoint *) + sizeof(ag_type)) +
                   (inputs + outputs + 1) * sizeof(ag_tensor *);
    char *memory = ag_arena_zeroed(ctx, &tape->arena, bytes);
    if (!memory) return NULL;
    ag_node *node = carve(&memory, 1, sizeof *node);
    ag_type *type = carve(&memory, outputs, sizeof *type);
    node->adjoint = carve(&memory, outputs, sizeof(ag_adjoint));
    node->source = carve(&memory, inputs, sizeof(ag_adjoint *));
    node->in_type = carve(&memory, inputs, sizeof(ag_type));
    node->saved = (ag_tensor **)memory;
    for (size_t k = 0; k < outputs; k++) {
        ag_type kept = ag_arena_type(ctx, &tape->arena, out[k]->type);
        type[k] = kept;
        node->adjoint[k].type = kept;
    }
    node->step = ag_step_on(step, node->saved);
    node->step.type = type;
    node->step.attr.at = ag_arena_words(ctx, &tape->arena, step->attr.at, step->attr.count);
    ag_retain(step->payload);
    node->previous = tape->last;
    tape->last = node;
    return ctx->status ? NULL : node;
}

static ag_tensor *track(ag_tape *tape, size_t height, ag_adjoint *adjoint, ag_tensor *value) {
    ag_tensor *wrapper = ag_wrapped_result(&tape->level, height, value, NULL);
    if (!wrapper) return NULL;
    wrapper->node = adjoint;
    adjoint->held = true;
    return wrapper;
}

/* Makes a result steep, and gives its adjoint a reach. */
static void steepen(ag_tape *tape, ag_tensor *wrapper, const ag_step *step) {
    ag_adjoint *adjoint = wrapper->node;
    ag_mark_steep(wrapper, step);
    adjoint->reach = ag_arena_zeroed(wrapper->ctx, &tape->arena, sizeof *adjoint);
    if (adjoint->reach) adjoint->reach->type = adjoint->type;
}

/* Runs a step that calls back, on the very tensors that its second run will get. */
static ag_watched_run *run_watched(ag_tape *tape, const ag_step *step, ag_tensor **value,
                                   ag_tensor **out) {
    for (int k = 0; k < step->in.count; k++) value[k] = steady(tape, value[k]);
    return ag_first_run(step, out, true);
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_tape *tape = (ag_tape *)level;
    ag_ctx *ctx = level->ctx;
    const ag_op *op = step->op;
    if (op->retape && op->retape(level, step, out)) return;
    size_t height = ctx->height;
    int inputs = step->in.count;
    AG_TEMPORARY(ctx, ag_tensor *, value, inputs);
    if (!value) return;
    unsigned wanted = 0;
    bool steep = false;
    for (int k = 0; k < inputs; k++) {
        value[k] = ag_unwrap(level, step->in.at[k]);
        if (value[k] != step->in.at[k]) wanted |= AG_INPUT_BIT(k);
        steep |= step->in.at[k]->steepness;
    }
    ag_step lower = ag_step_on(step, value);
    bool differentiable = ag_has_derivative(step);
    ag_tensor *residual = differentiable && op->linearize ? op->linearize(&lower, out) : NULL;
    ag_watched_run *first =
        op->calls_back && !residual ? run_watched(tape, &lower, value, out) : NULL;
    if (!residual && !first) ag_dispatch(&lower, out);
    ag_node *node = differentiable && !ctx->status ? append_node(tape, step, out) : NULL;
    if (!node) return;
    node->first = ag_retain(first);

    unsigned reads = op->reads && !residual ? op->reads(&lower, wanted) : 0;
    node->at_pole = ag_is_at_pole(&lower, wanted, out);
    steep = steep || node->at_pole;
    if (steep && op->reads && op->steep) reads |= AG_INPUT_BITS | AG_RESULTS_BIT;
    for (int k = 0; steep && k < inputs && k < 2; k++)
        node->steepness[k] = step->in.at[k]->steepness;
    for (int k = 0; k < inputs; k++) {
        ag_adjoint *source = node->source[k] =
            step->in.at[k]->level == level ? step->in.at[k]->node : NULL;
        node->in_type[k] = source ? source->type : ag_arena_type(ctx, &tape->arena, value[k]->type);
        if (reads & AG_INPUT_BIT(k)) node->saved[k] = save(tape, value[k]);
    }
    for (int k = 0; k < step->outputs; k++) {
        if (reads & AG_RESULTS_BIT) node->saved[inputs + k] = save(tape, out[k]);
        if (!ag_is_floating(out[k]->dtype)) continue;
        out[k] = track(tape, height, &node->adjoint[k], out[k]);
        if (steep && out[k]) steepen(tape, out[k], step);
    }
    node->saved[inputs + step->outputs] = save(tape, residual);
    node->versions = ag_saved_versions(node);
}

static void forget(ag_level *level, ag_tensor *wrapper) {
    if (wrapper->node && !((ag_tape *)level)->cleared) ((ag_adjoint *)wrapper->node)->held = false;
}

void ag_node_release(ag_ctx *ctx, ag_node *node) {
    for (int k = 0; k < ag_saved_count(node); k++) {
        ag_release(ctx, node->saved[k]);
        node->saved[k] = NULL;
    }
    ag_release(ctx, node->step.payload);
    ag_release(ctx, node->first);
    node->step.payload = node->first = NULL;
}

static void clear(ag_level *level) {
    ag_tape *tape = (ag_tape *)level;
    tape->cleared = true;
    for (; tape->last; tape->last = tape->last->previous) {
        ag_node_release(level->ctx, tape->last);
        for (int k = 0; k < tape->last->step.outputs; k++)
            ag_adjoint_reset(level->ctx, &tape->last->adjoint[k]);
    }
    ag_copies_clear(level->ctx, &tape->copies);
    ag_arena_clear(level->ctx, &tape->arena);
}

ag_tape *ag_tape_begin(ag_ctx *ctx) {
    static const ag_level_kind kind = {
        .name = "tape", .apply = apply, .forget = forget, .clear = clear};
    return ag_level_begin(ctx, &kind, sizeof(ag_tape));
}

ag_tensor *ag_watch(ag_tape *tape, ag_tensor *x) {
    AG_HOLD_OR_RETURN(tape ? tape->level.ctx : NULL, NULL);
    x = tape ? ag_trackable(&tape->level, "watch", x) : NULL;
    if (!x || x->level == &tape->level) return x;
    ag_node *node = append_node(tape, &(ag_step){.ctx = x->ctx, .outputs = 1}, &x);
    return node ? track(tape, x->ctx->height, node->adjoint, x) : NULL;
}
