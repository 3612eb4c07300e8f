/* Outlining: copying some instructions of a program into a kernel of their own, which loads the
 * values that it does not compute, and stores those that others need. */
#ifndef AG_BACKEND_NATIVE_OUTLINE_H
#define AG_BACKEND_NATIVE_OUTLINE_H

#include "backend/native/native.h"

typedef struct {
    const ag_program *whole;
    ag_bump_allocator memory;
    /* Where the kernel at hand finds a value that it does not compute. */
    ag_walk (*locate)(const void *context, ag_value v);
    const void *context;
    ag_program kernel;
    bool failed;
    struct ag_outlined {
        int32_t kernel; /* the last one that had this value */
        ag_value copy;
    } * outlined;
    int32_t kernels;
} ag_outliner;

/* Begins the next kernel. The fields up to `context` must be set, and the others zero at first. */
void ag_outline_begin(ag_outliner *o);

/* Each adds to the kernel: the computation of a value, its store, and its guard. */
void ag_outline_compute(ag_outliner *o, ag_value v);
void ag_outline_store(ag_outliner *o, ag_value v, ag_walk to);
void ag_outline_guard(ag_outliner *o, ag_value v);

/* Adds each element of a value to its own of `to`; and sums them all, for one element of memory. */
void ag_outline_add(ag_outliner *o, ag_value v, ag_walk to);
void ag_outline_total(ag_outliner *o, ag_value v, ag_walk to, bool adds);

#endif
