/* Separate contexts on separate threads give what one gives alone. `make sanitize` runs this under ThreadSanitizer. */
#include "samples.h"

enum { THREADS = 4 };

typedef struct {
    OsThread thread;
    int index, failures;
    uint64_t hash; /* of the files that it wrote */
} Worker;

static void hash_file(Worker *w, const char *path) {
    FILE *file = fopen(path, "rb");
    w->failures += !file;
    for (int c; file && (c = getc(file)) != EOF;) w->hash = hash_mix(w->hash, (uint64_t)c);
    if (file) (void)fclose(file);
}

static void work(void *state) {
    Worker *w = state;
    char path[PATH_SIZE];
    nnferry_context *context = nnferry_create();
    for (int i = 0; i < COUNT_OF(samples); i++) {
        for (const Target *const *t = targets; *t; t++) {
            (void)snprintf(path, sizeof path, "thread%d/model%s", w->index, (*t)->suffix);
            w->failures += nnferry_convert(context, samples[i], path) != NNFERRY_OK;
            hash_file(w, path);
        }
        (void)snprintf(path, sizeof path, "thread%d", w->index);
        w->failures += nnferry_run_files(context, samples[i], (const char *[]){SAMPLE_INPUT}, 1, path) != NNFERRY_OK;
        (void)snprintf(path, sizeof path, "thread%d/output_0.npy", w->index);
        hash_file(w, path);
        w->failures += nnferry_inspect(context, SAMPLE_INPUT) != NNFERRY_BAD_INPUT;
    }
    nnferry_destroy(context);
}

static void contexts_share_nothing(void **state) {
    (void)state;
    Worker alone = {.index = THREADS}, workers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        workers[i].index = i;
        assert_int_equal(os_start_thread(&workers[i].thread, work, &workers[i], 0), 0);
    }
    for (int i = 0; i < THREADS; i++) os_join_thread(&workers[i].thread);
    work(&alone);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(workers[i].failures, 0);
        assert_int_equal(workers[i].hash, alone.hash);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(contexts_share_nothing)};
    return cmocka_run_group_tests(tests, make_samples, NULL);
}
