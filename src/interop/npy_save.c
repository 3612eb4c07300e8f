/* Saving .npy files. The helpers return 0 or an errno. */
#include "core/level.h"
#include "interop/npy_header.h"

#include <ambigrad/exchange.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_and_close(FILE *stream, ag_type type, const void *data, bool to_disk) {
    if (!stream) return errno;
    char header[AG_NPY_WRITTEN_BYTES];
    size_t length = ag_npy_format(type, header);
    size_t bytes = (size_t)ag_bytes_of(type);
    bool written = fwrite(header, 1, length, stream) == length &&
                   fwrite(data, 1, bytes, stream) == bytes && fflush(stream) == 0 &&
                   (!to_disk || fsync(fileno(stream)) == 0);
    int failure = written ? 0 : errno;
    return fclose(stream) && written ? errno : failure;
}

/* A new file in the folder of `path`. Unlike mkstemp, this gives it the usual permissions. */
static FILE *open_beside(const char *path, char name[PATH_MAX]) {
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) + 1 : 0;
    for (int attempt = 0;; attempt++) {
        errno = ENAMETOOLONG;
        if (snprintf(name, PATH_MAX, "%.*s.npy-%d-%d", folder, path, getpid(), attempt) >= PATH_MAX)
            return NULL;
        FILE *stream = fopen(name, "wbxe");
        if (stream || errno != EEXIST) return stream;
    }
}

static int save(const char *path, ag_type type, const void *data) {
    struct stat old;
    char resolved[PATH_MAX], temporary[PATH_MAX];
    bool exists = stat(path, &old) == 0;
    /* A pipe or a device is written, and a link is followed: neither may be replaced. */
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(fopen(path, "wbe"), type, data, false);
    if (exists && (access(path, W_OK) || !(path = realpath(path, resolved)))) return errno;

    FILE *stream = open_beside(path, temporary);
    if (!stream) return errno;
    if (exists) fchmod(fileno(stream), old.st_mode & 0777);
    int failure = write_and_close(stream, type, data, true);
    if (!failure && rename(temporary, path)) failure = errno;
    if (failure) unlink(temporary);
    return failure;
}

ag_code ag_save_npy(const char *path, ag_tensor *x) {
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    if (!ag_plain_value("save_npy", x)) return ag_failure(AG_LIST(x));
    ag_ctx *ctx = x->ctx;
    size_t height = ctx->height;
    if (!path) ag_error(ctx, AG_ERROR_ARGUMENT, "save_npy", AG_LIST(x), "the path is NULL");
    const void *data = ag_data(x);
    int failure = path && data ? save(path, x->type, data) : 0;
    if (failure)
        ag_error(ctx, AG_ERROR_EXTERNAL, "save_npy", AG_EMPTY, "%s: \"%s\"",
                 ag_errno_text(failure).text, path);
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status;
}
