/* How many threads a kernel that is prepared once plans for, and then takes in each run. */
#ifndef AG_KERNELS_CAPACITY_H
#define AG_KERNELS_CAPACITY_H

#include "kernels/array.h"
#include "kernels/parallel.h"

/* About how many of a product's multiply-adds cost as much as one element of light work. */
static inline int64_t ag_work_of_flops(double multiply_adds, ag_dtype dtype) {
    double work = multiply_adds * (double)ag_dtype_size(dtype) / 64;
    return work < 1e18 ? (int64_t)work : (int64_t)1e18;
}

/* Set while a kernel is prepared that will only ever run inside a parallel region. */
extern _Thread_local bool ag_prepares_for_one_thread;

/* The most threads that any later run of this much work may use, and so needs scratch for. */
static inline int ag_thread_capacity(int64_t work) {
    if (work < AG_PARALLEL_WORK || ag_prepares_for_one_thread) return 1;
    return (int)ag_min64(ag_most_threads(), work / (AG_PARALLEL_WORK / 2));
}

static inline int ag_threads_within(int capacity, int64_t work) {
    return capacity == 1 ? 1 : (int)ag_min64(capacity, ag_threads_for(work));
}

#endif
