/* Comparing two functions under every nesting of the transforms. */
#ifndef TESTS_NESTINGS_H
#define TESTS_NESTINGS_H

#include "compare.h"

/* Applies `stages` to both functions, the first letter innermost, and compares all results:
 *   f  ag_jvp    r  ag_vjp    m  ag_vmap over a random choice of inputs    c  ag_compile (of `f`)
 * Tangents and cotangents are random, and vary at the next stage too. Empty if each number is
 * within `tolerance` of the largest in its tensor or, since a tensor may cancel to zero, of a
 * thousandth of the largest in any. Otherwise says what differs, or the error. */
phrase nesting_difference(ag_fn *f, ag_fn *reference, ag_list in, ag_ints wrt, const char *stages,
                          double tolerance);

/* The first difference among all nestings of up to three of f, r and m, with up to `order`
 * derivatives, each eager and compiled. */
phrase any_nesting_difference(ag_fn *f, ag_fn *reference, ag_list in, ag_ints wrt, int order,
                              double tolerance);

#define EXPECT_NO_DIFFERENCE(found)                                                                \
    do {                                                                                           \
        phrase why_ = (found);                                                                     \
        if (why_.text[0]) cr_expect_fail("%s", why_.text);                                         \
    } while (0)

#endif
