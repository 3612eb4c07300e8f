// lotka.stan by Stan's adaptive integrator, whose default tolerance is 1e-6.
functions {
  vector rate(real t, vector z, vector p) { return [z[1] * (p[1] - p[2] * z[2]), z[2] * (p[4] * z[1] - p[3])]'; }
}
data { int N; array[N] real ts; vector[2] y_init; matrix[N, 2] y; real tolerance; }
transformed data { vector[2] log_y_init = log(y_init); matrix[N, 2] log_y = log(y); }
parameters { vector<lower=0>[4] p; vector[2] log_start; vector[2] log_sd; }
model {
  array[N] vector[2] path = ode_rk45_tol(rate, exp(log_start), 0, ts, tolerance, tolerance, 1000000, p);
  vector[2] spread = exp(log_sd);
  p ~ normal([1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05]); log_start ~ normal(log10(), 1); log_sd ~ normal(-1, 1);
  log_y_init ~ normal(log_start, spread);
  for (k in 1:2) log_y[:, k] ~ normal(log(path[:, k]), spread[k]);
}
