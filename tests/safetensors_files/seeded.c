/* Files of every kind with a few bytes damaged. */
#include "entry.h"
#include "support/random.h"

#include <criterion/criterion.h>

enum { ROOM = 1024 };

static size_t random_file(rng *r, char *file) {
    static const struct {
        const char *name;
        int bytes;
    } types[] = {{"BOOL", 1}, {"U8", 1},  {"I16", 2}, {"BF16", 2}, {"F16", 2}, {"U32", 4},
                 {"F32", 4},  {"F64", 8}, {"I64", 8}, {"C64", 8},  {"U64", 8}, {"F8_E4M3", 1}};
    static const struct {
        const char *text;
        int count;
    } shapes[] = {{"", 1},    {"3", 3},     {"2,3", 6}, {"2,1,2", 4},
                  {"0,5", 0}, {"1,2,2", 4}, {"-1", 1},  {"4294967296,4294967296", 0}};
    int size = snprintf(file, ROOM, "\1{\"__metadata__\":{\"format\":\"pt\"}"), end = 0;
    for (int64_t k = random_int(r, 0, 3); k > 0; k--) {
        __auto_type type = RANDOM_ITEM(r, types);
        __auto_type shape = RANDOM_ITEM(r, shapes);
        size += snprintf(file + size, ROOM - (size_t)size,
                         ",\"w\\n%d\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%d,%d]}",
                         (int)k, type.name, shape.text, end, end + type.bytes * shape.count);
        end += type.bytes * shape.count;
    }
    size += snprintf(file + size, ROOM - (size_t)size, "}  \n");
    while (end--) file[size++] = (char)random_bits(r);
    return (size_t)size;
}

Test(safetensors_files, a_damaged_file_loads_or_is_refused) {
    long runs = seeded_runs(1000);
    for (long run = 0; run < runs; run++) {
        rng r = {(uint64_t)run};
        char file[ROOM];
        int64_t size = (int64_t)random_file(&r, file);
        while (random_chance(&r, 0.5)) file[random_int(&r, 0, size - 1)] = (char)random_bits(&r);
        if (random_chance(&r, 0.1)) size = random_int(&r, 0, size);
        LLVMFuzzerTestOneInput((uint8_t *)file, (size_t)size);
    }
    cr_expect(files_loaded > runs / 10 && files_loaded < runs * 9 / 10, "%ld", files_loaded);
}
