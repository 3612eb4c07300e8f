/* A built pipeline: what build.c gives run.c.
 *
 * Its steps are those of one slab, and name their memory by bases of their own, which are set for
 * each slab. AG_BASE_WORKSPACE is the thread's memory, where the buffers live that never leave the
 * pipeline. */
#ifndef AG_PLAN_PIPELINE_CODE_H
#define AG_PLAN_PIPELINE_CODE_H

#include "plan/pipeline/pipeline.h"

/* Each further base starts somewhere, and moves by some bytes for each slab or copy before. */
typedef struct {
    enum { AG_ROWS_OF_SLAB, AG_PART_OF_SLAB, AG_PART_OF_COPY } kind;
    ag_address start; /* in the plan; for a part of a total, an offset in the scratch memory */
    int64_t bytes;
} ag_slab_base;

/* A result that is reduced over all slabs, each of which has a part of its own. That of a product
 * or a scatter would be too large for this. It has a few copies instead, each for a range of slabs,
 * which add to it in turn. */
typedef struct {
    int step;
    ag_address target;
    ag_dtype dtype, part_dtype;
    int64_t count;
    ag_reduction how;
    bool adds; /* to what the target holds */
    /* If it has strides, the target first gets a copy of this, whose data are at `base`. */
    ag_array start;
    ag_address base;
    ag_slab_base parts;
} ag_total;

/* Memory that a product fetches for later steps; see ahead.c. */
typedef struct {
    ag_address at;
    int slabs_ahead; /* 0, or 1 if it is for the thread's next slab */
    int64_t bytes;
} ag_fetch;

#define AG_MOST_FETCHES 8
typedef AG_VECTOR_OF(ag_fetch) ag_fetches;

struct ag_pipeline_code {
    ag_plan_step *step, *last_step; /* the second for the last slab, which may be the same */
    ag_fetches *fetches;            /* of each step */
    int steps;
    int64_t slabs, copies, work;
    AG_VECTOR_OF(ag_slab_base) base;
    AG_VECTOR_OF(ag_total) total;
    /* Offsets in the scratch memory. The rest are from the start of a thread's memory. */
    int64_t progress_offset, threads_offset;
    int64_t scratch_offset, arrays_offset, bases_offset, thread_bytes;
    int threads; /* the most that there is memory for */
};

static inline int64_t ag_parts_of(const ag_pipeline_code *code, const ag_total *total) {
    return total->parts.kind == AG_PART_OF_COPY ? code->copies : code->slabs;
}

/* What follows is for building. */

typedef struct {
    ag_step_builder steps;
    const ag_pipeline *pipeline;
    ag_pipeline_code *code;
    int64_t rows; /* of the slab at hand */
} ag_pipeline_builder;

static inline bool ag_same_place(ag_address a, ag_address b) {
    return a.base == b.base && a.offset == b.offset;
}

/* The lowest address in a slab of what step number `step` touches. */
ag_address ag_start_of_touch(ag_pipeline_builder *b, int step, const ag_touch *touch);

void ag_plan_fetches(ag_pipeline_builder *b);

#endif
