/* The special functions of two and three operands against MPFR, with their slopes by each operand.
 * With AG_ACCURACY_TABLE set, the sweep prints its worst errors. */
#include "formats.h"
#include "references.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { MOST = 3, NONE = -1, SAMPLES = 200 };

/* A reference may give its value less 1, and says so, where that keeps the digits of a tail. */
typedef struct {
    const char *name;
    int operands;
    double bound; /* in ULP, over the condition number */
    ag_tensor *(*op)(ag_tensor *const *x);
    exact (*reference)(const exact *x, bool *less_one);
    void (*draw)(rng *r, format f, double *x);
} subject;

static exact beta_tail(exact a, exact b, exact x, bool *upper) {
    exact rest = sub(number(1), x);
    *upper = rounded(sub(mul(x, add(b, number(1))), mul(rest, add(a, number(1))))) > 0;
    return *upper ? sub(number(0), exact_betainc(b, a, rest, x)) : exact_betainc(a, b, x, rest);
}
static exact betainc_reference(const exact *x, bool *less_one) {
    return beta_tail(x[0], x[1], x[2], less_one);
}
/* The gamma distribution is a limit of beta distributions. */
static exact gammainc_reference(const exact *x, bool *less_one) {
    return beta_tail(x[0], number(0x1p160), mul(x[1], number(0x1p-160)), less_one);
}
static exact gammaincc_reference(const exact *x, bool *less_one) {
    exact y = sub(number(0), gammainc_reference(x, less_one));
    *less_one = !*less_one;
    return y;
}

#define OP(name, ...)                                                                              \
    static ag_tensor *name##_op(ag_tensor *const *x) { return (ag_##name)(__VA_ARGS__); }
#define PLAIN(name)                                                                                \
    OP(name, x[0], x[1])                                                                           \
    static exact name##_reference(const exact *x, bool *less_one) {                                \
        *less_one = false;                                                                         \
        return exact_##name(x[0], x[1]);                                                           \
    }
PLAIN(xlogy)
PLAIN(xlog1py)
PLAIN(lbeta)
OP(gammainc, x[0], x[1])
OP(gammaincc, x[0], x[1])
OP(betainc, x[0], x[1], x[2])

/* From 10^low to 10^high, but half of the time where the methods change. */
static double magnitude(rng *r, double low, double high) {
    if (random_chance(r, 0.1)) return (double)random_int(r, 1, 18) / 2;
    return pow(10, random_chance(r, 0.5) ? random_real(r, low, high) : random_real(r, -1, 3.5));
}

static void draw_positive(rng *r, format f, double *x) {
    for (int k = 0; k < 2; k++) x[k] = magnitude(r, -f.digits * 0.6, f.digits * 0.6);
}

/* A factor on the mean: within a few deviations, far in a tail, or very small. */
static double spread(rng *r, double shape) {
    if (random_chance(r, 0.15)) return pow(10, -random_real(r, 0, 20));
    double t = random_real(r, -1, 1) * (random_chance(r, 0.7) ? 3 : 25) / sqrt(fmax(shape, 1));
    return t < 0 ? 1 / (1 - t) : 1 + t + t * t / 3;
}

static void draw_gamma(rng *r, format f, double *x) {
    (void)f;
    x[0] = magnitude(r, -15, 7);
    x[1] = fmax(x[0], 1) * spread(r, x[0]);
}

static void draw_beta(rng *r, format f, double *x) {
    int wide = (int)random_int(r, 0, 1);
    for (int k = 0; k < 2; k++) x[k] = magnitude(r, -12, k == wide ? f.digits / 4.0 : 6);
    double odds = fmax(x[0], 1) * spread(r, x[0]) / (fmax(x[1], 1) * spread(r, x[1]));
    x[2] = fmin(odds / (1 + odds), 1 - ulp(f, 1));
}

static const double step = 0x1p-80;

/* The value if `by` is NONE, or else a partial derivative, with operand `moved` a step away. */
static exact expected(const subject *s, const double *at, int by, int moved) {
    exact x[MOST];
    bool less_one;
    for (int k = 0; k < s->operands; k++)
        x[k] = mul(number(at[k]), sub(number(1), number(k == moved ? 0x1p-60 : 0)));
    exact y = s->reference(x, &less_one);
    if (by == NONE) return add(y, number(less_one));
    exact change = mul(x[by], number(step));
    bool was_less_one = less_one;
    x[by] = add(x[by], change);
    exact further = s->reference(x, &less_one);
    return over(add(sub(further, y), number(less_one - was_less_one)), change);
}

/* As in accuracy.c. The condition number is the sum of those for each operand. */
static double error(const subject *s, format f, const double *at, int by, double got,
                    double worst) {
    exact y = expected(s, at, by, NONE);
    double wanted = narrowed(f, rounded(y));
    if (!isfinite(wanted) || !isfinite(got)) return got == wanted ? 0 : INFINITY;
    double ulps = fabs(rounded(over(sub(number(got), y), number(ulp(f, wanted))))), condition = 0;
    for (int k = 0; ulps > worst && k < s->operands; k++)
        condition += 0x1p60 * fabs(rounded(sub(over(expected(s, at, by, k), y), number(1))));
    return ulps / fmax(condition, 1);
}

static ag_tensor *body(ag_list in, void *user) { return ((const subject *)user)->op(in.at); }

/* Sets the worst errors of the value and of the slopes. */
static void sweep(subject *s, format f, double *worst) {
    static double at[MOST][SAMPLES];
    rng r = {(uint64_t)s->operands};
    for (int i = 0; i < SAMPLES; i++) {
        double x[MOST] = {0};
        s->draw(&r, f, x);
        for (int k = 0; k < MOST; k++) at[k][i] = narrowed(f, x[k]);
    }
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *in[MOST + 1], *out[MOST + 1] = {0};
    for (int k = 0; k < s->operands; k++)
        in[k] = ag_cast(ag_from(ctx, AG_F64, AG_SHAPE(SAMPLES), at[k]), f.dtype);
    in[s->operands] = ag_ones_like(in[0]);
    ag_call(ag_vjp(ag_function(ctx, body, s), (ag_ints){(int64_t[]){0, 1, 2}, s->operands}),
            (ag_list){in, s->operands + 1}, (ag_slots){out, s->operands + 1});
    for (int by = NONE; by < s->operands; by++) {
        const double *got = ag_data(ag_cast(out[by + 1], AG_F64));
        cr_assert(got, "%s", ag_message(ctx));
        for (int i = 0; i < SAMPLES; i++) {
            double x[] = {at[0][i], at[1][i], at[2][i]}, *record = &worst[by != NONE];
            double found = error(s, f, x, by, got[i], *record);
            *record = fmax(*record, found);
            cr_expect(found <= s->bound, "%s %s, by %d: %g ULP at %.17g, %.17g, %.17g", s->name,
                      f.name, by, found, x[0], x[1], x[2]);
        }
    }
    ag_ctx_free(ctx);
}

Test(accuracy, several_operands_with_a_slope_by_each) {
#define SUBJECT(name, operands, bound, draw)                                                       \
    {#name, operands, bound, name##_op, name##_reference, draw}
    subject subjects[] = {
        SUBJECT(xlogy, 2, 4, draw_positive),   SUBJECT(xlog1py, 2, 4, draw_positive),
        SUBJECT(lbeta, 2, 16, draw_positive),  SUBJECT(gammainc, 2, 16, draw_gamma),
        SUBJECT(gammaincc, 2, 16, draw_gamma), SUBJECT(betainc, 3, 16, draw_beta)};
    set_precision(512);
    for (subject *s = subjects; s < subjects + sizeof subjects / sizeof *subjects; s++) {
        double worst[4] = {0};
        sweep(s, f32, worst);
        sweep(s, f64, worst + 2);
        if (getenv("AG_ACCURACY_TABLE"))
            printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", s->name, worst[0], worst[1], worst[2],
                   worst[3]);
    }
    fflush(stdout);
}
