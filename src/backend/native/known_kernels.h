/* The kernels that a module already has. A C loop that was recorded gives the same kernel at each
 * turn, and one copy is both quicker to make and kinder to the instruction cache. */
#ifndef AG_BACKEND_NATIVE_KNOWN_KERNELS_H
#define AG_BACKEND_NATIVE_KNOWN_KERNELS_H

#include "backend/native/native.h"

typedef struct ag_known_kernel {
    uint64_t hash;
    const uint64_t *key; /* all that the code depends on; NULL in a free entry */
    int32_t words;
    int32_t begin, end; /* in the module's code; both 0 until it is compiled */
    int64_t spill_bytes;
} ag_known_kernel;

/* The module's entry for this source, which is added if it is new, and is valid until the next
 * call. NULL if there is no memory. */
ag_known_kernel *ag_entry_of_kernel(ag_module *module, const ag_kernel_source *source);

#endif
