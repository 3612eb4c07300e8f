/* Implements table.h by open addressing. */
#include "trace/table.h"

static struct ag_numbered *entry_for(const ag_number_table *table, uint64_t hash) {
    for (size_t at = hash;; at++) {
        struct ag_numbered *e = &table->entry[at & (table->size - 1)];
        if (!e->taken || e->hash == hash) return e;
    }
}

int32_t *ag_number_for(ag_ctx *ctx, ag_number_table *table, uint64_t hash) {
    if (ctx->status) return NULL;
    if (2 * table->used >= table->size) {
        ag_number_table larger = {NULL, table->size ? 2 * table->size : 32, table->used};
        larger.entry = ag_block_zeroed(ctx, larger.size * sizeof *larger.entry, NULL);
        if (!larger.entry) return NULL;
        for (size_t k = 0; k < table->size; k++)
            if (table->entry[k].taken) *entry_for(&larger, table->entry[k].hash) = table->entry[k];
        ag_release(ctx, table->entry);
        *table = larger;
    }
    struct ag_numbered *e = entry_for(table, hash);
    table->used += !e->taken;
    e->hash = hash, e->taken = true;
    return &e->number;
}
