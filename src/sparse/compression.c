/* Implements compression.h: finds where each entry lies among the products, and picks it from
 * there. */
#include "sparse/compression.h"

#include "dual/jvp.h"
#include "ops/elementwise.h"
#include "ops/view_ops.h"
#include "plan/graph.h"
#include "reverse/tape.h"
#include "sparse/constant_zeros.h"
#include "sparse/repeats/summands.h"

/* A chunk has as many lanes as fit in this, if each takes what the function's value does. */
#define CHUNK_BYTES ((int64_t)256 << 20)
#define FEWEST_LANES 16

/* A plan keeps its seeds, and all that follows from them alone, as constants. Where the products
 * are larger than this, it computes them in each call instead. */
#define MOST_FOLDED_BYTES ((int64_t)64 << 20)

typedef struct {
    ag_lanes lanes;
    bool reverse;
    ag_tensor *picks;     /* positions in its products */
    int64_t first, count; /* of its entries among those of all chunks */
} chunk;

/* It holds a reference to each tensor. */
struct ag_compression {
    ag_tensor *order; /* where each entry is among those of all chunks; NULL if there is one */
    int chunks;
    chunk chunk[];
};

int64_t ag_lanes_at_once(int64_t colours, int64_t bytes) {
    int64_t chunks = ag_ceil_div(colours, ag_max64(CHUNK_BYTES / (bytes + 1), FEWEST_LANES));
    return chunks ? ag_ceil_div(colours, chunks) : 1;
}

ag_list ag_varied_inputs(ag_ctx *ctx, ag_list in, ag_ints wrt) {
    ag_tensor **x = ag_scratch(ctx, sizeof *x * (size_t)wrt.count);
    for (int k = 0; x && k < wrt.count; k++) x[k] = in.at[wrt.at[k]];
    return (ag_list){x, x ? wrt.count : 0};
}

/* A copy of a constant that a recording takes for a value of each call. */
static ag_tensor *unfolded(ag_tensor *x) {
    ag_level *recorder = x ? x->ctx->recorder : NULL;
    if (!recorder) return x;
    ag_tensor *copy = NULL;
    recorder->kind->apply(
        recorder, &(ag_step){&ag_copy_op, x->ctx, AG_LIST(x), &x->type, .outputs = 1}, &copy);
    return copy;
}

bool ag_call_on_lanes(ag_ctx *ctx, ag_fn *f, ag_list in, ag_list seeded, int copies, ag_lanes lanes,
                      ag_tensor **out) {
    int count = in.count + copies * seeded.count;
    AG_TEMPORARY(ctx, ag_tensor *, x, count);
    ag_batch *batch = x ? ag_begin_seed_lanes(ctx, lanes.count, lanes.has_poles) : NULL;
    if (!batch || !f) return false;
    for (int k = 0; k < in.count; k++) x[k] = in.at[k];
    ag_tensor *colour = ag_share(ctx, lanes.colour);
    ag_tensor *own = ag_add(ag_iota(ctx, lanes.count, 1), lanes.first);
    if (lanes.all_bytes > MOST_FOLDED_BYTES) own = unfolded(own);
    int64_t start = 0, shape[AG_RANK_CAPACITY];
    for (int k = 0; k < seeded.count; start += seeded.at[k++]->count) {
        ag_type type = ag_batched_type(seeded.at[k]->type, lanes.count, shape);
        ag_tensor *hit = ag_eq(ag_narrowed(colour, 0, start, seeded.at[k]->count), own);
        x[in.count + k] = ag_batch_enter(batch, ag_reshaped(ag_cast(hit, type.dtype), type));
    }
    for (int k = in.count + seeded.count; k < count; k++) x[k] = x[k - seeded.count];
    if (!ag_invoke(f, ctx, (ag_list){x, count}, out)) return false;
    for (int k = 0; k < f->results; k++) out[k] = ag_batch_leave(batch, out[k]);
    return !ctx->status;
}

int ag_chunk_begin(ag_ctx *ctx, ag_lanes lanes) { return lanes.first ? ag_fence_begin(ctx) : 0; }

void ag_chunk_end(ag_ctx *ctx, ag_lanes lanes, int begun) {
    if (lanes.first) ag_fence_end(ctx, begun);
}

static void finalize(ag_ctx *ctx, void *block) {
    ag_compression *c = block;
    ag_release(ctx, c->order);
    for (int k = 0; k < c->chunks; k++) {
        ag_release(ctx, c->chunk[k].lanes.colour);
        ag_release(ctx, c->chunk[k].picks);
    }
}

static void add_chunks(ag_compression *c, ag_colouring colouring, int64_t width, bool reverse,
                       const ag_structure *s) {
    for (int64_t first = 0; first < colouring.colours; first += width) {
        ag_lanes lanes = {ag_retain(colouring.colour), first,
                          ag_min64(width, colouring.colours - first), s->has_poles,
                          colouring.colours * s->bytes};
        c->chunk[c->chunks++] = (chunk){lanes, .reverse = reverse};
    }
}

typedef struct {
    const int64_t *column_colour, *row_colour;
    int64_t rows, columns, forward_width, reverse_width, forward_chunks;
} layout;

/* The chunk that computes an entry. Sets its position in that chunk's products. */
static int64_t locate(const layout *l, int64_t i, int64_t j, int64_t *position) {
    if (l->row_colour && l->row_colour[i] != AG_NO_COLOUR) {
        *position = l->row_colour[i] % l->reverse_width * l->columns + j;
        return l->forward_chunks + l->row_colour[i] / l->reverse_width;
    }
    bool mirrored = !l->row_colour && l->column_colour[i] < l->column_colour[j];
    int64_t colour = l->column_colour[mirrored ? i : j];
    *position = colour % l->forward_width * l->rows + (mirrored ? j : i);
    return colour / l->forward_width;
}

static ag_tensor *new_indices(ag_ctx *ctx, int64_t count) {
    return ag_retain(ag_tensor_new(ctx, (ag_type){AG_I64, 1, &count}));
}

static void assign_entries(ag_ctx *ctx, ag_compression *c, const layout *l,
                           const ag_lists *wanted) {
    int64_t position, total = 0;
    for (int64_t i = 0; i < wanted->count; i++)
        AG_EACH_ITEM (j, wanted, i) c->chunk[locate(l, i, *j, &position)].count++;
    for (chunk *part = c->chunk; part < c->chunk + c->chunks; part++) {
        part->picks = new_indices(ctx, part->count);
        part->first = total;
        total += part->count;
        part->count = 0;
    }
    if (c->chunks > 1) c->order = new_indices(ctx, total);
    for (int64_t i = 0; i < wanted->count && !ctx->status; i++)
        AG_EACH_ITEM (j, wanted, i) {
            chunk *part = &c->chunk[locate(l, i, *j, &position)];
            if (c->order) ((int64_t *)c->order->data)[j - wanted->item] = part->first + part->count;
            ((int64_t *)part->picks->data)[part->count++] = position;
        }
}

ag_compression *ag_compress(ag_ctx *ctx, const ag_structure *s, const ag_lists *wanted,
                            ag_colouring columns, const ag_colouring *rows) {
    if (ctx->status) return NULL;
    int64_t row_colours = rows ? rows->colours : 0;
    layout l = {ag_colours_in(columns),
                rows ? ag_colours_in(*rows) : NULL,
                s->rows,
                s->columns,
                ag_lanes_at_once(columns.colours, s->bytes),
                .reverse_width = ag_lanes_at_once(row_colours, s->bytes)};
    l.forward_chunks = ag_ceil_div(columns.colours, l.forward_width);
    size_t chunks = (size_t)(l.forward_chunks + ag_ceil_div(row_colours, l.reverse_width));
    ag_compression *c =
        ag_own(ctx, ag_block_zeroed(ctx, sizeof *c + chunks * sizeof(chunk), finalize));
    if (!c) return NULL;
    add_chunks(c, columns, l.forward_width, false, s);
    if (rows) add_chunks(c, *rows, l.reverse_width, true, s);
    assign_entries(ctx, c, &l, wanted);
    return ctx->status ? NULL : c;
}

/* The last `count` results, each with an axis of lanes, as one vector: lane after lane. */
static ag_tensor *flattened(ag_tensor **product, int count, ag_dtype dtype) {
    for (int k = 0; k < count; k++) {
        int64_t lanes = product[k]->shape[0], shape[] = {lanes, product[k]->count / lanes};
        product[k] = ag_reshaped(ag_convert(product[k], dtype), (ag_type){dtype, 2, shape});
    }
    return ag_flat(count == 1 ? product[0] : ag_joined((ag_list){product, count}, 1));
}

ag_dtype ag_widest_dtype(ag_list tensors) {
    for (int k = 0; k < tensors.count; k++)
        if (tensors.at[k]->dtype == AG_F64) return AG_F64;
    return AG_F32;
}

ag_tensor *ag_recover(const ag_compression *c, ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list in,
                      ag_list results) {
    ag_dtype dtype = ag_widest_dtype(results);
    if (!c->chunks) return ag_constant(ctx, (ag_type){dtype, 1, (int64_t[]){0}}, 0);
    ag_list varied = ag_varied_inputs(ctx, in, wrt);
    AG_TEMPORARY(ctx, ag_tensor *, out, 2L * f->results + wrt.count);
    AG_TEMPORARY(ctx, ag_tensor *, found, c->chunks);
    if (!out || !found) return NULL;
    for (int k = 0; k < c->chunks && !ctx->status; k++) {
        const chunk *part = &c->chunk[k];
        size_t height = ctx->height;
        int begun = ag_chunk_begin(ctx, part->lanes);
        ag_fn *product = (part->reverse ? ag_vjp_in : ag_jvp_in)(ctx, f, wrt);
        if (ag_call_on_lanes(ctx, product, in, part->reverse ? results : varied, 1, part->lanes,
                             out)) {
            ag_tensor *all = flattened(out + f->results, product->results - f->results, dtype);
            found[k] =
                ag_unwind_to(ctx, height, ag_index_select(all, ag_share(ctx, part->picks), 0));
        }
        ag_chunk_end(ctx, part->lanes, begun);
    }
    if (ctx->status) return NULL;
    if (!c->order) return found[0];
    return ag_index_select(ag_joined((ag_list){found, c->chunks}, 0), ag_share(ctx, c->order), 0);
}
