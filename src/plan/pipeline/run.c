/* Runs a pipeline in one parallel region. Each thread takes whole slabs through all the steps. */
#include "backend/interpret/map.h"
#include "kernels/capacity.h"
#include "plan/pipeline/code.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* Doubles that stay in L1 while the parts of a total pass by. */
#define FINISHED_AT_ONCE 1024
#define NO_SLAB (-1)

typedef struct {
    const ag_pipeline_code *code;
    char *const *bases;
    char *scratch;
    atomic_int *progress; /* of each slab: the step after the last that has added to a total */
    atomic_llong *failed; /* a slab in which a call has failed, or NO_SLAB */
    /* A team has copies of the totals to itself, and its members take its slabs in turn. */
    int64_t teams, members;
    double *seconds;
} job;

static int64_t copy_of(const ag_pipeline_code *code, int64_t slab) {
    return slab * code->copies / code->slabs;
}

static char *base_at(const job *work, const ag_slab_base *base, int64_t slab) {
    ag_address at = base->start;
    at.offset += base->bytes * (base->kind == AG_PART_OF_COPY ? copy_of(work->code, slab) : slab);
    return base->kind == AG_ROWS_OF_SLAB ? ag_resolve(work->bases, at) : work->scratch + at.offset;
}

static ag_step_memory enter_slab(const job *work, int64_t slab, int thread) {
    const ag_pipeline_code *code = work->code;
    char *own = work->scratch + code->threads_offset + thread * code->thread_bytes;
    char **bases = (char **)(own + code->bases_offset);
    bases[AG_BASE_POOL] = NULL;
    bases[AG_BASE_WORKSPACE] = own;
    for (int k = 0; k < code->base.count; k++)
        bases[AG_BASE_INPUTS + k] = base_at(work, &code->base.at[k], slab);
    return (ag_step_memory){bases, own + code->scratch_offset,
                            (ag_array *)(own + code->arrays_offset), .threads = 1};
}

/* Slabs add to a copy in their order, so that the sum is the same for any number of threads. The
 * first clears it. False if the turn will never come. */
static bool await_turn(const job *work, const ag_total *total, int64_t slab, int step) {
    if (slab == 0 || copy_of(work->code, slab - 1) != copy_of(work->code, slab)) {
        memset(base_at(work, &total->parts, slab), 0, (size_t)total->parts.bytes);
        return true;
    }
    while (atomic_load_explicit(&work->progress[slab - 1], memory_order_acquire) <= step) {
        if (*work->failed != NO_SLAB) return false;
        sched_yield();
    }
    return true;
}

static const ag_plan_step *steps_of(const ag_pipeline_code *code, int64_t slab) {
    return slab + 1 == code->slabs ? code->last_step : code->step;
}

static bool run_fetching(const job *work, int k, int64_t slab, ag_step_memory memory) {
    const ag_fetches *fetches = &work->code->fetches[k];
    ag_later_memory run[AG_MOST_FETCHES + 1], *end = run, *later = run;
    for (int i = 0; i < fetches->count; i++) {
        const ag_fetch *f = &fetches->at[i];
        int64_t owner = slab + f->slabs_ahead * work->members;
        if (owner >= work->code->slabs) break;
        char *base = base_at(work, &work->code->base.at[f->at.base - AG_BASE_INPUTS], owner);
        *end++ = (ag_later_memory){ag_resolve(&base, (ag_address){0, f->at.offset}), f->bytes};
    }
    *end = (ag_later_memory){0};
    if (end > run) memory.later = &later;
    return ag_run_step(&steps_of(work->code, slab)[k], NULL, &memory);
}

static void run_slab(const job *work, int64_t slab, int thread) {
    const ag_pipeline_code *code = work->code;
    ag_step_memory memory = enter_slab(work, slab, thread);
    bool timed = work->seconds && thread == 0;
    for (int k = 0, next = 0; k < code->steps && *work->failed == NO_SLAB; k++) {
        double start = timed ? omp_get_wtime() : 0;
        while (next < code->total.count && code->total.at[next].step < k) next++;
        const ag_total *total = next < code->total.count ? &code->total.at[next] : NULL;
        bool sums = total && total->step == k && total->parts.kind == AG_PART_OF_COPY;
        if (sums && !await_turn(work, total, slab, k)) return;
        if (!run_fetching(work, k, slab, memory))
            *work->failed = slab;
        else if (sums)
            atomic_store_explicit(&work->progress[slab], k + 1, memory_order_release);
        if (timed) work->seconds[k] += omp_get_wtime() - start;
    }
}

static void run_slabs(const void *work, int64_t begin, int64_t end, int thread) {
    for (int64_t slab = begin; slab < end; slab++) run_slab(work, slab, thread);
}

/* If OpenMP gives fewer threads, one stands for several members. Since each goes through its slabs
 * in order, the first slab that is not finished never waits. */
static void run_members(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    for (int64_t slab = 0; slab < work->code->slabs; slab++) {
        int64_t team = copy_of(work->code, slab) * work->teams / work->code->copies;
        int64_t member = team * work->members + slab % work->members;
        if (member >= begin && member < end) run_slab(work, slab, thread);
    }
}

typedef struct {
    const job *work;
    const ag_total *total;
    int64_t parts;
} finishing;

static void join_parts(const void *argument, int64_t begin, int64_t end, int thread) {
    const finishing *f = argument;
    const ag_total *total = f->total;
    _Alignas(AG_ALIGNMENT) double joined[FINISHED_AT_ONCE];
    (void)thread;
    for (int64_t count; begin < end; begin += count) {
        char *target =
            ag_resolve(f->work->bases, total->target) + begin * ag_dtype_size(total->dtype);
        const char *part =
            base_at(f->work, &total->parts, 0) + begin * ag_dtype_size(total->part_dtype);
        count = ag_min64(end - begin, FINISHED_AT_ONCE);
        ag_reducer_for(total->how, AG_F64)->start(count, joined);
        if (total->adds)
            ag_reducer_for(total->how, total->dtype)->fold_columns(1, count, target, joined, 1);
        for (int64_t k = 0; k < f->parts; k++, part += total->parts.bytes)
            ag_reducer_for(total->how, total->part_dtype)->fold_columns(1, count, part, joined, 1);
        ag_cast_kernel(AG_F64, total->dtype)(count, (char *[]){(char *)joined, target}, 0);
    }
}

static void finish_total(const job *work, const ag_total *total) {
    if (total->start.stride) {
        int64_t stride[AG_RANK_CAPACITY];
        ag_row_major_strides(total->start.type, stride);
        ag_array from = total->start, to = {.type = from.type, stride};
        from.data = ag_resolve(work->bases, total->base);
        to.data = ag_resolve(work->bases, total->target);
        ag_copy_array(&from, &to);
    }
    finishing f = {work, total, ag_parts_of(work->code, total)};
    ag_parallel_for(total->count, ag_threads_for(total->count * f.parts), join_parts, &f);
}

/* A context belongs to one thread, so the slab runs again on that one to give its error. */
static bool report_failure(const job *work, ag_ctx *ctx) {
    ag_step_memory memory = enter_slab(work, *work->failed, 0);
    const ag_plan_step *step = steps_of(work->code, *work->failed);
    for (int k = 0; k < work->code->steps; k++)
        if (!ag_run_step(&step[k], ctx, &memory)) return false;
    return ag_error(ctx, AG_ERROR_MEMORY, "call", AG_EMPTY, "a step of the plan had no memory");
}

bool ag_run_pipeline(const ag_pipeline_code *code, ag_ctx *ctx, const ag_step_memory *memory,
                     double *seconds) {
    int threads = ag_threads_within(code->threads, code->work);
    atomic_llong failed = NO_SLAB;
    job work = {code, memory->bases, memory->scratch, .failed = &failed, .seconds = seconds};
    work.progress = (atomic_int *)(memory->scratch + code->progress_offset);
    work.teams = work.members = 1;
    if (code->copies) {
        work.teams = ag_common_divisor(threads, code->copies), work.members = threads / work.teams;
        for (int64_t slab = 0; slab < code->slabs; slab++) atomic_init(&work.progress[slab], 0);
        ag_parallel_for(threads, threads, run_members, &work);
    } else {
        ag_parallel_balanced(code->slabs, threads, run_slabs, &work);
    }
    if (failed != NO_SLAB) return report_failure(&work, ctx);
    for (int k = 0; k < code->total.count; k++) finish_total(&work, &code->total.at[k]);
    return true;
}
