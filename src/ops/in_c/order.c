/* Sorting and searching as C text, in the order of kernels/order/order.h. */
#include "backend/c/call.h"
#include "ops/in_c/in_c.h"

static const char *is_before(ag_c_call *call) {
    ag_dtype dtype = call->in->type.dtype;
    return ag_c_helper(call->unit, dtype, "is_before",
                       dtype == AG_I64
                           ? "static int $N($T a, $T b) { return a < b; }"
                           : "/* NaN is the greatest number. */\n"
                             "static int $N($T a, $T b) { return a == a && !(b <= a); }");
}

/* A merge sort, which is stable. */
void ag_argsort_in_c(ag_c_call *call) {
    int64_t axis = call->attr.at[0];
    long n = ag_c_size(call->in, axis);
    ag_c_scratch(call, AG_I64, "room", 2 * n);
    ag_c_over_lines(call, axis);
    ag_c_code(call,
              "const long n = %ld;\nint64_t *from = room, *to = room + n;\n"
              "for (long k = 0; k < n; k++) from[k] = k;\n"
              "for (long run = 1; run < n; run *= 2) {\n"
              "for (long start = 0; start < n; start += 2 * run) {\n"
              "const long middle = start + run < n ? start + run : n;\n"
              "const long end = middle + run < n ? middle + run : n;\n"
              "for (long k = start, a = start, b = middle; k < end; k++)\n"
              "    to[k] = a == middle || (b < end && %s(%s)) ? from[b++] : from[a++];\n"
              "}\n"
              "int64_t *const merged = to;\nto = from, from = merged;\n"
              "}\n"
              "for (long k = 0; k < %ld; k++) $y0[k] = from[k];",
              n, is_before(call),
              call->attr.at[1] ? "$x0[from[a]], $x0[from[b]]" : "$x0[from[b]], $x0[from[a]]",
              ag_c_size(call->out, axis));
}

void ag_searchsorted_in_c(ag_c_call *call) {
    ag_c_over_lines(call, -1);
    ag_c_code(call,
              "for (long k = 0; k < %ld; k++) {\nlong low = 0, high = %ld;\n"
              "while (low < high) {\nconst long middle = low + (high - low) / 2;",
              ag_c_size(call->out, -1), ag_c_size(call->in, -1));
    ag_c_code(call,
              call->attr.at[0] ? "if (!%s($x1[k], $x0[middle])) low = middle + 1;"
                               : "if (%s($x0[middle], $x1[k])) low = middle + 1;",
              is_before(call));
    ag_c_code(call, "else high = middle;\n}\n$y0[k] = low;");
}

void ag_first_extreme_in_c(ag_c_call *call) {
    ag_c_over_lines(call, call->attr.at[0]);
    ag_c_code(
        call,
        "long best = 0;\nfor (long k = 1; k < %ld; k++)\n    if (%s) best = k;\n$y0[0] = best;",
        ag_c_size(call->in, call->attr.at[0]),
        ag_c_beats(call->unit, call->in->type.dtype, "$x0[k]", "$x0[best]", call->attr.at[1]));
}
