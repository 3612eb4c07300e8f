/* Running sums. The attribute is the axis from the end, and whether the sum runs backwards. */
#include "kernels/index/lines.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/rules.h"

static bool run(const ag_frame *frame) {
    ag_cumsum_array(frame->in, frame->out->rank + (int)frame->attr.at[0], frame->attr.at[1],
                    frame->out);
    return true;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const int64_t *attr = p->step.attr.at;
    gradient[0] =
        ag_apply(p->step.op, AG_LIST(p->cotangent[0]), p->in_type[0], AG_INTS(attr[0], !attr[1]));
}

ag_tensor *ag_cumsum(ag_tensor *x, int axis) {
    static const ag_op op = {.name = "cumsum",
                             .family = AG_CUMSUM,
                             .run = run,
                             .write_c = ag_cumsum_in_c,
                             .push = ag_linear_push,
                             .pull = pull,
                             .pattern = ag_cumsum_pattern,
                             .batch_axes = ag_axes_before_lines,
                             .batch = ag_batch_leading};
    AG_HOLD_FOR_OP(x);
    int64_t along = axis;
    x = ag_enter_along(op.name, x, &along);
    return x ? ag_apply(&op, AG_LIST(x), x->type, AG_INTS(along, false)) : NULL;
}
