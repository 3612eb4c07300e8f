/* Memory between pages that cannot be touched, for the code that no sanitizer sees. */
#ifndef TESTS_FENCED_H
#define TESTS_FENCED_H

#include <stdbool.h>
#include <stdint.h>

/* `count` stretches of memory, `pitch` apart, with a guard page on either side of each. */
typedef struct {
    char *first;
    int64_t bytes, pitch, count;
} fenced;

fenced map_fenced(int64_t count, int64_t least_bytes);
void unmap_fenced(fenced f);

/* The start of so many bytes of a stretch, which touch one of its guards. */
static inline char *against_guard(fenced f, int64_t stretch, int64_t bytes, bool at_end) {
    return f.first + stretch * f.pitch + (at_end ? f.bytes - bytes : 0);
}

#endif
