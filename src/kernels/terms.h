/* One kernel for a (p q) + b (r s), which is the shape of every product rule. A tile loop is bound
 * by its stores, so this costs little more than one of the five ops that it stands for. Each of
 * those rounds as it would alone. */
#ifndef AG_KERNELS_TERMS_H
#define AG_KERNELS_TERMS_H

#include "kernels/elementwise.h"
#include "kernels/isa.h"

typedef struct {
    double scale[2];
    bool chain[2]; /* the term's product is chain, and not mul */
} ag_term_weights;

/* How many factors the two terms have. */
typedef enum { AG_TERMS_2_0, AG_TERMS_1_1, AG_TERMS_2_1, AG_TERMS_2_2, AG_TERM_FORMS } ag_term_form;

/* {p, q, r, s, weights, y}, for f32 and f64. Factors that the form lacks are not read. */
typedef struct {
    ag_kernel *f32[AG_TERM_FORMS], *f64[AG_TERM_FORMS];
} ag_term_table;
AG_DECLARE_PER_ISA(ag_term_table, ag_term_kernels)

static inline ag_kernel *ag_terms_kernel(ag_term_form form, ag_dtype dtype) {
    return (dtype == AG_F32 ? ag_term_kernels()->f32 : ag_term_kernels()->f64)[form];
}

#endif
