/* The command line: finds the command, parses its arguments, and prints help. */
#include "cli/cli.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_COMPLAINT = 4096 };

typedef struct {
    const char *name, *usage, *help;
    int (*run)(const Arguments *a);
    int files;                    /* how many it takes */
    int (*run_raw)(char **words); /* in place of the two above, for another tool's command line */
} Command;

static const Command commands[] = {
    {.name = "convert",
     .usage = "MODEL -o OUT [-o OUT...]",
     .help = "convert to the format that each name gives",
     .run = convert_command,
     .files = 1},
    {.name = "inspect",
     .usage = "MODEL",
     .help = "show ports, ops, parameters, FLOPs, and which targets take it",
     .run = inspect_command,
     .files = 1},
    {.name = "run",
     .usage = "MODEL -i A.npy [-i B.npy...] -o DIR",
     .help = "evaluate a model, and write DIR/output_0.npy...",
     .run = run_command,
     .files = 1},
    {.name = "verify",
     .usage = "MODEL CONVERTED",
     .help = "run both in their own runtimes, and compare; give it the options of the conversion",
     .run = verify_command,
     .files = 2},
    {.name = "testcase",
     .usage = "MODEL -o DIR",
     .help = "write an ONNX test case: model.onnx, test_data_set_N and meta.json",
     .run = testcase_command,
     .files = 1},
    {.name = "ops", .usage = "", .help = "show the support matrix", .run = ops_command},
    {.name = "pnnx", .help = "convert to PNNX and ncnn, with pnnx's keys and file names", .run_raw = pnnx_command},
    {.name = "onnx2tf", .help = "convert to TFLite, with onnx2tf's flags and file names", .run_raw = onnx2tf_command},
    {0},
};

/* Where an option of the command line's own goes. Python reads the others from `Arguments.options`. */
typedef enum { FOR_PYTHON, OUTPUT, INPUT, AS_JSON, QUIET, VERIFY } Kind;

typedef struct {
    nnferry_option about;
    Kind kind;
    const char *brief;
} OwnOption;

#define RUNNERS "convert run verify testcase"

static const OwnOption own_options[] = {
    {.about =
         {.name = "output", .value = "PATH", .commands = "convert run testcase", .help = "where to write (also -o)"},
     .kind = OUTPUT,
     .brief = "-o"},
    {.about = {.name = "input",
               .value = "[NAME=]FILE.npy",
               .commands = RUNNERS,
               .help = "an input's value; to verify, pictures too (also -i)"},
     .kind = INPUT,
     .brief = "-i"},
    {.about = {.name = "json", .commands = "convert inspect verify ops", .help = "print the result as JSON"},
     .kind = AS_JSON},
    {.about = {.name = "quiet", .commands = RUNNERS, .help = "print nothing but errors and notes (also -q)"},
     .kind = QUIET,
     .brief = "-q"},
    {.about = {.name = "verify",
               .commands = "convert",
               .help = "run the model and each output in their own runtimes, and compare"},
     .kind = VERIFY},
    {.about = {.name = "reference",
               .value = "framework|eval",
               .commands = "convert verify testcase",
               .help = "what runs the source; eval needs neither PyTorch nor ONNX Runtime"}},
    {.about = {.name = "samples",
               .value = "N",
               .commands = "convert verify testcase",
               .help = "how many sets of inputs to run"}},
    {.about = {.name = "tolerance",
               .value = "SHARE",
               .commands = "convert verify",
               .help = "the largest error, as a share of an output's range; 1e-3 for float32"}},
    {.about = {.name = "no-model-overwrite",
               .commands = "testcase",
               .help = "keep an existing model, and add to its data sets"}},
    {.about = {.name = "no-metadata", .commands = "testcase", .help = "write no meta.json"}},
    {.about =
         {.name = "user-meta", .value = "JSON", .commands = "testcase", .help = "an object to store in meta.json"}},
    {.about = {.name = "strip-large-tensor-data",
               .commands = "testcase",
               .help = "keep only the mean and variance of large tensors"}},
    {.about = {.name = "large-tensor-threshold",
               .value = "N",
               .commands = "testcase",
               .help = "a tensor of more elements is large; by default, 100"}},
    {.about.name = NULL},
};

int complain(int status, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    clear_progress();
    char message[LONGEST_COMPLAINT];
    (void)vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    for (unsigned char *at = (unsigned char *)message; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) memset(at, '?', 2); /* U+0080 to U+009F */
        if (iscntrl(*at)) *at = '?';
    }
    (void)fprintf(stderr, "nnferry: %s\n", message);
    return status;
}

int report_status(const Arguments *a, nnferry_status status) {
    if (!status) return 0;
    clear_progress();
    (void)fprintf(stderr, "nnferry: %s\n", nnferry_error(a->context));
    return (int)status;
}

static void print_option(FILE *to, const nnferry_option *o) {
    int width = fprintf(to, "  %s%s %s", o->name[1] ? "--" : "-", o->name, o->value ? o->value : "");
    (void)fprintf(to, "%*s%s\n", width < 34 ? 34 - width : 1, "", o->help);
}

static bool takes(const Command *command, const nnferry_option *o) { return strstr(o->commands, command->name); }

static int print_help(FILE *to, const Command *command) {
    if (!command) {
        (void)fputs("usage: nnferry COMMAND [options]\n\n", to);
        for (const Command *c = commands; c->name; c++) (void)fprintf(to, "  %-10s%s\n", c->name, c->help);
        (void)fputs("\n`nnferry COMMAND --help` lists a command's options, and `nnferry --version` the version.\n", to);
        return 0;
    }
    (void)fprintf(to, "usage: nnferry %s %s [options]\n%s\n\n", command->name, command->usage, command->help);
    for (const OwnOption *own = own_options; own->about.name; own++)
        if (takes(command, &own->about)) print_option(to, &own->about);
    for (size_t i = 0; nnferry_option_at(i); i++)
        if (takes(command, nnferry_option_at(i))) print_option(to, nnferry_option_at(i));
    return 0;
}

/* One option as typed: `--name value`, `--name=value`, `-O2` or `-O 2`. */
typedef struct {
    char name[64];
    const char *value;
} Typed;

static Typed split_option(const char *word) {
    Typed t = {0};
    size_t size = word[1] == '-' || (word[2] && !strchr("Oio", word[1])) ? strcspn(word, "=") : 2;
    (void)snprintf(t.name, sizeof t.name, "%.*s", (int)size, word);
    for (char *at = t.name; (at = strchr(at, '_'));) *at = '-';
    if (word[size]) t.value = word + size + (word[size] == '=');
    return t;
}

static bool is_named(const nnferry_option *o, const Typed *t) {
    return !strcmp(o->name, t->name + strspn(t->name, "-"));
}

static const OwnOption *find_own_option(const Typed *t) {
    for (const OwnOption *own = own_options; own->about.name; own++)
        if (is_named(&own->about, t) || (own->brief && !strcmp(own->brief, t->name))) return own;
    return NULL;
}

static const nnferry_option *find_library_option(const Typed *t) {
    for (size_t i = 0; nnferry_option_at(i); i++)
        if (is_named(nnferry_option_at(i), t)) return nnferry_option_at(i);
    return NULL;
}

static void add_word(Words *words, const char *word) { words->at[words->count++] = word; }

static int set_own(Arguments *a, const OwnOption *own, const char *value) {
    if (!own->about.value && value) return complain(NNFERRY_BAD_USAGE, "a switch takes no value, such as '%s'", value);
    if (own->kind == OUTPUT) add_word(&a->outputs, value);
    if (own->kind == INPUT) add_word(&a->inputs, value);
    a->json |= own->kind == AS_JSON;
    a->quiet |= own->kind == QUIET;
    a->verify |= own->kind == VERIFY;
    return 0;
}

/* Takes the option at `**words`, and its value. The library has the message for one that nobody knows. */
static int take_option(const Command *command, Arguments *a, char ***words) {
    Typed t = split_option(**words);
    const OwnOption *own = find_own_option(&t);
    const nnferry_option *o = own ? &own->about : find_library_option(&t);
    if (o) {
        if (!takes(command, o)) return complain(NNFERRY_BAD_USAGE, "%s does not take %s", command->name, t.name);
        if (o->value && !t.value) t.value = *++*words;
        if (o->value && !t.value) return complain(NNFERRY_BAD_USAGE, "%s needs a value: %s", t.name, o->value);
        add_word(&a->options, o->name);
        add_word(&a->options, t.value ? t.value : "true");
    }
    if (own) return set_own(a, own, t.value);
    return report_status(a, nnferry_set(a->context, t.name, t.value));
}

static bool is_help(const char *word) { return !strcmp(word, "--help") || !strcmp(word, "-h"); }

static int parse_and_run(const Command *command, Arguments *a, char **words) {
    for (bool options = true; *words; words++) {
        int status = 0;
        if (options && is_help(*words)) return print_help(stdout, command);
        if (options && !strcmp(*words, "--"))
            options = false;
        else if (options && **words == '-' && (*words)[1])
            status = take_option(command, a, &words);
        else
            add_word(&a->files, *words);
        if (status) return status;
    }
    if (a->files.count > command->files)
        return complain(NNFERRY_BAD_USAGE, "unexpected '%s'; usage: nnferry %s %s", a->files.at[command->files],
                        command->name, command->usage);
    if (a->files.count < command->files)
        return complain(NNFERRY_BAD_USAGE, "a file is missing; usage: nnferry %s %s", command->name, command->usage);
    listen_on_terminal(a);
    return command->run(a);
}

static int run(const Command *command, int count, char **words) {
    const char **room = (const char **)calloc(5 * (size_t)count, sizeof *room);
    Arguments a = {nnferry_create(), {room}};
    if (room) {
        a.outputs.at = room + count;
        a.inputs.at = a.outputs.at + count;
        a.options.at = a.inputs.at + count;
    }
    int status = room && a.context ? parse_and_run(command, &a, words) : complain(NNFERRY_BAD_INPUT, "out of memory");
    nnferry_destroy(a.context);
    free((void *)room);
    return status;
}

static const Command *find_command(const char *name) {
    for (const Command *c = commands; name && c->name; c++)
        if (!strcmp(c->name, name)) return c;
    return NULL;
}

static int dispatch(int count, char **words) {
    const Command *command = find_command(words[1]);
    if (command) return command->run_raw ? command->run_raw(words + 2) : run(command, count, words + 2);
    if (count > 1 && !strcmp(words[1], "--version")) return printf("nnferry %s\n", nnferry_version()) < 0;
    if (count > 1 && (is_help(words[1]) || !strcmp(words[1], "help"))) {
        command = find_command(words[2]);
        return command && command->run_raw ? command->run_raw((char *[]){"--help", NULL}) : print_help(stdout, command);
    }
    if (count > 1) complain(0, "there is no command '%s'", words[1]);
    print_help(stderr, NULL);
    return NNFERRY_BAD_USAGE;
}

static int run_command_line(int count, char **words) {
    int status = count ? dispatch(count, words) : NNFERRY_BAD_USAGE;
    if (!status && (fflush(stdout) || ferror(stdout))) return complain(NNFERRY_BAD_INPUT, "cannot write the result");
    return status == NNFERRY_INTERNAL_ERROR ? EXIT_FAILURE : status;
}

int main(int count, char **words) { return os_run_command(run_command_line, count, words); }
