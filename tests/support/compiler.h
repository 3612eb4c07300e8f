/* Using the compiler's parts without a plan. */
#ifndef TESTS_COMPILER_H
#define TESTS_COMPILER_H

#include "backend/native/native.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Each allocation is a block of its own, so that a sanitizer sees its end. They live until
 * drop_compiler_memory. */
extern const ag_bump_allocator compiler_memory;
void drop_compiler_memory(void);

static inline ag_module module_for(const ag_target *target) {
    return (ag_module){.assembler = {target, compiler_memory, .scratch = compiler_memory}};
}

/* Verifies a program, and runs it as a tile loop: with native kernels if there is a target. */
void run_as_loop(const ag_program *p, const ag_target *target, char *const *bases);

/* One element of an array of f32 or f64. */
double real_at(ag_dtype dtype, const void *array, int64_t index);
void set_real(ag_dtype dtype, void *array, int64_t index, double number);

/* Any NaN is the same as another, but the two zeros differ. */
bool is_same_real(double x, double y);

#endif
