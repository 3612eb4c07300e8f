/* What the files of recurrence.h share: the analysis of a step, and the loop as it runs. */
#ifndef AG_BACKEND_NATIVE_RECURRENCE_PARTS_H
#define AG_BACKEND_NATIVE_RECURRENCE_PARTS_H

#include "backend/native/recurrence.h"

/* The kernels of a tile, in their order. */
typedef enum { AG_BEFORE, AG_DURING, AG_AFTER, AG_PARTS } ag_part;

/* What an instruction is to the loop. */
typedef enum {
    AG_STEP_ARITHMETIC,
    AG_STEP_CONSTANT,
    AG_READS_STATE,
    AG_READS_SLICE,
    AG_READS_PARAMETER,
    AG_READS_TABLE, /* of a constant for each lane */
    AG_WRITES_STATE,
    AG_WRITES_TERM,
    AG_WRITES_OUTPUT,
} ag_step_role;

typedef struct {
    ag_step_role role : 8;
    ag_part part : 8;
    bool on_state : 1, feeds_state : 1;
    bool crosses : 1;   /* a later kernel needs its value, in a row */
    bool is_direct : 1; /* a slice or an output that only AG_DURING touches, and so needs no row */
    bool is_share : 1;  /* it stands for the sum of its lanes, which are added after the loop */
} ag_step_note;

/* A note for each instruction. NULL if there is no memory, or if the step cannot be such a loop. */
ag_step_note *ag_divide_step(const ag_recurrence_source *source, int vector_lanes,
                             ag_bump_allocator memory);

/* A step with the same results and a shorter chain through the state, or else the source's own.
 * NULL if there is no memory. */
const ag_program *ag_shorten_affine_step(const ag_recurrence_source *source,
                                         const ag_step_note *note, int vector_lanes,
                                         ag_bump_allocator memory);

/* Where the kernels find the values of a step. */
typedef struct {
    const ag_program *p;
    const ag_step_note *note;
    const ag_walk *memory; /* for each load, table and store */
    const ag_walk *row;    /* for each value that crosses */
    ag_walk mask;          /* the row that tells AG_AFTER which lanes are steps of the tile */
} ag_step_layout;

/* The program of one part, which may be empty. False if there is no memory. */
bool ag_outline_part(const ag_step_layout *step, ag_part part, ag_bump_allocator memory,
                     ag_program *kernel);

/* Ties a slot or a row to an element of an operand, or to one in each lane. */
typedef struct {
    int32_t operand;             /* an input, or for an output a result */
    int64_t offset, lane_stride; /* in elements */
    int32_t place;               /* in bytes */
    bool is_share;
    const char *table; /* if not NULL, it stands for the operand */
} ag_port;
typedef AG_VECTOR_OF(ag_port) ag_ports;

/* Both point at a thread's memory, which has the slots, the rows, the spills and the totals. */
enum { AG_BASE_OF_ROWS = AG_BASE_WORKSPACE, AG_BASE_OF_SLOTS, AG_BASE_OF_WALKS };

/* A scanned or stacked operand that AG_DURING walks through in the caller's memory. */
typedef struct {
    int32_t operand;
    bool is_output;
} ag_direct_operand;

struct ag_recurrence {
    ag_dtype dtype;
    bool stops, backwards;
    int64_t lanes;
    int64_t width;  /* the elements of a slot; with lanes, so many make a group */
    int64_t groups; /* threads take whole ones */
    int64_t tile, row_bytes;
    ag_native_function *kernel[AG_PARTS]; /* NULL if it would be empty */
    ag_ports states, parameters, sums, slices, outputs;
    ag_direct_operand walk[AG_MOST_WALKS];
    int walks;
    /* Without lanes: the rows that AG_AFTER gets from AG_DURING, and a mask of the tile's steps. */
    int32_t first_crossing, crossings, mask;
    int64_t totals, thread_bytes; /* the first is an offset, of a double for each lane of a sum */
    int64_t work;
    int capacity; /* the most threads */
};

#endif
