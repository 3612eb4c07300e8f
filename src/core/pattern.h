/* How an op states its sparsity pattern: for each element of its results, the set of variables by
 * which that element can have a derivative.
 *
 * A set is a number. Unions are never written out: each is a list of the sets that it joins, so a
 * sum over everything costs its terms once, however many elements then use it. */
#ifndef AG_CORE_PATTERN_H
#define AG_CORE_PATTERN_H

#include "core/lists.h"
#include "core/op.h"

typedef int64_t ag_set;

/* Two empty sets: of an element that is zero at every input, and of any other. */
enum { AG_ALWAYS_ZERO, AG_INDEPENDENT, AG_FIRST_VARIABLE };

struct ag_dependence {
    const ag_step *step; /* an input whose `level` is NULL is a constant, and may be read */
    ag_set *const *in;   /* row-major; an elementwise op's are broadcast to the result's shape */
    ag_set *const *out;  /* row-major, not all empty, and AG_ALWAYS_ZERO to begin with */
    /* If set, the op may state a pattern that holds only at some inputs, such as those on one side
     * of a branch. It then has to watch for the others: see ag_assumptions. */
    bool may_assume;
    ag_lists *unions;
    ag_set empty; /* what the open union is if it gets no variable */
};

/* Adds a set to the open union. */
static inline void ag_include(ag_dependence *trace, ag_set set) {
    ag_lists *unions = trace->unions;
    if (set < AG_FIRST_VARIABLE)
        trace->empty |= set;
    else if (unions->size == unions->start[unions->count] || unions->item[unions->size - 1] != set)
        ag_lists_add(unions, set);
}

/* Closes the open union, and begins another. */
static inline ag_set ag_united(ag_dependence *trace) {
    ag_lists *unions = trace->unions;
    ag_set empty = trace->empty;
    int64_t members = unions->size - unions->start[unions->count];
    trace->empty = AG_ALWAYS_ZERO;
    if (members <= 1) return members ? unions->item[--unions->size] : empty;
    return ag_lists_close(unions) ? unions->count - 1 : AG_INDEPENDENT;
}

/* Both need the open union to be empty. */
static inline ag_set ag_union_of(ag_dependence *trace, const ag_set *sets, int64_t count,
                                 int64_t step) {
    for (int64_t k = 0; k < count; k++) ag_include(trace, sets[k * step]);
    return ag_united(trace);
}

static inline ag_set ag_union(ag_dependence *trace, ag_set a, ag_set b) {
    if (a == b || ag_min64(a, b) < AG_FIRST_VARIABLE) return ag_max64(a, b);
    ag_lists_add(trace->unions, a);
    ag_lists_add(trace->unions, b);
    return ag_united(trace);
}

/* The set of a function of an element that need not keep zero at zero. */
static inline ag_set ag_not_zero(ag_set set) { return ag_max64(set, AG_INDEPENDENT); }

/* A block: what one op assumes. It holds a reference to the next. */
typedef struct ag_assumption {
    struct ag_assumption *next;
} ag_assumption;

/* Patterns that depend on values. While a sparse function is made, a first trace lets ops ask, by
 * adding an assumption. If any did, the function runs on values for them to learn, and is traced
 * again. Each later call runs it once more for them to check, with ops that a plan keeps. */
typedef struct ag_assumptions {
    enum { AG_ASKING, AG_LEARNING, AG_TRACING, AG_CHECKING } stage;
    ag_assumption *first;
    ag_assumption *seen; /* a reference: what the run on values has found, for the trace after it */
    const ag_level *recorder; /* the context's, when the stage began */
} ag_assumptions;

/* Begins a stage, and gives the assumptions to be put back after it. */
static inline ag_assumptions *ag_begin_stage(ag_ctx *ctx, ag_assumptions *assumptions) {
    ag_assumptions *enclosing = ctx->assumptions;
    assumptions->recorder = ctx->recorder;
    ctx->assumptions = assumptions;
    return enclosing;
}

/* Whether an op must now learn or check. A plan that some op records for itself outlives both. */
static inline bool ag_must_guard(const ag_ctx *ctx) {
    const ag_assumptions *a = ctx->assumptions;
    return a && (a->stage == AG_LEARNING || a->stage == AG_CHECKING) &&
           a->recorder == ctx->recorder;
}

/* Sets the error, and returns false. */
static inline bool ag_refuse_stale_pattern(ag_ctx *ctx, const char *op, const char *why) {
    return ag_error(ctx, AG_ERROR_STATE, op, AG_EMPTY,
                    "the sparsity pattern no longer holds, since %s; make the sparse function anew",
                    why);
}

#endif
