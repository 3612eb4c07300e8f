/* The failure of an ODE solve, as an op, so that a plan can report it too. */
#include "backend/c/call.h"
#include "control/ode/ode.h"

#include <math.h>

static const char *const causes[] = {
    [AG_ODE_STEPS_SHRANK] = "the steps have shrunk to nothing; the solution, or a derivative of "
                            "it, may be infinite or NaN there",
    [AG_ODE_OUT_OF_STEPS] = "it has tried `max_steps` steps; the equation may be stiff",
    [AG_ODE_SLIDES] = "the rate jumps, and drives the state back to the jump from both sides",
    [AG_ODE_TIED_SWITCHES] = "the rate jumps where two switches that move differently flip at once",
    [AG_ODE_HIDDEN_SWITCH] = "the rate or its slope has a jump that moves, and no switch shows "
                             "how; choose by ag_where on a comparison of tensors"};

static double number_at(const ag_array *x, int64_t k) {
    const char *at = x->data + ag_item_offset(x, x->rank, k) * ag_dtype_size(x->dtype);
    double number;
    ag_cast_kernel(x->dtype, AG_F64)(1, (char *[]){(char *)at, (char *)&number}, 0);
    return number;
}

static bool refuse(const ag_frame *frame, int64_t k) {
    const ag_step owner = {frame->op, frame->ctx, .payload = frame->payload};
    double reached = number_at(&frame->in[0], k), wanted = number_at(&frame->in[1], k);
    if (!isfinite(wanted))
        return ag_step_error(&owner, AG_ERROR_ARGUMENT, AG_EMPTY, "a time is not finite");
    ag_ode_failure failure = (ag_ode_failure)number_at(&frame->in[2], k);
    return ag_step_error(&owner, failure < AG_ODE_SLIDES ? AG_ERROR_LIMIT : AG_ERROR_DERIVATIVE,
                         AG_EMPTY, "stopped at t = %.9g, on the way to %.9g: %s", reached, wanted,
                         causes[failure]);
}

static bool run(const ag_frame *frame) {
    int64_t count = ag_elements(frame->out->type);
    for (int64_t k = 0; k < count; k++) {
        if (number_at(&frame->in[0], k) != number_at(&frame->in[1], k)) return refuse(frame, k);
        frame->out->data[k] = true;
    }
    return true;
}

static void write_c(ag_c_call *call) {
    ag_c_over_elements(call);
    ag_c_code(call, "if ($x0 != $x1) %s\n$y0 = true;", ag_c_fail(call->unit, AG_C_LOOP_UNFINISHED));
}

const ag_op ag_arrival_op = {.name = "ode",
                             .label = ag_label_of,
                             .effects = true,
                             .run = run,
                             .write_c = write_c,
                             .batch = ag_batch_leading};

ag_tensor *ag_check_arrival(const ag_ode_fn *ode, ag_tensor *reached, ag_tensor *wanted,
                            ag_tensor *failure) {
    ag_tensor *arrived = NULL;
    if (!reached || !wanted || !failure) return NULL;
    ag_type type = ag_retyped(failure->type, AG_BOOL);
    ag_dispatch(&(ag_step){&ag_arrival_op, reached->ctx, AG_LIST(reached, wanted, failure), &type,
                           1, AG_NO_ATTR, (void *)ode},
                &arrived);
    return arrived;
}
