/* What the tests of the native back end share. No sanitizer sees generated code, so its data lie
 * against pages that cannot be touched. */
#ifndef TESTS_NATIVE_PAGES_H
#define TESTS_NATIVE_PAGES_H

#include "support/compare.h"
#include "support/compiler.h"
#include "support/random.h"

#include <criterion/criterion.h>

/* `count` stretches of memory, `pitch` apart, with a guard page on either side of each. */
typedef struct {
    char *first;
    int64_t bytes, pitch, count;
} fenced;

fenced map_fenced(int64_t count, int64_t least_bytes);
void unmap_fenced(fenced f);

/* The start of so many bytes of a stretch, which touch one of its guards. */
static inline char *against_guard(fenced f, int64_t stretch, int64_t bytes, bool at_end) {
    return f.first + stretch * f.pitch + (at_end ? f.bytes - bytes : 0);
}

/* Whether plans should become machine code here. */
bool has_back_end(void);

/* The executable memory that no file is behind. Fails the test if any mapping is writable too. */
int64_t generated_bytes(void);

/* A zero of either sign, an infinity or NaN. */
double special_value(rng *r);

#endif
