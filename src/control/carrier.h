/* A carrier is a function that every level sees as one op, with the function as its payload. So it
 * brings its own forward, reverse and batching rules, as the hooks of that op:
 *
 *     static const ag_carrier_kind kind = AG_CARRIER_KIND("name", .expand = ag_carried_value,
 *         .push = ..., .pull = ..., .reads = ag_reads_all, .batch = ag_carried_batch);
 *
 * Its steps do not know the types of their results. A recording holds what `expand` makes.
 * For C code on raw memory, which a recording must hold as a call, see lanes.h. */
#ifndef AG_CONTROL_CARRIER_H
#define AG_CONTROL_CARRIER_H

#include "core/function.h"
#include "ops/rules.h"

typedef struct {
    ag_fn_kind fn;
    ag_op op;
} ag_carrier_kind;

#define AG_CARRIER_KIND(title, ...)                                                                \
    {                                                                                              \
        {.name = title, .invoke = ag_carrier_invoke, .clear = ag_carrier_clear}, {                 \
            .name = title, .label = ag_carried_label, .calls_back = true, __VA_ARGS__              \
        }                                                                                          \
    }

/* The start of each kind's struct, which ag_fn_new or ag_transform_new makes with `&kind.fn`. */
typedef struct {
    ag_fn fn;
    char *name;     /* the user's, as a block; may be NULL */
    ag_fn *held[3]; /* references, for the kind to use */
} ag_carrier;

/* Gives a new carrier a copy of `name`. Returns it, or NULL if there is an error. */
ag_fn *ag_carrier_named(ag_carrier *self, const char *name);

void ag_carrier_invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out);
void ag_carrier_clear(ag_ctx *ctx, ag_fn *f);
const char *ag_carried_label(const ag_step *step);

/* An `expand` hook: runs the carrier's inner function. */
void ag_carried_value(const ag_step *step, ag_tensor **out);

/* A `batch` hook for any carrier whose other hooks are written in ops: it runs them under vmap. */
void ag_carried_batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);

/* Fails if a level above those of `in` tracks one of `out`, which the step's rules would miss. */
bool ag_check_closed(const ag_step *step, ag_list in, ag_list out);

/* ag_invoke and ag_check_closed. `role`, such as "the JVP rule" or NULL, is added to an error. */
bool ag_invoke_closed(const ag_step *step, const char *role, ag_fn *f, ag_list in, ag_tensor **out);

/* `x`, or zeros if it is NULL. */
static inline ag_tensor *ag_or_zeros(ag_ctx *ctx, ag_tensor *x, ag_type type) {
    return x ? x : ag_constant(ctx, type, 0);
}

#endif
