#include "base/parallel.h"

#include "os/os.h"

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
    OsThread thread;
} Worker;

static void take_steps(void *argument) {
    const Worker *worker = argument;
    SharedLoop *loop = worker->loop;
    for (int64_t i; (i = atomic_fetch_add(&loop->next, 1)) < loop->count;) loop->step(loop->state, i, worker->index);
}

void parallel_for(int threads, int64_t count, ParallelFn *step, const void *state) {
    SharedLoop loop = {.step = step, .state = state, .count = count, .next = 0};
    Worker workers[MAX_THREADS];
    int running = 1;
    for (; running < min_int(min_int(threads, MAX_THREADS), count); running++) {
        workers[running] = (Worker){&loop, running};
        if (os_start_thread(&workers[running].thread, take_steps, &workers[running], STACK_SIZE)) break;
    }
    take_steps(&(Worker){&loop, 0});
    while (--running) os_join_thread(&workers[running].thread);
}

int threads_for(int threads, double nanoseconds) {
    double most = (double)min_int(threads, MAX_THREADS), useful = nanoseconds / NANOSECONDS_PER_THREAD;
    return (int)max_int((int64_t)(useful < most ? useful : most), 1);
}
