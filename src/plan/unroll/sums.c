/* Unrolls reductions, matrix products and running sums. */
#include "plan/unroll/elements.h"

/* Longer sums go pairwise, which is more accurate and leaves the processor several to overlap. */
#define LONGEST_CHAIN 4

static ag_value add_up(ag_unroller *u, const ag_value *term, int64_t count) {
    if (count > LONGEST_CHAIN) {
        ag_value first = add_up(u, term, count / 2);
        return ag_emit2(&u->b, AG_OP_ADD, first, add_up(u, term + count / 2, count - count / 2));
    }
    ag_value total = term[0];
    for (int64_t k = 1; k < count; k++) total = ag_emit2(&u->b, AG_OP_ADD, total, term[k]);
    return total;
}

/* A sum starts at 0, and so is never -0. That makes the signs of its zero terms irrelevant. */
static ag_value sum(ag_unroller *u, ag_value *term, int64_t count) {
    int64_t kept = 0;
    for (int64_t k = 0; k < count; k++)
        if (ag_real_constant(&u->b.program, term[k]) != 0) term[kept++] = term[k];
    if (!kept) return u->zero;
    term[0] = ag_emit2(&u->b, AG_OP_ADD, u->zero, term[0]);
    return add_up(u, term, kept);
}

static ag_value sum_of_lanes(ag_unroller *u, ag_value x) {
    if (ag_instruction_of(&u->b, x)->extent == AG_UNIFORM)
        return sum(
            u, &(ag_value){ag_emit2(&u->b, AG_OP_MUL, ag_unrolled_number(u, (double)u->lanes), x)},
            1);
    return ag_emit_raw(&u->b, (ag_instruction){AG_OP_REDUCE_ROWS, u->dtype, AG_UNIFORM,
                                               .rule = AG_SUM, .operand = {x}});
}

/* The first extreme, or its position. NaN wins. */
static ag_value extreme(ag_unroller *u, ag_reduction how, const ag_value *term, int64_t count) {
    ag_builder *b = &u->b;
    bool greatest = how == AG_MAX || how == AG_ARGMAX;
    ag_value best = term[0], position = u->zero;
    for (int64_t k = 1; k < count; k++) {
        ag_value stays =
            ag_emit2(b, AG_OP_LE, greatest ? term[k] : best, greatest ? best : term[k]);
        stays = ag_emit2(b, AG_OP_OR, stays, ag_emit2(b, AG_OP_NE, best, best));
        best = ag_emit(b, AG_OP_SELECT, stays, best, term[k]);
        position = ag_emit(b, AG_OP_SELECT, stays, position, ag_unrolled_number(u, (double)k));
    }
    return how == AG_MAX || how == AG_MIN ? best : position;
}

/* Moves the axes along which the result stays where it is into a nest of their own. Returns the
 * number of its elements. */
static int64_t split_off_reduced(ag_nest *kept, ag_nest *reduced) {
    *reduced = *kept;
    int64_t count = 1;
    for (int d = 0; d < kept->rank; d++) {
        bool reduces = kept->stride[d][AG_RESULT] == 0;
        if (reduces) count *= kept->shape[d];
        (reduces ? kept : reduced)->shape[d] = 1;
    }
    return count;
}

/* Reduces the one operand of the nest, or the products of its two. */
static void contract(ag_unroller *u, const ag_vertex *v, ag_reduction how, ag_nest *nest) {
    bool over_lanes =
        (nest->lane_stride[1] || nest->lane_stride[2]) && !nest->lane_stride[AG_RESULT];
    ag_nest inner;
    int64_t count = split_off_reduced(nest, &inner);
    u->declined = u->declined || count > u->budget;
    if (u->declined || !ag_begin_elements(u, v->out, nest->lane_stride[AG_RESULT])) return;
    ag_value *term = ag_allocate(u->b.memory, count, sizeof *term);
    u->declined = u->declined || !term;
    bool any_zero = u->b.any_zero;
    /* The ordinary steps keep a long sum of single precision in a double. */
    bool overflows_sooner = u->dtype == AG_F32 && v->kind == AG_REDUCE && how == AG_SUM &&
                            v->count > AG_SHORT_SUM * v->out->count;
    for (bool more = term; more; more = ag_nest_next(u, nest)) {
        memcpy(inner.offset, nest->offset, sizeof inner.offset);
        u->b.any_zero = true;
        int64_t k = 0;
        do {
            term[k] = ag_fetch(u, &inner, 1, 0);
            if (inner.ref[2])
                term[k] = ag_emit2(&u->b, AG_OP_MUL, term[k], ag_fetch(u, &inner, 2, 0));
            k++;
        } while (ag_nest_next(u, &inner));
        u->b.any_zero = any_zero || over_lanes;
        if (!ag_is_unrolling(u)) return;
        ag_value y = how == AG_SUM ? sum(u, term, count) : extreme(u, how, term, count);
        u->b.any_zero = any_zero;
        if (over_lanes) y = sum_of_lanes(u, y);
        if (overflows_sooner) ag_guard(&u->b, y);
        *ag_element_at(u, v->out, nest->offset[AG_RESULT]) = y;
    }
}

/* The axes along which some operand moves. */
static uint32_t moving_axes(const ag_nest *nest) {
    uint32_t axes = 0;
    for (int d = 0; d < nest->rank; d++)
        if (nest->stride[d][1] || nest->stride[d][2]) axes |= 1U << d;
    return axes;
}

void ag_unroll_reduction(ag_unroller *u, const ag_vertex *v) {
    ag_nest nest;
    ag_nest_begin(&nest, v->domain.rank, v->domain.shape);
    ag_nest_view(&nest, 1, v->in[0]);
    uint32_t kept = 0;
    for (int64_t d = nest.rank - 1, dense_stride = 1; d >= 0; d--) {
        if (ag_reduces(ag_reduced_axes(v), nest.rank, (int)d)) continue;
        nest.stride[d][AG_RESULT] = dense_stride;
        dense_stride *= nest.shape[d];
        kept |= 1U << d;
    }
    ag_nest_choose_lanes(u, &nest, v->op->rule == AG_SUM ? moving_axes(&nest) : kept, true);
    contract(u, v, v->op->rule, &nest);
}

void ag_unroll_product(ag_unroller *u, const ag_vertex *v) {
    const ag_ref *a = v->in[0], *b = v->in[1];
    int inner = a->type.rank, column = inner - 1, row = inner - 2;
    int64_t shape[AG_RANK_CAPACITY + 1];
    memcpy(shape, v->out->type.shape, sizeof *shape * (size_t)inner);
    shape[inner] = a->type.shape[column];
    if (shape[inner] == 0) {
        ag_begin_elements(u, v->out, 0);
        return;
    }
    ag_nest nest;
    ag_nest_begin(&nest, inner + 1, shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, 1, a);
    ag_nest_view(&nest, 2, b);
    nest.stride[inner][1] = a->stride[column], nest.stride[column][1] = 0;
    nest.stride[inner][2] = b->stride[row], nest.stride[row][2] = 0;
    ag_nest_choose_lanes(u, &nest, moving_axes(&nest), true);
    contract(u, v, AG_SUM, &nest);
}

void ag_unroll_cumsum(ag_unroller *u, const ag_vertex *v) {
    ag_type type = v->out->type;
    int axis = type.rank + (int)v->attr.at[0];
    int64_t length = type.shape[axis];
    ag_nest nest;
    ag_nest_begin(&nest, type.rank, type.shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, 1, v->in[0]);
    nest.shape[axis] = 1;
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, true);
    u->declined = u->declined || (u->dtype == AG_F32 && length > AG_SHORT_SUM);
    if (!ag_begin_elements(u, v->out, nest.lane_stride[AG_RESULT])) return;
    do {
        ag_value total = u->zero;
        for (int64_t done = 0; done < length; done++) {
            int64_t k = v->attr.at[1] ? length - 1 - done : done;
            total = ag_emit2(&u->b, AG_OP_ADD, total,
                             ag_fetch(u, &nest, 1, k * v->in[0]->stride[axis]));
            *ag_element_at(u, v->out, nest.offset[AG_RESULT] + k * v->out->whole->stride[axis]) =
                total;
        }
        /* The kernel's totals are doubles, which come back from beyond the range of f32. */
        if (u->dtype == AG_F32) ag_guard(&u->b, total);
    } while (ag_nest_next(u, &nest));
}
