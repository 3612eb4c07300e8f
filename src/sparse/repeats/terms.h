/* Splits each tangent of a tangent program into terms, so that each element of a term is the
 * derivative by one known column. Only positions are looked at here, and no values.
 *
 * Take the flows sin(x[from] - x[to]) along all lines of a network, and their sum at each node:
 *
 *     x[from]   is a copy of inputs: one term, all ones, whose element k is by column from[k]
 *     a - b     the two terms disagree on their columns, so both stay: 1 and -1
 *     sin       each is multiplied by the cosine
 *     scatter   would add derivatives by different columns. So each term becomes a loose one,
 *               which only lists the row to which each of its elements belongs
 *
 * That is two products with a vector of lines, however many lines meet at a node.
 *
 * Where a repeat works on short vectors, such as the 17 numbers of a controller's stage, terms
 * would multiply with each slice and roll. So the inputs can also be taken in blocks. A term then
 * has a lane for each input of a repeat, as under vmap, and each element belongs to one repeat. */
#ifndef AG_SPARSE_REPEATS_TERMS_H
#define AG_SPARSE_REPEATS_TERMS_H

#include "batch/vmap.h"
#include "sparse/repeats/tangent_program.h"

#define AG_NO_POSITION (-1)
#define AG_MOST_LANES 64

/* Costs are in elements of light arithmetic. */
#define AG_STEP_COST 16
#define AG_INDEXING_COST 4 /* of an element that is gathered or scattered */

/* Inputs in repeats of `lanes` each. Without a table, each column is a repeat of its own. */
typedef struct ag_input_block {
    struct ag_input_block *next;
    int32_t lanes, repeats;
    const int32_t *column; /* repeat after repeat; some may be AG_NO_POSITION */
    /* Only the lanes that reach a result are computed. They are numbered as they are found. */
    int8_t computed, number_of[AG_MOST_LANES];
    ag_batch *batch; /* for whoever evaluates its terms */
} ag_input_block;

typedef struct ag_term ag_term;

/* Element `pick[k]` of a term, counted through its computed lanes, is a summand of the derivative
 * of element `row[k]` by `column[k]`. */
typedef struct ag_loose_term {
    struct ag_loose_term *next;
    ag_term *term;
    bool negated;
    int64_t count;
    const int32_t *pick, *row, *column;
} ag_loose_term;

struct ag_term {
    enum {
        AG_SEED_TERM,    /* ones and zeros, for a copy of inputs */
        AG_ALIGNED_TERM, /* its step on terms of the operands */
        AG_SCALED_TERM,  /* a vector: an elementwise step on the summands of a loose term */
    } kind;
    const ag_linear_step *step;
    ag_term *next; /* of the same step */
    ag_input_block *block;
    /* Of each element, unless the term is a scaled one. Where there is none, the element is 0. */
    const int32_t *repeat;
    const uint64_t
        *active; /* likewise, if it has several lanes: a bit for each that may not be 0 */
    union {
        const int32_t *input; /* seed: what each element is a copy of, as a position in the block */
        struct {
            ag_term **operand; /* NULL for zero, or for a fixed operand */
            /* `repeat` and `active`, if no other term shares them. */
            int32_t *own_repeat;
            uint64_t *own_active;
        } aligned;
        struct {
            ag_loose_term summands; /* whose rows are elements of the step's result */
            int operand;
        } scaled;
    };
    /* For whoever evaluates it. */
    int users;
    ag_tensor *tangent;
};

typedef struct {
    AG_VECTOR_OF(ag_term *) terms; /* each after those that it uses */
    ag_input_block *blocks;
    ag_loose_term **of_result; /* a list for each */
    double cost;
    bool has_repeated_blocks;
} ag_terms;

typedef struct {
    bool in_blocks;
    bool unrolled; /* a plan is likely to drop the work on the zeros of a block's seeds */
    double budget;
} ag_term_options;

/* False after an error, if a step mixes repeats in a way that terms cannot follow, or as soon as
 * they cost more than the budget. */
bool ag_find_terms(const ag_tangent_program *p, ag_term_options options, ag_bump_allocator memory,
                   ag_terms *terms);

/* The cost of a step in one lane. */
double ag_linear_step_cost(const ag_linear_step *s);

/* The axis along which a tensor of rank 1 or more most likely lists repeats. */
int ag_repeat_axis(ag_type type);

#endif
