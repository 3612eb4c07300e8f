/* What the system says of this process's mappings. */
#include "pages.h"

#include <math.h>
#include <stdlib.h>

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
