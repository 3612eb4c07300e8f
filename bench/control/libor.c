/* Payer swaptions in the one-factor LIBOR market model: quarterly rates, each with its own
 * volatility, and log-Euler steps under the spot measure to the common expiry. The inputs are the
 * rates, and then the volatilities. */
#include "pricing.h"

#include <math.h>
#include <string.h>

enum { RATES = 80, STEPS = 40, LIVE = RATES - STEPS, SWAPTIONS = 15 };
enum { INPUTS = 2 * RATES, PATHS = 4096 };
static const double TENOR = 0.25, ROOT_TENOR = 0.5, NOTIONAL = 100;

static int last_period(int swaption) { return 8 * (1 + swaption / 3) - 1; }
static double strike(int swaption) { return 0.045 + 0.005 * (swaption % 3); }

static ag_tensor *market(ag_ctx *ctx) {
    double x[INPUTS];
    for (int i = 0; i < RATES; i++)
        x[i] = 0.04 + 0.015 * i / RATES, x[RATES + i] = 0.15 + 0.08 * exp(-i / 30.0);
    return ag_from(ctx, AG_F64, AG_SHAPE(INPUTS), x);
}

static double plain_path(const double *x, const double *z) {
    const double *sigma = x + RATES;
    double rate[RATES], bond[LIVE], annuity[LIVE], account = 1, b = 1, a = 0, total = 0;
    memcpy(rate, x, sizeof rate);
    for (int n = 0; n < STEPS; n++) {
        double drift = 0;
        account *= 1 + TENOR * rate[n];
        for (int i = n + 1; i < RATES; i++) {
            double accrual = TENOR * rate[i];
            drift += sigma[i] * accrual / (1 + accrual);
            rate[i] *= exp(sigma[i] * (TENOR * (drift - 0.5 * sigma[i]) + ROOT_TENOR * z[n]));
        }
    }
    for (int i = 0; i < LIVE; i++)
        bond[i] = b /= 1 + TENOR * rate[STEPS + i], annuity[i] = a += TENOR * b;
    for (int k = 0; k < SWAPTIONS; k++) {
        double swap = 1 - bond[last_period(k)] - strike(k) * annuity[last_period(k)];
        if (swap > 0) total += swap;
    }
    return NOTIONAL * total / account;
}

AG_BODY(path, {
    const AG_S *sigma = x + RATES, *z = x + INPUTS;
    AG_S rate[RATES], bond[LIVE], annuity[LIVE];
    AG_S account = ag_as(AG_S, 1), b = account, a = ag_as(AG_S, 0), total = a;
    memcpy(rate, x, sizeof rate);
    for (int n = 0; n < STEPS; n++) {
        AG_S drift = ag_as(AG_S, 0);
        account = ag_mul(account, ag_add(1, ag_mul(TENOR, rate[n])));
        for (int i = n + 1; i < RATES; i++) {
            AG_S accrual = ag_mul(TENOR, rate[i]);
            drift = ag_add(drift, ag_mul(sigma[i], ag_div(accrual, ag_add(1, accrual))));
            AG_S move = ag_add(ag_mul(TENOR, ag_sub(drift, ag_mul(0.5, sigma[i]))),
                               ag_mul(ROOT_TENOR, z[n]));
            rate[i] = ag_mul(rate[i], ag_exp(ag_mul(sigma[i], move)));
        }
    }
    for (int i = 0; i < LIVE; i++) {
        bond[i] = b = ag_div(b, ag_add(1, ag_mul(TENOR, rate[STEPS + i])));
        annuity[i] = a = ag_add(a, ag_mul(TENOR, b));
    }
    for (int k = 0; k < SWAPTIONS; k++) {
        AG_S fixed_leg = ag_mul(strike(k), annuity[last_period(k)]);
        total = ag_add(total, ag_relu(ag_sub(ag_sub(1, bond[last_period(k)]), fixed_leg)));
    }
    *y = ag_div(ag_mul(NOTIONAL, total), account);
})

/* The live rates are a vector, which loses its first in each step. */
static ag_tensor *in_tensors(ag_list in, AG_UNUSED void *user) {
    ag_tensor *x = in.at[0], *rate = ag_narrow(x, 0, 0, RATES);
    ag_tensor *account = ag_number(ag_context_of(x), 1), *total = ag_zeros_like(account);
    for (int n = 0; n < STEPS; n++) {
        account = ag_mul(account, ag_add(1, ag_mul(TENOR, ag_at(rate, 0))));
        rate = ag_narrow(rate, 0, 1, RATES - n - 1);
        ag_tensor *sigma = ag_narrow(x, 0, RATES + n + 1, RATES - n - 1),
                  *accrual = ag_mul(TENOR, rate);
        ag_tensor *drift = ag_cumsum(ag_mul(sigma, ag_div(accrual, ag_add(1, accrual))), 0);
        ag_tensor *move = ag_add(ag_mul(TENOR, ag_sub(drift, ag_mul(0.5, sigma))),
                                 ag_mul(ROOT_TENOR, ag_at(in.at[1], n)));
        rate = ag_mul(rate, ag_exp(ag_mul(sigma, move)));
    }
    ag_tensor *bond = ag_exp(ag_neg(ag_cumsum(ag_log1p(ag_mul(TENOR, rate)), 0)));
    ag_tensor *annuity = ag_mul(TENOR, ag_cumsum(bond, 0));
    for (int k = 0; k < SWAPTIONS; k++) {
        ag_tensor *fixed_leg = ag_mul(strike(k), ag_at(annuity, last_period(k)));
        total = ag_add(total, ag_relu(ag_sub(ag_sub(1, ag_at(bond, last_period(k))), fixed_leg)));
    }
    return ag_div(ag_mul(NOTIONAL, total), account);
}

const pricing libor = {INPUTS,       STEPS, PATHS, market, in_tensors, {"libor", path_ag_traced},
                       path_ag_taped};

static void price(void *user) {
    const hand_call *c = user;
    double sum = 0;
    for (int64_t k = 0; k < PATHS; k++) sum += plain_path(c->in[0].data, c->in[1].data + k * STEPS);
    *c->out[0] = sum / PATHS;
}

static void sensitivities(const hand_call *c) { sensitivities_by_tape(&libor, c); }

const hand_peer plain_libor = {"the value in C", price, NULL, sensitivities};
