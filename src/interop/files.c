/* Implements files.h. The helpers that write return 0 or an errno. */
#include "interop/files.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_and_close(FILE *stream, const ag_file_part *part, int parts, bool to_disk) {
    if (!stream) return errno;
    bool written = true;
    for (int k = 0; written && k < parts; k++)
        written = !part[k].bytes || fwrite(part[k].data, part[k].bytes, 1, stream) == 1;
    written = written && fflush(stream) == 0 && (!to_disk || fsync(fileno(stream)) == 0);
    int failure = written ? 0 : errno;
    return fclose(stream) && written ? errno : failure;
}

/* A new file in the folder of `path`. Unlike mkstemp, this gives it the usual permissions. */
static FILE *open_beside(const char *path, char name[PATH_MAX]) {
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) + 1 : 0;
    for (int attempt = 0;; attempt++) {
        errno = ENAMETOOLONG;
        if (snprintf(name, PATH_MAX, "%.*s.ambigrad-%d-%d", folder, path, getpid(), attempt) >=
            PATH_MAX)
            return NULL;
        FILE *stream = fopen(name, "wbxe");
        if (stream || errno != EEXIST) return stream;
    }
}

/* A file that has been written beside its place. */
typedef struct {
    const char *target; /* the file to replace, which may be `resolved` */
    bool exists;
    char resolved[PATH_MAX], temporary[PATH_MAX];
} staged_file;

/* A link is followed, and not replaced. */
static int stage(const char *path, const ag_file_part *part, int parts, staged_file *file) {
    struct stat old;
    file->target = path;
    file->exists = stat(path, &old) == 0;
    if (file->exists && !S_ISREG(old.st_mode)) return S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
    if (file->exists && (access(path, W_OK) || !realpath(path, file->resolved))) return errno;
    if (file->exists) file->target = file->resolved;
    FILE *stream = open_beside(file->target, file->temporary);
    if (!stream) return errno;
    if (file->exists) fchmod(fileno(stream), old.st_mode & 0777);
    int failure = write_and_close(stream, part, parts, true);
    if (failure) unlink(file->temporary);
    return failure;
}

static int commit(const staged_file *file) {
    int failure = rename(file->temporary, file->target) ? errno : 0;
    if (failure) unlink(file->temporary);
    return failure;
}

/* A pipe or a device is written as it is. */
static int save(const char *path, const ag_file_part *part, int parts) {
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return write_and_close(fopen(path, "wbe"), part, parts, false);
    staged_file file = {0};
    int failure = stage(path, part, parts, &file);
    return failure ? failure : commit(&file);
}

/* Gives a file another name, from which it can come back. */
static int move_aside(const char *path, char aside[PATH_MAX]) {
    FILE *reserved = open_beside(path, aside);
    if (!reserved) return errno;
    fclose(reserved);
    int failure = rename(path, aside) ? errno : 0;
    if (failure) unlink(aside);
    return failure;
}

/* Sets `*culprit` to the file at which it fails. */
static int save_both(const char *const path[2], const ag_file_part contents[2], int *culprit) {
    staged_file first = {0}, second = {0};
    char aside[PATH_MAX];
    int failure = stage(path[0], &contents[0], 1, &first);
    if (failure) return failure;
    if ((failure = stage(path[1], &contents[1], 1, &second))) {
        *culprit = 1;
        return unlink(first.temporary), failure;
    }
    if (first.exists && (failure = move_aside(first.target, aside)))
        return unlink(first.temporary), unlink(second.temporary), failure;
    if ((failure = commit(&first))) {
        unlink(second.temporary);
    } else if ((failure = commit(&second))) {
        *culprit = 1;
        unlink(first.target);
    }
    if (first.exists && failure) rename(aside, first.target);
    if (first.exists && !failure) unlink(aside);
    return failure;
}

bool ag_save_both_files(ag_ctx *ctx, const char *op, const char *const path[2],
                        const ag_file_part contents[2]) {
    int culprit = 0, failure = save_both(path, contents, &culprit);
    return !failure || ag_refuse_file(&(ag_file){ctx, op, path[culprit], NULL}, "%s",
                                      ag_errno_text(failure).text);
}

bool ag_save_file(ag_ctx *ctx, const char *op, const char *path, const ag_file_part *part,
                  int parts) {
    if (!path) return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the path is NULL");
    int failure = save(path, part, parts);
    return !failure ||
           ag_refuse_file(&(ag_file){ctx, op, path, NULL}, "%s", ag_errno_text(failure).text);
}

bool ag_open_file(ag_file *in) {
    if (!in->path)
        return ag_error(in->ctx, AG_ERROR_ARGUMENT, in->op, AG_EMPTY, "the path is NULL");
    in->stream = fopen(in->path, "rbe");
    return in->stream || ag_refuse_file(in, "%s", ag_errno_text(errno).text);
}

/* The reason comes first, so that a long path cannot crowd it out. */
void *ag_refuse_file(const ag_file *in, const char *format, ...) {
    ag_text why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    /* It may quote the file, which must not steer a terminal. */
    for (char *c = why.text; *c; c++)
        if ((unsigned char)*c < ' ') *c = '?';
    return ag_error(in->ctx, AG_ERROR_EXTERNAL, in->op, AG_EMPTY, "%s: \"%s\"", why.text, in->path);
}

static bool refuse_short(const ag_file *in, const char *part, size_t found, size_t bytes) {
    if (ferror(in->stream)) return ag_refuse_file(in, "%s", ag_errno_text(errno).text);
    if (ftello(in->stream) == 0) return ag_refuse_file(in, "the file is empty");
    return ag_refuse_file(in, "the file is cut off: its %s has %zu of %zu bytes", part, found,
                          bytes);
}

bool ag_read_part(const ag_file *in, const char *part, void *to, size_t bytes) {
    size_t found = fread(to, 1, bytes, in->stream);
    return found == bytes || refuse_short(in, part, found, bytes);
}

bool ag_expect_part(const ag_file *in, const char *part, size_t bytes) {
    struct stat file;
    if (fstat(fileno(in->stream), &file) || !S_ISREG(file.st_mode)) return true;
    size_t left = (size_t)(file.st_size - ftello(in->stream));
    return left >= bytes || refuse_short(in, part, left, bytes);
}

bool ag_refuse_archive(const ag_file *in, const void *start) {
    if (memcmp(start, "PK", 2) == 0)
        ag_refuse_file(in, "it is a zip archive, such as an .npz or a .pt file");
    if (memcmp(start, "\x1f\x8b", 2) == 0) ag_refuse_file(in, "it is compressed by gzip");
    return in->ctx->status;
}
