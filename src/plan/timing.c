/* Timing a plan. Its steps run in their order, so that each finds the cache as in a real call. */
#include "plan/timing.h"

#include "core/level.h"

#include <string.h>

/* The first run faults the memory in. Short plans get more runs, until ENOUGH_SECONDS are spent. */
#define FEWEST_RUNS 3
#define MOST_RUNS 100
#define ENOUGH_SECONDS 0.05

static bool bind_tensors(ag_ctx *ctx, const ag_plan *plan, ag_list in, char *workspace) {
    char **data = ag_plan_bind(plan, workspace);
    for (int k = 0; k < plan->inputs; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        if (x->level)
            return ag_error(ctx, AG_ERROR_STATE, "print_plan", in,
                            "input %d is tracked, so the plan cannot be timed", k);
        data[k] = x->data;
    }
    for (int k = 0; k < plan->results; k++) {
        const ag_tensor *y = ag_tensor_new(ctx, plan->result[k]);
        if (!y) return false;
        data[plan->inputs + k] = y->data;
    }
    return true;
}

const double *ag_time_steps(ag_ctx *ctx, const ag_plan *plan, ag_list in) {
    double *shortest = ag_scratch(ctx, sizeof *shortest * (size_t)plan->steps);
    double *seconds = ag_scratch(ctx, sizeof *seconds * (size_t)plan->steps);
    char *workspace = ag_scratch(ctx, (size_t)plan->workspace_bytes);
    if (!shortest || !seconds || !workspace || !bind_tensors(ctx, plan, in, workspace)) return NULL;
    double spent = 0;
    for (int run = 0; run < FEWEST_RUNS || (run < MOST_RUNS && spent < ENOUGH_SECONDS); run++) {
        memset(seconds, 0, sizeof *seconds * (size_t)plan->steps);
        if (!ag_plan_time_steps(plan, ctx, workspace, seconds)) return NULL;
        for (int k = 0; k < plan->steps; k++) {
            if (run == 0 || seconds[k] < shortest[k]) shortest[k] = seconds[k];
            spent += seconds[k];
        }
    }
    return shortest;
}
