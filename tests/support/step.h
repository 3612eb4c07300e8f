/* One op with its operands and attributes, as tests/cases/README.md describes it. */
#ifndef TESTS_STEP_H
#define TESTS_STEP_H

#include "compare.h"

#include <json-c/json.h>

enum { MAX_OPERANDS = 16, MAX_RESULTS = 3, NUMBER_OPERAND = -1, MAX_LIST = 2 * AG_MAX_RANK };

typedef struct {
    int64_t at[MAX_LIST];
    int count; /* -1 if absent */
} int_list;

/* clang-format off */
#define INTEGER_ATTRIBUTES(X)                                                                      \
    X(axis) X(axis0) X(axis1) X(start) X(stop) X(step) X(length) X(before) X(after) X(k) X(ddof)   \
    X(groups) X(keepdims) X(lower) X(descending) X(right) X(n) X(causal) X(scanned) X(segment)
#define REAL_ATTRIBUTES(X) X(alpha) X(beta) X(scale) X(shift) X(eps) X(value)
#define LIST_ATTRIBUTES(X) X(axes) X(shape) X(kernel) X(stride) X(padding) X(dilation)
/* clang-format on */

typedef struct {
    const struct op_entry *entry;
    const char *op;
    int operand_count;
    int operands[MAX_OPERANDS]; /* a register, or NUMBER_OPERAND */
    double numbers[MAX_OPERANDS];
    char attribute_text[160];
    ag_dtype dtype;
    char spec[96];
    bool has_ignore;
    int64_t ignore;
    struct program *body; /* of a loop or a branch; see steps_flow.c */
    int bodies;
#define FIELD(name) int64_t name;
    INTEGER_ATTRIBUTES(FIELD)
#undef FIELD
#define FIELD(name) double name;
    REAL_ATTRIBUTES(FIELD)
#undef FIELD
#define FIELD(name) int_list name;
    LIST_ATTRIBUTES(FIELD)
#undef FIELD
} program_step;

/* Readers of JSON values. A real may be "inf", "-inf" or "nan". False on anything else. */
bool read_real(json_object *json, double *real);
bool read_int_list(json_object *json, int_list *list);
bool read_dtype(json_object *json, ag_dtype *dtype);

/* Each reads a step, and gives what is wrong with it, or an empty phrase. */
phrase step_read(program_step *step, json_object *json);
phrase step_parse(program_step *step, const char *json);

/* The number of registers that the step appends. */
int step_results(const program_step *step);
/* Runs the step on `registers`, and sets its results; NULL on failure. */
void step_run(const program_step *step, ag_ctx *ctx, ag_tensor *const *registers,
              ag_tensor **results);

#endif
