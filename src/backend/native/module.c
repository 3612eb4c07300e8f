/* Executable memory: whether there is any, and the mapping of a module into it. */
#include "backend/native/native.h"

#include "kernels/isa.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef PROT_BTI
#include <sys/auxv.h>
#endif

void ag_put_bytes(ag_assembler *a, const void *bytes, int count) {
    a->failed = a->failed || !ag_reserve(a->memory, &a->code.at, a->code.count, &a->code.capacity,
                                         count, sizeof *a->code.at);
    if (a->failed || !count) return;
    memcpy(a->code.at + a->code.count, bytes, (size_t)count);
    a->code.count += count;
}

/* Where the processor checks branch targets, a call can enter the code only at a function. */
static int protection_of_code(void) {
#ifdef PROT_BTI
    if (getauxval(AT_HWCAP2) & HWCAP2_BTI) return PROT_READ | PROT_EXEC | PROT_BTI;
#endif
    return PROT_READ | PROT_EXEC;
}

static bool map_code(const void *code, size_t bytes, ag_mapping_of_code *mapping) {
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    memcpy(start, code, bytes);
    if (mprotect(start, bytes, protection_of_code())) {
        munmap(start, bytes);
        return false;
    }
    __builtin___clear_cache(start, start + bytes);
    *mapping = (ag_mapping_of_code){start, bytes};
    return true;
}

void ag_unload_code(ag_mapping_of_code mapping) {
    if (mapping.start) munmap(mapping.start, mapping.bytes);
}

static const ag_target *target_of_processor(void) {
#if defined(__x86_64__)
    if (ag_chosen_isa == AG_ISA_AVX512) return &ag_avx512_target;
    if (ag_chosen_isa == AG_ISA_AVX2) return &ag_avx2_target;
#elif defined(__AARCH64EL__) && defined(__LP64__)
    return &ag_neon_target;
#endif
    return NULL;
}

const ag_target *ag_native_target(void) {
    const char *backend = getenv("AG_BACKEND");
    const ag_target *target = target_of_processor();
    if (!target || (backend && strcmp(backend, "interpreter") == 0)) return NULL;
    /* A process can give up executable memory at any time, so each plan asks anew. */
    ag_mapping_of_code trial;
    if (!map_code("", 1, &trial)) return NULL;
    ag_unload_code(trial);
    return target;
}

/* perf looks for the names of generated code in this file. Each write appends one whole line. */
static void name_for_perf(const ag_module *module, const char *start) {
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0) return;
    for (int k = 0; k < module->symbols.count; k++) {
        const ag_symbol *symbol = &module->symbols.at[k];
        dprintf(file, "%" PRIxPTR " %x ag_plan_%" PRIxPTR "_kernel_%d\n",
                (uintptr_t)(start + symbol->begin), symbol->end - symbol->begin, (uintptr_t)start,
                k);
    }
    close(file);
}

bool ag_load_module(const ag_module *module, ag_mapping_of_code *mapping) {
    const ag_assembler *a = &module->assembler;
    if (!module->symbols.count) return !a->failed;
    if (a->failed || !map_code(a->code.at, (size_t)a->code.count, mapping)) return false;
    for (int k = 0; k < module->symbols.count; k++)
        *module->symbols.at[k].entry =
            (ag_native_function *)((char *)mapping->start + module->symbols.at[k].begin);
    if (getenv("AG_PERF_MAP")) name_for_perf(module, mapping->start);
    return true;
}
