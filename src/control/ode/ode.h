/* What the parts of ag_ode share.
 *
 * ode.c has the op, and runge_kutta.c what it expands into, which is a scan of while loops. No
 * transform ever sees those loops: where the state rests they take long steps, whatever its
 * derivatives do. Each derivative is instead the solution of a further equation, with steps that
 * suit it. Tangents join the state (ode.c), and cotangents run backwards (adjoint.c).
 * jumps.h says how both pass a jump of the rate. */
#ifndef AG_CONTROL_ODE_ODE_H
#define AG_CONTROL_ODE_ODE_H

#include "control/higher_order.h"

#include <ambigrad/ode.h>

/* The op's payload, and each function that is made of it. The inner function is the rate. That has
 * the op's inputs, but with one time in place of all, and a result for each state. */
typedef struct {
    ag_labelled_fn base;
    ag_ode_options options; /* without the name */
    /* For jumps.h, which also says what `base` holds: */
    int order;       /* of the derivative of the user's solution that this one gives */
    int others[2];   /* how many inputs follow the states, in each rate that is held */
    unsigned varied; /* the mask of those of the user's rate that are differentiated */
    bool may_jump;
} ag_ode_fn;

/* A function of `ctx` with all but the rate of `like`. It passes a NULL `rate` on. */
ag_fn *ag_ode_part(ag_ctx *ctx, const ag_fn_kind *kind, const ag_ode_fn *like, ag_fn *rate,
                   int64_t results, ag_ints ints);

/* The absolute tolerance for a state of this type, and the relative one. */
double ag_ode_atol(const ag_ode_fn *ode, ag_dtype dtype);
double ag_ode_rtol(const ag_ode_fn *ode, ag_dtype dtype);

/* A constant to divide tangents or cotangents by, so that the absolute tolerance suits them. */
ag_tensor *ag_ode_seed_scale(const ag_ode_fn *ode, ag_list seeds);

/* `x` times a real scalar, in the type of `x`. It passes NULL on. */
static inline ag_tensor *ag_scaled_by(ag_tensor *x, ag_tensor *factor) {
    return x ? ag_mul(x, ag_convert(factor, ag_real_dtype(x->dtype))) : NULL;
}

/* The solution in ops, as a function of the op's inputs. If `adjoint` lists parameters or states,
 * each step has the pullback of ag_with_adjoint_rule for these. `ctx` owns it. */
ag_fn *ag_runge_kutta(ag_ctx *ctx, const ag_ode_fn *ode, int inputs, ag_ints adjoint);

/* Takes the states in `x`, which are the rate's inputs, to the time `end`; tries one step first. */
bool ag_runge_kutta_to(ag_ctx *ctx, const ag_ode_fn *ode, ag_tensor **x, int count, ag_tensor *end);

/* How a state moves within a step from t to `end`: with s = (time - t) / length,
 *     y + s (c[0] + (1 - s) (c[1] + s (c[2] + (1 - s) c[3]))). */
enum { AG_CURVE_TERMS = 4 };
typedef struct {
    ag_tensor *end;    /* t itself, if the step was rejected */
    ag_tensor *length; /* never 0 */
    ag_tensor **term;  /* AG_CURVE_TERMS for each state */
} ag_step_curve;

/* The state at s on the curve with these terms. */
ag_tensor *ag_on_curve(ag_tensor *start, ag_tensor *const *term, ag_tensor *s);

/* The shortest step from t that is not lost in rounding. */
ag_tensor *ag_least_step(ag_tensor *t);

/* Gives the states `next`, which a step has computed from the rate's inputs `in` as constants, a
 * pullback to the states and to the inputs `wrt`. */
void ag_with_adjoint_rule(ag_ctx *ctx, const ag_ode_fn *ode, ag_ints wrt, ag_list in,
                          ag_step_curve curve, ag_tensor **next);

/* The op's `pull` by the adjoint equation, for any input but the times. */
void ag_pull_by_adjoint(const ag_pull *p, ag_tensor **gradient);

typedef enum {
    AG_ODE_STEPS_SHRANK,
    AG_ODE_OUT_OF_STEPS, /* 1, so that a bool tells the first two apart */
    AG_ODE_SLIDES,
    AG_ODE_TIED_SWITCHES,
    AG_ODE_HIDDEN_SWITCH
} ag_ode_failure;

/* The op by which a solve fails. Its inputs have one shape: the times reached, those wanted, and
 * the ag_ode_failure. It fails where the first two differ, and else gives bools that hold.
 */
extern const ag_op ag_arrival_op;
ag_tensor *ag_check_arrival(const ag_ode_fn *ode, ag_tensor *reached, ag_tensor *wanted,
                            ag_tensor *failure);

#endif
