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

static int save(const char *path, const ag_file_part *part, int parts) {
    struct stat old;
    char resolved[PATH_MAX], temporary[PATH_MAX];
    bool exists = stat(path, &old) == 0;
    /* A pipe or a device is written, and a link is followed: neither may be replaced. */
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(fopen(path, "wbe"), part, parts, false);
    if (exists && (access(path, W_OK) || !(path = realpath(path, resolved)))) return errno;

    FILE *stream = open_beside(path, temporary);
    if (!stream) return errno;
    if (exists) fchmod(fileno(stream), old.st_mode & 0777);
    int failure = write_and_close(stream, part, parts, true);
    if (!failure && rename(temporary, path)) failure = errno;
    if (failure) unlink(temporary);
    return failure;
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
