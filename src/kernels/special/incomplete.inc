/* The regularised incomplete gamma and beta functions inside their domains, on the series of
 * taylor.inc. Each is computed for its smaller tail, as a prefactor times
 *
 *   - a power series or a continued fraction, which take about sqrt(shape) steps near the mean, or
 *   - for huge shapes, a quadrature of the density, which is then close to a Gaussian.
 *
 * A tiny shape puts nearly all the mass on one side, and has a series of its own for the other.
 * Where `real` is a vector, a method runs for the lanes that it is given, and a lane that has
 * converged stands still, so no result depends on its neighbours. */

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static const double tiny_shape = 0.5, stirling_from = 8, huge_shape = 1000;
enum { most_steps = 2000 };

/* B(2k) / (2k (2k - 1)), the terms of Stirling's series. */
static const double stirling_terms[] = {
    1.0 / 12,        -1.0 / 360, 1.0 / 1260,       -1.0 / 1680,      1.0 / 1188,
    -691.0 / 360360, 1.0 / 156,  -3617.0 / 122400, 43867.0 / 244188, -174611.0 / 125400};

/* The Taylor series of (1 / Gamma(1 + f) - 1) / f. */
static const double inverse_gamma_terms[] = {
    0.5772156649015329,      -0.6558780715202539,    -0.04200263503409524,
    0.16653861138229148,     -0.04219773455554433,   -0.009621971527876973,
    0.0072189432466631,      -0.0011651675918590652, -0.00021524167411495098,
    0.0001280502823881162,   -2.013485478078824e-05, -1.2504934821426706e-06,
    1.133027231981696e-06,   -2.056338416977607e-07, 6.116095104481416e-09,
    5.002007644469223e-09,   -1.18127457048702e-09,  1.0434267116911005e-10,
    7.782263439905071e-12,   -3.696805618642206e-12, 5.100370287454476e-13,
    -2.0583260535665066e-14, -5.348122539423018e-15, 1.2267786282382608e-15,
    -1.1812593016974588e-16, 1.1866922547516004e-18, 1.4123806553180319e-18,
    -2.29874568443537e-19,   1.7144063219273374e-20, 1.337351730493693e-22,
    -2.0542335517666728e-22, 2.736030048608e-23,     -1.7323564459105165e-24,
    -2.3606190244992872e-26};

/* The positive nodes of the Gauss-Legendre rule of 32 points, each with its weight. */
static const double legendre_rule[][2] = {
    {0.04830766568773832, 0.0965400885147278},  {0.1444719615827965, 0.09563872007927486},
    {0.23928736225213706, 0.09384439908080457}, {0.33186860228212767, 0.09117387869576389},
    {0.42135127613063533, 0.08765209300440381}, {0.5068999089322294, 0.08331192422694675},
    {0.5877157572407623, 0.07819389578707031},  {0.6630442669302152, 0.0723457941088485},
    {0.7321821187402897, 0.06582222277636185},  {0.7944837959679424, 0.058684093478535544},
    {0.84936761373257, 0.050998059262376175},   {0.8963211557660521, 0.04283589802222668},
    {0.9349060759377397, 0.03427386291302143},  {0.9647622555875064, 0.02539206530926206},
    {0.9856115115452684, 0.01627439473090567},  {0.9972638618494816, 0.007018610009470096}};

/* log1p(s) - s, for |s| <= 0.4, from the series of atanh. */
static series ln1p_excess(series s) {
    series w = over(s, plus(2, s)), square = mul(w, w), sum = number(s, 0);
    for (int k = 29; k >= 3; k -= 2) sum = mul(square, plus(2.0 / k, sum));
    return mul(w, sub(sum, s));
}

/* 1 / Gamma(1 + f) - 1, for |f| <= 1/2. Each derivative needs more of its terms. */
static series inverse_gamma_excess(series f) {
    int count = DEGREE(f) < 8 ? 19 + 2 * DEGREE(f) : LENGTH_OF(inverse_gamma_terms);
    return mul(f, polynomial(inverse_gamma_terms, count, f));
}

/* 1 / Gamma(1 + z), for z below stirling_from. */
static series inverse_factorial(series z) {
    real whole = RINT(z.c[0]);
    series f = sub(z, constant(z, whole)), product = number(z, 1);
    for (int k = 1; k <= stirling_from && SOME(whole >= k); k++)
        product = choose(whole >= k, mul(product, plus(k, f)), product);
    return over(plus(1, inverse_gamma_excess(f)), product);
}

/* The Poisson probability m^z exp(-m) / Gamma(1 + z), or if `density`, the gamma density, which is
 * z / m times that. `gap` is m - z, which the caller may know better. */
static series poisson(series z, series m, series gap, bool density) {
    flags small = z.c[0] < stirling_from;
    series exponent = z, factor = z;
    if (SOME(small)) {
        /* An exponent near -1 would magnify the rounding of log m, so then m divides instead. */
        flags divides = z.c[0] < tiny_shape;
        exponent = sub(mul(density ? choose(divides, z, plus(-1, z)) : z, ln(m)), m);
        factor = inverse_factorial(z);
        if (density) factor = mul(choose(divides, over(z, m), z), factor);
    }
    if (SOME(NOT(small))) {
        series r = inverse(z), s = over(gap, z), ratio = ln(over(m, z));
        series large = choose(FABS(s.c[0]) <= 0.4, mul(z, ln1p_excess(s)), sub(mul(z, ratio), gap));
        series rest = mul(r, polynomial(stirling_terms, LENGTH_OF(stirling_terms), mul(r, r)));
        large = sub(large, add(rest, times(0.5, ln_change(z))));
        exponent = choose(small, exponent, density ? sub(large, ratio) : large);
        factor = choose(small, factor, constant(z, 0.39894228040143267794 / SQRT(z.c[0])));
    }
    series y = mul(factor, exponential(exponent));
    return choose(exponent.c[0] > -760, y, number(z, 0));
}

/* The continued fraction 1 / (b1 + a2 / (b2 + ...)), as a sum of ever smaller changes (Steed). */
typedef struct {
    series ratio, change, sum;
    flags active;
} fraction;

static inline fraction first_convergent(series b1, flags lanes) {
    series first = inverse(b1);
    return (fraction){first, first, first, lanes};
}

static inline void next_convergent(fraction *f, series a, series b, double tolerance) {
    series carried = mul(a, f->ratio);
    f->ratio = inverse(add(b, carried));
    f->change = times(-1, mul(mul(carried, f->ratio), f->change));
    f->sum = choose(f->active, add(f->sum, f->change), f->sum);
    f->active &= matters(f->change, f->sum, tolerance);
}

/* The integral over s >= 0 of (1 - y s)^(p - 1) (1 + x s)^(q - 1), where excess = p y - q x. The
 * integrand is negligible before x s or y s gets to 0.4. */
static series quadrature(series p, series q, series x, series y, series excess) {
    const double depth = 48;
    series slope = add(excess, sub(x, y)), left = plus(-1, p), right = plus(-1, q);
    real curvature = left.c[0] * y.c[0] * y.c[0] + right.c[0] * x.c[0] * x.c[0];
    real half = depth / (slope.c[0] + SQRT(slope.c[0] * slope.c[0] + 2 * depth * curvature));
    series sum = number(p, 0);
    for (int k = 0; k < 2 * LENGTH_OF(legendre_rule); k++) {
        const double *node = legendre_rule[k / 2];
        real s = half * (k % 2 ? 1 - node[0] : 1 + node[0]);
        series bend =
            add(mul(left, ln1p_excess(scaled(-s, y))), mul(right, ln1p_excess(scaled(s, x))));
        sum = add(sum, times(node[1], exponential(sub(bend, scaled(s, slope)))));
    }
    return scaled(half, sum);
}

/* For a tiny shape p, the lower tail is exp(lead) (1 + p sum c(n) / (p + n)), with c(0) = 1 and
 * c(n) = c(n - 1) (u - v / n). In `complement`, this gives one minus that, without cancelling. */
static series tiny_shape_tail(series p, series lead, series u, series v, flags complement,
                              flags active, double tolerance) {
    series c = number(p, 1), sum = number(p, 0);
    for (int n = 1; n < most_steps && SOME(active); n++) {
        c = mul(c, sub(u, times(1.0 / n, v)));
        series term = over(c, plus(n, p));
        sum = choose(active, add(sum, term), sum);
        active &= matters(term, sum, tolerance);
    }
    lead = add(lead, ln1p(inverse_gamma_excess(p)));
    series front = exponential(lead), rest = mul(front, mul(p, sum));
    return choose(complement, times(-1, add(with_value(front, EXPM1(lead.c[0])), rest)),
                  add(front, rest));
}

static series lower_gamma_series(series a, series x, flags active, double tolerance) {
    series term = number(a, 1), sum = term;
    for (int n = 1; n < most_steps && SOME(active); n++) {
        term = mul(term, over(x, plus(n, a)));
        sum = choose(active, add(sum, term), sum);
        active &= matters(term, sum, tolerance);
    }
    return sum;
}

/* Legendre's, where gap = x - a. */
static series upper_gamma_fraction(series a, series gap, flags lanes, double tolerance) {
    fraction f = first_convergent(plus(1, gap), lanes);
    for (int n = 1; n < most_steps && SOME(f.active); n++)
        next_convergent(&f, times(n, plus(-n, a)), plus(2 * n + 1, gap), tolerance);
    return f.sum;
}

/* P(a, x), or if `upper`, Q(a, x). */
static series incomplete_gamma(series a, series x, bool upper, double tolerance) {
    flags below = (x.c[0] < a.c[0]) | (x.c[0] < 1), huge = a.c[0] > huge_shape;
    series gap = sub(x, a), zero = number(a, 0), one = number(a, 1);
    series sum = choose(below, lower_gamma_series(a, x, below & NOT(huge), tolerance),
                        mul(a, upper_gamma_fraction(a, gap, NOT(below | huge), tolerance)));
    if (SOME(huge)) {
        series integral = quadrature(a, a, choose(below, zero, one), choose(below, one, zero),
                                     choose(below, times(-1, gap), gap));
        sum = choose(huge, mul(a, integral), sum);
    }
    series tail = mul(poisson(a, x, gap, false), sum);
    series y = choose(upper ? NOT(below) : below, tail, sub(one, tail));
    flags tiny = below & (a.c[0] < tiny_shape);
    if (!upper || !SOME(tiny)) return y;
    return choose(tiny, tiny_shape_tail(a, mul(a, ln(x)), zero, x, tiny, tiny, tolerance), y);
}

/* That of DiDonato and Morris (1992), in which only the excess p y - q x can cancel. */
static series beta_fraction(series p, series q, series x, series y, series excess, flags lanes,
                            double tolerance) {
    series r = inverse(plus(1, p)), total = add(p, q);
    fraction f = first_convergent(mul(mul(p, r), plus(1, excess)), lanes);
    for (int n = 1; n < most_steps && SOME(f.active); n++) {
        series shared = times(n, mul(plus(-n, q), x));
        series a = mul(mul(mul(plus(n - 1, p), r), mul(mul(plus(n - 1, total), x), r)), shared);
        series b = plus(n, mul(shared, r));
        r = inverse(plus(2 * n + 1, p));
        b = add(b, mul(mul(plus(n, p), r), add(plus(1 + n, excess), times(n, y))));
        next_convergent(&f, a, b, tolerance);
    }
    return f.sum;
}

/* p log x + lgamma(q + p) - lgamma(q), accurate relative to a tiny p. */
static series tiny_beta_lead(series p, series q, series x) {
    series moved = number(p, 0); /* the product of 1 + p / (q + k), less 1 */
    for (int k = 0; k < stirling_from; k++) {
        series step = over(p, plus(k, q));
        moved = add(moved, mul(step, plus(1, moved)));
    }
    series z = plus(stirling_from, q), s = over(p, z);
    series r = inverse(z), next = inverse(add(z, p));
    /* The divided difference of Stirling's series, by Horner's rule twice. */
    series value = number(p, 0), divided = value;
    for (int power = 2 * LENGTH_OF(stirling_terms) - 1; power > 0; power--) {
        value = plus(power % 2 ? stirling_terms[power / 2] : 0, mul(value, r));
        divided = add(mul(divided, next), value);
    }
    series lead = add(mul(p, ln(mul(x, add(z, p)))), mul(z, ln1p_excess(s)));
    return sub(lead, add(add(times(0.5, ln1p(s)), mul(mul(s, next), divided)), ln1p(moved)));
}

/* x^a y^b / B(a, b) over a b / (a + b), or if `density`, the beta density over a + b. */
static series binomial(series a, series b, series x, series y, series excess, bool density) {
    series n = add(a, b);
    series first =
        over(poisson(a, mul(n, x), times(-1, excess), density), poisson(n, n, number(n, 0), false));
    return mul(first, poisson(b, mul(n, y), excess, density));
}

static series incomplete_beta(series a, series b, series at, double tolerance) {
    series rest = plus(1, times(-1, at));
    real weight_a = CHOOSE(a.c[0] < 1, LITERAL(1), a.c[0]);
    real weight_b = CHOOSE(b.c[0] < 1, LITERAL(1), b.c[0]);
    /* Past the mean, I(a, b, x) = 1 - I(b, a, 1 - x). */
    flags swapped = at.c[0] * weight_b > rest.c[0] * weight_a;
    series p = choose(swapped, b, a), q = choose(swapped, a, b);
    series x = choose(swapped, rest, at), y = choose(swapped, at, rest);
    series excess = sub(mul(p, y), mul(q, x));
    flags tiny = p.c[0] < tiny_shape, huge = (p.c[0] > huge_shape) & (q.c[0] > huge_shape);

    series sum = beta_fraction(p, q, x, y, excess, NOT(tiny | huge), tolerance);
    if (SOME(huge)) sum = choose(huge, quadrature(p, q, x, y, excess), sum);
    /* The smaller shape is multiplied by a ratio near 1, whose derivatives cannot overflow. */
    flags p_is_less = p.c[0] < q.c[0];
    series less = choose(p_is_less, p, q), ratio = over(less, choose(p_is_less, q, p));
    series tail = mul(binomial(p, q, x, y, excess, false), mul(over(less, plus(1, ratio)), sum));
    series result = choose(swapped, plus(1, times(-1, tail)), tail);
    if (!SOME(tiny)) return result;
    series lead = tiny_beta_lead(p, q, x);
    return choose(tiny, tiny_shape_tail(p, lead, x, mul(q, x), swapped, tiny, tolerance), result);
}

/* One of the three functions, or if `density`, its derivative by x. */
static series incomplete(int function, bool density, series a, series b, series x,
                         double tolerance) {
    bool upper = function == AG_GAMMAINCC_;
    if (function != AG_BETAINC_)
        return density ? times(upper ? -1 : 1, poisson(a, x, sub(x, a), true))
                       : incomplete_gamma(a, x, upper, tolerance);
    if (!density) return incomplete_beta(a, b, x, tolerance);
    series y = plus(1, times(-1, x));
    return mul(add(a, b), binomial(a, b, x, y, sub(mul(a, y), mul(b, x)), true));
}

/* Whether incomplete() takes these operands. */
static inline flags is_inside(int function, real a, real b, real x) {
    flags inside = (a > 0) & (a < INFINITY) & (x > 0);
    return function == AG_BETAINC_ ? inside & (b > 0) & (a + b < INFINITY) & (x < 1)
                                   : inside & (x < INFINITY);
}
