/* Implements team.h: follows which threads libgomp has, and tries out any more that it needs. */
#include "kernels/team.h"

#include "kernels/address_space.h"
#include "kernels/array.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libgomp keeps the threads of each caller's last team. A smaller team of the user's own ends some
 * of them unseen, so `kept` is trusted only while no worker has ended. */
static _Thread_local int kept = 1;
static _Thread_local unsigned ended_when_kept;
static atomic_uint ended_workers;
static pthread_key_t is_worker;
static bool has_key;

static pthread_mutex_t growing = PTHREAD_MUTEX_INITIALIZER;

/* OMP_STACKSIZE is a number and then a unit, which is K if left out. */
static void take_stack_size_of_openmp(pthread_attr_t *attributes) {
    const char *setting = getenv("OMP_STACKSIZE");
    char *unit;
    size_t size = setting ? strtoul(setting, &unit, 10) : 0;
    if (!size) return;
    int shift = strpbrk(unit, "Gg") ? 30 : strpbrk(unit, "Mm") ? 20 : strpbrk(unit, "Bb") ? 0 : 10;
    pthread_attr_setstacksize(attributes, size << shift);
}

/* Linux counts a thread against the limits for a moment after pthread_join has returned. */
#ifdef __linux__
static long own_id(void) { return syscall(SYS_gettid); }
static bool still_counts(long id) { return syscall(SYS_tgkill, getpid(), id, 0) == 0; }
#else
static long own_id(void) { return 0; }
static bool still_counts(long id) { return id; }
#endif

static pthread_mutex_t trial_runs = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_end_of_trial(void *id) {
    *(long *)id = own_id();
    pthread_mutex_lock(&trial_runs);
    pthread_mutex_unlock(&trial_runs);
    return NULL;
}

/* Starts up to `count` threads, ends the trial, and returns how many there were at once. */
static int try_threads(int count, const pthread_attr_t *attributes) {
    pthread_t thread;
    long id;
    if (!count || pthread_create(&thread, attributes, wait_for_end_of_trial, &id)) {
        pthread_mutex_unlock(&trial_runs);
        return 0;
    }
    int others = try_threads(count - 1, attributes);
    pthread_join(thread, NULL);
    while (still_counts(id)) sched_yield();
    return others + 1;
}

/* How many of `count` new threads can start, with a MiB to spare for each. */
static int startable(int count) {
    pthread_attr_t attributes;
    size_t stack;
    pthread_attr_init(&attributes);
    take_stack_size_of_openmp(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    while (count && !ag_can_map((size_t)count * (stack + AG_MIB))) count /= 2;
    /* glibc keeps the trial's stacks mapped, and reuses them only if they are large enough. LLVM's
     * OpenMP asks for a little more than the stated size. */
    pthread_attr_setstacksize(&attributes, stack + AG_MIB / 16);
    pthread_mutex_lock(&trial_runs);
    count = try_threads(count, &attributes);
    pthread_attr_destroy(&attributes);
    return count;
}

ag_team ag_team_for(int wanted) {
    if (omp_in_parallel()) return (ag_team){1, false};
    unsigned ended = ended_workers;
    if (ended != ended_when_kept) kept = 1, ended_when_kept = ended;
    /* Inside a region of one thread, a team is nested, and has only new threads. */
    int present = omp_get_level() ? 1 : kept;
    wanted = (int)ag_min64(wanted, omp_get_thread_limit());
    if (wanted <= present)
        return (ag_team){(int)ag_max64(wanted, ag_min64(present, omp_get_max_threads())), false};
    pthread_mutex_lock(&growing);
    int more = startable(wanted - present);
    if (!more) pthread_mutex_unlock(&growing);
    return (ag_team){present + more, more > 0};
}

void ag_join_team(ag_team team) {
    if (omp_get_thread_num() > 0) {
        if (team.grows && has_key) pthread_setspecific(is_worker, &is_worker);
        return;
    }
    if (omp_get_level() == 1) kept = omp_get_num_threads();
    if (team.grows) pthread_mutex_unlock(&growing);
}

static void count_ended_worker(void *unused) { (void)unused, ended_workers++; }

/* The child of a fork() has no other threads, and would wait for the kept ones for ever. So they
 * are ended, and parent and child each start new ones when they need them. */
static void before_fork(void) {
    if (!omp_pause_resource_all(omp_pause_soft)) kept = 1;
    pthread_mutex_lock(&growing);
}

static void after_fork(void) { pthread_mutex_unlock(&growing); }

__attribute__((constructor)) static void watch_threads(void) {
    has_key = !pthread_key_create(&is_worker, count_ended_worker);
    pthread_atfork(before_fork, after_fork, after_fork);
}

/* Workers may outlive the library's code, after dlclose. */
__attribute__((destructor)) static void stop_watching(void) {
    if (has_key) pthread_key_delete(is_worker);
}
