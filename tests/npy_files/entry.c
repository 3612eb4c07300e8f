/* Any file gives either a clear error, or a tensor that saves and loads again equal. */
#include "entry.h"

#include <ambigrad/ambigrad.h>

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

static void require_clear_error(const ag_ctx *ctx) {
    const char *message = ag_message(ctx);
    ag_code code = ag_status(ctx);
    REQUIRE(code == AG_ERROR_EXTERNAL || code == AG_ERROR_SHAPE || code == AG_ERROR_LIMIT, "%d, %s",
            code, message);
    REQUIRE(strncmp(message, "ag_load_npy: ", 13) == 0, "%s", message);
    for (const char *c = message; *c; c++) REQUIRE((unsigned char)*c >= ' ', "%s", message);
}

static void require_round_trip(ag_tensor *x, const char *path) {
    static const size_t element_bytes[] = {1, 8, 4, 8, 8, 16};
    ag_ctx *ctx = ag_context_of(x);
    ag_save_npy(path, x);
    ag_tensor *again = ag_load_npy(ctx, path);
    const uint8_t *first = ag_data(x), *second = ag_data(again);
    REQUIRE(!ag_status(ctx), "%s", ag_message(ctx));
    REQUIRE(ag_dtype_of(x) == ag_dtype_of(again) && ag_rank(x) == ag_rank(again), "the type");
    for (int d = 0; d < ag_rank(x); d++) REQUIRE(ag_size(x, d) == ag_size(again, d), "axis %d", d);
    size_t bytes = (size_t)ag_count(x) * element_bytes[ag_dtype_of(x)];
    REQUIRE(memcmp(first, second, bytes) == 0, "the elements");
    for (size_t k = 0; ag_dtype_of(x) == AG_BOOL && k < bytes; k++)
        REQUIRE(first[k] <= 1, "a bool is %d", first[k]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *folder = getenv("TMPDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/ambigrad-XXXXXX", folder ? folder : "/tmp");
    int descriptor = mkstemp(path);
    REQUIRE(descriptor >= 0, "%s cannot be made", path);
    write_file(fdopen(descriptor, "wb"), data, size);

    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *x = ag_load_npy(ctx, path);
    /* A byte widens to at most 8, and a header's length is believed up to 1 MiB. */
    size_t peak = ag_memory(ctx).peak_bytes;
    REQUIRE(peak < 10 * size + (2 << 20), "%zu bytes for a file of %zu", peak, size);
    if (x)
        require_round_trip(x, path);
    else
        require_clear_error(ctx);
    files_loaded += x != NULL;
    ag_ctx_free(ctx);
    unlink(path);
    return 0;
}
