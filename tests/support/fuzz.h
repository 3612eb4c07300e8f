/* A fuzzed program is a folder: libFuzzer and the folder's seeded.c both call this one entry. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Aborts if a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The rest is a printf format and its values. */
#define REQUIRE(property, ...)                                                                     \
    ((property) ? (void)0                                                                          \
                : (fprintf(stderr, "%s:%d: %s fails: ", __FILE__, __LINE__, #property),            \
                   fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), abort()))

/* The inputs that the seeded version tries: `usual`, unless AG_FUZZ_RUNS asks for more. */
static inline long seeded_runs(long usual) {
    const char *asked = getenv("AG_FUZZ_RUNS");
    return asked ? strtol(asked, NULL, 10) : usual;
}

#endif
