/* The one place where the library's own loops meet OpenMP. */
#ifndef AG_KERNELS_PARALLEL_H
#define AG_KERNELS_PARALLEL_H

#include <stdint.h>

/* Below this many elements of light work, waking a second thread costs more than it saves. */
#define AG_PARALLEL_WORK 32768

/* How many threads `work` elements of light work deserve: 1 inside a parallel region. */
int ag_threads_for(int64_t work);

/* An upper bound for later calls of ag_threads_for, unless the user comes to ask for more
 * threads than now and than there are processors. */
int ag_most_threads(void);

/* Handles the items [begin, end). `thread` is below the count given to ag_parallel_for. */
typedef void ag_range_task(const void *job, int64_t begin, int64_t end, int thread);

/* Splits [0, count) into one range for each of up to `threads` threads, which all run with the
 * caller's floating-point settings. */
void ag_parallel_for(int64_t count, int threads, ag_range_task *task, const void *job);

/* As ag_parallel_for, but a thread that has finished takes over parts of the others' ranges, so
 * that a slow or busy core does not hold up the rest. The task runs several times on a thread. */
void ag_parallel_balanced(int64_t count, int threads, ag_range_task *task, const void *job);

#endif
