/* The log posteriors of stan/, in tensor ops. */
#include "densities.h"
#include "rows.h"

#include <math.h>

/* A model's body, which has `data` and reads its parameters from `r`. */
#define MODEL(name)                                                                                \
    static ag_tensor *name##_terms(reader *r, row_data *data);                                     \
    static ag_tensor *name(ag_list in, void *data) {                                               \
        reader r = reading(in.at[0]);                                                              \
        ag_tensor *terms = name##_terms(&r, data);                                                 \
        return ag_add(r.log_jacobian, terms);                                                      \
    }                                                                                              \
    static ag_tensor *name##_terms(reader *r, row_data *data)

static int64_t size(const row_data *data, const char *name) {
    return (int64_t)ag_item(field(data, name));
}

static ag_tensor *picked(ag_tensor *table, ag_tensor *index) {
    return ag_index_select(table, index, 0);
}

static ag_tensor *linear(ag_tensor *intercept, ag_tensor *x, ag_tensor *slopes) {
    return ag_add(intercept, ag_matmul(x, slopes));
}

MODEL(schools) {
    ag_tensor *z = vector(r, 8), *mu = real(r), *tau = positive(r, real(r));
    ag_tensor *effect = ag_add(mu, ag_mul(tau, z));
    return TOTAL(normal_prior(z, 0, 1), normal(field(data, "y"), effect, field(data, "sigma")),
                 normal_prior(mu, 0, 5), ag_neg(ag_log1p(ag_square(ag_div(tau, 5)))));
}

MODEL(radon) {
    int64_t counties = size(data, "J");
    ag_tensor *sd = positive(r, vector(r, 3)), *za = vector(r, counties), *zb = vector(r, counties);
    ag_tensor *mu = vector(r, 2), *county = field(data, "county_idx");
    ag_tensor *a = ag_add(ag_at(mu, 0), ag_mul(ag_at(sd, 1), za));
    ag_tensor *b = ag_add(ag_at(mu, 1), ag_mul(ag_at(sd, 2), zb));
    ag_tensor *mean =
        ag_add(picked(a, county), ag_mul(field(data, "floor_measure"), picked(b, county)));
    return TOTAL(normal_prior(sd, 0, 1), normal_prior(mu, 0, 10), normal_prior(za, 0, 1),
                 normal_prior(zb, 0, 1), normal(field(data, "log_radon"), mean, ag_at(sd, 0)));
}

MODEL(negbin) {
    ag_tensor *a = real(r), *b = vector(r, 2), *log_phi = real(r), *phi = positive(r, log_phi);
    ag_tensor *y = field(data, "y"), *trials = ag_add(y, phi);
    ag_tensor *logit = ag_sub(linear(a, field(data, "X"), b), log_phi);
    ag_tensor *each =
        ag_add(ag_lgamma(trials), ag_sub(ag_mul(y, logit), ag_mul(trials, ag_softplus(logit))));
    return TOTAL(normal_prior(a, 0, 5), normal_prior(b, 0, 2), ag_neg(phi), each,
                 ag_mul(-ag_count(y), ag_lgamma(phi)));
}

/* sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)) */
MODEL(ordered) {
    ag_tensor *b = vector(r, 6), *cuts = ascending(r, 6), *eta = ag_matmul(field(data, "X"), b);
    ag_tensor *y = ag_cast(ag_sub(field(data, "y"), 1), AG_I64);
    ag_tensor *end = ag_full(data->ctx, AG_F64, AG_SHAPE(1), INFINITY);
    ag_tensor *low = ag_cat(AG_LIST(ag_neg(end), cuts), 0), *high = ag_cat(AG_LIST(cuts, end), 0);
    return TOTAL(normal_prior(b, 0, 2), normal_prior(cuts, 0, 5),
                 picked(ag_log1mexp(ag_sub(low, high)), y),
                 ag_add(ag_log_sigmoid(ag_sub(picked(high, y), eta)),
                        ag_log_sigmoid(ag_sub(eta, picked(low, y)))));
}

MODEL(lkj) {
    ag_tensor *mu = vector(r, 7), *tau = positive(r, vector(r, 7));
    ag_tensor *factor = ag_mul(ag_unsqueeze(tau, 1), lkj_factor(r, 7, 2));
    return TOTAL(normal_prior(mu, 0, 5), ag_neg(tau),
                 multi_normal(ag_sub(field(data, "Y"), mu), factor));
}

MODEL(irt) {
    ag_tensor *skill = vector(r, 600), *items = ag_reshape(vector(r, 64), AG_SHAPE(2, 32));
    ag_tensor *mu = vector(r, 2), *tau = positive(r, vector(r, 2)), *item = field(data, "ii");
    ag_tensor *factor = ag_mul(ag_unsqueeze(tau, 1), lkj_factor(r, 2, 4));
    ag_tensor *lead = ag_sub(picked(skill, field(data, "jj")), picked(ag_at(items, 1), item));
    ag_tensor *eta = ag_mul(picked(ag_exp(ag_at(items, 0)), item), lead);
    return TOTAL(multi_normal(ag_sub(ag_transpose(items, 0, 1), mu), factor),
                 normal_prior(skill, 0, 1), normal_prior(ag_at(mu, 0), 0, 1),
                 normal_prior(ag_at(mu, 1), 0, 5), ag_mul(-0.1, tau),
                 ag_log_sigmoid(ag_mul(ag_affine(field(data, "y"), 2, -1), eta)));
}

MODEL(gp) {
    ag_tensor *length = positive(r, real(r)), *height = positive(r, real(r));
    ag_tensor *noise = positive(r, real(r)), *x = field(data, "x");
    ag_tensor *squares = ag_square(ag_sub(ag_unsqueeze(x, 1), x));
    ag_tensor *kernel =
        ag_mul(ag_square(height), ag_exp(ag_mul(squares, ag_div(-0.5, ag_square(length)))));
    kernel = ag_add(kernel, ag_mul(noise, ag_eye(data->ctx, AG_F64, ag_count(x))));
    return TOTAL(ag_sub(ag_mul(24, ag_log(length)), ag_mul(4, length)), normal_prior(height, 0, 2),
                 normal_prior(noise, 0, 1),
                 multi_normal(ag_unsqueeze(field(data, "y"), 0), ag_cholesky(kernel)));
}

MODEL(tobit) {
    ag_tensor *a = real(r), *b = vector(r, 2), *sd = positive(r, real(r));
    return TOTAL(normal(field(data, "y"), linear(a, field(data, "X"), b), sd),
                 ag_log_ndtr(ag_div(ag_neg(linear(a, field(data, "Xc"), b)), sd)));
}

MODEL(gamma_cens) {
    ag_tensor *a = real(r), *b = vector(r, 2), *log_shape = real(r), *y = field(data, "y");
    ag_tensor *shape = positive(r, log_shape);
    ag_tensor *log_rate = ag_sub(log_shape, linear(a, field(data, "X"), b));
    ag_tensor *limit =
        ag_mul(field(data, "U"), ag_exp(ag_sub(log_shape, linear(a, field(data, "Xc"), b))));
    return TOTAL(ag_sub(ag_mul(shape, ag_add(log_rate, ag_log(y))), ag_mul(y, ag_exp(log_rate))),
                 ag_mul(-ag_count(y), ag_lgamma(shape)), ag_log(ag_gammaincc(shape, limit)));
}

MODEL(bym2) {
    int64_t n = size(data, "N");
    ag_tensor *level = real(r), *scale = positive(r, real(r));
    ag_tensor *share = in_unit_interval(r, real(r)), *own = vector(r, n), *spatial = vector(r, n);
    ag_tensor *effect =
        ag_add(ag_mul(ag_sqrt(ag_sub(1, share)), own),
               ag_mul(ag_sqrt(ag_div(share, field(data, "scaling_factor"))), spatial));
    ag_tensor *eta = ag_add(ag_add(ag_log(field(data, "E")), level), ag_mul(scale, effect));
    ag_tensor *steps =
        ag_sub(picked(spatial, field(data, "node1")), picked(spatial, field(data, "node2")));
    return TOTAL(ag_sub(ag_mul(field(data, "y"), eta), ag_exp(eta)), normal_prior(steps, 0, 1),
                 normal_prior(level, 0, 1), normal_prior(own, 0, 1), normal_prior(scale, 0, 1),
                 ag_mul(-0.5, ag_log(ag_mul(share, ag_sub(1, share)))),
                 normal_prior(total(spatial), 0, 0.001 * (double)n));
}

/* The last result of a scan that carries one tensor. */
static ag_tensor *scanned(ag_body_n *step, int results, ag_scan_options options, ag_list in) {
    options.carried = 1;
    return ag_eval(ag_scan(ag_function_n(ag_context_of(in.at[0]), step, results, NULL), options),
                   in);
}

/* (variance, shock, b1) -> (the next variance, this one) */
static void garch_step(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_add(in.at[1], ag_mul(in.at[2], in.at[0]));
    out[1] = in.at[0];
}

MODEL(garch) {
    ag_tensor *mu = real(r), *a0 = positive(r, real(r)), *a1 = in_unit_interval(r, real(r));
    ag_tensor *b1 = ag_mul(ag_sub(1, a1), in_unit_interval(r, real(r)));
    ag_tensor *squares = ag_square(ag_sub(field(data, "y"), mu));
    ag_tensor *variance =
        scanned(garch_step, 2, (ag_scan_options){.scanned = 1},
                AG_LIST(ag_square(field(data, "sigma1")), ag_add(a0, ag_mul(a1, squares)), b1));
    return TOTAL(ag_log1p(ag_neg(a1)),
                 ag_mul(-0.5, ag_add(ag_div(squares, variance), ag_log(variance))));
}

/* (belief, emission, moves) -> the next belief, all in logarithms */
static void hmm_step(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] =
        ag_add(ag_logsumexp(ag_add(ag_unsqueeze(in.at[0], 1), in.at[2]), AG_AXES(0)), in.at[1]);
}

MODEL(hmm) {
    ag_tensor *u = ag_mul(M_SQRT1_2, vector(r, 2)), *mu = ag_cumsum(positive(r, vector(r, 2)), 0);
    ag_tensor *moves = ag_log_softmax(ag_stack(AG_LIST(u, ag_neg(u)), 1), 1);
    ag_tensor *emitted = ag_mul(-0.5, ag_square(ag_sub(ag_unsqueeze(field(data, "y"), 1), mu)));
    ag_tensor *belief =
        scanned(hmm_step, 1, (ag_scan_options){.scanned = 1},
                AG_LIST(ag_at(emitted, 0), ag_narrow(emitted, 0, 1, size(data, "N") - 1), moves));
    return TOTAL(moves, normal_prior(ag_at(mu, 0), 3, 1), normal_prior(ag_at(mu, 1), 10, 1),
                 ag_logsumexp(belief, AG_ALL_AXES));
}

static ag_tensor *lotka_rate(ag_tensor *z, ag_tensor *a, ag_tensor *b) {
    return ag_mul(z, ag_add(a, ag_mul(b, ag_flip(z, 0))));
}

/* (z, a, b) -> z after a year of RK4, twice */
static void lotka_year(ag_list in, ag_tensor **out, void *user) {
    const double h = 0.1;
    ag_tensor *z = in.at[0], *a = in.at[1], *b = in.at[2];
    (void)user;
    for (int step = 0; step < 10; step++) {
        ag_tensor *k1 = lotka_rate(z, a, b), *k2 = lotka_rate(ag_add(z, ag_mul(h / 2, k1)), a, b);
        ag_tensor *k3 = lotka_rate(ag_add(z, ag_mul(h / 2, k2)), a, b);
        ag_tensor *k4 = lotka_rate(ag_add(z, ag_mul(h, k3)), a, b);
        z = ag_add(z, ag_mul(h / 6, ag_add(ag_add(k1, k4), ag_mul(2, ag_add(k2, k3)))));
    }
    out[0] = out[1] = z;
}

/* The populations in each year after the first, from (z, a, b). */
typedef ag_tensor *lotka_solver(row_data *data, ag_list in);

static ag_tensor *by_rk4(row_data *data, ag_list in) {
    return scanned(lotka_year, 2, (ag_scan_options){.steps = size(data, "N")}, in);
}

static ag_tensor *lotka_ode_rate(ag_list in, void *user) {
    (void)user;
    return lotka_rate(in.at[0], in.at[2], in.at[3]);
}

static ag_tensor *by_ode(row_data *data, ag_list in) {
    ag_ode_options options = {.rtol = data->tolerance, .atol = data->tolerance};
    ag_fn *solve = ag_ode(ag_function(data->ctx, lotka_ode_rate, NULL), options);
    ag_tensor *times = ag_pad(field(data, "ts"), 0, 1, 0);
    ag_tensor *path = ag_eval(solve, AG_LIST(in.at[0], times, in.at[1], in.at[2]));
    return ag_narrow(path, 0, 1, size(data, "N"));
}

static ag_tensor *lotka_terms_by(lotka_solver *solve, reader *r, row_data *data) {
    ag_tensor *p = positive(r, vector(r, 4)), *log_start = vector(r, 2), *log_sd = vector(r, 2);
    ag_tensor *sign = ag_from(data->ctx, AG_F64, AG_SHAPE(2), (double[]){1, -1});
    ag_tensor *growth = ag_slice(p, 0, 0, 4, 2), *meeting = ag_slice(p, 0, 1, 4, 2);
    ag_tensor *path = solve(
        data, AG_LIST(ag_exp(log_start), ag_mul(sign, growth), ag_mul(ag_neg(sign), meeting)));
    ag_tensor *sd = ag_exp(log_sd);
    return TOTAL(normal_prior(growth, 1, 0.5), normal_prior(meeting, 0.05, 0.05),
                 normal_prior(log_start, M_LN10, 1), normal_prior(log_sd, -1, 1),
                 normal(ag_log(field(data, "y_init")), log_start, sd),
                 normal(ag_log(field(data, "y")), ag_log(path), sd));
}

MODEL(lotka) { return lotka_terms_by(by_rk4, r, data); }
MODEL(lotka_ode) { return lotka_terms_by(by_ode, r, data); }

const model models[] = {
    {"schools", schools, {"schools"}},
    {"radon_mn", radon, {"radon"}},
    {"radon_all", radon, {"radon"}},
    {"negbin", negbin, {"negbin"}},
    {"ordered", ordered, {"ordered"}},
    {"lkj", lkj, {"lkj"}},
    {"irt", irt, {"irt"}},
    {"gp11", gp, {"gp", "gp_chol"}},
    {"gp200", gp, {"gp", "gp_chol"}},
    {"gp1000", gp, {"gp", "gp_chol"}},
    {"tobit", tobit, {"tobit"}},
    {"gamma_cens", gamma_cens, {"gamma_cens"}},
    {"bym2", bym2, {"bym2"}},
    {"garch", garch, {"garch"}},
    {"hmm", hmm, {"hmm", "hmm_builtin"}},
    {"lotka", lotka, {"lotka"}},
    {0},
};

const model ode_model = {"lotka_ode", lotka_ode, {"lotka_rk45"}};
