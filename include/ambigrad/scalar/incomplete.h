/** @file
 * The incomplete gamma and beta functions on doubles. Nothing here is for direct use.
 */
#ifndef AMBIGRAD_SCALAR_INCOMPLETE_H
#define AMBIGRAD_SCALAR_INCOMPLETE_H

#include "../types.h"

enum { AG_GAMMAINC_, AG_GAMMAINCC_, AG_BETAINC_ };

/** One of the three functions, differentiated so many times by a, by b and by x. */
typedef struct {
    uint8_t function, order[3];
} ag_incomplete_partial_;

static inline ag_incomplete_partial_ ag_next_partial_(ag_incomplete_partial_ f, int operand) {
    f.order[operand]++;
    return f;
}

/** The gamma functions ignore `b`. Past the highest order it gives NaN. */
AG_API __attribute__((const)) double ag_incomplete_(ag_incomplete_partial_ f, double a, double b,
                                                    double x);

/* The three functions of a scalar type, from its `incomplete_`. */
#define AG_INCOMPLETE_FUNCTIONS_(type, NAME)                                                       \
    static inline AG_UNUSED type NAME(gammainc)(type a, type x) {                                  \
        ag_incomplete_partial_ f = {AG_GAMMAINC_, {0, 0, 0}};                                      \
        return NAME(incomplete_)(f, a, a, x);                                                      \
    }                                                                                              \
    static inline AG_UNUSED type NAME(gammaincc)(type a, type x) {                                 \
        ag_incomplete_partial_ f = {AG_GAMMAINCC_, {0, 0, 0}};                                     \
        return NAME(incomplete_)(f, a, a, x);                                                      \
    }                                                                                              \
    static inline AG_UNUSED type NAME(betainc)(type a, type b, type x) {                           \
        ag_incomplete_partial_ f = {AG_BETAINC_, {0, 0, 0}};                                       \
        return NAME(incomplete_)(f, a, b, x);                                                      \
    }

#endif
