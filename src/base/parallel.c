#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { STACK_SIZE = 1 << 20, NANOSECONDS_PER_THREAD = 100000 };

typedef struct {
    ParallelFn *step;
    const void *state;
    int64_t count;
    _Atomic int64_t next;
} SharedLoop;

typedef struct {
    SharedLoop *loop;
    int index;
    pthread_t thread;
} Worker;

static void *take_steps(void *argument) {
    const Worker *worker = argument;
    SharedLoop *loop = worker->loop;
    for (int64_t i; (i = atomic_fetch_add(&loop->next, 1)) < loop->count;) loop->step(loop->state, i, worker->index);
    return NULL;
}

static bool start_worker(Worker *worker) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(&worker->thread, &attributes, take_steps, worker) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void parallel_for(int threads, int64_t count, ParallelFn *step, const void *state) {
    SharedLoop loop = {step, state, count, 0};
    Worker workers[MAX_THREADS];
    int running = 1;
    for (; running < min_int(min_int(threads, MAX_THREADS), count); running++) {
        workers[running] = (Worker){&loop, running};
        if (!start_worker(&workers[running])) break;
    }
    take_steps(&(Worker){&loop, 0});
    while (--running) pthread_join(workers[running].thread, NULL);
}

int threads_for(int threads, double nanoseconds) {
    double most = (double)min_int(threads, MAX_THREADS), useful = nanoseconds / NANOSECONDS_PER_THREAD;
    return (int)max_int((int64_t)(useful < most ? useful : most), 1);
}
