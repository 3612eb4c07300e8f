/* Truncated Taylor series in up to three variables. A formula that runs on them gives its mixed
 * derivatives beside its value. The includer defines the type `real`, which may be a vector, the
 * type `flags` of its comparisons, `series` with its coefficients `c`, and these:
 *
 *     TERMS(x), DEGREE(x)    the number of coefficients, and the highest total degree
 *     ADDS_UP(x, i, j)       whether terms i and j multiply to term i + j, or else are cut off
 *     LITERAL(number), CHOOSE(flags, a, b), SOME(flags), NOT(flags), and the functions of math.h on
 *     a `real` as LOG, LOG1P, EXP, EXPM1, SQRT, FABS and RINT */

static inline series constant(series like, real value) {
    for (int k = 1; k < TERMS(like); k++) like.c[k] = LITERAL(0);
    like.c[0] = value;
    return like;
}

static inline series number(series like, double value) { return constant(like, LITERAL(value)); }

static inline series plus(double value, series x) {
    x.c[0] += value;
    return x;
}

static inline series scaled(real factor, series x) {
    for (int k = 0; k < TERMS(x); k++) x.c[k] *= factor;
    return x;
}

static inline series times(double factor, series x) { return scaled(LITERAL(factor), x); }

static inline series add(series a, series b) {
    for (int k = 0; k < TERMS(a); k++) a.c[k] += b.c[k];
    return a;
}

static inline series sub(series a, series b) {
    for (int k = 0; k < TERMS(a); k++) a.c[k] -= b.c[k];
    return a;
}

static inline series mul(series a, series b) {
    for (int k = TERMS(a) - 1; k >= 0; k--) {
        a.c[k] *= b.c[0];
        for (int i = 0; i < k; i++)
            if (ADDS_UP(a, i, k - i)) a.c[k] += a.c[i] * b.c[k - i];
    }
    return a;
}

static inline series over(series a, series b) {
    for (int k = 0; k < TERMS(a); k++) {
        for (int i = 0; i < k; i++)
            if (ADDS_UP(a, i, k - i)) a.c[k] -= a.c[i] * b.c[k - i];
        a.c[k] /= b.c[0];
    }
    return a;
}

static inline series inverse(series x) { return over(number(x, 1), x); }

static inline series choose(flags which, series a, series b) {
    for (int k = 0; k < TERMS(a); k++) a.c[k] = CHOOSE(which, a.c[k], b.c[k]);
    return a;
}

static inline series with_value(series x, real value) {
    x.c[0] = value;
    return x;
}

static inline series polynomial(const double *term, int count, series x) {
    series sum = number(x, term[count - 1]);
    for (int k = count - 2; k >= 0; k--) sum = plus(term[k], mul(sum, x));
    return sum;
}

/* log x, less its value. */
static inline series ln_change(series x) {
    series step = with_value(x, LITERAL(0)), sum = number(x, 0);
    for (int k = 1; k < TERMS(x); k++) step.c[k] /= x.c[0];
    for (int k = DEGREE(x); k > 0; k--) sum = mul(step, plus(1.0 / k, times(-1, sum)));
    return sum;
}

static inline series ln(series x) { return with_value(ln_change(x), LOG(x.c[0])); }
static inline series ln1p(series x) { return with_value(ln_change(plus(1, x)), LOG1P(x.c[0])); }

static inline series exponential(series x) {
    series step = with_value(x, LITERAL(0)), sum = number(x, 1);
    for (int k = DEGREE(x); k > 0; k--) sum = plus(1, times(1.0 / k, mul(step, sum)));
    return scaled(EXP(x.c[0]), sum);
}

/* Whether a term still changes some coefficient of the sum. A NaN does not. */
static inline flags matters(series term, series sum, double tolerance) {
    flags found = FABS(term.c[0]) > tolerance * FABS(sum.c[0]);
    for (int k = 1; k < TERMS(term); k++) found |= FABS(term.c[k]) > tolerance * FABS(sum.c[k]);
    return found;
}
