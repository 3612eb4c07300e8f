/* Robertson's reactions by an implicit integrator with adaptive steps, over the scalar AG_S. The
 * parameters are 6 coefficients of a cubic B-spline, which scales the first rate by the first
 * amount, and the logarithms of factors on the other two rates. */

static inline void AG_NAME(rates)(const AG_S *y, const AG_S *p, AG_S *rate) {
    int i = (int)fmax(0, fmin(2, floor(ag_item(y[0]) / KNOT_SPACING)));
    AG_S t = ag_sub(ag_div(y[0], KNOT_SPACING), (double)i), u = ag_sub(1.0, t);
    AG_S t2 = ag_square(t), u2 = ag_square(u);
    AG_S outer = ag_add(ag_mul(p[i], ag_mul(u2, u)), ag_mul(p[i + 3], ag_mul(t2, t)));
    AG_S left = ag_mul(p[i + 1], ag_add(4.0, ag_mul(t2, ag_sub(ag_mul(3.0, t), 6.0))));
    AG_S right = ag_mul(p[i + 2], ag_add(4.0, ag_mul(u2, ag_sub(ag_mul(3.0, u), 6.0))));
    AG_S spline = ag_add(outer, ag_add(left, right));
    rate[0] = ag_sub(ag_mul(ag_mul(1e4, ag_exp(p[6])), ag_mul(y[1], y[2])),
                     ag_mul(ag_mul(0.04 / 6, spline), y[0]));
    rate[2] = ag_mul(ag_mul(3e7, ag_exp(p[7])), ag_square(y[1]));
    rate[1] = ag_neg(ag_add(rate[0], rate[2]));
}

/* Solves z = base + gamma rates(z) by Newton's method with a fixed matrix, from the given z. */
static inline bool AG_NAME(solve_stage)(AG_S *z, const AG_S *base, const AG_S *p, double gamma,
                                        const matrix *inverse) {
    for (int round = 0; round < 10; round++) {
        AG_S r[SPECIES];
        AG_NAME(rates)(z, p, r);
        for (int i = 0; i < SPECIES; i++) r[i] = ag_sub(ag_add(base[i], ag_mul(gamma, r[i])), z[i]);
        double moved = 0;
        for (int i = 0; i < SPECIES; i++) {
            const double *row = inverse->at[i];
            AG_S change =
                ag_add(ag_add(ag_mul(row[0], r[0]), ag_mul(row[1], r[1])), ag_mul(row[2], r[2]));
            z[i] = ag_add(z[i], change);
            moved += in_tolerances(ag_item(change), ag_item(z[i]));
        }
        if (moved < 1e-2) return true;
    }
    return false;
}

/* Sets z to the state a time h after y, and gives the step's error in tolerances. */
static inline double AG_NAME(try_step)(const AG_S *y, const AG_S *p, double h, AG_S *z) {
    double plain_y[SPECIES], plain_p[PARAMETERS], estimate[SPECIES] = {0}, error = 0;
    for (int i = 0; i < PARAMETERS; i++) plain_p[i] = ag_item(p[i]);
    for (int i = 0; i < SPECIES; i++) z[i] = y[i], plain_y[i] = ag_item(y[i]);
    matrix inverse = newton_inverse(plain_y, plain_p, DIAGONAL * h);
    AG_S increment[STAGES][SPECIES], base[SPECIES];
    for (int s = 0; s < STAGES; s++) {
        for (int i = 0; i < SPECIES; i++) {
            base[i] = y[i];
            for (int j = 0; j < s; j++)
                base[i] = ag_add(base[i], ag_mul(STAGE_WEIGHTS[s][j], increment[j][i]));
        }
        if (!AG_NAME(solve_stage)(z, base, p, DIAGONAL * h, &inverse)) return 16;
        for (int i = 0; i < SPECIES; i++) {
            increment[s][i] = ag_mul(1 / DIAGONAL, ag_sub(z[i], base[i]));
            estimate[i] += ERROR_WEIGHTS[s] * ag_item(increment[s][i]);
        }
    }
    for (int i = 0; i < SPECIES; i++) {
        const double *row = inverse.at[i];
        double filtered = row[0] * estimate[0] + row[1] * estimate[1] + row[2] * estimate[2];
        error = fmax(error, in_tolerances(filtered, ag_item(z[i])));
    }
    return error;
}

/* Gives the first amount, and 10,000 times the second, at each sample time. */
static inline void AG_NAME(simulate)(const AG_S *p, AG_S *out, void *user) {
    (void)user;
    AG_S y[SPECIES] = {ag_as(AG_S, 1), ag_as(AG_S, 0), ag_as(AG_S, 0)}, z[SPECIES];
    double t = 0, wanted = 1e-6;
    for (int sample = 0; sample < TIMES; sample++, out += 2) {
        for (double end = sample_time(sample); t < end;) {
            double h = fmin(wanted, end - t), error = AG_NAME(try_step)(y, p, h, z);
            wanted = h * fmin(5, 0.85 * pow(error, -0.25));
            if (wanted < 1e-14) {
                ag_fail_body("the step has become too small");
                return;
            }
            if (error > 1) continue;
            for (int i = 0; i < SPECIES; i++) y[i] = z[i];
            t = h == end - t ? end : t + h;
        }
        out[0] = y[0], out[1] = ag_mul(1e4, y[1]);
    }
}
