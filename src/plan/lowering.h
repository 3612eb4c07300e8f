/* The state of lowering one group into the program of a tile loop. */
#ifndef AG_PLAN_LOWERING_H
#define AG_PLAN_LOWERING_H

#include "plan/plan.h"

typedef struct {
    ag_graph *graph;
    const ag_group *group;
    ag_arena *arena; /* the plan's */
    ag_program program;
    ag_instruction *code;
    int64_t *stride; /* room for those of each instruction */
} ag_lowering;

/* Appends an instruction whose strides are 0. */
ag_instruction *ag_emit(ag_lowering *l, ag_action action, ag_dtype dtype, bool per_row);

/* Adds an input, or an output after all inputs. */
static inline void ag_take(ag_instruction *in, int value) { in->value[in->inputs++] = value; }
static inline int ag_give(ag_lowering *l, ag_instruction *in) {
    return in->value[in->inputs + in->outputs++] = l->program.values++;
}

/* Runs a kernel of the vertex's result type, and returns its value. */
int ag_emit_kernel(ag_lowering *l, const ag_vertex *v, ag_kernel *kernel, const int *x, int inputs);

static inline ag_term ag_plain_term(int value) { return (ag_term){1, {value, AG_NO_VALUE}, false}; }

/* Input k of a vertex, as a term that may not have been computed yet, and as a value. */
ag_term ag_operand_term(ag_lowering *l, const ag_vertex *v, int k);
int ag_operand(ag_lowering *l, const ag_vertex *v, int k);

/* Computes a term, or a sum of two, with the type and domain of `v`. */
int ag_term_value(ag_lowering *l, const ag_vertex *v, ag_term term);
int ag_sum_of_terms(ag_lowering *l, const ag_vertex *v, ag_term a, ag_term b);

/* If `v` is real arithmetic, gives its result as a term. */
bool ag_lower_arithmetic(ag_lowering *l, const ag_vertex *v, ag_term *result);

#endif
