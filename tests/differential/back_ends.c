/* Implements back_ends.h. Every back end has its inputs and results against guard pages. */
#include "back_ends.h"

#include "fences.h"
#include "support/exported.h"
#include "support/fuzz.h"

#include <math.h>

/* tcc's code is slow. */
#define MOST_EXPORTED_ELEMENTS 25000

const char *const back_end_names[BACK_ENDS] = {"the interpreter", "machine code",
                                               "machine code, fenced at the start",
                                               "machine code, fenced at the end", "exported C"};

static tensors fenced_slots(const tensors *like, bool at_end) {
    tensors slots = *like;
    for (int k = 0; k < slots.count; k++)
        slots.at[k] = fenced_copy(ag_copy(ag_full_like(like->at[k], NAN)), at_end, false);
    return slots;
}

/* A first call on other numbers shows a plan that freezes an input, or keeps a result. */
static void call_twice(ag_fn *plan, const tensors *in, const tensors *values, tensors *out) {
    for (int call = 0; call < 2; call++) {
        for (int k = 0; k < in->count; k++) {
            ag_tensor *x = values->at[k];
            ag_write(in->at[k], call                          ? x
                                : is_floating(ag_dtype_of(x)) ? ag_mul(x, 0.9)
                                                              : ag_zeros_like(x));
        }
        spoil_inner_memory(ag_context_of(in->at[0]));
        ag_call(plan, list_of(in), (ag_slots){out->at, out->count});
    }
}

static tensors run_plan(const trial *t, const tensors *like, fence_side side) {
    bound_trial plain = {t, t->arguments}, b = plain;
    for (int k = 0; k < b.arguments.count; k++)
        b.arguments.at[k] = fenced_copy(b.arguments.at[k], side != AT_START, t->captured[k]);
    tensors in = trial_inputs(&b), values = trial_inputs(&plain);
    tensors out = fenced_slots(like, side != AT_START);
    ag_fn *plan = ag_compile(trial_function(&b));
    if (getenv("AG_FUZZ_PLANS") && !side) ag_print_plan(stderr, plan, list_of(&in), AG_PLAN_TEXT);
    fence_inner_memory(side);
    call_twice(plan, &in, &values, &out);
    fence_inner_memory(UNFENCED);
    return out;
}

static tensors run_exported(const trial *t, const tensors *like, bool at_end) {
    bound_trial b = {t, t->arguments};
    tensors in = trial_inputs(&b), out = fenced_slots(like, at_end);
    for (int k = 0; k < in.count; k++) in.at[k] = fenced_copy(ag_copy(in.at[k]), at_end, false);
    exported_library library = exported_begin();
    int number = exported_add(&library, trial_function(&b), list_of(&in), (ag_export_options){0});
    if (number >= 0 && !exported_build(&library, BY_TCC)) ag_fail(t->p.ctx, "tcc has failed");
    if (!ag_status(t->p.ctx)) {
        exported_function f = exported_find(&library, number);
        ag_tensor *work = ag_full(t->p.ctx, AG_F64, AG_SHAPE((int64_t)(f.work_bytes + 7) / 8), NAN);
        tensors all = joined(list_of(&in), list_of(&out));
        void *array[sizeof all.at / sizeof *all.at];
        for (int k = 0; k < all.count; k++) array[k] = (void *)ag_data(all.at[k]);
        int status = f.call(array, (void *)ag_data(fenced_copy(ag_copy(work), at_end, false)));
        if (status) ag_fail(t->p.ctx, say("the status is %d", status).text);
    }
    exported_end(&library);
    return out;
}

tensors run_on(back_end which, const trial *t, const tensors *like) {
    if (which == EXPORTED_C)
        return ag_count(t->arguments.at[0]) <= MOST_EXPORTED_ELEMENTS
                   ? run_exported(t, like, t->seed % 2)
                   : (tensors){.count = 0};
    REQUIRE(!setenv("AG_BACKEND", which == INTERPRETER ? "interpreter" : "native", 1), "no memory");
    return run_plan(t, like,
                    which == INTERPRETER ? (fence_side)(t->seed % 3)
                                         : (fence_side)(which - MACHINE_CODE));
}
