/* The level that finds sparsity. Its wrappers hold an i64 tensor with each element's ag_set, so
 * views of them are the ordinary ones. */
#include "sparse/structure.h"

#include "core/key.h"
#include "ops/elementwise.h"
#include "ops/patterns.h"
#include "ops/steep.h"

#include <string.h>

typedef struct {
    ag_level level;
    ag_dependence trace;
    /* Inside the forward rule of an op, the sets belong to tangents, and follow their values. */
    bool in_rule;
    bool has_poles;
    int64_t bytes;
} tracer;

static ag_tensor *uniform_sets(ag_ctx *ctx, ag_type type, ag_set set) {
    return ag_constant(ctx, ag_retyped(type, AG_I64), (double)set);
}

static ag_tensor *traced(tracer *t, ag_tensor *sets, ag_dtype dtype) {
    return sets ? ag_wrapper(&t->level, ag_retyped(sets->type, dtype), sets, NULL) : NULL;
}

static ag_tensor *independent(tracer *t, ag_type type) {
    return traced(t, uniform_sets(t->level.ctx, type, AG_INDEPENDENT), type.dtype);
}

static ag_tensor *sets_of(tracer *t, ag_tensor *x) {
    if (x->level == &t->level) return x->value;
    const ag_header *memory = x->level ? NULL : ag_header_of(x->memory);
    if (!memory || (memory->foreign && !memory->constant && ag_is_floating(x->dtype)))
        return uniform_sets(x->ctx, x->type, AG_INDEPENDENT);
    _Static_assert(AG_ALWAYS_ZERO == 0 && AG_INDEPENDENT == 1, "a cast to bool tells them apart");
    return ag_convert(ag_convert(x, AG_BOOL), AG_I64);
}

static void run_pattern(tracer *t, ag_pattern_hook *pattern, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    AG_TEMPORARY(ctx, ag_set *, sets, step->in.count + step->outputs);
    if (!sets) return;
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = sets_of(t, step->in.at[k]);
        sets[k] =
            (ag_set *)ag_data(ag_is_elementwise(step->op) ? ag_broadcast(x, step->type[0]) : x);
    }
    int64_t elements = 0;
    for (int k = 0; k < step->outputs && !ctx->status; k++) {
        ag_tensor *y = ag_tensor_new(ctx, ag_retyped(step->type[k], AG_I64));
        if (!y) return;
        sets[step->in.count + k] = memset(y->data, 0, sizeof(ag_set) * (size_t)y->count);
        elements += y->count;
        t->bytes += y->count * ag_dtype_size(step->type[k].dtype);
        out[k] = traced(t, y, step->type[k].dtype);
    }
    t->trace.step = step;
    t->trace.in = sets;
    t->trace.out = sets + step->in.count;
    if (elements && !ctx->status) pattern(&t->trace);
    t->trace.in = t->trace.out = NULL;
}

static bool varies(const tracer *t, ag_tensor *x) {
    const ag_set *sets = x->level == &t->level ? ag_data(x->value) : NULL;
    for (int64_t i = 0; sets && i < x->count; i++)
        if (sets[i] >= AG_FIRST_VARIABLE) return true;
    return false;
}

/* For a step whose inputs have no variables. */
static void independent_results(tracer *t, const ag_step *step, ag_tensor **out) {
    if (!step->type) step->op->expand(step, out);
    for (int k = 0; k < step->outputs && !step->ctx->status; k++)
        out[k] = independent(t, step->type ? step->type[k] : out[k]->type);
}

/* An op of no known family depends as its tangents do. Without a forward rule that runs on sets,
 * it is dense. */
static void follow_rule(tracer *t, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    AG_TEMPORARY(ctx, ag_tensor *, value, step->in.count);
    AG_TEMPORARY(ctx, ag_tensor *, tangent, step->in.count);
    AG_TEMPORARY(ctx, ag_tensor *, out_tangent, step->outputs);
    AG_TEMPORARY(ctx, ag_type, type, step->outputs);
    if (!value || !tangent || !out_tangent || !type) return;
    bool pushes = false;
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = value[k] = step->in.at[k];
        if (varies(t, x)) value[k] = independent(t, x->type), tangent[k] = x, pushes = true;
    }
    if (ctx->status) return;
    ag_step primal = ag_step_on(step, value), typed = *step;
    bool may_assume = t->trace.may_assume;
    t->in_rule = true;
    t->trace.may_assume = false; /* the rule does not run when assumptions are checked */
    if (pushes) step->op->push(&primal, tangent, out, out_tangent);
    bool dense = ctx->status && ctx->status != AG_ERROR_MEMORY && ctx->status != AG_ERROR_LIMIT;
    if (dense) ag_clear_error(ctx);
    if (dense || !pushes) independent_results(t, &primal, out);
    t->in_rule = false;
    t->trace.may_assume = may_assume;
    for (int k = 0; k < step->outputs && !ctx->status; k++) {
        ag_tensor *dy = out_tangent[k] && !dense ? ag_current(out_tangent[k]) : NULL;
        type[k] = out[k]->type;
        out[k] = dy && dy->level == &t->level
                     ? traced(t, ag_maximum(dy->value, (int)AG_INDEPENDENT), type[k].dtype)
                     : independent(t, type[k]);
    }
    typed.type = type;
    if (dense && !ctx->status) run_pattern(t, ag_dense_pattern, &typed, out);
}

static void trace_step(tracer *t, const ag_step *step, ag_tensor **out) {
    const ag_op *op = step->op;
    bool floating = ag_may_give_floats(step);
    if (!floating || !(op->push || t->in_rule)) {
        independent_results(t, step, out);
    } else if (op->view || op == &ag_copy_op) {
        ag_tensor *sets = ag_apply(op, AG_LIST(step->in.at[0]->value),
                                   ag_retyped(step->type[0], AG_I64), step->attr);
        out[0] = traced(t, sets, step->type->dtype);
    } else if (ag_pattern_hook_of(op)) {
        run_pattern(t, ag_pattern_hook_of(op), step, out);
    } else if (!t->in_rule) {
        follow_rule(t, step, out);
    } else if (op->expand) {
        op->expand(step, out);
    } else {
        run_pattern(t, ag_dense_pattern, step, out);
    }
}

static bool has_pole(const ag_step *step) {
    if (step->op == &ag_binary_ops[AG_RULE_div]) return step->in.at[1]->level;
    return step->payload || (step->op->steep && step->op->steep->at_pole);
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = level->ctx;
    size_t height = ctx->height;
    ((tracer *)level)->has_poles |= has_pole(step);
    trace_step((tracer *)level, step, out);
    ag_unwind_to_results(ctx, height, out, step->outputs);
}

bool ag_may_assume_about(ag_list tensors) {
    for (int k = 0; k < tensors.count; k++)
        for (const ag_tensor *x = tensors.at[k]; x && x->level; x = x->value)
            if (x->level->kind->apply == apply) return ((tracer *)x->level)->trace.may_assume;
    return false;
}

bool ag_check_matrix_side(const char *op, const char *role, ag_tensor *x) {
    return ag_is_real_float(x->dtype) ||
           ag_error(x->ctx, AG_ERROR_TYPE, op, AG_LIST(x), "%s must be f32 or f64", role);
}

/* Gives each element of `x` a set of its own. */
static ag_tensor *variables(tracer *t, const char *op, ag_tensor *x) {
    ag_lists *graph = t->trace.unions;
    if (!ag_check_matrix_side(op, "an input that varies", x) ||
        !ag_lists_reserve(graph, graph->count + x->count, 0))
        return NULL;
    ag_tensor *sets = ag_tensor_new(t->level.ctx, ag_retyped(x->type, AG_I64));
    for (int64_t i = 0; sets && i < x->count; i++) {
        ((ag_set *)sets->data)[i] = graph->count;
        ag_lists_close(graph);
    }
    return traced(t, sets, x->dtype);
}

static void add_rows(tracer *t, const char *op, ag_tensor *y) {
    if (!ag_check_matrix_side(op, "a result", y)) return;
    const ag_set *sets = ag_data(sets_of(t, y));
    for (int64_t i = 0; sets && i < y->count; i++) {
        if (sets[i] >= AG_FIRST_VARIABLE) ag_lists_add(t->trace.unions, sets[i]);
        ag_lists_close(t->trace.unions);
    }
}

static void trace_call(tracer *t, const char *op, ag_fn *f, ag_ints wrt, ag_list in,
                       ag_structure *s) {
    ag_ctx *ctx = t->level.ctx;
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    if (!x) return;
    for (int k = 0; k < AG_FIRST_VARIABLE; k++) ag_lists_close(s->graph);
    for (int k = 0; k < wrt.count; k++) x[wrt.at[k]] = variables(t, op, in.at[wrt.at[k]]);
    s->columns = s->graph->count - AG_FIRST_VARIABLE;
    for (int k = 0; k < in.count && !ctx->status; k++) {
        if (!x[k]) x[k] = independent(t, in.at[k]->type);
        if (x[k]) x[k]->weak = in.at[k]->weak;
        if (ag_name_of(in.at[k])) ag_named(x[k], ag_name_of(in.at[k]));
    }
    if (!ag_invoke(f, ctx, (ag_list){x, in.count}, s->result)) return;
    for (int k = 0; k < f->results && !ctx->status; k++) {
        add_rows(t, op, s->result[k]);
        s->rows += s->result[k]->count;
        s->result[k] = ag_constant(ctx, s->result[k]->type, 0);
    }
}

static uint64_t hash_items(uint64_t hash, const int32_t *item, int64_t count) {
    for (int64_t k = 0; k < count; k += 2)
        hash = ag_hash_word(hash, (int64_t)item[k] << 32 | item[k + (k + 1 < count)]);
    return hash;
}

bool ag_find_structure(ag_ctx *ctx, const char *op, ag_fn *f, ag_ints wrt, ag_list in,
                       bool may_assume, ag_structure *s) {
    static const ag_level_kind kind = {
        .name = "sparse_jacobian", .hides_value = true, .apply = apply};
    *s = (ag_structure){ag_lists_new(ctx),
                        .result = ag_scratch(ctx, sizeof *s->result * (size_t)f->results)};
    size_t height = ctx->height;
    tracer *t = ag_level_begin(ctx, &kind, sizeof *t);
    if (!t) return false;
    t->trace = (ag_dependence){.may_assume = may_assume, .unions = s->graph};
    /* A plan that is being recorded must not take the sets for constants of its own. */
    ag_level *paused = ag_pause_recording(ctx);
    trace_call(t, op, f, wrt, in, s);
    s->bytes = t->bytes;
    s->has_poles = t->has_poles;
    ag_resume_recording(ctx, paused);
    ag_unwind_to_results(ctx, height, s->result, f->results);
    if (ctx->status) return false;
    s->fingerprint = hash_items(hash_items((uint64_t)s->rows, s->graph->start, s->graph->count + 1),
                                s->graph->item, s->graph->size);
    return true;
}
