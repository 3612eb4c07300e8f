/* One instruction of a legal program (legalise.h) as an expression of C. */
#ifndef AG_BACKEND_C_EXPRESSION_H
#define AG_BACKEND_C_EXPRESSION_H

#include "backend/c/unit.h"

/* From the tightest to the loosest. */
typedef enum {
    AG_C_ATOM,
    AG_C_PREFIX,
    AG_C_PRODUCT,
    AG_C_SUM,
    AG_C_COMPARISON,
    AG_C_LOGIC,
    AG_C_CHOICE
} ag_c_binding;

typedef struct {
    const char *text;
    ag_c_binding binding;
} ag_c_term;

static inline ag_c_term ag_c_atom(const char *text) { return (ag_c_term){text, AG_C_ATOM}; }

/* The term, in parentheses unless it binds more tightly than `context`. */
const char *ag_c_inside(ag_c_unit *u, ag_c_term x, ag_c_binding context);

ag_c_term ag_c_constant(ag_c_unit *u, const ag_program *p, const ag_instruction *in);

ag_c_term ag_c_cast(ag_c_unit *u, ag_dtype from, ag_dtype to, ag_c_term x);

/* An elementwise instruction on these operands. */
ag_c_term ag_c_operation(ag_c_unit *u, const ag_program *p, const ag_instruction *in,
                         const ag_c_term *x);

/* The name in libm, without a suffix, of what a real instruction calls. NULL if it is no call. */
const char *ag_c_libm_name(const ag_instruction *in);

#endif
