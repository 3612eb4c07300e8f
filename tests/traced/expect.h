/* What the tests of traced code share. */
#ifndef TESTS_TRACED_EXPECT_H
#define TESTS_TRACED_EXPECT_H

#include "support/fixture.h"
#include "support/nestings.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <ambigrad/scalar.h>
#include <stdlib.h>

/* A body as a traced function, and on the scalar tape, which shares no code with that. */
#define TRACED(name, inputs, results, user)                                                        \
    ag_traced_function(ctx, AG_TRACED(name), inputs, AG_SHAPE(results), user)
#define TAPED(name, inputs, results, user)                                                         \
    ag_scalar_function(ctx, AG_BODIES(name), inputs, AG_SHAPE(results), user)

static inline ag_tensor *random_vector(uint64_t seed, int64_t count) {
    return random_tensor(&(rng){seed}, ctx, AG_F64, AG_SHAPE(count), -1, 1);
}

/* How often the plan of `f` has these words. */
static inline int count_in_plan(ag_fn *f, ag_list in, const char *words) {
    char *text = plan_text(ag_compile(f), in, AG_PLAN_TEXT);
    int count = 0;
    for (const char *at = text; at && (at = strstr(at, words)); at++) count++;
    free(text);
    return count;
}

#endif
