/* Using the compiler's parts without a plan. */
#ifndef TESTS_COMPILER_H
#define TESTS_COMPILER_H

#include "backend/native/native.h"
#include "ir/build.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Each allocation is a block of its own, so that a sanitizer sees its end. They live until
 * drop_compiler_memory. */
extern const ag_bump_allocator compiler_memory;
void drop_compiler_memory(void);

static inline ag_module module_for(const ag_target *target) {
    return (ag_module){.assembler = {target, compiler_memory, .scratch = compiler_memory},
                       compiler_memory,
                       .known = NULL};
}

/* A loop with one axis. */
static inline ag_builder builder_over(int64_t count) {
    ag_builder b;
    ag_builder_begin(&b, compiler_memory, 1,
                     ag_allocate_copy(compiler_memory, &count, sizeof count));
    return b;
}

/* Each walks through the whole of a base. */
static inline ag_value emit_load(ag_builder *b, ag_dtype dtype, int base) {
    return ag_emit_access(b, (ag_instruction){AG_OP_LOAD, dtype, AG_PER_ELEMENT, .access = 0},
                          &(ag_access){.memory = ag_run_at(base, 0, true)});
}

static inline ag_value emit_store(ag_builder *b, ag_value x, int base) {
    ag_instruction in = {AG_OP_STORE, ag_instruction_of(b, x)->dtype, AG_PER_ELEMENT,
                         .operand = {x}};
    return ag_emit_access(b, in, &(ag_access){.memory = ag_run_at(base, 0, true)});
}

/* Verifies a program, and runs it as a tile loop: with native kernels if there is a target. */
void run_as_loop(const ag_program *p, const ag_target *target, char *const *bases);

/* One element of an array of f32 or f64. */
double real_at(ag_dtype dtype, const void *array, int64_t index);
void set_real(ag_dtype dtype, void *array, int64_t index, double number);

/* Any NaN is the same as another, but the two zeros differ. */
bool is_same_real(double x, double y);

#endif
