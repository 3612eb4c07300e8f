/* What the products of a pipeline fetch into the cache while they compute: the memory outside the
 * pipeline that the next steps will read or write. A loop would otherwise wait for that memory,
 * while a product leaves the memory bus idle. */
#include "plan/pipeline/code.h"

/* What is fetched must stay in L2 until it is used. */
#define MOST_BYTES_AHEAD (256 << 10)
/* The hardware is as quick with less. */
#define LEAST_BYTES 1024

typedef struct {
    ag_fetch fetch;
    int step;
} stretch;

typedef AG_VECTOR_OF(stretch) stretches;

/* The memory of a touch in one slab, unless that is in the cache anyway or has wide gaps. */
static int64_t bytes_worth_fetching(const ag_pipeline *pipeline, const ag_split *split,
                                    const ag_touch *touch) {
    const ag_storage *storage = ag_storage_of(touch->buffer);
    bool in_memory = touch->buffer->origin != AG_COMPUTED || (storage->stored && !storage->within);
    int64_t width = touch->highest - touch->lowest + 1,
            size = ag_dtype_size(touch->buffer->type.dtype);
    if (!in_memory || touch->role == AG_READS_ANY_ROW || touch->role == AG_READS_AT_END) return 0;
    if (!touch->stride)
        return pipeline->shared_bytes > MOST_BYTES_AHEAD && width * size <= 2 * split->shared_bytes
                   ? width * size
                   : 0;
    if (touch->stride < width || touch->stride > 2 * width) return 0;
    return touch->extent / pipeline->rows * pipeline->slab_rows * touch->stride * size;
}

static bool is_listed(const stretches *all, ag_address at) {
    for (int k = 0; k < all->count; k++)
        if (ag_same_place(all->at[k].fetch.at, at)) return true;
    return false;
}

static bool list_stretches(ag_pipeline_builder *b, ag_bump_allocator memory, stretches *all) {
    const ag_group *group = b->pipeline->first;
    for (int k = 0; k < b->code->steps; k++, group = group->next) {
        const ag_split *split = group->split;
        for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++) {
            int64_t bytes = bytes_worth_fetching(b->pipeline, split, touch);
            if (bytes < LEAST_BYTES) continue;
            ag_address at = ag_start_of_touch(b, k, touch);
            if (!is_listed(all, at) && !AG_APPEND(memory, *all, (stretch){{at, .bytes = bytes}, k}))
                return false;
        }
    }
    return true;
}

/* Stretch number k, where those from all->count on are the next slab's. */
static stretch stretch_at(const stretches *all, int k, int steps) {
    stretch s = all->at[k % all->count];
    s.fetch.slabs_ahead = k / all->count;
    s.step += s.fetch.slabs_ahead * steps;
    return s;
}

void ag_plan_fetches(ag_pipeline_builder *b) {
    ag_pipeline_code *code = b->code;
    ag_arena_user temporary = {b->steps.graph->ctx, &b->steps.graph->arena};
    stretches all = {0};
    code->fetches = ag_arena_zeroed(temporary.ctx, b->steps.kept.arena,
                                    sizeof *code->fetches * (size_t)code->steps);
    if (!code->fetches || !list_stretches(b, ag_arena_allocator(&temporary), &all)) return;
    /* Stretches before `due` are needed by now. Of the later ones, `ahead` bytes are fetched, up to
     * `done` bytes into `next`. */
    int due = 0, next = 0;
    int64_t ahead = 0, done = 0;
    const ag_group *group = b->pipeline->first;
    for (int k = 0; all.count && k < code->steps; k++, group = group->next) {
        for (; stretch_at(&all, due, code->steps).step <= k; due++)
            if (due < next)
                ahead -= stretch_at(&all, due, code->steps).fetch.bytes;
            else
                next = due + 1, ahead = done = 0;
        if (group->space.count || group->vertex[0]->op->family != AG_PRODUCT) continue;
        int64_t room = ag_min64(ag_bytes_fetched_in(group->split->work / code->slabs),
                                MOST_BYTES_AHEAD - ahead);
        ag_fetches *list = &code->fetches[k];
        while (room >= LEAST_BYTES && list->count < AG_MOST_FETCHES && next < due + all.count) {
            ag_fetch fetch = stretch_at(&all, next, code->steps).fetch;
            int64_t left = fetch.bytes - done;
            fetch.at.offset += done, fetch.bytes = ag_min64(left, room);
            if (!AG_APPEND(ag_arena_allocator(&b->steps.kept), *list, fetch)) return;
            room -= fetch.bytes, ahead += fetch.bytes, done += fetch.bytes;
            if (fetch.bytes == left) next++, done = 0;
        }
    }
}
