/* Dense Jacobians and Hessians: products with a basis, under vmap, some lanes at a time. */
#include "batch/vmap.h"
#include "ops/view_ops.h"
#include "reverse/tape.h"
#include "sparse/structure.h"

/* A chunk has as many lanes as fit in this, if each takes what the function's value does. */
#define CHUNK_BYTES ((int64_t)384 << 20)

/* With this few inputs, forward mode is cheap whatever the results are, so nothing is measured. */
#define FEW_LANES 8

typedef struct {
    ag_fn fn;
    ag_mode mode;
} jacobian;

typedef struct {
    ag_fn *f;
    ag_ctx *ctx;
    ag_list in;
    ag_tape *tape;       /* NULL in forward mode */
    ag_tensor **watched; /* the inputs, */
    ag_tensor **result;  /* and the results, on that tape */
    int64_t lane_bytes;
} evaluation;

/* The unit vectors from `first` on, one in each lane of a batch. */
static ag_tensor *basis(ag_batch *batch, ag_type type, int64_t first) {
    ag_ctx *ctx = batch->level.ctx;
    int64_t shape[AG_RANK_CAPACITY], sizes[] = {batch->size, ag_elements(type)};
    int64_t *attr = ag_assembly_attr(ctx, 2, 1, false);
    if (attr) ag_assembly_slot(attr, 2, 0)[1] = (ag_axis_map){0, first, 1};
    ag_tensor *ones = ag_constant(ctx, (ag_type){type.dtype, 1, sizes}, 1);
    ag_tensor *rows = ag_assemble(AG_LIST(ones), (ag_type){type.dtype, 2, sizes}, attr);
    return ag_batch_enter(batch, ag_reshaped(rows, ag_batched_type(type, batch->size, shape)));
}

/* For varied input `seed`: the tangent of each result. */
static void push_lanes(const evaluation *e, int seed, ag_batch *batch, int64_t first,
                       ag_tensor **out) {
    ag_duals *duals = ag_duals_begin(e->ctx);
    ag_tensor **x = ag_primal_inputs(e->f, e->ctx, e->in, 0);
    if (!x) return;
    ag_tensor **varied = &x[e->f->ints.at[seed]];
    *varied = ag_make_dual(duals, *varied, basis(batch, (*varied)->type, first));
    if (!ag_invoke(e->f->inner, e->ctx, (ag_list){x, e->in.count}, out)) return;
    for (int k = 0; k < e->f->inner->results; k++) out[k] = ag_tangent(duals, out[k]);
}

/* For result `seed`: the gradient of each varied input. */
static void pull_lanes(const evaluation *e, int seed, ag_batch *batch, int64_t first,
                       ag_tensor **out) {
    ag_tensor *cotangent = basis(batch, e->result[seed]->type, first);
    if (!ag_sweep(e->tape, "jacobian", AG_LIST(e->result[seed]), &cotangent, true)) return;
    for (int k = 0; k < e->f->ints.count; k++)
        out[k] = ag_found_gradient(e->tape, e->watched[e->f->ints.at[k]]);
}

static ag_tensor *shaped_block(ag_tensor *flat, ag_type result, ag_type input) {
    int64_t shape[2 * AG_RANK_CAPACITY];
    if (!flat || !ag_check_real("jacobian", AG_LIST(flat)) ||
        !ag_check_rank("jacobian", AG_LIST(flat), result.rank + input.rank))
        return NULL;
    for (int d = 0; d < result.rank + input.rank; d++)
        shape[d] = d < result.rank ? result.shape[d] : input.shape[d - result.rank];
    return ag_reshaped(flat, (ag_type){flat->dtype, result.rank + input.rank, shape});
}

/* Fills the blocks that one seed gives: a column of them in forward mode, a row in reverse. */
static void fill_blocks(const evaluation *e, int seed, ag_type type, ag_tensor **block) {
    ag_ctx *ctx = e->ctx;
    int varied = e->f->ints.count, count = e->tape ? varied : e->f->inner->results;
    int64_t n = ag_elements(type), lane_bytes = e->lane_bytes + n * ag_dtype_size(type.dtype);
    int64_t lanes = ag_even_part(n, ag_max64(CHUNK_BYTES / (lane_bytes + 1), 1), 1);
    int64_t chunks = lanes ? ag_ceil_div(n, lanes) : 1;
    if (chunks > INT32_MAX)
        ag_error(ctx, AG_ERROR_LIMIT, "jacobian", e->in,
                 "its products are past the limit of 2^31 - 1 batches");
    ag_tensor **part =
        ctx->status ? NULL : ag_scratch(ctx, sizeof *part * (size_t)(chunks * count));
    AG_TEMPORARY(ctx, ag_tensor *, found, count);
    for (int64_t c = 0; part && found && c < chunks && !ctx->status; c++) {
        size_t height = ctx->height;
        ag_batch *batch = ag_batch_begin(ctx, ag_min64(lanes, n - c * lanes));
        if (batch) (e->tape ? pull_lanes : push_lanes)(e, seed, batch, c * lanes, found);
        for (int k = 0; k < count && !ctx->status; k++) {
            found[k] = ag_batch_leave(batch, found[k]);
            if (found[k] && !e->tape) found[k] = ag_move_axis(found[k], 0, found[k]->rank - 1);
            part[k * chunks + c] = found[k];
        }
        ag_unwind_to_results(ctx, height, found, count);
    }
    for (int k = 0; part && k < count && !ctx->status; k++) {
        ag_list parts = {part + k * chunks, (int)chunks};
        ag_type other = {AG_F64, parts.at[0]->rank - 1, parts.at[0]->shape + (e->tape != NULL)};
        ag_tensor *flat = chunks == 1 ? parts.at[0] : ag_joined(parts, e->tape ? 0 : other.rank);
        if (e->tape)
            block[seed * varied + k] = ag_convert(shaped_block(flat, type, other), type.dtype);
        else
            block[k * varied + seed] = shaped_block(flat, other, type);
    }
}

/* Runs the function on a tape, to learn its cost and its results. True if reverse mode is best. */
static bool measure(evaluation *e, ag_mode mode, int64_t columns) {
    ag_ctx *ctx = e->ctx;
    ag_fn *inner = e->f->inner;
    uint64_t before = ctx->produced;
    e->result = ag_scratch(ctx, sizeof *e->result * (size_t)inner->results);
    e->tape = e->result ? ag_tape_call(ctx, "jacobian", inner, e->f->ints, e->watched, e->in.count,
                                       e->result)
                        : NULL;
    e->lane_bytes = (int64_t)(ctx->produced - before);
    int64_t rows = 0;
    for (int k = 0; e->tape && k < inner->results; k++) rows += e->result[k]->count;
    return mode == AG_REVERSE || (mode == AG_AUTO && rows < columns);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_mode mode = ((jacobian *)f)->mode;
    evaluation e = {f, ctx, in, .watched = ag_primal_inputs(f, ctx, in, 0)};
    if (!e.watched) return;
    int64_t columns = 0;
    for (int k = 0; k < f->ints.count; k++) {
        ag_tensor *x = in.at[f->ints.at[k]];
        ag_check_matrix_side("jacobian", "an input that varies", x);
        columns += x->count;
    }
    size_t height = ctx->height;
    if ((mode == AG_REVERSE || columns > FEW_LANES) && measure(&e, mode, columns)) {
        for (int k = 0; k < f->inner->results && !ctx->status; k++)
            if (ag_check_real("jacobian", AG_LIST(e.result[k])))
                fill_blocks(&e, k, e.result[k]->type, out);
        return;
    }
    ag_unwind(ctx, height, AG_EMPTY);
    e.tape = NULL;
    for (int k = 0; k < f->ints.count && !ctx->status; k++)
        fill_blocks(&e, k, in.at[f->ints.at[k]]->type, out);
}

ag_fn *ag_jacobian(ag_fn *f, ag_ints wrt, ag_mode mode) {
    static const ag_fn_kind kind = {.name = "jacobian", .invoke = invoke};
    if (!f) return NULL;
    if ((unsigned)mode > AG_REVERSE)
        return ag_error(f->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "%d is no mode", mode);
    jacobian *self =
        ag_transform_new(f->ctx, &kind, sizeof *self, (int64_t)f->results * wrt.count, f, wrt);
    if (self) self->mode = mode;
    return self ? &self->fn : NULL;
}

ag_fn *ag_hessian(ag_fn *f, ag_ints wrt) { return ag_jacobian(ag_grad(f, wrt), wrt, AG_FORWARD); }
