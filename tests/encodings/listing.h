/* Machine code beside the assembly language that it should be. GNU objdump is the judge. */
#ifndef TESTS_ENCODINGS_LISTING_H
#define TESTS_ENCODINGS_LISTING_H

#include "support/compare.h"
#include "support/compiler.h"

#include <criterion/criterion.h>

/* Adds instructions that the decoder must find, with "; " between them. */
__attribute__((format(printf, 1, 2))) void expect(const char *format, ...);

/* Adds zeros, which the decoder passes over. */
void pad(ag_assembler *a, int bytes);

/* Runs `emit` in f32 and f64, on scalars and on vectors, and checks each listing. */
void check_listings(const ag_target *target, void (*emit)(ag_assembler *a));

static inline ag_machine_operand at(int pointer, bool indexed, int32_t offset) {
    return (ag_machine_operand){AG_NO_REGISTER, (int8_t)pointer, indexed, .offset = offset};
}

static inline ag_machine_operand unbound(int32_t base, bool indexed, int32_t offset) {
    return (ag_machine_operand){AG_NO_REGISTER, AG_NO_REGISTER, indexed, false, base, offset};
}

static inline ag_machine_operand splat(ag_machine_operand x) {
    x.splat = true;
    return x;
}

static inline void compute_in_registers(ag_assembler *a, ag_machine_op op, int result, int x, int y,
                                        int z) {
    ag_machine_operand operands[] = {ag_in_register(x), ag_in_register(y), ag_in_register(z)};
    a->target->compute(a, op, result, operands);
}

#endif
