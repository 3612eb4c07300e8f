/* Memory for the lists of AG_LIST and its like in C++.
 *
 * In C such a list is a compound literal, which lasts to the end of its block. C++ has only
 * temporaries, which end with their statement, so the items are copied here. As in C, there is one
 * copy for each place in the code and each frame of the stack that runs it: a loop reuses its copy,
 * and a recursive call gets another. A thread's copies are freed when it ends. */
#include <ambigrad/types.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BUCKET_BITS 10

typedef struct copy {
    struct copy *next;
    const void *code, *frame;
    int serial;
    size_t bytes;
    max_align_t items[];
} copy;

static AG_THREAD_LOCAL_ copy **buckets;
static pthread_key_t at_thread_exit;
static bool has_key;

static void free_copies(void *unused) {
    (void)unused;
    for (int k = 0; k < 1 << BUCKET_BITS; k++)
        for (copy *c = buckets[k], *next; c; c = next) next = c->next, free(c);
    free(buckets);
    buckets = NULL;
}

__attribute__((constructor)) static void make_key(void) {
    has_key = !pthread_key_create(&at_thread_exit, free_copies);
}

/* After dlclose, a thread must not call free_copies as it ends. */
__attribute__((destructor)) static void delete_key(void) {
    if (has_key) pthread_key_delete(at_thread_exit);
    has_key = false;
}

static bool make_buckets(void) {
    buckets = calloc(1 << BUCKET_BITS, sizeof *buckets);
    if (buckets && has_key) pthread_setspecific(at_thread_exit, buckets);
    return buckets;
}

/* The return address tells apart the inlined instances of one macro, and `serial` the macros whose
 * calls a compiler has merged. */
__attribute__((noinline)) const void *ag_keep_list_(const void *items, size_t bytes, int serial) {
    const void *code = __builtin_return_address(0), *frame = __builtin_frame_address(0);
    if (!bytes || (!buckets && !make_buckets())) return NULL;
    uint64_t hash =
        ((uint64_t)(uintptr_t)code ^ (uint64_t)(uintptr_t)frame << 20) * 0x9E3779B97F4A7C15U;
    copy **bucket = &buckets[hash >> (64 - BUCKET_BITS)], *c = *bucket;
    while (c && (c->code != code || c->frame != frame || c->serial != serial || c->bytes != bytes))
        c = c->next;
    if (!c) {
        if (!(c = malloc(sizeof *c + bytes))) return NULL;
        *c = (copy){*bucket, code, frame, serial, bytes};
        *bucket = c;
    }
    return memcpy(c->items, items, bytes);
}
