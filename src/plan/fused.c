/* Composites on large tensors, as one op that carries a compiled function. Its derivatives are the
 * same op on the compiled jvp and vjp of that function, so none is written by hand. */
#include "ops/fused.h"

#include "core/key.h"
#include "core/rerun.h"
#include "plan/compile.h"
#include "plan/graph.h"
#include "reverse/derived.h"

/* Below this many elements the intermediates stay in L2, and a plan gains little. */
#define FUSE_FROM 16384
/* A kernel of ag_map is usually longer than a composite. */
#define FUSE_KERNEL_FROM 4096
#define MOST_INPUTS 32

/* A formula, or else a user's function, as the inner one, in the state in which it had this digest.
 */
typedef struct {
    ag_fn fn;
    uint64_t digest;
    ag_formula *formula;
} formula_fn;

/* A block in the context's cache. */
typedef struct {
    ag_fn *compiled;
    ag_type type;
    int64_t shape[AG_RANK_CAPACITY];
} cached_formula;

static const ag_op fused_op;

static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out);
static const ag_fn_kind formula_kind = {.name = "fused", .invoke = invoke_formula};

/* vmap and recordings see the formula's own ops instead, and so do the rules for steep tensors. */
static bool only_differentiated(const ag_tensor *x) {
    return !x || !x->level ||
           (!x->level->kind->hides_value && only_differentiated(x->value) &&
            only_differentiated(x->partner));
}

static bool can_fuse(const ag_ctx *ctx, ag_list in) {
    bool can = ag_runs_eagerly(ctx) && in.count <= MOST_INPUTS;
    for (int k = 0; can && k < in.count; k++)
        can = only_differentiated(in.at[k]) && !(in.at[k] && in.at[k]->steepness);
    return can;
}

/* The function that `f` is a compiled derivative of. */
static const formula_fn *formula_under(const ag_fn *f) {
    while (f->kind != &formula_kind) f = f->inner;
    return (const formula_fn *)f;
}

/* The attribute tells one formula from another in a watched run. */
static void apply_fused(ag_ctx *ctx, ag_fn *compiled, ag_list in, const ag_type *type,
                        ag_tensor **out) {
    if (!compiled) return;
    if (can_fuse(ctx, in))
        ag_dispatch(&(ag_step){&fused_op, ctx, in, type, compiled->results,
                               AG_INTS((int64_t)formula_under(compiled)->digest), compiled},
                    out);
    else
        ag_invoke(compiled->inner, ctx, in, out);
}

static void expand(const ag_step *step, ag_tensor **out) {
    ag_invoke(step->payload, step->ctx, step->in, out);
}

/* The cache keeps the compiled derivatives of each function. */
static void apply_derived(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    ag_fn *f = ((ag_fn *)step->payload)->inner;
    ag_key key;
    key.count = 0;
    ag_key_add_all(&key, AG_INTS((intptr_t)f));
    ag_key_add_all(&key, d->wrt);
    ag_key_add_all(&key, d->seeded);
    ag_fn *found = ag_own(ctx, ag_cache_find(ctx, &key));
    if (!found && (found = ag_compile_in(ctx, ag_derived(ctx, f, d))))
        ag_cache_store(ctx, &key, found);
    apply_fused(ctx, found, d->in, d->type, out);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_push_derived(step, tangent, out, out_tangent, apply_derived);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    ag_pull_derived(p, gradient, apply_derived);
}

static const ag_op fused_op = {.name = "fused",
                               .inlinable = true,
                               .expand = expand,
                               .push = push,
                               .pull = pull,
                               .reads = ag_reads_inputs};

static uint64_t present_digest(ag_ctx *ctx, ag_fn *f, ag_list in) {
    size_t height = ctx->height;
    const ag_graph *graph = ag_record(ctx, f, in, NULL);
    uint64_t digest = graph ? graph->digest : 0;
    ag_unwind(ctx, height, AG_EMPTY);
    return digest;
}

static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const formula_fn *self = (formula_fn *)f;
    if (self->formula)
        out[0] = self->formula(in, f->ints);
    else if (present_digest(ctx, f->inner, in) == self->digest)
        ag_invoke(f->inner, ctx, in, out);
    else
        ag_refuse_rerun(&(ag_step){&(ag_op){.name = f->inner->kind->name}, .ctx = ctx});
}

static void release_compiled(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((cached_formula *)block)->compiled);
}

/* The context owns the result. */
static cached_formula *compile_formula(ag_ctx *ctx, ag_formula *formula, ag_list in, ag_ints attr) {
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
    formula_fn *f = ag_fn_new(ctx, &formula_kind, sizeof *f, 1, NULL, attr);
    if (!f) return NULL;
    f->formula = formula;
    const ag_graph *graph = ag_record(ctx, &f->fn, in, NULL);
    if (graph) f->digest = graph->digest;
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
    if (cached) apply_fused(ctx, cached->compiled, in, &cached->type, &result);
    return ag_unwind_to(ctx, height, result);
}

void ag_fuse_as_it_is_now(ag_ctx *ctx, ag_fn *f, ag_list in, const ag_type *type, ag_tensor **out) {
    if (ag_elements(*type) < FUSE_KERNEL_FROM || !can_fuse(ctx, in)) {
        ag_invoke(f, ctx, in, out);
        return;
    }
    uint64_t digest = present_digest(ctx, f, in);
    ag_key key;
    key.count = 0;
    ag_key_add_all(&key, AG_INTS((intptr_t)&formula_kind, (intptr_t)f, (int64_t)digest));
    for (int k = 0; k < in.count; k++) ag_key_add_type(&key, in.at[k]->type);
    ag_fn *compiled = ag_own(ctx, ag_cache_find(ctx, &key));
    formula_fn *now =
        compiled ? NULL : ag_fn_new(ctx, &formula_kind, sizeof *now, f->results, f, AG_NO_ATTR);
    if (now) now->digest = digest;
    if (now && (compiled = ag_compile_in(ctx, &now->fn))) ag_cache_store(ctx, &key, compiled);
    apply_fused(ctx, compiled, in, type, out);
}
