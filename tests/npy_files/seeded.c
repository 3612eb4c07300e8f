/* Files of every kind with a few bytes damaged. */
#include "entry.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <string.h>

enum { ROOM = 1024 };

static size_t random_file(rng *r, uint8_t *file) {
    static const char *const codes[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",  "u4",
                                        "u8", "f2", "f4", "f8", "c8", "U3", "c16", "f16"};
    static const char *const shapes[] = {"",      "3,",
                                         "2, 3",  "2L, 1L, 2L",
                                         "0, 5",  "1, 2, 2, 1",
                                         "-1,",   "4294967296, 4294967296",
                                         "9999,", "0, 99999999999999999999"};
    static const char orders[] = {'<', '>', '|', '='};
    size_t size = 0;
    bool whole = random_chance(r, 0.3);
    if (whole) memcpy(file, "\0\x93NUMPY\1\0\x60\0", size = 11);
    if (!whole) file[size++] = (uint8_t)random_int(r, 1, 3);
    char header[128];
    snprintf(header, sizeof header, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (%s), }",
             RANDOM_ITEM(r, orders), RANDOM_ITEM(r, codes),
             random_chance(r, 0.5) ? "True" : "False", RANDOM_ITEM(r, shapes));
    size += (size_t)snprintf((char *)file + size, ROOM - size, "%-95s\n", header);
    for (int64_t k = random_int(r, 0, 200); k > 0; k--) file[size++] = (uint8_t)random_bits(r);
    return size;
}

Test(npy_files, a_damaged_file_loads_or_is_refused) {
    long runs = seeded_runs(2000);
    for (long run = 0; run < runs; run++) {
        rng r = {(uint64_t)run};
        uint8_t file[ROOM];
        int64_t size = (int64_t)random_file(&r, file);
        while (random_chance(&r, 0.5)) file[random_int(&r, 0, size - 1)] = (uint8_t)random_bits(&r);
        if (random_chance(&r, 0.1)) size = random_int(&r, 0, size);
        LLVMFuzzerTestOneInput(file, (size_t)size);
    }
    cr_expect(files_loaded > runs / 10 && files_loaded < runs * 9 / 10, "%ld", files_loaded);
}
