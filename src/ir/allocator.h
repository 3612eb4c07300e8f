/* Where the compiler gets its memory. It never frees: the owner drops all of it at once. */
#ifndef AG_IR_ALLOCATOR_H
#define AG_IR_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    /* Uninitialised memory aligned to 8, or NULL once the owner has recorded an error. */
    void *(*allocate)(void *owner, size_t bytes);
    void *owner;
} ag_bump_allocator;

static inline void *ag_allocate(ag_bump_allocator from, int64_t count, size_t size) {
    return from.allocate(from.owner, (size_t)count * size);
}

static inline void *ag_allocate_zeroed(ag_bump_allocator from, int64_t count, size_t size) {
    void *memory = ag_allocate(from, count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

static inline void *ag_allocate_copy(ag_bump_allocator from, const void *data, size_t bytes) {
    void *memory = ag_allocate(from, 1, bytes);
    return memory && bytes ? memcpy(memory, data, bytes) : memory;
}

/* An array that grows. It starts zeroed. */
#define AG_VECTOR_OF(type)                                                                         \
    struct {                                                                                       \
        type *at;                                                                                  \
        int32_t count, capacity;                                                                   \
    }

/* Makes room for `more` items past `count`. False if there is no memory. */
bool ag_reserve(ag_bump_allocator from, void *array, int32_t count, int32_t *capacity, int32_t more,
                size_t size);

/* Appends an item to an AG_VECTOR_OF. False if there is no memory. */
#define AG_APPEND(from, vector, ...)                                                               \
    (((vector).count < (vector).capacity ||                                                        \
      ag_reserve(from, &(vector).at, (vector).count, &(vector).capacity, 1,                        \
                 sizeof *(vector).at)) &&                                                          \
     ((vector).at[(vector).count] = (__VA_ARGS__), ++(vector).count))

#endif
