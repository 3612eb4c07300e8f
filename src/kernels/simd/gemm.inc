/* The matrix product, for the type whose suffix AG_V appends. A block of b stays in L2, as panels
 * as wide as a tile; each strip of a few rows of a stays in L1 while it meets all those panels.
 * Elements of a are broadcast, so it may have any strides; only a transposed one gains by packing.
 */

#define WIDTH (TILE_VECTORS * LANES)
#define BAND (AG_GEMM_BAND_BYTES / (int64_t)sizeof(REAL))

/* The last of the tile's vectors holds `last` elements. */
AG_INLINE void AG_V(tile)(const int rows, const int vectors, int64_t last, const ag_gemm *p,
                          const REAL *b, REAL *c, side_job side) {
    const REAL *a = (const REAL *)p->a.data;
    int64_t down = p->a.row_stride, along = p->a.column_stride, b_stride = p->b.row_stride;
    lane_count rest = AG_V(first_lanes)(last);
    bool whole = __builtin_constant_p(last);
    VEC sum[NARROW_ROWS][TILE_VECTORS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) sum[i][v] = (VEC){0};
        __builtin_prefetch(c + i * p->c_stride + (vectors - 1) * LANES, 1);
    }
    UNROLLED_TWICE
    for (int64_t l = p->k; l > 0; l--, a += along, b += b_stride) {
        VEC row[TILE_VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            row[v] = whole || v + 1 < vectors ? AG_V(load)(b + v * LANES)
                                              : AG_V(load_first)(b + v * LANES, rest);
        if (side.kind == PACKS) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) AG_V(store)((REAL *)side.at + v * LANES, row[v]);
        }
        if (side.kind == FETCHES) __builtin_prefetch(side.at, 0, 2);
        if (side.kind != IDLE) side.at += side.stride;
        UNROLLED
        for (int i = 0; i < rows; i++) {
            VEC weight = AG_V(broadcast)(a[i * down]);
            UNROLLED
            for (int v = 0; v < vectors; v++) sum[i][v] = AG_V(fused)(weight, row[v], sum[i][v]);
        }
    }
    int64_t c_stride = p->c_stride;
    bool add = p->add;
    if (__builtin_expect(p->negated, false)) {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) sum[i][v] = -sum[i][v];
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            AG_V(put)(c + i * c_stride + v * LANES, sum[i][v], v + 1 < vectors ? LANES : last, add);
    }
}

/* In the next three functions, b's column_stride is the distance from one panel to the next. */
AG_INLINE void AG_V(strip_of)(const int rows, const ag_gemm *p) {
    const REAL *b = (const REAL *)p->b.data;
    REAL *c = (REAL *)p->c;
    int64_t n = p->n;
    for (; n >= WIDTH; n -= WIDTH, b += p->b.column_stride, c += WIDTH)
        AG_V(tile)(rows, TILE_VECTORS, LANES, p, b, c, (side_job){0});
    UNROLLED
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        int64_t last = n - (vectors - 1) * LANES;
        if (last > 0 && last <= LANES) AG_V(tile)(rows, vectors, last, p, b, c, (side_job){0});
    }
}

static void AG_V(strip)(int64_t rows, const ag_gemm *p) {
    switch (rows) {
    case 1: AG_V(strip_of)(1, p); break;
    case 2: AG_V(strip_of)(2, p); break;
    case 3: AG_V(strip_of)(3, p); break;
    case 4: AG_V(strip_of)(4, p); break;
    case 5: AG_V(strip_of)(5, p); break;
    default: AG_V(strip_of)(AG_GEMM_ROWS, p);
    }
}

/* A whole strip of whole panels, which reads b where it is, and packs it on the way. */
static void AG_V(packing_strip)(ag_gemm p, ag_matrix b) {
    char *panels = (char *)p.b.data;
    p.b = b;
    for (int64_t j = 0; j < p.n; j += WIDTH) {
        side_job side = {PACKS, panels + j * p.k * sizeof(REAL), WIDTH * sizeof(REAL)};
        (AG_V(tile))(AG_GEMM_ROWS, TILE_VECTORS, LANES, &p, (const REAL *)b.data + j,
                     (REAL *)p.c + j, side);
    }
}

/* Each step of a tile fetches at most one cache line: many at once would stall it. */
static void AG_V(fetching_strip)(ag_gemm p, ag_upcoming *next) {
    for (; p.n >= WIDTH && has_fetches(&p, next); p.n -= WIDTH) {
        side_job side = take_fetch(&p, next);
        (AG_V(tile))(AG_GEMM_ROWS, TILE_VECTORS, LANES, &p, (const REAL *)p.b.data, (REAL *)p.c,
                     side);
        p.b.data += p.b.column_stride * (int64_t)sizeof(REAL), p.c += WIDTH * sizeof(REAL);
    }
    if (p.n == WIDTH / 2 && has_fetches(&p, NULL))
        (AG_V(tile))(AG_GEMM_ROWS, TILE_VECTORS / 2, LANES, &p, (const REAL *)p.b.data, (REAL *)p.c,
                     take_fetch(&p, NULL));
    else if (p.n)
        AG_V(strip)(AG_GEMM_ROWS, &p);
}

/* Copies up to a band of the rows of a transposed a. */
static ag_matrix AG_V(pack_band)(ag_matrix a, int64_t rows, int64_t k, REAL *to) {
    const REAL *from = (const REAL *)a.data;
    for (int64_t l = 0; l < k; l++, from += a.column_stride) {
        UNROLLED_WHOLLY
        for (int64_t i = 0; i < BAND; i += LANES)
            if (i < rows)
                AG_V(store)(to + l * BAND + i, AG_V(get)(from + i, ag_min64(LANES, rows - i)));
    }
    return (ag_matrix){(const char *)to, 1, BAND};
}

/* Fewer than four rows cannot hide the latency of a sum. */
static inline int64_t AG_V(strip_rows)(int64_t left) {
    return left >= 10 ? AG_GEMM_ROWS : left > AG_GEMM_ROWS ? (left + 1) / 2 : left;
}

/* The first strip packs b from `unpacked`, unless that is NULL. `next` is fetched meanwhile. */
static void AG_V(strips)(ag_gemm *p, REAL *packed, const ag_matrix *unpacked, ag_upcoming *next) {
    const int64_t size = sizeof(REAL);
    const ag_matrix a = p->a;
    /* Columns that lie far apart would evict each other from L1. */
    bool pack = packed && a.row_stride == 1 && a.column_stride * size > AG_GEMM_BAND_BYTES &&
                p->n > WIDTH && a.column_stride * p->k * size > L1_BYTES;
    for (int64_t first = 0, end; first < p->m; first = end) {
        end = pack ? ag_min64(first + BAND, p->m) : p->m;
        ag_matrix band = ag_matrix_from(a, first, 0, size);
        if (pack) band = AG_V(pack_band)(band, end - first, p->k, packed);
        for (int64_t i = first, rows; i < end; i += rows, p->c += rows * p->c_stride * size) {
            rows = AG_V(strip_rows)(end - i);
            p->a = ag_matrix_from(band, i - first, 0, size);
            if (i == 0 && unpacked)
                AG_V(packing_strip)(*p, *unpacked);
            else if (has_fetches(p, next) && rows == AG_GEMM_ROWS)
                AG_V(fetching_strip)(*p, next);
            else
                AG_V(strip)(rows, p);
        }
    }
}

static void AG_V(pack_rows)(const REAL *b, int64_t stride, int64_t k, int64_t n, REAL *to) {
    int64_t whole = n / WIDTH * WIDTH;
    for (int64_t first = 0; first < k; first += 8) {
        int64_t end = ag_min64(k, first + 8);
        for (int64_t j = 0; j < whole; j += WIDTH)
            for (int64_t l = first; l < end; l++) UNROLLED
        for (int64_t v = 0; v < WIDTH; v += LANES)
            AG_V(store)(to + j * k + l * WIDTH + v, AG_V(load)(b + l * stride + j + v));
        for (int64_t j = whole; j < n; j += LANES) {
            lane_count rest = AG_V(first_lanes)(ag_min64(LANES, n - j));
            for (int64_t l = first; l < end; l++) {
                VEC row = AG_V(load_first)(b + l * stride + j, rest);
                AG_V(store)(to + whole * k + l * WIDTH + j - whole, row);
            }
        }
    }
}

/* Packs LANES contiguous columns; gives how many of their k elements are done. */
AG_INLINE int64_t AG_V(pack_columns)(const REAL *b, int64_t stride, int64_t k, REAL *to) {
    enum { count = AG_V(block_lanes) };
    int64_t l = 0;
    for (; l + count <= k; l += count) {
        VEC v[count];
        UNROLLED
        for (int i = 0; i < count; i++)
            v[i] = AG_V(load_blocks)(b + i * stride + l, count * stride);
        AG_V(transpose_blocks)(v);
        UNROLLED
        for (int i = 0; i < count; i++) AG_V(store)(to + (l + i) * WIDTH, v[i]);
    }
    return l;
}

static void AG_V(pack)(ag_matrix matrix, int64_t k, int64_t n, void *panels) {
    const REAL *b = (const REAL *)matrix.data;
    REAL *packed = panels;
    int64_t down = matrix.row_stride, along = matrix.column_stride;
    if (along == 1) {
        AG_V(pack_rows)(b, down, k, n, packed);
        return;
    }
    for (int64_t j = 0; j < n; j += LANES) {
        REAL *to = packed + j / WIDTH * WIDTH * k + j % WIDTH;
        int64_t columns = ag_min64(LANES, n - j), done = 0;
        if (down == 1 && columns == LANES) done = AG_V(pack_columns)(b + j * along, along, k, to);
        for (int64_t i = 0; i < columns; i++)
            for (int64_t l = done; l < k; l++) to[l * WIDTH + i] = b[l * down + (j + i) * along];
    }
}

/* Multiplies the block at `start`, whose b is packed into `panels`, and fetches that of `next`. */
static void AG_V(packing_block)(const ag_gemm *p, const int64_t *start, const int64_t *next,
                                const int64_t *extent, REAL *band, REAL *panels) {
    const int64_t size = sizeof(REAL);
    ag_gemm block = ag_gemm_block(p, size, start, extent);
    ag_upcoming upcoming = {0};
    if (next[1] < p->n && next[2] < p->k) {
        ag_gemm after = ag_gemm_block(p, size, next, extent);
        upcoming = upcoming_matrix(after.b, after.k, after.n, size);
    }
    ag_matrix b = block.b;
    bool on_the_way = b.column_stride == 1 && block.n % WIDTH == 0 && block.m > AG_GEMM_FEW_ROWS;
    if (!on_the_way) AG_V(pack)(b, block.k, block.n, panels);
    block.b = (ag_matrix){(const char *)panels, WIDTH, block.k * WIDTH};
    AG_V(strips)(&block, band, on_the_way ? &b : NULL, &upcoming);
}

/* With few rows in a, fetching b costs as much as a tenth of the sums. So a stays in L2 instead,
 * and b passes by a panel at a time. */
static void AG_V(stream_panels)(const ag_gemm *p, const int64_t *extent, REAL *panel) {
    for (int64_t l = 0; l < p->k; l += extent[2])
        for (int64_t j = 0; j < p->n; j += WIDTH) {
            bool wraps = j + WIDTH >= p->n;
            int64_t next[] = {0, wraps ? 0 : j + WIDTH, wraps ? l + extent[2] : l};
            AG_V(packing_block)(p, (int64_t[]){0, j, l}, next, extent, NULL, panel);
        }
}

static void AG_V(blocks)(const ag_gemm *p, REAL *scratch) {
    const int64_t size = sizeof(REAL);
    int64_t extent[3] = {p->m, p->n, ag_even_part(p->k, AG_GEMM_DEPTH, 4)};
    int64_t span = extent[2] * ag_max64(p->b.row_stride, -p->b.row_stride) * size;
    /* Rows an odd number of cache lines apart share out the cache as well as packed ones. */
    bool resident = span <= AG_GEMM_BLOCK_BYTES && p->b.row_stride * size % 128 == 64;
    bool pack =
        p->b.column_stride != 1 || (span > L1_BYTES && p->m > AG_GEMM_FEW_ROWS && !resident);
    if (pack && p->m * extent[2] * size <= AG_GEMM_BLOCK_BYTES && p->a.column_stride == 1 &&
        p->a.row_stride != 1 && p->n * p->k * size > AG_GEMM_BLOCK_BYTES) {
        extent[1] = WIDTH;

        AG_V(stream_panels)(p, extent, scratch);
        return;
    }
    if (pack && extent[2] * ag_round_up(p->n, WIDTH) * size > AG_GEMM_BLOCK_BYTES)
        extent[1] =
            ag_even_part(p->n, AG_GEMM_BLOCK_BYTES / (extent[2] * size) / WIDTH * WIDTH, WIDTH);
    /* The prefetcher follows only a few rows of b at once. */
    if (!pack && !resident && span > 4 * L1_BYTES) extent[2] = 16;
    for (int64_t j = 0; j < p->n; j += extent[1])
        for (int64_t l = 0; l < p->k; l += extent[2]) {
            bool wraps = l + extent[2] >= p->k;
            int64_t start[] = {0, j, l},
                    next[] = {0, wraps ? j + extent[1] : j, wraps ? 0 : l + extent[2]};
            if (pack) {
                AG_V(packing_block)(p, start, next, extent, scratch, scratch + extent[2] * BAND);
                continue;
            }
            ag_gemm block = ag_gemm_block(p, size, start, extent);
            block.b.column_stride = WIDTH;
            AG_V(strips)(&block, scratch, NULL, NULL);
        }
}

static void AG_V(packed_blocks)(const ag_gemm *p, REAL *scratch) {
    const int64_t size = sizeof(REAL);
    int64_t extent[3] = {p->m, 0, ag_even_part(p->k, AG_GEMM_DEPTH, 4)};
    extent[1] = ag_even_part(p->n, AG_GEMM_BLOCK_BYTES / (extent[2] * size) / WIDTH * WIDTH, WIDTH);
    for (int64_t j = 0; j < p->n; j += extent[1])
        for (int64_t l = 0; l < p->k; l += extent[2]) {
            ag_gemm block = ag_gemm_block(p, size, (int64_t[]){0, j, l}, extent);
            block.b =
                (ag_matrix){block.b.data + l * WIDTH * size, WIDTH, p->b.column_stride * WIDTH};
            AG_V(strips)(&block, scratch, NULL, NULL);
        }
}

/* Up to half a tile's width leaves registers for more rows. Gives how many rows are done. */
AG_INLINE int64_t AG_V(narrow_tiles)(const int vectors, int64_t last, ag_gemm p) {
    int64_t whole = p.m / NARROW_ROWS * NARROW_ROWS;
    for (int64_t i = 0; i < whole; i += NARROW_ROWS) {
        (AG_V(tile))(NARROW_ROWS, vectors, last, &p, (const REAL *)p.b.data,
                     (REAL *)p.c + i * p.c_stride, (side_job){0});
        p.a = ag_matrix_from(p.a, NARROW_ROWS, 0, sizeof(REAL));
    }
    return whole;
}

/* For a b that is at most half a tile wide, and one block deep. */
static void AG_V(narrow)(const ag_gemm *whole, REAL *scratch) {
    ag_gemm p = *whole;
    if (p.b.column_stride != 1) {
        AG_V(pack)(p.b, p.k, p.n, scratch);
        p.b = (ag_matrix){(const char *)scratch, WIDTH, 1};
    }
    int64_t done = p.n == LANES        ? AG_V(narrow_tiles)(1, LANES, p)
                   : p.n < LANES       ? AG_V(narrow_tiles)(1, p.n, p)
                   : TILE_VECTORS == 2 ? 0
                   : p.n == 2 * LANES  ? AG_V(narrow_tiles)(2, LANES, p)
                                       : AG_V(narrow_tiles)(2, p.n - LANES, p);
    if (!(p.m -= done)) return;
    p.a = ag_matrix_from(p.a, done, 0, sizeof(REAL));
    p.c += done * p.c_stride * sizeof(REAL);
    AG_V(strips)(&p, NULL, NULL, NULL);
}

static bool AG_V(is_narrow)(const ag_gemm *p) {
    int64_t span = p->k * llabs(p->b.row_stride) * (int64_t)sizeof(REAL);
    return !p->later && p->n <= WIDTH / 2 && p->k <= AG_GEMM_DEPTH &&
           (p->b.column_stride != 1 || span <= L1_BYTES);
}

static void AG_V(gemm)(const ag_gemm *p, void *scratch) {
    ag_gemm row;
    if (p->n == 1 && p->m > 1 && p->c_stride == 1) row = ag_gemm_as_row(p), p = &row;
    if (p->packed)
        AG_V(packed_blocks)(p, scratch);
    else if (p->m == 1 && !p->negated && (p->b.row_stride == 1 || p->b.column_stride == 1))
        AG_V(row_times_matrix)(p, scratch);
    else if (AG_V(is_narrow)(p))
        AG_V(narrow)(p, scratch);
    else
        AG_V(blocks)(p, scratch);
}

static void AG_V(gemm_in_lanes)(const ag_gemm *p, void *scratch) {
    const int64_t m = p->m, n = p->n, k = p->k;
    const VEC *a = (const VEC *)p->a.data, *b = (const VEC *)p->b.data;
    VEC *c = (VEC *)p->c;
    (void)scratch;
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++) {
            VEC sum = {0};
            for (int64_t l = 0; l < k; l++) sum = AG_V(fused)(a[i * k + l], b[l * n + j], sum);
            c[i * n + j] = p->add ? c[i * n + j] + sum : sum;
        }
}

#undef BAND
#undef WIDTH
