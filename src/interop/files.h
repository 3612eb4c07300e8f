/* Writing a file whole or not at all, and saying what is wrong with one that is read. */
#ifndef AG_INTEROP_FILES_H
#define AG_INTEROP_FILES_H

#include "core/error.h"

#include <stdio.h>

typedef struct {
    const void *data;
    size_t bytes;
} ag_file_part;

/* Replaces the file at `path` in one step by these parts, or fails in the name of `op`. */
bool ag_save_file(ag_ctx *ctx, const char *op, const char *path, const ag_file_part *part,
                  int parts);

/* The same for two files that belong together: it replaces both or neither. */
bool ag_save_both_files(ag_ctx *ctx, const char *op, const char *const path[2],
                        const ag_file_part contents[2]);

typedef struct {
    ag_ctx *ctx;
    const char *op, *path;
    FILE *stream; /* the caller closes it */
} ag_file;

/* Sets the stream, or fails. */
bool ag_open_file(ag_file *in);

/* Fails with a reason and the path. Returns NULL. */
__attribute__((format(printf, 2, 3))) void *ag_refuse_file(const ag_file *in, const char *format,
                                                           ...);

/* Both fail unless so many bytes follow; `part` says what they are. The second reads none, and
 * cannot tell of a pipe. */
bool ag_read_part(const ag_file *in, const char *part, void *to, size_t bytes);
bool ag_expect_part(const ag_file *in, const char *part, size_t bytes);

/* Fails, and returns true, if a file with these first two bytes is an archive. */
bool ag_refuse_archive(const ag_file *in, const void *start);

#endif
