/* Calls of every op on arguments of every kind, with a few bytes damaged. */
#include "entry.h"
#include "formula/ops.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <string.h>

enum { ROOM = 1 << 12 };

static void append(char *text, const char *more) {
    size_t used = strlen(text);
    snprintf(text + used, ROOM - used, "%s", more);
}

static void write_term(rng *r, char *text, int depth) {
#define NAME(name, ...) #name "(",
    static const char *const openings[] = {AG_TENSOR_OPS(NAME, NAME) AG_BINARY_OPS(NAME) "(", "(",
                                           "keep(", "where(", "exp("};
    static const char *const atoms[] = {
        "x",      "x",      "m",    "m",         "k",
        "p -> a", "0",      "1",    "-1",        "2.5",
        "all",    "AG_F32", "()",   "\"i,i->\"", "9223372036854775807",
        "1e999",  "x[1:]",  "m[k]", "x[::-1]"};
    static const char *const operators[] = {"+", "-",  "*",  "/",  "%",    "**",
                                            "<", "==", "&&", "||", "? 1 :"};
    if (depth && random_chance(r, 0.5)) {
        append(text, RANDOM_ITEM(r, openings));
        for (int64_t k = random_int(r, 1, 4); k > 0; k--)
            write_term(r, text, depth - 1), append(text, k > 1 ? ", " : ")");
    } else {
        append(text, RANDOM_ITEM(r, atoms));
    }
    if (depth && random_chance(r, 0.3))
        append(text, RANDOM_ITEM(r, operators)), write_term(r, text, depth - 1);
}

Test(formula_texts, a_damaged_formula_gives_a_tensor_or_marks_its_fault) {
    long runs = seeded_runs(20000);
    for (long run = 0; run < runs; run++) {
        rng r = {(uint64_t)run};
        char text[ROOM] = "";
        write_term(&r, text, (int)random_int(&r, 1, 3));
        int64_t size = (int64_t)strlen(text);
        while (random_chance(&r, 0.2)) text[random_int(&r, 0, size - 1)] = (char)random_bits(&r);
        if (random_chance(&r, 0.1)) size = random_int(&r, 0, size);
        LLVMFuzzerTestOneInput((const uint8_t *)text, (size_t)size);
    }
    cr_expect(formulas_evaluated > runs / 10 && formulas_evaluated < runs * 9 / 10, "%ld",
              formulas_evaluated);
}
