/* DLPack's header, and the parts of its ABI that a release before 1.0 does not declare. */
#ifndef AG_INTEROP_DLPACK_H
#define AG_INTEROP_DLPACK_H

#include <dlpack/dlpack.h>

#define AG_DLPACK_BOOL 6 /* kDLBool */

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U

struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

typedef struct DLManagedTensorVersioned ag_versioned_dlpack;

#endif
