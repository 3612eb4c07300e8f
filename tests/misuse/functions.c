/* Functions whose bodies and callbacks misbehave, under every transform. */
#include "session.h"

#include <math.h>

/* Another function each time that it runs, which captures whatever it finds and may act as the
 * session does. */
static ag_tensor *body(ag_list in, void *user) {
    session *s = user;
    ag_tensor *x = in.at[chance(s, 0.2)];
    if (s->depth > 3 || !chance(s, 0.7)) return (ag_mul)(in.at[0], in.at[0]);
    int start = ++s->now, foreign = in.count && ag_context_of(in.at[0]) != s->ctx;
    s->depth++, s->foreign_depth += foreign;
    keep(s, x);
    while (chance(s, 0.3)) act(s);
    ag_tensor *y = chance(s, 0.1) ? tensor(s) : any_op(s, x);
    if (chance(s, 0.03)) y = ag_fail(ag_context_of(x), "the body gave up");
    forget_since(s, start);
    s->depth--, s->foreign_depth -= foreign;
    return y;
}

static ag_tensor *scalar_body(ag_list in, void *user) {
    return ag_sum(body(in, user), AG_ALL_AXES);
}

static void two_bodies(ag_list in, ag_tensor **out, void *user) {
    for (int k = 0; k < 2; k++) out[k] = body(in, user);
}

/* Each fills 4 numbers, or fails. */
static int c_value(const double *x, double *y, void *user) {
    for (int k = 0; k < 4; k++) y[k] = x[k];
    return chance(user, 0.1);
}
static int c_product(const double *x, const double *v, double *y, void *user) {
    return (void)x, c_value(v, y, user);
}
static int c_hvp(const double *x, const double *w, const double *v, double *y, void *user) {
    return (void)w, c_product(x, v, y, user);
}
static double c_slope(double x, double value) { return (void)x, value; }

AG_BODY(branching, y[0] = x[0]; if (chance(user, 0.3)) y[1] = ag_mul(x[1], x[3]);)
AG_KERNEL(product, y[0] = ag_mul(x[0], x[1]);)

/* It branches on its input, and at times reads a value or gives up. */
static void traced_ag_traced(const ag_traced *x, ag_traced *y, void *user) {
    y[0] = ag_gt(x[0], 0.5) ? ag_sin(x[1]) : ag_mul(x[2], x[3]);
    if (chance(user, 0.2)) y[3] = ag_add(x[0], ag_item(x[1]));
    if (chance(user, 0.05)) ag_fail_body("the body gave up");
}

static ag_fn *traced_leaf(session *s) {
    ag_traced_body code = {chance(s, 0.2) ? NULL : "traced",
                           chance(s, 0.05) ? NULL : traced_ag_traced};
    ag_fn *f = ag_traced_function(s->ctx, code, chance(s, 0.05) ? -1 : 4, AG_SHAPE(4), (void *)s);
    return chance(s, 0.1) ? ag_set_user_size(chance(s, 0.5) ? f : pick(s, FUNCTIONS), 0) : f;
}

static ag_tensor *rate(ag_list in, void *user) {
    return chance(user, 0.1) ? body(in, user) : ag_neg(in.at[0]);
}

static ag_tensor *over_times(ag_list in, void *solve) {
    ag_tensor *times = ag_reshape(in.at[in.count > 1], AG_SHAPE(-1));
    return ag_eval(solve, AG_LIST(in.at[0], times));
}

static ag_fn *ode(session *s) {
    ag_ode_options options = {NULL, chance(s, 0.2) ? real(s) : 0.1, chance(s, 0.2) ? real(s) : 0.1,
                              chance(s, 0.2) ? real(s) : 0,
                              chance(s, 0.05) ? -1 : between(s, 1, 4)};
    ag_fn *solve =
        ag_ode(chance(s, 0.2) ? pick(s, FUNCTIONS) : ag_function(s->ctx, rate, s), options);
    return !solve || chance(s, 0.3) ? solve : ag_function(s->ctx, over_times, (void *)solve);
}

static ag_fn *new_leaf(session *s) {
    ag_ctx *ctx = s->ctx;
    switch (between(s, 0, 13)) {
    case 12: return traced_leaf(s);
    case 13: return ode(s);
    case 1: return ag_function_n(ctx, two_bodies, chance(s, 0.1) ? between(s, -1, 0) : 2, s);
    case 2:
        return ag_custom_unary(ctx, (ag_unary_callbacks){NULL, exp, chance(s, 0.1) ? NULL : c_slope,
                                                         chance(s, 0.3) ? NULL : c_slope});
    case 3:
        return ag_extern(ctx,
                         (ag_extern_callbacks){"c", chance(s, 0.1) ? -1 : 4, AG_SHAPE(4), c_value,
                                               chance(s, 0.3) ? NULL : c_product,
                                               chance(s, 0.3) ? NULL : c_product,
                                               .hvp = chance(s, 0.3) ? NULL : c_hvp, .user = s});
    case 4: return ag_scalar_function(ctx, AG_BODIES(branching), 4, AG_SHAPE(2, 2), s);
    case 5: return ag_map(ctx, AG_MAPPED(product), chance(s, 0.1) ? 0 : 2, between(s, 1, 2));
    case 6: return ag_function(ctx, chance(s, 0.1) ? NULL : body, s);
    case 7:
    case 8: return ag_function(ctx, scalar_body, s);
    default: return ag_function(ctx, body, s);
    }
}

static ag_fn *operand(session *s) { return chance(s, 0.3) ? pick(s, FUNCTIONS) : new_leaf(s); }

static ag_ints wrt(session *s) {
    static const int64_t first[] = {0, 1};
    return chance(s, 0.05) ? ints(s, -1, 2) : (ag_ints){first, 1 + chance(s, 0.15)};
}

/* Small, since each is a number of steps, products or vectors. */
static int count(session *s) { return chance(s, 0.05) ? -1 : between(s, 0, 3); }

static ag_tensor *is_below_four(ag_list in, void *user) {
    return (void)user, ag_lt(ag_sum(in.at[0], AG_ALL_AXES), 4);
}

static ag_tensor *with_predicate(ag_list in, void *branch) {
    return ag_eval(branch, AG_LIST(is_below_four(in, NULL), in.at[0], in.at[0]));
}

static ag_fn *higher_order_op(session *s, ag_fn *f) {
    switch (between(s, 0, 6)) {
    case 5: {
        ag_fn *branch = ag_cond(f, chance(s, 0.5) ? f : operand(s));
        return !branch || chance(s, 0.3) ? branch
                                         : ag_function(s->ctx, with_predicate, (void *)branch);
    }
    case 6:
        return ag_while(chance(s, 0.3) ? operand(s) : ag_function(s->ctx, is_below_four, NULL), f,
                        count(s));
    case 0: return ag_checkpoint(f);
    case 1:
        return ag_custom(f, wrt(s),
                         (ag_rules){"rule", chance(s, 0.4) ? NULL : operand(s),
                                    chance(s, 0.4) ? NULL : operand(s)});
    case 2: return ag_sum_over_ranks(f, chance(s, 0.5) ? wrt(s) : ints(s, 0, 1));
    case 3: {
        ag_implicit_options options = {NULL,
                                       (ag_solve_method)between(s, 0, 3),
                                       chance(s, 0.1) ? real(s) : 0,
                                       between(s, 1, 5),
                                       count(s),
                                       chance(s, 0.5) ? INFINITY : real(s),
                                       chance(s, 0.2) ? operand(s) : NULL,
                                       chance(s, 0.2) ? operand(s) : NULL};
        return (chance(s, 0.5) ? ag_root : ag_fixed_point)(f, operand(s), options);
    }
    default:
        return ag_scan(f, (ag_scan_options){chance(s, 0.3) ? count(s) : 1, chance(s, 0.3), count(s),
                                            integer(s)});
    }
}

/* These call `f` at once. */
static ag_fn *at_a_point(session *s, ag_fn *f) {
    ag_tensor *in[] = {tensor(s), tensor(s)}, *out[2] = {0};
    ag_list like = {in, between(s, 1, 2)};
    if (chance(s, 0.4)) {
        ag_linear linear = ag_linearize(f, wrt(s), like, (ag_slots){out, 1 + chance(s, 0.1)});
        /* Those of the stranger's context would outlive the session's marks. */
        return ag_context_of(in[0]) != s->ctx ? NULL : chance(s, 0.5) ? linear.jvp : linear.vjp;
    }
    ag_sparse_options options = {(ag_triangle)between(s, 0, 3), (ag_mode)between(s, 0, 2),
                                 chance(s, 0.5)};
    return (chance(s, 0.5) ? ag_sparse_jacobian : ag_sparse_hessian)(f, wrt(s), like, options);
}

static ag_fn *transformed(session *s, ag_fn *f) {
    static ag_fn *(*const plain[])(ag_fn *, ag_ints) = {
        ag_jvp,     ag_vjp,          ag_grad,      ag_value_and_grad,   ag_hvp,
        ag_hessian, ag_gauss_newton, ag_laplacian, ag_hessian_diagonal, ag_per_example_grad};
    switch (between(s, 0, 15)) {
    case 0: return f;
    case 15: return ag_taylor(f, wrt(s), chance(s, 0.05) ? AG_MAX_TAYLOR_ORDER + 1 : count(s));
    case 1: return ag_jacobian(f, wrt(s), (ag_mode)between(s, 0, 3));
    case 2: return ag_vmap(f, chance(s, 0.3) ? ints(s, -1, 1) : AG_INTS(0));
    case 3: return chance(s, 0.5) ? ag_lagrangian(f) : ag_gauss_newton_with(f, operand(s), wrt(s));
    case 4: return at_a_point(s, f);
    case 5:
    case 6: return ag_compile(f);
    case 7:
    case 8:
    case 9: return higher_order_op(s, f);
    default: return ONE_OF(s, plain)(f, wrt(s));
    }
}

ag_fn *any_function(session *s) {
    ag_fn *f = transformed(s, operand(s));
    while (f && chance(s, 0.4)) f = transformed(s, f);
    return f;
}

void make_function(session *s) { put(s, FUNCTIONS, any_function(s)); }
