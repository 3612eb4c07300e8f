/* Sparse Jacobians and Hessians as functions; start here to read this folder. A product J v with a
 * seed v that is 1 in several columns gives the sum of those columns. If no two of them have an
 * entry in the same row, nothing is mixed, and one product serves them all. Take
 * y = (x0 x1, x1 x2, x2 x3), in forward mode:
 *
 *     structure.c    runs f on sets of columns, not on numbers: y depends on {0,1}, {1,2}, {2,3}
 *     entries.c      writes those sets out as the six entries of J
 *     colouring.c    gives columns that share a row different colours: 0 and 2 one, 1 and 3 another
 *     compression.c  takes J (1,0,1,0) = (J00, J12, J22) and J (0,1,0,1) = (J01, J11, J23),
 *                    and picks each entry from its place
 *
 * That is two products in place of four, and still two for a chain of any length. The pattern and
 * the colours are found when the function is made. Reverse mode colours rows in the same way, and a
 * Hessian is the Jacobian of a gradient, whose symmetry saves more colours.
 *
 * Each product goes through all of the function, so one node of a network with 30 lines costs 30
 * products of every line. repeats/ takes the place of the last two steps where that is cheaper. */
#include "core/arena.h"
#include "ops/rules.h"
#include "plan/compile.h"
#include "sparse/compression.h"
#include "sparse/repeats/repeats.h"

/* The inner function of a Hessian is the gradient. */
typedef struct {
    ag_fn fn;
    ag_pattern pattern;
    ag_compression *compression;
    ag_sparse_method method;
    ag_lists *rows, *wanted; /* all entries, and those of the triangle */
    uint64_t fingerprint;
    ag_assumption *assumed;
    ag_tensor *places; /* of the entries in a dense matrix, if that is asked for */
    ag_arena arena;
    ag_type *input;
    int inputs;
} sparse;

static void clear(ag_ctx *ctx, ag_fn *f) {
    sparse *self = (sparse *)f;
    ag_release(ctx, self->compression);
    ag_release(ctx, self->rows);
    ag_release(ctx, self->wanted);
    ag_release(ctx, self->assumed);
    ag_release(ctx, self->places);
    ag_arena_clear(ctx, &self->arena);
}

static bool check_inputs(const sparse *self, ag_ctx *ctx, ag_list in) {
    const char *op = self->fn.kind->name;
    if (in.count != self->inputs)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, in, "the pattern is for %d inputs, not %d",
                        self->inputs, in.count);
    for (int k = 0; k < in.count; k++)
        if (!ag_same_type(in.at[k]->type, self->input[k]))
            return ag_error(ctx, ag_mismatch(in.at[k]->type, self->input[k]), op, AG_LIST(in.at[k]),
                            "the pattern is for %s as input %d", ag_type_text(self->input[k]).text,
                            k);
    return true;
}

static bool covers(const ag_lists *known, const ag_lists *found) {
    if (known->count != found->count) return false;
    for (int64_t i = 0; i < found->count; i++) {
        int64_t k = known->start[i], end = known->start[i + 1];
        AG_EACH_ITEM (j, found, i) {
            while (k < end && known->item[k] < *j) k++;
            if (k == end || known->item[k] != *j) return false;
        }
    }
    return true;
}

/* Traces the function if there is an `s`, and else runs it on values. */
static bool run_stage(const sparse *self, ag_ctx *ctx, ag_assumptions *assumptions, ag_list in,
                      ag_structure *s) {
    ag_fn *f = self->fn.inner;
    ag_assumptions *enclosing = ag_begin_stage(ctx, assumptions);
    if (s) {
        ag_find_structure(ctx, self->fn.kind->name, f, self->fn.ints, in, true, s);
    } else {
        size_t height = ctx->height;
        AG_TEMPORARY(ctx, ag_tensor *, unused, f->results);
        if (unused) ag_invoke(f, ctx, in, unused);
        ag_unwind(ctx, height, AG_EMPTY);
    }
    ctx->assumptions = enclosing;
    return !ctx->status;
}

/* Runs on values in the given stage if anything is assumed, and then traces. */
static bool run_and_trace(const sparse *self, ag_ctx *ctx, ag_assumptions *assumptions, ag_list in,
                          ag_structure *s) {
    bool done = !self->assumed || run_stage(self, ctx, assumptions, in, NULL);
    assumptions->stage = AG_TRACING;
    done = done && run_stage(self, ctx, assumptions, in, s);
    ag_release(ctx, assumptions->seen);
    return done;
}

static bool first_structure(sparse *self, ag_list like, ag_structure *s) {
    ag_ctx *ctx = self->fn.ctx;
    ag_assumptions assumptions = {.stage = AG_ASKING};
    bool traced = run_stage(self, ctx, &assumptions, like, s);
    self->assumed = assumptions.first;
    /* A recording has no values to learn from. */
    if (!traced || !self->assumed || !ag_runs_eagerly(ctx)) return traced;
    assumptions.stage = AG_LEARNING;
    return run_and_trace(self, ctx, &assumptions, like, s);
}

/* A body can change between calls, through its user data or a tensor that it captures. So each
 * eager call, and each recording, looks at its structure again. */
static bool check_structure(const sparse *self, ag_ctx *ctx, ag_list in, ag_structure *now) {
    const char *op = self->fn.kind->name;
    ag_assumptions assumptions = {.stage = AG_CHECKING, .first = self->assumed};
    if (!run_and_trace(self, ctx, &assumptions, in, now)) return false;
    if (now->fingerprint == self->fingerprint) return true;
    ag_entries entries = ag_find_entries(ctx, op, now, false, AG_MOST_ENTRIES);
    const char *cause = self->assumed ? "a branch went another way, or the function has changed"
                                      : "the function or a tensor that it captures has changed";
    return entries.rows &&
           (covers(self->rows, entries.rows) || ag_refuse_stale_pattern(ctx, op, cause));
}

static ag_tensor *compute_entries(const sparse *self, ag_ctx *ctx, ag_list in) {
    const ag_fn *f = &self->fn;
    bool within = false;
    ag_tensor *entries = self->method.by_repeats
                             ? ag_entries_by_repeats(ctx, f->inner, f->ints, in, self->method,
                                                     self->rows, self->wanted, &within)
                             : NULL;
    if (within) return entries;
    ag_structure now;
    if (ctx->status || !check_structure(self, ctx, in, &now)) return NULL;
    return entries ? entries
                   : ag_recover(self->compression, ctx, f->inner, f->ints, in,
                                (ag_list){now.result, f->inner->results});
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const sparse *self = (sparse *)f;
    out[0] = check_inputs(self, ctx, in) ? compute_entries(self, ctx, in) : NULL;
    if (!out[0] || !self->places) return;
    int64_t shape[] = {self->pattern.rows, self->pattern.columns}, size = shape[0] * shape[1];
    ag_tensor *zeros = ag_constant(ctx, (ag_type){out[0]->dtype, 1, &size}, 0);
    ag_tensor *filled = ag_index_add(zeros, ag_share(ctx, self->places), out[0], 0);
    out[0] = ag_reshaped(filled, (ag_type){out[0]->dtype, 2, shape});
}

static const ag_fn_kind jacobian = {.name = "sparse_jacobian", .invoke = invoke, .clear = clear};
static const ag_fn_kind hessian = {.name = "sparse_hessian", .invoke = invoke, .clear = clear};

static ag_lists *triangle_of(ag_ctx *ctx, ag_lists *rows, ag_triangle triangle) {
    if (triangle == AG_ALL_ENTRIES) return rows;
    ag_lists *part = ag_lists_new(ctx);
    for (int64_t i = 0; part && i < rows->count; i++) {
        AG_EACH_ITEM (j, rows, i)
            if (triangle == AG_LOWER_TRIANGLE ? *j <= i : *j >= i) ag_lists_add(part, *j);
        ag_lists_close(part);
    }
    return part;
}

static void publish(sparse *self, const ag_lists *wanted, int64_t columns, bool dense) {
    ag_ctx *ctx = self->fn.ctx;
    int64_t m = wanted->count, count = wanted->size;
    int64_t *start = ag_arena_take(ctx, &self->arena, sizeof *start * (size_t)(m + 1 + 2 * count));
    if (dense) self->places = ag_retain(ag_tensor_new(ctx, (ag_type){AG_I64, 1, &count}));
    if (ctx->status) return;
    int64_t *row = start + m + 1, *column = row + count;
    for (int64_t i = 0; i <= m; i++) start[i] = wanted->start[i];
    for (int64_t i = 0; i < m; i++)
        for (int64_t k = start[i]; k < start[i + 1]; k++) row[k] = i, column[k] = wanted->item[k];
    for (int64_t k = 0; dense && k < count; k++)
        ((int64_t *)self->places->data)[k] = row[k] * columns + column[k];
    self->pattern = (ag_pattern){m, columns, count, start, row, column, 0};
}

static void analyse(sparse *self, ag_list like, ag_sparse_options options) {
    ag_ctx *ctx = self->fn.ctx;
    const char *op = self->fn.kind->name;
    bool symmetric = self->fn.kind == &hessian;
    ag_structure s;
    if (!first_structure(self, like, &s)) return;
    ag_entries entries = ag_find_entries(ctx, op, &s, symmetric, AG_MOST_ENTRIES);
    if (!entries.rows) return;
    self->fingerprint = s.fingerprint;
    self->rows = ag_retain(entries.rows);
    ag_colouring columns, rows = {0};
    if (symmetric)
        columns = ag_colour_star(ctx, entries.rows);
    else
        ag_colour_jacobian(ctx, entries, options.mode, &columns, &rows);
    const ag_lists *wanted = self->wanted =
        ag_retain(triangle_of(ctx, entries.rows, options.triangle));
    if (!wanted) return;
    self->compression = ag_retain(ag_compress(ctx, &s, wanted, columns, symmetric ? NULL : &rows));
    if (self->compression) publish(self, wanted, s.columns, options.dense);
    self->pattern.products = columns.colours + rows.colours;
    if (ctx->status || options.mode != AG_AUTO || self->pattern.products < 2) return;
    double products =
        (double)columns.colours + (double)rows.colours * AG_REVERSE_COST / AG_FORWARD_COST;
    self->method =
        ag_choose_sparse_method(ctx, self->fn.inner, self->fn.ints, like, products, wanted->size);
    self->method.has_poles = s.has_poles;
}

static bool check_arguments(ag_ctx *ctx, const char *op, ag_list like, ag_sparse_options options) {
    if ((unsigned)options.mode > AG_REVERSE)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "%d is no mode", options.mode);
    if ((unsigned)options.triangle > AG_UPPER_TRIANGLE)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "%d is no triangle",
                        options.triangle);
    if (like.count < 0 || (like.count && !like.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the input list is malformed");
    for (int k = 0; k < like.count; k++)
        if (!like.at[k] || like.at[k]->ctx != ctx)
            return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "input %d %s", k,
                            like.at[k] ? "belongs to another context" : "is NULL");
    return true;
}

static ag_fn *sparse_new(const ag_fn_kind *kind, ag_fn *f, ag_ints wrt, ag_list like,
                         ag_sparse_options options) {
    AG_HOLD_OR_RETURN(f ? f->ctx : NULL, NULL);
    if (!f || !check_arguments(f->ctx, kind->name, like, options)) return NULL;
    ag_ctx *ctx = f->ctx;
    sparse *self = ag_transform_new(ctx, kind, sizeof *self, 1, f, wrt);
    if (!self) return NULL;
    size_t height = ctx->height;
    self->inputs = like.count;
    self->input = ag_arena_take(ctx, &self->arena, sizeof *self->input * (size_t)like.count);
    for (int k = 0; self->input && k < like.count; k++)
        self->input[k] = ag_arena_type(ctx, &self->arena, like.at[k]->type);
    if (ag_primal_inputs(&self->fn, ctx, like, 0) && !ctx->status) analyse(self, like, options);
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : &self->fn;
}

ag_fn *ag_sparse_jacobian(ag_fn *f, ag_ints wrt, ag_list like, ag_sparse_options options) {
    return sparse_new(&jacobian, f, wrt, like, options);
}

ag_fn *ag_sparse_hessian(ag_fn *f, ag_ints wrt, ag_list like, ag_sparse_options options) {
    return sparse_new(&hessian, ag_grad(f, wrt), wrt, like, options);
}

ag_pattern ag_pattern_of(const ag_fn *f) {
    f = ag_uncompiled(f);
    if (f && (f->kind == &jacobian || f->kind == &hessian)) return ((const sparse *)f)->pattern;
    if (f)
        ag_error(f->ctx, AG_ERROR_ARGUMENT, "pattern_of", AG_EMPTY,
                 "a function from ag_%s is no sparse Jacobian or Hessian", f->kind->name);
    return (ag_pattern){0};
}
