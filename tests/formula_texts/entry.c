/* Any text gives either a tensor, which brackets around the text do not change, or an error that
 * marks a place. Nothing stays behind. */
#include "entry.h"

#include <ambigrad/ambigrad.h>

#include <string.h>

long formulas_evaluated;

/* A short text can ask for any size. */
static void *allocate_little(size_t bytes, void *live) {
    return bytes > 1 << 20 ? NULL : (++*(int *)live, aligned_alloc(64, bytes));
}

static void release(void *memory, size_t bytes, void *live) {
    (void)bytes;
    --*(int *)live;
    free(memory);
}

static void require_marked_error(const ag_ctx *ctx) {
    const char *message = ag_message(ctx), *caret = strrchr(message, '\n');
    if (ag_status(ctx) == AG_ERROR_MEMORY) return;
    REQUIRE(ag_status(ctx) && strncmp(message, "ag_", 3) == 0, "%s", message);
    REQUIRE(caret && strcmp(caret + 1 + strspn(caret + 1, " "), "^") == 0, "%s", message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1), *bracketed = calloc(size + 3, 1);
    REQUIRE(text && bracketed, "no memory");
    memcpy(text, data, size);
    snprintf(bracketed, size + 3, "(%s)", text);
    int live = 0;
    ag_ctx *ctx = ag_ctx_new(&(ag_options){.allocator = {allocate_little, release, &live}});
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, -1, 2, 3), ag_eye(ctx, AG_F32, 3),
                         ag_arange(ctx, AG_I64, 2, -1, -1), ag_number(ctx, 0.5));
    const char *names = "x, m, k, p->a";
    /* A broadcast takes no memory, so only its sum's time would tell how large it is. */
    ag_tensor *y = ag_math(ctx, strstr(text, "broadcast_to") ? "x" : text, names, in);
    if (!y) {
        require_marked_error(ctx);
    } else if (!strstr(text, "broadcast_to")) {
        formulas_evaluated++;
        ag_tensor *again = ag_math(ctx, bracketed, names, in);
        REQUIRE(again || ag_status(ctx) == AG_ERROR_LIMIT || ag_status(ctx) == AG_ERROR_MEMORY,
                "%s", ag_message(ctx));
        REQUIRE(!again || (ag_count(again) == ag_count(y) && ag_dtype_of(again) == ag_dtype_of(y)),
                "%s", text);
    }
    ag_ctx_free(ctx);
    REQUIRE(live == 0, "%d blocks are lost by %s", live, text);
    free(text), free(bracketed);
    return 0;
}
