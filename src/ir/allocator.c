/* Grows the compiler's arrays, in memory from the allocator of allocator.h. */
#include "ir/allocator.h"

bool ag_reserve(ag_bump_allocator from, void *array, int32_t count, int32_t *capacity, int32_t more,
                size_t size) {
    if (more <= *capacity - count) return true;
    int64_t wanted = 2 * ((int64_t)count + more) + 16;
    /* An array too long to count is refused as any other that does not fit in memory. */
    void *larger = ag_allocate(from, wanted > INT32_MAX ? INT64_MAX >> 8 : wanted, size), *old;
    if (!larger) return false;
    memcpy(&old, array, sizeof old);
    if (count) memcpy(larger, old, (size_t)count * size);
    memcpy(array, &larger, sizeof larger);
    *capacity = (int32_t)wanted;
    return true;
}
