/* Any file gives either a clear error, or a tensor that saves and loads again equal. */
#include "entry.h"

#include "support/files.h"

#include <string.h>
#include <unistd.h>

long files_loaded;

/* After a first byte of 1, 2 or 3 come a line of header and the elements, which get the prefix of
 * that version, since mutations rarely keep a length right. After any other comes the whole file.
 */
static void write_file(FILE *file, const uint8_t *data, size_t size) {
    int version = size ? *data++ : 0;
    size -= size > 0;
    if (version >= 1 && version <= 3) {
        const uint8_t *newline = memchr(data, '\n', size);
        size_t length = newline ? (size_t)(newline - data) + 1 : size;
        fprintf(file, "\x93NUMPY%c%c", version, 0);
        for (int k = 0; k < (version == 1 ? 2 : 4); k++) fputc((int)(length >> 8 * k & 255), file);
    }
    fwrite(data, 1, size, file);
    fclose(file);
}

static void require_round_trip(ag_ctx *ctx, ag_tensor *x, const char *path) {
    ag_save_npy(path, x);
    require_same_bits(x, ag_load_npy(ctx, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    temporary_file file = open_temporary_file();
    write_file(file.stream, data, size);
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *x = ag_load_npy(ctx, file.path);
    /* A byte widens to at most 8, and a header's length is believed up to 1 MiB. */
    size_t peak = ag_memory(ctx).peak_bytes;
    REQUIRE(peak < 10 * size + (2 << 20), "%zu bytes for a file of %zu", peak, size);
    if (x)
        require_round_trip(ctx, x, file.path);
    else
        require_clear_refusal(ctx, "ag_load_npy: ");
    files_loaded += x != NULL;
    ag_ctx_free(ctx);
    unlink(file.path);
    return 0;
}
