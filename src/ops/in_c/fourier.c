/* The Fourier transform as C text: Stockham's, in double, with one stage for each prime factor of
 * the length. A large prime factor makes it quadratic. */
#include "backend/c/call.h"
#include "kernels/fourier/fft.h"
#include "ops/in_c/in_c.h"

static const char transform[] =
    "/* Transforms the n complex numbers of x, with y as further room, and gives the one of them "
    "that\n"
    " * has the result. `root` has the powers of exp(sign 2 pi i / n). */\n"
    "static const double *$N(long n, const double *root, double *x, double *y) {\n"
    "for (long done = 1, radix = 2; done < n; done *= radix) {\n"
    "while (n / done % radix) radix++;\n"
    "const long rest = n / done / radix;\n"
    "for (long to = 0; to < n; to++) {\n"
    "const long q = to % done, k = to / done % radix, j = to / done / radix;\n"
    "double re = 0, im = 0;\n"
    "for (long r = 0, power = done * k * j; r < radix; r++) {\n"
    "const double *const a = x + 2 * (q + done * (j + r * rest)), *const w = root + 2 * power;\n"
    "re += a[0] * w[0] - a[1] * w[1], im += a[0] * w[1] + a[1] * w[0];\n"
    "power = (power + done * k * rest) % n;\n"
    "}\n"
    "y[2 * to] = re, y[2 * to + 1] = im;\n"
    "}\n"
    "double *const spent = x;\nx = y, y = spent;\n"
    "}\n"
    "return x;\n"
    "}";

void ag_fourier_in_c(ag_c_call *call, const ag_fourier *how, int64_t axis) {
    ag_c_unit *u = call->unit;
    long n = (long)how->n, given = ag_c_size(call->in, axis), wanted = ag_c_size(call->out, axis);
    const char *function = ag_c_helper(u, AG_F64, "fourier", transform);
    const char *is_end = ag_c_string(u, "k == 0 || 2 * k == %ld", n);
    const char *end_weight = ag_c_literal(u, AG_F64, &how->end_weight);
    const char *scale = ag_c_literal(u, AG_F64, &how->scale);
    ag_c_scratch(call, AG_F64, "root", 2 * n);
    ag_c_scratch(call, AG_F64, "x", 4 * n);
    ag_c_code(
        call,
        "for (long k = 0; k < %ld; k++) {\n"
        "const double angle = %s6.283185307179586 * (double)(2 * k > %ld ? k - %ld : k) / %ld;\n"
        "root[2 * k] = cos(angle), root[2 * k + 1] = sin(angle);\n}",
        n, how->sign < 0 ? "-" : "", n, n, n);
    ag_c_over_lines(call, axis);
    ag_c_code(call, "for (long k = 0; k < %ld; k++) x[k] = 0;\nfor (long k = 0; k < %ld; k++) {",
              2 * n, given);
    if (how->kind == AG_REAL_TO_HALF)
        ag_c_code(call, "x[2 * k] = $x0[k];");
    else
        ag_c_code(call, "x[2 * k] = $x0[k][0], x[2 * k + 1] = $x0[k][1];");
    if (how->kind == AG_HALF_TO_REAL)
        ag_c_code(call, "if (%s) x[2 * k] *= %s, x[2 * k + 1] = 0;", is_end, end_weight);
    ag_c_code(
        call,
        "}\nconst double *const y = %s(%ld, root, x, x + %ld);\nfor (long k = 0; k < %ld; k++) {",
        function, n, 2 * n, wanted);
    if (how->kind == AG_HALF_TO_REAL)
        ag_c_code(call, "$y0[k] = ($T)(%s * y[2 * k]);", scale);
    else
        ag_c_code(call, "$y0[k][0] = ($T)(%s * y[2 * k]), $y0[k][1] = ($T)(%s * y[2 * k + 1]);",
                  scale, scale);
    if (how->kind == AG_REAL_TO_HALF)
        ag_c_code(call, "if (%s) $y0[k][0] *= ($T)%s, $y0[k][1] = 0;", is_end, end_weight);
}
