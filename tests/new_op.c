/* The primitive of docs/architecture.md, and what its author is told on leaving a hook out. */
#include "backend/interpret/map.h"
#include "ops/rules.h"
#include "support/fixture.h"

SUITE_WITH_CONTEXT(new_op);

/* The last axis, reversed: a linear op that is its own transpose. */
static bool run(const ag_frame *frame) {
    ag_array backwards = *frame->out;
    int last = backwards.rank - 1;
    int64_t stride[AG_RANK_CAPACITY];
    for (int d = 0; d <= last; d++) stride[d] = d == last ? -1 : backwards.stride[d];
    backwards.stride = stride;
    backwards.data += (backwards.shape[last] - 1) * ag_dtype_size(backwards.dtype);
    ag_copy_array(frame->in, &backwards);
    return true;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_apply(p->step.op, AG_LIST(p->cotangent[0]), p->in_type[0], AG_NO_ATTR);
}

static const ag_op mirror = {
    .name = "mirror", .run = run, .push = ag_linear_push, .pull = pull, .batch = ag_batch_leading};

static ag_tensor *body(ag_list in, void *op) {
    ag_tensor *x = in.at[0];
    return ag_sum(ag_mul(ag_sin(x), ag_apply(op, in, x->type, AG_NO_ATTR)), AG_ALL_AXES);
}

static ag_fn *using(const ag_op *op) { return ag_function(ctx, body, (void *)op); }

Test(new_op, with_four_hooks_it_works_in_every_mode) {
    ag_tensor *x = MATRIX(2, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6);
    ag_report report;
    ag_check(ag_vmap(using(&mirror), AG_INTS(0)), AG_WRT(0), AG_LIST(x), &report);
    cr_expect_eq(report.verdict, AG_PASSED);
    for (ag_pass pass = AG_PASS_VALUE; pass <= AG_PASS_COMPILED; pass++)
        cr_expect(pass == AG_PASS_SINGLE || report.rows[pass].verdict == AG_PASSED, "row %d", pass);
}

Test(new_op, a_missing_hook_is_an_error_that_names_it) {
    ag_tensor *x = MATRIX(2, 1, 2, 3, 4);
    ag_op ops[] = {mirror, mirror, mirror};
    ops[0].push = NULL, ops[1].pull = NULL, ops[2].batch = NULL;
    EXPECT_ERROR(ag_eval(ag_jvp(using(&ops[0]), AG_WRT(0)), AG_LIST(x, x)), AG_ERROR_DERIVATIVE,
                 "ag_mirror: the op has no `push`");
    EXPECT_ERROR(ag_eval(ag_grad(using(&ops[0]), AG_WRT(0)), AG_LIST(x)), AG_ERROR_DERIVATIVE,
                 "no `push`");
    EXPECT_ERROR(ag_eval(ag_grad(using(&ops[1]), AG_WRT(0)), AG_LIST(x)), AG_ERROR_DERIVATIVE,
                 "no `pull`");
    EXPECT_ERROR(ag_eval(ag_vmap(using(&ops[2]), AG_INTS(0)), AG_LIST(x)), AG_ERROR_DERIVATIVE,
                 "no `batch`");
}
