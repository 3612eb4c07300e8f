/* Turns a step into programs, and hands them to the back end. In a fused step each element of a
 * tensor is a value, in one turn of the loops, and so zeros and ones of constants fold away. */
#include "plan/lower.h"

#include "backend/c/legalise.h"
#include "backend/c/nest.h"
#include "export/graph.h"
#include "ir/rules.h"

#include <math.h>

/* The elements of a larger constant stay in its table, but for zeros and ones. */
#define MOST_LITERALS 32
#define MOST_OPS_NAMED 6

typedef struct {
    ag_builder b;
    ag_graph_export *e;
    const ag_export_step *step;
    /* For a step that is not fused: */
    const ag_vertex *v;
    ag_domain *d;
    bool adds;
} lowering;

static ag_value emit_access(ag_builder *b, ag_instruction in, ag_address at, int64_t offset,
                            const int64_t *stride, int shared) {
    bool moves = false;
    for (int a = 0; a < b->program.rank; a++) moves = moves || stride[a];
    at.offset += offset * ag_dtype_size(in.dtype);
    ag_access access = {.memory.at = at, .shared = shared};
    if (moves)
        access.memory.stride =
            ag_allocate_copy(b->memory, stride, sizeof *stride * (size_t)b->program.rank);
    b->failed = b->failed || (moves && !access.memory.stride);
    if (in.opcode == AG_OP_LOAD) in.extent = moves || shared ? AG_PER_ELEMENT : AG_UNIFORM;
    return ag_emit_access(b, in, &access);
}

static ag_value load(ag_builder *b, ag_dtype dtype, ag_address at, int64_t offset,
                     const int64_t *stride, int shared) {
    return emit_access(b, (ag_instruction){AG_OP_LOAD, .dtype = dtype}, at, offset, stride, shared);
}

static void store(ag_builder *b, ag_value x, ag_address at, int64_t offset, const int64_t *stride,
                  int shared) {
    ag_extent extent = b->program.row_rank ? AG_PER_ROW : AG_PER_ELEMENT;
    emit_access(
        b, (ag_instruction){AG_OP_STORE, ag_instruction_of(b, x)->dtype, extent, .operand = {x}},
        at, offset, stride, shared);
}

static ag_value constant(lowering *l, const ag_buffer *buffer, int64_t offset, int64_t *stride) {
    ag_builder *b = &l->b;
    ag_dtype dtype = buffer->type.dtype;
    const char *element = buffer->data + offset * ag_dtype_size(dtype);
    ag_drop_constant_axes((ag_type){dtype, b->program.rank, b->program.shape}, element, stride);
    bool moves = false;
    for (int a = 0; a < b->program.rank; a++) moves = moves || stride[a];
    if (!moves) {
        ag_value literal = ag_emit_element(b, dtype, element);
        double size = fabs(ag_real_constant(&b->program, literal));
        if (buffer->count <= MOST_LITERALS || size == 0 || size == 1) return literal;
    }
    return load(b, dtype, ag_export_place(l->e, buffer), offset, stride, 0);
}

/* The number of an element among those of one turn, which leave the indices of the loops out. */
static int64_t number_in_turn(const ag_vertex_form *form, int64_t offset) {
    int64_t number = offset;
    for (int a = 0; a < form->loops; a++) {
        ag_buffer_axis along = form->axis[a].along;
        int64_t stride = along.stride;
        for (int inner = 0; inner < form->loops; inner++)
            if (form->axis[inner].along.stride < along.stride)
                stride /= form->axis[inner].along.size;
        number -= offset / (along.size * along.stride) * (along.size - 1) * stride;
    }
    return number;
}

static void loop_strides(const ag_domain *d, int j, int64_t *stride) {
    for (int a = 0; a < AG_RANK_CAPACITY; a++) stride[a] = a < d->loops ? d->loop[a].stride[j] : 0;
}

static ag_value operand(lowering *l, const ag_domain *d, int j) {
    const ag_buffer *buffer = d->ref[j]->buffer;
    const ag_vertex_form *writer = ag_form_of(&l->e->schedule, buffer);
    const ag_export_buffer *place = &l->e->buffer[buffer->number];
    int64_t offset = ag_domain_offset(d, j), stride[AG_RANK_CAPACITY];
    if (writer && writer->step == l->step) return place->value[number_in_turn(writer, offset)];
    loop_strides(d, j, stride);
    if (buffer->origin == AG_FROM_CONSTANT) return constant(l, buffer, offset, stride);
    return load(&l->b, buffer->type.dtype, place->at, offset, stride, 0);
}

static ag_value binary(ag_builder *b, ag_binary_rule rule, ag_value x, ag_value y) {
    return ag_emit_rule(b, (ag_instruction){AG_OP_BINARY, ag_instruction_of(b, x)->dtype,
                                            .rule = (uint8_t)rule, .operand = {x, y}});
}

/* The term for result k at the index at hand. */
static ag_value term(lowering *l, const ag_vertex *v, const ag_domain *d, int k) {
    ag_value x[AG_DOMAIN_TENSORS - 1] = {0};
    for (int j = 1; j < (d->picked.size ? 2 : d->tensors); j++) x[j - 1] = operand(l, d, j);
    if (v->kind == AG_MAP) return ag_lower_element(&l->b, v, k, v->out[k].type.dtype, x);
    return v->op->family == AG_PRODUCT ? binary(&l->b, AG_RULE_mul, x[0], x[1]) : x[0];
}

static ag_reduction reduction_of(const ag_vertex *v) {
    return v->kind == AG_REDUCE ? v->op->rule : AG_SUM;
}

/* A sum starts at 0, and so is never -0. That makes the signs of its zero terms irrelevant. */
static bool starts_at_zero(const ag_vertex *v) {
    return v->op->family == AG_PRODUCT || (v->kind == AG_REDUCE && v->op->rule == AG_SUM);
}

static void compute_result(lowering *l, const ag_vertex *v, int k, ag_value *value, int64_t count) {
    static const ag_binary_rule merges[] = {[AG_SUM] = AG_RULE_add,
                                            [AG_PROD] = AG_RULE_mul,
                                            [AG_MAX] = AG_RULE_maximum,
                                            [AG_MIN] = AG_RULE_minimum};
    ag_builder *b = &l->b;
    const ag_vertex_form *form = ag_form_of(&l->e->schedule, v->out);
    bool any_zero = !l->e->keeps_signs[v->out[k].number];
    b->any_zero = any_zero || starts_at_zero(v);
    for (int64_t n = 0; n < count; n++) value[n] = AG_NO_VALUE;
    ag_domain d;
    for (int part = 0; part < form->domains; part++)
        for (bool more = ag_domain_in_loops(&l->e->schedule, v, part, &d); more;
             more = ag_domain_next(&d)) {
            ag_value x = term(l, v, &d, k);
            ag_value *to = &value[number_in_turn(form, ag_domain_offset(&d, AG_DOMAIN_RESULT))];
            *to = *to == AG_NO_VALUE ? x : binary(b, merges[reduction_of(v)], *to, x);
        }
    b->any_zero = any_zero;
    ag_value zero = ag_emit_number(b, v->out[k].type.dtype, 0);
    for (int64_t n = 0; n < count; n++) {
        if (value[n] == AG_NO_VALUE)
            value[n] = zero;
        else if (starts_at_zero(v) && !any_zero)
            value[n] = binary(b, AG_RULE_add, value[n], zero);
    }
}

static void store_result(lowering *l, const ag_vertex_form *form, const ag_buffer *buffer) {
    const ag_export_buffer *place = &l->e->buffer[buffer->number];
    ag_domain d = {.tensors = 1, .rank = 1, .axis = {{buffer->count, .stride = {1}}}};
    for (int a = 0; a < form->loops; a++) ag_take_loop(&d, AG_DOMAIN_RESULT, form->axis[a].along);
    int64_t stride[AG_RANK_CAPACITY];
    loop_strides(&d, AG_DOMAIN_RESULT, stride);
    const ag_value *value = place->value;
    do store(&l->b, *value++, place->at, d.offset[AG_DOMAIN_RESULT], stride, 0);
    while (ag_domain_next(&d));
}

static void lower_fused(lowering *l) {
    for (int i = 0; i < l->step->vertices.count && !l->b.failed; i++) {
        const ag_vertex *v = l->step->vertices.at[i];
        const ag_vertex_form *form = ag_form_of(&l->e->schedule, v->out);
        int64_t count = v->out->count / ag_product(l->step->size, form->loops);
        for (int k = 0; k < v->outputs && !l->b.failed; k++) {
            ag_export_buffer *place = &l->e->buffer[v->out[k].number];
            if (!v->out[k].live) continue;
            place->value = ag_allocate(l->b.memory, count, sizeof *place->value);
            l->b.failed = !place->value;
            if (place->value) compute_result(l, v, k, place->value, count);
            if (place->value && place->is_stored) store_result(l, form, &v->out[k]);
        }
    }
}

/* All axes of the domain are loops, and the last `row_rank` of them are reduced. */
static void lower_alone(lowering *l) {
    ag_builder *b = &l->b;
    const ag_vertex *v = l->v;
    int64_t stride[AG_RANK_CAPACITY], offset = l->d->offset[AG_DOMAIN_RESULT];
    loop_strides(l->d, AG_DOMAIN_RESULT, stride);
    for (int a = 0; a < b->program.rank && !l->adds; a++) b->program.row_rank += !stride[a];
    for (int k = 0; k < v->outputs; k++) {
        const ag_export_buffer *place = &l->e->buffer[v->out[k].number];
        if (!place->is_stored) continue;
        ag_dtype dtype = v->out[k].type.dtype;
        ag_value x = term(l, v, l->d, k);
        if (b->program.row_rank)
            x = ag_emit_raw(b, (ag_instruction){AG_OP_REDUCE_ROWS, dtype, AG_PER_ROW,
                                                .rule = (uint8_t)reduction_of(v), .operand = {x}});
        if (l->adds) x = binary(b, AG_RULE_add, load(b, dtype, place->at, offset, stride, 1), x);
        store(b, x, place->at, offset, stride, l->adds);
    }
}

static bool build(lowering *l, void (*lower)(lowering *), ag_ints shape, bool speculative,
                  ag_bump_allocator memory, ag_program *legal) {
    if (!ag_builder_begin(&l->b, memory, shape.count, shape.at)) return false;
    l->b.expands = AG_EXPAND_FORMULAS;
    l->b.program.speculative = speculative;
    lower(l);
    return ag_finish_program(&l->b) && ag_c_legalise(&l->b.program, memory, legal);
}

static void write_programs(lowering *l, void (*lower)(lowering *), ag_ints shape,
                           const char *comment) {
    ag_arena arena = {0};
    ag_arena_user user = {l->e->schedule.graph->ctx, &arena};
    ag_bump_allocator memory = ag_arena_allocator(&user);
    ag_program careful, quick;
    if (build(l, lower, shape, false, memory, &careful)) {
        bool speculates = ag_c_may_speculate(&careful) && !l->adds &&
                          build(l, lower, shape, true, memory, &quick);
        ag_c_write_step(l->e->unit, comment, &careful, speculates ? &quick : NULL, memory);
    }
    ag_arena_clear(user.ctx, &arena);
}

/* Such as "40 ops: mul, sum, tanh". */
static const char *summary_of(ag_c_unit *u, const ag_export_step *step) {
    const char *named[MOST_OPS_NAMED], *text = "";
    int count = 0;
    for (int i = 0; i < step->vertices.count; i++) {
        const ag_vertex *v = step->vertices.at[i];
        const char *name = ag_is_copy(v) ? "copy" : v->op->name;
        int k = 0;
        while (k < count && strcmp(named[k], name) != 0) k++;
        if (k < count) continue;
        if (count == MOST_OPS_NAMED) {
            text = ag_c_string(u, "%s and more", text);
            break;
        }
        text = ag_c_string(u, "%s%s%s", text, count ? ", " : "", name);
        named[count++] = name;
    }
    return step->vertices.count > count ? ag_c_string(u, "%d ops: %s", step->vertices.count, text)
                                        : text;
}

/* Makes loops of all axes, the reduced ones innermost. */
static ag_ints loop_over_all(ag_domain *d, int64_t *shape) {
    for (int reduced = 0; reduced < 2; reduced++)
        for (int a = 0; a < d->rank; a++) {
            if ((d->axis[a].stride[AG_DOMAIN_RESULT] == 0) != reduced) continue;
            shape[d->loops] = d->axis[a].size;
            d->loop[d->loops++] = d->axis[a];
        }
    d->rank = 0;
    return (ag_ints){shape, d->loops};
}

static void lower_zeros(lowering *l) {
    const ag_buffer *buffer = l->v->out;
    store(&l->b, ag_emit_number(&l->b, buffer->type.dtype, 0), l->e->buffer[buffer->number].at, 0,
          (int64_t[]){1}, 0);
}

static void write_alone(ag_graph_export *e, const ag_export_step *step, const char *comment) {
    const ag_vertex *v = step->vertices.at[0];
    ag_domain d;
    lowering l = {.e = e, .v = v, .d = &d, .adds = v->kind == AG_ASSEMBLE && !v->attr.at[0]};
    if (l.adds) write_programs(&l, lower_zeros, AG_SHAPE(v->out->count), "zeros");
    const bool *written = ag_export_like_parts(e, v);
    for (int k = 0; written && k < ag_form_of(&e->schedule, v->out)->domains; k++) {
        int64_t shape[AG_RANK_CAPACITY];
        if (!written[k] && ag_domain_of(v, k, &d))
            write_programs(&l, lower_alone, loop_over_all(&d, shape), comment);
    }
}

void ag_export_program_step(ag_graph_export *e, const ag_export_step *step) {
    const char *comment = summary_of(e->unit, step);
    if (step->kind == AG_EXPORT_ALONE)
        write_alone(e, step, comment);
    else
        write_programs(&(lowering){.e = e, .step = step}, lower_fused,
                       (ag_ints){step->size, step->loops}, comment);
}
