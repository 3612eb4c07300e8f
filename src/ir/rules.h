/* The generic scalar instantiated on a scalar that emits instructions, so that no back end states a
 * rule or a derivative again. */
#ifndef AG_IR_RULES_H
#define AG_IR_RULES_H

#include "ir/build.h"

/* Adds an elementwise instruction, in which a rule may stand for a primitive: BINARY add becomes
 * ADD. A rule of real numbers becomes its formula as far as the builder expands rules. */
ag_value ag_emit_rule(ag_builder *b, ag_instruction in);

/* Derivative `order` of a unary rule of real numbers, for any order, from its formula and slope.
 * Only the values of transcendental functions remain as calls. */
ag_value ag_emit_derivative(ag_builder *b, ag_unary_rule rule, int order, ag_value x);

/* The name of the rule of a UNARY, BINARY or PARTIAL instruction. */
const char *ag_rule_name(const ag_instruction *in);

/* `t` times the partial derivative of a binary rule of real numbers by operand k. */
ag_value ag_emit_partial(ag_builder *b, ag_binary_rule rule, int k, ag_value x, ag_value y,
                         ag_value t);

/* A copy of a finished program for machine code, in which the `chosen` calls, or all if that is
 * NULL, are expanded where they can be. Its guards are placed. NULL if there is no memory. */
const ag_program *ag_inline_functions(const ag_program *p, const bool *chosen,
                                      ag_bump_allocator memory);

#endif
