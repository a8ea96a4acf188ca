/* Notes and progress, on stderr. */
#include "cli/cli.h"

#include <stdio.h>

static const double FIRST_DELAY = 0.5, INTERVAL = 0.1; /* seconds */

/* There is one terminal. */
static struct {
    double next_update;
    bool showing;
} terminal;

void clear_progress(void) {
    if (terminal.showing) (void)fputs("\r\033[K", stderr);
    terminal.showing = false;
}

static void show_progress(void *state, const char *stage, uint64_t done, uint64_t total) {
    (void)state;
    if (os_seconds() < terminal.next_update || !total) return;
    terminal.next_update = os_seconds() + INTERVAL;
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
    terminal.next_update = os_seconds() + FIRST_DELAY;
    nnferry_listen(a->context, show_note, !a->quiet && os_has_terminal() ? show_progress : NULL, NULL);
}
