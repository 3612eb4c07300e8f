/* Implicit functions. Where F(x, p) = 0, the tangent of x solves dF/dx u = -dF/dp dp, and the
 * gradient is that of -F under the cotangent that solves the transposed system. A solve by products
 * is an implicit function itself, of the equation M u - b, which gives every higher order. */
#include "batch/vmap.h"
#include "control/solvers.h"
#include "core/rerun.h"
#include "reverse/derived.h"

#include <math.h>

#define LARGEST_AUTO_DENSE 256

static void invoke_minus_x(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    /* A map of another type is left as it is, for the caller to refuse. */
    if (ag_invoke(f->inner, ctx, in, out) && ag_same_type(out[0]->type, in.at[0]->type))
        out[0] = ag_sub(out[0], in.at[0]);
}

/* (u, b, x, p) -> M u - b */
static void invoke_linear_residual(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    if (x) x[1] = x[0];
    if (x && ag_invoke(f->inner, ctx, (ag_list){x + 1, in.count - 1}, out))
        out[0] = ag_sub(out[0], in.at[1]);
}

/* (u, x, p) -> the last result of a derivative of F at (x, p), with the seed u */
static void invoke_product(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_tensor **x = ag_extended_list(ctx, in, 1), *found[2];
    if (x) x[in.count] = x[0];
    if (x && ag_invoke(f->inner, ctx, (ag_list){x + 1, in.count}, found))
        out[0] = found[f->inner->results - 1];
}

static const ag_fn_kind minus_x = {.name = "fixed_point", .invoke = invoke_minus_x};
static const ag_fn_kind linear_residual = {.name = "root", .invoke = invoke_linear_residual};
static const ag_fn_kind product = {.name = "root", .invoke = invoke_product};

static ag_fn *made_of(ag_ctx *ctx, const ag_fn_kind *kind, ag_fn *f) {
    return f ? ag_fn_new(ctx, kind, sizeof *f, 1, f, AG_NO_ATTR) : NULL;
}

/* A fixed number for each row, so that the units of the equations do not choose the pivots. */
static ag_tensor *row_sizes(ag_tensor *a) {
    ag_tensor *largest = ag_max(ag_abs(ag_stop_gradient(a)), AG_KEEP_AXES(1));
    return ag_where(ag_gt(largest, 0), largest, 1);
}

static ag_tensor *largest_entry(ag_tensor *x) { return ag_max(ag_abs(x), AG_ALL_AXES); }

/* One step of refinement makes LU accurate in the small entries too (Skeel, 1980). If that step is
 * not small, or if rounding the terms of a u could change u by all its size, the matrix is singular
 * but for rounding. It then gives NaN, as an exactly singular one does. */
static ag_tensor *solve_refined(ag_tensor *a, ag_tensor *b, double epsilon) {
    const double small = 0.01;
    ag_tensor *size = row_sizes(a);
    a = ag_div(a, size), b = ag_div(b, size);
    ag_tensor *u = ag_solve(a, b), *residual = ag_sub(b, ag_matmul(a, u));
    ag_tensor *terms = ag_matmul(ag_abs(ag_stop_gradient(a)), ag_abs(ag_stop_gradient(u)));
    ag_tensor *steps = ag_solve(a, ag_cat(AG_LIST(residual, ag_mul(small * epsilon, terms)), 1));
    ag_tensor *singular = ag_gt(largest_entry(steps), ag_mul(small, largest_entry(u)));
    return ag_mul(ag_add(u, ag_narrow(steps, 1, 0, 1)),
                  ag_where(singular, NAN, ag_ones_like(size)));
}

static ag_tensor *solve_dense(ag_ctx *ctx, ag_fn *matrix, ag_tensor **in, int inputs) {
    ag_tensor *b = in[0], *image;
    int64_t n = b->count, shape[AG_RANK_CAPACITY];
    if (n == 0) return b;
    ag_tensor *units = ag_reshaped(ag_eye(ctx, b->dtype, n), ag_batched_type(b->type, n, shape));
    ag_batch *batch = ag_batch_begin(ctx, n);
    in[0] = ag_batch_enter(batch, units);
    if (!ag_invoke(matrix, ctx, (ag_list){in, inputs}, &image)) return NULL;
    ag_tensor *columns =
        ag_reshaped(ag_batch_leave(batch, image), (ag_type){0, 2, (int64_t[]){n, n}});
    ag_tensor *right = ag_reshaped(b, (ag_type){0, 2, (int64_t[]){n, 1}});
    ag_tensor *u = solve_refined(ag_transpose(columns, 0, 1), right, ag_epsilon_of(b->dtype));
    return ag_reshaped(u, b->type);
}

static ag_fn *users_solver(const ag_implicit *self, bool transposed) {
    return self->base.held[transposed ? AG_TRANSPOSED_SOLVER : AG_LINEAR_SOLVER];
}

static ag_tensor *solve_by_products(const ag_step *step, ag_fn *matrix, bool transposed,
                                    ag_list in) {
    ag_ctx *ctx = step->ctx;
    const ag_implicit *self = step->payload;
    ag_implicit *linear = ag_fn_new(ctx, self->base.fn.kind, sizeof *linear, 1, matrix, AG_NO_ATTR);
    if (!linear) return NULL;
    linear->base.name = ag_retain(self->base.name);
    ag_fn **held = linear->base.held;
    held[AG_EQUATION] = ag_retain(made_of(ctx, &linear_residual, matrix));
    held[AG_LINEAR_SOLVER] = ag_retain(users_solver(self, transposed));
    held[AG_TRANSPOSED_SOLVER] = ag_retain(users_solver(self, !transposed));
    linear->options = self->options;
    linear->linear = true;
    linear->user_arguments = self->linear ? self->user_arguments : step->in.count;
    ag_tensor *u = NULL;
    ag_invoke_as_op(&linear->base.fn, ctx, in, &u);
    return u;
}

/* The arguments of F: the solution, then the inputs but for a guess. There is room for one tensor
 * before them, and for `more` after. */
typedef struct {
    const ag_step *step;
    ag_fn *residual;
    ag_tensor **at;
    int count;
    int shift; /* input k of the step is argument k + shift; 1 if there is no guess */
} arguments;

static arguments arguments_at(const ag_step *step, ag_tensor *solution) {
    const ag_implicit *self = step->payload;
    arguments a = {step, self->base.held[AG_EQUATION], NULL, step->in.count + self->linear,
                   self->linear};
    ag_tensor **list = ag_extended_list(step->ctx, AG_EMPTY, 2 * a.count + 1);
    if (!list || step->ctx->status) return a;
    a.at = list + 1;
    for (int k = 0; k < step->in.count; k++) a.at[k + a.shift] = step->in.at[k];
    a.at[0] = solution;
    return a;
}

/* Solves dF/dx u = -b, or the transposed system. */
static ag_tensor *solve(const arguments *a, ag_tensor *b, bool transposed) {
    ag_ctx *ctx = a->step->ctx;
    const ag_implicit *self = a->step->payload;
    ag_derivation d = {.wrt = AG_INTS(0), .seeded = transposed ? AG_INTS(0) : AG_NO_ATTR};
    ag_fn *matrix = made_of(ctx, &product, ag_derived(ctx, a->residual, &d));
    if (!matrix || !(a->at[-1] = ag_neg(b))) return NULL;
    ag_solve_method method = self->options.method;
    bool dense =
        method == AG_SOLVE_DENSE || (method == AG_SOLVE_AUTO && b->count <= LARGEST_AUTO_DENSE);
    if (dense && !users_solver(self, transposed))
        return solve_dense(ctx, matrix, a->at - 1, a->count + 1);
    return solve_by_products(a->step, matrix, transposed, (ag_list){a->at - 1, a->count + 1});
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_ctx *ctx = step->ctx;
    AG_TEMPORARY(ctx, int64_t, wrt, step->in.count);
    if (!wrt || !ag_dispatch(step, out)) return;
    arguments a = arguments_at(step, out[0]);
    int varied = 0;
    for (int k = !a.shift; a.at && k < step->in.count; k++)
        if (tangent[k]) wrt[varied] = k + a.shift, a.at[a.count + varied++] = tangent[k];
    if (!varied) return;
    ag_fn *jvp = ag_derived(ctx, a.residual, &(ag_derivation){.wrt = {wrt, varied}});
    ag_tensor *found[2];
    if (jvp && ag_invoke(jvp, ctx, (ag_list){a.at, a.count + varied}, found))
        out_tangent[0] = solve(&a, found[1], false);
}

/* The solver runs only once, so only the equation counts. It is taken at the first input. */
static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    arguments a = arguments_at(step, step->in.at[0]);
    ag_tensor *residual = NULL;
    (void)out;
    if (a.at) ag_invoke(a.residual, step->ctx, (ag_list){a.at, a.count}, &residual);
    return ag_digest(AG_LIST(residual));
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    ag_ctx *ctx = step->ctx;
    AG_TEMPORARY(ctx, int64_t, wrt, step->in.count);
    AG_TEMPORARY(ctx, ag_tensor *, found, step->in.count);
    if (!wrt || !found) return;
    arguments a = arguments_at(step, p->out[0]);
    int varied = 0;
    for (int k = !a.shift; a.at && k < step->in.count; k++)
        if (p->wanted[k]) wrt[varied++] = k + a.shift;
    if (!varied || !ag_check_rerun(p)) return;
    a.at[a.count] = solve(&a, p->cotangent[0], true);
    ag_fn *vjp =
        ag_derived(ctx, a.residual, &(ag_derivation){.wrt = {wrt, varied}, .seeded = AG_INTS(0)});
    if (!vjp || !ag_invoke(vjp, ctx, (ag_list){a.at, a.count + 1}, found)) return;
    for (int k = 0; k < varied; k++) gradient[wrt[k] - a.shift] = found[k];
}

static void expand(const ag_step *step, ag_tensor **out) {
    const ag_implicit *self = step->payload;
    if (self->linear) {
        out[0] = ag_run_linear_solve(step);
        return;
    }
    ag_tensor *guess = step->in.count ? step->in.at[0] : NULL, *residual;
    if (!guess || !ag_is_real_float(guess->dtype)) {
        ag_step_error(step, guess ? AG_ERROR_TYPE : AG_ERROR_ARGUMENT, step->in,
                      "the first input must be a guess, f32 or f64");
        return;
    }
    /* Only now can a tensor that F captures be seen to be tracked. A plan drops this evaluation. */
    const char *role = "the equation";
    if (ag_invoke_closed(step, role, self->base.held[AG_EQUATION], step->in, &residual) &&
        ag_check_like_guess(step, role, residual->type, guess->type))
        out[0] = ag_run_solver(step);
}

#define IMPLICIT(name)                                                                             \
    AG_HIGHER_ORDER_KIND(name, .iterates = true, .like_first_input = true, .expand = expand,       \
                         .push = push, .pull = pull, .reads = ag_reads_all, .digest = digest,      \
                         .batch = ag_batch_higher_order)

static ag_fn *implicit_new(const ag_fn_kind *kind, ag_fn *equation, ag_fn *residual, ag_fn *solver,
                           ag_implicit_options options) {
    ag_ctx *ctx = equation->ctx;
    if (!solver)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY, "the solver is NULL");
    if (equation->results != 1 || solver->results != 1)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY,
                        "the equation and the solver need one result each, not %d and %d",
                        equation->results, solver->results);
    if ((unsigned)options.method > AG_SOLVE_MATRIX_FREE || options.max_products < 0 ||
        options.restart < 0 || !(options.tolerance >= 0 && options.tolerance < 1))
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY,
                        "the method must be known, no count negative, and the tolerance in [0, 1)");
    if (!(options.max_residual >= 0))
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY,
                        "`max_residual` must be 0 or more, not %g", options.max_residual);
    if ((options.linear_solver && options.linear_solver->results != 1) ||
        (options.transposed_solver && options.transposed_solver->results != 1))
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY,
                        "a linear solver needs one result");
    ag_implicit *self = ag_fn_new(ctx, kind, sizeof *self, 1, solver, AG_NO_ATTR);
    if (!self) return NULL;
    self->base.held[AG_EQUATION] = ag_retain(residual);
    self->base.held[AG_LINEAR_SOLVER] = ag_retain(options.linear_solver);
    self->base.held[AG_TRANSPOSED_SOLVER] = ag_retain(options.transposed_solver);
    self->options = options;
    return ag_with_label(&self->base, options.name);
}

ag_fn *ag_root(ag_fn *residual, ag_fn *solver, ag_implicit_options options) {
    static const ag_higher_order_kind kind = IMPLICIT("root");
    return residual ? implicit_new(&kind.fn, residual, residual, solver, options) : NULL;
}

ag_fn *ag_fixed_point(ag_fn *map, ag_fn *solver, ag_implicit_options options) {
    static const ag_higher_order_kind kind = IMPLICIT("fixed_point");
    return map ? implicit_new(&kind.fn, map, made_of(map->ctx, &minus_x, map), solver, options)
               : NULL;
}
