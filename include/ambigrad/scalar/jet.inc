/* Makes the type AG_S of jets with AG_LANES tangents. Each slope is found once, and multiplies the
 * lanes as SIMD vectors. With AG_IEEE_PRODUCTS, a product or a quotient does not test its slopes,
 * and 0 times infinity is NaN there. Undefines all three. Included by scalar.h. */
#define AG_INNER_S ag_double
#include "names.inc"

/* The layout does not depend on the instruction set. */
#define AG_JET_CAPACITY_ (AG_LANES > 2 ? (AG_LANES + 3) / 4 * 4 : 2)
#if defined(__AVX512F__) && AG_JET_CAPACITY_ % 8 == 0
#define AG_JET_WIDTH_ 8
#elif defined(__AVX__) && AG_LANES > 2
#define AG_JET_WIDTH_ 4
#else
#define AG_JET_WIDTH_ 2
#endif
#define AG_EACH_PART_(k)                                                                           \
    _Pragma("GCC unroll 32") for (int k = 0; k < AG_JET_CAPACITY_ / AG_JET_WIDTH_; k++)

typedef double AG_FN(part_) __attribute__((vector_size(8 * AG_JET_WIDTH_), aligned(8)));
typedef int64_t AG_FN(mask_) __attribute__((vector_size(8 * AG_JET_WIDTH_)));

typedef struct {
    double value;
    union {
        double tangent[AG_JET_CAPACITY_];
        AG_FN(part_) part_[AG_JET_CAPACITY_ / AG_JET_WIDTH_];
    };
} AG_S;

AG_INLINE_ AG_S AG_FN(lift)(double x) {
    const AG_FN(part_) zero = {0};
    AG_S y;
    y.value = x;
    AG_EACH_PART_(k) y.part_[k] = zero;
    return y;
}

/** The jet with this value, and a tangent of 1 in `lane` and 0 in the others. A lane that does not
 * exist gives a constant, so a loop over chunks of inputs can pass `k - first` for every input. */
AG_INLINE_ AG_S AG_FN(seed)(double x, int64_t lane) {
    AG_S y;
    y.value = x;
    AG_EACH_PART_(k) {
        AG_FN(part_) part = {0};
#pragma GCC unroll 8
        for (int j = 0; j < AG_JET_WIDTH_; j++)
            part[j] = lane == k * AG_JET_WIDTH_ + j && lane < AG_LANES;
        y.part_[k] = part;
    }
    return y;
}

AG_INLINE_ AG_S AG_FN(where)(bool mask, AG_S a, AG_S b) { return mask ? a : b; }

AG_INLINE_ bool AG_FN(known_zero_)(AG_FN(part_) t) {
#define AG_ARE_ZERO_(j)                                                                            \
    (AG_KNOWN_(t[(j) % AG_JET_WIDTH_] == 0) && AG_KNOWN_(t[((j) + 1) % AG_JET_WIDTH_] == 0))
    return AG_ARE_ZERO_(0) && AG_ARE_ZERO_(2) && AG_ARE_ZERO_(4) && AG_ARE_ZERO_(6);
#undef AG_ARE_ZERO_
}

/* Whether the compiler knows `x` for a constant. */
AG_INLINE_ bool AG_FN(known_constant_)(AG_S x) {
    bool known = true;
    AG_EACH_PART_(k) known &= AG_FN(known_zero_)(x.part_[k]);
    return known;
}

/* The tangents of `x` times `slope`. One test of the slope stands for a test of every lane. A slope
 * of 0 wins if it is `flat`, and then only in the lanes in which `doubt` is finite. */
AG_INLINE_ AG_S AG_FN(scaled_)(double value, AG_S x, double slope, bool tested, bool flat,
                               AG_S doubt) {
    if (AG_FN(known_constant_)(x)) return AG_FN(lift)(value);
    const AG_FN(part_) zero = {0};
    AG_S y;
    y.value = value;
    if (tested && AG_RARELY_(!AG_IS_ORDINARY_(slope))) {
        int64_t may_lose = slope == 0 && flat ? 0 : -1;
        AG_EACH_PART_(k) {
            AG_FN(mask_) product = (AG_FN(mask_))(x.part_[k] * slope);
            AG_FN(mask_) kept = (AG_FN(mask_))(doubt.part_[k] * 0 != zero) | may_lose;
            y.part_[k] = (AG_FN(part_))(product & (AG_FN(mask_))(x.part_[k] != zero) & kept);
        }
    } else {
        AG_EACH_PART_(k) y.part_[k] = x.part_[k] * slope;
    }
    return y;
}

/* Where the zero of a slope is that of the other operand, the tangents of that are its doubt. */
AG_INLINE_ AG_S AG_FN(merge_)(double value, bool tested, bool selects, AG_S a, double da,
                              bool flat_a, AG_S b, double db, bool flat_b) {
    AG_S sure = AG_FN(lift)(0);
    AG_S y = AG_FN(scaled_)(value, a, da, tested, selects || flat_a, selects ? sure : b);
    if (AG_FN(known_constant_)(b)) return y;
    AG_S other = AG_FN(scaled_)(value, b, db, tested, selects || flat_b, selects ? sure : a);
    if (AG_FN(known_constant_)(a)) return other;
    AG_EACH_PART_(k) y.part_[k] += other.part_[k];
    return y;
}

AG_INLINE_ double AG_FN(steepness_)(AG_S x) {
    double sum = x.value;
    for (int k = 0; k < AG_LANES; k++) sum += x.tangent[k];
    return sum;
}

AG_INLINE_ AG_S AG_FN(along_)(AG_S t, AG_S slope, double doubt) {
    return AG_FN(merge_)(ag_double_along_(t.value, slope.value, doubt), true, false, t, slope.value,
                         __builtin_isfinite(doubt), slope, t.value, true);
}

#define AG_IS_TESTED_(id)                                                                          \
    (!AG_IEEE_PRODUCTS || ((id) != AG_ID_mul && (id) != AG_ID_div && (id) != AG_ID_square))
#define AG_MODE_UNARY_(name, ...)                                                                  \
    AG_INLINE_ AG_S AG_FN(name)(AG_S x) {                                                          \
        double y = ag_double_##name(x.value);                                                      \
        return AG_FN(scaled_)(y, x, ag_double_##name##_slope(x.value, y),                          \
                              AG_IS_TESTED_(AG_ID_##name),                                         \
                              AG_UNARY_HAS_FLAT_PIECE_(AG_ID_, AG_ID_##name), AG_FN(lift)(0));     \
    }
#define AG_MODE_BINARY_(name, ...)                                                                 \
    AG_INLINE_ AG_S AG_FN(name)(AG_S a, AG_S b) {                                                  \
        double y = ag_double_##name(a.value, b.value);                                             \
        return AG_FN(merge_)(                                                                      \
            y, AG_IS_TESTED_(AG_ID_##name), AG_ONLY_SELECTS_(AG_ID_, AG_ID_##name), a,             \
            ag_double_##name##_da(a.value, b.value, y, 1), AG_IS_ZERO_FACTOR_(name, 0, b.value),   \
            b, ag_double_##name##_db(a.value, b.value, y, 1),                                      \
            AG_IS_ZERO_FACTOR_(name, 1, a.value));                                                 \
    }

#include "mode.inc"

#undef AG_IS_TESTED_
#undef AG_EACH_PART_
#undef AG_JET_CAPACITY_
#undef AG_JET_WIDTH_
#undef AG_IEEE_PRODUCTS
#undef AG_LANES
