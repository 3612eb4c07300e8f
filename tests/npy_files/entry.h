#ifndef TESTS_NPY_FILES_ENTRY_H
#define TESTS_NPY_FILES_ENTRY_H

#include "support/fuzz.h"

/* How many inputs have given a tensor. */
extern long files_loaded;

#endif
