/* Tensors to and from DLPack, in its two forms. Both hold a DLTensor and a deleter; the versioned
 * one can also say that its memory is read-only. */
#include "interop/dlpack.h"

#include "core/evaluate.h"
#include "core/write.h"

#include <ambigrad/exchange.h>

#define MAJOR_VERSION 1

static DLDataType data_type_of(ag_dtype dtype) {
    static const uint8_t code[] = {AG_DLPACK_BOOL, kDLInt,     kDLFloat,
                                   kDLFloat,       kDLComplex, kDLComplex};
    return (DLDataType){code[dtype], (uint8_t)(8 * ag_dtype_size(dtype)), 1};
}

/* Pinned and managed memory is the CPU's to read too. */
static bool is_in_main_memory(DLDeviceType type) {
    return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged;
}

static bool is_given(ag_ctx *ctx, const char *op, const void *managed) {
    if (!ag_usable(ctx)) return false;
    return managed || ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the tensor is NULL");
}

static ag_tensor *view_of(ag_ctx *ctx, const char *op, const DLTensor *t, void (*give_back)(void *),
                          void *managed) {
    if (!is_in_main_memory(t->device.device_type))
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY,
                        "the tensor is not in main memory, but on a device of type %d",
                        t->device.device_type);
    for (ag_dtype dtype = AG_BOOL; dtype < AG_DTYPE_COUNT; dtype++) {
        DLDataType ours = data_type_of(dtype);
        if (t->dtype.code != ours.code || t->dtype.bits != ours.bits || t->dtype.lanes != 1)
            continue;
        ag_layout layout = {.strides = t->strides, .release = give_back, .user = managed};
        char *data = t->data ? (char *)t->data + t->byte_offset : NULL;
        return ag_wrap_as(ctx, dtype, (ag_ints){t->shape, t->ndim}, data, layout);
    }
    return ag_error(ctx, AG_ERROR_TYPE, op, AG_EMPTY,
                    "the element type (code %d, %d bits, %d lanes) is none of bool, i64, f32, f64, "
                    "c64 and c128; convert the array first",
                    t->dtype.code, t->dtype.bits, t->dtype.lanes);
}

static void give_back_unversioned(void *user) {
    DLManagedTensor *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

static void give_back_versioned(void *user) {
    ag_versioned_dlpack *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

ag_tensor *ag_from_dlpack(ag_ctx *ctx, DLManagedTensor *managed) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    const char *op = "from_dlpack";
    if (!is_given(ctx, op, managed)) return NULL;
    return view_of(ctx, op, &managed->dl_tensor, give_back_unversioned, managed);
}

ag_tensor *ag_from_dlpack_versioned(ag_ctx *ctx, ag_versioned_dlpack *managed) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    const char *op = "from_dlpack_versioned";
    if (!is_given(ctx, op, managed)) return NULL;
    if (managed->version.major != MAJOR_VERSION)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY,
                        "the tensor is of DLPack %u.%u, and only %d.x can be read",
                        managed->version.major, managed->version.minor, MAJOR_VERSION);
    ag_tensor *x = view_of(ctx, op, &managed->dl_tensor, give_back_versioned, managed);
    if (x) ag_header_of(x->memory)->read_only = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    return x;
}

/* A block, which starts with what the receiver gets. */
typedef struct {
    union {
        DLManagedTensor unversioned;
        ag_versioned_dlpack versioned;
    };
    void *memory; /* a reference */
    int64_t shape[AG_MAX_RANK], stride[AG_MAX_RANK];
} loan;

static void release_memory(ag_ctx *ctx, void *block) { ag_release(ctx, ((loan *)block)->memory); }

/* The lender may be busy or gone. A context without a pool frees straight to the allocator. */
static void end_loan(void *lent) { ag_release(&(ag_ctx){0}, lent); }
static void end_unversioned_loan(DLManagedTensor *managed) { end_loan(managed); }
static void end_versioned_loan(ag_versioned_dlpack *managed) { end_loan(managed); }

/* The plain tensor behind `x`, or NULL with an error. */
static ag_tensor *lendable(const char *op, ag_tensor *x) {
    ag_ctx *ctx = ag_enter(op, AG_LIST(x));
    if (!ctx) return NULL;
    ag_tensor *plain = ag_current(x);
    if (!plain->level && ag_runs_eagerly(ctx)) return plain;
    return ag_error(ctx, AG_ERROR_STATE, op, AG_LIST(x), "%s",
                    plain->level ? "it is tracked" : "a plan cannot record this");
}

static bool forbids_writes(const ag_tensor *plain) {
    return ag_header_of(plain->memory)->constant || ag_header_of(plain->memory)->read_only;
}

static loan *lend(ag_ctx *ctx, ag_tensor *plain, bool read_only, DLTensor *view) {
    loan *lent = ag_block_zeroed(ctx, sizeof *lent, release_memory);
    if (!lent) return NULL;
    lent->memory = ag_retain(plain->memory);
    for (int d = 0; d < plain->rank; d++)
        lent->shape[d] = plain->shape[d], lent->stride[d] = plain->stride[d];
    *view = (DLTensor){.data = plain->count ? plain->data : NULL,
                       .device = {kDLCPU, 0},
                       .ndim = plain->rank,
                       .dtype = data_type_of(plain->dtype),
                       .shape = lent->shape,
                       .strides = lent->stride};
    /* Tapes and plans that trusted this memory not to change unseen must now notice. */
    if (!read_only && !ag_header_of(plain->memory)->foreign) {
        ag_note_write(plain);
        ag_header_of(plain->memory)->foreign = true;
    }
    return lent;
}

DLManagedTensor *ag_to_dlpack(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_tensor *plain = lendable("to_dlpack", x);
    if (plain && forbids_writes(plain)) plain = ag_dense_copy(plain);
    DLTensor view;
    loan *lent = plain ? lend(x->ctx, plain, false, &view) : NULL;
    if (!lent) return NULL;
    lent->unversioned = (DLManagedTensor){.dl_tensor = view, .deleter = end_unversioned_loan};
    return &lent->unversioned;
}

ag_versioned_dlpack *ag_to_dlpack_versioned(ag_tensor *x, bool read_only) {
    AG_HOLD_FOR_OP(x);
    ag_tensor *plain = lendable("to_dlpack_versioned", x);
    if (!plain) return NULL;
    read_only = read_only || forbids_writes(plain);
    DLTensor view;
    loan *lent = lend(x->ctx, plain, read_only, &view);
    if (!lent) return NULL;
    lent->versioned = (ag_versioned_dlpack){.version = {MAJOR_VERSION, 0},
                                            .deleter = end_versioned_loan,
                                            .flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                            .dl_tensor = view};
    return &lent->versioned;
}
