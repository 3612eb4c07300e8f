/* Composites on large tensors, as one op that carries a compiled function. Its derivatives are the
 * same op on the compiled jvp and vjp of that function, so none is written by hand. */
#include "ops/fused.h"

#include "core/key.h"
#include "dual/jvp.h"
#include "plan/compile.h"
#include "plan/graph.h"
#include "reverse/tape.h"

/* Below this many elements the intermediates stay in L2, and a plan gains little. */
#define FUSE_FROM 16384
#define MOST_INPUTS 32

typedef struct {
    ag_fn fn;
    ag_formula *formula;
} formula_fn;

/* A block in the context's cache. */
typedef struct {
    ag_fn *compiled;
    ag_type type;
    int64_t shape[AG_RANK_CAPACITY];
} cached_formula;

static const ag_op fused_op;

/* vmap and recordings see the formula's own ops instead. */
static bool only_differentiated(const ag_tensor *x) {
    return !x || !x->level ||
           (!x->level->kind->hides_value && only_differentiated(x->value) &&
            only_differentiated(x->partner));
}

static bool can_fuse(const ag_ctx *ctx, ag_list in) {
    bool can = !ctx->recorder && in.count <= MOST_INPUTS;
    for (int k = 0; can && k < in.count; k++) can = only_differentiated(in.at[k]);
    return can;
}

static void apply(ag_ctx *ctx, ag_fn *compiled, ag_list in, const ag_type *type, ag_tensor **out) {
    if (!compiled) return;
    if (can_fuse(ctx, in))
        ag_dispatch(&(ag_step){&fused_op, ctx, in, type, compiled->results, AG_NO_ATTR, compiled},
                    out);
    else
        ag_invoke(compiled->inner, ctx, in, out);
}

static void expand(const ag_step *step, ag_tensor **out) {
    ag_invoke(step->payload, step->ctx, step->in, out);
}

static void invoke_gradients(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    AG_TEMPORARY(ctx, ag_tensor *, all, f->inner->results);
    if (!all || !ag_invoke(f->inner, ctx, in, all)) return;
    for (int k = 0; k < f->results; k++) out[k] = all[f->inner->results - f->results + k];
}

/* The compiled jvp of a step's function, or the gradients of its vjp. The context owns it. */
static ag_fn *derived(const ag_step *step, bool reverse, ag_ints wrt) {
    static const ag_fn_kind gradients = {.name = "vjp", .invoke = invoke_gradients};
    ag_ctx *ctx = step->ctx;
    ag_fn *f = ((ag_fn *)step->payload)->inner;
    ag_key key;
    key.count = 0;
    ag_key_add_all(&key, AG_INTS((intptr_t)f, reverse));
    ag_key_add_all(&key, wrt);
    ag_fn *found = ag_cache_find(ctx, &key);
    if (found) return ag_own(ctx, found);
    f = reverse
            ? ag_fn_new(ctx, &gradients, sizeof *f, wrt.count, ag_vjp_in(ctx, f, wrt), AG_NO_ATTR)
            : ag_jvp_in(ctx, f, wrt);
    found = ag_compile_in(ctx, f);
    if (found) ag_cache_store(ctx, &key, found);
    return found;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    int inputs = step->in.count, outputs = step->outputs, varied = 0;
    int64_t wrt[MOST_INPUTS];
    ag_tensor *in[2 * MOST_INPUTS];
    AG_TEMPORARY(step->ctx, ag_type, type, 2L * outputs);
    AG_TEMPORARY(step->ctx, ag_tensor *, both, 2L * outputs);
    if (!type || !both) return;
    for (int k = 0; k < inputs; k++) {
        in[k] = step->in.at[k];
        if (tangent[k]) wrt[varied] = k, in[inputs + varied++] = tangent[k];
    }
    for (int k = 0; k < outputs; k++) type[k] = type[outputs + k] = step->type[k];
    apply(step->ctx, derived(step, false, (ag_ints){wrt, varied}), (ag_list){in, inputs + varied},
          type, both);
    for (int k = 0; k < outputs; k++) out[k] = both[k], out_tangent[k] = both[outputs + k];
}

static unsigned reads_inputs(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_INPUT_BITS;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    int inputs = step->in.count, varied = 0;
    int64_t wrt[MOST_INPUTS];
    ag_type type[MOST_INPUTS];
    ag_tensor *found[MOST_INPUTS] = {0};
    AG_TEMPORARY(step->ctx, ag_tensor *, in, inputs + step->outputs);
    if (!in) return;
    for (int k = 0; k < inputs; k++) {
        in[k] = step->in.at[k];
        if (p->wanted[k]) type[varied] = p->in_type[k], wrt[varied++] = k;
    }
    for (int k = 0; k < step->outputs; k++)
        in[inputs + k] =
            p->cotangent[k] ? p->cotangent[k] : ag_constant(step->ctx, step->type[k], 0);
    apply(step->ctx, derived(step, true, (ag_ints){wrt, varied}),
          (ag_list){in, inputs + step->outputs}, type, found);
    for (int k = 0; k < varied; k++) gradient[wrt[k]] = found[k];
}

static const ag_op fused_op = {
    .name = "fused", .expand = expand, .push = push, .pull = pull, .reads = reads_inputs};

static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    (void)ctx;
    out[0] = ((formula_fn *)f)->formula(in, f->ints);
}

static void release_compiled(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((cached_formula *)block)->compiled);
}

/* The context owns the result. */
static cached_formula *compile_formula(ag_ctx *ctx, ag_formula *formula, ag_list in, ag_ints attr) {
    static const ag_fn_kind kind = {.name = "fused", .invoke = invoke_formula};
    ag_key key;
    key.count = 0;
    ag_key_add(&key, (intptr_t)formula);
    ag_key_add_all(&key, attr);
    for (int k = 0; k < in.count; k++) {
        ag_key_add_type(&key, in.at[k]->type);
        ag_key_add(&key, in.at[k]->weak);
    }
    cached_formula *cached = ag_cache_find(ctx, &key);
    if (cached) return ag_own(ctx, cached);
    formula_fn *f = ag_fn_new(ctx, &kind, sizeof *f, 1, NULL, attr);
    if (!f) return NULL;
    f->formula = formula;
    const ag_graph *graph = ag_record(ctx, &f->fn, in, NULL);
    cached = graph ? ag_own(ctx, ag_block_zeroed(ctx, sizeof *cached, release_compiled)) : NULL;
    if (!cached || !(cached->compiled = ag_retain(ag_compile_in(ctx, &f->fn)))) return NULL;
    ag_type type = graph->result[0]->type;
    for (int d = 0; d < type.rank; d++) cached->shape[d] = type.shape[d];
    cached->type = (ag_type){type.dtype, type.rank, cached->shape};
    ag_cache_store(ctx, &key, cached);
    return cached;
}

ag_tensor *ag_fused(ag_formula *formula, ag_list in, ag_ints attr) {
    ag_ctx *ctx = ag_enter("fused", in);
    if (!ctx) return NULL;
    int64_t largest = 0;
    for (int k = 0; k < in.count; k++) largest = ag_max64(largest, in.at[k]->count);
    if (largest < FUSE_FROM || !can_fuse(ctx, in)) return formula(in, attr);
    size_t height = ctx->height;
    const cached_formula *cached = compile_formula(ctx, formula, in, attr);
    ag_tensor *result = NULL;
    if (cached) apply(ctx, cached->compiled, in, &cached->type, &result);
    return ag_unwind_to(ctx, height, result);
}
