/* What each part of a formula means, and what is said of one that cannot be read. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(formula_syntax);

Test(formula_syntax, tensors_mix_with_numbers_of_every_type) {
    ag_tensor *u = REALS(3, 5), *v = REALS(1, 2), *q = SCALAR(2);
    const float a = 1.5F;
    short k = -2;
    size_t r = 3;
    long double j = 4;
    bool on = true;
    EXPECT_SAME(AG_MATH((a * (u - v) - k * q * r) / j * on, a, u, v, k, q, r, j, on),
                REALS(3.75, 4.125));
    EXPECT_SAME(AG_MATH(1 / 2 * u + 0x10 + 1e1 + .5f + 010L, u), REALS(36, 37));
    cr_expect_eq(AG_MATH(1 / 2 + sqrt(r + 1) + 7 % r, r), 3.5);
    cr_expect_eq(ag_dtype_of(AG_MATH(cast(u, AG_F32) * pi + r, u, r)), AG_F32);
    EXPECT_SAME(AG_MATH(cast(u, AG_I64) * (r - 1) % 4, u, r), INTEGERS(2, 2));
}

Test(formula_syntax, an_operand_is_any_postfix_expression) {
    struct {
        double mass, grid[2][2];
        ag_tensor *mean;
    } body = {2, {{1, 2}, {3, 4}}, REALS(1, 3)}, *p = &body;
    ag_tensor *mean = p->mean, *both[] = {REALS(10, 20), mean};
    const int steps[] = {5, 6, 7}, *last = steps + 2, i = 1;
    EXPECT_SAME(AG_MATH(p->mass * p->grid[i][0] + mean(mean), p->mass, p->grid[i][0], mean),
                SCALAR(8));
    EXPECT_SAME(AG_MATH(both[i - 1][i] + steps[i + 1] * last[-2] + M_E, both, steps, last, i, M_E),
                SCALAR(55 + M_E));
    EXPECT_SAME(AG_MATH(mean * fmax(i, 2), mean, fmax(i, 2)), REALS(2, 6));
    EXPECT_ERROR(AG_MATH(mean + steps[3], mean, steps), AG_ERROR_INDEX,
                 "index 3 is out of range for 3");
    EXPECT_ERROR(AG_MATH(mean + steps, mean, steps), AG_ERROR_TYPE, "no whole C array");
}

Test(formula_syntax, indices_and_slices) {
    ag_tensor *x = REALS(1, 2, 3, 4), *m = MATRIX(2, 1, 2, 3, 4), *k = INTEGERS(3, 0, 0, 1);
    EXPECT_SAME(AG_MATH(x[-1] + m[1][0] + x[4 / 2], x, m), SCALAR(10));
    EXPECT_SAME(ag_math(ctx, "x[1:] - x[:-1] * x[::-1][:3:]", "x", AG_LIST(x)), REALS(-2, -3, -2));
    EXPECT_SAME(ag_math(ctx, "x[1 ? 1 : 0:4:2]", "x", AG_LIST(x)), REALS(2, 4));
    EXPECT_SAME(AG_MATH(x[k] + x[argmax(x, 0)], x, k), REALS(8, 5, 5, 6));
    EXPECT_SAME(AG_MATH(x[reshape(k, (2, 2))], x, k), MATRIX(2, 4, 1, 1, 2));
    EXPECT_ERROR(AG_MATH(x[1 / 2], x), AG_ERROR_TYPE, "an index must be a C integer, not 0.5");
}

Test(formula_syntax, a_c_number_rules_a_branch_out_and_a_tensor_selects) {
    ag_tensor *x = REALS(4, -1);
    int i = 2;
    EXPECT_SAME(AG_MATH(i < 2 ? x[i] : (i > 1 || x[i]) + (i < 2 && x[i]) + x, x, i), REALS(5, 0));
    EXPECT_SAME(AG_MATH(x > 0 ? sqrt(x) : !(x == 0) ? 7 : 8, x), REALS(2, 7));
    EXPECT_ERROR(AG_MATH(i < 2 ? y : x, x, i), AG_ERROR_ARGUMENT, "`y` is not among the operands");
}

Test(formula_syntax, ops_take_their_other_arguments_in_order) {
    ag_tensor *m = MATRIX(2, 1, 2, 4, 8),
              *image = ag_reshape(ag_arange(ctx, AG_F64, 0, 16, 1), AG_SHAPE(1, 1, 4, 4));
    ag_tensor *kernel = ag_reshape(m, AG_SHAPE(1, 1, 2, 2));
    EXPECT_SAME(AG_MATH(sum(m) + sum(m, (0, 1)) + max(m, 0), m), REALS(34, 38));
    EXPECT_SAME(AG_MATH(m - mean(m, keep(1)), m), MATRIX(2, -0.5, 0.5, -2, 2));
    EXPECT_SAME(AG_MATH(var(m, all, 1) - var(m), m),
                ag_sub(ag_var(m, AG_ALL_AXES, 1), ag_var(m, AG_ALL_AXES, 0)));
    EXPECT_SAME(AG_MATH(stack((m[1][1], 3), 0) + cat((m[0]), 0), m), REALS(9, 5));
    EXPECT_SAME(AG_MATH(sincos(m)[1] + leaky_relu(-m, 0.5) + eye(AG_F64, 2), m),
                ag_add(ag_sub(ag_cos(m), ag_mul(0.5, m)), MATRIX(2, 1, 0, 0, 1)));
    EXPECT_SAME(AG_MATH(conv2d(image, kernel, (2, (1, 0))), image, kernel),
                ag_conv2d(image, kernel, (ag_conv_options){.stride = {2, 2}, .padding = {1, 0}}));
    EXPECT_SAME(AG_MATH(max_pool2d(image, 2), image),
                ag_max_pool2d(image, (ag_pool_options){.kernel = {2, 2}}));
}

Test(formula_syntax, texts_and_several_results) {
    ag_tensor *m = MATRIX(2, 2, 1, 1, 2), *v = REALS(1, -3);
    EXPECT_SAME(AG_MATH(einsum("ij,j->i", (m, v)), m, v), REALS(-1, -5));
    EXPECT_SAME(AG_MATH(eigh(m)[0] + svd(m)[1] + topk(v, 1, 0)[0], m, v), REALS(5, 5));
    EXPECT_ERROR(AG_MATH(qr(m) + 1, m), AG_ERROR_TYPE, "this takes no list");
}

/* Each public function that gives a tensor, in a header of ops, has a name in formulas. */
Test(formula_syntax, every_op_has_its_name) {
    static const char *const headers[] = {"elementwise", "reductions", "movement", "linalg",
                                          "images",      "geometry",   "fourier"};
    for (size_t k = 0; k < sizeof headers / sizeof *headers; k++) {
        FILE *file = fopen(say(PROJECT_FOLDER "/include/ambigrad/%s.h", headers[k]).text, "r");
        cr_assert(file);
        for (char line[256], name[64]; fgets(line, sizeof line, file);) {
            if (sscanf(line, "AG_API %*s%*[ *]ag_%63[a-z0-9_]", name) != 1 || !strcmp(name, "into"))
                continue;
            EXPECT_ERROR(ag_math(ctx, say("%s()", name).text, "", AG_EMPTY), AG_ERROR_ARGUMENT,
                         say("%s takes", name).text);
        }
        fclose(file);
    }
}

Test(formula_syntax, a_power_sign_is_for_texts_alone) {
    ag_tensor *x = SCALAR(2);
    EXPECT_SAME(ag_math(ctx, "-x ** 3 ** 2 * x ** -1", "x", AG_LIST(x)), SCALAR(-256));
    EXPECT_ERROR(AG_MATH(x * *2, x), AG_ERROR_ARGUMENT, "write pow(a, b)");
}

Test(formula_syntax, an_error_quotes_the_formula_and_marks_the_place) {
    ag_tensor *x = REALS(1, 2), *y = REALS(1, 2, 3);
    EXPECT_ERROR(AG_MATH(3 * x ^ 2, x), AG_ERROR_ARGUMENT,
                 "ag_math: `^` is no power in C: write pow(a, b), at column 7 of\n"
                 "    3 * x ^ 2\n"
                 "          ^");
    EXPECT_ERROR(AG_MATH(exp(x) * (x + y), x, y), AG_ERROR_SHAPE,
                 "ag_add: the shapes do not broadcast: operand 0 is f64[2], operand 1 is f64[3], "
                 "at column 13 of\n"
                 "    exp(x) * (x + y)\n"
                 "                ^");
    EXPECT_ERROR(ag_math(ctx, "x +\n\t%s\n", "x", AG_LIST(x)), AG_ERROR_ARGUMENT,
                 "at line 2, column 2 of\n     %s\n     ^");
    static const char *const faults[][2] = {
        {"", "expected a number, a name or `(`"},
        {"x y", "expected an operator, at column 3"},
        {"(x", "expected an operator or `)`"},
        {"x[0", "expected an operator or `]`"},
        {"x ? 1", "expected an operator or `:`"},
        {"x = 1", "write `==`"},
        {"x & y", "write `&&`"},
        {"2x", "this is no number"},
        {"1.2.3", "this is no number"},
        {"\"ij", "no closing quote"},
        {"xx", "`xx` is not among the operands"},
        {"fabs(x)", "write abs"},
        {"ag_exp(x)", "leave out the `ag_`"},
        {"pow(x)", "pow takes 2 arguments, not 1"},
        {"softmax(x)", "softmax takes (tensor, axis)"},
        {"eye(2)", "eye takes (dtype, integer)"},
        {"(x, y)", "not one number or tensor"},
        {"cat((), 0)", "argument 1 lists no tensor"},
        {"conv2d(x, y, (1, (1, 2, 3)))", "too many or too few"}};
    for (size_t k = 0; k < sizeof faults / sizeof *faults; k++)
        EXPECT_ERROR(ag_math(ctx, faults[k][0], "x, y", AG_LIST(x, y)), AG_ERROR_ARGUMENT,
                     faults[k][1]);
    EXPECT_ERROR(AG_MATH(max(x, y), x, y), AG_ERROR_TYPE, "write maximum");
    EXPECT_ERROR(AG_MATH(elu(x, x), x), AG_ERROR_TYPE, "must be a C number");
    EXPECT_ERROR(AG_MATH(flip(x, 4294967296), x), AG_ERROR_SHAPE, "out of range");
}

static phrase repeated(const char *before, int count, const char *middle, const char *after,
                       char *text) {
    char *end = text;
    for (int k = 0; k < count; k++) end = stpcpy(end, before);
    end = stpcpy(end, middle);
    for (int k = 0; k < count; k++) end = stpcpy(end, after);
    return say("%d of %s", count, before);
}

Test(formula_syntax, nesting_has_a_limit_and_length_none) {
    static const char *const ways[][2] = {
        {"(", ")"}, {"+", ""}, {"abs(", ")"}, {"0 ? 0 : ", ""}, {"1 ** ", ""}};
    static char text[1 << 20];
    ag_list one = AG_LIST(SCALAR(1));
    for (size_t k = 0; k < sizeof ways / sizeof *ways; k++) {
        phrase what = repeated(ways[k][0], AG_MAX_FORMULA_DEPTH, "x", ways[k][1], text);
        EXPECT_CLOSE(ag_math(ctx, text, "x", one), one.at[0], 0, 0, "%s", what.text);
        repeated(ways[k][0], k % 2 ? 100000 : AG_MAX_FORMULA_DEPTH + 1, "x", ways[k][1], text);
        EXPECT_ERROR(ag_math(ctx, text, "x", one), AG_ERROR_LIMIT, "nests past the limit of 64");
    }
    repeated("sum(reshape(x, (1, 1))) + ", 1000, "x", "", text);
    EXPECT_SAME(ag_math(ctx, text, "x", one), SCALAR(1001));
    text[13000] = '@';
    EXPECT_ERROR(ag_math(ctx, text, "x", one), AG_ERROR_ARGUMENT, "at column 13001 of\n    ...");
}

Test(formula_syntax, bad_operands) {
    ag_tensor *x = SCALAR(1), *missing = NULL;
    ag_ctx *other = ag_ctx_new(NULL);
    ag_tensor *foreign = ag_number(other, 1);
    cr_expect_null(AG_MATH(missing + 1, missing));
    EXPECT_ERROR(AG_MATH(x + exp(missing), missing, x), AG_ERROR_ARGUMENT,
                 "this tensor is NULL, at column 9");
    EXPECT_ERROR(AG_MATH(foreign, x, foreign), AG_ERROR_ARGUMENT, "another context");
    EXPECT_ERROR(ag_math(ctx, NULL, "", AG_EMPTY), AG_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(ag_math(ctx, "x", "x, y", AG_LIST(x)), AG_ERROR_ARGUMENT, "a name for each");
    EXPECT_ERROR(ag_math(ctx, "x", "x", (ag_list){&x, 257}), AG_ERROR_LIMIT, "limit of 256");
    EXPECT_SAME(ag_math(ctx, "1 / 4", " ", AG_EMPTY), SCALAR(0.25));
    ag_ctx_free(other);
}

static ag_tensor *log_density(ag_tensor *x, ag_tensor *mean, ag_tensor *scale) {
    return AG_MATH(-square((x - mean) / scale) / 2 - log(scale), x, mean, scale);
}

Test(formula_syntax, a_function_of_tensors_takes_c_numbers) {
    ag_tensor *x = ag_cast(REALS(1, 3), AG_F32);
    EXPECT_SAME(AG_APPLY(log_density, x, 1, 1.0), ag_cast(REALS(0, -2), AG_F32));
    EXPECT_SAME(AG_APPLY(log_density, 0, AG_APPLY(log_density, 2, SCALAR(0), 1), 1), SCALAR(-2));
}
