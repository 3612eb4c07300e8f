/* Guard pages, and what the system says of this process's mappings. */
#include "pages.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

fenced map_fenced(int64_t count, int64_t least_bytes) {
    int64_t page = sysconf(_SC_PAGESIZE), bytes = ag_round_up(ag_max64(least_bytes, 1), page);
    fenced f = {NULL, bytes, bytes + page, count};
    char *start =
        mmap(NULL, (size_t)(count * f.pitch + page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(start != MAP_FAILED);
    f.first = start + page;
    for (int64_t k = 0; k < count; k++)
        cr_assert(mprotect(f.first + k * f.pitch, (size_t)bytes, PROT_READ | PROT_WRITE) == 0);
    return f;
}

void unmap_fenced(fenced f) {
    int64_t page = f.pitch - f.bytes;
    munmap(f.first - page, (size_t)(f.count * f.pitch + page));
}

bool has_back_end(void) {
#ifdef __AARCH64EL__
    return true;
#else
    return strcmp(ag_instruction_set(), "portable") != 0;
#endif
}

int64_t generated_bytes(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    cr_assert(maps);
    int64_t bytes = 0;
    for (char line[4096], *rest; fgets(line, sizeof line, maps);) {
        uint64_t begin = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (rest[3] != 'x') continue;
        cr_expect(rest[2] != 'w', "writable and executable: %s", line);
        if (!strpbrk(rest, "/[")) bytes += (int64_t)(end - begin);
    }
    fclose(maps);
    return bytes;
}

double special_value(rng *r) {
    static const double values[] = {0.0, -0.0, 0.0, -0.0, INFINITY, -INFINITY, NAN};
    return RANDOM_ITEM(r, values);
}
