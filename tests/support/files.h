/* What the fuzzers of file readers share. */
#ifndef TESTS_FILES_H
#define TESTS_FILES_H

#include <ambigrad/ambigrad.h>

typedef struct {
    char path[4096];
    FILE *stream;
} temporary_file;

/* The caller closes and removes it. */
temporary_file open_temporary_file(void);

/* The context's error is about the file, begins so, and is one line of text. */
void require_clear_refusal(const ag_ctx *ctx, const char *start);

void require_same_bits(ag_tensor *x, ag_tensor *y);

#endif
