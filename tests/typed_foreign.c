/* Foreign code on arrays of every element type, against the same function in ops. */
#include "support/fixture.h"
#include "support/nestings.h"

#include <complex.h>

SUITE_WITH_CONTEXT(typed_foreign);

/* (x: f32[2], k: i64, z: c128, on: bool[2]) -> (on ? k x² : 0, k + 1, z x[0], x > 0) */
typedef struct {
    const float *x;
    int64_t k;
    double complex z;
    double factor[2]; /* on ? k : 0 */
} arguments;

static arguments unpack(const void *const *in) {
    int64_t k = *(const int64_t *)in[1];
    const bool *on = in[3];
    return (arguments){
        in[0], k, *(const double complex *)in[2], {on[0] * (double)k, on[1] * (double)k}};
}

static int value(const void *const *in, void *const *out, void *user) {
    (void)user;
    arguments a = unpack(in);
    for (int i = 0; i < 2; i++) {
        ((double *)out[0])[i] = a.factor[i] * a.x[i] * a.x[i];
        ((bool *)out[3])[i] = a.x[i] > 0;
    }
    *(int64_t *)out[1] = a.k + 1;
    *(float complex *)out[2] = (float complex)(a.z * a.x[0]);
    return a.k < 0;
}

static int jvp(const void *const *in, const void *const *v, void *const *product, void *user) {
    (void)user;
    arguments a = unpack(in);
    const float *dx = v[0];
    for (int i = 0; i < 2; i++) ((double *)product[0])[i] = 2 * a.factor[i] * a.x[i] * dx[i];
    *(float complex *)product[2] =
        (float complex)(a.z * dx[0] + *(const double complex *)v[2] * a.x[0]);
    return v[1] || v[3] || product[1] || product[3];
}

/* The gradient of w'y is linear in x and z, so at (x, z) = v it is also the Hessian times v. */
static int gradient_at(arguments a, const void *const *w, void *const *product) {
    const double *by_squares = w[0];
    double complex by_product = *(const float complex *)w[2];
    float *by_x = product[0];
    for (int i = 0; i < 2; i++) by_x[i] = (float)(2 * a.factor[i] * a.x[i] * by_squares[i]);
    by_x[0] += (float)creal(conj(a.z) * by_product);
    *(double complex *)product[2] = by_product * a.x[0];
    return 0;
}

static int vjp(const void *const *in, const void *const *w, void *const *product, void *user) {
    (void)user;
    return gradient_at(unpack(in), w, product);
}

static int hvp(const void *const *in, const void *const *w, const void *const *v,
               void *const *product, void *user) {
    (void)user;
    return gradient_at(unpack((const void *[]){v[0], in[1], v[2], in[3]}), w, product);
}

static int value_and_jacobian(const void *const *in, void *const *out, double *rows, void *user) {
    arguments a = unpack(in);
    const double jacobian[4][4] = {{2 * a.factor[0] * a.x[0]},
                                   {0, 2 * a.factor[1] * a.x[1]},
                                   {creal(a.z), 0, a.x[0]},
                                   {cimag(a.z), 0, 0, a.x[0]}};
    memcpy(rows, jacobian, sizeof jacobian);
    return value(in, out, user);
}

static ag_fn *foreign(ag_typed_callbacks code) {
    code.takes = AG_TYPES({AG_F32, AG_SHAPE(2)}, {AG_I64, AG_SCALAR}, {AG_C128, AG_SCALAR},
                          {AG_BOOL, AG_SHAPE(2)});
    code.gives = AG_TYPES({AG_F64, AG_SHAPE(2)}, {AG_I64, AG_SCALAR}, {AG_C64, AG_SCALAR},
                          {AG_BOOL, AG_SHAPE(2)});
    return ag_extern(ctx, (ag_extern_callbacks){.name = "mixed", .typed = code});
}

static void in_ops(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *x = ag_cast(in.at[0], AG_F64), *k = in.at[1];
    out[0] = ag_where(in.at[3], ag_mul(k, ag_square(x)), 0);
    out[1] = ag_add(k, 1);
    out[2] = ag_cast(ag_mul(in.at[2], ag_at(x, 0)), AG_C64);
    out[3] = ag_gt(x, 0);
}

/* Real inputs and one real result, with all of f's results in it. */
static ag_tensor *around(ag_list in, void *f) {
    ag_tensor *x = in.at[0], *out[4] = {0};
    ag_tensor *k = ag_cast(ag_add(ag_abs(ag_at(x, 1)), 3), AG_I64);
    ag_call(f, AG_LIST(x, k, ag_complex(in.at[1], ag_square(in.at[1])), ag_lt(x, 1)), AG_OUT(out));
    return ag_add(ag_mul(out[0], out[1]), ag_where(out[3], ag_real(out[2]), ag_imag(out[2])));
}

Test(typed_foreign, every_nesting_agrees_with_ops) {
    ag_typed_callbacks codes[] = {{.value = value, .jvp = jvp, .vjp = vjp, .hvp = hvp},
                                  {.value_and_jacobian = value_and_jacobian, .hvp = hvp}};
    ag_fn *reference = ag_function(ctx, around, ag_function_n(ctx, in_ops, 4, NULL));
    for (int k = 0; k < 2; k++)
        EXPECT_NO_DIFFERENCE(any_nesting_difference(
            ag_function(ctx, around, foreign(codes[k])), reference,
            AG_LIST(REALS(1.5, -0.25), SCALAR(0.75)), AG_WRT(0, 1), 2, 1e-5));
}

Test(typed_foreign, results_have_their_types_and_integers_are_exact) {
    const int64_t large = ((int64_t)1 << 62) + 1;
    ag_fn *f = foreign((ag_typed_callbacks){.value = value});
    for (int compiled = 0; compiled < 2; compiled++, f = ag_compile(f)) {
        ag_tensor *out[4] = {0};
        ag_call(f,
                AG_LIST(INTEGERS(2, -1), ag_integer(ctx, large), SCALAR(3), ag_gt(REALS(0, 0), 1)),
                AG_OUT(out));
        cr_assert_eq(ag_status(ctx), AG_OK, "%s", ag_message(ctx));
        cr_expect_eq(*(const int64_t *)ag_data(out[1]), large + 1);
        EXPECT_SAME(out[2], ag_full(ctx, AG_C64, AG_SCALAR, 6));
        EXPECT_SAME(out[3], ag_gt(REALS(2, -1), 0));
    }
}

static int nearest(const void *const *in, void *const *out, void *user) {
    (void)user;
    *(int64_t *)out[0] = (int64_t)(*(const double *)in[0] + 0.5);
    return 0;
}

static int halved(const void *const *in, void *const *out, void *user) {
    (void)user;
    *(double *)out[0] = (double)*(const int64_t *)in[0] / 2;
    return 0;
}

static ag_tensor *times_half_of_nearest(ag_list in, void *user) {
    (void)user;
    ag_array_types real = AG_TYPES({AG_F64, AG_SCALAR}), integer = AG_TYPES({AG_I64, AG_SCALAR});
    ag_extern_callbacks first = {.typed = {.takes = real, .gives = integer, .value = nearest}};
    ag_extern_callbacks second = {.typed = {.takes = integer, .gives = real, .value = halved}};
    return ag_mul(in.at[0],
                  ag_eval(ag_extern(ctx, second), AG_LIST(ag_eval(ag_extern(ctx, first), in))));
}

Test(typed_foreign, a_side_of_only_integers_needs_no_derivative) {
    ag_fn *f = ag_function(ctx, times_half_of_nearest, NULL);
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++) {
        ag_fn *slopes = ag_vmap(ag_jacobian(f, AG_WRT(0), mode), AG_INTS(0));
        EXPECT_SAME(ag_eval(slopes, AG_LIST(REALS(2.9, 5.2))), REALS(1.5, 2.5));
        EXPECT_SAME(ag_eval(ag_compile(slopes), AG_LIST(REALS(2.9, 5.2))), REALS(1.5, 2.5));
    }
}

Test(typed_foreign, bad_arguments) {
    ag_fn *f = foreign((ag_typed_callbacks){.value = value});
    ag_tensor *x = REALS(1, 2), *k = ag_integer(ctx, -1), *on = ag_gt(x, 0);
    EXPECT_ERROR(ag_eval(f, AG_LIST(x)), AG_ERROR_ARGUMENT, "\"mixed\": it takes 4 tensors, not 1");
    EXPECT_ERROR(ag_eval(f, AG_LIST(k, k, k, on)), AG_ERROR_SHAPE, "input 0 must be f32[2]");
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, SCALAR(1), k, on)), AG_ERROR_TYPE, "input 1 must be i64[]");
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, k, k, on)), AG_ERROR_EXTERNAL, "`value` returned 1");
    EXPECT_ERROR(foreign((ag_typed_callbacks){.jvp = jvp}), AG_ERROR_ARGUMENT, "`value` is NULL");
    ag_extern_callbacks code = {.typed = {.value = value}};
    EXPECT_ERROR(ag_extern(ctx, code), AG_ERROR_ARGUMENT, "`takes` lists no array");
    code.typed.takes = code.typed.gives = AG_TYPES({AG_F32, AG_SHAPE(-1)});
    EXPECT_ERROR(ag_extern(ctx, code), AG_ERROR_SHAPE, "negative size");
    code.inputs = 2;
    EXPECT_ERROR(ag_extern(ctx, code), AG_ERROR_ARGUMENT, "give only one of them");
}
