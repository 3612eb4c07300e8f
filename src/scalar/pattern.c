/* The sparsity of scalar code is that of its tape, so it is an assumption: see core/pattern.h. */
#include "core/key.h"
#include "scalar/code.h"
#include "sparse/structure.h"

/* A block. The columns are the elements of x, and then those of the form's seed. */
typedef struct {
    ag_assumption link;
    ag_scalar_code *code;
    ag_code_form form;
    ag_lists *rows;       /* NULL until it has been learned */
    uint64_t fingerprint; /* of a tape that the rows cover */
} assumption;

static void release_parts(ag_ctx *ctx, void *block) {
    assumption *a = block;
    ag_release(ctx, a->link.next);
    ag_release(ctx, a->code);
    ag_release(ctx, a->rows);
}

/* A body may make its scalar function anew in each call. */
static bool same_code(const ag_scalar_code *a, const ag_scalar_code *b) {
    return a->bodies.taped == b->bodies.taped && a->base.fn.user.data == b->base.fn.user.data &&
           a->n == b->n && a->m == b->m;
}

static assumption *find(const ag_ctx *ctx, const ag_scalar_code *code, ag_code_form form) {
    for (ag_assumption *link = ctx->assumptions->first; link; link = link->next) {
        assumption *a = (assumption *)link;
        if (ag_header_of(a)->finalize == release_parts && same_code(a->code, code) &&
            a->form == form)
            return a;
    }
    return NULL;
}

static uint64_t fingerprint_of(ag_recording f) {
    const ag_taped_entry_ *entry = f.tape->entries;
    uint64_t hash = f.tape->size;
    for (size_t k = f.tape->leading; k < f.tape->size; k++)
        hash = ag_hash_word(hash, (int64_t)((uint64_t)entry[k].a << 32 | entry[k].b));
    for (int64_t i = 0; i < f.results; i++)
        hash = ag_hash_word(hash, ag_position_of(f.tape, f.result[i]));
    return hash;
}

/* The entries of a recording, together with those that are `known` (or NULL). */
static ag_lists *rows_of(ag_ctx *ctx, ag_recording f, const ag_lists *known) {
    const ag_taped_entry_ *entry = f.tape->entries;
    ag_structure s = {.graph = ag_lists_new(ctx), f.results, (int64_t)f.tape->leading};
    if (!s.graph) return NULL;
    for (int64_t k = 0; k < AG_FIRST_VARIABLE + s.columns; k++) ag_lists_close(s.graph);
    for (size_t k = f.tape->leading; k < f.tape->size; k++) {
        ag_lists_add(s.graph, AG_FIRST_VARIABLE + (int64_t)entry[k].a);
        ag_lists_add(s.graph, AG_FIRST_VARIABLE + (int64_t)entry[k].b);
        ag_lists_close(s.graph);
    }
    for (int64_t i = 0; i < f.results; i++) {
        int64_t position = ag_position_of(f.tape, f.result[i]);
        if (position >= 0) ag_lists_add(s.graph, AG_FIRST_VARIABLE + position);
        if (known)
            AG_EACH_ITEM (j, known, i) ag_lists_add(s.graph, AG_FIRST_VARIABLE + *j);
        ag_lists_close(s.graph);
    }
    if (ctx->status) return NULL;
    return ag_find_entries(ctx, "scalar_function", &s, false, AG_MOST_ENTRIES).rows;
}

static void learn_or_check(ag_ctx *ctx, assumption *a, ag_recording f, bool learn) {
    uint64_t fingerprint = fingerprint_of(f);
    if (a->rows && fingerprint == a->fingerprint) return;
    size_t height = ctx->height;
    ag_lists *rows = rows_of(ctx, f, a->rows);
    if (rows && learn) {
        ag_release(ctx, a->rows);
        a->rows = ag_retain(rows);
        a->fingerprint = fingerprint;
    } else if (rows && a->rows && rows->size > a->rows->size) {
        ag_refuse_stale_pattern(ctx, "scalar_function", "a branch went another way");
    }
    ag_unwind(ctx, height, AG_EMPTY);
}

static bool run_guard(const ag_frame *frame) {
    ag_ctx *ctx = frame->ctx;
    assumption *a = frame->payload;
    ag_code_workspace *w = ag_code_workspace_for(ctx, a->code);
    for (int64_t lane = 0; w && lane < ag_elements(frame->out->type) && !ctx->status; lane++) {
        ag_recording f =
            ag_record_code(w, a->form, ag_code_operand(frame->in, lane), (ag_strided){0});
        if (f.tape) learn_or_check(ctx, a, f, frame->attr.at[0]);
        ((bool *)frame->out->data)[lane] = true;
    }
    ag_release(ctx, w);
    return !ctx->status;
}

void ag_guard_code(ag_scalar_code *code, ag_code_form form, ag_tensor *x) {
    static const ag_op guard_op = {.name = "pattern_guard",
                                   .effects = true,
                                   .impure = true,
                                   .run = run_guard,
                                   .batch = ag_batch_leading};
    ag_ctx *ctx = x->ctx;
    assumption *a = ag_must_guard(ctx) ? find(ctx, code, form) : NULL;
    if (!a) return;
    bool learn = ctx->assumptions->stage == AG_LEARNING;
    ag_type type = {AG_BOOL, x->rank - 1, x->shape};
    ag_tensor *out;
    if (learn || a->rows)
        ag_dispatch(&(ag_step){&guard_op, ctx, AG_LIST(x), &type, 1, AG_INTS(learn), a}, &out);
}

/* The rows that a step may assume, or NULL. In the first trace, it asks for them to be learned. */
static const ag_lists *assumed_rows(const ag_dependence *trace) {
    const ag_step *step = trace->step;
    ag_ctx *ctx = step->ctx;
    int order = step->in.count - 1;
    if (!trace->may_assume || !ctx->assumptions || order > 1) return NULL;
    const ag_tensor *x = step->in.at[0];
    bool has_ticket = x->shape[x->rank - 1] > ((ag_scalar_code *)step->payload)->n;
    if (has_ticket) return NULL;
    ag_code_form form = ag_form_of(order, ag_code_is_reverse(step->attr));
    assumption *a = find(ctx, step->payload, form);
    if (!a && ctx->assumptions->stage == AG_ASKING &&
        (a = ag_block_new(ctx, sizeof *a, release_parts))) {
        *a = (assumption){{ctx->assumptions->first}, ag_retain(step->payload), form, NULL, 0};
        ctx->assumptions->first = &a->link;
    }
    return a ? a->rows : NULL;
}

void ag_code_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_lists *rows = assumed_rows(trace);
    int last = step->type->rank - 1;
    int64_t length[3] = {0}, results = step->type->shape[last];
    for (int k = 0; k < step->in.count; k++) length[k] = step->in.at[k]->shape[last];
    for (int64_t lane = 0; lane < ag_product(step->type->shape, last); lane++) {
        ag_set *out = trace->out[0] + lane * results;
        for (int k = 0; !rows && k < step->in.count; k++)
            for (int64_t j = 0; j < length[k]; j++)
                ag_include(trace, trace->in[k][lane * length[k] + j]);
        for (int64_t i = 0; i < results; i++) {
            if (rows)
                AG_EACH_ITEM (j, rows, i) {
                    int k = *j >= length[0];
                    ag_include(trace, trace->in[k][lane * length[k] + *j - k * length[0]]);
                }
            out[i] = rows || i == 0 ? ag_not_zero(ag_united(trace)) : out[0];
        }
    }
}
