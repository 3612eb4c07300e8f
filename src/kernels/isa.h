/* The choice of instruction set. Each file of simd/ is compiled once for each set, and exports a
 * table whose name ends in the set's. */
#ifndef AG_KERNELS_ISA_H
#define AG_KERNELS_ISA_H

#include "kernels/traps.h"

typedef enum { AG_ISA_PORTABLE, AG_ISA_AVX2, AG_ISA_AVX512 } ag_isa;

/* Set once, at load. */
extern ag_isa ag_chosen_isa;

/* The set whose kernels this thread runs now. */
static inline ag_isa ag_present_isa(void) {
    return ag_this_thread.portable ? AG_ISA_PORTABLE : ag_chosen_isa;
}

#define AG_PASTE_(a, b) a##_##b
#define AG_PASTE(a, b) AG_PASTE_(a, b)

/* In a file of simd/: the name of this instance of `table`. */
#define AG_ISA_NAME(table) AG_PASTE(table, AG_ISA)

#ifdef __x86_64__
#define AG_ISA_INSTANCES(table) table##_portable, table##_avx2, table##_avx512
#define AG_ISA_ADDRESSES(table) &table##_portable, &table##_avx2, &table##_avx512
#else
#define AG_ISA_INSTANCES(table) table##_portable
#define AG_ISA_ADDRESSES(table) &table##_portable
#endif

/* Declares the instances of a table, and table(), which gives the present one. */
#define AG_DECLARE_PER_ISA(type, table)                                                            \
    extern const type AG_ISA_INSTANCES(table);                                                     \
    static inline const type *table(void) {                                                        \
        static const type *const instances[] = {AG_ISA_ADDRESSES(table)};                          \
        return instances[ag_present_isa()];                                                        \
    }

#endif
