#include "formats/onnx/traces.h"

#include <ctype.h>

enum { LONGEST_EXTENSION = 11 };

static Bytes from(Bytes text, size_t start) { return (Bytes){text.at + start, text.size - start}; }
static bool is_one_of(uint8_t c, const char *set) { return c && strchr(set, c); }

/* `File "net.py", line 7`; `net.py(7): forward`, as TorchScript writes it; and `net.py:7`. */
bool has_stack_trace(Bytes text) {
    static const char *const frames[] = {"\", line ", ".py(", ".py:"};
    for (size_t i = 0; i < text.size; i++) {
        for (int k = 0; (text.at[i] == '"' || text.at[i] == '.') && k < COUNT_OF(frames); k++) {
            size_t end = i + strlen(frames[k]);
            if (end < text.size && bytes_start_with(from(text, i), frames[k]) && isdigit(text.at[end])) return true;
        }
    }
    return false;
}

/* Where people keep their files. Tensors have names such as `/model.0/conv/Conv`, so a slash alone says little. */
static bool has_known_root(Bytes word) {
    static const char *const roots[] = {"/home/", "/Users/", "/root/",    "/usr/",       "/opt/",     "/tmp/",
                                        "/var/",  "/mnt/",   "/media/",   "/workspace/", "/content/", "/kaggle/",
                                        "/srv/",  "/data/",  "/scratch/", "/Volumes/",   "~/",        "file://"};
    for (int i = 0; i < COUNT_OF(roots); i++)
        if (bytes_start_with(word, roots[i])) return true;
    return word.size > 3 && isalpha(word.at[0]) && word.at[1] == ':' && is_one_of(word.at[2], "/\\") &&
           (isupper(word.at[0]) || word.at[3] == '\\' || isupper(word.at[3]));
}

static bool has_extension(Bytes word) {
    size_t start = word.size;
    while (start && (islower(word.at[start - 1]) || isdigit(word.at[start - 1]))) start--;
    return start && start < word.size && word.size - start <= LONGEST_EXTENSION && word.at[start - 1] == '.' &&
           islower(word.at[start]);
}

static size_t word_end(Bytes text, size_t at) {
    while (at < text.size && text.at[at] > ' ' && !is_one_of(text.at[at], "\"'`,;|<>()[]{}")) at++;
    return at;
}

/* Where the last part of a path starts. A backslash at its end escapes a quote, and a slash there ends a folder. */
static size_t last_part(Bytes path) {
    size_t end = path.size;
    while (end && is_one_of(path.at[end - 1], "/\\")) end--;
    while (end && !is_one_of(path.at[end - 1], "/\\")) end--;
    return end;
}

/* A folder's name may hold a space, as in `C:\Users\A B\net.pt`: the next word then goes on with the path. */
static size_t path_end(Bytes text, size_t start) {
    size_t end = word_end(text, start);
    while (end < text.size && text.at[end] == ' ' && !has_extension((Bytes){text.at + start, end - start})) {
        Bytes next = {text.at + end + 1, word_end(text, end + 1) - end - 1};
        if (last_part(next) < 2 || has_known_root(next)) break;
        end += 1 + next.size;
    }
    return end;
}

static bool starts_path(Bytes text, size_t at) {
    if (at && text.at[at - 1] > ' ' && !is_one_of(text.at[at - 1], "\"'`=:,;|<([{")) return false;
    if (has_known_root(from(text, at))) return true;
    bool is_absolute = text.at[at] == '/' && !bytes_start_with(from(text, at), "//");
    if (!is_absolute && !bytes_start_with(from(text, at), "\\\\")) return false;
    Bytes word = {text.at + at, word_end(text, at) - at};
    return last_part(word) > 2 && has_extension(word);
}

Bytes without_folders(Arena *a, Bytes text) {
    Text kept = {.arena = a};
    size_t copied = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (!starts_path(text, at)) continue;
        size_t end = path_end(text, at);
        text_add_bytes(&kept, (Bytes){text.at + copied, at - copied});
        copied = at + last_part((Bytes){text.at + at, end - at});
        at = end;
    }
    if (!copied) return text;
    text_add_bytes(&kept, from(text, copied));
    return (Bytes){(const uint8_t *)kept.at, kept.size};
}

bool is_trace_entry(Arena *a, Bytes key, Bytes value) {
    return has_stack_trace(value) || ends_with(arena_text(a, key), "stack_trace");
}
