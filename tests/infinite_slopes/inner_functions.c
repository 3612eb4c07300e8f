/* An infinite slope before a checkpoint or a scan, and a zero inside it. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(inner_functions);

static ag_tensor *cosine(ag_list in, void *user) { return (void)user, ag_cos(in.at[0]); }

static ag_tensor *flat_at_0(ag_list in, void *user) {
    (void)user;
    return ag_relu(ag_sub(in.at[0], 1));
}

static ag_tensor *of_root(ag_list in, void *inner) {
    return ag_eval(inner, AG_LIST(ag_sqrt(in.at[0])));
}

static double forward_slope_at_0(ag_fn *inner) {
    ag_fn *jacobian = ag_jacobian(ag_function(ctx, of_root, inner), AG_WRT(0), AG_FORWARD);
    return ag_item(ag_eval(jacobian, AG_LIST(SCALAR(0))));
}

Test(inner_functions, in_a_forward_jacobian_only_the_zero_of_a_mask_wins) {
    ag_fn *smooth = ag_function(ctx, cosine, NULL), *flat = ag_function(ctx, flat_at_0, NULL);
    ag_scan_options once = {.carried = 1, .steps = 1};
    cr_expect(!isfinite(forward_slope_at_0(ag_checkpoint(smooth))));
    cr_expect(!isfinite(forward_slope_at_0(ag_scan(smooth, once))));
    cr_expect_eq(forward_slope_at_0(ag_checkpoint(flat)), 0);
    cr_expect_eq(forward_slope_at_0(ag_scan(flat, once)), 0);
}
