/* The loop of every elementwise rule's kernel, and the kernels themselves. The includer has made a
 * vector instance named by AG_V or PLAIN, and defines ELEMENT_BYTES, spread(element), which
 * broadcasts one, and PLAIN(name). */

enum { most_operands = 4, most_unrolled = 4 };
#define VECTOR_BYTES ((int64_t)sizeof(VEC))

/* Maps one vector of each input to one of each output. */
typedef void loop_body(const VEC *in, VEC *out);

/* Every field is a constant, so that each kernel keeps only its own case of the code below. */
typedef struct {
    loop_body *compute;
    loop_body *mend; /* if not NULL, revises the derivatives when `compute` gives a NaN */
    int inputs, outputs;
    int unroll; /* vectors that are in flight together */
    bool jet;   /* a tangent follows the inputs, and scales the last output unless it is NULL */
} loop;

static __attribute__((noinline)) VEC load_rest(const char *from, int64_t bytes) {
    return (VEC)load_words(from, bytes >> 2);
}

static __attribute__((noinline)) void store_rest(char *to, VEC v, int64_t bytes) {
    store_words(to, (mask_f32)v, bytes >> 2);
}

AG_FLAT void compute_vectors(loop how, int count, VEC in[][most_operands],
                             VEC out[][most_operands]) {
    UNROLLED
    for (int u = 0; u < count; u++) how.compute(in[u], out[u]);
    if (!how.mend) return;
    VEC sum = NUMBER(-0.0);
    UNROLLED
    for (int u = 0; u < count; u++) {
        UNROLLED
        for (int k = 1; k < how.outputs; k++) sum += out[u][k];
    }
    if (__builtin_expect(!AG_V(any)(PLAIN(ne)(sum, sum)), 1)) return;
    UNROLLED
    for (int u = 0; u < count; u++) {
        VEC x = in[u][0], jet[most_operands] = {0};
        UNROLLED
        for (int k = 1; k < how.outputs; k++) jet[k] = out[u][k];
        how.mend(&x, jet);
        UNROLLED
        for (int k = 1; k < how.outputs; k++) out[u][k] = jet[k];
    }
}

/* Runs whole groups of `unroll` vectors, and returns the bytes done. An input that is splat is
 * read from a buffer that does not advance, so that one loop serves every pattern. */
AG_FLAT int64_t run_groups(loop how, int64_t bytes, char *const *input, char *const *output,
                           unsigned splat) {
    const int64_t group = how.unroll * VECTOR_BYTES;
    const int last = how.outputs - 1;
    const bool scaled = how.jet && input[1];
    VEC buffer[most_operands][most_unrolled];
    const char *from[most_operands];
    int64_t advance[most_operands], at = 0;
    UNROLLED
    for (int k = 0; k < how.inputs + how.jet; k++) {
        from[k] = input[k], advance[k] = input[k] ? group : 0;
        if (!(splat >> k & 1) || !input[k]) continue;
        UNROLLED
        for (int u = 0; u < how.unroll; u++) buffer[k][u] = spread(input[k]);
        from[k] = (const char *)buffer[k], advance[k] = 0;
    }
    for (; at + group <= bytes; at += group) {
        VEC in[most_unrolled][most_operands], out[most_unrolled][most_operands];
        UNROLLED
        for (int u = 0; u < how.unroll; u++) {
            UNROLLED
            for (int k = 0; k < how.inputs; k++) {
                in[u][k] = AG_V(load)((const REAL *)from[k] + u * LANES);
            }
        }
        compute_vectors(how, how.unroll, in, out);
        if (scaled) {
            UNROLLED
            for (int u = 0; u < how.unroll; u++) {
                VEC t = AG_V(load)((const REAL *)from[1] + u * LANES);
                out[u][last] = PLAIN(chain)(t, out[u][last]);
            }
            from[1] += advance[1];
        }
        UNROLLED
        for (int k = 0; k < how.outputs; k++) {
            if (k < last && !output[k]) continue;
            UNROLLED
            for (int u = 0; u < how.unroll; u++) {
                AG_V(store)((REAL *)(output[k] + at) + u * LANES, out[u][k]);
            }
        }
        UNROLLED
        for (int k = 0; k < how.inputs; k++) from[k] += advance[k];
    }
    return at;
}

AG_FLAT VEC fetch(const char *input, bool splat, int64_t at, int64_t left) {
    if (splat || left == ELEMENT_BYTES) return spread(splat ? input : input + at);
    return left < VECTOR_BYTES ? load_rest(input + at, left)
                               : AG_V(load)((const REAL *)(input + at));
}

AG_FLAT void put(char *to, VEC v, int64_t left) {
    if (left < VECTOR_BYTES)
        store_rest(to, v, left);
    else
        AG_V(store)((REAL *)to, v);
}

AG_FLAT void run(loop how, int64_t n, char *const *inputs, char *const *outputs, unsigned splat) {
    /* Copies, which a store cannot change. */
    char *input[most_operands], *output[most_operands];
    UNROLLED
    for (int k = 0; k < how.inputs + how.jet; k++) input[k] = inputs[k];
    UNROLLED
    for (int k = 0; k < how.outputs; k++) output[k] = outputs[k];
    const int last = how.outputs - 1;
    int64_t bytes = n * ELEMENT_BYTES, at = 0;
    if (how.unroll > 1 && bytes >= how.unroll * VECTOR_BYTES)
        at = run_groups(how, bytes, input, output, splat);
    for (; at < bytes; at += VECTOR_BYTES) {
        VEC in[1][most_operands], out[1][most_operands];
        int64_t left = bytes - at;
        UNROLLED
        for (int k = 0; k < how.inputs; k++) {
            in[0][k] = fetch(input[k], splat >> k & 1, at, left);
        }
        compute_vectors(how, 1, in, out);
        if (how.jet && input[1])
            out[0][last] = PLAIN(chain)(fetch(input[1], splat & 2, at, left), out[0][last]);
        UNROLLED
        for (int k = 0; k < how.outputs; k++) {
            if (k == last || output[k]) put(output[k] + at, out[0][k], left);
        }
    }
}

/* A few elements of a LIGHT rule cost less one at a time than the set-up of `run` does. */
AG_FLAT void run_few_or(ag_kernel *many, loop how, int64_t n, char *const *arg, unsigned splat) {
    const int inputs = how.inputs;
    if (n > 4 && n * ELEMENT_BYTES >= VECTOR_BYTES) {
        many(n, arg, splat);
        return;
    }
    const char *a = arg[0], *b = arg[inputs - 1];
    int64_t stride_a = splat & 1 ? 0 : ELEMENT_BYTES,
            stride_b = splat >> (inputs - 1) & 1 ? 0 : ELEMENT_BYTES;
    for (char *y = arg[inputs]; n > 0; n--, a += stride_a, b += stride_b, y += ELEMENT_BYTES) {
        VEC in[1][most_operands], out[1][most_operands];
        in[0][0] = spread(a), in[0][1] = spread(b);
        compute_vectors(how, 1, in, out);
        memcpy(y, out, ELEMENT_BYTES);
    }
}
