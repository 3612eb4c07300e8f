/* The fast Fourier transform of an array of complex vectors, for the type whose suffix AG_V
 * appends. It decimates in time and goes depth first, so each part is finished while it is in the
 * cache. */

typedef struct {
    VEC re, im;
} PAIR;

AG_INLINE PAIR AG_V(plus)(PAIR a, PAIR b) { return (PAIR){a.re + b.re, a.im + b.im}; }
AG_INLINE PAIR AG_V(minus)(PAIR a, PAIR b) { return (PAIR){a.re - b.re, a.im - b.im}; }

AG_INLINE PAIR AG_V(times)(PAIR a, PAIR b) {
    return (PAIR){AG_V(fused)(a.re, b.re, -(a.im * b.im)), AG_V(fused)(a.re, b.im, a.im * b.re)};
}

AG_INLINE PAIR AG_V(in_all_lanes)(const REAL *z) {
    return (PAIR){AG_V(broadcast)(z[0]), AG_V(broadcast)(z[1])};
}

/* Sets a + i b and a - i b. */
AG_INLINE void AG_V(split_by_i)(PAIR a, PAIR b, PAIR *with_i, PAIR *against_i) {
    *with_i = (PAIR){a.re - b.im, a.im + b.re};
    *against_i = (PAIR){a.re + b.im, a.im - b.re};
}

/* Of x[0], x[step], ... in place. The even radices are written for a positive sign. */
AG_INLINE void AG_V(four_points)(PAIR *x, const int64_t step) {
    PAIR sum = AG_V(plus)(x[0], x[2 * step]), other_sum = AG_V(plus)(x[step], x[3 * step]);
    PAIR gap = AG_V(minus)(x[0], x[2 * step]), other_gap = AG_V(minus)(x[step], x[3 * step]);
    AG_V(split_by_i)(gap, other_gap, x + step, x + 3 * step);
    x[0] = AG_V(plus)(sum, other_sum), x[2 * step] = AG_V(minus)(sum, other_sum);
}

AG_INLINE void AG_V(even_butterfly)(const int radix, PAIR *x, PAIR *y) {
    if (radix == 2) y[0] = AG_V(plus)(x[0], x[1]), y[1] = AG_V(minus)(x[0], x[1]);
    if (radix == 4) AG_V(four_points)(x, 1), y[0] = x[0], y[1] = x[1], y[2] = x[2], y[3] = x[3];
    if (radix != 8) return;
    const REAL side = (REAL)0.70710678118654752440;
    AG_V(four_points)(x, 2), AG_V(four_points)(x + 1, 2);
    PAIR first = {(x[3].re - x[3].im) * side, (x[3].re + x[3].im) * side};
    PAIR third = {(x[7].re - x[7].im) * side, (x[7].re + x[7].im) * side};
    y[0] = AG_V(plus)(x[0], x[1]), y[4] = AG_V(minus)(x[0], x[1]);
    y[1] = AG_V(plus)(x[2], first), y[5] = AG_V(minus)(x[2], first);
    AG_V(split_by_i)(x[4], x[5], y + 2, y + 6);
    AG_V(split_by_i)(x[6], third, y + 3, y + 7);
}

/* Mirrored elements share a cosine and, but for its sign, a sine. The radix's own roots lie
 * `apart`.
 */
AG_INLINE void AG_V(odd_butterfly)(const int radix, PAIR *x, PAIR *y, const REAL *roots,
                                   int64_t apart) {
    y[0] = x[0];
    UNROLLED_TWICE
    for (int j = 1; 2 * j < radix; j++) {
        PAIR sum = AG_V(plus)(x[j], x[radix - j]);
        x[radix - j] = AG_V(minus)(x[j], x[radix - j]), x[j] = sum;
        y[0] = AG_V(plus)(y[0], sum);
    }
    UNROLLED_TWICE
    for (int k = 1; 2 * k < radix; k++) {
        PAIR even = x[0], odd = {{0}, {0}};
        int power = 0;
        UNROLLED_TWICE
        for (int j = 1; 2 * j < radix; j++) {
            power += power + k < radix ? k : k - radix;
            PAIR w = AG_V(in_all_lanes)(roots + power * apart), difference = x[radix - j];
            even = (PAIR){AG_V(fused)(w.re, x[j].re, even.re), AG_V(fused)(w.re, x[j].im, even.im)};
            odd = (PAIR){AG_V(fused)(w.im, difference.re, odd.re),
                         AG_V(fused)(w.im, difference.im, odd.im)};
        }
        AG_V(split_by_i)(even, odd, y + k, y + radix - k);
    }
}

/* `count` butterflies of one radix. A step is from one to the next, and a leg within one. */
typedef struct {
    const ag_fourier_sweep *sweep;
    int sign;
    int64_t count, twiddle_step; /* in roots; 0 for none */
    const PAIR *from;
    int64_t from_step, from_leg;
    PAIR *to;
    int64_t to_step, to_leg;
} AG_V(stage);

/* `x` and `y` are room for one butterfly. */
AG_INLINE void AG_V(butterflies)(const int radix, AG_V(stage) s, PAIR *x, PAIR *y) {
    const REAL *roots = s.sweep->roots;
    const bool even = radix % 2 == 0;
    /* The other sign gives the same numbers, in reverse from the second on. */
    int64_t second = even && s.sign < 0 ? (radix - 1) * s.to_leg : s.to_leg;
    int64_t onwards = even && s.sign < 0 ? -s.to_leg : s.to_leg;
    int64_t apart = even ? 0 : 2 * (s.sweep->n / radix);
    for (int64_t k = 0; k < s.count; k++, s.from += s.from_step, s.to += s.to_step) {
        UNROLLED
        for (int j = 0; j < radix; j++) x[j] = s.from[j * s.from_leg];
        if (k && s.twiddle_step) {
            UNROLLED
            for (int j = 1; j < radix; j++)
                x[j] = AG_V(times)(x[j], AG_V(in_all_lanes)(roots + 2 * k * s.twiddle_step * j));
        }
        if (even)
            AG_V(even_butterfly)(radix, x, y);
        else
            AG_V(odd_butterfly)(radix, x, y, roots, apart);
        s.to[0] = y[0];
        UNROLLED
        for (int j = 1; j < radix; j++) s.to[second + (j - 1) * onwards] = y[j];
    }
}

__attribute__((noinline)) static void AG_V(run_odd_stage)(int radix, const AG_V(stage) * s) {
    PAIR x[AG_LARGEST_RADIX], y[AG_LARGEST_RADIX];
    AG_V(butterflies)(radix | 1, *s, x, y);
}

static void AG_V(run_stage)(int radix, const AG_V(stage) * s) {
    PAIR x[8], y[8];
    switch (radix) {
    case 2: AG_V(butterflies)(2, *s, x, y); break;
    case 3: AG_V(butterflies)(3, *s, x, y); break;
    case 4: AG_V(butterflies)(4, *s, x, y); break;
    case 5: AG_V(butterflies)(5, *s, x, y); break;
    case 8: AG_V(butterflies)(8, *s, x, y); break;
    default: AG_V(run_odd_stage)(radix, s);
    }
}

/* Transforms n elements of `from`, which lie `stride` apart, by the stages from `level` on. */
static void AG_V(transform)(const ag_fourier_sweep *sweep, int sign, int level, int64_t n,
                            const PAIR *from, int64_t stride, PAIR *to) {
    if (n == 1) {
        *to = *from;
        return;
    }
    int radix = sweep->radix[level];
    int64_t part = (uint32_t)n / (uint32_t)radix;
    AG_V(stage) leaves = {sweep, sign, radix, 0, from, stride, radix * stride, to, part, 1};
    AG_V(stage) joining = {sweep, sign, part, stride, to, 1, part, to, 1, part};
    bool above_leaves = level + 2 == sweep->stages;
    if (above_leaves) AG_V(run_stage)((int)part, &leaves);
    for (int j = 0; !above_leaves && j < radix; j++, from += stride, to += part)
        AG_V(transform)(sweep, sign, level + 1, part, from, radix * stride, to);
    AG_V(run_stage)(radix, &joining);
}
