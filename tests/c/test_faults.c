/* Fails the Nth allocation, and the Nth write, for every N. The build sends the library's calls to the functions
 * below. Each time there has to be an error, no leak, and no trace on the disk. */
#include "samples.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LONGEST_WRITE = 2000 };

/* The call that counts one of these down to 0 fails. */
static _Atomic int64_t allocations_left, writes_left;
static _Atomic int64_t live_blocks;

void *failing_malloc(size_t size) {
    void *block = --allocations_left ? malloc(size) : NULL;
    live_blocks += block != NULL;
    return block;
}

void *failing_calloc(size_t count, size_t size) {
    void *block = failing_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void counted_free(void *block) {
    live_blocks -= block != NULL;
    free(block);
}

/* Writes are short, so that a small file takes many. */
int failing_write(OsFile file, const void *data, size_t size) {
    int error = 0;
    for (size_t done = 0; done < size && !error; done += LONGEST_WRITE) {
        size_t step = size - done < LONGEST_WRITE ? size - done : LONGEST_WRITE;
        error = --writes_left ? os_write(file, (const char *)data + done, step) : ENOSPC;
    }
    return error;
}

static void count_entry(const char *name, void *count) {
    (void)name;
    ++*(int *)count;
}

static int count_entries(const char *path) {
    int count = 0;
    os_list_folder(path, count_entry, &count);
    return count;
}

/* Windows lists none, but there an output that is left open stays in its folder. */
static int count_open_files(void) {
#ifdef _WIN32
    return 0;
#else
    return count_entries("/dev/fd");
#endif
}

typedef nnferry_status Call(nnferry_context *context, const char *model, const char *output);

/* False once the call no longer gets as far as the fault. */
static bool fails_cleanly(Call *call, const char *model, const char *output, _Atomic int64_t *left, int64_t n) {
    int64_t blocks = live_blocks;
    int entries = count_entries("."), descriptors = count_open_files();
    *left = n;
    nnferry_context *context = nnferry_create();
    nnferry_status status = context ? call(context, model, output) : NNFERRY_BAD_INPUT;
    bool struck = *left <= 0;
    *left = 0;
    const char *error = context ? nnferry_error(context) : "out of memory";
    const char *cause = !struck ? "" : left == &writes_left ? strerror(ENOSPC) : "out of memory";
    if (status != (struck ? NNFERRY_BAD_INPUT : NNFERRY_OK) || !strstr(error, cause))
        fail_msg("%s to %s, fault %d: status %d, '%s'", model, output, (int)n, status, error);
    nnferry_destroy(context);
    if (struck && count_entries(".") != entries) fail_msg("%s to %s, fault %d: a file is left", model, output, (int)n);
    assert_int_equal(live_blocks, blocks);
    assert_int_equal(count_open_files(), descriptors);
    return struck;
}

/* The output goes into a folder that does not exist yet. Returns how many faults there were room for. */
static int64_t fail_each(Call *call, const char *model, const char *suffix, _Atomic int64_t *left) {
    static int folders;
    char output[PATH_SIZE];
    (void)snprintf(output, sizeof output, "folder%d/inner/model%s", folders++, suffix);
    int64_t n = 1;
    while (fails_cleanly(call, model, output, left, n)) n++;
    return n - 1;
}

static void converting(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(samples); i++) {
        for (const Target *const *t = targets; *t; t++) {
            assert_true(fail_each(nnferry_convert, samples[i], (*t)->suffix, &allocations_left) > 10);
            assert_true(fail_each(nnferry_convert, samples[i], (*t)->suffix, &writes_left) > 0);
        }
    }
}

static nnferry_status run(nnferry_context *context, const char *model, const char *output) {
    return nnferry_run_files(context, model, (const char *[]){SAMPLE_INPUT}, 1, output);
}

static void running(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(samples); i++) {
        assert_true(fail_each(run, samples[i], "", &allocations_left) > 10);
        assert_true(fail_each(run, samples[i], "", &writes_left) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(converting), cmocka_unit_test(running)};
    return cmocka_run_group_tests(tests, make_samples, NULL);
}
