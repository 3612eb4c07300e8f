/* The incomplete gamma and beta functions on one double at a time: any mixed derivative, and the
 * ends of the domains. The includer defines MOST_TERMS, the room in a series. */

typedef double real;
typedef bool flags;

/* The powers of the three variables in each term, as digits of base 64. */
typedef struct {
    int terms, degree, powers[MOST_TERMS];
} truncation;

typedef struct {
    const truncation *cut;
    real c[MOST_TERMS];
} series;

#define TERMS(x) (x).cut->terms
#define DEGREE(x) (x).cut->degree
#define ADDS_UP(x, i, j) ((x).cut->powers[i] + (x).cut->powers[j] == (x).cut->powers[(i) + (j)])
#define LITERAL(number) (number)
#define CHOOSE(which, a, b) ((which) ? (a) : (b))
#define SOME(which) (which)
#define NOT(which) (!(which))
#define LOG log
#define LOG1P log1p
#define EXP exp
#define EXPM1 expm1
#define SQRT sqrt
#define FABS fabs
#define RINT rint

#include "taylor.inc"

#include "incomplete.inc"

static double factorial(int n) {
    double product = 1;
    for (int k = 2; k <= n; k++) product *= k;
    return product;
}

/* Derivative `order` of the density at t = 0, where it is t^(p - 1) times exp(-t) / Gamma(p), or
 * times (1 - t)^(q - 1) / B(p, q). It is also differentiated `by_p` times by p, and q is a series.
 */
static series density_at_end(bool beta, double p, int by_p, series q, int order) {
    if (order < p - 1) return number(q, 0);
    if (by_p || p != rint(p)) {
        double sign = by_p % 2 ? -1 : 1;
        for (int k = 1; k <= order; k++) sign *= p - k;
        for (int k = 0; k < TERMS(q); k++) q.c[k] = sign * INFINITY;
        return q;
    }
    series y = number(q, factorial(order) / factorial((int)p - 1));
    for (int k = 0; beta && k < p; k++) y = mul(y, plus(k, q));
    for (int k = 1; k <= order - (p - 1); k++) y = times(-1.0 / k, beta ? mul(y, plus(-k, q)) : y);
    return y;
}

/* The value where all the mass lies on one side of x, or NaN outside the domain. */
static double limit(int function, double a, double b, double x) {
    bool beta = function == AG_BETAINC_;
    if (!(a >= 0 && x >= 0 && (!beta || (b >= 0 && x <= 1)))) return NAN;
    bool mass_at_start = a == 0 || (beta && b == INFINITY);
    bool mass_at_end = a == INFINITY || (beta && b == 0);
    bool at_start = x == 0, at_end = x == (beta ? 1 : INFINITY);
    bool none = at_start || mass_at_end, all = at_end || mass_at_start;
    return none == all ? NAN : all != (function == AG_GAMMAINCC_);
}

/* `order` counts the derivatives by a, b and x. */
static double incomplete_partial(int function, const int *order, double a, double b, double x) {
    const bool beta = function == AG_BETAINC_, density = order[2] > 0;
    const int top[] = {order[0], order[1], order[2] - density};
    const int step[] = {1, top[0] + 1, (top[0] + 1) * (top[1] + 1)};
    truncation cut = {step[2] * (top[2] + 1), top[0] + top[1] + top[2], {0}};
    if (cut.terms > MOST_TERMS) return NAN;
    for (int k = 0; k < cut.terms; k++)
        cut.powers[k] = k % step[1] + 64 * (k % step[2] / step[1] + 64 * (k / step[2]));
    series in[] = {{&cut, {a}}, {&cut, {b}}, {&cut, {x}}};
    for (int k = 0; k < 3; k++)
        if (top[k]) in[k].c[step[k]] = 1;

    /* The formulas for a tiny shape hold at a shape of 0 too, but for the gamma functions only. */
    if (is_inside(function, a == 0 && !beta ? 1 : a, b, x)) {
        series y = incomplete(function, density, in[0], in[1], in[2], 0x1p-55);
        return y.c[cut.terms - 1] * factorial(top[0]) * factorial(top[1]) * factorial(top[2]);
    }
    double value = limit(function, a, b, x);
    if (value != value || (!density && !cut.degree)) return value;
    if (beta && ((a == 0 && order[0]) || (b == 0 && order[1]))) return NAN;
    if (!density || (x != 0 && !(beta && x == 1))) return 0;
    int own = x != 0, other = !own;
    series y = density_at_end(beta, in[own].c[0], order[own], in[other], top[2]);
    bool negated = own ? top[2] % 2 : function == AG_GAMMAINCC_;
    int term = top[other] * step[other];
    return (negated ? -1 : 1) * y.c[term] * factorial(top[other]);
}
