/* The level that finds sparsity. Its wrappers hold an i64 tensor with each element's ag_set, so
 * views of them are the ordinary ones. */
#include "hybrid/structure.h"

#include "core/key.h"
#include "ops/elementwise.h"
#include "ops/view_ops.h"

#include <string.h>

typedef struct {
    ag_level level;
    ag_dependence trace;
    /* Inside the forward rule of an op, the sets belong to tangents, and follow their values. */
    bool in_rule;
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

static bool is_binary(const ag_op *op, ag_binary_rule rule) { return op == &ag_binary_ops[rule]; }

static bool multiplies(const ag_op *op) {
    return is_binary(op, AG_RULE_mul) || is_binary(op, AG_RULE_chain);
}

static bool is_elementwise(const ag_op *op) { return op->kernel || op->family == AG_UNARY; }

static void elementwise_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_op *op = step->op;
    bool keeps_zero = op->push == ag_linear_push || op == &ag_unary_ops[AG_RULE_neg][0] ||
                      is_binary(op, AG_RULE_add) || is_binary(op, AG_RULE_sub) || multiplies(op);
    ag_set *out = trace->out[0];
    int64_t n = ag_elements(step->type[0]);
    for (int64_t i = 0; i < n; i++) out[i] = ag_max64(trace->in[0][i], !keeps_zero);
    for (int k = 1; k < step->in.count; k++)
        for (int64_t i = 0; i < n; i++) out[i] = ag_union(trace, out[i], trace->in[k][i]);
    int factors = multiplies(op) ? 2 : is_binary(op, AG_RULE_div);
    for (int k = 0; k < factors; k++) {
        /* A single number is a setting that may be zero for now, and not a mask. */
        if (!step->in.at[k]->level && step->in.at[k]->rank == 0) continue;
        for (int64_t i = 0; i < n; i++)
            if (trace->in[k][i] == AG_ALWAYS_ZERO) out[i] = AG_ALWAYS_ZERO;
    }
}

/* Adds each set of `from` to its place in `to`, which has these strides over the same shape. */
static const ag_set *add_strided(ag_dependence *trace, const ag_set *from, ag_ints shape,
                                 const int64_t *stride, ag_set *to) {
    if (shape.count == 0) {
        *to = ag_union(trace, *to, *from);
        return from + 1;
    }
    if (shape.count == 1 && stride[0] == 0) {
        ag_include(trace, *to);
        for (int64_t i = 0; i < shape.at[0]; i++) ag_include(trace, *from++);
        *to = ag_united(trace);
    } else if (shape.count == 1) {
        for (int64_t i = 0; i < shape.at[0]; i++, to += stride[0])
            *to = ag_union(trace, *to, *from++);
    } else {
        for (int64_t i = 0; i < shape.at[0]; i++, to += stride[0])
            from =
                add_strided(trace, from, (ag_ints){shape.at + 1, shape.count - 1}, stride + 1, to);
    }
    return from;
}

static void reduction_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_tensor *x = step->in.at[0];
    int64_t stride[AG_RANK_CAPACITY] = {0}, count = 1;
    for (int d = x->rank - 1; d >= 0; d--)
        if (!ag_reduces((uint32_t)step->attr.at[0], x->rank, d))
            stride[d] = count, count *= x->shape[d];
    for (int64_t i = 0; step->op->rule != AG_SUM && i < count; i++)
        trace->out[0][i] = AG_INDEPENDENT;
    add_strided(trace, trace->in[0], ag_shape_of(x), stride, trace->out[0]);
}

static void assembly_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    int64_t whole[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    int rank = step->type->rank;
    ag_row_major_strides(step->type[0], whole);
    for (int k = 0; k < step->in.count; k++) {
        const ag_tensor *part = step->in.at[k];
        int64_t offset =
            ag_map_strides(ag_assembly_map(step->attr, rank, k), rank, whole, part->type, stride);
        add_strided(trace, trace->in[k], ag_shape_of(part), stride, trace->out[0] + offset);
    }
}

static void dense_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    for (int k = 0; k < step->in.count; k++)
        for (int64_t i = 0; i < step->in.at[k]->count; i++) ag_include(trace, trace->in[k][i]);
    ag_set all = ag_not_zero(ag_united(trace));
    for (int k = 0; k < step->outputs; k++)
        for (int64_t i = 0, n = ag_elements(step->type[k]); i < n; i++) trace->out[k][i] = all;
}

static void run_pattern(tracer *t, void (*pattern)(ag_dependence *), const ag_step *step,
                        ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    AG_TEMPORARY(ctx, ag_set *, sets, step->in.count + step->outputs);
    if (!sets) return;
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = sets_of(t, step->in.at[k]);
        sets[k] = (ag_set *)ag_data(is_elementwise(step->op) ? ag_broadcast(x, step->type[0]) : x);
    }
    int64_t elements = 0;
    for (int k = 0; k < step->outputs && !ctx->status; k++) {
        ag_tensor *y = ag_tensor_new(ctx, ag_retyped(step->type[k], AG_I64));
        if (!y) return;
        sets[step->in.count + k] = memset(y->data, 0, sizeof(ag_set) * (size_t)y->count);
        elements += y->count;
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
    bool typed = !ag_carries_function(step);
    if (!typed) step->op->expand(step, out);
    for (int k = 0; k < step->outputs && !step->ctx->status; k++)
        out[k] = independent(t, typed ? step->type[k] : out[k]->type);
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
    if (dense && !ctx->status) run_pattern(t, dense_pattern, &typed, out);
}

typedef void pattern_hook(ag_dependence *trace);

static pattern_hook *pattern_of(const ag_op *op) {
    return op->pattern                  ? op->pattern
           : is_elementwise(op)         ? elementwise_pattern
           : op->family == AG_REDUCTION ? reduction_pattern
           : op->family == AG_ASSEMBLY  ? assembly_pattern
                                        : NULL;
}

static void trace_step(tracer *t, const ag_step *step, ag_tensor **out) {
    const ag_op *op = step->op;
    bool floating = step->outputs > 1 || ag_is_floating(step->type->dtype);
    if (!floating || !(op->push || t->in_rule)) {
        independent_results(t, step, out);
    } else if (op->view || op == &ag_copy_op) {
        ag_tensor *sets = ag_apply(op, AG_LIST(step->in.at[0]->value),
                                   ag_retyped(step->type[0], AG_I64), step->attr);
        out[0] = traced(t, sets, step->type->dtype);
    } else if (pattern_of(op)) {
        run_pattern(t, pattern_of(op), step, out);
    } else if (!t->in_rule) {
        follow_rule(t, step, out);
    } else if (op->expand) {
        op->expand(step, out);
    } else {
        run_pattern(t, dense_pattern, step, out);
    }
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = level->ctx;
    size_t height = ctx->height;
    trace_step((tracer *)level, step, out);
    ag_unwind(ctx, height, (ag_list){out, ctx->status ? 0 : step->outputs});
}

bool ag_check_matrix_side(const char *op, const char *role, ag_tensor *x) {
    return x->dtype == AG_F32 || x->dtype == AG_F64 ||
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
    ag_level *recorder = ctx->recorder;
    uint64_t produced = ctx->produced;
    ctx->recorder = NULL;
    trace_call(t, op, f, wrt, in, s);
    s->bytes = (int64_t)(ctx->produced - produced);
    ctx->recorder = recorder;
    ag_unwind(ctx, height, (ag_list){s->result, ctx->status ? 0 : f->results});
    if (ctx->status) return false;
    s->fingerprint = hash_items(hash_items((uint64_t)s->rows, s->graph->start, s->graph->count + 1),
                                s->graph->item, s->graph->size);
    return true;
}
