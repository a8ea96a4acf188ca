/* Einsum, and its reduction to sums, transposes and matrix products. */
#include "ops/nn_shared.h"

/* An axis's label is its letter's code. Those that an ellipsis stands for take the codes below MAX_RANK, the last one
 * the highest, so that they line up as broadcasting has it. */
enum { LABELS = 128 };

typedef struct {
    int count;
    uint8_t at[MAX_RANK];
} Labels;

typedef struct {
    Labels *in, out;
    int uses[LABELS];
} Equation;

static int label_position(const Labels *labels, int label) {
    for (int i = 0; i < labels->count; i++)
        if (labels->at[i] == label) return i;
    return -1;
}

static bool has_label(const Labels *labels, int label) { return label_position(labels, label) >= 0; }

static bool add_label(Labels *labels, int label) {
    if (labels->count == MAX_RANK) return false;
    labels->at[labels->count++] = (uint8_t)label;
    return true;
}

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/* Reads up to the next comma or arrow. An ellipsis stands for `hidden` axes. */
static bool parse_labels(const char **text, int hidden, Labels *labels) {
    for (bool elided = false; **text && **text != ',' && **text != '-'; ++*text) {
        if (!elided && starts_with(*text, "...")) {
            for (int label = MAX_RANK - hidden; label < MAX_RANK; label++)
                if (!add_label(labels, label)) return false;
            elided = true;
            *text += 2;
        } else if (**text != ' ' && !(is_letter(**text) && add_label(labels, **text))) {
            return false;
        }
    }
    return true;
}

static const char *parse_output(const char *text, Equation *q) {
    int hidden = 0;
    for (int label = 0; label < MAX_RANK; label++) hidden += q->uses[label] > 0;
    for (int label = 0; !*text && label < LABELS; label++)
        if ((label < MAX_RANK ? q->uses[label] : q->uses[label] == 1) && !add_label(&q->out, label))
            return "gives too many axes";
    if (!*text) return NULL;
    if (*text == ',') return "has more terms than there are inputs";
    if (!starts_with(text, "->")) return "is malformed";
    text += 2;
    if (!parse_labels(&text, hidden, &q->out) || *text) return "is malformed";
    for (int i = 0; i < q->out.count; i++)
        if (!q->uses[q->out.at[i]] || label_position(&q->out, q->out.at[i]) != i)
            return "has a result label that is repeated, or in no input";
    return NULL;
}

/* Returns what is wrong with it, or null. */
static const char *parse_equation(Arena *a, const Node *n, Equation *q) {
    const char *text = attr_string(n, "equation");
    *q = (Equation){NEW(a, Labels, n->in_count)};
    for (int i = 0; i < n->in_count; i++) {
        if (i && *text++ != ',') return "has fewer terms than there are inputs";
        const char *again = text;
        Labels letters = {0};
        if (!parse_labels(&text, 0, &letters)) return "is malformed";
        parse_labels(&again, (int)max_int(rank_of(n->in[i]) - letters.count, 0), &q->in[i]);
        if (q->in[i].count != rank_of(n->in[i])) return "does not match the inputs' axes";
        for (int k = 0; k < q->in[i].count; k++) q->uses[q->in[i].at[k]]++;
    }
    return parse_output(text, q);
}

static void einsum_shape(Infer *s) {
    Equation q;
    const char *fault = parse_equation(s->scratch, s->node, &q);
    if (!REQUIRE(s, !fault, "the equation \"%s\" %s", attr_string(s->node, "equation"), fault)) return;
    Dims *sizes = NEW(s->scratch, Dims, LABELS), dims = {q.out.count};
    for (int i = 0; i < s->node->in_count; i++) {
        for (int k = 0; k < q.in[i].count; k++) {
            Dim first = dim_at(s->in[i], label_position(&q.in[i], q.in[i].at[k]));
            Dim size = need_same(s, first, dim_at(s->in[i], k), "the sizes of a diagonal");
            broadcast_into(s, &sizes[q.in[i].at[k]], 1, &size);
        }
    }
    for (int i = 0; i < dims.rank; i++) dims.at[i] = sizes[q.out.at[i]].at[0];
    set_dims(s, 0, &dims);
}

static Dim einsum_flops(const Node *n) {
    Arena temporary = {.cx = n->graph->model->cx};
    Equation q;
    Dim flops = parse_equation(&temporary, n, &q) ? dim_unknown() : dim_times(count_of(n->out[0]), n->in_count);
    for (int i = 0; i < n->in_count; i++) {
        for (int k = 0; k < q.in[i].count; k++) {
            int label = q.in[i].at[k];
            if (!q.uses[label] || has_label(&q.out, label) || size_at(n->in[i], k) == 1) continue;
            flops = dim_mul(flops, dim_at(n->in[i], k));
            q.uses[label] = 0;
        }
    }
    arena_free(&temporary);
    return flops;
}

typedef struct {
    Value *value;
    Labels labels;
} Factor;

/* Those of `labels` that are in `set`, or else those that are not. */
static Labels filter_labels(const Labels *labels, const Labels *set, bool inside) {
    Labels kept = {0};
    for (int i = 0; i < labels->count; i++)
        if (has_label(set, labels->at[i]) == inside) add_label(&kept, labels->at[i]);
    return kept;
}

static Labels join_labels(Builder *b, Labels first, const Labels *second, const Labels *third) {
    bool fits = true;
    for (int i = 0; i < second->count; i++) fits &= add_label(&first, second->at[i]);
    for (int i = 0; i < third->count; i++) fits &= add_label(&first, third->at[i]);
    if (!fits) refuse(b, "a partial product has more than %d axes", MAX_RANK);
    return first;
}

static void drop_axis(Labels *labels, int axis) {
    memmove(labels->at + axis, labels->at + axis + 1, (size_t)(--labels->count - axis));
}

static Value *in_order(Builder *b, const Factor *f, const Labels *order) {
    int64_t perm[MAX_RANK];
    for (int i = 0; i < order->count; i++) perm[i] = label_position(&f->labels, order->at[i]);
    return permute(b, f->value, (Ints){perm, order->count});
}

/* A diagonal is every (size + 1)th element of two merged axes. */
static void take_diagonals(Builder *b, Factor *f) {
    for (int axis = f->labels.count - 1; axis > 0; axis--) {
        int first = label_position(&f->labels, f->labels.at[axis]);
        if (first == axis) continue;
        Value *size = size_value(b, f->value, axis);
        Value *merged = merge_axes(b, move_axis(b, f->value, axis, first + 1), first, first + 2);
        f->value = OP(b, Gather, merged, Mul(b, iota(b, size), Add(b, size, 1)), ATTR("axis", first));
        drop_axis(&f->labels, axis);
    }
}

/* Takes out the axes that nothing else needs: by a sum, or because they only broadcast against `other`. */
static void drop_lone_axes(Builder *b, Factor *f, const Factor *other, const Equation *q) {
    for (int axis = f->labels.count - 1; axis >= 0; axis--) {
        int label = f->labels.at[axis], shared = label_position(&other->labels, label);
        if (q->uses[label] || has_label(&q->out, label)) continue;
        if (size_at(f->value, axis) == 1)
            f->value = Squeeze(b, f->value, INTS(axis));
        else if (shared < 0 || size_at(other->value, shared) == 1)
            f->value = reduce_axes(b, &op_ReduceSum, f->value, INTS(axis), false);
        else
            continue;
        drop_axis(&f->labels, axis);
    }
}

/* `q->uses` counts the inputs that are still to come. */
static Factor contract(Builder *b, Factor left, Factor right, const Equation *q) {
    drop_lone_axes(b, &left, &right, q);
    drop_lone_axes(b, &right, &left, q);
    Labels shared = filter_labels(&left.labels, &right.labels, true), batch = {0}, inner = {0};
    Labels rows = filter_labels(&left.labels, &shared, false), columns = filter_labels(&right.labels, &shared, false);
    for (int i = 0; i < shared.count; i++)
        add_label(q->uses[shared.at[i]] || has_label(&q->out, shared.at[i]) ? &batch : &inner, shared.at[i]);
    Labels left_order = join_labels(b, batch, &rows, &inner), right_order = join_labels(b, batch, &inner, &columns);
    Value *x = in_order(b, &left, &left_order), *y = in_order(b, &right, &right_order);
    int at = batch.count;
    Value *sizes = SIZES(b, sizes_value(b, x, at, at + rows.count), sizes_value(b, y, at + inner.count, MAX_RANK));
    x = merge_axes(b, merge_axes(b, x, at + rows.count, left_order.count), at, at + rows.count);
    y = merge_axes(b, merge_axes(b, y, at + inner.count, right_order.count), at, at + inner.count);
    Value *product = inner.count ? MatMul(b, x, y) : Mul(b, x, y);
    return (Factor){reshape_to(b, product, SIZES(b, sizes_value(b, product, 0, at), sizes)),
                    join_labels(b, batch, &rows, &columns)};
}

static Value *einsum(Builder *b, Node *n) {
    Equation q;
    if (!inputs_are_known(b, n) || parse_equation(b->arena, n, &q)) return NULL;
    Factor result = {0};
    for (int i = 0; i < n->in_count; i++) {
        Factor next = {n->in[i], q.in[i]};
        for (int k = 0; k < next.labels.count; k++) q.uses[next.labels.at[k]]--;
        take_diagonals(b, &next);
        result = i ? contract(b, result, next, &q) : next;
    }
    drop_lone_axes(b, &result, &(Factor){0}, &q);
    return in_order(b, &result, &q.out);
}

DEFINE_OP(Einsum, "(inputs...: T) {equation: string} -> T; T: number", .shape = einsum_shape, .decompose = einsum,
          .flops = einsum_flops);
