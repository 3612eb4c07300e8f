/* One block of queries against all its keys, for the type whose suffix AG_V appends. Undefines
 * AG_V.
 *
 * A panel is an array with a column for each query of the block. So the softmax runs down the
 * columns, with a query in each lane, and every product has a panel that needs no packing. */

typedef struct {
    const ag_attention_head *head;
    int64_t first, count, vectors; /* of the queries */
    int64_t blind;                 /* how many of those vectors see none of the present keys */
    REAL scale;
    VEC *free; /* the rest of the scratch */
} AG_V(block_of);
#define BLOCK AG_V(block_of)

static BLOCK AG_V(begin_block)(const ag_attention_head *h, int64_t first, char *scratch) {
    int64_t count = ag_min64(QUERIES, h->queries - first);
    return (BLOCK){h,
                   first,
                   count,
                   ag_ceil_div(count, LANES),
                   .scale = (REAL)(1 / sqrt((double)h->depth)),
                   .free = (VEC *)scratch};
}

static VEC *AG_V(new_panel)(BLOCK *b, int64_t rows) {
    b->free += rows * VECTORS;
    return b->free - rows * VECTORS;
}

static ag_matrix AG_V(rows_from)(ag_matrix x, int64_t row) {
    return ag_matrix_from(x, row, 0, sizeof(REAL));
}

static ag_matrix AG_V(as_matrix)(const VEC *panel) {
    return (ag_matrix){(const char *)panel, QUERIES, 1};
}

/* The block's rows of `x`, transposed. */
static VEC *AG_V(panel_of)(BLOCK *b, ag_matrix x, int64_t columns) {
    VEC *panel = AG_V(new_panel)(b, columns);
    if (b->count < QUERIES) memset(panel, 0, columns * AG_QUERY_BYTES);
    x = AG_V(rows_from)(x, b->first);
    ag_movers()->of[BY_TYPE(AG_F32, AG_F64)](
        columns, b->count, &(ag_plane){(char *)x.data, x.column_stride, x.row_stride},
        &(ag_plane){(char *)panel, QUERIES, 1});
    return panel;
}

/* Into the block's rows of the row-major `to`. */
static void AG_V(store_panel)(const BLOCK *b, const VEC *panel, int64_t columns, char *to) {
    ag_matrix_copy(BY_TYPE(AG_F32, AG_F64), ag_matrix_transposed(AG_V(as_matrix)(panel)), b->count,
                   columns, to + b->first * columns * sizeof(REAL));
}

/* Sets or adds to a panel of m rows the product of a[m, k] and another panel. */
static void AG_V(times_panel)(const BLOCK *b, int64_t m, int64_t k, ag_matrix a, const VEC *panel,
                              VEC *to, bool add) {
    int64_t n = (b->vectors - b->blind) * LANES;
    ag_gemm product = {
        m,       n,         k, a, AG_V(as_matrix)(panel + b->blind), (char *)(to + b->blind),
        QUERIES, .add = add};
    ag_products_of(BY_TYPE(AG_F32, AG_F64))->gemm(&product, b->free);
}

/* Adds to rows of the row-major `to` the product of a panel with the block's rows of `x`. */
static void AG_V(add_panel_times)(const BLOCK *b, int64_t key, int64_t keys, const VEC *panel,
                                  ag_matrix x, int64_t columns, char *to) {
    to += key * columns * sizeof(REAL);
    x = AG_V(rows_from)(x, b->first + b->blind * LANES);
    ag_gemm product = {
        keys,    columns,    b->count - b->blind * LANES, AG_V(as_matrix)(panel + b->blind), x, to,
        columns, .add = true};
    ag_products_of(BY_TYPE(AG_F32, AG_F64))->gemm(&product, b->free);
}

/* How many keys from `key` on are to be taken next, or 0 at the end. Under a causal mask, the first
 * half of the queries is left out from where it sees nothing. */
static int64_t AG_V(next_keys)(BLOCK *b, int64_t key) {
    int64_t end = ag_min64(b->head->keys, key + AG_KEYS_AT_ONCE), middle = b->first + QUERIES / 2;
    if (!b->head->causal) return end - key;
    b->blind = key < middle ? 0 : VECTORS / 2;
    end = ag_min64(end, b->first + b->count);
    return (key < middle ? ag_min64(end, middle) : end) - key;
}

/* Makes the scores that a causal mask hides -inf, for vector v of the queries. Returns how many of
 * the keys some of those see; the later rows become 0. */
static int64_t AG_V(mask_scores)(const BLOCK *b, int64_t key, int64_t keys, int64_t v,
                                 VEC *scores) {
    if (!b->head->causal) return keys;
    int64_t own = b->first + v * LANES - key, seen = ag_min64(keys, ag_max64(own + LANES, 0));
    VEC lane;
    for (int l = 0; l < LANES; l++) lane[l] = (REAL)l;
    for (int64_t j = ag_max64(own + 1, 0); j < seen; j++)
        scores[j * VECTORS] =
            AG_V(select)(lane < (REAL)(j - own), NUMBER(-INFINITY), scores[j * VECTORS]);
    for (int64_t j = seen; j < keys; j++) scores[j * VECTORS] = (VEC){0};
    return seen;
}

/* Takes in more scores, which become their weights, and rescales the sums so far if the largest
 * score has grown. That is finite even while all are -inf. */
static void AG_V(weigh)(const BLOCK *b, int64_t keys, VEC *scores, VEC *peak, VEC *total, VEC *sums,
                        int64_t rows_of_sums) {
    VEC largest = *peak, sum = {0}, scale = NUMBER(b->scale);
    /* In pairs, which halves the chain of comparisons. */
    for (int64_t j = 0; j < keys; j += 2) {
        VEC next = scores[ag_min64(j + 1, keys - 1) * VECTORS];
        largest = AG_V(larger)(AG_V(larger)(scores[j * VECTORS], next), largest);
    }
    for (int64_t j = 0; j < keys; j++)
        sum += scores[j * VECTORS] = AG_V(decay)((largest - scores[j * VECTORS]) * scale);
    VEC shrink = AG_V(decay)((largest - *peak) * scale);
    *total = AG_V(fused)(*total, shrink, sum);
    for (int64_t i = 0; i < rows_of_sums; i++) sums[i * VECTORS] *= shrink;
    *peak = largest;
}

static void AG_V(attend)(const ag_attention_head *h, int64_t first, char *scratch) {
    BLOCK b = AG_V(begin_block)(h, first, scratch);
    VEC *q = AG_V(panel_of)(&b, h->q, h->depth), *scores = AG_V(new_panel)(&b, AG_KEYS_AT_ONCE);
    VEC *sums = AG_V(new_panel)(&b, h->width);
    VEC *peak = AG_V(new_panel)(&b, 1), *total = AG_V(new_panel)(&b, 1);
    for (int64_t v = 0; v < VECTORS; v++)
        peak[v] = NUMBER(BY_TYPE(-FLT_MAX, -DBL_MAX)), total[v] = (VEC){0};
    for (int64_t key = 0, keys; (keys = AG_V(next_keys)(&b, key)); key += keys) {
        AG_V(times_panel)(&b, keys, h->depth, AG_V(rows_from)(h->k, key), q, scores, false);
        for (int64_t v = b.blind; v < b.vectors; v++) {
            int64_t seen = AG_V(mask_scores)(&b, key, keys, v, scores + v);
            AG_V(weigh)(&b, seen, scores + v, peak + v, total + v, sums + v, key ? h->width : 0);
        }
        ag_matrix values = ag_matrix_transposed(AG_V(rows_from)(h->v, key));
        AG_V(times_panel)(&b, h->width, keys, values, scores, sums, key > 0);
    }
    for (int64_t v = 0; v < b.vectors; v++) {
        total[v] = 1 / total[v];
        for (int64_t i = 0; i < h->width; i++) sums[i * VECTORS + v] *= total[v];
    }
    AG_V(store_panel)(&b, sums, h->width, h->result[0]);
    AG_V(store_panel)(&b, peak, 2, h->result[1]);
}

/* With the weights p, the cotangent of the scores is p (v g - the mean of that under p), and that
 * mean is the query's result times its cotangent g. */
static void AG_V(pull_attention)(const ag_attention_head *h, int64_t first, char *scratch) {
    BLOCK b = AG_V(begin_block)(h, first, scratch);
    VEC *q = AG_V(panel_of)(&b, h->q, h->depth), *g = AG_V(panel_of)(&b, h->cotangent, h->width);
    VEC *mean = AG_V(panel_of)(&b, h->value, h->width);
    VEC *peak = AG_V(panel_of)(&b, h->normalisers, 2), *share = peak + VECTORS;
    VEC *weights = AG_V(new_panel)(&b, AG_KEYS_AT_ONCE),
        *slopes = AG_V(new_panel)(&b, AG_KEYS_AT_ONCE);
    VEC *gq = AG_V(new_panel)(&b, h->depth);
    for (int64_t v = 0; v < b.vectors; v++) {
        VEC sum = {0};
        for (int64_t i = v; i < h->width * VECTORS; i += VECTORS)
            sum = AG_V(fused)(mean[i], g[i], sum);
        mean[v] = sum;
    }
    for (int64_t key = 0, keys; (keys = AG_V(next_keys)(&b, key)); key += keys) {
        AG_V(times_panel)(&b, keys, h->depth, AG_V(rows_from)(h->k, key), q, weights, false);
        AG_V(times_panel)(&b, keys, h->width, AG_V(rows_from)(h->v, key), g, slopes, false);
        for (int64_t v = b.blind; v < b.vectors; v++) {
            int64_t j = v, seen = AG_V(mask_scores)(&b, key, keys, v, weights + v);
            VEC largest = peak[v], part = share[v], centre = mean[v], scale = NUMBER(b.scale);
            for (; j < seen * VECTORS; j += VECTORS) {
                VEC weight = weights[j] = AG_V(decay)((largest - weights[j]) * scale) * part;
                slopes[j] = (slopes[j] - centre) * scale * weight;
            }
            for (; j < keys * VECTORS; j += VECTORS) slopes[j] = (VEC){0};
        }
        ag_matrix k = ag_matrix_transposed(AG_V(rows_from)(h->k, key));
        AG_V(times_panel)(&b, h->depth, keys, k, slopes, gq, key > 0);
        AG_V(add_panel_times)(&b, key, keys, slopes, h->q, h->depth, h->result[1]);
        AG_V(add_panel_times)(&b, key, keys, weights, h->cotangent, h->width, h->result[2]);
    }
    AG_V(store_panel)(&b, gq, h->depth, h->result[0]);
}

#undef BLOCK
#undef AG_V
