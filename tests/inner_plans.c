/* An op that runs plans of its own lists them, for a printer or a back end to enter. */
#include "plan/plan.h"
#include "support/fixture.h"

#include <ambigrad/ambigrad.h>
#include <string.h>

SUITE_WITH_CONTEXT(inner_plans);

/* The plans of this name, at any depth. */
static int count_children(const ag_plan *plan, const char *name) {
    int count = 0;
    for (int s = 0; s < plan->steps; s++) {
        const ag_frame *frame = &plan->step[s].frame;
        for (int k = 0; frame->op && frame->op->child; k++) {
            ag_child_plan child = frame->op->child(frame, k);
            if (!child.plan) break;
            count += (strcmp(child.name, name) == 0) + count_children(child.plan, name);
        }
    }
    return count;
}

static const ag_plan *plan_of(ag_fn *f, ag_list in) {
    return ag_own(ctx, ag_plan_of(ctx, f, in, NULL));
}

static ag_tensor *last_input(ag_list in, void *user) { return (void)user, in.at[in.count - 1]; }
static ag_tensor *difference_of_inputs(ag_list in, void *user) {
    return (void)user, ag_sub(in.at[0], in.at[1]);
}

Test(inner_plans, a_scan_has_its_step_and_only_if_asked_a_segment) {
    for (int64_t segment = 0; segment <= 3; segment += 3) {
        ag_fn *scan = ag_scan(ag_function(ctx, difference_of_inputs, NULL),
                              (ag_scan_options){.carried = 1, .steps = 9, .segment = segment});
        cr_expect_eq(count_children(plan_of(scan, AG_LIST(SCALAR(1), SCALAR(2))), "step"),
                     segment ? 2 : 1);
    }
}

Test(inner_plans, a_root_has_its_equation_and_its_derivative_a_product) {
    ag_fn *root =
        ag_root(ag_function(ctx, difference_of_inputs, NULL), ag_function(ctx, last_input, NULL),
                (ag_implicit_options){.method = AG_SOLVE_MATRIX_FREE});
    const ag_plan *plan = plan_of(ag_grad(root, AG_WRT(1)), AG_LIST(SCALAR(1), SCALAR(2)));
    cr_expect_eq(count_children(plan, "equation"), 1);
    cr_expect_eq(count_children(plan, "product"), 1);
}
