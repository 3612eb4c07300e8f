/* Running sums, products and maxima, and whole products, along one axis, as C text. */
#include "backend/c/call.h"
#include "kernels/index/running.h"
#include "ops/in_c/in_c.h"

/* Opens a loop of k along a line, in either direction. */
static void along_line(ag_c_call *call, long length, bool backwards) {
    if (backwards)
        ag_c_code(call, "for (long k = %ld; k >= 0; k--) {", length - 1);
    else
        ag_c_code(call, "for (long k = 0; k < %ld; k++) {", length);
}

void ag_cumsum_in_c(ag_c_call *call) {
    ag_c_over_lines(call, call->attr.at[0]);
    const char *total = call->out->type.dtype == AG_I64 ? "uint64_t" : "double";
    ag_c_code(call, "%s total = 0;", total);
    along_line(call, ag_c_size(call->out, call->attr.at[0]), call->attr.at[1]);
    ag_c_code(call, "total += (%s)$x0[k];\n$y0[k] = ($T)total;", total);
}

/* A product leaves the range only if its result does: see kernels/prod.h. */
static const char wide_numbers[] =
    "/* A wide number is two doubles, and stands for x[0] 2^x[1]. */\n"
    "static void $N(double *x, double size, double exponent) {\n"
    "int shift = 0;\n"
    "x[0] = size * 0 == 0 ? frexp(size, &shift) : size;\n"
    "x[1] = exponent + shift;\n"
    "}\n"
    "static double @_narrow(double size, double exponent) {\n"
    "return ldexp(size, (int)(exponent < -4096 ? -4096 : exponent > 4096 ? 4096 : exponent));\n"
    "}";

static const char add_product[] =
    "/* Adds the product of two wide numbers to a third. A factor of zero wins. */\n"
    "static void $N(double *sum, const double *a, const double *b) {\n"
    "if (a[0] == 0 || b[0] == 0) return;\n"
    "const double own = a[1] + b[1], top = sum[0] != 0 && sum[1] > own ? sum[1] : own;\n"
    "@_widen_f64(sum, @_narrow(sum[0], sum[1] - top) + @_narrow(a[0] * b[0], own - top), top);\n"
    "}";

static const char take_factor[] =
    "/* Multiplies a product by one more factor. Entry s of a product is its derivative in the\n"
    " * directions of the bits of s, and the factor is followed by its own in each direction. */\n"
    "static void $N(const double *from, double *to, const double *factor, int directions) {\n"
    "for (long s = (1L << directions) - 1; s >= 0; s--) {\n"
    "double sum[2] = {0, 0};\n"
    "@_add_product_f64(sum, from + 2 * s, factor);\n"
    "for (int d = 0; d < directions; d++)\n"
    "    if (s >> d & 1) @_add_product_f64(sum, from + 2 * (s ^ 1L << d), factor + 2 * d + 2);\n"
    "to[2 * s] = sum[0], to[2 * s + 1] = sum[1];\n"
    "}\n"
    "}";

void ag_c_wide_numbers(ag_c_call *call) { ag_c_helper(call->unit, AG_F64, "widen", wide_numbers); }

enum { FACTOR_AXIS = -2 };

void ag_prod_in_c(ag_c_call *call) {
    ag_c_wide_numbers(call);
    ag_c_over_lines(call, FACTOR_AXIS);
    ag_c_code(call, "double product[2] = {1, 0}, factor[2];");
    along_line(call, ag_c_size(call->in, FACTOR_AXIS), false);
    ag_c_code(call, "@_widen_f64(factor, $x0[k], 0);\n"
                    "@_widen_f64(product, product[0] * factor[0], product[1] + factor[1]);\n"
                    "}\n"
                    "$y0[0] = ($T)@_narrow(product[0], product[1]);");
}

static void read_factor(ag_c_call *call) {
    for (int j = 0; j < call->inputs; j++)
        ag_c_code(call, "@_widen_f64(factor + %d, $x%d[k], 0);", 2 * j, j);
}

/* Each cofactor is the product of the factors before it, times that of those after it. */
void ag_cofactors_in_c(ag_c_call *call) {
    ag_c_unit *u = call->unit;
    long n = ag_c_size(call->in, FACTOR_AXIS), doubles = 1L << call->inputs;
    int directions = call->inputs - 1;
    ag_c_wide_numbers(call);
    ag_c_helper(u, AG_F64, "add_product", add_product);
    ag_c_helper(u, AG_F64, "take_factor", take_factor);
    ag_c_scratch(call, AG_F64, "before", (n + 1) * doubles);
    ag_c_scratch(call, AG_F64, "after", doubles);
    ag_c_over_lines(call, FACTOR_AXIS);
    ag_c_code(call,
              "double factor[%d];\nfor (long s = 0; s < %ld; s++) before[s] = after[s] = s == 0;",
              2 * call->inputs, doubles);
    along_line(call, n, false);
    read_factor(call);
    ag_c_code(call, "@_take_factor_f64(before + %ld * k, before + %ld * (k + 1), factor, %d);\n}",
              doubles, doubles, directions);
    along_line(call, n, true);
    read_factor(call);
    ag_c_code(call,
              "double sum[2] = {0, 0};\n"
              "for (long s = 0; s < %ld; s += 2)\n"
              "    @_add_product_f64(sum, before + %ld * k + s, after + %ld - s);\n"
              "$y0[k] = ($T)@_narrow(sum[0], sum[1]);\n"
              "@_take_factor_f64(after, after, factor, %d);",
              doubles, doubles, doubles - 2, directions);
}

void ag_running_in_c(ag_c_call *call) {
    ag_dtype dtype = call->in->type.dtype;
    const char *total = dtype == AG_I64 ? "uint64_t" : "double";
    ag_c_over_lines(call, call->attr.at[0]);
    if (call->rule == AG_RUNNING_PRODUCT)
        ag_c_code(call, "%s total = 1;", total);
    else
        ag_c_code(call, "long best = 0;");
    along_line(call, ag_c_size(call->out, call->attr.at[0]), false);
    if (call->rule == AG_RUNNING_PRODUCT)
        ag_c_code(call, "total *= (%s)$x0[k];\n$y0[k] = ($T)total;", total);
    else
        ag_c_code(call, "if (%s) best = k;\n$y0[k] = $x0[best];",
                  ag_c_beats(call->unit, dtype, "$x0[k]", "$x0[best]", false));
}

void ag_recurrence_in_c(ag_c_call *call) {
    bool backwards = call->attr.at[1];
    ag_c_over_lines(call, call->attr.at[0]);
    ag_c_code(call, "double total = 0, link = 0;");
    along_line(call, ag_c_size(call->out, call->attr.at[0]), backwards);
    if (!backwards) ag_c_code(call, "link = $x0[k];");
    ag_c_code(
        call,
        "total = $x1[k] + (total == 0 || link == 0 ? 0 : total * link);\n$y0[k] = ($T)total;");
    if (backwards) ag_c_code(call, "link = $x0[k];");
}
