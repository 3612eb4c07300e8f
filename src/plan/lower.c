/* Turns a group of vertices into the program of a tile loop. */
#include "ops/elementwise.h"
#include "plan/lowering.h"

/* The most instructions that one vertex causes: its reads, its kernel with its weights, the same
 * again for a term that waited, and a write for each order. */
#define INSTRUCTIONS_PER_VERTEX 8

/* How many earlier reads of a buffer are searched for an equal one. */
#define READ_WINDOW 8

typedef struct ag_read {
    struct ag_read *next;
    const ag_ref *ref;
    int value;
} earlier_read;

ag_instruction *ag_emit(ag_lowering *l, ag_action action, ag_dtype dtype, bool per_row) {
    ag_instruction *in = &l->code[l->program.length];
    *in = (ag_instruction){.action = action, .dtype = dtype, .per_row = per_row};
    in->stride = l->stride + (ptrdiff_t)l->program.length++ * l->program.rank;
    for (int d = 0; d < l->program.rank; d++) ((int64_t *)in->stride)[d] = 0;
    l->program.cost += action != AG_READ;
    return in;
}

static void point_at(ag_lowering *l, ag_instruction *in, const ag_vertex *v, const ag_ref *ref) {
    in->memory = ag_address_of(ref);
    ag_space_strides(&l->group->space, v, ref->type, ref->stride, (int64_t *)in->stride);
}

static int emit_read(ag_lowering *l, const ag_vertex *v, const ag_ref *ref) {
    ag_instruction *in = ag_emit(l, AG_READ, ref->type.dtype, v->per_row);
    point_at(l, in, v, ref);
    return ag_give(l, in);
}

static ag_instruction *emit_write(ag_lowering *l, const ag_vertex *v, const ag_ref *ref,
                                  int value) {
    ag_instruction *in = ag_emit(l, AG_WRITE, ref->type.dtype, v->per_row);
    point_at(l, in, v, ref);
    ag_take(in, value);
    return in;
}

static ag_home *home_in_loop(ag_lowering *l, const ag_buffer *buffer) {
    ag_home *home = ag_home_of(buffer);
    if (home->loop != l->group) {
        home->loop = l->group;
        home->value = home->spread = AG_NO_VALUE;
        home->readers = 0;
        home->reads = NULL;
    }
    return home;
}

static bool is_computed_here(const ag_lowering *l, const ag_buffer *buffer) {
    return buffer->writer && buffer->writer->group == l->group;
}

static int value_of(ag_lowering *l, const ag_buffer *buffer) {
    ag_home *home = ag_home_of(buffer);
    if (home->value == AG_NO_VALUE) home->value = ag_term_value(l, buffer->writer, home->term);
    return home->value;
}

ag_term ag_operand_term(ag_lowering *l, const ag_vertex *v, int k) {
    const ag_buffer *buffer = v->in[k]->buffer;
    bool waits = is_computed_here(l, buffer) && ag_home_of(buffer)->value == AG_NO_VALUE &&
                 ag_edge_of(v, k) == AG_SAME_INDEX;
    return waits ? ag_home_of(buffer)->term : ag_plain_term(ag_operand(l, v, k));
}

int ag_operand(ag_lowering *l, const ag_vertex *v, int k) {
    const ag_ref *ref = v->in[k];
    ag_home *home = home_in_loop(l, ref->buffer);
    if (is_computed_here(l, ref->buffer)) {
        int value = value_of(l, ref->buffer);
        if (ag_edge_of(v, k) == AG_SAME_INDEX) return value;
        if (home->spread == AG_NO_VALUE) {
            ag_instruction *in = ag_emit(l, AG_SPREAD_ROWS, ref->type.dtype, false);
            ag_take(in, value);
            home->spread = ag_give(l, in);
        }
        return home->spread;
    }
    const earlier_read *seen = home->reads;
    for (int n = 0; seen && n < READ_WINDOW; n++, seen = seen->next)
        if (ag_same_ref(seen->ref, ref)) return seen->value;
    int value = emit_read(l, v, ref);
    earlier_read *read = ag_graph_take(l->graph, sizeof *read);
    if (read) *read = (earlier_read){home->reads, ref, value}, home->reads = read;
    return value;
}

/* Makes `value` the contents of a buffer: for this loop, and in memory if others need it. */
static void define(ag_lowering *l, const ag_vertex *v, ag_buffer *buffer, int value) {
    ag_home *home = home_in_loop(l, buffer);
    home->value = value;
    if (!home->stored) return;
    ag_vertex writer = {.per_row = v->per_row || v->by_rows};
    ag_ref flat = {buffer, {buffer->type.dtype, 1, &buffer->count}, (int64_t[]){1}, 0};
    emit_write(l, &writer, &flat, value)->in_place = home->in_place;
}

/* A term waits for its readers, unless several would each repeat its product. */
static void define_term(ag_lowering *l, const ag_vertex *v, ag_term term) {
    ag_home *home = home_in_loop(l, v->out);
    if (home->stored || (home->readers > 1 && term.factor[1] != AG_NO_VALUE))
        define(l, v, v->out, ag_term_value(l, v, term));
    else
        home->term = term;
}

static void lower_unary(ag_lowering *l, const ag_vertex *v) {
    int x = ag_operand(l, v, 0), top = v->op->order, first = v->op->order;
    for (int k = 1; k < v->outputs; k++)
        if (v->out[k].live) top = k;
    ag_dtype dtype = v->out->type.dtype;
    ag_instruction *in = ag_emit(l, AG_COMPUTE, dtype, v->per_row);
    in->kernel = top ? ag_jet_kernel(v->op->rule, top, dtype) : ag_unary_kernel(v->op->rule, dtype);
    ag_take(in, x);
    if (top) ag_take(in, AG_NO_VALUE);
    for (int order = 0; order <= top; order++)
        if (order >= first && v->out[order - first].live)
            ag_give(l, in);
        else
            in->value[in->inputs + in->outputs++] = AG_NO_VALUE;
    for (int order = first; order <= top; order++)
        if (v->out[order - first].live)
            define(l, v, &v->out[order - first], in->value[in->inputs + order]);
}

int ag_emit_kernel(ag_lowering *l, const ag_vertex *v, ag_kernel *kernel, const int *x,
                   int inputs) {
    ag_instruction *in = ag_emit(l, AG_COMPUTE, v->out->type.dtype, v->per_row);
    in->kernel = kernel;
    for (int k = 0; k < inputs; k++) ag_take(in, x[k]);
    return ag_give(l, in);
}

static void lower_map(ag_lowering *l, const ag_vertex *v) {
    if (v->op->heavy && !v->per_row) l->program.cost += 2L * AG_HEAVY_COST;
    ag_term term;
    if (ag_lower_arithmetic(l, v, &term)) {
        define_term(l, v, term);
        return;
    }
    if (v->op->family == AG_UNARY) {
        lower_unary(l, v);
        return;
    }
    int x[3] = {0};
    for (int k = 0; k < v->inputs; k++) x[k] = ag_operand(l, v, k);
    ag_dtype from = v->in[v->inputs - 1]->type.dtype, to = v->out->type.dtype;
    bool copies = v->op == &ag_cast_op && from == to;
    define(l, v, v->out,
           copies ? x[0] : ag_emit_kernel(l, v, v->op->kernel(v->op, from, to), x, v->inputs));
}

static void lower_reduction(ag_lowering *l, const ag_vertex *v) {
    int x = ag_operand(l, v, 0);
    ag_instruction *in =
        ag_emit(l, v->by_rows ? AG_REDUCE_ROWS : AG_FOLD, v->out->type.dtype, v->per_row);
    in->reduction = v->op->rule;
    ag_take(in, x);
    if (v->by_rows) {
        define(l, v, v->out, ag_give(l, in));
        return;
    }
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(v, stride);
    point_at(l, in, v, &(ag_ref){v->out, v->domain, stride, 0});
}

static void lower_place(ag_lowering *l, const ag_vertex *v) {
    int x, shared = v->place.adds || v->place.clears ? v->out->number + 1 : 0;
    if (v->place.clears) {
        ag_instruction *in = ag_emit(l, AG_CLEAR, v->out->type.dtype, v->per_row);
        point_at(l, in, v, v->place.target);
        in->memory = ag_home_of(v->out)->address;
        in->columns = v->out->count;
        in->shared = shared;
    }
    if (v->place.adds) {
        ag_term term = ag_operand_term(l, v, 0);
        x = ag_sum_of_terms(l, v, ag_plain_term(emit_read(l, v, v->place.target)), term);
    } else {
        x = ag_operand(l, v, 0);
    }
    emit_write(l, v, v->place.target, x)->shared = shared;
}

static void lower_lookup(ag_lowering *l, const ag_vertex *v) {

    ag_instruction *in = ag_emit(l, AG_READ_ROWS, v->out->type.dtype, v->per_row);
    point_at(l, in, v, v->in[0]);
    int64_t *stride = ag_graph_take(l->graph, sizeof *stride * (size_t)l->program.rank);
    if (stride) ag_space_strides(&l->group->space, v, v->domain, v->in[1]->stride, stride);
    in->vector = ag_address_of(v->in[1]);
    in->vector_stride = stride;
    in->row_step = v->attr.at[0];
    define(l, v, v->out, ag_give(l, in));
}

static void lower_roll(ag_lowering *l, const ag_vertex *v) {
    ag_instruction *in = ag_emit(l, AG_READ_ROLLED, v->out->type.dtype, v->per_row);
    point_at(l, in, v, v->in[0]);
    in->vector = ag_fixed_address(ag_arena_words(l->graph->ctx, l->arena, v->attr.at, 2));
    define(l, v, v->out, ag_give(l, in));
}

static void lower_matrix(ag_lowering *l, const ag_vertex *v) {
    const ag_ref *matrix = v->in[0];
    bool weighted = v->kind == AG_WEIGHTED_ROWS;
    int weights = weighted ? ag_operand(l, v, 1) : AG_NO_VALUE;
    ag_instruction *in =
        ag_emit(l, weighted ? AG_FOLD_MATVEC : AG_MATVEC, matrix->type.dtype, false);
    in->memory = ag_address_of(matrix);
    in->stride = matrix->stride;
    in->columns = matrix->type.shape[1];
    in->vector = weighted ? ag_home_of(v->out)->address : ag_address_of(v->in[1]);
    l->program.cost += in->columns;
    if (weighted)
        ag_take(in, weights);
    else
        define(l, v, v->out, ag_give(l, in));
}

const ag_loop *ag_lower_loop(ag_graph *graph, const ag_group *group, ag_arena *arena) {
    ag_ctx *ctx = graph->ctx;
    int64_t shape[AG_RANK_CAPACITY];
    ag_lowering l = {graph, group, arena,
                     .program = {.rank = ag_space_shape(&group->space, shape), .shape = shape}};
    for (int64_t row = 1; row < group->space.row;)
        row *= shape[l.program.rank - ++l.program.row_rank];
    size_t most = INSTRUCTIONS_PER_VERTEX * (size_t)group->vertices;
    l.code = ag_block_new(ctx, most * (sizeof *l.code + sizeof *l.stride * (size_t)l.program.rank),
                          NULL);
    if (!l.code) return NULL;
    l.program.code = l.code;
    l.stride = (int64_t *)(l.code + most);
    for (int i = 0; i < group->vertices; i++)
        for (int k = 0; k < group->vertex[i]->inputs; k++)
            home_in_loop(&l, group->vertex[i]->in[k]->buffer)->readers++;
    for (int i = 0; i < group->vertices; i++) {
        const ag_vertex *v = group->vertex[i];
        switch (v->kind) {
        case AG_MAP: lower_map(&l, v); break;
        case AG_REDUCE: lower_reduction(&l, v); break;
        case AG_PLACE: lower_place(&l, v); break;
        case AG_LOOKUP: lower_lookup(&l, v); break;
        case AG_ROLL: lower_roll(&l, v); break;
        default: lower_matrix(&l, v);
        }
    }
    /* An instruction on registers costs about half of one that goes to memory. */
    l.program.cost = ag_ceil_div(l.program.cost, 2);
    size_t bytes = ag_loop_bytes(&l.program);
    void *memory = ag_arena_take(ctx, arena, bytes);
    const ag_loop *loop = memory && !ctx->status ? ag_loop_schedule(&l.program, memory) : NULL;
    if (loop) ag_arena_give_back(arena, bytes - ag_loop_size(loop));
    ag_release(ctx, l.code);
    return loop;
}
