/* Any file gives either a clear error, or tensors that save and load again equal. */
#include "entry.h"

#include "support/files.h"

#include <string.h>
#include <unistd.h>

long files_loaded;

/* After a first byte of 1 come a line of header and the elements, which get the header's length
 * before them, since mutations rarely keep that right. After any other comes the whole file. */
static void write_file(FILE *file, const uint8_t *data, size_t size) {
    bool framed = size && *data++ == 1;
    size -= size > 0;
    const uint8_t *newline = memchr(data, '\n', size);
    size_t length = newline ? (size_t)(newline - data) + 1 : size;
    for (int k = 0; framed && k < 8; k++) fputc((int)((uint64_t)length >> 8 * k & 255), file);
    fwrite(data, 1, size, file);
    fclose(file);
}

static void require_round_trip(ag_ctx *ctx, ag_dict *dict, const char *path) {
    ag_save_safetensors(path, dict);
    ag_dict *again = ag_load_safetensors(ctx, path);
    ag_list first = ag_dict_list(dict), second = ag_dict_list(again);
    REQUIRE(!ag_status(ctx) && first.count == second.count, "%s", ag_message(ctx));
    for (int k = 0; k < first.count; k++) {
        REQUIRE(strcmp(ag_dict_name(dict, k), ag_dict_name(again, k)) == 0, "name %d", k);
        require_same_bits(first.at[k], second.at[k]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    temporary_file file = open_temporary_file();
    write_file(file.stream, data, size);
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_dict *dict = ag_load_safetensors(ctx, file.path);
    /* A byte widens to at most 8, and an entry of 50 bytes takes a few blocks. */
    size_t peak = ag_memory(ctx).peak_bytes;
    REQUIRE(peak < 30 * size + (1 << 16), "%zu bytes for a file of %zu", peak, size);
    if (dict)
        require_round_trip(ctx, dict, file.path);
    else
        require_clear_refusal(ctx, "ag_load_safetensors: ");
    files_loaded += dict != NULL;
    ag_ctx_free(ctx);
    unlink(file.path);
    return 0;
}
