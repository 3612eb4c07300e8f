/* The scatters that overwrite, and that keep the greatest. The operands of both primitives are
 * those of ag_scatter_op, and their one attribute is the axis, from the end. */
#include "ops/placing.h"

#include "backend/interpret/map.h"
#include "kernels/index/lines.h"
#include "ops/elementwise.h"
#include "ops/in_c/in_c.h"
#include "ops/indexing.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#include <float.h>

enum { OVERWRITES, KEEPS_GREATEST };

static bool run(const ag_frame *frame) {
    int64_t bad;
    ag_copy_array(&frame->in[0], frame->out);
    return ag_place_array(&frame->in[2], &frame->in[1], frame->out->rank + (int)frame->attr.at[0],
                          frame->op->rule == KEEPS_GREATEST, frame->out, &bad) ||
           ag_refuse_index(frame, frame->op->name, false, bad);
}

static ag_tensor *kept(ag_tensor *mask, ag_tensor *x) { return x ? ag_where(mask, x, 0) : NULL; }

static ag_tensor *overwritten(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    return x ? ag_apply(&ag_overwrite_op, AG_LIST(x, index, source), x->type, AG_INTS(axis)) : NULL;
}

/* Which elements of a source no later one overwrites. Each places its own position, and looks
 * whether that is still there. Where f32 holds the positions exactly, it halves the memory. */
static ag_tensor *survivors(ag_type result, ag_tensor *index, int axis) {
    int64_t length = index->shape[index->rank + axis];
    ag_dtype dtype = length <= 1 << FLT_MANT_DIG ? AG_F32 : AG_I64;
    ag_tensor *position = ag_cast(ag_iota(index->ctx, length, -1 - axis), dtype);
    ag_tensor *last = overwritten(ag_constant(index->ctx, ag_retyped(result, dtype), 0), index,
                                  ag_broadcast(position, index->type), axis);
    return ag_eq(ag_gather(last, index, axis), position);
}

static void pull_overwrite(const ag_pull *p, ag_tensor **gradient) {
    ag_tensor *index = p->step.in.at[1], *cotangent = p->cotangent[0];
    int axis = (int)p->step.attr.at[0];
    if (p->wanted[0])
        gradient[0] =
            overwritten(cotangent, index, ag_constant(index->ctx, p->in_type[2], 0), axis);
    if (!p->wanted[2]) return;
    ag_tensor *survives = survivors(p->in_type[0], index, axis);
    gradient[2] = kept(survives, ag_gather(cotangent, index, axis));
}

const ag_op ag_overwrite_op = {.name = "scatter",
                               .rule = OVERWRITES,
                               .effects = true,
                               .run = run,
                               .write_c = ag_scatter_in_c,
                               .push = ag_linear_push,
                               .pull = pull_overwrite,
                               .reads = ag_reads_index,
                               .pattern = ag_overwrite_pattern,
                               .batch = ag_batch_leading};

/* Which elements of x and of the source equal their result, and the share that each such one has.
 */
typedef struct {
    ag_tensor *of_x, *of_source, *share;
} ties;

static ties ties_of(const ag_step *step, ag_tensor *y) {
    ag_tensor *const *in = step->in.at;
    int axis = (int)step->attr.at[0];
    y = ag_stop_gradient(y);
    ties t = {ag_ties(in[0], y), ag_ties(in[2], ag_gather(y, in[1], axis)), NULL};
    ag_dtype dtype = step->type->dtype;
    ag_tensor *count =
        ag_scatter_add(ag_cast(t.of_x, dtype), in[1], ag_cast(t.of_source, dtype), axis);
    t.share = ag_off_pole(AG_RULE_recip, count);
    return t;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    ties t = ties_of(step, out[0]);
    ag_tensor *sum =
        tangent[0] ? kept(t.of_x, tangent[0]) : ag_constant(step->ctx, step->type[0], 0);
    if (tangent[2])
        sum = ag_scatter_add(sum, step->in.at[1], kept(t.of_source, tangent[2]),
                             (int)step->attr.at[0]);
    out_tangent[0] = ag_mul(sum, t.share);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    ties t = ties_of(&p->step, p->out[0]);
    ag_tensor *shared = ag_mul(p->cotangent[0], t.share);
    if (p->wanted[0]) gradient[0] = kept(t.of_x, shared);
    if (p->wanted[2])
        gradient[2] =
            kept(t.of_source, ag_gather(shared, p->step.in.at[1], (int)p->step.attr.at[0]));
}

static const ag_op greatest_op = {.name = "scatter_max",
                                  .rule = KEEPS_GREATEST,
                                  .effects = true,
                                  .run = run,
                                  .write_c = ag_scatter_max_in_c,
                                  .push = push,
                                  .pull = pull,
                                  .reads = ag_reads_all,
                                  .steep = &ag_reach_by_pull,
                                  .pattern = ag_scatter_pattern,
                                  .batch = ag_batch_leading};

static ag_tensor *greatest(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    ag_dtype dtype = ag_number_dtype(x->dtype);
    ag_list in = AG_LIST(ag_convert(x, dtype), index, ag_convert(source, dtype));
    return ag_convert(ag_apply(&greatest_op, in, ag_retyped(x->type, dtype), AG_INTS(axis)),
                      x->dtype);
}

/* Where the index is smaller than x on another axis, the rest of x stays as it is. */
static ag_tensor *placed(const ag_op *op, ag_tensor *x, ag_tensor *index, ag_tensor *source,
                         int axis) {
    if (!x) return NULL;
    if (!index->count) return ag_copy(x);
    for (int d = 0; d < x->rank; d++) {
        int64_t size = index->shape[d];
        if (d == axis || size == x->shape[d]) continue;
        return ag_joined(AG_LIST(placed(op, ag_narrowed(x, d, 0, size), index, source, axis),
                                 ag_narrowed(x, d, size, x->shape[d] - size)),
                         d);
    }
    return (op == &greatest_op ? greatest : overwritten)(x, index, source, axis - x->rank);
}

static ag_tensor *place(const ag_op *op, ag_list operands, int64_t axis) {
    AG_HOLD_FOR_OP(operands.at[0]);
    ag_tensor *index, *source = ag_scatter_source(op->name, operands, false, &axis, &index);
    if (!source || (op == &greatest_op && !ag_check_real(op->name, operands))) return NULL;
    ag_tensor *x = ag_convert(operands.at[0], source->dtype);
    ag_blame_ahead(operands);
    return ag_blame(op->name, operands, placed(op, x, index, source, (int)axis));
}

ag_tensor *ag_scatter(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    return place(&ag_overwrite_op, AG_LIST(x, index, source), axis);
}

ag_tensor *ag_scatter_max(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis) {
    return place(&greatest_op, AG_LIST(x, index, source), axis);
}
