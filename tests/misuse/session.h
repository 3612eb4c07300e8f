/* A sequence of public calls, many of them wrong, whose every choice is read from bytes. */
#ifndef TESTS_MISUSE_SESSION_H
#define TESTS_MISUSE_SESSION_H

#include "support/fuzz.h"

#include <ambigrad/scalar.h>

enum { ROOM = 24 };

/* What is alive, each with the time at which it was made. */
typedef struct {
    void *item[ROOM];
    int born[ROOM], count;
} shelf;

enum { TENSORS, FUNCTIONS, TAPES, DUALS, SCALAR_TAPES, DICTIONARIES, SHELVES };

typedef struct {
    const uint8_t *next, *end;
    ag_ctx *ctx;
    ag_tensor *stranger; /* of another context */
    shelf shelves[SHELVES];
    ag_mark marks[ROOM];
    int mark_born[ROOM], mark_count, now;
    int depth;         /* of running bodies */
    int foreign_depth; /* of those that run in the stranger's context */
    int64_t ints[4][AG_MAX_RANK + 2];
    int lists;
    ag_taped scalars[4];
    long blocks, arrays; /* that are not yet released */
    long fail_in;        /* allocations, until one fails; 0 if none is to */
    FILE *sink;
} session;

/* Over all sessions so far. */
extern long acts_done, acts_failed;

/* Choices. Once the bytes are used up they give `low`, and false. */
int between(session *s, int low, int high);
bool chance(session *s, double probability);
#define ONE_OF(s, array) ((array)[between(s, 0, sizeof(array) / sizeof((array)[0]) - 1)])

/* Arguments, of which a few are out of range, NULL or of another context. */
int64_t integer(session *s);
double real(session *s);
int axis(session *s);
ag_dtype dtype(session *s);
ag_ints ints(session *s, int low, int high);
ag_ints shape(session *s);
void *pick(session *s, int which);
ag_tensor *tensor(session *s);

/* Each returns its item. A tensor is kept only if it is small and of the session's context. */
void *put(session *s, int which, void *item);
ag_tensor *keep(session *s, ag_tensor *x);
void forget_since(session *s, int born);

/* Whether either context holds an error. */
bool has_failed(const session *s);
void require_same(session *s, ag_tensor *got, ag_tensor *expected, const char *what);

/* One call or a few, after which no context holds an error. */
void act(session *s);

/* The kinds of act. */
void make_tensor(session *s);
void read_tensor(session *s);
void apply_op(session *s);
void write_over_input(session *s);
void use_modes(session *s);
void write_into_saved(session *s);
void use_scalar_tape(session *s);
void use_dictionary(session *s);
void make_function(session *s);
void call_function(session *s);
void call_over_inputs(session *s);

/* A random op of `x` and whatever else is alive; `x` itself if the result would be large. */
ag_tensor *any_op(session *s, ag_tensor *x);
/* A new function, or one that is alive. */
ag_fn *any_function(session *s);

#endif
