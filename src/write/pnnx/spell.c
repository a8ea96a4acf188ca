/* Fitting a call to the first of its spellings that can say it. */
#include "write/pnnx/listing.h"
#include "write/pnnx/rules.h"

/* Constants that are numbers become literals. */
static Attr with_literals(Arena *a, const Node *n, Attr given, bool takes_numbers) {
    const Value *v = given.kind == ATTR_INPUT ? n->in[given.i] : NULL;
    if (is_constant_number(v) || (takes_numbers && is_constant(v) && rank_of(v) == 0 && !is_complex(dtype_of(v))))
        return literal_of(a, v);
    if (given.kind != ATTR_LIST) return given;
    Attr *items = NEW(a, Attr, given.list.count);
    for (int64_t i = 0; i < given.list.count; i++) items[i] = with_literals(a, n, given.list.at[i], takes_numbers);
    return list_attr(NULL, (Attrs){items, given.list.count});
}

static bool holds_kind(const Attr *attr, AttrKind kind) {
    for (int64_t i = 0; attr->kind == ATTR_LIST && i < attr->list.count; i++)
        if (holds_kind(&attr->list.at[i], kind)) return true;
    return attr->kind == kind;
}

/* A module holds a weight that nothing else uses. */
static bool add_weight(Arena *a, Operator *o, const char *name, const Attr *given) {
    if (given->kind == ATTR_NONE) return true;
    const Value *v = given->kind == ATTR_INPUT ? o->node->in[given->i] : NULL;
    if (!is_constant(v) || !has_one_use(v) || dtype_of(v) < F16 || dtype_of(v) > F64 || !tensor_count(v->tensor))
        return false;
    PUSH(a, o->weights, (Weight){name, v->tensor});
    return dtype_of(v) == o->weights.at[0].tensor->dtype;
}

static bool add_recurrent_weights(Arena *a, Operator *o, const Attr *given) {
    const Node *n = o->node;
    int64_t layers = call_argument(n, "num_layers")->i, count = item_count(given);
    bool both_ways = call_argument(n, "bidirectional")->i, biased = call_argument(n, "has_biases")->i;
    if (layers < 1 || layers > count || given->kind != ATTR_LIST) return false;
    Strings names = recurrent_weight_names(a, layers, both_ways, biased, count / (layers << both_ways) % 2);
    for (int64_t i = 0; i < count; i++)
        if (names.count != count || !add_weight(a, o, names.at[i], &given->list.at[i])) return false;
    return o->weights.count == count;
}

static const Tensor *weight_named(const Operator *o, const char *name) {
    for (int64_t i = 0; i < o->weights.count; i++)
        if (same_text(o->weights.at[i].name, name)) return o->weights.at[i].tensor;
    return NULL;
}

/* ATTR_NONE where the weights are not what the module would have. */
static Attr derived_size(const Operator *o, const char *key) {
    static const struct {
        const char *key, *weight;
        int rank, axis;
    } sizes[] = {{.key = "in_features", .weight = "weight", .rank = 2, .axis = 1},
                 {.key = "out_features", .weight = "weight", .rank = 2, .axis = 0},
                 {.key = "num_embeddings", .weight = "weight", .rank = 2, .axis = 0},
                 {.key = "embedding_dim", .weight = "weight", .rank = 2, .axis = 1},
                 {.key = "num_parameters", .weight = "weight", .rank = 1, .axis = 0},
                 {.key = "input_size", .weight = "weight_ih_l0", .rank = 2, .axis = 1},
                 {.key = "proj_size", .weight = "weight_hr_l0", .rank = 2, .axis = 0}};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const Tensor *t = same_text(sizes[i].key, key) ? weight_named(o, sizes[i].weight) : NULL;
        if (t && t->rank == sizes[i].rank) return int_attr(NULL, t->sizes[sizes[i].axis]);
    }
    const Tensor *recurrent = weight_named(o, "weight_hh_l0"), *projection = weight_named(o, "weight_hr_l0");
    if (same_text(key, "proj_size")) return int_attr(NULL, 0);
    if (same_text(key, "hidden_size") && recurrent)
        return int_attr(NULL, (projection ? projection : recurrent)->sizes[1]);
    bool of_input = same_text(key, "num_features") || same_text(key, "num_channels");
    return of_input && size_at(o->node->in[0], 1) > 0 ? int_attr(NULL, size_at(o->node->in[0], 1)) : (Attr){0};
}

static Attr derived_from_kernel(const Operator *o, const char *key) {
    const Tensor *w = weight_named(o, "weight");
    const Attr *groups = call_argument(o->node, "groups");
    if (!w || w->rank < 3 || groups->kind != ATTR_INT || groups->i > INT32_MAX) return (Attr){0};
    if (same_text(key, "kernel_size")) return ints_attr(NULL, (Ints){w->sizes + 2, w->rank - 2});
    bool first_axis = same_text(key, "in_channels") == starts_with(o->node->op->name, "conv_transpose");
    return int_attr(NULL, first_axis ? w->sizes[0] : w->sizes[1] * groups->i);
}

static Attr derived(const Operator *o, const char *key) {
    const Tensor *weight = weight_named(o, "weight"), *bias = weight_named(o, "bias");
    bool may_have_bias = find_argument(schema_of(o->node->graph->model, o->node->op), "bias");
    if (same_text(key, "bias")) {
        bool fits = !bias || (weight && bias->rank == 1 && (weight->rank > 2 || bias->sizes[0] == weight->sizes[0]));
        return (Attr){.kind = fits ? ATTR_BOOL : ATTR_NONE, .i = bias != NULL};
    }
    if (ends_with(key, "affine"))
        return (Attr){.kind = !may_have_bias || !weight == !bias ? ATTR_BOOL : ATTR_NONE, .i = weight != NULL};
    bool of_kernel = same_text(key, "kernel_size") || same_text(key, "in_channels") || same_text(key, "out_channels");
    return of_kernel ? derived_from_kernel(o, key) : derived_size(o, key);
}

static bool add_weights(Arena *a, Operator *o) {
    const Spelling *s = o->spelling;
    for (const Key *key = s->keys; key < s->keys + s->key_count; key++) {
        const Attr *given = key->kind == KEY_WEIGHT ? call_argument(o->node, key->parameter->name) : NULL;
        if (given && !(key->parameter->list ? add_recurrent_weights(a, o, given) : add_weight(a, o, key->name, given)))
            return false;
        if (given && starts_with(key->name, "running_") &&
            (given->kind == ATTR_NONE) != call_argument(o->node, "use_input_stats")->i)
            return false;
    }
    return true;
}

bool was_module(const Node *n, const char *type) {
    const char *class = program_of(n->graph->model) ? n->origin->source : NULL;
    return class && starts_with(class, "torch.nn.") && ends_with(class, strchr(type, '.'));
}

/* Whether the spelling can take that value there. */
static bool can_say(const Operator *o, const Key *key, const Attr *value) {
    const Spelling *s = o->spelling;
    const Parameter *p = key->parameter;
    if (s->flags & SPELT_BY_SCHEMA) return true;
    if (is_module(s) && p->kind != TAKES_TENSOR && holds_kind(value, ATTR_INPUT)) return false;
    if (key == s->keys && p->kind == TAKES_TENSOR && !p->list && !(s->flags & SPELT_AS_EXPRESSION))
        return value->kind == ATTR_INPUT && !holds_number(o->node->in[value->i]);
    return !p->list || value->kind == ATTR_NONE || !holds_kind(value, ATTR_NONE) || same_text(key->name, "expr");
}

static bool add_field(Arena *a, Operator *o, const Key *key) {
    const Parameter *p = key->parameter;
    Attr value = p ? with_literals(a, o->node, *call_argument(o->node, p->name),
                                   p->kind != TAKES_TENSOR && p->kind != TAKES_OTHER)
                   : key->preset;
    if (key->kind == KEY_WEIGHT || (p && !p->required && is_immaterial(p->name, &value))) return true;
    if (key->kind == KEY_HIDDEN) return same_literal(a, &value, &key->preset);
    if (key->kind == KEY_DERIVED && (value = derived(o, key->name)).kind == ATTR_NONE) return false;
    if (p && !can_say(o, key, &value)) return false;
    if (p && p->kind == TAKES_DEVICE) value = string_attr(NULL, "cpu");
    if (key->choices.count && (value.kind != ATTR_INT || value.i < 0 || value.i >= key->choices.count)) return false;
    if (key->choices.count) value = key->choices.at[value.i];
    PUSH(a, o->fields,
         (Field){.key = key,
                 .value = value,
                 .at_default = key->kind != KEY_CHOSEN && key->has_default && same_literal(a, &value, &key->preset)});
    return true;
}

static bool has_key_for(const Spelling *s, const Parameter *p) {
    for (int i = 0; i < s->key_count; i++)
        if (s->keys[i].parameter == p) return true;
    return false;
}

static bool has_tensor_input(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (!holds_number(n->in[i])) return true;
    return false;
}

static bool fits(Arena *a, Operator *o) {
    const Node *n = o->node;
    const Spelling *s = o->spelling;
    const Schema *schema = schema_of(n->graph->model, n->op);
    if (s->rank && (!n->in_count || rank_of(n->in[0]) != s->rank)) return false;
    if (s->flags & SPELT_AS_EXPRESSION && !has_tensor_input(n)) return false;
    for (const Attr *given = n->attrs.at; schema && given < n->attrs.at + n->attrs.count; given++) {
        const Parameter *p = find_argument(schema, given->name);
        if (!has_key_for(s, p) && !is_immaterial(given->name, given) &&
            (p->required || !same_literal(a, given, &p->preset)))
            return false;
    }
    if (is_module(s) && (!add_weights(a, o) || (!o->weights.count && !was_module(n, s->type)))) return false;
    for (int i = 0; i < s->key_count; i++)
        if (!add_field(a, o, &s->keys[i])) return false;
    return true;
}

/* For an op without a schema: its arguments as they were given. */
static const Spelling *spelling_as_given(Arena *a, const Node *n, bool on_numbers) {
    Key *keys = NEW(a, Key, n->attrs.count);
    for (int64_t i = 0; i < n->attrs.count; i++) {
        Parameter p = {
            .name = n->attrs.at[i].name, .kind = on_numbers ? TAKES_SCALAR : TAKES_OTHER, .keyword_only = !on_numbers};
        keys[i] = (Key){.kind = KEY_ARGUMENT, .name = p.name, .parameter = COPY(a, Parameter, &p, 1)};
    }
    Spelling s = {.type = format(a, "%s::%s", n->op->domain, n->op->name),
                  .op = n->op,
                  .flags = SPELT_BY_SCHEMA,
                  .keys = keys,
                  .key_count = (int)n->attrs.count};
    return COPY(a, Spelling, &s, 1);
}

Operator spell_call(Vocabulary *vocabulary, Arena *a, const Node *n) {
    if (n->op == &attention_module) return spell_attention(a, n);
    const NumberFunction *number = number_function(n->op);
    const Spelling *s = spellings_of_op(vocabulary, n->op);
    for (s = s ? s : spelling_as_given(a, n, number);; s = s->next_of_op) {
        Operator o = {.node = n, .spelling = s, .number = number};
        if (fits(a, &o) || !s->next_of_op) return o;
    }
}
