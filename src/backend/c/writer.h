/* What the files that write a nest (nest.h) share. */
#ifndef AG_BACKEND_C_WRITER_H
#define AG_BACKEND_C_WRITER_H

#include "backend/c/expression.h"

typedef struct {
    int depth;      /* how many loops are around it */
    bool in_lanes;  /* it changes in the outermost loop, and that loop is on vectors */
    bool is_early;  /* it is a call of libm, or one needs it */
    bool is_late;   /* it needs the reduction of the loops inside its own */
    int uses, size; /* the latter counts the operations in its term */
    ag_value user;  /* the last */
    ag_c_term term;
} ag_c_value;

/* The loads or the stores of one loop that differ only in their offsets, in that order. */
typedef struct {
    const ag_value *member;
    int count;
} ag_c_bundle;

typedef struct {
    ag_c_unit *u;
    const ag_program *p;
    ag_bump_allocator scratch;
    ag_c_value *value;
    bool has_lanes;
    ag_dtype lane_dtype;
    const char *vector; /* the C type of the lanes */
    AG_VECTOR_OF(ag_c_bundle) bundles;
} ag_c_writer;

static inline const ag_walk *ag_c_walk_of(const ag_program *p, const ag_instruction *in) {
    return &p->access.at[in->access].memory;
}

/* Opens loop `d` of a program, on scalars. */
void ag_c_open_loop(ag_c_unit *u, const ag_program *p, int d);

/* lanes.c: the outermost loop on vectors. */

/* Decides whether that pays. If so sets `has_lanes`, and the terms of the loads and stores in
 * lanes; if not, clears each `in_lanes`. */
void ag_c_choose_lanes(ag_c_writer *w);
void ag_c_open_lanes(const ag_c_writer *w);

/* Declares the vectors of the loads and stores at this depth, and fills the former. */
void ag_c_read_lanes(const ag_c_writer *w, int depth);
void ag_c_write_lanes(const ag_c_writer *w, int depth);

ag_c_term ag_c_lane_operation(const ag_c_writer *w, const ag_instruction *in, ag_c_term *x);

/* The term of a value as a vector, whether or not it is in lanes. */
ag_c_term ag_c_as_vector(const ag_c_writer *w, ag_value v);

/* The sum of the lanes of a vector. */
const char *ag_c_sum_of_lanes(const ag_c_writer *w, const char *vector);

/* careful_table.c: writes the loops of a program, around an interpreter of its instructions. */
void ag_c_write_as_table(ag_c_unit *u, const ag_program *p);

#endif
