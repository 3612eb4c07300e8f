/* A legal program is one that C can say: it has no complex number, each elementwise instruction is
 * an operator or a function of libm, and integers only have sums, products and fmod. */
#ifndef AG_BACKEND_C_LEGALISE_H
#define AG_BACKEND_C_LEGALISE_H

#include "ir/build.h"

/* Makes a legal copy of a program whose rules have been expanded to their formulas, without dead
 * code and with its guards placed. False if there is no memory. */
bool ag_c_legalise(const ag_program *p, ag_bump_allocator memory, ag_program *legal);

/* For legalise.c. A real value has no imaginary part. */
typedef struct {
    ag_value re, im;
} ag_c_pair;

/* An elementwise instruction that takes or gives a complex number, on the parts of its operands.
 * `from` is the type of the first. */
ag_c_pair ag_c_emit_complex(ag_builder *b, const ag_instruction *in, ag_dtype from,
                            const ag_c_pair *x);

#endif
