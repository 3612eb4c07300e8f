/* Implements parallel.h on OpenMP: how many threads a loop gets, and how they share it. */
#define __STDC_WANT_IEC_60559_BFP_EXT__ // NOLINT(bugprone-reserved-identifier): for fegetmode
#include "kernels/parallel.h"

#include "kernels/array.h"
#include "kernels/team.h"
#include "kernels/traps.h"

#include <fenv.h>
#include <omp.h>
#include <stdatomic.h>

/* The whole environment is much slower to switch than its modes, but every C library has it. */
#ifndef FE_DFL_MODE
#define femode_t fenv_t
#define fegetmode fegetenv
#define fesetmode fesetenv
#endif

#define MOST_SHARES 64
#define PARTS_PER_SHARE 16

int ag_threads_for(int64_t work) {
    if (work < AG_PARALLEL_WORK || omp_in_parallel()) return 1;
    return (int)ag_min64(omp_get_max_threads(), work / (AG_PARALLEL_WORK / 2));
}

int ag_most_threads(void) { return (int)ag_max64(omp_get_max_threads(), omp_get_num_procs()); }

typedef struct {
    int64_t count;
    ag_range_task *task;
    const void *job;
    int threads;
    ag_team team;
    femode_t callers;
    ag_thread_state callers_state;
} range;

static void take_share(void *argument) {
    const range *r = argument;
    ag_join_team(r->team);
    /* The team may have fewer threads than the loop wants, or more. */
    int thread = omp_get_thread_num();
    int64_t busy = ag_min64(omp_get_num_threads(), r->threads);
    if (thread >= busy) return;
    int64_t share = r->count / busy, extra = r->count % busy;
    int64_t begin = thread * share + ag_min64(thread, extra);
    int64_t end = begin + share + (thread < extra);
    /* A worker has the rounding and the flushing of whenever it was made, or last used. */
    femode_t own;
    if (thread) fegetmode(&own), fesetmode(&r->callers), ag_this_thread = r->callers_state;
    if (begin < end) r->task(r->job, begin, end, thread);
    if (thread) fesetmode(&own), ag_this_thread = (ag_thread_state){0};
}

/* What gcc makes of `omp parallel`. Clang's pragma needs its own runtime, which would be a second
 * one beside that of oneDNN and OpenBLAS. */
void GOMP_parallel(void (*body)(void *), void *argument, unsigned threads, unsigned flags);

void ag_parallel_for(int64_t count, int threads, ag_range_task *task, const void *job) {
    ag_team team = threads > 1 && count > 1 ? ag_team_for(threads) : (ag_team){1, false};
    if (team.size == 1) {
        task(job, 0, count, 0);
        return;
    }
    range all = {count, task, job, threads, team, .callers_state = ag_this_thread};
    fegetmode(&all.callers);
#if defined(__clang__) && !defined(_OPENMP)
    GOMP_parallel(take_share, &all, (unsigned)team.size, 0);
#else
#pragma omp parallel num_threads(team.size)
    take_share(&all);
#endif
}

typedef struct {
    struct {
        _Alignas(AG_ALIGNMENT) atomic_int taken;
    } share[MOST_SHARES];
    int shares;
    int64_t count;
    ag_range_task *task;
    const void *job;
} balanced;

static int64_t part_start(const balanced *b, int64_t part) {
    int64_t parts = (int64_t)b->shares * PARTS_PER_SHARE;
    return b->count / parts * part + b->count % parts * part / parts;
}

/* Each thread starts on the share that it had in the last loop, which is still in its cache. */
static void take_parts(const void *argument, int64_t first, int64_t end, int thread) {
    balanced *b = (balanced *)argument;
    (void)end;
    for (int k = 0; k < b->shares; k++) {
        int64_t share = (first + k) % b->shares;
        for (int part; (part = atomic_fetch_add(&b->share[share].taken, 1)) < PARTS_PER_SHARE;) {
            int64_t from = part_start(b, share * PARTS_PER_SHARE + part);
            int64_t to = part_start(b, share * PARTS_PER_SHARE + part + 1);
            if (from < to) b->task(b->job, from, to, thread);
        }
    }
}

void ag_parallel_balanced(int64_t count, int threads, ag_range_task *task, const void *job) {
    balanced b;
    b.shares = (int)ag_min64(threads, MOST_SHARES);
    b.count = count, b.task = task, b.job = job;
    for (int k = 0; k < b.shares; k++) atomic_init(&b.share[k].taken, 0);
    ag_parallel_for(threads, threads, take_parts, &b);
}
