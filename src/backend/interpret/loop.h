/* The tile loop, which runs every strided or threaded elementwise op and reduction: one of them
 * for an eager op, a fused run of them for a plan. It cuts a shape into tiles that stay in L1, and
 * runs the whole program on one tile after another. */
#ifndef AG_BACKEND_INTERPRET_LOOP_H
#define AG_BACKEND_INTERPRET_LOOP_H

#include "kernels/elementwise.h"
#include "kernels/reduce.h"

#define AG_MOST_ARGUMENTS 6
#define AG_NO_VALUE (-1)

/* A row must fit in a tile. */
#define AG_LONGEST_ROW 4096

/* Of the matrix of a matrix action. */
#define AG_MOST_COLUMNS 2048

/* What an element of a heavy kernel costs, in those of a light one. */
#define AG_HEAVY_COST 8

typedef enum {
    AG_READ,        /* memory -> value */
    AG_WRITE,       /* value -> memory */
    AG_COMPUTE,     /* values -> values, by a kernel */
    AG_REDUCE_ROWS, /* value -> value for each row */
    AG_SPREAD_ROWS, /* value for each row -> value */
    AG_FOLD,        /* value -> dense memory, reducing the axes where its stride is 0 */
    AG_CLEAR, /* zeros `columns` elements of memory, each just before the shared writes reach it */
    AG_READ_ROWS,   /* memory -> value, moved by `row_step` times the positions in `vector` */
    AG_READ_ROLLED, /* dense memory -> value; `vector` holds a period, and the shift within it */
    AG_MATVEC,      /* -> value: the rows of a matrix in memory times a vector in memory */
    AG_FOLD_MATVEC, /* value -> a vector in memory: the sum of the matrix's rows, so weighted */
} ag_action;

/* An address that is known once the loop is run with a list of bases. */
typedef struct {
    int base;
    int64_t offset; /* in bytes */
} ag_address;

static inline char *ag_resolve(char *const *bases, ag_address at) {
    /* A base may be NULL, and its offsets then whole addresses. */
    return (char *)((uintptr_t)bases[at.base] + (uintptr_t)at.offset); // NOLINT(*-no-int-to-ptr)
}

/* Each value is set by one instruction, and numbered from 0. */
typedef struct {
    ag_action action;
    ag_dtype dtype; /* of the values it sets, or else of the one it takes */
    bool per_row;   /* READ, WRITE, COMPUTE: one element for each row; strides in a row are 0 */
    bool in_place;  /* WRITE: earlier reads have the same address and strides */
    int shared;     /* WRITE, CLEAR: those with the same non-zero number touch the same elements */
    int inputs, outputs;
    int value[AG_MOST_ARGUMENTS]; /* inputs, then outputs; AG_NO_VALUE gives a kernel NULL */
    ag_reduction reduction;
    ag_kernel *kernel;
    ag_address memory;
    const int64_t *stride; /* of `memory`, in elements, for each axis of the program */
    ag_address
        vector; /* of the actions from AG_READ_ROWS on; a matrix action's program has one axis */
    const int64_t *vector_stride; /* or NULL, if all are 0 */
    union {
        int64_t columns, row_step;
    };
} ag_instruction;

typedef struct {
    int rank, row_rank;   /* the last `row_rank` axes make a row */
    const int64_t *shape; /* not empty */
    const ag_instruction *code;
    int length, values;
    int64_t cost; /* of an element */
} ag_program;

typedef struct ag_loop ag_loop;

/* The memory that scheduling a program needs. */
size_t ag_loop_bytes(const ag_program *program);

/* Enough for one instruction with its reads and writes, at any rank. */
#define AG_SHORT_LOOP_BYTES 4096

/* Chooses tiles and registers. The loop lives in `memory`, and no longer needs the program. */
const ag_loop *ag_loop_schedule(const ag_program *program, void *memory);

/* The loop that reduces `x`, which is not empty, from base 0 into row-major memory at base 1.
 * It lives in `memory`, which has AG_SHORT_LOOP_BYTES. */
const ag_loop *ag_schedule_reduction(ag_reduction how, const ag_array *x, uint32_t mask,
                                     void *memory);

/* How much of that memory the loop has kept. */
size_t ag_loop_size(const ag_loop *loop);

/* The threads that the loop deserves now, and the scratch memory that it needs for so many. Without
 * folds, rows or more than AG_MOST_ARGUMENTS values, it needs none. */
int ag_loop_threads(const ag_loop *loop);
int64_t ag_loop_scratch(const ag_loop *loop, int threads);

/* The results do not depend on the number of threads. */
void ag_loop_run(const ag_loop *loop, char *const *bases, void *scratch, int threads);

#endif
