/* Implements files.h. */
#include "files.h"

#include "fuzz.h"

#include <string.h>

temporary_file open_temporary_file(void) {
    const char *folder = getenv("TMPDIR");
    temporary_file file;
    snprintf(file.path, sizeof file.path, "%s/ambigrad-XXXXXX", folder ? folder : "/tmp");
    int descriptor = mkstemp(file.path);
    REQUIRE(descriptor >= 0, "%s cannot be made", file.path);
    file.stream = fdopen(descriptor, "wb");
    return file;
}

void require_clear_refusal(const ag_ctx *ctx, const char *start) {
    const char *message = ag_message(ctx);
    ag_code code = ag_status(ctx);
    REQUIRE(code == AG_ERROR_EXTERNAL || code == AG_ERROR_SHAPE || code == AG_ERROR_LIMIT, "%d, %s",
            code, message);
    REQUIRE(strncmp(message, start, strlen(start)) == 0, "%s", message);
    for (const char *c = message; *c; c++) REQUIRE((unsigned char)*c >= ' ', "%s", message);
}

void require_same_bits(ag_tensor *x, ag_tensor *y) {
    static const size_t element_bytes[] = {1, 8, 4, 8, 8, 16};
    const uint8_t *first = ag_data(x), *second = ag_data(y);
    REQUIRE(first && second, "%s", ag_message(ag_context_of(x)));
    REQUIRE(ag_dtype_of(x) == ag_dtype_of(y) && ag_rank(x) == ag_rank(y), "the type");
    for (int d = 0; d < ag_rank(x); d++) REQUIRE(ag_size(x, d) == ag_size(y, d), "axis %d", d);
    size_t bytes = (size_t)ag_count(x) * element_bytes[ag_dtype_of(x)];
    REQUIRE(memcmp(first, second, bytes) == 0, "the elements");
    for (size_t k = 0; ag_dtype_of(x) == AG_BOOL && k < bytes; k++)
        REQUIRE(first[k] <= 1, "a bool is %d", first[k]);
}
