/* Expecting exported functions to give what the library gives. */
#ifndef TESTS_EXPORT_SAME_H
#define TESTS_EXPORT_SAME_H

#include "support/exported.h"

/* Exports `f` now, and notes its eager results at `in`. The context must outlive expect_all_same.
 */
int expect_same_later(const char *what, ag_fn *f, ag_list in);

/* One more call of the function that was exported last. */
void expect_same_at(const char *what, ag_list in);

/* A call that must return this status, and NaN in all its real results. */
void expect_status_at(const char *what, ag_list in, int status);

/* The library that has those functions. */
const exported_library *exported_so_far(void);

/* Compiles the functions by each of these commands, which end with NULL, and makes the calls. */
void expect_all_same(const char *const *compilers);

/* One lane, and the vectors of the baseline. */
#define BY_ALL ((const char *[]){BY_TCC, BY_GCC, BY_CLANG, NULL})

#endif
