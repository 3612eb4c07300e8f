#ifndef TESTS_SAFETENSORS_FILES_ENTRY_H
#define TESTS_SAFETENSORS_FILES_ENTRY_H

#include "support/fuzz.h"

/* How many inputs have given a dictionary. */
extern long files_loaded;

#endif
