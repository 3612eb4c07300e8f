/* Makes the type AG_S of taped scalars over the scalar AG_INNER_S. AG_TAPE is a number below
 * AG_TAPED_TYPES that no other taped type has. Undefines all three. scalar.h describes the tape's
 * functions. */
#include "names.inc"

#define AG_DOUBT_OF_(x) ((x).slot & AG_STEEP_SLOT_ ? NAN : 0.0)

/* Its derivative is `scale` times that of the tape's `slot`, so an op on one tracked value only
 * changes the scale. A constant has the slot 0. */
typedef struct {
    AG_INNER_S value, scale;
    uint64_t slot;
} AG_S;

/* A watched value is its own first operand, with slope 1. */
typedef struct {
    AG_INNER_S da, db;
    uint32_t a, b;
} AG_FN(entry_);

AG_INLINE_ AG_INNER_S AG_FN(number_)(double number) {
    AG_INNER_S like;
    __builtin_memset(&like, 0, sizeof like);
    return AG_INNER(constant)(like, number);
}

AG_INLINE_ AG_S AG_FN(make_)(AG_INNER_S value, AG_INNER_S scale, uint64_t slot) {
    AG_S y = {value, scale, slot};
    return y;
}

AG_INLINE_ AG_S AG_FN(lift)(AG_INNER_S x) { return AG_FN(make_)(x, AG_FN(number_)(0), 0); }

/* The lower half of a slot is its position. */
AG_INLINE_ AG_S AG_FN(append_)(ag_scalar_tape *tape, AG_INNER_S value, uint64_t a, AG_INNER_S da,
                               uint64_t b, AG_INNER_S db) {
    size_t position = tape->size++;
    uint64_t slot = tape->base + position;
    AG_FN(entry_) *entry = (AG_FN(entry_) *)tape->entries + position;
    entry->da = da, entry->db = db;
    entry->a = (uint32_t)a, entry->b = (uint32_t)b;
    return AG_FN(make_)(value, AG_FN(number_)(1), slot);
}

AG_INLINE_ bool AG_FN(is_zero_)(AG_INNER_S x) { return AG_INNER(eq)(x, AG_FN(number_)(0)); }

AG_INLINE_ double AG_FN(steepness_)(AG_S x) {
    return x.slot & AG_STEEP_SLOT_ ? NAN : AG_INNER(steepness_)(x.value);
}

/* `x` as a sweep may take it, in which any zero wins: with a bare slot, and with NaN for a scale
 * that is 0 by accident after an infinite slope. */
AG_INLINE_ AG_S AG_FN(settled_)(AG_S x) {
    if (AG_RARELY_(x.slot & AG_STEEP_ENTRY_) && AG_FN(is_zero_)(x.scale))
        x.scale = AG_FN(number_)(NAN);
    x.slot = AG_BARE_SLOT_(x.slot);
    return x;
}

/* The tape is full, or an operand is steep or not on it. The result's value is left to the caller.
 */
static AG_UNUSED __attribute__((cold, noinline)) AG_S
AG_FN(merge_rarely_)(uint64_t a, AG_INNER_S da, uint64_t b, AG_INNER_S db) {
    if ((a | b) & AG_STEEP_SLOT_) {
        AG_S first = AG_FN(settled_)(AG_FN(make_)(da, da, a));
        AG_S second = AG_FN(settled_)(AG_FN(make_)(db, db, b));
        AG_S y = AG_FN(merge_rarely_)(first.slot, first.scale, second.slot, second.scale);
        y.slot |= AG_STEEP_SLOT_ | AG_STEEP_ENTRY_;
        return y;
    }
    ag_scalar_tape *tape = ag_open_tape_(AG_TAPE);
    AG_INNER_S lost = AG_FN(number_)(NAN);
    bool has_a = a - tape->base < tape->size, has_b = b - tape->base < tape->size;
    if (!has_a && ag_scalar_tape_outlived_(tape, a)) return AG_FN(make_)(lost, db, b);
    if (!has_b && ag_scalar_tape_outlived_(tape, b)) return AG_FN(make_)(lost, da, a);
    if (!has_a || !has_b || (tape->size == tape->capacity && !ag_scalar_tape_grow_(tape, AG_TAPE)))
        return AG_FN(make_)(lost, lost, AG_LOST_SLOT_);
    return AG_FN(append_)(tape, lost, a, da, b, db);
}

/* The slot of an operand whose new scale may be infinite. */
AG_INLINE_ uint64_t AG_FN(near_pole_)(uint64_t slot, AG_INNER_S scale) {
    bool steep = AG_RARELY_(!__builtin_isfinite(AG_INNER(steepness_)(scale))) && slot;
    return steep ? slot | AG_STEEP_SLOT_ : slot;
}

/* The usual case: two different slots of the open recording, neither steep, and room for an entry.
 * The two tests of range stand apart, or gcc joins them in slower code. */
#define AG_CAN_APPEND_(tape, a, b)                                                                 \
    (!AG_KNOWN_(!(a)) && !AG_KNOWN_(!(b)) && !AG_RARELY_((a) - (tape)->base >= (tape)->size) &&    \
     !AG_RARELY_((a) == (b)) && !AG_RARELY_((tape)->size == (tape)->capacity) &&                   \
     !AG_RARELY_((b) - (tape)->base >= (tape)->size))

/* The scalar whose derivative is da times that of slot a, plus db times that of slot b. A slot is
 * no longer steep if the result is `flat` in it, which this macro asks only then. */
#define AG_MERGE_(value, a, da, flat_a, b, db, flat_b)                                             \
    (AG_CAN_APPEND_(ag_open_tape_(AG_TAPE), a, b)                                                  \
         ? AG_FN(append_)(ag_open_tape_(AG_TAPE), value, a, da, b, db)                             \
         : AG_FN(merge_otherwise_)(value, AG_PAST_(a, flat_a), da, AG_PAST_(b, flat_b), db))
#define AG_PAST_(slot, flat)                                                                       \
    (AG_RARELY_((slot)&AG_STEEP_SLOT_) && (flat) ? AG_BARE_SLOT_(slot) : (slot))

AG_INLINE_ AG_S AG_FN(merge_otherwise_)(AG_INNER_S value, uint64_t a, AG_INNER_S da, uint64_t b,
                                        AG_INNER_S db) {
    if (!b) return AG_FN(make_)(value, da, a);
    if (!a) return AG_FN(make_)(value, db, b);
    if (a == b) return AG_FN(make_)(value, AG_INNER(add)(da, db), a);
    AG_S y = AG_FN(merge_rarely_)(a, da, b, db);
    return AG_FN(make_)(value, y.scale, y.slot);
}

/* The other branch is recorded with slope 0, so that a sparsity pattern covers both. */
AG_DEFINE AG_S AG_FN(where)(bool mask, AG_S a, AG_S b) {
    AG_INNER_S zero = AG_FN(number_)(0);
    AG_INNER_S y = AG_INNER(where)(mask, a.value, b.value);
    AG_INNER_S da = AG_INNER(where)(mask, a.scale, zero), db = AG_INNER(where)(mask, zero, b.scale);
    return AG_MERGE_(y, a.slot, da, !mask, b.slot, db, mask);
}

AG_DEFINE AG_S AG_FN(along_)(AG_S t, AG_S slope, double doubt) {
    AG_INNER_S y = AG_INNER(along_)(t.value, slope.value, doubt);
    doubt += AG_DOUBT_OF_(slope);
    AG_INNER_S by_t = AG_INNER(along_)(t.scale, slope.value, doubt);
    AG_INNER_S by_slope = AG_INNER(chain)(slope.scale, t.value);
    t.slot = AG_FN(near_pole_)(t.slot, by_t);
    return AG_MERGE_(y, t.slot, by_t, AG_FN(is_zero_)(slope.value) && __builtin_isfinite(doubt),
                     slope.slot, by_slope, AG_FN(is_zero_)(t.value));
}

AG_INLINE_ void AG_FN(begin)(ag_scalar_tape *tape) {
    ag_scalar_tape_begin_(tape, AG_TAPE, sizeof(AG_INNER_S));
}

AG_INLINE_ AG_S AG_FN(watch)(ag_scalar_tape *tape, AG_INNER_S x) {
    if (AG_RARELY_(tape != ag_open_tape_(AG_TAPE) || tape->size == tape->capacity) &&
        !ag_scalar_tape_grow_(tape, AG_TAPE))
        return AG_FN(lift)(x);
    size_t position = tape->size;
    tape->leading += tape->leading == position;
    tape->watched = position + 1;
    return AG_FN(append_)(tape, x, position, AG_FN(number_)(1), position, AG_FN(number_)(0));
}

/* No sweep reads the entries of leading values, so they need not be written. */
AG_INLINE_ void AG_FN(watch_n)(ag_scalar_tape *tape, int64_t count, const AG_INNER_S *x,
                               AG_S *out) {
    if (tape != ag_open_tape_(AG_TAPE) || tape->leading != tape->size ||
        (size_t)count > tape->capacity - tape->size) {
        for (int64_t k = 0; k < count; k++) out[k] = AG_FN(watch)(tape, x[k]);
        return;
    }
    uint64_t first = tape->base + tape->size;
    for (int64_t k = 0; k < count; k++)
        out[k] = AG_FN(make_)(x[k], AG_FN(number_)(1), first + (uint64_t)k);
    tape->size = tape->leading = tape->watched = tape->size + (size_t)count;
}

static inline AG_UNUSED ag_code AG_FN(backward_n)(ag_scalar_tape *tape, int64_t count,
                                                  const AG_S *y, const AG_INNER_S *cotangent) {
    ag_code code = ag_scalar_tape_turn_(tape, AG_TAPE);
    if (code) return code;
    AG_INNER_S *adjoint = (AG_INNER_S *)tape->adjoints;
    const AG_FN(entry_) *entry = (const AG_FN(entry_) *)tape->entries;
    size_t end = 0, leading = tape->leading;
    for (int64_t k = 0; k < count; k++) {
        AG_S result = AG_FN(settled_)(y[k]);
        size_t i = result.slot - tape->base;
        if (i < tape->size) {
            adjoint[i] = AG_INNER(add)(adjoint[i], AG_INNER(chain)(cotangent[k], result.scale));
            end = i < end ? end : i + 1;
        } else if (y[k].slot && !ag_scalar_tape_outlived_(tape, y[k].slot)) {
            code = AG_ERROR_STATE;
        }
    }
    /* Zeroing each adjoint as it is used leaves the array ready for the next sweep. Most entries
     * use the one before, whose share is carried in a register. */
    AG_INNER_S carry = AG_FN(number_)(0);
    for (size_t k = end; k-- > leading;) {
        AG_INNER_S g = AG_INNER(add)(adjoint[k], carry), *a = &adjoint[entry[k].a],
                   *b = &adjoint[entry[k].b];
        AG_INNER_S to_a = AG_INNER(chain)(g, entry[k].da), to_b = AG_INNER(chain)(g, entry[k].db);
        adjoint[k] = AG_FN(number_)(0);
        if (b == &adjoint[k - 1]) {
            carry = to_b, *a = AG_INNER(add)(*a, to_a);
        } else if (a == &adjoint[k - 1]) {
            carry = to_a, *b = AG_INNER(add)(*b, to_b);
        } else {
            carry = AG_FN(number_)(0), *a = AG_INNER(add)(*a, to_a), *b = AG_INNER(add)(*b, to_b);
        }
    }
    if (end > leading) adjoint[leading - 1] = AG_INNER(add)(adjoint[leading - 1], carry);
    tape->swept = code ? 0 : tape->watched;
    return code;
}

AG_INLINE_ ag_code AG_FN(backward)(ag_scalar_tape *tape, AG_S y) {
    AG_INNER_S one = AG_FN(number_)(1);
    return AG_FN(backward_n)(tape, 1, &y, &one);
}

AG_INLINE_ AG_INNER_S AG_FN(gradient)(ag_scalar_tape *tape, AG_S x) {
    size_t i = tape ? x.slot - tape->base : 0;
    if (AG_RARELY_(!tape || i >= tape->swept || AG_INNER(ne)(x.scale, AG_FN(number_)(1)) ||
                   (i >= tape->leading && ((const AG_FN(entry_) *)tape->entries)[i].a != i))) {
        ag_scalar_tape_refuse_(tape);
        return AG_FN(number_)(NAN);
    }
    return ((const AG_INNER_S *)tape->adjoints)[i];
}

/* The slopes of abs and hypot are finite, but not their derivatives. */
#define AG_IS_NESTED_ (sizeof(AG_INNER_S) > sizeof(double))
#define AG_MODE_UNARY_(name, cost)                                                                 \
    AG_DEFINE AG_S AG_FN(name)(AG_S x) {                                                           \
        AG_INNER_S y = AG_INNER(name)(x.value);                                                    \
        if (AG_WORTH_##cost##_(x)) {                                                               \
            AG_INNER_S slope = AG_INNER(name##_slope)(x.value, y);                                 \
            x.scale = AG_UNARY_TERM_(name, x.scale, slope);                                        \
            if (AG_UNARY_HAS_FLAT_PIECE_(AG_ID_, AG_ID_##name))                                    \
                x.slot = AG_PAST_(x.slot, AG_FN(is_zero_)(slope));                                 \
            if (AG_UNARY_HAS_POLE_(AG_ID_, AG_ID_##name) ||                                        \
                (AG_IS_NESTED_ && AG_ID_##name == AG_ID_abs))                                      \
                x.slot = AG_FN(near_pole_)(x.slot, x.scale);                                       \
        }                                                                                          \
        return AG_FN(make_)(y, x.scale, x.slot);                                                   \
    }
#define AG_MODE_BINARY_(name, ...) AG_TAPED_BINARY_(name, __VA_ARGS__, )
#define AG_TAPED_BINARY_(name, cost, ...)                                                          \
    AG_DEFINE AG_S AG_FN(name)(AG_S a, AG_S b) {                                                   \
        AG_INNER_S y = AG_INNER(name)(a.value, b.value), da = a.scale, db = b.scale;               \
        if (AG_WORTH_##cost##_(a)) da = AG_TAPED_TERM_(name, _da, 0, da, b);                       \
        if (AG_WORTH_##cost##_(b)) db = AG_TAPED_TERM_(name, _db, 1, db, a);                       \
        bool pole = AG_BINARY_HAS_POLE_(AG_ID_, AG_ID_##name) ||                                   \
                    (AG_IS_NESTED_ && AG_ID_##name == AG_ID_hypot);                                \
        bool divides = AG_ID_##name == AG_ID_div;                                                  \
        uint64_t slot_a = pole && !divides ? AG_FN(near_pole_)(a.slot, da) : a.slot;               \
        uint64_t slot_b = pole ? AG_FN(near_pole_)(b.slot, db) : b.slot;                           \
        return AG_MERGE_(y, slot_a, da, AG_IS_FLAT_IN_(name, _da, 0, a, b), slot_b, db,            \
                         AG_IS_FLAT_IN_(name, _db, 1, b, a));                                      \
    }
#define AG_TAPED_TERM_(name, by, k, t, other)                                                      \
    AG_BINARY_TERM_(name, by, k, a.value, b.value, y, t, other.value, AG_DOUBT_OF_(other))
#define AG_IS_FLAT_IN_(name, by, k, own, other)                                                    \
    (AG_BINARY_HAS_FLAT_PIECE_(AG_ID_, AG_ID_##name)                                               \
         ? own.slot & AG_STEEP_SLOT_ &&                                                            \
               AG_FN(is_zero_)(AG_INNER(name##by)(a.value, b.value, y, AG_FN(number_)(1)))         \
         : AG_IS_ZERO_FACTOR_(name, k, other.value) & !(other.slot & AG_STEEP_SLOT_))
/* Whether to find a slope. For a light op on doubles that is cheaper than a test. */
#define AG_WORTH_HEAVY_(x) !AG_RARELY_(!(x).slot)
#define AG_WORTH_LIGHT_(x) (sizeof(x).value == sizeof(double) || AG_WORTH_HEAVY_(x))

#include "mode.inc"

#undef AG_TAPE
#undef AG_TAPED_BINARY_
#undef AG_WORTH_HEAVY_
#undef AG_WORTH_LIGHT_
