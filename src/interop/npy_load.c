/* Reads a tensor from a file in NumPy's .npy format. */
#include "interop/npy_header.h"

#include <ambigrad/exchange.h>

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define LONGEST_HEADER (1 << 20)

typedef struct {
    ag_ctx *ctx;
    const char *path;
    FILE *stream;
} source;

/* The reason comes first, so that a long path cannot crowd it out. */
static void *refuse(const source *in, const char *why) {
    return ag_error(in->ctx, AG_ERROR_EXTERNAL, "load_npy", AG_EMPTY, "%s: \"%s\"", why, in->path);
}

static void *refuse_short(const source *in, const char *part, size_t found, size_t bytes) {
    ag_text why;
    snprintf(why.text, sizeof why.text, "the file is cut off: its %s has %zu of %zu bytes", part,
             found, bytes);
    return refuse(in, ferror(in->stream) ? ag_errno_text(errno).text : why.text);
}

static bool read_part(const source *in, const char *part, void *to, size_t bytes) {
    size_t found = fread(to, 1, bytes, in->stream);
    return found == bytes || refuse_short(in, part, found, bytes);
}

static bool read_magic(const source *in) {
    char magic[AG_NPY_MAGIC_BYTES] = {0};
    size_t found = fread(magic, 1, sizeof magic, in->stream);
    if (ferror(in->stream)) return refuse(in, ag_errno_text(errno).text);
    if (found == 0) return refuse(in, "the file is empty");
    if (memcmp(magic, AG_NPY_MAGIC, found) == 0) return true;
    if (memcmp(magic, "PK", 2) == 0)
        return refuse(in, "it is a zip archive (.npz); unzip it for its .npy files");
    if (memcmp(magic, "\x1f\x8b", 2) == 0) return refuse(in, "it is compressed by gzip");
    return refuse(in, "it is not a .npy file, which would start with \\x93NUMPY");
}

static bool read_header(const source *in, ag_npy_header *header) {
    unsigned char version[2], size[4] = {0};
    ag_text why;
    if (!read_magic(in) || !read_part(in, "version", version, 2)) return false;
    if (version[0] < 1 || version[0] > 3 || version[1]) {
        snprintf(why.text, sizeof why.text, "its version is %d.%d, not 1.0, 2.0 or 3.0", version[0],
                 version[1]);
        return refuse(in, why.text);
    }
    if (!read_part(in, "header length", size, version[0] == 1 ? 2 : 4)) return false;
    size_t length = 0;
    for (int k = 3; k >= 0; k--) length = length << 8 | size[k];
    if (length > LONGEST_HEADER) return refuse(in, "its header is past the limit of 1 MiB");
    char *text = ag_scratch(in->ctx, length + 1);
    if (!text || !read_part(in, "header", text, length)) return false;
    return ag_npy_parse(text, header, &why) || refuse(in, why.text);
}

static void swap_bytes(char *data, size_t bytes, size_t width) {
    for (char *number = data; number < data + bytes; number += width)
        for (char *a = number, *b = number + width - 1; a < b; a++, b--) {
            char first = *a;
            *a = *b, *b = first;
        }
}

static float from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

typedef union {
    uint8_t u1;
    uint16_t u2;
    uint32_t u4;
} narrow;

static int64_t from_integer(narrow value, const ag_npy_header *header) {
    int64_t wide = header->bytes == 1 ? value.u1 : header->bytes == 2 ? value.u2 : value.u4;
    int64_t range = (int64_t)1 << 8 * header->bytes;
    return header->kind == 'i' && wide >= range / 2 ? wide - range : wide;
}

/* The file's elements lie at the start of the tensor's memory, so they are widened from the end. */
static void widen(const ag_npy_header *header, ag_tensor *x) {
    for (int64_t k = x->count - 1; k >= 0; k--) {
        narrow value = {.u4 = 0};
        memcpy(&value, x->data + k * header->bytes, (size_t)header->bytes);
        if (x->dtype == AG_BOOL)
            ((bool *)x->data)[k] = value.u1 != 0;
        else if (x->dtype == AG_F32)
            ((float *)x->data)[k] = from_half(value.u2);
        else
            ((int64_t *)x->data)[k] = from_integer(value, header);
    }
}

static ag_tensor *read_elements(const source *in, const ag_npy_header *header) {
    ag_type type = {header->dtype, header->rank, header->shape};
    if (!ag_check_type(in->ctx, "load_npy", AG_EMPTY, type)) return NULL;
    size_t bytes = (size_t)(ag_elements(type) * header->bytes);
    /* A damaged shape must not cost its memory first. */
    struct stat file;
    if (fstat(fileno(in->stream), &file) == 0 && S_ISREG(file.st_mode)) {
        size_t left = (size_t)(file.st_size - ftello(in->stream));
        if (left < bytes) return refuse_short(in, "data", left, bytes);
    }
    ag_tensor *x = ag_tensor_new(in->ctx, type);
    if (!x || !read_part(in, "data", x->data, bytes)) return NULL;

    if (header->swapped) swap_bytes(x->data, bytes, (size_t)header->bytes >> (header->kind == 'c'));
    if (x->dtype == AG_BOOL || header->bytes < ag_dtype_size(x->dtype)) widen(header, x);
    for (int64_t k = 0; header->kind == 'u' && k < x->count; k++)
        if (((int64_t *)x->data)[k] < 0)
            return refuse(in, "it holds an unsigned integer that is too large for i64");
    if (!header->column_major) return x;
    int64_t stride[AG_MAX_RANK];
    for (int d = 0; d < type.rank; d++) stride[d] = ag_product(type.shape, d);
    return ag_tensor_on(in->ctx, type, stride, x->data, x);
}

ag_tensor *ag_load_npy(ag_ctx *ctx, const char *path) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    if (!path) return ag_error(ctx, AG_ERROR_ARGUMENT, "load_npy", AG_EMPTY, "the path is NULL");
    source in = {ctx, path, fopen(path, "rbe")};
    if (!in.stream) return refuse(&in, ag_errno_text(errno).text);
    size_t height = ctx->height;
    ag_npy_header header = {0};
    ag_tensor *x = read_header(&in, &header) ? read_elements(&in, &header) : NULL;
    fclose(in.stream);
    return ag_unwind_to(ctx, height, x);
}
