/* Which calls return their argument's memory. A schema says only that a call may, and some that do are not marked. */
#include "aten/functionalize/alias.h"
#include "aten/schema.h"

/* PyTorch decided at the sizes that it traced with, and took each size that comes from data to be above 1. */
static int64_t traced(Dim d) { return dim_example(d, 2).value; }

static bool is_contiguous(const Type *t) {
    uint64_t stride = 1;
    for (int i = t->rank - 1; t->strides && i >= 0; i--) {
        int64_t size = traced(t->dims[i]);
        if (size != 1 && (uint64_t)traced(t->strides[i]) != stride) return false;
        stride *= (uint64_t)size;
    }
    return true;
}

static bool same_strides(const Type *a, const Type *b) {
    if (!a->strides || !b->strides) return true;
    for (int i = 0; i < a->rank; i++)
        if (traced(a->dims[i]) != 1 && traced(a->strides[i]) != traced(b->strides[i])) return false;
    return true;
}

bool same_layout(const Type *a, const Type *b) {
    if (!types_equal(a, b) || !a->strides || !b->strides || !dim_equal(a->offset, b->offset)) return false;
    for (int i = 0; i < a->rank; i++)
        if (!dim_is(a->dims[i], 1) && !dim_equal(a->strides[i], b->strides[i])) return false;
    return true;
}

typedef Aliasing AliasRule(const Node *call, const Type *from, const Type *to);

static Aliasing never(const Node *call, const Type *from, const Type *to) {
    (void)call;
    (void)from;
    (void)to;
    return OWN_MEMORY;
}

static Aliasing plain_view(const Node *call, const Type *from, const Type *to) {
    (void)call;
    (void)from;
    (void)to;
    return PLAIN_VIEW;
}

static Aliasing overlapping_view(const Node *call, const Type *from, const Type *to) {
    (void)call;
    (void)from;
    (void)to;
    return OVERLAPPING_VIEW;
}

static Aliasing if_unchanged(const Node *call, const Type *from, const Type *to) {
    bool unchanged = types_equal(from, to) && same_strides(from, to) && !call_argument(call, "copy")->i;
    return unchanged ? SAME_TENSOR : OWN_MEMORY;
}

static Aliasing if_real(const Node *call, const Type *from, const Type *to) {
    return is_complex(from->dtype) ? OWN_MEMORY : if_unchanged(call, from, to);
}

static Aliasing dropout(const Node *call, const Type *from, const Type *to) {
    const Attr *p = call_argument(call, "p");
    bool idle = !call_argument(call, "train")->i || (p->kind == ATTR_FLOAT ? p->f == 0 : p->kind == ATTR_INT && !p->i);
    return idle ? if_unchanged(call, from, to) : OWN_MEMORY;
}

/* A copy is contiguous, and a view is contiguous only if its source is. */
static Aliasing reshape(const Node *call, const Type *from, const Type *to) {
    bool returns_self = calls_one_of(call, "flatten") && from->rank == to->rank;
    return returns_self || is_contiguous(from) || !is_contiguous(to) ? PLAIN_VIEW : OWN_MEMORY;
}

static Aliasing broadcast(const Node *call, const Type *from, const Type *to) {
    (void)call;
    return dim_equal(type_count(from), type_count(to)) ? PLAIN_VIEW : OVERLAPPING_VIEW;
}

/* With one operand and nothing to sum, it only permutes and takes diagonals. */
static Aliasing einsum(const Node *call, const Type *from, const Type *to) {
    const char *equation = attr_string(call, "equation"), *arrow = strstr(equation, "->");
    if (call->in_count != 1 || (!arrow && from->rank != to->rank)) return OWN_MEMORY;
    for (const char *c = equation; arrow && c < arrow; c++)
        if (*c != ' ' && !strchr(arrow, *c)) return OWN_MEMORY;
    return PLAIN_VIEW;
}

static const struct {
    const char *calls;
    AliasRule *rule;
} rules[] = {
    {.calls = "reshape reshape_as flatten ravel", .rule = reshape},
    {.calls = "alias detach contiguous to type_as positive pin_memory sum_to_size to_dense cartesian_prod",
     .rule = if_unchanged},
    {.calls = "resolve_conj resolve_neg conj_physical", .rule = if_real},
    {.calls = "dropout feature_dropout alpha_dropout feature_alpha_dropout", .rule = dropout},
    {.calls = "expand expand_as broadcast_to broadcast_tensors meshgrid", .rule = broadcast},
    {.calls = "as_strided unfold", .rule = overlapping_view},
    {.calls = "_unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk atleast_1d atleast_2d atleast_3d",
     .rule = plain_view},
    {.calls = "einsum", .rule = einsum},
    {.calls = "lift_fresh", .rule = never}, /* a literal, which is new in each call */
};

Aliasing aliasing_of(const Node *call, int output, int *input) {
    const Schema *schema = schema_of(call->graph->model, call->op);
    if (!schema || !schema->argument_count || !schema->result_count) return OWN_MEMORY;
    *input = schema->arguments[0].list ? output : 0;
    if (*input >= call->in_count || is_python_number(call->in[*input])) return OWN_MEMORY;
    const Type *from = call->in[*input]->type, *to = call->out[output]->type;
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (calls_one_of(call, rules[i].calls)) return rules[i].rule(call, from, to);
    if (!schema->results[0].aliased) return OWN_MEMORY;
    return same_text(call->op->domain, "aten") ? PLAIN_VIEW : OVERLAPPING_VIEW;
}
