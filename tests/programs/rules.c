/* Each rule, as the program that the generic scalar emits for it, agrees with its kernel. */
#include "ir/rules.h"
#include "support/compare.h"
#include "support/compiler.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>

TestSuite(rules, .fini = drop_compiler_memory);

#define NAME(name, ...) [AG_RULE_##name] = #name,
static const char *const unary_names[] = {AG_UNARY_RULES(NAME)};
static const char *const binary_names[] = {AG_BINARY_RULES(NAME)};

/* Each is taken with both signs. The ordinary ones come first. */
static const double sizes[] = {0.1, 0.37,  0.8,  1.3,    2.6,   4.1,      0,   0.5,
                               1,   2,     3,    6,      17.5,  95,       720, 1e-9,
                               1e9, 1e-30, 1e30, 1e-200, 1e200, INFINITY, NAN};
enum { ORDINARY = 12, POINTS = 2 * LENGTH(sizes), PAIRS = POINTS * POINTS };
static double point(int k) { return k % 2 ? -sizes[k / 2] : sizes[k / 2]; }

typedef struct {
    double at[PAIRS]; /* holds either type */
} column;

/* Stores a value, and gives its results: interpreted, and then native where there is a target. */
static void run_both_ways(ag_builder *b, ag_value v, column *inputs, int count, column *got) {
    emit_store(b, v, AG_BASE_WORKSPACE);
    ag_drop_dead_code(&b->program, compiler_memory);
    for (int native = 0; native < 2; native++) {
        char *bases[AG_BASE_INPUTS + 3] = {[AG_BASE_WORKSPACE] = (char *)&got[native]};
        for (int k = 0; k < count; k++) bases[AG_BASE_INPUTS + k] = (char *)&inputs[k];
        bool needs_target = native || b->expands == AG_EXPAND_FUNCTIONS;
        run_as_loop(&b->program, needs_target ? ag_native_target() : NULL, bases);
    }
    drop_compiler_memory();
}

/* Within so many roundings of the larger of the expected number and `scale`. Without a tolerance,
 * a zero must have the same sign too. A scale of NaN stands for a result that is left open. */
static bool agrees(ag_dtype dtype, double got, double expected, double roundings, double scale) {
    if (isnan(scale)) return true;
    if (!isfinite(expected) || !roundings) return is_same_real(got, expected);
    double error = fmax(fabs(expected), scale) * (dtype == AG_F32 ? FLT_EPSILON : DBL_EPSILON);
    return fabs(got - expected) <= roundings * (error + (dtype == AG_F32 ? 0x1p-149 : 0x1p-1074));
}

static void expect_column(phrase what, ag_dtype dtype, int count, const column *got,
                          const column *expected, double roundings, const double *scale) {
    for (int native = 0; native < 2; native++)
        for (int k = 0; k < count; k++) {
            double x = real_at(dtype, &got[native], k), y = real_at(dtype, expected, k);
            phrase at = count == PAIRS ? say("%g, %g", point(k % POINTS), point(k / POINTS))
                                       : say("%g", point(k));
            if (!agrees(dtype, x, y, roundings, scale ? scale[k] : 0))
                cr_expect_fail("%s, %s, %s, at %s: %.17g, not %.17g", what.text, dtype_name(dtype),
                               native ? "native" : "interpreted", at.text, x, y);
        }
}

static void check_derivative(ag_unary_rule rule, int order, ag_dtype dtype, int count, column *x,
                             const column *expected, double roundings, const double *scale) {
    static column got[2];
    ag_builder b = builder_over(count);
    run_both_ways(&b, ag_emit_derivative(&b, rule, order, emit_load(&b, dtype, AG_BASE_INPUTS)), x,
                  1, got);
    expect_column(say("%s, order %d", unary_names[rule], order), dtype, count, got, expected,
                  roundings, scale);
}

/* A higher order may cancel, so its error is relative to the lower ones too. */
static void widen_scale(double *scale, ag_dtype dtype, const column *derivative, int count) {
    for (int k = 0; k < count; k++)
        if (isfinite(real_at(dtype, derivative, k)))
            scale[k] = fmax(scale[k], fabs(real_at(dtype, derivative, k)));
}

/* Native code rounds the cubic of gelu_tanh once less, and an exponential magnifies that. The
 * derivatives of erfcx are those of a quotient of two long polynomials, whose terms cancel. So
 * do the two waves of j0 and j1 near a zero, where their amplitude is the measure. */
static double size_of_terms(ag_unary_rule rule, double x, double y) {
    if ((rule == AG_RULE_j0 || rule == AG_RULE_j1) && fabs(x) > 2)
        return fmax(fabs(y), sqrt(M_2_PI / fabs(x)));
    return fabs(y) * (rule == AG_RULE_gelu_tanh ? fmin(x * x, 1000)
                      : rule == AG_RULE_erfcx   ? 4
                                                : 1);
}

static ag_expansion deepest_expansion(void) {
    return ag_native_target() ? AG_EXPAND_FUNCTIONS : AG_EXPAND_FORMULAS;
}

/* What a native plan runs in the place of a kernel leaves nothing open. */
static void check_expansion(ag_unary_rule rule, int order, ag_dtype dtype, column *x,
                            const column *expected, const double *scale, const double *slack) {
    static column got[2];
    for (ag_expansion level = AG_EXPAND_LIGHT; level <= deepest_expansion(); level++) {
        ag_builder b = builder_over(POINTS);
        b.expands = level;
        ag_instruction in = {AG_OP_UNARY, dtype, .rule = (uint8_t)rule, .order = (uint8_t)order,
                             .operand = {emit_load(&b, dtype, AG_BASE_INPUTS)}};
        bool opens = level > AG_EXPAND_LIGHT && ag_is_heavy(&in);
        run_both_ways(&b, ag_emit_rule(&b, in), x, 1, got);
        expect_column(say("%s at level %d, order %d", unary_names[rule], level, order), dtype,
                      POINTS, got, expected,
                      order   ? 16
                      : opens ? 4
                              : 0,
                      opens ? slack : scale);
    }
}

Test(rules, unary_ones_at_each_compiled_order) {
    static column x, value, expected;
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
        for (ag_unary_rule rule = 0; rule < AG_UNARY_RULE_COUNT; rule++) {
            double scale[POINTS] = {0};
            for (int k = 0; k < POINTS; k++) set_real(dtype, &x, k, point(k));
            for (int order = 0; order <= AG_COMPILED_ORDER; order++) {
                char *argument[AG_MOST_ARGUMENTS] = {(char *)&x};
                argument[order ? 2 + order : 1] = memset(&expected, 0, sizeof expected);
                ag_kernel *kernel =
                    order ? ag_jet_kernel(rule, order, dtype) : ag_unary_kernel(rule, dtype);
                if (kernel) kernel(POINTS, argument, 0); /* a step has no slope */
                if (order == 0) value = expected;
                /* Where the value is NaN, a kernel's higher orders may be NaN or the formula's. */
                double slack[POINTS];
                for (int k = 0; k < POINTS; k++) {
                    double y = real_at(dtype, &expected, k);
                    bool open = order > 1 && isnan(y) && isnan(real_at(dtype, &value, k));
                    slack[k] = open ? NAN : fmax(scale[k], size_of_terms(rule, point(k), y));
                }
                check_expansion(rule, order, dtype, &x, &expected, scale, slack);
                check_derivative(rule, order, dtype, POINTS, &x, &expected, order ? 16 : 0, slack);
                if (order) widen_scale(scale, dtype, &expected, POINTS);
            }
        }
}

typedef struct {
    ag_tensor *(*op)(ag_tensor *);
    ag_fn *lower; /* the derivative of one order less, if this is one */
} elementwise_function;

static ag_tensor *summed(ag_list in, void *user) {
    const elementwise_function *f = user;
    return ag_sum(f->lower ? ag_eval(f->lower, in) : f->op(in.at[0]), AG_ALL_AXES);
}

Test(rules, unary_ones_at_higher_orders_against_nested_tensor_derivatives) {
#define OP(name, ...) [AG_RULE_##name] = ag_##name,
    static ag_tensor *(*const ops[AG_UNARY_RULE_COUNT])(ag_tensor *) = {AG_UNARY_OPS(OP)};
    enum { HIGHEST = 5 };
    static column x, expected;
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
        for (ag_unary_rule rule = 0; rule < AG_UNARY_RULE_COUNT; rule++) {
            if (!ops[rule]) continue;
            ag_ctx *ctx = ag_ctx_new(NULL);
            double scale[ORDINARY] = {0};
            for (int k = 0; k < ORDINARY; k++) set_real(dtype, &x, k, point(k));
            ag_tensor *at = ag_from(ctx, dtype, AG_SHAPE(ORDINARY), &x);
            elementwise_function f[HIGHEST + 1] = {{ops[rule], NULL}};
            for (int order = 1; order <= HIGHEST; order++) {
                f[order].lower = ag_grad(ag_function(ctx, summed, &f[order - 1]), AG_WRT(0));
                const void *data = ag_data(ag_eval(f[order].lower, AG_LIST(at)));
                cr_assert(data, "%s: %s", unary_names[rule], ag_message(ctx));
                memcpy(&expected, data, ORDINARY * (size_t)ag_dtype_size(dtype));
                if (order > AG_COMPILED_ORDER)
                    check_derivative(rule, order, dtype, ORDINARY, &x, &expected,
                                     rule == AG_RULE_erfcx ? 4 * 64 : 64, scale);
                widen_scale(scale, dtype, &expected, ORDINARY);
            }
            ag_ctx_free(ctx);
        }
}

static void check_binary(ag_binary_rule rule, ag_dtype dtype, column *in, ag_expansion level) {
    static column got[2], expected;
    ag_builder b = builder_over(PAIRS);
    b.expands = level;
    ag_instruction value = {AG_OP_BINARY, dtype, .rule = (uint8_t)rule};
    for (int k = 0; k < 2; k++) value.operand[k] = emit_load(&b, dtype, AG_BASE_INPUTS + k);
    run_both_ways(&b, ag_emit_rule(&b, value), in, 2, got);
    ag_binary_kernel(rule, dtype)(PAIRS,
                                  (char *[]){(char *)&in[0], (char *)&in[1], (char *)&expected}, 0);
    /* The two terms of logaddexp can cancel, and the second is at most log(2). */
    bool opens = level > AG_EXPAND_LIGHT && ag_is_heavy(&value);
    double scale[PAIRS] = {0};
    for (int k = 0; k < PAIRS && rule == AG_RULE_logaddexp; k++) scale[k] = log(2);
    /* So can those of lbeta, of which one is the logarithm of the smaller operand. */
    for (int k = 0; k < PAIRS && rule == AG_RULE_lbeta; k++)
        scale[k] = fmax(1, fabs(log(fmin(point(k % POINTS), point(k / POINTS)))));
    expect_column(say("%s", binary_names[rule]), dtype, PAIRS, got, &expected, opens ? 4 : 0,
                  scale);
}

static void check_partial(ag_binary_rule rule, int by, ag_dtype dtype, column *in, double tangent) {
    static column got[2], expected;
    for (int k = 0; k < PAIRS; k++) set_real(dtype, &in[2], k, tangent);
    ag_builder b = builder_over(PAIRS);
    ag_value x[3];
    for (int k = 0; k < 3; k++) x[k] = emit_load(&b, dtype, AG_BASE_INPUTS + k);
    run_both_ways(&b, ag_emit_partial(&b, rule, by, x[0], x[1], x[2]), in, 3, got);
    char *argument[AG_MOST_ARGUMENTS] = {(char *)&in[0], (char *)&in[1], [5] = (char *)&expected};
    argument[2 + by] = (char *)&in[2];
    ag_binary_dual_kernel(rule, dtype)(PAIRS, argument, 0);
    /* The formula a^(b - 1) rounds b - 1, and log a magnifies that. The kernel takes a^b / a. */
    double scale[PAIRS] = {0};
    for (int k = 0; k < PAIRS && rule == AG_RULE_pow && by == 0; k++) {
        double magnified = fabs(real_at(dtype, &expected, k) * log(fabs(point(k % POINTS))));
        if (isfinite(magnified)) scale[k] = magnified;
    }
    expect_column(say("%s, %g times partial %d", binary_names[rule], tangent, by), dtype, PAIRS,
                  got, &expected, 8, scale);
}

Test(rules, binary_ones_and_their_partials) {
    static const double tangents[] = {-1.7, 0, INFINITY, NAN};
    static column in[3];
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
        for (ag_binary_rule rule = 0; rule < AG_BINARY_RULE_COUNT; rule++) {
            for (int k = 0; k < PAIRS; k++) {
                set_real(dtype, &in[0], k, point(k % POINTS));
                set_real(dtype, &in[1], k, point(k / POINTS));
            }
            for (ag_expansion level = AG_EXPAND_LIGHT; level <= deepest_expansion(); level++)
                check_binary(rule, dtype, in, level);
            for (int k = 0; k < 2 * LENGTH(tangents); k++)
                check_partial(rule, k % 2, dtype, in, tangents[k / 2]);
        }
}

Test(rules, small_powers_become_the_products_that_the_kernel_takes) {
    static column x, got[2], expected;
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
        for (int power = -5; power <= 5; power++) {
            double exponent;
            set_real(dtype, &exponent, 0, power);
            for (int k = 0; k < POINTS; k++) set_real(dtype, &x, k, point(k));
            ag_builder b = builder_over(POINTS);
            b.expands = AG_EXPAND_LIGHT;
            ag_instruction in = {AG_OP_BINARY, dtype, .rule = AG_RULE_pow,
                                 .operand = {emit_load(&b, dtype, AG_BASE_INPUTS)}};
            in.operand[1] = ag_emit_number(&b, dtype, power);
            ag_value v = ag_emit_rule(&b, in);
            cr_expect((ag_instruction_of(&b, v)->opcode == AG_OP_BINARY) == (power % 5 == 0), "%d",
                      power);
            run_both_ways(&b, v, &x, 1, got);
            ag_binary_kernel(AG_RULE_pow, dtype)(
                POINTS, (char *[]){(char *)&x, (char *)&exponent, (char *)&expected}, 2);
            expect_column(say("power %d", power), dtype, POINTS, got, &expected, 0, NULL);
        }
}
