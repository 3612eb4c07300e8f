/* The time to record and plan an unrolled loop, and its gradient, at growing lengths. */
#include "support/timing.h"

#include <ambigrad/ambigrad.h>

enum { OPS_PER_STEP = 4 };

static ag_tensor *unrolled(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *y = ag_at(x, 0);
    for (int64_t k = 0, steps = ag_size(x, 0); k < steps; k++)
        y = ag_add(ag_sin(y), ag_mul(ag_at(x, k), y));
    return ag_sum(y, AG_ALL_AXES);
}

typedef struct {
    ag_fn *f;
    ag_tensor *x;
} call;

static bool run(void *user) { return ag_eval(((call *)user)->f, AG_LIST(((call *)user)->x)); }

int main(void) {
    for (int ops = 10000; ops <= 1000000; ops *= 10)
        for (int gradient = 0; gradient < 2; gradient++) {
            ag_ctx *ctx = ag_ctx_new(NULL);
            ag_fn *f = ag_function(ctx, unrolled, NULL);
            call c = {ag_compile(gradient ? ag_grad(f, AG_WRT(0)) : f),
                      ag_full(ctx, AG_F64, AG_SHAPE(ops / OPS_PER_STEP, 4), 0.1)};
            timing time = measure(run, &c, 0.01);
            const char *mode = gradient ? "grad" : "value";
            ag_code failed = ag_status(ctx);
            if (failed)
                fprintf(stderr, "planning: %s\n", ag_message(ctx));
            else
                printf("{\"row\": \"planning/%s/%d\", \"peer\": \"ambigrad\", \"mode\": \"%s\", "
                       "\"ops\": %d, \"seconds\": %.3g}\n",
                       mode, ops, mode, ops, time.first_call - time.seconds);
            ag_ctx_free(ctx);
            if (failed) return 1;
        }
    return 0;
}
