/* The instance ag_jet. Each slope is found once, and multiplies the lanes as SIMD vectors.
 * Included by scalar.h. */

#if defined(__AVX__) && AG_JET_LANES > 2
#define AG_JET_WIDTH_ 4
#else
#define AG_JET_WIDTH_ 2
#endif
/* The layout does not depend on the instruction set. */
#define AG_JET_ROOM_ (AG_JET_LANES > 2 ? (AG_JET_LANES + 3) / 4 * 4 : 2)
#define AG_EACH_PART_(k)                                                                           \
    _Pragma("GCC unroll 32") for (int k = 0; k < AG_JET_ROOM_ / AG_JET_WIDTH_; k++)

typedef double ag_jet_part_ __attribute__((vector_size(8 * AG_JET_WIDTH_), aligned(8)));
typedef int64_t ag_jet_mask_ __attribute__((vector_size(8 * AG_JET_WIDTH_)));

typedef struct {
    double value;
    union {
        double tangent[AG_JET_ROOM_];
        ag_jet_part_ part_[AG_JET_ROOM_ / AG_JET_WIDTH_];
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
        _Pragma("GCC unroll 4") for (int j = 0; j < AG_JET_WIDTH_; j++) part[j] =
            lane == k * AG_JET_WIDTH_ + j && lane < AG_JET_LANES;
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

/* The tangents of `x` times `slope`. One test of the slope stands for a test of every lane. */
AG_INLINE_ ag_jet ag_jet_along_(double value, ag_jet x, double slope) {
    if (ag_jet_known_constant_(x)) return ag_jet_lift(value);
    const ag_jet_part_ zero = {0};
    ag_jet y;
    y.value = value;
    if (AG_RARELY_(!AG_IS_ORDINARY_(slope))) {
        int64_t kept = slope == 0 ? 0 : -1;
        AG_EACH_PART_(k) {
            ag_jet_mask_ product = (ag_jet_mask_)(x.part_[k] * slope);
            y.part_[k] = (ag_jet_part_)(product & (ag_jet_mask_)(x.part_[k] != zero) & kept);
        }
    } else {
        AG_EACH_PART_(k) y.part_[k] = x.part_[k] * slope;
    }
    return y;
}

AG_INLINE_ ag_jet ag_jet_merge_(double value, ag_jet a, double da, ag_jet b, double db) {
    if (ag_jet_known_constant_(a)) return ag_jet_along_(value, b, db);
    ag_jet y = ag_jet_along_(value, a, da);
    if (ag_jet_known_constant_(b)) return y;
    ag_jet other = ag_jet_along_(value, b, db);
    AG_EACH_PART_(k) y.part_[k] += other.part_[k];
    return y;
}

#define AG_MODE_UNARY_(name, ...)                                                                  \
    AG_INLINE_ ag_jet ag_jet_##name(ag_jet x) {                                                    \
        double y = ag_double_##name(x.value);                                                      \
        return ag_jet_along_(y, x, ag_double_##name##_slope(x.value, y));                          \
    }
#define AG_MODE_BINARY_(name, ...)                                                                 \
    AG_INLINE_ ag_jet ag_jet_##name(ag_jet a, ag_jet b) {                                          \
        double y = ag_double_##name(a.value, b.value);                                             \
        return ag_jet_merge_(y, a, ag_double_##name##_da(a.value, b.value, y, 1), b,               \
                             ag_double_##name##_db(a.value, b.value, y, 1));                       \
    }

#undef AG_EACH_PART_
#define AG_S ag_jet
#define AG_INNER_S ag_double
#include "names.inc"

#include "mode.inc"
