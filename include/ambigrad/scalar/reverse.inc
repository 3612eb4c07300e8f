/* Makes the type AG_S of taped scalars over the scalar AG_INNER_S. AG_TAPE is a number below
 * AG_TAPED_TYPES that no other taped type has. Undefines all three. scalar.h describes the tape's
 * functions. */
#include "names.inc"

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

/* The tape is full, or an operand is not on it. The result's value is left to the caller. */
static AG_UNUSED __attribute__((cold, noinline)) AG_S
AG_FN(merge_rarely_)(uint64_t a, AG_INNER_S da, uint64_t b, AG_INNER_S db) {
    ag_scalar_tape *tape = ag_open_tapes_[AG_TAPE];
    AG_INNER_S lost = AG_FN(number_)(NAN);
    bool has_a = a - tape->base < tape->size, has_b = b - tape->base < tape->size;
    if (!has_a && ag_scalar_tape_outlived_(tape, a)) return AG_FN(make_)(lost, db, b);
    if (!has_b && ag_scalar_tape_outlived_(tape, b)) return AG_FN(make_)(lost, da, a);
    if (!has_a || !has_b || !ag_scalar_tape_grow_(tape, AG_TAPE))
        return AG_FN(make_)(lost, lost, AG_LOST_SLOT_);
    return AG_FN(append_)(tape, lost, a, da, b, db);
}

/* The scalar whose derivative is da times that of slot a, plus db times that of slot b. */
AG_INLINE_ AG_S AG_FN(merge_)(AG_INNER_S value, uint64_t a, AG_INNER_S da, uint64_t b,
                              AG_INNER_S db) {
    ag_scalar_tape *tape = ag_open_tapes_[AG_TAPE];
    /* The two tests of range stand apart, or gcc joins them in slower code. */
    if (!AG_KNOWN_(!a) && !AG_KNOWN_(!b) && !AG_RARELY_(a - tape->base >= tape->size) &&
        !AG_RARELY_(a == b) && !AG_RARELY_(tape->size == tape->room) &&
        !AG_RARELY_(b - tape->base >= tape->size))
        return AG_FN(append_)(tape, value, a, da, b, db);
    if (!b) return AG_FN(make_)(value, da, a);
    if (!a) return AG_FN(make_)(value, db, b);
    if (a == b) return AG_FN(make_)(value, AG_INNER(add)(da, db), a);
    AG_S y = AG_FN(merge_rarely_)(a, da, b, db);
    return AG_FN(make_)(value, y.scale, y.slot);
}

/* The other branch is recorded with slope 0, so that a sparsity pattern covers both. */
AG_DEFINE AG_S AG_FN(where)(bool mask, AG_S a, AG_S b) {
    AG_INNER_S zero = AG_FN(number_)(0);
    return AG_FN(merge_)(AG_INNER(where)(mask, a.value, b.value), a.slot,
                         AG_INNER(where)(mask, a.scale, zero), b.slot,
                         AG_INNER(where)(mask, zero, b.scale));
}

AG_INLINE_ void AG_FN(begin)(ag_scalar_tape *tape) {
    ag_scalar_tape_begin_(tape, AG_TAPE, sizeof(AG_INNER_S));
}

AG_INLINE_ AG_S AG_FN(watch)(ag_scalar_tape *tape, AG_INNER_S x) {
    if (AG_RARELY_(tape != ag_open_tapes_[AG_TAPE] || tape->size == tape->room) &&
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
    if (tape != ag_open_tapes_[AG_TAPE] || tape->leading != tape->size ||
        (size_t)count > tape->room - tape->size) {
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
        size_t i = y[k].slot - tape->base;
        if (i < tape->size) {
            adjoint[i] = AG_INNER(add)(adjoint[i], AG_INNER(chain)(cotangent[k], y[k].scale));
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

#define AG_MODE_UNARY_(name, cost)                                                                 \
    AG_DEFINE AG_S AG_FN(name)(AG_S x) {                                                           \
        AG_INNER_S y = AG_INNER(name)(x.value), scale = x.scale;                                   \
        if (AG_WORTH_##cost##_(x))                                                                 \
            scale = AG_INNER(chain)(scale, AG_INNER(name##_slope)(x.value, y));                    \
        return AG_FN(make_)(y, scale, x.slot);                                                     \
    }
#define AG_MODE_BINARY_(name, ...) AG_TAPED_BINARY_(name, __VA_ARGS__, )
#define AG_TAPED_BINARY_(name, cost, ...)                                                          \
    AG_DEFINE AG_S AG_FN(name)(AG_S a, AG_S b) {                                                   \
        AG_INNER_S y = AG_INNER(name)(a.value, b.value), da = a.scale, db = b.scale;               \
        if (AG_WORTH_##cost##_(a)) da = AG_INNER(name##_da)(a.value, b.value, y, da);              \
        if (AG_WORTH_##cost##_(b)) db = AG_INNER(name##_db)(a.value, b.value, y, db);              \
        return AG_FN(merge_)(y, a.slot, da, b.slot, db);                                           \
    }
/* Whether to find a slope. For a light op on doubles that is cheaper than a test. */
#define AG_WORTH_HEAVY_(x) !AG_RARELY_(!(x).slot)
#define AG_WORTH_LIGHT_(x) (sizeof(x).value == sizeof(double) || AG_WORTH_HEAVY_(x))

#undef AG_TAPE
#include "mode.inc"
