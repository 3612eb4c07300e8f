/* The two floating formats, and the size of their last place. */
#ifndef TESTS_ACCURACY_FORMATS_H
#define TESTS_ACCURACY_FORMATS_H

#include <ambigrad/types.h>

#include <float.h>
#include <math.h>

typedef struct {
    const char *name;
    ag_dtype dtype;
    int digits, least_exponent, most_exponent;
    double largest;
} format;

static const format f32 = {"f32", AG_F32, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP, FLT_MAX};
static const format f64 = {"f64", AG_F64, DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP, DBL_MAX};

static inline double narrowed(format f, double x) { return f.dtype == AG_F32 ? (float)x : x; }

static inline double ulp(format f, double x) {
    int exponent = x == 0 ? f.least_exponent : ilogb(x) + 1;
    return ldexp(1, (exponent < f.least_exponent ? f.least_exponent : exponent) - f.digits);
}

#endif
