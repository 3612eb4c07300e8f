/* The matrix exponential as C text, on the jets of kernels/linalg/exponential.h: the Taylor series
 * of a halved matrix, squared again. It works in double, and a complex matrix becomes the real one
 * [re, -im; im, re]. */
#include "backend/c/call.h"
#include "ops/in_c/in_c.h"

static const char jet_product[] =
    "/* z = scale x y, for jets of n by n matrices. */\n"
    "static void $N(\n"
    "    long n, long matrices, double scale, const double *x, const double *y, double *z) {\n"
    "for (long s = 0; s < matrices; s++) {\n"
    "for (long at = 0; at < n * n; at++) {\n"
    "double sum = 0;\n"
    "for (long t = 0; t <= s; t++)\n"
    "    for (long k = 0; k < n && (t & s) == t; k++)\n"
    "        sum += x[(t * n + at / n) * n + k] * y[((s ^ t) * n + k) * n + at % n];\n"
    "z[s * n * n + at] = scale * sum;\n"
    "}\n}\n}";

static const char jet_exponential[] =
    "/* Takes room for three jets, of which the first is the argument, and gives the result. */\n"
    "static const double *$N(long n, long matrices, double *x) {\n"
    "double *y = x + matrices * n * n, *z = y + matrices * n * n, norm = 0;\n"
    "for (long i = 0; i < n; i++) {\n"
    "double sum = 0;\n"
    "for (long j = 0; j < n; j++) sum += fabs(x[i * n + j]);\n"
    "if (!(sum <= norm) && norm == norm) norm = sum;\n"
    "}\n"
    "int halvings = 0;\n"
    "if (norm > 1 && norm * 0 == 0) frexp(norm, &halvings);\n"
    "for (long k = 0; k < matrices * n * n; k++) x[k] = ldexp(x[k], -halvings), y[k] = norm * 0;\n"
    "for (int turn = -24; turn <= halvings; turn++) {\n"
    "double *const next = z;\n"
    "@_jet_product_f64(n, matrices, turn > 0 ? 1 : 1.0 / (1 - turn), turn > 0 ? y : x, y, next);\n"
    "for (long i = 0; i < n && turn <= 0; i++) next[i * n + i] += 1;\n"
    "z = y, y = next;\n"
    "}\n"
    "return y;\n"
    "}";

void ag_exponential_in_c(ag_c_call *call) {
    bool complex = ag_is_complex(call->out->type.dtype);
    long n = ag_c_size(call->out, -1), side = n << complex, matrices = 1L << (call->inputs - 1);
    long size = side * side;
    ag_c_helper(call->unit, AG_F64, "jet_product", jet_product);
    ag_c_helper(call->unit, AG_F64, "jet_exponential", jet_exponential);
    ag_c_scratch(call, AG_F64, "jet", 3 * matrices * size);
    ag_c_over_batch(call, call->out->type.rank - 2);
    const char *over_elements = ag_c_string(
        call->unit, "for (long i = 0; i < %ld; i++) {\nfor (long j = 0; j < %ld; j++) {", n, n);
    ag_c_code(
        call,
        "for (long k = 0; k < %ld; k++) jet[k] = 0;\n%s\ndouble *const at = jet + %ld * i + j;",
        matrices * size, over_elements, side);
    for (int k = 0; k < call->inputs; k++) {
        long first = (1L << k) / 2 * size;
        if (complex)
            ag_c_code(call,
                      "at[%ld] = at[%ld] = $x%d[i][j][0];\nat[%ld] = -(at[%ld] = $x%d[i][j][1]);",
                      first, first + n * side + n, k, first + n, first + n * side, k);
        else
            ag_c_code(call, "at[%ld] = $x%d[i][j];", first, k);
    }
    ag_c_code(call, "}\n}\nconst double *const y = @_jet_exponential_f64(%ld, %ld, jet) + %ld;\n%s",
              side, matrices, (matrices - 1) * size, over_elements);
    ag_c_code(call, "$y0[i][j]%s = ($T)y[%ld * i + j];", complex ? "[0]" : "", side);
    if (complex) ag_c_code(call, "$y0[i][j][1] = ($T)y[%ld * (i + %ld) + j];", side, n);
}
