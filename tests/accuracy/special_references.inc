/* The special functions that MPFR lacks, for references.c. A loop keeps its state outside the ring.
 */

/* The series 1 + r(1) x + r(1) r(2) x^2 + ..., where r(k) = (a + k) (b + k) / (k (c + k)), and an
 * infinite a, b or c drops its factor. `skip` leaves out the 1. It may be asymptotic only. */
static exact hypergeometric(double a, double b, double c, exact x, bool skip) {
    mpfr_t at, term, sum;
    mpfr_inits2(mpfr_get_prec(x), at, term, sum, NULL);
    mpfr_set(at, x, MPFR_RNDN);
    mpfr_set_d(term, 1, MPFR_RNDN);
    mpfr_set_d(sum, !skip, MPFR_RNDN);
    for (int k = 1; k == 1 || (mpfr_regular_p(term) &&
                               mpfr_get_exp(term) > mpfr_get_exp(sum) - mpfr_get_prec(sum));
         k++) {
        mpfr_mul(term, term, at, MPFR_RNDN);
        mpfr_mul_d(term, term, (isinf(a) ? 1 : a + k) * (isinf(b) ? 1 : b + k), MPFR_RNDN);
        mpfr_div_d(term, term, k * (isinf(c) ? 1 : c + k), MPFR_RNDN);
        mpfr_add(sum, sum, term, MPFR_RNDN);
    }
    mpfr_ptr y = fresh();
    mpfr_set(y, sum, MPFR_RNDN);
    mpfr_clears(at, term, sum, NULL);
    return y;
}

/* Whether a series whose least term is about exp(-size) reaches the precision in use. */
static bool is_asymptotic(exact size) {
    return mpfr_cmp_d(size, 0.75 * (double)mpfr_get_prec(size)) > 0;
}

/* sqrt(pi) x erfcx(x) - 1 */
static exact erfcx_excess(exact x) {
    if (ABOVE(0) && is_asymptotic(square_(x)))
        return hypergeometric(0, -0.5, INFINITY, neg_(recip_(square_(x))), true);
    return sub(mul(mul(sqrt_(PI), x), mul(exp_(square_(x)), erfc_(x))), N(1));
}
RULE(erfcx,
     ABOVE(1) ? over(add(N(1), erfcx_excess(x)), mul(sqrt_(PI), x))
              : mul(exp_(square_(x)), erfc_(x)),
     over(mul(N(2), erfcx_excess(x)), sqrt_(PI)))

#define LEFT_ERFCX erfcx_(neg_(mul(x, sqrt_(N(0.5)))))
RULE(log_ndtr,
     BELOW(0) ? sub(log_(mul(N(0.5), LEFT_ERFCX)), mul(N(0.5), square_(x)))
              : log1p_(neg_(ndtr_(neg_(x)))),
     over(sqrt_(over(N(2), PI)), LEFT_ERFCX))

/* The y with erfc(y) = rest, by Newton's method on the logarithm, which is concave. */
static exact inverse_erfc(exact rest) {
    if (mpfr_sgn(rest) <= 0) return mpfr_zero_p(rest) ? N(INFINITY) : UNDEFINED;
    double goal = rounded(log_(rest)), guess = sqrt(-goal);
    for (int k = 0; k < 8; k++) {
        double scaled = guess < 20 ? erfc(guess) * exp(guess * guess)
                                   : (1 - 0.5 / (guess * guess)) / (sqrt(M_PI) * guess);
        guess += (log(scaled) - guess * guess - goal) * scaled / M_2_SQRTPI;
    }
    exact y = N(guess);
    for (int bits = guess < 20 ? 40 : 25; bits < mpfr_get_prec(rest); bits *= 2) {
        exact tail = erfc_(y);
        y = sub(y, over(mul(log_(over(tail, rest)), tail), erfc_slope(y)));
    }
    return y;
}
RULE(erfinv,
     IS_TINY ? mul(x, mul(N(0.5), sqrt_(PI))) : mul(sign_(x), inverse_erfc(sub(N(1), abs_(x)))),
     recip_(erf_slope(erfinv_(x))))
RULE(ndtri,
     mul(sqrt_(N(2)), BELOW(0.25) ? neg_(inverse_erfc(add(x, x))) : erfinv_(sub(add(x, x), N(1)))),
     recip_(ndtr_slope(ndtri_(x))))

/* By reflection, recurrence, and the asymptotic series, whose terms come from zeta. */
static exact digamma_slope(exact x) {
    if (BELOW(0))
        return sub(square_(over(PI, sin_(mul(PI, sub(x, round_(x)))))),
                   digamma_slope(sub(N(1), x)));
    enum { most_terms = 64 };
    static mpfr_t bernoulli[most_terms];
    static mpfr_prec_t precision;
    int count = (int)mpfr_get_prec(x) / 8;
    for (int k = 1; precision != mpfr_get_prec(x) && k <= count; k++) {
        mpfr_ptr zeta = fresh();
        mpfr_zeta(zeta, N(1 - 2 * k), MPFR_RNDN);
        mpfr_init2(bernoulli[k - 1], mpfr_get_prec(x));
        mpfr_mul_d(bernoulli[k - 1], zeta, -2 * k, MPFR_RNDN);
    }
    precision = mpfr_get_prec(x);
    mpfr_ptr sum = fresh(), term = fresh();
    exact r = recip_(add(x, N(3 * count))), u = square_(r);
    mpfr_set_d(sum, 0, MPFR_RNDN);
    for (int k = count; k > 0; k--) mpfr_fma(sum, sum, u, bernoulli[k - 1], MPFR_RNDN);
    mpfr_set(sum, add(r, mul(u, add(N(0.5), mul(r, sum)))), MPFR_RNDN);
    for (int k = 0; k < 3 * count; k++) {
        mpfr_add_d(term, x, k, MPFR_RNDN);
        mpfr_pow_si(term, term, -2, MPFR_RNDN);
        mpfr_add(sum, sum, term, MPFR_RNDN);
    }
    return sum;
}

/* exp(-x) I(x) / x^order, for x >= 0, from the power series. */
static exact near_bessel(int order, exact x) {
    exact sum = hypergeometric(INFINITY, INFINITY, order, mul(N(0.25), square_(x)), false);
    return mul(mul(sum, N(order ? 0.5 : 1)), exp_(neg_(x)));
}
/* sqrt(2 pi x) exp(-x) I(x) - 1, for a large x. */
static exact far_bessel(int order, exact x) {
    return hypergeometric(order - 0.5, -order - 0.5, INFINITY, over(N(0.5), x), true);
}
#define SIZE abs_(x)
#define IS_FAR is_asymptotic(add(SIZE, SIZE))
#define OVER_ROOT(y) over(y, sqrt_(mul(mul(N(2), PI), SIZE)))
DEFINE(i0e_, IS_FAR ? OVER_ROOT(add(N(1), far_bessel(0, SIZE))) : near_bessel(0, SIZE))
DEFINE(i1e_over_x,
       IS_FAR ? over(OVER_ROOT(add(N(1), far_bessel(1, SIZE))), SIZE) : near_bessel(1, SIZE))
DEFINE(bessel_gap, IS_FAR ? OVER_ROOT(sub(far_bessel(0, SIZE), far_bessel(1, SIZE)))
                          : sub(i0e_(x), mul(SIZE, i1e_over_x(x))))
SLOPE(i0e, neg_(mul(sign_(x), bessel_gap(x))))
RULE(i1e, mul(x, i1e_over_x(x)), sub(bessel_gap(x), i1e_over_x(x)))

exact exact_lbeta(exact a, exact b) { return sub(add(lgamma_(a), lgamma_(b)), lgamma_(add(a, b))); }
exact exact_xlogy(exact a, exact b) { return mul(a, log_(b)); }
exact exact_xlog1py(exact a, exact b) { return mul(a, log1p_(b)); }

/* By the classical continued fraction (DLMF 8.17.22), to 200 bits. */
exact exact_betainc(exact a, exact b, exact x, exact rest) {
    mpfr_t c, d, y, step, t, before;
    mpfr_inits2(mpfr_get_prec(x), c, d, y, step, t, before, NULL);
    exact lead = sub(add(exact_xlogy(a, x), exact_xlogy(b, rest)), exact_lbeta(a, b));
    exact sum = add(a, b);
    mpfr_set(y, over(exp_(lead), a), MPFR_RNDN);
    mpfr_set_d(c, 1, MPFR_RNDN);
    mpfr_set_d(d, 0, MPFR_RNDN);
    for (int n = 1; mpfr_regular_p(y); n++) {
        int m = n / 2;
        if (n % 2) {
            mpfr_set(before, y, MPFR_RNDN);
            mpfr_add_si(step, a, m, MPFR_RNDN);
            mpfr_si_sub(t, -m, sum, MPFR_RNDN);
        } else {
            mpfr_sub_si(step, b, m, MPFR_RNDN);
            mpfr_set_si(t, m, MPFR_RNDN);
        }
        mpfr_mul(step, step, t, MPFR_RNDN);
        mpfr_mul(step, step, x, MPFR_RNDN);
        for (int k = n - 1; k <= n; k++) {
            mpfr_add_si(t, a, k, MPFR_RNDN);
            mpfr_div(step, step, t, MPFR_RNDN);
        }
        mpfr_mul(d, d, step, MPFR_RNDN);
        mpfr_add_si(d, d, 1, MPFR_RNDN);
        mpfr_div(c, step, c, MPFR_RNDN);
        mpfr_add_si(c, c, 1, MPFR_RNDN);
        mpfr_si_div(d, 1, d, MPFR_RNDN);
        mpfr_mul(t, c, d, MPFR_RNDN);
        mpfr_div(y, y, t, MPFR_RNDN);
        mpfr_sub(t, y, before, MPFR_RNDN);
        if (n % 2 == 0 && n > 2 && (mpfr_zero_p(t) || mpfr_get_exp(t) < mpfr_get_exp(y) - 200))
            break;
    }
    mpfr_ptr result = fresh();
    mpfr_set(result, y, MPFR_RNDN);
    mpfr_clears(c, d, y, step, t, before, NULL);
    return result;
}
