/* Notes and progress, on stderr. */
#include "cli/cli.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double FIRST_DELAY = 0.5, INTERVAL = 0.1; /* seconds */

/* There is one terminal. */
static struct {
    double next_update;
    bool showing;
} terminal;

static double seconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

void clear_progress(void) {
    if (terminal.showing) (void)fputs("\r\033[K", stderr);
    terminal.showing = false;
}

static void show_progress(void *state, const char *stage, uint64_t done, uint64_t total) {
    (void)state;
    if (seconds() < terminal.next_update || !total) return;
    terminal.next_update = seconds() + INTERVAL;
    terminal.showing = true;
    (void)fprintf(stderr, "\r\033[K%s %3.0f%%", stage, 100.0 * (double)done / (double)total);
}

/* A dump of the graph starts with a comment, and is printed as it is, so that it parses. */
static void show_note(void *state, const char *message) {
    (void)state;
    clear_progress();
    (void)fprintf(stderr, "%s%s\n", *message == '#' ? "" : "nnferry: note: ", message);
}

void listen_on_terminal(const Arguments *a) {
    terminal.next_update = seconds() + FIRST_DELAY;
    nnferry_listen(a->context, show_note, !a->quiet && isatty(STDERR_FILENO) ? show_progress : NULL, NULL);
}
