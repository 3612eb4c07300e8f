/* Implements fenced.h. */
#include "fenced.h"

#include "fuzz.h"
#include "kernels/array.h"

#include <sys/mman.h>
#include <unistd.h>

fenced map_fenced(int64_t count, int64_t least_bytes) {
    int64_t page = sysconf(_SC_PAGESIZE), bytes = ag_round_up(ag_max64(least_bytes, 1), page);
    fenced f = {NULL, bytes, bytes + page, count};
    char *start =
        mmap(NULL, (size_t)(count * f.pitch + page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED, "%lld bytes", (long long)bytes);
    f.first = start + page;
    for (int64_t k = 0; k < count; k++)
        REQUIRE(!mprotect(f.first + k * f.pitch, (size_t)bytes, PROT_READ | PROT_WRITE),
                "stretch %lld", (long long)k);
    return f;
}

void unmap_fenced(fenced f) {
    int64_t page = f.pitch - f.bytes;
    munmap(f.first - page, (size_t)(f.count * f.pitch + page));
}
