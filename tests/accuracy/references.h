/* The unary rules and their slopes in MPFR, written apart from the library's formulas. */
#ifndef TESTS_ACCURACY_REFERENCES_H
#define TESTS_ACCURACY_REFERENCES_H

#include "kernels/elementwise.h"

#include <mpfr.h>

/* Results live in a ring of numbers, which a few hundred further operations overwrite. */
typedef mpfr_srcptr exact;
typedef exact exact_function(exact x);

typedef struct {
    const char *name;
    exact_function *value, *slope; /* a step rule has no slope */
    bool activation;
} reference;

extern const reference references[AG_UNARY_RULE_COUNT];

/* Call this first. */
void set_precision(int bits);
exact number(double x);
exact add(exact a, exact b);
exact sub(exact a, exact b);
exact mul(exact a, exact b);
exact over(exact a, exact b);
/* The functions of several operands. The incomplete beta function I(a, b, x) comes with 1 - x, and
 * converges for x < (a + 1) / (a + b + 2). */
exact exact_lbeta(exact a, exact b);
exact exact_xlogy(exact a, exact b);
exact exact_xlog1py(exact a, exact b);
exact exact_betainc(exact a, exact b, exact x, exact rest);
double rounded(exact x);

#endif
