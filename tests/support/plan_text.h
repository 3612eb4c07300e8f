/* A printed plan as a string. */
#ifndef AG_TESTS_SUPPORT_PLAN_TEXT_H
#define AG_TESTS_SUPPORT_PLAN_TEXT_H

#include <ambigrad/ambigrad.h>

/* The caller frees it. An error stays in the context, and leaves the text short. */
char *plan_text(ag_fn *compiled, ag_list in, ag_plan_format format);

/* How often the words stand in the plan's steps. */
int occurrences_in_plan(ag_fn *compiled, ag_list in, const char *words);

#endif
