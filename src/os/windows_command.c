/* The command's own process and its children, on Windows. */
#include "os/command.h"
#include "os/windows_calls.h"

#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* In characters, with the final 0. One of UTF-16 takes at most three bytes of UTF-8. */
enum { LONGEST_LINE = 32768, LONGEST_TEXT = 3 * LONGEST_LINE };

/* Those of `main` are in the system's code page, which lacks most characters. Null when memory is exhausted. */
static char **arguments_as_utf8(int *count) {
    static char texts[LONGEST_TEXT], *words[LONGEST_LINE / 2 + 1];
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), count);
    if (!wide) return NULL;
    char *next = texts;
    for (int i = 0; i < *count && !windows_narrow(wide[i], next, (int)(texts + LONGEST_TEXT - next)); i++) {
        words[i] = next;
        next += strlen(next) + 1;
    }
    LocalFree((void *)wide);
    return words;
}

/* The console outlives the command, so it gets its code page back, after Ctrl+C too. There is one console. */
static UINT code_page;

static BOOL WINAPI restore_console(DWORD event) {
    (void)event;
    if (code_page) SetConsoleOutputCP(code_page);
    return FALSE;
}

int os_run_command(int (*run)(int count, char **words), int count, char **words) {
    words = arguments_as_utf8(&count);
    if (!words) return EXIT_FAILURE;
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
    code_page = GetConsoleOutputCP();
    SetConsoleCtrlHandler(restore_console, TRUE);
    if (code_page) SetConsoleOutputCP(CP_UTF8);
    int status = run(count, words);
    (void)fflush(NULL);
    restore_console(0);
    return status;
}

bool os_has_terminal(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

int os_own_executable(char path[OS_PATH_SIZE]) {
    char started[OS_PATH_SIZE];
    int error = os_program_path(started);
    return error ? error : os_real_path(started, path);
}

bool os_is_program(const char *path) {
    OsStatus status;
    return !os_path_status(path, &status) && status.kind == OS_REGULAR_FILE;
}

typedef struct {
    char at[LONGEST_TEXT];
    size_t size; /* goes on counting when there is no more room */
} Line;

static void add_times(Line *line, char c, size_t times) {
    for (; times--; line->size++)
        if (line->size < LONGEST_TEXT) line->at[line->size] = c;
}

/* A program splits its line itself. Backslashes are plain, except that those before a quote come in pairs. */
static void add_quoted(Line *line, const char *word) {
    add_times(line, '"', 1);
    while (*word) {
        size_t slashes = strspn(word, "\\");
        word += slashes;
        add_times(line, '\\', !*word ? 2 * slashes : *word == '"' ? 2 * slashes + 1 : slashes);
        if (*word) add_times(line, *word++, 1);
    }
    add_times(line, '"', 1);
}

static int join_words(const char *const *words, wchar_t wide[LONGEST_LINE]) {
    static Line line;
    for (line.size = 0; *words; words++) {
        add_quoted(&line, *words);
        add_times(&line, words[1] ? ' ' : 0, 1);
    }
    return line.size > LONGEST_TEXT || windows_widen(line.at, wide, LONGEST_LINE) ? E2BIG : 0;
}

/* Windows would look in the working folder too, which may be a download. It would also give a batch file to cmd.exe,
 * which reads the words as commands. */
static int find_program(const char *name, wchar_t found[OS_PATH_SIZE]) {
    wchar_t wide[OS_PATH_SIZE];
    const wchar_t *folders = strpbrk(name, OS_SEPARATORS ":") ? L"." : _wgetenv(L"PATH");
    int error = folders && *folders ? windows_widen(name, wide, OS_PATH_SIZE) : ENOENT;
    if (error) return error;
    DWORD size = SearchPathW(folders, wide, L".exe", OS_PATH_SIZE, found, NULL);
    if (!size || size >= OS_PATH_SIZE) return ENOENT;
    const wchar_t *suffix = wcsrchr(found, L'.');
    return suffix && !_wcsicmp(suffix, L".exe") ? 0 : ENOEXEC;
}

/* Ctrl+C reaches the child too. This process then ends in order, and removes its scratch files. */
static BOOL WINAPI leave_to_child(DWORD event) { return event == CTRL_C_EVENT; }

int os_run_program(const char *const *words, OsOutcome *outcome) {
    static wchar_t line[LONGEST_LINE];
    wchar_t program[OS_PATH_SIZE];
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    int error = find_program(words[0], program);
    if (!error) error = join_words(words, line);
    if (!error) error = windows_error(CreateProcessW(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    if (error) return error;
    DWORD status = EXIT_FAILURE;
    SetConsoleCtrlHandler(leave_to_child, TRUE);
    WaitForSingleObject(child.hProcess, INFINITE);
    SetConsoleCtrlHandler(leave_to_child, FALSE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    *outcome = (OsOutcome){.status = (int)status};
    if (status > INT_MAX) (void)snprintf(outcome->death, sizeof outcome->death, "exception 0x%lX", status);
    return 0;
}

static int create_closed(const char *path, void *state) {
    (void)state;
    OsFile file;
    int error = os_create(path, &file);
    return error ? error : os_close(file);
}

/* It needs a name, since Python cannot open a file that is marked to be removed. */
int os_open_scratch(OsScratch *file) {
    int error = windows_take_temporary_name("nnferry-", file->path, create_closed, NULL);
    if (error) *file->path = 0;
    return error;
}

void os_close_scratch(OsScratch *file) {
    if (*file->path) os_remove_file(file->path);
    *file->path = 0;
}
