/* Reads a tensor from a file in NumPy's .npy format. */
#include "interop/npy_header.h"

#include <ambigrad/exchange.h>

#include <string.h>

#define LONGEST_HEADER (1 << 20)

static bool read_magic(const ag_file *in) {
    char magic[AG_NPY_MAGIC_BYTES] = {0};
    if (!ag_read_part(in, "start", magic, 1)) return false;
    size_t found = 1 + fread(magic + 1, 1, sizeof magic - 1, in->stream);
    if (memcmp(magic, AG_NPY_MAGIC, found) == 0) return true;
    return !ag_refuse_archive(in, magic) &&
           ag_refuse_file(in, "it is not a .npy file, which would start with \\x93NUMPY");
}

static bool read_header(const ag_file *in, ag_stored_array *header) {
    unsigned char version[2], size[4] = {0};
    ag_text why;
    if (!read_magic(in) || !ag_read_part(in, "version", version, 2)) return false;
    if (version[0] < 1 || version[0] > 3 || version[1])
        return ag_refuse_file(in, "its version is %d.%d, not 1.0, 2.0 or 3.0", version[0],
                              version[1]);
    if (!ag_read_part(in, "header length", size, version[0] == 1 ? 2 : 4)) return false;
    size_t length = 0;
    for (int k = 3; k >= 0; k--) length = length << 8 | size[k];
    if (length > LONGEST_HEADER) return ag_refuse_file(in, "its header is past the limit of 1 MiB");
    char *text = ag_scratch(in->ctx, length + 1);
    if (!text || !ag_read_part(in, "header", text, length)) return false;
    return ag_npy_parse(text, header, &why) || ag_refuse_file(in, "%s", why.text);
}

ag_tensor *ag_load_npy(ag_ctx *ctx, const char *path) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_file in = {ctx, "load_npy", path, NULL};
    if (!ag_usable(ctx) || !ag_open_file(&in)) return NULL;
    size_t height = ctx->height;
    ag_stored_array header = {0};
    ag_tensor *x = read_header(&in, &header) ? ag_read_stored_array(&in, &header) : NULL;
    fclose(in.stream);
    return ag_unwind_to(ctx, height, x);
}
