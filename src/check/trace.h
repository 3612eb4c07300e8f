/* The ops that one call of a function ran on its varied inputs, with all their operands. */
#ifndef AG_CHECK_TRACE_H
#define AG_CHECK_TRACE_H

#include "check/probe.h"
#include "core/arena.h"

/* One tensor of a trace. */
typedef struct ag_noted {
    ag_tensor *plain;
    ag_tensor *named;            /* as the function saw it, and perhaps named it */
    struct ag_noted_step *maker; /* NULL for an input or a constant */
    struct ag_noted *older;      /* lists them all */
    bool constant;               /* depends on no varied input, as far as ops tell */
    bool varies;                 /* carries a derivative */
    bool drifts;                 /* carries none, yet changes with the inputs */
    bool matters;                /* passes a derivative on to a result */
    ag_tensor *replayed;
    ag_tensor *found[AG_PASS_REVERSE + 1]; /* by the last replay of each pass; NULL is nothing */
} ag_noted;

typedef struct ag_noted_step {
    struct ag_noted_step *previous, *next;
    int64_t number;
    ag_step step; /* on plain operands */
    ag_noted **in, **out;
    ag_tensor **share; /* after a reverse replay: its own term of each operand's gradient */
    bool coarse;       /* as a subject is */
    bool rough;        /* by itself, it departs from its differences for a good reason */
} ag_noted_step;

typedef struct {
    ag_level level;
    ag_arena arena;
    const ag_probe *probe;
    ag_noted_step *first, *last;
    ag_noted *newest;
    ag_noted **inputs, **results; /* one for each of `wrt`, and of the results */
    bool iterates;                /* some op does */
    int64_t nudged; /* a replay changes what stop_gradient gives in the steps before this one */
    bool single;    /* some op rounds to single precision */
} ag_call_trace;

/* Traces `p` at the flat point `x`. The context owns the trace. Gives NULL, with no error but lack
 * of memory, if the function fails. */
ag_call_trace *ag_trace_call(const ag_probe *p, const double *x);

bool ag_stops_gradient(const ag_noted_step *t);

/* Runs the steps again, and sets what each tensor has `found`: its value at the flat point `seed`,
 * its tangent along it, or its gradient for those weights. False as ag_trace_call gives NULL. */
bool ag_replay(ag_call_trace *trace, ag_pass pass, const double *seed);

/* Whether operand `k` is a factorisation of the first, which a probe must then make anew. */
bool ag_is_remade(const ag_noted_step *t, int k);

/* A probe of one step, or of what it expands to, in those operands that carry a derivative. */
bool ag_probe_step(ag_probe *p, const ag_noted_step *t, bool expanded, int64_t *evaluations);

/* The tensors with their names, in an array that the context owns. */
ag_list ag_noted_list(ag_ctx *ctx, ag_noted *const *x, int count);

/* Whether two tensors, of any type, have the same bits. */
bool ag_identical(ag_tensor *a, ag_tensor *b);

#endif
