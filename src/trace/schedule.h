/* A schedule: a trace as a list of tensor ops, in which each kind of repeat stands once.
 *
 * Its registers hold f64 or bool tensors, of rank 0 or 1. The first are its inputs, and each step
 * sets the next. schedule.c makes one, with the help of collect.c, and replay.c runs it. */
#ifndef AG_TRACE_SCHEDULE_H
#define AG_TRACE_SCHEDULE_H

#include "trace/trace.h"

typedef int32_t ag_register;

/* The comments give the operands, and after a semicolon the words. */
typedef enum {
    AG_OPERATE,      /* as many as the operation takes */
    AG_MAKE_NUMBER,  /* ; the number */
    AG_MAKE_TABLE,   /* ; `length` numbers */
    AG_TAKE_ONE,     /* a vector; the position */
    AG_TAKE_SLICE,   /* a vector; the first position and the step */
    AG_TAKE_ANY,     /* a vector; `length` positions */
    AG_PUT_TOGETHER, /* parts; the first position and the step of each */
    AG_ADD_AT,       /* a vector and terms; the position of each term */
    AG_ADD_UP,       /* a vector */
    AG_RUN_SCAN,     /* see below. It gives the last state, */
    AG_SCAN_OUTPUTS, /* and this step, which comes next if there are any, the outputs of all steps
                      */
} ag_action;

/* The inputs of a recurrence's pass. A scan has those as operands that are not empty. Its words are
 * the number of its child, of steps, and of the elements of each input and of the outputs. The
 * child's result is the next state, and then the outputs. */
enum { AG_PASS_STATE, AG_PASS_CONSTANTS, AG_PASS_VARIABLES, AG_PASS_SHARED, AG_PASS_INPUTS };
enum { AG_SCAN_CHILD, AG_SCAN_STEPS, AG_SCAN_SIZES };

typedef struct {
    ag_action action : 8;
    ag_operation op : 24;
    int32_t length;   /* of the vector that it gives, or 0 for a scalar */
    int32_t operands; /* their number; they follow those of the step before */
    int32_t last_use; /* the register of the last step that reads it, or its own */
    int64_t first_word;
} ag_schedule_step;

/* A block, which never changes once made. */
typedef struct ag_schedule {
    uint64_t digest; /* of its trace */
    bool has_lanes;  /* it was made for a batch */
    int inputs;
    ag_register result;
    AG_GROWING(ag_schedule_step) step; /* one for each register, the inputs' too */
    AG_GROWING(ag_register) operand;
    AG_GROWING(int64_t) word;               /* integers, and the bits of numbers */
    AG_GROWING(struct ag_schedule *) child; /* references */
} ag_schedule;

/* The context owns it. NULL after an error. The trace must have a result. */
ag_schedule *ag_schedule_of(ag_ctx *ctx, const ag_trace *t, bool has_lanes);

/* Gives the vector of the results, which the context owns. The inputs are f64 vectors. */
ag_tensor *ag_replay_schedule(ag_ctx *ctx, const ag_schedule *s, ag_tensor *const *in);

#endif
