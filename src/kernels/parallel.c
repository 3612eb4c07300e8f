#include "kernels/parallel.h"

#include "kernels/array.h"

#include <omp.h>

int ag_threads_for(int64_t work) {
    if (work < AG_PARALLEL_WORK || omp_in_parallel()) return 1;
    return (int)ag_min64(omp_get_max_threads(), work / (AG_PARALLEL_WORK / 2));
}

int ag_most_threads(void) { return omp_get_max_threads(); }

void ag_parallel_for(int64_t count, int threads, ag_range_task *task, const void *job) {
    if (threads <= 1 || count <= 1) {
        task(job, 0, count, 0);
        return;
    }
#pragma omp parallel num_threads(threads)
    {
        /* The runtime may give fewer threads than were asked for. */
        int64_t team = omp_get_num_threads(), share = count / team, extra = count % team;
        int thread = omp_get_thread_num();
        int64_t begin = thread * share + ag_min64(thread, extra);
        int64_t end = begin + share + (thread < extra);
        if (begin < end) task(job, begin, end, thread);
    }
}
