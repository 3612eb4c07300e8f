/* The instance ag_jet. Each slope is found once, and multiplies the lanes as SIMD vectors.
 * Included by scalar.h. */

#if defined(__AVX__) && AG_JET_LANES > 2
#define AG_JET_WIDTH_ 4
#else
#define AG_JET_WIDTH_ 2
#endif
/* The layout does not depend on the instruction set. */
#define AG_JET_CAPACITY_ (AG_JET_LANES > 2 ? (AG_JET_LANES + 3) / 4 * 4 : 2)
#define AG_EACH_PART_(k)                                                                           \
    _Pragma("GCC unroll 32") for (int k = 0; k < AG_JET_CAPACITY_ / AG_JET_WIDTH_; k++)

typedef double ag_jet_part_ __attribute__((vector_size(8 * AG_JET_WIDTH_), aligned(8)));
typedef int64_t ag_jet_mask_ __attribute__((vector_size(8 * AG_JET_WIDTH_)));

typedef struct {
    double value;
    union {
        double tangent[AG_JET_CAPACITY_];
        ag_jet_part_ part_[AG_JET_CAPACITY_ / AG_JET_WIDTH_];
    };
} ag_jet;

AG_INLINE_ ag_jet ag_jet_lift(double x) {
    const ag_jet_part_ zero = {0};
    ag_jet y;
    y.value = x;
    AG_EACH_PART_(k) y.part_[k] = zero;
    return y;
}

/** The jet with this value, and a tangent of 1 in `lane` and 0 in the others. A lane that does not
 * exist gives a constant, so a loop over chunks of inputs can pass `k - first` for every input. */
AG_INLINE_ ag_jet ag_jet_seed(double x, int64_t lane) {
    ag_jet y;
    y.value = x;
    AG_EACH_PART_(k) {
        ag_jet_part_ part = {0};
#pragma GCC unroll 4
        for (int j = 0; j < AG_JET_WIDTH_; j++)
            part[j] = lane == k * AG_JET_WIDTH_ + j && lane < AG_JET_LANES;
        y.part_[k] = part;
    }
    return y;
}

AG_INLINE_ ag_jet ag_jet_where(bool mask, ag_jet a, ag_jet b) { return mask ? a : b; }

AG_INLINE_ bool ag_jet_known_zero_(ag_jet_part_ t) {
    return AG_KNOWN_(t[0] == 0) && AG_KNOWN_(t[1] == 0) && AG_KNOWN_(t[AG_JET_WIDTH_ - 2] == 0) &&
           AG_KNOWN_(t[AG_JET_WIDTH_ - 1] == 0);
}

/* Whether the compiler knows `x` for a constant. */
AG_INLINE_ bool ag_jet_known_constant_(ag_jet x) {
    bool known = true;
    AG_EACH_PART_(k) known &= ag_jet_known_zero_(x.part_[k]);
    return known;
}

/* The tangents of `x` times `slope`. One test of the slope stands for a test of every lane. A slope
 * of 0 wins if it is `flat`, and then only in the lanes in which `doubt` is finite. */
AG_INLINE_ ag_jet ag_jet_scaled_(double value, ag_jet x, double slope, bool flat, ag_jet doubt) {
    if (ag_jet_known_constant_(x)) return ag_jet_lift(value);
    const ag_jet_part_ zero = {0};
    ag_jet y;
    y.value = value;
    if (AG_RARELY_(!AG_IS_ORDINARY_(slope))) {
        int64_t may_lose = slope == 0 && flat ? 0 : -1;
        AG_EACH_PART_(k) {
            ag_jet_mask_ product = (ag_jet_mask_)(x.part_[k] * slope);
            ag_jet_mask_ kept = (ag_jet_mask_)(doubt.part_[k] * 0 != zero) | may_lose;
            y.part_[k] = (ag_jet_part_)(product & (ag_jet_mask_)(x.part_[k] != zero) & kept);
        }
    } else {
        AG_EACH_PART_(k) y.part_[k] = x.part_[k] * slope;
    }
    return y;
}

/* Where the zero of a slope is that of the other operand, the tangents of that are its doubt. */
AG_INLINE_ ag_jet ag_jet_merge_(double value, bool selects, ag_jet a, double da, bool flat_a,
                                ag_jet b, double db, bool flat_b) {
    ag_jet sure = ag_jet_lift(0);
    ag_jet y = ag_jet_scaled_(value, a, da, selects || flat_a, selects ? sure : b);
    if (ag_jet_known_constant_(b)) return y;
    ag_jet other = ag_jet_scaled_(value, b, db, selects || flat_b, selects ? sure : a);
    if (ag_jet_known_constant_(a)) return other;
    AG_EACH_PART_(k) y.part_[k] += other.part_[k];
    return y;
}

AG_INLINE_ double ag_jet_steepness_(ag_jet x) {
    double sum = x.value;
    for (int k = 0; k < AG_JET_LANES; k++) sum += x.tangent[k];
    return sum;
}

AG_INLINE_ ag_jet ag_jet_along_(ag_jet t, ag_jet slope, double doubt) {
    return ag_jet_merge_(ag_double_along_(t.value, slope.value, doubt), false, t, slope.value,
                         __builtin_isfinite(doubt), slope, t.value, true);
}

#define AG_MODE_UNARY_(name, ...)                                                                  \
    AG_INLINE_ ag_jet ag_jet_##name(ag_jet x) {                                                    \
        double y = ag_double_##name(x.value);                                                      \
        return ag_jet_scaled_(y, x, ag_double_##name##_slope(x.value, y),                          \
                              AG_UNARY_HAS_FLAT_PIECE_(AG_ID_, AG_ID_##name), ag_jet_lift(0));     \
    }
#define AG_MODE_BINARY_(name, ...)                                                                 \
    AG_INLINE_ ag_jet ag_jet_##name(ag_jet a, ag_jet b) {                                          \
        double y = ag_double_##name(a.value, b.value);                                             \
        return ag_jet_merge_(y, AG_ONLY_SELECTS_(AG_ID_, AG_ID_##name), a,                         \
                             ag_double_##name##_da(a.value, b.value, y, 1),                        \
                             AG_IS_ZERO_FACTOR_(name, 0, b.value), b,                              \
                             ag_double_##name##_db(a.value, b.value, y, 1),                        \
                             AG_IS_ZERO_FACTOR_(name, 1, a.value));                                \
    }

#undef AG_EACH_PART_
#define AG_S ag_jet
#define AG_INNER_S ag_double
#include "names.inc"

#include "mode.inc"

#undef AG_JET_CAPACITY_
#undef AG_JET_WIDTH_
