/* Compiling and calling exported C. Many functions go into one library, since starting a compiler
 * takes longer than it does on a small function. */
#ifndef TESTS_EXPORTED_H
#define TESTS_EXPORTED_H

#include "compare.h"

#include <stdio.h>

/* Compilers with the options under which exported code must not warn. */
#define STRICTLY " -std=c99 -Wall -Wextra -pedantic -Werror"
#define BY_TCC "tcc -Wall -Werror"
#define BY_GCC "gcc" STRICTLY
#define BY_CLANG "clang -fsanitize=undefined -fsanitize-trap=undefined" STRICTLY

typedef struct {
    phrase folder; /* a new one, which has function k as fK.c and fK.h */
    int count;
    void *library;
} exported_library;

/* `array` has the inputs and then the results. */
typedef struct {
    int (*call)(void *const *array, void *work);
    size_t work_bytes;
} exported_function;

exported_library exported_begin(void);
/* Removes the folder, unless AG_KEEP_EXPORTS is set. */
void exported_end(exported_library *l);

/* Exports `f`, and gives its number; or -1, with the error in its context. */
int exported_add(exported_library *l, ag_fn *f, ag_list like, ag_export_options options);

/* Compiles all functions by this command, to all.so, and loads that. False if either fails. */
bool exported_build(exported_library *l, const char *compiler);

exported_function exported_find(const exported_library *l, int number);

/* Calls a function, on work arrays that start as NaN, and returns its status. The tensors of `out`
 * are row-major and are overwritten. */
int exported_call(const exported_library *l, int number, ag_list in, ag_list out);

/* The text of a file of the folder, which the caller frees; NULL if there is none. */
char *exported_text(const exported_library *l, const char *file);

#endif
