/* Making tensors, lending them, and reading them. */
#include "interop/dlpack.h"
#include "session.h"

#include <string.h>

/* Elements, of any type. */
enum { ARRAY = 64, WIDEST = 16 };

typedef struct {
    session *s;
    _Alignas(WIDEST) char data[ARRAY * WIDEST];
} array;

static void free_array(void *user) {
    ((array *)user)->s->arrays--;
    free(user);
}

/* Strides that are negative, zero or overlap, from the middle of an array that holds them all. */
static ag_tensor *wrapped(session *s) {
    int64_t sizes[] = {between(s, 0, 3), between(s, 1, 2)};
    int64_t strides[] = {between(s, -4, 4), between(s, -4, 4)};
    ag_dtype type = dtype(s);
    array *a = calloc(1, sizeof *a);
    if (!a) abort();
    a->s = s, s->arrays++;
    for (int k = 0; type == AG_F64 && k < 2 * ARRAY; k++) ((double *)a->data)[k] = 0.5 + k % 5;
    char *data = a->data + sizeof a->data / 2 + chance(s, 0.05);
    ag_ints whole = {sizes, between(s, 0, 2)};
    ag_layout layout = {chance(s, 0.5) ? strides : NULL, chance(s, 0.5), chance(s, 0.2), free_array,
                        a};
    ag_tensor *x = ag_wrap_as(s->ctx, type, whole, chance(s, 0.02) ? NULL : data, layout);
    if (!x) free_array(a);
    return x;
}

static void change_at_times(session *s, DLTensor *t) {
    switch (between(s, 0, 11)) {
    case 1: t->device.device_type = kDLCUDA; break;
    case 2: t->dtype.lanes = 2; break;
    case 3: t->dtype.bits = 24; break;
    case 4: t->ndim = -1; break;
    case 5: t->data = NULL; break;
    case 6: t->shape = NULL; break;
    default: break;
    }
}

static ag_tensor *lent_versioned(session *s, ag_tensor *x) {
    ag_versioned_dlpack *managed = ag_to_dlpack_versioned(x, chance(s, 0.5));
    if (!managed) return NULL;
    change_at_times(s, &managed->dl_tensor);
    managed->version.major += chance(s, 0.1);
    ag_tensor *back = ag_from_dlpack_versioned(s->ctx, managed);
    if (!back) managed->deleter(managed);
    return back;
}

/* Through DLPack and back, at times with a field changed on the way. */
static ag_tensor *lent(session *s, ag_tensor *x) {
    if (chance(s, 0.5)) return lent_versioned(s, x);
    DLManagedTensor *managed = ag_to_dlpack(x);
    if (!managed) return NULL;
    change_at_times(s, &managed->dl_tensor);
    ag_tensor *back = ag_from_dlpack(s->ctx, managed);
    if (!back) managed->deleter(managed);
    return back;
}

static ag_tensor *new_tensor(session *s) {
    static const double numbers[] = {0.5, -1, 2, 0.25};
    ag_ctx *ctx = s->ctx;
    switch (between(s, 0, 15)) {
    case 1: return ag_from(ctx, AG_F64, AG_SHAPE(2, 2), chance(s, 0.05) ? NULL : numbers);
    case 2: return chance(s, 0.5) ? ag_number(ctx, real(s)) : ag_integer(ctx, integer(s));
    case 3: return ag_arange(ctx, dtype(s), real(s), real(s), real(s));
    case 4: return ag_linspace(ctx, dtype(s), real(s), real(s), integer(s));
    case 5: return ag_eye(ctx, dtype(s), integer(s));
    case 6: return ag_uniform(ag_integer(ctx, integer(s)), dtype(s), shape(s), real(s), real(s));
    case 7: return ag_normal(ag_cast(tensor(s), AG_I64), dtype(s), shape(s), real(s), real(s));
    case 8: return ag_full_like(tensor(s), real(s));
    case 9: return ag_share(ctx, chance(s, 0.3) ? s->stranger : tensor(s));
    case 13: return ag_split_seed(chance(s, 0.5) ? tensor(s) : ag_integer(ctx, 1), integer(s));
    case 10:
    case 11: return wrapped(s);
    case 12: return lent(s, chance(s, 0.1) ? s->stranger : tensor(s));
    default: return ag_full(ctx, dtype(s), shape(s), real(s));
    }
}

void make_tensor(session *s) { keep(s, new_tensor(s)); }

void read_tensor(session *s) {
    static const char *const names[] = {"w", "", "%s%n\"\n\\", NULL};
    ag_tensor *x = tensor(s);
    _Alignas(WIDEST) char copy[300 * WIDEST];
    rewind(s->sink);
    switch (between(s, 0, 6)) {
    case 0: ag_item(x); break;
    case 1: ag_read(x, dtype(s), chance(s, 0.05) ? NULL : copy); break;
    case 2: ag_data(x); break;
    case 3: ag_allclose(x, tensor(s), real(s), real(s)); break;
    case 4: ag_print(chance(s, 0.05) ? NULL : s->sink, x); break;
    case 5: ag_size(x, axis(s)); break;
    default: ag_name_of(ag_named(x, ONE_OF(s, names)));
    }
}
