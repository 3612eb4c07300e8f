#include "compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

const char *dtype_name(ag_dtype dtype) {
    static const char *const names[] = {"bool", "i64", "f32", "f64", "c64", "c128"};
    return names[dtype];
}

phrase say(const char *format, ...) {
    phrase said;
    va_list values;
    va_start(values, format);
    vsnprintf(said.text, sizeof said.text, format, values);
    va_end(values);
    return said;
}

phrase ints_text(ag_ints list) {
    phrase items = {""};
    for (int k = 0; k < list.count; k++)
        items = say("%s%s%" PRId64, items.text, k ? ", " : "", list.at[k]);
    return say("[%s]", items.text);
}

phrase tensor_type(const ag_tensor *x) {
    return say("%s%s", dtype_name(ag_dtype_of(x)), ints_text(ag_shape_of(x)).text);
}

static int parts(const ag_tensor *x) { return is_complex(ag_dtype_of(x)) ? 2 : 1; }

static double part(const void *data, ag_dtype dtype, int64_t i) {
    switch (dtype) {
    case AG_BOOL: return ((const unsigned char *)data)[i];
    case AG_I64: return (double)((const int64_t *)data)[i];
    case AG_F32:
    case AG_C64: return ((const float *)data)[i];
    default: return ((const double *)data)[i];
    }
}

static bool part_matches(const void *got, const void *expected, ag_dtype dtype, int64_t i,
                         double rtol, double atol) {
    if (dtype == AG_I64) return ((const int64_t *)got)[i] == ((const int64_t *)expected)[i];
    double a = part(got, dtype, i), b = part(expected, dtype, i);
    if (isnan(b)) return isnan(a);
    if (dtype == AG_BOOL || isinf(b)) return a == b;
    return fabs(a - b) <= atol + rtol * fabs(b);
}

static phrase position(const ag_tensor *x, int64_t i) {
    ag_ints shape = ag_shape_of(x);
    int64_t index[AG_MAX_RANK] = {0}, flat = i / parts(x);
    for (int k = shape.count - 1; k >= 0; k--) {
        index[k] = flat % shape.at[k];
        flat /= shape.at[k];
    }
    const char *which = parts(x) == 1 ? "" : i % 2 ? " (imaginary part)" : " (real part)";
    return say("%s%s", ints_text((ag_ints){index, shape.count}).text, which);
}

phrase difference(ag_tensor *got, ag_tensor *expected, double rtol, double atol) {
    const void *a = ag_data(got), *b = ag_data(expected);
    ag_tensor *both[] = {got, expected};
    for (int k = 0; k < 2; k++)
        if (both[k] && ag_status(ag_context_of(both[k])))
            return say("error: %s", ag_message(ag_context_of(both[k])));
    if (!got || !expected) return say("the %s tensor is NULL", got ? "expected" : "computed");
    if (strcmp(tensor_type(got).text, tensor_type(expected).text) != 0)
        return say("got %s, expected %s", tensor_type(got).text, tensor_type(expected).text);

    ag_dtype dtype = ag_dtype_of(got);
    int64_t count = ag_count(got) * parts(got), wrong = 0, first = 0;
    for (int64_t i = count - 1; i >= 0; i--)
        if (!part_matches(a, b, dtype, i, rtol, atol)) wrong++, first = i;
    if (!wrong) return (phrase){""};
    int digits = dtype == AG_F32 || dtype == AG_C64 ? 9 : 17;
    return say("element %s of %s: got %.*g, expected %.*g (%" PRId64 " of %" PRId64
               " differ; rtol %g, atol %g)",
               position(got, first).text, tensor_type(got).text, digits, part(a, dtype, first),
               digits, part(b, dtype, first), wrong, count, rtol, atol);
}

double largest_part(ag_tensor *x) {
    const void *data = ag_data(x);
    ag_dtype dtype = ag_dtype_of(x);
    double largest = 0;
    for (int64_t i = 0, count = data ? ag_count(x) * parts(x) : 0; i < count; i++) {
        double size = fabs(part(data, dtype, i));
        if (size > largest && isfinite(size)) largest = size;
    }
    return largest;
}
