#ifndef TESTS_FORMULA_TEXTS_ENTRY_H
#define TESTS_FORMULA_TEXTS_ENTRY_H

#include "support/fuzz.h"

extern long formulas_evaluated;

#endif
