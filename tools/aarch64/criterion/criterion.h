/* The part of Criterion that the emulated tests use. The real one starts its own program again for
 * each test, which an emulator cannot follow. */
#ifndef EMULATED_CRITERION_H
#define EMULATED_CRITERION_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEST_SKIPPED = 77 };

void add_test(const char *name, void (*run)(void));
/* Counts a failure and begins its line, unless the property holds. Returns whether it does. */
bool holds(bool property, const char *file, int line);

/* A suite can only tidy up, which the end of each test's process makes needless. */
#define TestSuite(name, ...)                                                                       \
    const struct { void (*fini)(void); } name##_suite = {__VA_ARGS__}

#define Test(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void add_##suite##_##name(void) {                          \
        add_test(#suite "/" #name, suite##_##name);                                                \
    }                                                                                              \
    static void suite##_##name(void)

#define CHECK_(otherwise, property, ...)                                                           \
    (holds(property, __FILE__, __LINE__) ? (void)0 : (printf(" " __VA_ARGS__), puts(""), otherwise))
#define cr_expect(...) CHECK_((void)0, __VA_ARGS__)
#define cr_assert(...) CHECK_(exit(EXIT_FAILURE), __VA_ARGS__)
#define cr_expect_fail(...) cr_expect(false, __VA_ARGS__)
#define cr_assert_fail(...) cr_assert(false, __VA_ARGS__)
#define cr_skip_test(why) (puts(why), exit(TEST_SKIPPED))

#endif
