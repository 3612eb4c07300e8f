/* Factorisations and solves as C text: the library's own plain loops for small matrices
 * (kernels/linalg/elimination.inc), which the build has put into a string. They run at any size. */
#include "backend/c/call.h"
#include "elimination.inc.h"
#include "kernels/linalg/factor.h"
#include "ops/in_c/in_c.h"

static const char what_it_takes[] =
    "typedef struct {\nconst void *data;\nlong row_stride, column_stride;\n} @_matrix;\n"
    "typedef struct {\nvoid *data;\nlong row, stride;\n} @_plane;\n"
    "typedef struct {\nlong n, count;\n@_matrix a;\n@_plane x;\n} @_system;\n"
    "typedef struct {\nbool lower, unit;\n} @_triangular;\n"
    "static @_matrix @_matrix_transposed(@_matrix a) {\n"
    "return (@_matrix){a.data, a.column_stride, a.row_stride};\n"
    "}\n"
    "typedef int @_factor_task;";

static const char of_reals[] = "#define NUMBER $T\n"
                               "#define CONSTANT(c) ($T)(c)\n"
                               "#define SUBTRACT(a, b) ((a) - (b))\n"
                               "#define MULTIPLY(a, b) ((a) * (b))\n"
                               "#define DIVIDE(a, b) ((a) / (b))\n"
                               "#define MAGNITUDE(a) fabs$f(a)\n"
                               "#define LESS(a, b) ((a) < (b))\n"
                               "#define EQUAL(a, b) ((a) == (b))\n"
                               "#define POSITIVE_ROOT(a) ((a) > 0 ? sqrt$f(a) : NAN)";

/* The tasks that take roots never see a complex number. */
static const char of_pairs[] =
    "typedef struct {\n$T re, im;\n} @_pair_$D;\n"
    "#define NUMBER @_pair_$D\n"
    "static NUMBER @_product_$D(NUMBER a, NUMBER b) {\n"
    "return (NUMBER){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};\n"
    "}\n"
    "static NUMBER @_difference_$D(NUMBER a, NUMBER b) { return (NUMBER){a.re - b.re, a.im - "
    "b.im}; }\n"
    "static NUMBER @_quotient_$D(NUMBER a, NUMBER b) {\n"
    "const $T size = hypot$f(b.re, b.im);\n"
    "a = @_product_$D(a, (NUMBER){b.re / size, -b.im / size});\n"
    "return (NUMBER){a.re / size, a.im / size};\n"
    "}\n"
    "#define CONSTANT(c) ((NUMBER){($T)(c), 0})\n"
    "#define SUBTRACT(a, b) @_difference_$D(a, b)\n"
    "#define MULTIPLY(a, b) @_product_$D(a, b)\n"
    "#define DIVIDE(a, b) @_quotient_$D(a, b)\n"
    "#define MAGNITUDE(a) CONSTANT(fabs$f((a).re) + fabs$f((a).im))\n"
    "#define LESS(a, b) ((a).re < (b).re)\n"
    "#define EQUAL(a, b) ((a).re == (b).re)\n"
    "#define POSITIVE_ROOT(a) (a)";

static void define_elimination(ag_c_unit *u, ag_dtype dtype) {
#define TASK(name) ag_c_write(u, "enum { @@_" #name " = %d };", AG_##name)
    if (!ag_c_is_first_use(u, ag_c_string(u, "eliminate_%s", ag_dtype_name(dtype)))) return;
    ag_c_text *out = u->out;
    u->out = &u->helpers;
    if (ag_c_is_first_use(u, "system")) {
        ag_c_write(u, "%s", what_it_takes);
        TASK(LU), TASK(CHOLESKY), TASK(ADJUGATE), TASK(CHOLESKY_TANGENT), TASK(CHOLESKY_COTANGENT);
        TASK(SOLVE_LOWER), TASK(SOLVE_LU), TASK(SOLVE_LU_TRANSPOSED);
    }
    ag_c_write(u,
               "\n%s\n#define CONDITION bool\n#define TYPED(name) @_##name##_%s\n"
               "#define SELECT(condition, a, b) ((condition) ? (a) : (b))\n"
               "#define MAY_HOLD(condition) (condition)",
               ag_c_typed(u, dtype, ag_is_complex(dtype) ? of_pairs : of_reals),
               ag_dtype_name(dtype));
    const char *source = ag_c_string(u, "%.*s", (int)sizeof elimination, (const char *)elimination);
    source = ag_c_replaced(u, source, "ag_", ag_c_string(u, "%s_", u->name));
    source = ag_c_replaced(u, source, "AG_", ag_c_string(u, "%s_", u->capitals));
    ag_c_append(u, u->out, source, (int64_t)strlen(source));
    ag_c_write(u, "#undef NUMBER\n#undef CONDITION\n#undef TYPED\n");
    u->out = out;
}

/* Copies the last two axes of an input to row-major memory. */
static void copy_matrix(ag_c_call *call, int input, const char *to, bool transposed) {
    long rows = ag_c_size(&call->in[input], -2), columns = ag_c_size(&call->in[input], -1);
    const char *at = transposed ? ag_c_string(call->unit, "%ld * j + i", rows)
                                : ag_c_string(call->unit, "%ld * i + j", columns);
    ag_c_code(call, "for (long i = 0; i < %ld; i++)\n    for (long j = 0; j < %ld; j++)", rows,
              columns);
    if (ag_is_complex(call->in[input].type.dtype))
        ag_c_code(
            call,
            "        for (long part = 0; part < 2; part++) %s[2 * (%s) + part] = $x%d[i][j][part];",
            to, at, input);
    else
        ag_c_code(call, "        %s[%s] = $x%d[i][j];", to, at, input);
}

/* The product of the pivots is (re + i im) 2^exponent, so it stays in range. */
static void of_determinant(ag_c_call *call, int factors, long n) {
    bool complex = ag_is_complex(call->out->type.dtype);
    const char *part = complex ? "[0]" : "";
    ag_c_wide_numbers(call);
    ag_c_code(call,
              "double re = 1, %sexponent = 0, wide[2];\nfor (long i = 0; i < %ld; i++) {\n"
              "const double sign = $x%d[%ld][i]%s == ($T)i ? 1 : -1;",
              complex ? "im = 0, " : "", n, factors, n, part);
    if (complex)
        ag_c_code(
            call,
            "const double a = sign * $x%d[i][i][0], b = sign * $x%d[i][i][1];\n"
            "const double next = re * a - im * b;\nim = re * b + im * a;\n"
            "@_widen_f64(wide, fmax(fabs(next), fabs(im)), 0);\n"
            "re = @_narrow(next, -wide[1]), im = @_narrow(im, -wide[1]), exponent += wide[1];\n}",
            factors, factors);
    else
        ag_c_code(call,
                  "@_widen_f64(wide, sign * $x%d[i][i], exponent);\n"
                  "@_widen_f64(wide, re * wide[0], wide[1]);\n"
                  "re = @_narrow(wide[0], 0), exponent = wide[1];\n}",
                  factors);
    const char *size = complex ? "hypot(re, im)" : "fabs(re)";
    for (int k = 0; k <= complex; k++) {
        const char *own = k ? "im" : "re", *result = !complex ? "$y0" : k ? "$y0[1]" : "$y0[0]";
        if (call->rule == AG_DETERMINANT)
            ag_c_code(call, "%s = ($T)@_narrow(%s, exponent);", result, own);
        else if (call->rule == AG_DETERMINANT_SIGN)
            ag_c_code(call, "%s = ($T)(%s == 0 ? 0 : %s / %s);", result, size, own, size);
        else if (k)
            ag_c_code(call, "%s = ($T)atan2(im, re);", result);
        else
            ag_c_code(call, "%s = ($T)(log(%s) + exponent * 0.69314718055994531);", result, size);
    }
}

void ag_factorisation_in_c(ag_c_call *call) {
    ag_factor_task task = call->rule;
    ag_dtype dtype = call->out->type.dtype;
    int matrix = ag_reads_lu(task) ? call->inputs - 1 : 0;
    long n = ag_c_size(&call->in[matrix], -1);
    bool factors = task == AG_LU || task == AG_CHOLESKY;
    if (!factors && !ag_gives_number(task)) ag_c_scratch(call, dtype, "a", (n + 1) * n);
    ag_c_over_batch(call, call->in[matrix].type.rank - 2);
    if (ag_gives_number(task)) {
        of_determinant(call, matrix, n);
        return;
    }
    define_elimination(call->unit, dtype);
    ag_c_code(call, "$T *const x = &$y0[0][0];");
    if (!factors) copy_matrix(call, matrix, "a", false);
    if (task != AG_ADJUGATE) copy_matrix(call, !factors, "x", task == AG_LU);
    long count = ag_c_size(call->out, -1);
    ag_c_code(call, "@_eliminate_%s(%d, (@_system){%ld, %ld, {%s, %ld, 1}, {x, %ld, 1}});",
              ag_dtype_name(dtype), task, n, count, factors ? "0" : "a", n, count);
    if (task == AG_CHOLESKY)
        ag_c_code(call,
                  "for (long i = 0; i < %ld && x[%ld] != x[%ld]; i++)\n"
                  "    for (long j = 0; j <= i; j++) $y0[i][j] = NAN;",
                  n, n * n - 1, n * n - 1);
}
