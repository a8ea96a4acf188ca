/* The inputs with which a program was exported: a pickle that is walked beside the inputs' pytree. */
#include "read/pt2/reader.h"

static bool is_key(const Pickled *p, const Attr *key) {
    return key->kind == ATTR_STRING ? pickled_is(p, key->s) : p->kind == PICKLED_INT && p->i == key->i;
}

/* The entry is at the child's own place, unless the dict has other entries or another order. */
static const Pickled *entry_for(const Pickled *dict, const Tree *tree, int64_t child) {
    int64_t count = dict->items.count / 2;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = 2 * ((child + i) % count);
        if (is_key(dict->items.at[at], &tree->children[child].key)) return dict->items.at[at + 1];
    }
    return NULL;
}

static const Pickled *child_of(const Pickled *p, const Tree *tree, int64_t child) {
    if (tree->kind == TREE_TUPLE || tree->kind == TREE_LIST) return pickled_item(p, child);
    const Pickled *entry = entry_for(p, tree, child);
    if (entry || p->kind != PICKLED_OBJECT) return entry;
    if (p->state->kind == PICKLED_DICT) return entry_for(p->state, tree, child);                /* a dataclass */
    return p->arguments->items.count == tree->count ? pickled_item(p->arguments, child) : NULL; /* a namedtuple */
}

static void find_samples(const Saved *saved, const Pickled *p, const Tree *tree, const Tensor **samples) {
    if (!p) return;
    for (int64_t i = 0; i < tree->count; i++) find_samples(saved, child_of(p, tree, i), &tree->children[i], samples);
    if (tree->kind != TREE_PORT) return;
    Arena *a = &saved->zip->cx->arena;
    Tensor t;
    if (p->kind == PICKLED_INT) t = tensor_from_ints(a, I64, (Ints){0}, &p->i);
    if (p->kind == PICKLED_INT || saved_tensor(saved, p, &t)) samples[tree->port] = COPY(a, Tensor, &t, 1);
}

const Tensor *const *pt2_samples(const Model *m) {
    Program program = *program_of(m);
    const Archive *archive = program.source;
    Arena *a = &m->cx->arena;
    Leaves leaves = {0};
    find_leaves(a, &program.inputs, &leaves);
    const Tensor **samples = NEW(a, const Tensor *, leaves.count);
    if (!archive->samples || !archive->samples->size || failed(m->cx)) return samples;
    Saved saved = open_saved(a, archive->zip, archive->samples);
    find_samples(&saved, saved.value, &program.inputs, samples);
    zip_check_views(archive->zip);
    blame(m->cx, "the sample inputs");
    return samples;
}
