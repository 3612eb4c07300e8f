/* ag_add_multiple for the type whose suffix AG_V appends. Undefines AG_V. */

static void AG_V(add_multiple)(int64_t n, const void *weight, bool chain, const void *row,
                               void *total) {
    const REAL w = *(const REAL *)weight, *x = row;
    REAL *sum = total;
    if (chain && w == 0) return;
    int64_t k = 0;
    if (!chain || isfinite(w))
        for (; k + LANES <= n; k += LANES)
            AG_V(store)(sum + k, AG_V(load)(sum + k) + w * AG_V(load)(x + k));
    for (; k < n; k++) sum[k] += chain && x[k] == 0 ? 0 : w * x[k];
}

#undef AG_V
