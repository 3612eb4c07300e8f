#include "session.h"
#include "support/random.h"

#include <criterion/criterion.h>

Test(misuse, random_calls_fail_cleanly) {
    for (long run = 0, runs = seeded_runs(3000); run < runs; run++) {
        rng r = {(uint64_t)run};
        uint8_t choices[1500];
        for (size_t k = 0; k < sizeof choices; k++) choices[k] = (uint8_t)random_bits(&r);
        LLVMFuzzerTestOneInput(choices, sizeof choices);
    }
    /* Both paths must be well trodden. */
    cr_expect(acts_failed > acts_done / 10 && acts_failed < acts_done * 7 / 10, "%ld of %ld failed",
              acts_failed, acts_done);
}
