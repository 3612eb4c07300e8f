/* The task of kernels/cross.h, for the type whose suffix AG_V appends. Undefines AG_V. */

/* The compiler parts the components of a vector of triples in registers. */
static void AG_V(cross)(const void *job, int64_t begin, int64_t end, int thread) {
    const ag_triples *triples = job;
    const REAL *restrict a = (const REAL *)triples->a, *restrict b = (const REAL *)triples->b;
    REAL *restrict out = (REAL *)triples->out;
    (void)thread;
    for (int64_t x = 3 * begin; x < 3 * end; x += 3) {
        const int64_t y = x + 1, z = x + 2;
        out[x] = a[y] * b[z] - a[z] * b[y];
        out[y] = a[z] * b[x] - a[x] * b[z];
        out[z] = a[x] * b[y] - a[y] * b[x];
    }
}

#undef AG_V
