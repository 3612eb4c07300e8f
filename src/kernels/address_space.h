/* The libraries below us exit, spin or crash when they cannot get memory, as under `ulimit -v`. So
 * we look before they ask. */
#ifndef AG_KERNELS_ADDRESS_SPACE_H
#define AG_KERNELS_ADDRESS_SPACE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#define AG_MIB ((size_t)1 << 20)

/* Whether the process could map this much more. It takes two system calls. */
static inline bool ag_can_map(size_t bytes) {
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return mapped != MAP_FAILED && munmap(mapped, bytes) == 0;
}

#endif
