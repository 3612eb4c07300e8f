/* Chooses the instruction set whose kernels the process uses. */
#include "kernels/isa.h"

#include <ambigrad/context.h>

#include <stdlib.h>
#include <string.h>

ag_isa ag_chosen_isa;

static const char *const names[] = {"portable", "avx2", "avx512"};

static ag_isa best_supported(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return AG_ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return AG_ISA_AVX2;
#endif
    return AG_ISA_PORTABLE;
}

__attribute__((constructor)) static void choose_at_load(void) {
    ag_chosen_isa = best_supported();
    const char *asked = getenv("AG_ISA");
    for (ag_isa lower = AG_ISA_PORTABLE; asked && lower < ag_chosen_isa; lower++)
        if (strcmp(asked, names[lower]) == 0) ag_chosen_isa = lower;
}

const char *ag_instruction_set(void) { return names[ag_chosen_isa]; }
