/* Unrolls assemblies, gathers and scatters. With constant indices they only rename values, and cost
 * nothing at run time. An index that is computed selects among all that it could pick. */
#include "core/view.h"
#include "plan/unroll/elements.h"

#include <math.h>

/* A nest over part k of an assembly, and over its place in the whole. */
static void nest_part(const ag_vertex *v, int k, ag_nest *nest) {
    const ag_ref *part = v->in[k], *whole = v->out->whole;
    int rank = whole->type.rank;
    int64_t stride[AG_RANK_CAPACITY] = {0};
    ag_nest_begin(nest, part->type.rank, part->type.shape);
    ag_nest_view(nest, 1, part);
    nest->offset[AG_RESULT] =
        ag_map_strides(ag_assembly_map(v->attr, rank, k), rank, whole->stride, part->type, stride);
    for (int d = 0; d < nest->rank; d++) nest->stride[d][AG_RESULT] = stride[d];
}

/* Whether part k covers all lanes of the whole, if that has them at this stride. */
static bool covers_lanes(const ag_unroller *u, const ag_vertex *v, int k, int64_t lane_stride) {
    ag_nest nest;
    nest_part(v, k, &nest);
    if (lane_stride <= 0 || v->out->count % (lane_stride * u->lanes) ||
        !ag_nest_take_lanes(u, &nest, AG_RESULT, lane_stride))
        return false;
    do {
        if (nest.offset[AG_RESULT] / lane_stride % u->lanes) return false;
    } while (ag_nest_next(u, &nest));
    return true;
}

static bool is_empty(const ag_ref *x) { return ag_elements(x->type) == 0; }

static int64_t lanes_of_assembly(const ag_unroller *u, const ag_vertex *v) {
    int64_t lane_stride = 0;
    for (int k = 0; k < v->inputs && !lane_stride && u->lanes > 1; k++) {
        if (is_empty(v->in[k])) continue;
        ag_nest nest;
        nest_part(v, k, &nest);
        ag_nest_choose_lanes(u, &nest, UINT32_MAX, v->in[k]->buffer->origin == AG_FROM_INPUT);
        lane_stride = nest.lane_stride[AG_RESULT];
    }
    for (int k = 0; k < v->inputs && lane_stride; k++)
        if (!is_empty(v->in[k]) && !covers_lanes(u, v, k, lane_stride)) return 0;
    return lane_stride;
}

void ag_unroll_assembly(ag_unroller *u, const ag_vertex *v) {
    bool exact = v->attr.at[0];
    u->declined = u->declined || v->out->count > u->budget * u->lanes ||
                  (!exact && v->out->type.dtype != u->dtype);
    int64_t lane_stride = u->declined ? 0 : lanes_of_assembly(u, v);
    if (!ag_begin_elements(u, v->out, lane_stride)) return;
    for (int k = 0; k < v->inputs && ag_is_unrolling(u); k++) {
        if (is_empty(v->in[k])) continue;
        ag_nest nest;
        nest_part(v, k, &nest);
        ag_nest_take_lanes(u, &nest, AG_RESULT, lane_stride);
        do {
            ag_value x = ag_fetch(u, &nest, 1, 0),
                     *to = ag_element_at(u, v->out, nest.offset[AG_RESULT]);
            *to = exact || k == 0 ? x : ag_emit2(&u->b, AG_OP_ADD, *to, x);
        } while (ag_nest_next(u, &nest));
    }
}

/* The axes, other than the indexed one, whose lanes would all have the same kind of index. */
static uint32_t axes_for_lanes(const ag_ref *index, ag_type indexed, int axis) {
    uint32_t axes = 0;
    for (int d = 0; d < indexed.rank; d++)
        if (d != axis && index->type.shape[d] == indexed.shape[d] &&
            (index->stride[d] == 0 || index->buffer->origin == AG_COMPUTED))
            axes |= 1U << d;
    return axes;
}

/* An index counted from the front. A run in which it is out of range does not count. */
static ag_value position_of(ag_unroller *u, ag_value index, int64_t range) {
    ag_builder *b = &u->b;
    double known = ag_real_constant(&b->program, index);
    if (known >= 0 && known < (double)range) return index;
    ag_value size = ag_unrolled_number(u, (double)range);
    ag_value position = ag_emit(b, AG_OP_SELECT, ag_emit2(b, AG_OP_LT, index, u->zero),
                                ag_emit2(b, AG_OP_ADD, index, size), index);
    ag_value fits = ag_emit2(b, AG_OP_AND, ag_emit2(b, AG_OP_LE, u->zero, position),
                             ag_emit2(b, AG_OP_LT, position, size));
    u->declined = u->declined || ag_real_constant(&b->program, fits) == 0;
    ag_require(u, fits);
    return position;
}

/* The positions that an index can have: from `*first` up to the result. */
static int64_t possible_positions(ag_unroller *u, ag_value position, int64_t range,
                                  int64_t *first) {
    double known = ag_real_constant(&u->b.program, position);
    *first = isnan(known) || !ag_is_unrolling(u) ? 0 : (int64_t)known;
    return !ag_is_unrolling(u) ? 0 : isnan(known) ? range : *first + 1;
}

static ag_value is_at(ag_unroller *u, ag_value position, int64_t k) {
    return ag_emit2(&u->b, AG_OP_EQ, position, ag_unrolled_number(u, (double)k));
}

enum { TABLE = 1, SOURCE = 1, INDEX = 2 };

void ag_unroll_gather(ag_unroller *u, const ag_vertex *v) {
    const ag_ref *table = v->in[0], *index = v->in[1];
    int axis = table->type.rank + (int)v->attr.at[0];
    int64_t range = table->type.shape[axis];
    ag_nest nest;
    ag_nest_begin(&nest, index->type.rank, index->type.shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, TABLE, table);
    ag_nest_view(&nest, INDEX, index);
    nest.stride[axis][TABLE] = 0;
    uint32_t along = index->buffer->origin == AG_COMPUTED ? 1U << axis : 0;
    ag_nest_choose_lanes(u, &nest, axes_for_lanes(index, table->type, axis) | along, true);
    if (!ag_begin_elements(u, v->out, nest.lane_stride[AG_RESULT])) return;
    do {
        ag_value position = position_of(u, ag_fetch(u, &nest, INDEX, 0), range), y = u->zero;
        int64_t first, end = possible_positions(u, position, range, &first);
        for (int64_t k = first; k < end && ag_is_unrolling(u); k++) {
            ag_value x = ag_fetch(u, &nest, TABLE, k * table->stride[axis]);
            y = k == first ? x : ag_emit(&u->b, AG_OP_SELECT, is_at(u, position, k), x, y);
        }
        *ag_element_at(u, v->out, nest.offset[AG_RESULT]) = y;
    } while (ag_nest_next(u, &nest));
}

static void copy_base(ag_unroller *u, const ag_vertex *v, int64_t lane_stride) {
    ag_nest nest;
    ag_nest_begin(&nest, v->out->type.rank, v->out->type.shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, 1, v->in[0]);
    ag_nest_take_lanes(u, &nest, AG_RESULT, lane_stride);
    if (!ag_begin_elements(u, v->out, lane_stride)) return;
    do {
        *ag_element_at(u, v->out, nest.offset[AG_RESULT]) = ag_fetch(u, &nest, 1, 0);
    } while (ag_nest_next(u, &nest));
}

void ag_unroll_scatter(ag_unroller *u, const ag_vertex *v) {
    const ag_ref *whole = v->out->whole, *index = v->in[1];
    int axis = whole->type.rank + (int)v->attr.at[0];
    int64_t range = whole->type.shape[axis];
    u->declined = u->declined || (u->dtype == AG_F32 && index->type.shape[axis] > AG_SHORT_SUM);
    if (is_empty(index)) {
        copy_base(u, v, 0);
        return;
    }
    ag_nest nest;
    ag_nest_begin(&nest, index->type.rank, index->type.shape);
    ag_nest_view(&nest, AG_RESULT, whole);
    ag_nest_view(&nest, SOURCE, v->in[2]);
    ag_nest_view(&nest, INDEX, index);
    nest.stride[axis][AG_RESULT] = 0;
    ag_nest_choose_lanes(u, &nest, axes_for_lanes(index, whole->type, axis), true);
    copy_base(u, v, nest.lane_stride[AG_RESULT]);
    for (bool more = ag_is_unrolling(u); more; more = ag_nest_next(u, &nest)) {
        ag_value position = position_of(u, ag_fetch(u, &nest, INDEX, 0), range);
        int64_t first, end = possible_positions(u, position, range, &first);
        for (int64_t k = first; k < end && ag_is_unrolling(u); k++) {
            ag_value *to =
                ag_element_at(u, v->out, nest.offset[AG_RESULT] + k * whole->stride[axis]);
            ag_value added = ag_emit2(&u->b, AG_OP_ADD, *to, ag_fetch(u, &nest, SOURCE, 0));
            *to = end == first + 1
                      ? added
                      : ag_emit(&u->b, AG_OP_SELECT, is_at(u, position, k), added, *to);
        }
    }
}
