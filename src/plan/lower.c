/* Turns a group of vertices into the program of its loop. A buffer that the loop computes is a
 * value of the program, and is stored only if something else reads it. */
#include "plan/lower.h"

#include "ir/rules.h"

#include <assert.h>

/* On a shorter loop a function's kernel is faster. The second is for a processor on which machine
 * code takes the elements after the last whole vector one by one. */
#define FEWEST_TO_INLINE 32
#define FEWEST_TO_INLINE_WITHOUT_PARTS 512

typedef struct {
    ag_builder b;
    const ag_group *group;
} lowering;

static ag_extent extent_of(const ag_vertex *v) { return v->per_row ? AG_PER_ROW : AG_PER_ELEMENT; }

/* The bits of `x` where those of the mask are set, and else those of `y`. It must be one vertex,
 * since `y` may be anything under the mask, and so differ from loop to loop. */
static ag_value emit_blend(ag_builder *b, ag_value x, ag_value mask, ag_value y) {
    ag_value changed = ag_emit2(b, AG_OP_BIT_AND, ag_emit2(b, AG_OP_BIT_XOR, x, y), mask);
    return ag_emit2(b, AG_OP_BIT_XOR, changed, y);
}

ag_value ag_lower_element(ag_builder *b, const ag_vertex *v, int k, ag_dtype dtype,
                          const ag_value *x) {
    const ag_op *op = v->op;
    if (op->opcode == AG_OP_BIT_XOR) return emit_blend(b, x[0], x[1], x[2]);
    ag_instruction in = {op->opcode, dtype, .rule = (uint8_t)op->rule};
    for (int j = 0; j < v->inputs; j++) in.operand[op->mirrored ? !j : j] = x[j];
    if (op->family == AG_UNARY) {
        in.opcode = AG_OP_UNARY;
        in.order = (uint8_t)(op->order + k);
    } else if (op->family == AG_BINARY) {
        in.opcode = AG_OP_BINARY;
    } else if (op->opcode == AG_NO_OPCODE) {
        ag_dtype from = v->in[v->inputs - 1]->type.dtype;
        in.extent = extent_of(v);
        return ag_emit_callback(b, in, v->inputs, op->kernel(op, from, in.dtype));
    } else if (op->opcode != AG_OP_PARTIAL) {
        in.rule = 0;
    }
    return ag_emit_rule(b, in);
}

bool ag_finish_program(ag_builder *b) {
    if (b->failed || !ag_drop_dead_code(&b->program, b->memory)) return false;
    assert(!ag_verify_program(&b->program, &(ag_value){0}));
    return true;
}

/* The first element of a view. */
static ag_walk start_of(lowering *l, const ag_ref *ref) {
    const ag_buffer *buffer = ref->buffer;
    ag_walk walk = {.at = ag_address_of(ref)};
    if (buffer->origin != AG_FROM_CONSTANT) return walk;
    walk.array = ag_pool_array(&l->b, ag_resolve((char *[]){NULL}, ag_storage_of(buffer)->address));
    walk.at.offset = ref->offset * ag_dtype_size(ref->type.dtype);
    return walk;
}

/* A view that `v` reads or writes over its domain. */
static ag_walk walk_of(lowering *l, const ag_vertex *v, const ag_ref *ref) {
    ag_walk walk = start_of(l, ref);
    int64_t *stride = ag_allocate(l->b.memory, l->b.program.rank, sizeof *stride);
    if (stride) ag_space_strides(&l->group->space, v, ref->type, ref->stride, stride);
    l->b.failed = l->b.failed || !stride;
    walk.stride = stride;
    return walk;
}

static ag_value emit_source(lowering *l, ag_opcode opcode, const ag_vertex *v, ag_dtype dtype,
                            ag_access access) {
    return ag_emit_access(&l->b, (ag_instruction){opcode, dtype, extent_of(v), .access = 0},
                          &access);
}

static void emit_sink(lowering *l, ag_opcode opcode, const ag_vertex *v, ag_value x,
                      ag_access access) {
    ag_instruction in = {opcode, ag_instruction_of(&l->b, x)->dtype, extent_of(v), .operand = {x}};
    if (opcode == AG_OP_FOLD) in.rule = (uint8_t)v->op->rule;
    ag_emit_access(&l->b, in, &access);
}

static ag_value operand(lowering *l, const ag_vertex *v, int k) {
    const ag_ref *ref = v->in[k];
    const ag_buffer *buffer = ref->buffer;
    ag_dtype dtype = ref->type.dtype;
    if (buffer->origin == AG_FROM_CONSTANT && !buffer->memory)
        return ag_emit_element(&l->b, dtype, buffer->data);
    if (!buffer->writer || buffer->writer->group != l->group)
        return emit_source(l, AG_OP_LOAD, v, dtype, (ag_access){.memory = walk_of(l, v, ref)});
    ag_value x = ag_storage_of(buffer)->value;
    if (ag_edge_of(v, k) == AG_SAME_INDEX || ag_instruction_of(&l->b, x)->extent == AG_UNIFORM)
        return x;
    return ag_emit_raw(&l->b,
                       (ag_instruction){AG_OP_SPREAD_ROWS, dtype, AG_PER_ELEMENT, .operand = {x}});
}

/* Makes `x` the contents of a buffer: for this loop, and in memory if others need it. */
static void define(lowering *l, const ag_vertex *v, ag_buffer *buffer, ag_value x) {
    ag_storage *storage = ag_storage_of(buffer);
    storage->value = x;
    if (!storage->stored) return;
    ag_vertex writer = {.per_row = v->per_row || v->by_rows};
    ag_ref flat = {buffer, {buffer->type.dtype, 1, &buffer->count}, (int64_t[]){1}, 0};
    emit_sink(l, AG_OP_STORE, &writer, x,
              (ag_access){walk_of(l, &writer, &flat), .in_place = storage->in_place,
                          .same_as_base = storage->same_as_base});
}

static void lower_map(lowering *l, const ag_vertex *v) {
    ag_value x[3] = {0}, y[AG_COMPILED_ORDER + 1] = {0};
    for (int k = 0; k < v->inputs; k++) x[k] = operand(l, v, k);
    /* The orders of a function stand together, so that they can share a kernel. */
    for (int k = 0; k < v->outputs; k++)
        if (v->out[k].live) y[k] = ag_lower_element(&l->b, v, k, v->out[k].type.dtype, x);
    for (int k = 0; k < v->outputs; k++)
        if (v->out[k].live) define(l, v, &v->out[k], y[k]);
}

static void lower_reduction(lowering *l, const ag_vertex *v) {
    ag_value x = operand(l, v, 0);
    if (v->by_rows) {
        ag_instruction in = {AG_OP_REDUCE_ROWS, v->out->type.dtype, AG_PER_ROW,
                             .rule = (uint8_t)v->op->rule, .operand = {x}};
        define(l, v, v->out, ag_emit_raw(&l->b, in));
        return;
    }
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(v, stride);
    emit_sink(l, AG_OP_FOLD, v, x,
              (ag_access){.memory = walk_of(l, v, &(ag_ref){v->out, v->domain, stride, 0})});
}

static void lower_place(lowering *l, const ag_vertex *v) {
    ag_dtype dtype = v->out->type.dtype;
    ag_value x = operand(l, v, 0);
    ag_access target = {walk_of(l, v, v->place.target),
                        .shared = v->place.adds || v->place.clears ? v->out->number + 1 : 0};
    if (!v->after) {
        target.in_place = ag_storage_of(v->out)->in_place;
        target.same_as_base = ag_storage_of(v->out)->same_as_base;
    }
    if (v->place.clears) {
        ag_access whole = target;
        whole.memory.at = ag_storage_of(v->out)->address;
        whole.cleared = v->out->count;
        emit_source(l, AG_OP_CLEAR, v, dtype, whole);
    }
    if (v->place.adds) {
        ag_value old = emit_source(l, AG_OP_LOAD, v, dtype, target);
        x = ag_emit_rule(
            &l->b, (ag_instruction){AG_OP_BINARY, dtype, .rule = AG_RULE_add, .operand = {old, x}});
    }
    emit_sink(l, AG_OP_STORE, v, x, target);
}

static void lower_lookup(lowering *l, const ag_vertex *v) {
    ag_access rows = {walk_of(l, v, v->in[0]), .lookup = {walk_of(l, v, v->in[1]), v->attr.at[0]}};
    define(l, v, v->out, emit_source(l, AG_OP_LOAD_ROWS, v, v->out->type.dtype, rows));
}

static void lower_pieces(lowering *l, const ag_vertex *v) {
    ag_type type = v->attr.at[0] ? v->in[0]->type : v->domain;
    ag_pieces *pieces = ag_allocate(l->b.memory, 1, sizeof *pieces);
    ag_piece *piece = ag_allocate(l->b.memory, v->inputs, sizeof *piece);
    int64_t *end = ag_allocate(l->b.memory, (int64_t)v->inputs * type.rank, sizeof *end);
    if ((l->b.failed = l->b.failed || !pieces || !piece || !end)) return;
    *pieces = (ag_pieces){type.rank, v->inputs, type.shape, piece, v->attr.at[0]};
    for (int k = 0; k < v->inputs; k++, end += type.rank) {
        piece[k] = (ag_piece){start_of(l, v->in[k]), ag_start_of_piece(v, k), end};
        piece[k].memory.stride = v->in[k]->stride;
        for (int d = 0; d < type.rank; d++) end[d] = piece[k].start[d] + v->in[k]->type.shape[d];
    }
    define(l, v, v->out,
           emit_source(l, AG_OP_LOAD_PIECES, v, type.dtype, (ag_access){.pieces = pieces}));
}

static void lower_matrix(lowering *l, const ag_vertex *v) {
    const ag_ref *matrix = v->in[0];
    ag_access access = {start_of(l, matrix), .matrix.columns = matrix->type.shape[1]};
    access.memory.stride = matrix->stride;
    if (v->kind == AG_WEIGHTED_ROWS) {
        access.matrix.vector.at = ag_storage_of(v->out)->address;
        emit_sink(l, AG_OP_FOLD_MATVEC, v, operand(l, v, 1), access);
    } else {
        access.matrix.vector = start_of(l, v->in[1]);
        define(l, v, v->out, emit_source(l, AG_OP_MATVEC, v, matrix->type.dtype, access));
    }
}

bool ag_lower_loop(const ag_group *group, const ag_target *target, ag_bump_allocator memory,
                   ag_program *program) {
    lowering l = {.group = group};
    int64_t *shape = ag_allocate(memory, AG_RANK_CAPACITY, sizeof *shape);
    if (!shape || !ag_builder_begin(&l.b, memory, ag_space_shape(&group->space, shape), shape))
        return false;
    ag_program *p = &l.b.program;
    for (int64_t row = 1; row < group->space.row;) row *= shape[p->rank - ++p->row_rank];
    int fewest = target && target->begin_part ? FEWEST_TO_INLINE : FEWEST_TO_INLINE_WITHOUT_PARTS;
    for (int i = 0; i < group->vertices; i++) {
        const ag_vertex *v = group->vertex[i];
        bool inlines = !v->per_row && group->space.count >= fewest;
        if (target) l.b.expands = inlines ? AG_EXPAND_FUNCTIONS : AG_EXPAND_LIGHT;
        switch (v->kind) {
        case AG_MAP: lower_map(&l, v); break;
        case AG_REDUCE: lower_reduction(&l, v); break;
        case AG_PLACE: lower_place(&l, v); break;
        case AG_LOOKUP: lower_lookup(&l, v); break;
        case AG_PIECES: lower_pieces(&l, v); break;
        default: lower_matrix(&l, v);
        }
    }
    bool finished = ag_finish_program(&l.b);
    *program = *p;
    return finished;
}
