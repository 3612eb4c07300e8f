/* Unlike other calls in a plan, these take memory from the context's pool while they run. */
#include "control/solvers.h"

#include "backend/interpret/map.h"
#include "control/gmres.h"
#include "control/inner_plan.h"
#include "control/lanes.h"
#include "core/evaluate.h"

#define MOST_PRODUCTS 10000
#define RESTART 100

/* The payload of either call. */
typedef struct {
    ag_step owner; /* the op and the payload of the implicit function */
    ag_plan *plan; /* of the product, in a recording */
    ag_implicit_options options;
    bool weak[]; /* of each input */
} search;

static ag_fn *inner_of(const search *self) { return ((ag_fn *)self->owner.payload)->inner; }

static ag_step owner_of(const ag_frame *lane) {
    ag_step owner = ((search *)lane->payload)->owner;
    owner.ctx = lane->ctx;
    return owner;
}

bool ag_check_like_guess(const ag_step *step, const char *role, ag_type got, ag_type guess) {
    return ag_same_type(got, guess) ||
           ag_step_error(step, ag_mismatch(got, guess), AG_EMPTY,
                         "%s gives %s, but the guess is %s", role, ag_type_text(got).text,
                         ag_type_text(guess).text);
}

/* A user's solver gets copies, which it may overwrite or capture. */
static ag_tensor **tensors_of(const ag_frame *lane, bool copied) {
    ag_tensor **x = ag_list_with_room(lane->ctx, AG_EMPTY, lane->inputs);
    void *holder = ag_scratch(lane->ctx, 0);
    for (int k = 0; x && holder && k < lane->inputs; k++) {
        const ag_array *given = &lane->in[k];
        x[k] = ag_tensor_on(lane->ctx, given->type, given->stride, given->data, holder);
        if (x[k] && copied) x[k] = ag_dense_copy(x[k]);
        if (x[k]) x[k]->weak = ((search *)lane->payload)->weak[k];
    }
    return lane->ctx->status ? NULL : x;
}

static bool call_solver(const ag_frame *lane) {
    ag_step owner = owner_of(lane);
    size_t height = lane->ctx->height;
    ag_tensor **x = tensors_of(lane, true), *found;
    if (x &&
        ag_invoke_closed(&owner, "the solver", inner_of(lane->payload), (ag_list){x, lane->inputs},
                         &found) &&
        ag_check_like_guess(&owner, "the solver", found->type, lane->out->type))
        ag_copy_array(&found->array, lane->out);
    ag_unwind(lane->ctx, height, AG_EMPTY);
    return !lane->ctx->status;
}

typedef struct {
    const search *self;
    ag_list in; /* the vector comes first */
    ag_tensor *product;
} product_call;

/* Copies between a row-major array and doubles. */
static void convert(const ag_array *x, double *numbers, bool to_numbers) {
    ag_array wide = {
        .type = ag_retyped(x->type, AG_F64), .stride = x->stride, .data = (char *)numbers};
    ag_copy_array(to_numbers ? x : &wide, to_numbers ? &wide : x);
}

static bool multiply(const double *v, double *product, void *user) {
    const product_call *call = user;
    ag_ctx *ctx = call->product->ctx;
    size_t height = ctx->height;
    convert(&call->in.at[0]->array, (double *)v, false);
    ag_tensor *found;
    if (call->self->plan)
        ag_plan_run(call->self->plan, ctx, call->in.at, &call->product);
    else if (ag_invoke(inner_of(call->self), ctx, call->in, &found))
        ag_copy_array(&found->array, &call->product->array);
    convert(&call->product->array, product, true);
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static void solve(const ag_frame *lane, ag_gmres_problem *problem) {
    ag_ctx *ctx = lane->ctx;
    size_t n = (size_t)problem->n;
    double *b =
        ag_own(ctx, ag_block_new(ctx, sizeof *b * (2 * n + ag_gmres_doubles(problem)), NULL));
    ag_tensor **x = tensors_of(lane, false);
    if (x) x[0] = ag_tensor_new(ctx, lane->out->type);
    product_call call = {lane->payload, {x, lane->inputs}, ag_tensor_new(ctx, lane->out->type)};
    if (ctx->status) return;
    problem->user = &call;
    convert(lane->in, b, true);
    ag_gmres_outcome outcome = ag_gmres(problem, b, b + n, b + 2 * n);
    convert(lane->out, b + n, false);
    ag_step owner = owner_of(lane);
    if (!outcome.converged)
        ag_step_error(&owner, AG_ERROR_DERIVATIVE, AG_EMPTY,
                      "the linear solve did not converge: after %d products its residual is %.1e, "
                      "not %.1e; the Jacobian may be singular or need scaling, a longer restart or "
                      "the dense method",
                      outcome.products, outcome.residual, problem->tolerance);
}

static bool call_gmres(const ag_frame *lane) {
    ag_implicit_options options = ((search *)lane->payload)->options;
    int n = (int)ag_elements(lane->out->type);
    double tolerance = lane->out->dtype == AG_F32 ? 1e-5 : 1e-10;
    size_t height = lane->ctx->height;
    solve(lane, &(ag_gmres_problem){
                    n, (int)ag_min64(n, options.restart ? options.restart : RESTART),
                    options.max_products ? options.max_products : MOST_PRODUCTS,
                    options.tolerance > 0 ? options.tolerance : tolerance, multiply, NULL});
    ag_unwind(lane->ctx, height, AG_EMPTY);
    return !lane->ctx->status;
}

/* A recording runs a call at once if its inputs are constants, and must not see what that does. */
static bool run(const ag_frame *frame) {
    ag_level *recorder = frame->ctx->recorder;
    frame->ctx->recorder = NULL;
    bool done = ag_run_lanes(frame, frame->op->rule ? call_gmres : call_solver);
    frame->ctx->recorder = recorder;
    return done;
}

static void release_search(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((search *)block)->owner.payload);
    ag_release(ctx, ((search *)block)->plan);
}

static ag_tensor *dispatch(const ag_op *op, const ag_step *step, ag_plan *plan,
                           ag_implicit_options options) {
    ag_ctx *ctx = step->ctx;
    search *self =
        ag_own(ctx, ag_block_zeroed(ctx, sizeof *self + (size_t)step->in.count, release_search));
    if (!self) return NULL;
    *self =
        (search){{.op = step->op, .payload = ag_retain(step->payload)}, ag_retain(plan), options};
    for (int k = 0; k < step->in.count; k++) self->weak[k] = k && step->in.at[k]->weak;
    ag_tensor *first = step->in.at[0], *found;
    ag_dispatch(&(ag_step){op, ctx, step->in, &first->type, 1, AG_INTS(first->rank), self}, &found);
    return found;
}

#define SEARCH_OP(title, linear)                                                                   \
    {                                                                                              \
        .name = title, .rule = linear, .effects = !linear, .run = run,                             \
        .prepare = ag_prepare_lanes, .batch = ag_batch_leading                                     \
    }

ag_tensor *ag_run_solver(const ag_step *step) {
    static const ag_op op = SEARCH_OP("solver", false);
    return dispatch(&op, step, NULL, (ag_implicit_options){0});
}

ag_tensor *ag_run_gmres(const ag_step *step, ag_implicit_options options) {
    static const ag_op op = SEARCH_OP("gmres", true);
    ag_ctx *ctx = step->ctx;
    if (step->in.at[0]->count > INT32_MAX)
        ag_step_error(step, AG_ERROR_LIMIT, step->in,
                      "the unknowns are past the limit of 2^31 - 1");
    ag_plan *plan = NULL;
    if (ctx->recorder) {
        ag_tensor **x = ag_list_with_room(ctx, step->in, 0);
        for (int k = 0; x && k < step->in.count; k++)
            x[k] = ag_stand_in(ctx, x[k]->type, NULL, k && x[k]->weak);
        plan = ag_inner_plan(ctx, ((ag_fn *)step->payload)->inner, (ag_list){x, step->in.count});
    }
    return dispatch(&op, step, plan, options);
}
