/* Comparing tensors, with a message that says where they differ. */
#ifndef TESTS_COMPARE_H
#define TESTS_COMPARE_H

#include <ambigrad/ambigrad.h>

static inline bool is_floating(ag_dtype dtype) { return dtype >= AG_F32; }
static inline bool is_complex(ag_dtype dtype) { return dtype >= AG_C64; }

/* "f32" and so on. */
const char *dtype_name(ag_dtype dtype);

/* Text, returned by value so that it can stand in an argument list. */
typedef struct {
    char text[512];
} phrase;

__attribute__((format(printf, 1, 2))) phrase say(const char *format, ...);
/* "[2, 3]". */
phrase ints_text(ag_ints list);
/* "f32[2, 3]". */
phrase tensor_type(const ag_tensor *x);

/* Empty if type and shape agree and |got - expected| <= atol + rtol |expected| for each real
 * number. Integers, bools and infinities must be equal, and NaN matches only NaN. Otherwise names
 * the first element that differs, or the error that the context holds. */
phrase difference(ag_tensor *got, ag_tensor *expected, double rtol, double atol);

/* The largest finite magnitude of a real or imaginary part; 0 if there is none. */
double largest_part(ag_tensor *x);

/* A Criterion expectation: `difference` is empty. The rest is a printf format and its values. */
#define EXPECT_CLOSE(got, expected, rtol, atol, ...)                                               \
    do {                                                                                           \
        phrase why_ = difference(got, expected, rtol, atol);                                       \
        if (why_.text[0]) cr_expect_fail("%s: %s", say(__VA_ARGS__).text, why_.text);              \
    } while (0)

#endif
