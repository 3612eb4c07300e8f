/* What the tests of the native back end share. No sanitizer sees generated code, so its data lie
 * against pages that cannot be touched. */
#ifndef TESTS_NATIVE_PAGES_H
#define TESTS_NATIVE_PAGES_H

#include "support/compare.h"
#include "support/compiler.h"
#include "support/fenced.h"
#include "support/random.h"

#include <criterion/criterion.h>

/* Whether plans should become machine code here. */
bool has_back_end(void);

/* The executable memory that no file is behind. Fails the test if any mapping is writable too. */
int64_t generated_bytes(void);

/* A zero of either sign, an infinity or NaN. */
double special_value(rng *r);

#endif
