/* Running a computation again and again, with another allocation failing each time. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include "fixture.h"

#include <stdlib.h>

typedef struct {
    long calls, fail_at, outstanding;
} budget;

static inline void *allocate_until(size_t bytes, void *user) {
    budget *b = user;
    if (++b->calls == b->fail_at) return NULL;
    b->outstanding++;
    return aligned_alloc(64, bytes);
}

static inline void release_counted(void *memory, size_t bytes, void *user) {
    (void)bytes;
    ((budget *)user)->outstanding--;
    free(memory);
}

static inline void fail_each_allocation(long fewest, double (*run)(ag_ctx *c)) {
    double expected = run(ctx);
    budget b = {0};
    /* Without a pool, every block comes from the allocator. */
    ag_options options = {{allocate_until, release_counted, &b}, .pool_bytes = 1};
    for (long fail_at = 1; fail_at == 1 || b.calls >= b.fail_at; fail_at++) {
        b = (budget){.fail_at = fail_at};
        ag_ctx *c = ag_ctx_new(&options);
        double got = run(c);
        if (b.calls >= fail_at)
            cr_assert_eq(ag_status(c), AG_ERROR_MEMORY, "%ld: %s", fail_at, ag_message(c));
        if (c && fail_at % 64 == 0) ag_clear_error(c), got = run(c);
        if (!ag_status(c)) cr_assert_eq(got, expected, "allocation %ld", fail_at);
        ag_ctx_free(c);
        cr_assert_eq(b.outstanding, 0, "allocation %ld leaks", fail_at);
    }
    cr_expect_gt(b.calls, fewest);
}

#endif
