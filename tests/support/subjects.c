#include "subjects.h"

#include "bodies.h"

#include <ambigrad/scalar.h>

#include <math.h>

enum { N = SUBJECT_SIZE };

ag_tensor *subject_point(ag_ctx *ctx) { return ag_linspace(ctx, AG_F64, 0.2, 1.1, N); }

BODY(exponential, ag_exp(in.at[0]))
BODY(times_result, ag_mul(in.at[1], in.at[2]))
BODY(given_twice, ag_eval(user, AG_LIST(in.at[0], in.at[0])))

static ag_fn *custom_jvp(ag_ctx *ctx) {
    return ag_custom(FN(exponential), AG_WRT(0), (ag_rules){"growth", .jvp = FN(times_result)});
}

static ag_fn *custom_vjp(ag_ctx *ctx) {
    return ag_custom(FN(exponential), AG_WRT(0), (ag_rules){"growth", .vjp = FN(times_result)});
}

static double same_value(double x, double value) { return (void)x, value; }

static ag_fn *custom_unary(ag_ctx *ctx) {
    return ag_custom_unary(ctx, (ag_unary_callbacks){"growth", exp, same_value, same_value});
}

static ag_fn *checkpoint(ag_ctx *ctx) { return ag_checkpoint(FN(exponential)); }

static void grow(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[0], ag_cos(in.at[1]));
    out[1] = ag_sum(ag_sin(out[0]), AG_ALL_AXES);
}

static ag_fn *scan_of(ag_ctx *ctx, ag_scan_options options) {
    return ag_function(ctx, given_twice, ag_scan(ag_function_n(ctx, grow, 2, NULL), options));
}

static ag_tensor *is_small(ag_list in, void *user) {
    (void)user;
    return ag_lt(ag_sum(ag_square(in.at[0]), AG_ALL_AXES), 100);
}

static ag_tensor *enlarged(ag_list in, void *user) {
    (void)user;
    return ag_add(ag_mul(2, in.at[0]), ag_add(2, ag_sin(in.at[1])));
}

static ag_fn *while_loop(ag_ctx *ctx) {
    return ag_function(ctx, given_twice, ag_while(FN(is_small), FN(enlarged), 2000));
}

static ag_tensor *on_its_size(ag_list in, void *user) {
    return ag_eval(user, AG_LIST(is_small(in, NULL), in.at[0], in.at[0]));
}

static ag_fn *branch(ag_ctx *ctx) {
    return ag_function(ctx, on_its_size, ag_cond(FN(enlarged), FN(exponential)));
}

static ag_fn *scan_with_parameters(ag_ctx *ctx) {
    return scan_of(ctx, (ag_scan_options){1, .steps = N, .segment = 3});
}

static ag_fn *scan_over_slices(ag_ctx *ctx) {
    return scan_of(ctx, (ag_scan_options){1, .scanned = 1});
}

static int exp_hvp(const double *x, const double *w, const double *v, double *out, void *user) {
    for (int i = 0; i < N; i++) out[i] = exp(x[i]) * (w ? w[i] : 1) * (v ? v[i] : 1);
    return user != NULL;
}

static int exp_product(const double *x, const double *v, double *out, void *user) {
    return exp_hvp(x, v, NULL, out, user);
}

static int exp_value(const double *x, double *out, void *user) {
    return exp_product(x, NULL, out, user);
}

static int exp_jacobian(const double *x, double *rows, void *user) {
    for (int k = 0; k < N * N; k++) rows[k] = k % (N + 1) ? 0 : exp(x[k / N]);
    return user != NULL;
}

static ag_fn *extern_products(ag_ctx *ctx) {
    return ag_extern(ctx, (ag_extern_callbacks){"growth", N, AG_SHAPE(N), exp_value, exp_product,
                                                exp_product, .hvp = exp_hvp});
}

static ag_fn *extern_jacobian(ag_ctx *ctx) {
    return ag_extern(ctx, (ag_extern_callbacks){"growth", N, AG_SHAPE(N), exp_value,
                                                .jacobian = exp_jacobian, .hvp = exp_hvp});
}

BODY(log_minus, ag_sub(ag_log(in.at[0]), in.at[1]))
BODY(halfway, ag_mul(ag_add(in.at[0], ag_exp(in.at[1])), 0.5))
BODY(exp_of_second, ag_exp(in.at[1]))

static ag_fn *root_by(ag_ctx *ctx, ag_solve_method method) {
    ag_implicit_options options = {"growth", .method = method};
    return ag_function(ctx, given_twice, ag_root(FN(log_minus), FN(exp_of_second), options));
}

static ag_fn *dense_root(ag_ctx *ctx) { return root_by(ctx, AG_SOLVE_DENSE); }
static ag_fn *matrix_free_root(ag_ctx *ctx) { return root_by(ctx, AG_SOLVE_MATRIX_FREE); }

static ag_fn *fixed_point(ag_ctx *ctx) {
    ag_fn *f = ag_fixed_point(FN(halfway), FN(exp_of_second), (ag_implicit_options){0});
    return ag_function(ctx, given_twice, f);
}

AG_BODY(neighbours, for (int i = 0; i < N; i++) y[i] = ag_mul(x[i], x[(i + 1) % N]);)
AG_KERNEL(damped, y[0] = ag_mul(x[0], ag_cos(x[0]));)

static ag_fn *scalar_function(ag_ctx *ctx) {
    return ag_scalar_function(ctx, AG_BODIES(neighbours), N, AG_SHAPE(N), NULL);
}

static ag_fn *traced_function(ag_ctx *ctx) {
    return ag_traced_function(ctx, AG_TRACED(neighbours), N, AG_SHAPE(N), NULL);
}

/* With this many inputs and results, reverse mode keeps the recording of its one run. */
enum { WIDE = 3 * N };
AG_BODY(many_neighbours, for (int i = 0; i < WIDE; i++) y[i] = ag_mul(x[i], x[(i + 1) % WIDE]);)
BODY(thrice, ag_narrow(ag_eval(user, AG_LIST(in.at[0], in.at[0], in.at[0])), 0, 0, N))

static ag_fn *wide_scalar_function(ag_ctx *ctx) {
    return ag_function(
        ctx, thrice,
        ag_scalar_function(ctx, AG_BODIES(many_neighbours), WIDE, AG_SHAPE(WIDE), NULL));
}

BODY(last_result, ag_eval(user, in))

static int typed_exp(const void *const *in, void *const *out, double *rows, void *user) {
    *(bool *)out[0] = true;
    return exp_value(in[0], out[1], user) || exp_jacobian(in[0], rows, user);
}

static int typed_exp_hvp(const void *const *in, const void *const *w, const void *const *v,
                         void *const *product, void *user) {
    return exp_hvp(in[0], w[1], v[0], product[0], user);
}

static ag_fn *extern_typed(ag_ctx *ctx) {
    ag_typed_callbacks code = {AG_TYPES({AG_F64, AG_SHAPE(N)}),
                               AG_TYPES({AG_BOOL, AG_SCALAR}, {AG_F64, AG_SHAPE(N)}),
                               .value_and_jacobian = typed_exp, .hvp = typed_exp_hvp};
    return ag_function(ctx, last_result, ag_extern(ctx, (ag_extern_callbacks){.typed = code}));
}

BODY(in_a_formula, AG_MATH(in.at[0] * sum(stack((in.at[0][1], 2), 0), keep(0)), in.at[0]))
static ag_fn *formula(ag_ctx *ctx) { return FN(in_a_formula); }

static ag_fn *mapped_kernel(ag_ctx *ctx) { return ag_map(ctx, AG_MAPPED(damped), 1, 1); }

/* y' = p t, which the solver gets exactly. */
BODY(ramp, ag_mul(in.at[1], in.at[2]))
BODY(ramped, ag_at(ag_eval(user, AG_LIST(ag_sin(in.at[0]),
                                         ag_arange(ag_context_of(in.at[0]), AG_F64, 0, 2, 1),
                                         ag_square(in.at[0]))),
                   1))

static ag_fn *ode(ag_ctx *ctx) {
    return ag_function(ctx, ramped, ag_ode(FN(ramp), (ag_ode_options){0}));
}

static ag_tensor *flat(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(N)); }

static ag_tensor *factorised(ag_list in, void *user) {
    (void)user;
    ag_tensor *m = ag_reshape(in.at[0], AG_SHAPE(2, 2));
    ag_tensor *a = ag_add(ag_matmul(m, ag_transpose(m, 0, 1)), ag_diag_embed(ag_diagonal(m)));
    ag_tensor *solved = ag_solve_triangular(ag_cholesky(a), ag_solve(a, m), true);
    return flat(ag_mul(solved, ag_logdet(a)));
}

static ag_tensor *decomposed(ag_list in, void *user) {
    (void)user;
    ag_tensor *m = ag_reshape(in.at[0], AG_SHAPE(2, 2)), *r, *s;
    ag_qr(ag_add(m, ag_eye(ag_context_of(m), AG_F64, 2)), NULL, &r);
    ag_svd(ag_expm(r), NULL, &s, NULL);
    return flat(ag_mul(ag_logm(ag_einsum("ij,kj->ik", AG_LIST(r, r))), s));
}

static ag_tensor *attended(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_reshape(ag_irfft(ag_fft(in.at[0], 0), 0, 8), AG_SHAPE(8, 1));
    return flat(ag_narrow(ag_attention(x, x, x, true), 0, N, N));
}

static ag_tensor *windowed(ag_list in, void *user) {
    (void)user;
    ag_tensor *image = ag_reshape(in.at[0], AG_SHAPE(1, 1, 2, 2));
    ag_tensor *wide = ag_conv_transpose2d(image, image, (ag_conv_options){0});
    ag_pool_options pool = {.kernel = {2, 2}, .stride = {1, 1}};
    ag_tensor *pooled = ag_mul(ag_max_pool2d(wide, pool), ag_avg_pool2d(wide, pool));
    return flat(ag_add(ag_conv2d(wide, image, (ag_conv_options){0}), pooled));
}

static ag_tensor *indexed(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *index = ag_arange(ag_context_of(x), AG_I64, N - 1, -1, -1);
    ag_tensor *scattered = ag_scatter_add(x, index, ag_square(ag_gather(x, index, 0)), 0);
    ag_tensor *shifted = ag_narrow(ag_pad(ag_cumsum(x, 0), 0, 1, 0), 0, 0, N);
    return ag_index_add(scattered, index, ag_mul(shifted, ag_roll(x, 1, 0)), 0);
}

static ag_tensor *reduced(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *turned = ag_exp(ag_complex(x, x));
    return ag_stack(AG_LIST(ag_prod(x, AG_ALL_AXES), ag_std(x, AG_ALL_AXES, 1),
                            ag_logsumexp(ag_layer_norm(x, 0.1), AG_ALL_AXES),
                            ag_imag(ag_sum(turned, AG_ALL_AXES))),
                    0);
}

BODY(in_order, ag_mul(ag_cumprod(ag_sort(in.at[0], 0, true), 0), ag_gammainc(2, in.at[0])))

static ag_fn *order_and_special(ag_ctx *ctx) { return FN(in_order); }
static ag_fn *linear_algebra(ag_ctx *ctx) { return FN(factorised); }
static ag_fn *decompositions(ag_ctx *ctx) { return FN(decomposed); }
static ag_fn *fourier_and_attention(ag_ctx *ctx) { return FN(attended); }
static ag_fn *windows(ag_ctx *ctx) { return FN(windowed); }
static ag_fn *indexing(ag_ctx *ctx) { return FN(indexed); }
static ag_fn *reductions(ag_ctx *ctx) { return FN(reduced); }

#define NAMED(name)                                                                                \
    { #name, name }

const subject subjects[] = {NAMED(custom_jvp),
                            NAMED(custom_vjp),
                            NAMED(custom_unary),
                            NAMED(checkpoint),
                            NAMED(scan_with_parameters),
                            NAMED(scan_over_slices),
                            NAMED(while_loop),
                            NAMED(branch),
                            NAMED(extern_products),
                            NAMED(extern_jacobian),
                            NAMED(dense_root),
                            NAMED(matrix_free_root),
                            NAMED(fixed_point),
                            NAMED(ode),
                            NAMED(scalar_function),
                            NAMED(traced_function),
                            NAMED(wide_scalar_function),
                            NAMED(extern_typed),
                            NAMED(formula),
                            NAMED(mapped_kernel),
                            NAMED(linear_algebra),
                            NAMED(decompositions),
                            NAMED(fourier_and_attention),
                            NAMED(order_and_special),
                            NAMED(windows),
                            NAMED(indexing),
                            NAMED(reductions)};
const int subject_count = sizeof subjects / sizeof *subjects;
