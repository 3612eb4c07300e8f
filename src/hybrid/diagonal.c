/* The Hessian's diagonal and the Laplacian. If no two elements of a seed s meet in the Hessian H,
 * then Hs holds their diagonal entries, and s'Hs is the sum of those. */
#include "dual/jvp.h"
#include "ops/view_ops.h"
#include "reverse/tape.h"
#include "sparse/compression.h"

/* With this few inputs, a product for each costs less than a look at the structure. */
#define FEW_COLUMNS 4

/* A Hessian with more entries than both of these allow is taken to be dense. */
#define ENTRIES_PER_COLUMN 256
#define FEW_ENTRIES ((int64_t)1 << 22)

/* Colours by the structure of `gradient`, or else gives each element a colour of its own, since a
 * function that branches on values in C has a diagonal all the same. Sets the sizes in `s`. */
static ag_colouring colour_inputs(const ag_fn *f, ag_ctx *ctx, ag_fn *gradient, ag_list in,
                                  ag_structure *s) {
    const char *op = f->kind->name;
    int64_t n = 0;
    if (!ag_primal_inputs(f, ctx, in, 0)) return (ag_colouring){0};
    for (int k = 0; k < f->ints.count; k++) {
        ag_check_matrix_side(op, "an input that varies", in.at[f->ints.at[k]]);
        n += in.at[f->ints.at[k]]->count;
    }
    if (ctx->status) return (ag_colouring){0};
    size_t height = ctx->height;
    ag_colouring colouring = {0};
    *s = (ag_structure){0};
    if (n > FEW_COLUMNS && ag_find_structure(ctx, op, gradient, f->ints, in, false, s)) {
        int64_t most = ag_max64(ENTRIES_PER_COLUMN * n, FEW_ENTRIES);
        ag_entries entries = ag_find_entries(ctx, op, s, true, most);
        if (entries.rows) colouring = ag_colour_diagonal(ctx, entries.rows);
    }
    ag_forgive(ctx);
    /* Without a structure, the cost of a lane is not known: take few at a time. */
    int64_t bytes = s->bytes && s->rows ? s->bytes : n > FEW_COLUMNS ? INT32_MAX : 0;
    *s = (ag_structure){.rows = n, .columns = n, .bytes = bytes};
    colouring.colour = ag_unwind_to(ctx, height, colouring.colour);
    return colouring.colour ? colouring : (ag_colouring){ag_iota(ctx, n, 0), n};
}

static void invoke_diagonal(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_fn *gradient = ag_grad_in(ctx, f->inner, f->ints);
    ag_structure s;
    ag_colouring colouring = colour_inputs(f, ctx, gradient, in, &s);
    ag_lists *diagonal = colouring.colour ? ag_lists_new(ctx) : NULL;
    if (!diagonal) return;
    /* Any product is zero in an empty row. One is run even if all are, for its errors. */
    int64_t *colour = (int64_t *)colouring.colour->data;
    colouring.colours = ag_max64(colouring.colours, 1);
    for (int64_t i = 0; i < s.rows; i++) {
        colour[i] = ag_max64(colour[i], 0);
        ag_lists_add(diagonal, i);
        ag_lists_close(diagonal);
    }
    ag_list varied = ag_varied_inputs(ctx, in, f->ints);
    const ag_compression *compression = ag_compress(ctx, &s, diagonal, colouring, NULL);
    ag_tensor *all =
        compression ? ag_recover(compression, ctx, gradient, f->ints, in, varied) : NULL;
    int64_t start = 0;
    for (int k = 0; k < varied.count; start += varied.at[k++]->count) {
        ag_type type = varied.at[k]->type;
        out[k] = ag_convert(ag_reshaped(ag_narrowed(all, 0, start, varied.at[k]->count), type),
                            type.dtype);
    }
}

ag_fn *ag_hessian_diagonal(ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "hessian_diagonal", .invoke = invoke_diagonal};
    return f ? ag_transform_new(f->ctx, &kind, sizeof *f, wrt.count, f, wrt) : NULL;
}

/* A sum whose Hessian has the entries of every result's, since its weights are not known. */
static void invoke_weighted_sum(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    AG_TEMPORARY(ctx, ag_tensor *, y, f->inner->results);
    if (!y || !ag_invoke(f->inner, ctx, in, y)) return;
    for (int k = 0; k < f->inner->results; k++)
        out[0] = ag_accumulate(out[0], ag_sum(ag_mul(y[k], ag_stop_gradient(y[k])), AG_ALL_AXES));
}

static void invoke_laplacian(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    static const ag_fn_kind weighted = {.name = "laplacian", .invoke = invoke_weighted_sum};
    ag_fn *sum = ag_fn_new(ctx, &weighted, sizeof *f, 1, f->inner, AG_NO_ATTR);
    ag_structure s;
    ag_colouring colouring = colour_inputs(f, ctx, ag_grad_in(ctx, sum, f->ints), in, &s);
    AG_TEMPORARY(ctx, ag_tensor *, all, 4L * f->results);
    if (!colouring.colour || !all) return;
    ag_fn *twice = ag_jvp_in(ctx, ag_jvp_in(ctx, f->inner, f->ints), f->ints);
    ag_list varied = ag_varied_inputs(ctx, in, f->ints);
    int64_t colours = ag_max64(colouring.colours, 1), width = ag_lanes_at_once(colours, s.bytes);
    size_t height = ctx->height;
    for (int64_t first = 0; first < colours && !ctx->status; first += width) {
        ag_lanes lanes = {colouring.colour, first, ag_min64(width, colours - first), false,
                          colours * s.bytes};
        int begun = ag_chunk_begin(ctx, lanes);
        bool called = ag_call_on_lanes(ctx, twice, in, varied, 2, lanes, all);
        for (int k = 0; called && k < f->results; k++)
            out[k] = ag_accumulate(out[k], ag_sum(all[3 * f->results + k], AG_AXES(0)));
        ag_chunk_end(ctx, lanes, begun);
        ag_unwind_to_results(ctx, height, out, f->results);
    }
}

ag_fn *ag_laplacian(ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "laplacian", .invoke = invoke_laplacian};
    return f ? ag_transform_new(f->ctx, &kind, sizeof *f, f->results, f, wrt) : NULL;
}
