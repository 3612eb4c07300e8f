/* The tile loop, which runs every strided or threaded elementwise op and reduction: one of them for
 * an eager op, a fused run of them for a plan. It cuts a shape into tiles that stay in L1, and runs
 * each instruction on a whole tile before the next. An instruction is a kernel, of the library or
 * of the native back end, or it moves or reduces a tile.
 *
 * translate.c makes such instructions from a program, schedule.c gives each value a place, and
 * run.c walks through the tiles. */
#ifndef AG_BACKEND_INTERPRET_LOOP_H
#define AG_BACKEND_INTERPRET_LOOP_H

#include "backend/native/native.h"

/* A row must fit in a tile. */
#define AG_LONGEST_ROW 4096

/* Of the matrix of a matrix action. */
#define AG_MOST_COLUMNS 2048

/* What an element of a heavy kernel costs, in those of a light one. */
#define AG_HEAVY_COST 8

/* Past the first two, each does to a tile what its opcode in ir/program.h says. */
typedef enum {
    AG_COMPUTE,        /* by a kernel of the library */
    AG_COMPUTE_NATIVE, /* by generated code, which finds its values where they were placed */
    AG_READ,
    AG_WRITE,
    AG_REDUCE_ROWS,
    AG_SPREAD_ROWS,
    AG_FOLD,
    AG_CLEAR,
    AG_READ_ROWS,
    AG_READ_PIECES,
    AG_MATVEC,
    AG_FOLD_MATVEC,
    AG_READ_NEIGHBOURS, /* these two stand for several reads or writes; see neighbours.h */
    AG_WRITE_NEIGHBOURS,
} ag_action;

typedef struct ag_piecewise_read ag_piecewise_read;

/* Each value is set by one instruction, and numbered from 0. */
typedef struct {
    ag_action action;
    ag_dtype dtype; /* of the values it sets, or else of the one it takes */
    bool per_row;   /* one element for each row; strides in a row are 0 */
    int inputs, outputs;
    ag_reduction reduction;
    const int *value; /* inputs, then outputs; AG_NO_VALUE gives a kernel NULL */
    ag_kernel *kernel;
    ag_access access;             /* an array of the pool is an offset from the null base */
    ag_piecewise_read *piecewise; /* of an AG_READ_PIECES; it becomes a part of the loop */
} ag_tile_instruction;

typedef struct {
    int rank, row_rank;   /* the last `row_rank` axes make a row */
    const int64_t *shape; /* not empty */
    const ag_tile_instruction *code;
    int length, values;
    int64_t cost;    /* of an element */
    ag_walk *placed; /* optional: gets each value's place, with a thread's pointers as the bases */
} ag_tile_program;

typedef struct ag_loop ag_loop;

/* The memory that scheduling a program needs. */
size_t ag_loop_bytes(const ag_tile_program *program);

/* Enough for one instruction with its reads and writes, at any rank. */
#define AG_SHORT_LOOP_BYTES 4096

/* Chooses tiles and registers. The loop lives in `memory`, and no longer needs the program. */
ag_loop *ag_loop_schedule(const ag_tile_program *program, void *memory);

/* The loop that reduces `x`, which is not empty, from base 0 into row-major memory at base 1.
 * It lives in `memory`, which has AG_SHORT_LOOP_BYTES. */
const ag_loop *ag_schedule_reduction(ag_reduction how, const ag_array *x, uint32_t mask,
                                     void *memory);

/* The loop of a program, in `kept` memory; NULL if there is none. If the module has a target, runs
 * of primitives become its kernels, and the loop can run once the module is loaded. */
const ag_loop *ag_translate_loop(const ag_program *program, ag_module *module,
                                 ag_bump_allocator kept);

/* The threads that the loop deserves now, and the scratch memory that it needs for so many. Without
 * folds, rows or more than AG_MOST_ARGUMENTS values, it needs none. */
int ag_loop_threads(const ag_loop *loop);
int64_t ag_loop_scratch(const ag_loop *loop, int threads);

/* The results do not depend on the number of threads. */
void ag_loop_run(const ag_loop *loop, char *const *bases, void *scratch, int threads);

#endif
