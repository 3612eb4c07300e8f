/* train_gpt TEXT CHECKPOINT [LAST_STEP]: a small transformer learns to predict the next byte of a
 * text, and then goes on writing it. If the checkpoint exists, training resumes from there. */
#include "support/adamw.h"
#include "support/verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LAYERS = 2, WIDTH = 64, HEADS = 4, CONTEXT = 64, BYTES = 256, BATCH = 16, STEPS = 2000 };
enum { LONGEST_TEXT = 1 << 24, SAMPLE = 300 };

static void add_matrix(ag_dict *model, ag_tensor *seed, int layer, const char *name,
                       ag_ints shape) {
    ag_tensor *own_seed = ag_split_seed(seed, ag_dict_list(model).count);
    ag_put(model, ag_normal(own_seed, AG_F32, shape, 0, 0.05), "%d.%s", layer, name);
}

static ag_dict *new_model(ag_ctx *ctx) {
    ag_dict *model = ag_dict_new(ctx);
    ag_tensor *seed = ag_integer(ctx, -1);
    add_matrix(model, seed, 0, "bytes", AG_SHAPE(BYTES, WIDTH));
    add_matrix(model, seed, 0, "places", AG_SHAPE(CONTEXT, WIDTH));
    for (int layer = 1; layer <= LAYERS; layer++) {
        add_matrix(model, seed, layer, "query", AG_SHAPE(WIDTH, WIDTH));
        add_matrix(model, seed, layer, "key", AG_SHAPE(WIDTH, WIDTH));
        add_matrix(model, seed, layer, "value", AG_SHAPE(WIDTH, WIDTH));
        add_matrix(model, seed, layer, "mix", AG_SHAPE(WIDTH, WIDTH));
        add_matrix(model, seed, layer, "widen", AG_SHAPE(WIDTH, 4L * WIDTH));
        add_matrix(model, seed, layer, "narrow", AG_SHAPE(4L * WIDTH, WIDTH));
    }
    add_matrix(model, seed, LAYERS, "predict", AG_SHAPE(WIDTH, BYTES));
    return model;
}

static ag_tensor *dense(ag_dict *model, int layer, const char *name, ag_tensor *x) {
    return ag_matmul(x, ag_get(model, "%d.%s", layer, name));
}

/* From [n, CONTEXT, WIDTH] to [n, HEADS, CONTEXT, WIDTH / HEADS]. */
static ag_tensor *heads(ag_tensor *x) {
    return ag_transpose(ag_reshape(x, AG_SHAPE(-1, CONTEXT, HEADS, WIDTH / HEADS)), 1, 2);
}

/* For n runs of CONTEXT bytes in one vector, the scores [n CONTEXT, BYTES] of each next byte. */
static ag_tensor *logits(ag_dict *model, ag_tensor *bytes) {
    ag_tensor *h = ag_index_select(ag_get(model, "0.bytes"), bytes, 0);
    h = ag_add(ag_reshape(h, AG_SHAPE(-1, CONTEXT, WIDTH)), ag_get(model, "0.places"));
    for (int layer = 1; layer <= LAYERS; layer++) {
        ag_tensor *x = ag_layer_norm(h, 1e-5), *q = heads(dense(model, layer, "query", x));
        ag_tensor *k = heads(dense(model, layer, "key", x)),
                  *v = heads(dense(model, layer, "value", x));
        x = ag_reshape(ag_transpose(ag_attention(q, k, v, true), 1, 2),
                       AG_SHAPE(-1, CONTEXT, WIDTH));
        h = ag_add(h, dense(model, layer, "mix", x));
        x = ag_gelu(dense(model, layer, "widen", ag_layer_norm(h, 1e-5)));
        h = ag_add(h, dense(model, layer, "narrow", x));
    }
    return ag_reshape(dense(model, LAYERS, "predict", ag_layer_norm(h, 1e-5)), AG_SHAPE(-1, BYTES));
}

static ag_tensor *loss(ag_dict *model, ag_tensor *seed, void *user) {
    ag_tensor *text = user, *along = ag_arange(ag_context_of(seed), AG_I64, 0, CONTEXT, 1);
    ag_tensor *start =
        ag_uniform(seed, AG_F64, AG_SHAPE(BATCH, 1), 0, (double)ag_count(text) - CONTEXT);
    ag_tensor *at = ag_reshape(ag_add(ag_cast(start, AG_I64), along), AG_SHAPE(-1));
    return ag_cross_entropy(logits(model, ag_index_select(text, at, 0)),
                            ag_index_select(text, ag_add(at, 1), 0));
}

/* Leaves out a byte order mark and carriage returns, so that it does not matter who saved it. */
static ag_tensor *read_text(ag_ctx *ctx, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return perror(path), ag_fail(ctx, "the text cannot be read");
    int64_t *text = malloc(sizeof *text * (LONGEST_TEXT + 1)), length = 0;
    int byte = EOF;
    while (text && length <= LONGEST_TEXT && (byte = getc(file)) > 0) {
        if (byte != '\r') text[length++] = byte;
        if (length == 3 && !memcmp(text, (int64_t[]){0xEF, 0xBB, 0xBF}, 3 * sizeof *text))
            length = 0;
    }
    const char *problem = !text || ferror(file)   ? "the text cannot be read"
                          : byte == 0             ? "the text holds a zero byte: save it as UTF-8"
                          : length > LONGEST_TEXT ? "the text is past the limit of 16 MiB"
                          : length <= CONTEXT     ? "the text has fewer than 65 bytes"
                                                  : NULL;
    ag_tensor *bytes =
        problem ? ag_fail(ctx, problem) : ag_from(ctx, AG_I64, AG_SHAPE(length), text);
    fclose(file);
    free(text);
    return bytes;
}

/* The largest score after adding Gumbel noise is a draw from their softmax. */
static void write_on(ag_ctx *ctx, ag_dict *model, ag_tensor *start) {
    ag_tensor *recent = ag_copy(start);
    ag_mark mark = ag_mark_now(ctx);
    for (int k = 0; k < SAMPLE && !ag_status(ctx); k++) {
        ag_tensor *noise = ag_neg(
            ag_log(ag_neg(ag_log(ag_uniform(ag_integer(ctx, k), AG_F32, AG_SHAPE(BYTES), 0, 1)))));
        ag_tensor *next =
            ag_argmax(ag_add(ag_at(logits(model, recent), -1), ag_mul(0.7, noise)), 0, true);
        double byte = ag_item(next);
        putchar(byte >= ' ' || byte == '\n' ? (int)byte : ' ');
        ag_write(recent, ag_cat(AG_LIST(ag_narrow(recent, 0, 1, CONTEXT - 1), next), 0));
        ag_collect(mark, AG_EMPTY);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    char *rest = "";
    long last = argc == 4 ? strtol(argv[3], &rest, 10) : STEPS;
    if (argc < 3 || argc > 4 || *rest || last < 1 || last > STEPS) {
        fprintf(stderr, "usage: train_gpt TEXT CHECKPOINT.safetensors [LAST_STEP, from 1 to %d]\n",
                STEPS);
        return 2;
    }
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *text = read_text(ctx, argv[1]);
    ag_dict *state = access(argv[2], F_OK) == 0 ? ag_load_safetensors(ctx, argv[2])
                                                : first_state(ctx, new_model(ctx));
    trainer t = {loss, text, STEPS, .rate = 3e-3, .decay = 0.1, .clip = 1, state};
    train(ctx, &t, (int)last, argv[2]);
    ag_dict *model = ag_dict_part(state, "model.");
    if (model) write_on(ctx, model, ag_narrow(text, 0, 0, CONTEXT));
    return verdict(ctx, true);
}
