/* DLPack's unversioned DLManagedTensor, which every release of it has. */
#include "core/evaluate.h"
#include "core/write.h"

#include <ambigrad/exchange.h>

#include <dlpack/dlpack.h>

#define BOOL_CODE 6 /* kDLBool, which came with DLPack 0.8 */

static DLDataType data_type_of(ag_dtype dtype) {
    static const uint8_t code[] = {BOOL_CODE, kDLInt, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
    return (DLDataType){code[dtype], (uint8_t)(8 * ag_dtype_size(dtype)), 1};
}

/* Pinned and managed memory is the CPU's to read too. */
static bool is_in_main_memory(DLDeviceType type) {
    return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged;
}

static void give_back(void *user) {
    DLManagedTensor *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

ag_tensor *ag_from_dlpack(ag_ctx *ctx, DLManagedTensor *managed) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    const char *op = "from_dlpack";
    if (!ag_usable(ctx)) return NULL;
    if (!managed) return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the tensor is NULL");
    const DLTensor *t = &managed->dl_tensor;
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

/* A block. `manager_ctx` is a reference to the memory. */
typedef struct {
    DLManagedTensor managed;
    int64_t shape[AG_MAX_RANK], stride[AG_MAX_RANK];
} loan;

static void release_memory(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((loan *)block)->managed.manager_ctx);
}

/* The lender may be busy or gone. A context without a pool frees straight to the allocator. */
static void end_loan(DLManagedTensor *managed) { ag_release(&(ag_ctx){0}, managed); }

DLManagedTensor *ag_to_dlpack(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("to_dlpack", AG_LIST(x));
    if (!ctx) return NULL;
    ag_tensor *plain = ag_current(x);
    if (plain->level || !ag_runs_eagerly(ctx))
        return ag_error(ctx, AG_ERROR_STATE, "to_dlpack", AG_LIST(x), "%s",
                        plain->level ? "it is tracked" : "a plan cannot record this");
    if (ag_header_of(plain->memory)->constant) plain = ag_dense_copy(plain);
    loan *lent = plain ? ag_block_zeroed(ctx, sizeof *lent, release_memory) : NULL;
    if (!lent) return NULL;
    for (int d = 0; d < plain->rank; d++)
        lent->shape[d] = plain->shape[d], lent->stride[d] = plain->stride[d];
    lent->managed = (DLManagedTensor){{.data = plain->count ? plain->data : NULL,
                                       .device = {kDLCPU, 0},
                                       .ndim = plain->rank,
                                       .dtype = data_type_of(plain->dtype),
                                       .shape = lent->shape,
                                       .strides = lent->stride},
                                      ag_retain(plain->memory),
                                      end_loan};
    /* Tapes and plans that trusted this memory not to change unseen must now notice. */
    if (!ag_header_of(plain->memory)->foreign) ag_note_write(plain);
    ag_header_of(plain->memory)->foreign = true;
    return &lent->managed;
}
