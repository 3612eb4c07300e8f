/* Walking through tensors an element at a time, with all lanes at once. A tensor that is read along
 * other lanes than it was computed with is taken apart and packed anew, so any choice of lanes
 * gives a right program, and a poor choice only a long one. */
#include "plan/unroll/elements.h"

#include <math.h>
#include <stdlib.h>

/* The native back end has offsets of 32 bits. */
#define FURTHEST_BYTES ((int64_t)1 << 30)

/* The search for lanes among the elements of a result. */
#define FEWEST_FOUND_LANES 8
#define WIDEST_SPACING 2048

void ag_nest_begin(ag_nest *nest, int rank, const int64_t *shape) {
    nest->rank = rank;
    for (int d = 0; d < rank; d++) {
        nest->shape[d] = shape[d];
        nest->index[d] = 0;
        for (int k = 0; k < AG_NESTED; k++) nest->stride[d][k] = 0;
    }
    for (int k = 0; k < AG_NESTED; k++)
        nest->lane_stride[k] = nest->offset[k] = 0, nest->ref[k] = NULL;
}

void ag_nest_view(ag_nest *nest, int k, const ag_ref *ref) {
    nest->ref[k] = ref;
    nest->offset[k] = ref->offset;
    for (int d = 0; d < nest->rank && d < ref->type.rank; d++) nest->stride[d][k] = ref->stride[d];
}

/* Splits an axis into [outer, lanes, inner], and drops the middle one. */
static void take_lanes(const ag_unroller *u, ag_nest *nest, int axis, int64_t inner) {
    for (int d = nest->rank++; d > axis; d--) {
        nest->shape[d] = nest->shape[d - 1];
        nest->index[d] = 0;
        memcpy(nest->stride[d], nest->stride[d - 1], sizeof nest->stride[d]);
    }
    nest->shape[axis] /= u->lanes * inner;
    nest->shape[axis + 1] = inner;
    for (int k = 0; k < AG_NESTED; k++) {
        nest->lane_stride[k] = inner * nest->stride[axis][k];
        nest->stride[axis][k] *= u->lanes * inner;
    }
}

static bool take_lanes_of(const ag_unroller *u, ag_nest *nest, int k, int64_t lane_stride,
                          uint32_t allowed) {
    for (int d = 0; d < nest->rank && lane_stride; d++) {
        int64_t stride = nest->stride[d][k];
        if (!(allowed >> d & 1) || stride <= 0 || lane_stride % stride ||
            nest->shape[d] % (lane_stride / stride * u->lanes))
            continue;
        take_lanes(u, nest, d, lane_stride / stride);
        return true;
    }
    return false;
}

bool ag_nest_take_lanes(const ag_unroller *u, ag_nest *nest, int k, int64_t lane_stride) {
    return take_lanes_of(u, nest, k, lane_stride, UINT32_MAX);
}

void ag_nest_choose_lanes(const ag_unroller *u, ag_nest *nest, uint32_t allowed, bool freely) {
    for (int k = AG_RESULT + 1; k < AG_NESTED; k++) {
        const ag_buffer *buffer = nest->ref[k] ? nest->ref[k]->buffer : NULL;
        if (buffer && take_lanes_of(u, nest, k, u->buffer[buffer->number].lane_stride, allowed))
            return;
    }
    for (int d = 0; d < nest->rank && freely && u->lanes > 1; d++) {
        if (!(allowed >> d & 1) || nest->shape[d] != u->lanes) continue;
        take_lanes(u, nest, d, 1);
        return;
    }
}

bool ag_nest_next(const ag_unroller *u, ag_nest *nest) {
    for (int d = nest->rank - 1; d >= 0; d--) {
        bool wraps = ++nest->index[d] == nest->shape[d];
        int64_t moves = wraps ? 1 - nest->shape[d] : 1;
        for (int k = 0; k < AG_NESTED; k++) nest->offset[k] += moves * nest->stride[d][k];
        if (!wraps) return ag_is_unrolling(u);
        nest->index[d] = 0;
    }
    return false;
}

static bool spend(ag_unroller *u, int64_t elements) {
    u->declined = u->declined || (u->budget -= elements) < 0;
    return !u->declined;
}

bool ag_begin_elements(ag_unroller *u, const ag_buffer *buffer, int64_t lane_stride) {
    int64_t count = lane_stride ? buffer->count / u->lanes : buffer->count;
    ag_value *value = spend(u, count) ? ag_allocate(u->b.memory, count, sizeof *value) : NULL;
    for (int64_t k = 0; value && k < count; k++) value[k] = u->zero;
    u->buffer[buffer->number] = (ag_elements_of){value, lane_stride};
    u->declined = u->declined || !value;
    return value;
}

static int64_t lane_of(const ag_unroller *u, int64_t lane_stride, int64_t offset) {
    return lane_stride ? offset / lane_stride % u->lanes : 0;
}

ag_value *ag_element_at(const ag_unroller *u, const ag_buffer *buffer, int64_t offset) {
    const ag_elements_of *x = &u->buffer[buffer->number];
    int64_t stride = x->lane_stride;
    return x->value + (stride ? offset / (stride * u->lanes) * stride + offset % stride : offset);
}

static ag_value constant_at(ag_unroller *u, const ag_buffer *buffer, int64_t offset) {
    ag_dtype dtype = buffer->type.dtype;
    const char *element = buffer->data + offset * ag_dtype_size(dtype);
    if (dtype != AG_I64) return ag_emit_element(&u->b, dtype, element);
    double integer = (double)*(const int64_t *)element;
    u->declined = u->declined || fabs(integer) >= ag_largest_integer(u);
    return ag_unrolled_number(u, integer);
}

static ag_value emit_access(ag_unroller *u, ag_instruction in, int base, int64_t offset,
                            int64_t lane_stride) {
    int64_t bytes = offset * ag_dtype_size(u->dtype);
    ag_access memory = {.memory.at = {base, bytes}};
    if (lane_stride)
        memory.memory.stride = ag_allocate_copy(u->b.memory, &lane_stride, sizeof lane_stride);
    int64_t furthest = llabs(bytes) + llabs(lane_stride) * u->lanes * ag_dtype_size(u->dtype);
    u->declined =
        u->declined || furthest > FURTHEST_BYTES || (lane_stride && !memory.memory.stride);
    in.dtype = u->dtype;
    in.extent = lane_stride ? AG_PER_ELEMENT : AG_UNIFORM;
    return u->declined ? u->zero : ag_emit_access(&u->b, in, &memory);
}

/* Folding a constant may have written out a broadcast. */
static bool is_same_in_all_lanes(const ag_unroller *u, const ag_buffer *constant, int64_t offset,
                                 int64_t lane_stride) {
    int64_t size = ag_dtype_size(constant->type.dtype), lane = lane_stride ? 1 : u->lanes;
    const char *first = constant->data + offset * size;
    while (lane < u->lanes && !memcmp(first, first + lane * lane_stride * size, (size_t)size))
        lane++;
    return lane == u->lanes;
}

static ag_value element(ag_unroller *u, const ag_buffer *buffer, int64_t offset,
                        int64_t lane_stride) {
    if (!spend(u, 1)) return u->zero;
    if (buffer->origin == AG_FROM_INPUT)
        return emit_access(u, (ag_instruction){.opcode = AG_OP_LOAD},
                           ag_base_of_input(u->graph, buffer), offset, lane_stride);
    if (buffer->origin == AG_COMPUTED) {
        int64_t own = u->buffer[buffer->number].lane_stride, lane = lane_of(u, own, offset);
        ag_value x = *ag_element_at(u, buffer, offset);
        if (lane_stride == own && lane == 0) return x;
        if (!lane_stride) return ag_emit_lane(&u->b, x, (int32_t)lane);
    } else if (is_same_in_all_lanes(u, buffer, offset, lane_stride)) {
        return constant_at(u, buffer, offset);
    }
    if (!u->lane_scratch && u->lanes <= u->budget)
        u->lane_scratch = ag_allocate(u->b.memory, u->lanes, sizeof *u->lane_scratch);
    u->declined = u->declined || !u->lane_scratch || u->lanes > u->budget;
    if (u->declined) return u->zero;
    int zeros = 0;
    for (int64_t lane = 0; lane < u->lanes; lane++) {
        u->lane_scratch[lane] = element(u, buffer, offset + lane * lane_stride, 0);
        zeros += u->lane_scratch[lane] == u->zero;
    }
    u->lost_zeros = u->lost_zeros || (2L * zeros >= u->lanes && zeros < u->lanes);
    return u->declined ? u->zero : ag_emit_pack(&u->b, u->lane_scratch);
}

ag_value ag_fetch(ag_unroller *u, const ag_nest *nest, int k, int64_t further) {
    return element(u, nest->ref[k]->buffer, nest->offset[k] + further, nest->lane_stride[k]);
}

void ag_require(ag_unroller *u, ag_value mask) {
    ag_guard(&u->b, ag_emit(&u->b, AG_OP_SELECT, mask, u->zero, ag_unrolled_number(u, NAN)));
}

static bool is_lane(const ag_unroller *u, ag_value v, ag_value of, int64_t lane) {
    const ag_instruction *in = v == AG_NO_VALUE ? NULL : ag_instruction_of(&u->b, v);
    return in && in->opcode == AG_OP_LANE && in->operand[0] == of && in->lane == lane;
}

/* How far apart the lanes of `x` stand among these elements, if all do so evenly from the first on;
 * else 0. */
static int64_t spacing_of_lanes(const ag_unroller *u, ag_value x, const ag_value *element,
                                int64_t count) {
    int64_t widest = ag_min64((count - 1) / (u->lanes - 1), WIDEST_SPACING), spacing = 1;
    if (!is_lane(u, element[0], x, 0)) return 0;
    while (spacing <= widest && !is_lane(u, element[spacing], x, 1)) spacing++;
    for (int64_t lane = 1; lane < u->lanes; lane++)
        if (spacing > widest || !is_lane(u, element[lane * spacing], x, lane)) return 0;
    return spacing;
}

/* A result may have no lanes of its own and yet consist mostly of them, as do the entries of a
 * sparse matrix whose last stage is shorter. Those are stored as vectors, and not taken apart. */
static void store_with_lanes_found(ag_unroller *u, ag_nest *nest, int64_t count, int base) {
    ag_value *element =
        count <= u->budget ? ag_allocate(u->b.memory, count, sizeof *element) : NULL;
    u->declined = u->declined || !element;
    for (bool more = element; more; more = ag_nest_next(u, nest))
        element[nest->offset[AG_RESULT]] = ag_fetch(u, nest, 1, 0);
    for (int64_t k = 0; element && k < count && ag_is_unrolling(u); k++) {
        if (element[k] == AG_NO_VALUE) continue;
        ag_value vector = ag_instruction_of(&u->b, element[k])->operand[0];
        int64_t spacing = spacing_of_lanes(u, vector, element + k, count - k);
        ag_instruction store = {AG_OP_STORE, .operand = {spacing ? vector : element[k]}};
        emit_access(u, store, base, k, spacing);
        for (int64_t lane = 0; spacing && lane < u->lanes; lane++)
            element[k + lane * spacing] = AG_NO_VALUE;
    }
}

void ag_unroll_result(ag_unroller *u, const ag_ref *result, int base) {
    int64_t dense[AG_RANK_CAPACITY] = {0};
    ag_row_major_strides(result->type, dense);
    ag_nest nest;
    ag_nest_begin(&nest, result->type.rank, result->type.shape);
    ag_nest_view(&nest, 1, result);
    for (int d = 0; d < nest.rank; d++) nest.stride[d][AG_RESULT] = dense[d];
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, false);
    if (!nest.lane_stride[AG_RESULT] && u->lanes >= FEWEST_FOUND_LANES) {
        store_with_lanes_found(u, &nest, ag_elements(result->type), base);
        return;
    }
    do {
        ag_instruction store = {AG_OP_STORE, .operand = {ag_fetch(u, &nest, 1, 0)}};
        emit_access(u, store, base, nest.offset[AG_RESULT], nest.lane_stride[AG_RESULT]);
    } while (ag_nest_next(u, &nest));
}
