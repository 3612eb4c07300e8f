/* A context for each test, and expectations about it. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include "compare.h"

#include <criterion/criterion.h>
#include <string.h>

static ag_ctx *ctx;

static inline void open_context(void) { ctx = ag_ctx_new(NULL); }

static inline void close_context(void) { ag_ctx_free(ctx); }

/* A test fails if it leaves an error in the context. Criterion has fixed the verdict by the time
 * it runs `.fini`, so the check is made a part of each test's body. */
#undef Test
#define Test(...) TEST_THEN_CHECK(__VA_ARGS__, .sentinel_ = 0)
#define TEST_THEN_CHECK(suite, name, ...)                                                          \
    static void suite##_##name##_body(void);                                                       \
    CR_TEST_BASE(suite, name, __VA_ARGS__) {                                                       \
        suite##_##name##_body();                                                                   \
        if (ctx) cr_expect_eq(ag_status(ctx), AG_OK, "left an error: %s", ag_message(ctx));        \
    }                                                                                              \
    static void suite##_##name##_body(void)

#define SUITE_WITH_CONTEXT(name) TestSuite(name, .init = open_context, .fini = close_context)

#define COUNT_OF(type, ...) ((int64_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define VECTOR_OF(dtype, type, ...)                                                                \
    ag_from(ctx, dtype, AG_SHAPE(COUNT_OF(type, __VA_ARGS__)), (type[]){__VA_ARGS__})
#define REALS(...) VECTOR_OF(AG_F64, double, __VA_ARGS__)
#define INTEGERS(...) VECTOR_OF(AG_I64, int64_t, __VA_ARGS__)
#define MATRIX(rows, ...) ag_reshape(REALS(__VA_ARGS__), AG_SHAPE(rows, -1))
#define SCALAR(value) ag_full(ctx, AG_F64, AG_SCALAR, value)

#define EXPECT_SAME(got, expected) EXPECT_CLOSE(got, expected, 1e-13, 0, "%s", #got)

/* The call fails with this code and these words, and the context works again afterwards. */
#define EXPECT_ERROR(call, code, words)                                                            \
    do {                                                                                           \
        (void)(call);                                                                              \
        phrase why_ = unexpected_error(code, words);                                               \
        if (why_.text[0]) cr_expect_fail("%s: %s", #call, why_.text);                              \
    } while (0)

static inline phrase unexpected_error(ag_code code, const char *words) {
    phrase why = {""};
    if (ag_status(ctx) != code || !strstr(ag_message(ctx), words))
        why = say("got code %d, \"%s\"", ag_status(ctx), ag_message(ctx));
    ag_clear_error(ctx);
    if (ag_item(ag_add(SCALAR(1), 2)) != 3) why = say("the context no longer works");
    return why;
}

#endif
