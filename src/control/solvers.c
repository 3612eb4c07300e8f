/* Joins implicit functions to code that works on numbers: the user's solvers, the residual test and
 * the linear solve. Unlike other calls in a plan, these take memory from the context's pool while
 * they run. */
#include "control/solvers.h"

#include "backend/interpret/map.h"
#include "control/inner_plan.h"
#include "control/lanes.h"
#include "control/linear_system.h"
#include "control/root_test.h"
#include "core/evaluate.h"

#define MOST_PRODUCTS 10000
#define RESTART 100

/* The payload of either call. */
typedef struct {
    ag_step owner; /* the op and the payload of the implicit function */
    ag_plan *plan; /* of the repeated function, in a recording */
    bool weak[];   /* of each input */
} search;

/* What a call evaluates again and again, on other vectors in place of its first input. */
static ag_fn *repeated_function(const ag_implicit *self) {
    return self->linear ? self->base.fn.inner : self->base.held[AG_EQUATION];
}

bool ag_check_like_guess(const ag_step *step, const char *role, ag_type got, ag_type guess) {
    return ag_same_type(got, guess) ||
           ag_step_error(step, ag_mismatch(got, guess), AG_EMPTY,
                         "%s gives %s, but the guess is %s", role, ag_type_text(got).text,
                         ag_type_text(guess).text);
}

/* One lane of either call. */
typedef struct {
    ag_step owner; /* on plain tensors; the first input is the call's to overwrite */
    const ag_implicit *implicit;
    const ag_plan *plan;
    ag_tensor *result;
    double *first, *answer; /* the guess or the right side, and what the call finds */
} call;

/* Copies between a row-major array and doubles. */
static void convert(const ag_array *x, double *numbers, bool to_numbers) {
    ag_array wide = {
        .type = ag_retyped(x->type, AG_F64), .stride = x->stride, .data = (char *)numbers};
    ag_copy_array(to_numbers ? x : &wide, to_numbers ? &wide : x);
}

static bool evaluate_repeated(const double *x, double *y, void *user) {
    const call *c = user;
    ag_ctx *ctx = c->owner.ctx;
    size_t height = ctx->height;
    convert(&c->owner.in.at[0]->array, (double *)x, false);
    ag_tensor *found;
    if (c->plan)
        ag_plan_run(c->plan, ctx, c->owner.in.at, &c->result);
    else if (ag_invoke(repeated_function(c->implicit), ctx, c->owner.in, &found) &&
             ag_check_like_guess(&c->owner, "a later run of the equation", found->type,
                                 c->result->type))
        ag_copy_array(&found->array, &c->result->array);
    convert(&c->result->array, y, true);
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

/* Calls a user's solver on `first` and the last `others` inputs. It gets copies, which it may
 * overwrite or capture. */
static bool ask_user(const call *c, const char *role, ag_fn *solver, int others,
                     const double *first, double *answer) {
    ag_ctx *ctx = c->owner.ctx;
    ag_list in = c->owner.in;
    size_t height = ctx->height;
    convert(&in.at[0]->array, (double *)first, false);
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, 1 + others), *found;
    for (int k = 0; x && k <= others; k++) {
        ag_tensor *given = in.at[k ? in.count - 1 - others + k : 0];
        if ((x[k] = ag_dense_copy(given))) x[k]->weak = given->weak;
    }
    if (ag_invoke_closed(&c->owner, role, solver, (ag_list){x, 1 + others}, &found) &&
        ag_check_like_guess(&c->owner, role, found->type, c->result->type)) {
        ag_copy_array(&found->array, &c->result->array);
        convert(&c->result->array, answer, true);
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static bool ask_linear_solver(const double *b, double *u, void *user) {
    const call *c = user;
    return ask_user(c, "the linear solver", c->implicit->base.held[AG_LINEAR_SOLVER],
                    c->implicit->user_arguments, b, u);
}

static ag_vector_map vector_map(call *c, bool (*apply)(const double *, double *, void *)) {
    return (ag_vector_map){(int)c->result->count, ag_epsilon_of(c->result->dtype), apply, c};
}

static void find_root(call *c) {
    ag_ctx *ctx = c->owner.ctx;
    double tolerance = c->implicit->options.max_residual;
    if (tolerance == 0) tolerance = c->result->dtype == AG_F32 ? 1e-3 : 1e-4;
    if (!ask_user(c, "the solver", c->implicit->base.fn.inner, c->owner.in.count - 1, c->first,
                  c->answer) ||
        isinf(tolerance))
        return;
    ag_vector_map equation = vector_map(c, evaluate_repeated);
    ag_root_verdict verdict = ag_test_root(ctx, &equation, c->first, c->answer, tolerance);
    if (!verdict.accepted && !ctx->status)
        ag_step_error(&c->owner, AG_ERROR_EXTERNAL, AG_EMPTY,
                      "the solver's answer does not solve the equation: element %d is off by %.2g, "
                      "and the relative residual is %.1e, where `max_residual` allows %.1e",
                      verdict.equation, verdict.residual, verdict.relative, tolerance);
}

static void solve_linear(call *c) {
    ag_implicit_options options = c->implicit->options;
    bool by_user = c->implicit->base.held[AG_LINEAR_SOLVER];
    ag_vector_map inverse = vector_map(c, ask_linear_solver);
    double usual_tolerance = c->result->dtype == AG_F32 ? 1e-5 : 1e-10;
    ag_linear_system system = {
        .matrix = vector_map(c, evaluate_repeated),
        .inverse = by_user ? &inverse : NULL,
        .may_factorise = options.method == AG_SOLVE_AUTO,
        .restart = (int)ag_min64(inverse.n, options.restart ? options.restart : RESTART),
        .max_products = options.max_products ? options.max_products : MOST_PRODUCTS,
        .tolerance = options.tolerance > 0 ? options.tolerance : usual_tolerance};
    ag_linear_outcome outcome = ag_solve_linear_system(c->owner.ctx, &system, c->first, c->answer);
    if (!outcome.solved && !c->owner.ctx->status)
        ag_step_error(&c->owner, AG_ERROR_DERIVATIVE, AG_EMPTY,
                      "the linear solve did not converge: after %d products its residual is %.1e, "
                      "not %.1e; the Jacobian may be singular, or %s",
                      outcome.products, outcome.residual, system.tolerance,
                      by_user ? "the given linear solver may solve another system"
                              : "need a longer restart, another method or a `linear_solver`");
}

static bool run_lane(const ag_frame *lane) {
    ag_ctx *ctx = lane->ctx;
    const search *self = lane->payload;
    size_t height = ctx->height, n = (size_t)ag_elements(lane->out->type);
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, lane->inputs);
    double *numbers = ag_own(ctx, ag_block_new(ctx, 2 * n * sizeof(double), NULL));
    for (int k = 0; x && k < lane->inputs; k++) {
        const ag_array *given = &lane->in[k];
        x[k] = k ? ag_tensor_on(ctx, given->type, given->stride, given->data, numbers)
                 : ag_tensor_new(ctx, given->type);
        if (x[k]) x[k]->weak = self->weak[k];
    }
    ag_tensor *result = ag_tensor_new(ctx, lane->out->type);
    if (x && x[0] && numbers && result && !ctx->status) {
        call c = {self->owner, self->owner.payload, self->plan, result, numbers, numbers + n};
        c.owner.ctx = ctx;
        c.owner.in = (ag_list){x, lane->inputs};
        convert(lane->in, c.first, true);
        (c.implicit->linear ? solve_linear : find_root)(&c);
        if (!ctx->status) convert(lane->out, c.answer, false);
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static bool run(const ag_frame *frame) { return ag_run_lanes(frame, run_lane); }

static ag_child_plan child(const ag_frame *frame, int k) {
    const search *self = frame->payload;
    bool linear = ((ag_implicit *)self->owner.payload)->linear;
    return (ag_child_plan){linear ? "product" : "equation", k == 0 ? self->plan : NULL};
}

static void release_search(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((search *)block)->owner.payload);
    ag_release(ctx, ((search *)block)->plan);
}

static ag_plan *plan_repeated(const ag_step *step) {
    ag_tensor **x = ag_extended_list(step->ctx, step->in, 0);
    for (int k = 0; x && k < step->in.count; k++)
        x[k] = ag_stand_in(step->ctx, x[k]->type, NULL, k && x[k]->weak);
    if (step->ctx->status) return NULL;
    return ag_inner_plan(step->ctx, repeated_function(step->payload), (ag_list){x, step->in.count});
}

static ag_tensor *dispatch(const ag_op *op, const ag_step *step) {
    ag_ctx *ctx = step->ctx;
    ag_tensor *first = step->in.at[0], *found;
    if (first->count > INT32_MAX)
        ag_step_error(step, AG_ERROR_LIMIT, step->in,
                      "the unknowns are past the limit of 2^31 - 1");
    ag_plan *plan = ag_runs_eagerly(ctx) ? NULL : plan_repeated(step);
    search *self =
        ag_own(ctx, ag_block_zeroed(ctx, sizeof *self + (size_t)step->in.count, release_search));
    if (!self) return NULL;
    *self = (search){{.op = step->op, .payload = ag_retain(step->payload)}, ag_retain(plan)};
    for (int k = 0; k < step->in.count; k++) self->weak[k] = k && step->in.at[k]->weak;
    ag_dispatch(&(ag_step){op, ctx, step->in, &first->type, 1, AG_INTS(first->rank), self}, &found);
    return found;
}

#define SEARCH_OP(title, kept)                                                                     \
    {                                                                                              \
        .name = title, .effects = kept, .impure = true, .run = run, .child = child,                \
        .prepare = ag_prepare_lanes, .batch = ag_batch_leading                                     \
    }

ag_tensor *ag_run_solver(const ag_step *step) {
    static const ag_op op = SEARCH_OP("solver", true);
    return dispatch(&op, step);
}

ag_tensor *ag_run_linear_solve(const ag_step *step) {
    static const ag_op op = SEARCH_OP("linear_solve", false);
    return dispatch(&op, step);
}
