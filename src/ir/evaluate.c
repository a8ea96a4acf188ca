#include "ir/evaluate.h"

#include "ir/build.h"
#include "ir/infer.h"

#include <math.h>

/* What folding one node may take: elements beyond those that its inputs store, and arithmetic. */
static const double MOST_NEW_ELEMENTS = 0x1p26;
static const int64_t MOST_FLOPS = (int64_t)1 << 32;

/* An output that was written in another dtype than its own. */
struct Staged {
    DType dtype;
    const void *elements;
};

bool eval_fail(Eval *e, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(e->cx, BAD_INPUT, pattern, arguments);
    va_end(arguments);
    return false;
}

bool wanted(const Eval *e, int output) {
    return output < e->node->out_count && (e->node->state == NODE_FLOATING || is_used(e->node->out[output]));
}

static const void *in_as(Eval *e, int input, DType dtype) {
    return input < e->node->in_count && e->in[input] ? tensor_elements(e->scratch, e->in[input], dtype) : NULL;
}

const double *in_floats(Eval *e, int input) { return in_as(e, input, F64); }
const int64_t *in_ints(Eval *e, int input) { return in_as(e, input, I64); }
const float *in_f32(Eval *e, int input) { return in_as(e, input, F32); }

void set_out_sizes(Eval *e, int output, Ints sizes) { e->out[output] = tensor_over(e->out[output].dtype, sizes, NULL); }

void *out_as(Eval *e, int output, DType dtype) {
    Tensor *t = &e->out[output];
    *t = tensor_new(e->keep, t->dtype, tensor_sizes(t));
    if (dtype == t->dtype) return tensor_buffer(t);
    void *elements = arena_buffer(e->scratch, tensor_count(t), dtype_size(dtype));
    e->staged[output] = (Staged){dtype, elements};
    return elements;
}

static void round_staged(const Eval *e) {
    for (int i = 0; i < e->node->out_count; i++) {
        const Staged *s = &e->staged[i];
        Tensor *t = &e->out[i];
        if (s->elements) convert_elements(t->dtype, tensor_buffer(t), s->dtype, s->elements, 1, tensor_count(t));
    }
}

static Tensor tensor_of_type(const Type *type) {
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < type->rank; i++) sizes[i] = dim_is_static(type->dims[i]) ? type->dims[i].value : -1;
    return tensor_over(type->dtype, (Ints){sizes, type->rank}, NULL);
}

/* A stand-in for the node whose inputs are constants. A value that is present has shed its `optional`. */
static Node with_constants(Model *m, const Node *n, const Tensor *const *in) {
    Node bound = *n;
    bound.in = NEW(&m->scratch, Value *, n->in_count);
    for (int i = 0; i < n->in_count; i++) bound.in[i] = in[i] ? constant_new(m, in[i], NULL) : NULL;
    return bound;
}

/* With every input a constant, building the decomposition folds all of it. */
static void evaluate_decomposition(Model *m, Eval *e, Node *bound) {
    Arena temporary = {.cx = m->cx};
    Builder b = builder_before(bound);
    b.folding = FOLD_EVERYTHING;
    b.data = &temporary;
    b.runner = e->runner;
    also_replace(&b, bound->out[0], bound->op->decompose(&b, bound));
    for (int64_t i = 0; i < b.replacements.count && !failed(m->cx); i++) {
        Replacement r = b.replacements.at[i];
        if (is_constant(r.with)) e->out[r.old->index] = tensor_copy(e->keep, r.with->tensor);
    }
    arena_free(&temporary);
}

/* A size that is not known yet counts as 1. */
static double least_count(const Tensor *t) {
    double count = 1;
    for (int i = 0; i < t->rank; i++) count *= t->sizes[i] < 0 ? 1 : (double)t->sizes[i];
    return count;
}

/* A few bytes of a file can ask for gigabytes, or for hours. The steps of a decomposition come through here too. */
static bool is_cheap(const Eval *e) {
    const Node *n = e->node;
    double stored = 0, largest = 0;
    for (int i = 0; i < n->in_count; i++) {
        Tensor distinct = e->in[i] ? tensor_unbroadcast(e->in[i]) : (Tensor){0};
        stored += least_count(&distinct);
        largest = fmax(largest, e->in[i] ? least_count(e->in[i]) : 0);
    }
    for (int i = 0; i < n->out_count; i++) largest = fmax(largest, wanted(e, i) ? least_count(&e->out[i]) : 0);
    Dim flops = n->op->flops ? n->op->flops(n) : dim_of(0);
    return dim_is_static(flops) && flops.value >= 0 && flops.value <= MOST_FLOPS &&
           largest <= stored + MOST_NEW_ELEMENTS;
}

/* Copies of the outputs, with the types of this very run. */
static Value **typed_outputs(Model *m, const Node *bound, const Infer *s) {
    Value **outputs = NEW(&m->scratch, Value *, bound->out_count);
    for (int i = 0; i < bound->out_count; i++) {
        outputs[i] = COPY(&m->scratch, Value, bound->out[i], 1);
        outputs[i]->type = &s->out[i];
    }
    return outputs;
}

static void evaluate_bound(Model *m, Eval *e, Node *bound) {
    Infer s;
    const Op *op = bound->op;
    if (!infer_types(m, bound, &s)) return;
    for (int i = 0; i < bound->out_count; i++) e->out[i] = tensor_of_type(&s.out[i]);
    bound->out = typed_outputs(m, bound, &s);
    if (!e->runner && !(op->flags & OP_VIEW) && !is_cheap(e)) fail(m->cx, UNSUPPORTED, "it is too large to fold");
    if (op->eval && !failed(m->cx)) op->eval(e);
    if ((!op->eval || e->declined) && op->decompose && !failed(m->cx)) evaluate_decomposition(m, e, bound);
    if (!failed(m->cx)) round_staged(e);
    for (int i = 0; i < bound->out_count; i++)
        if (wanted(e, i) && !e->out[i].data && e->out[i].form == FORM_ARRAY)
            fail(m->cx, UNSUPPORTED, "output %d cannot be evaluated", i);
    blame(m->cx, "%s", op->name);
}

bool evaluate_node(Model *m, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep, Runner *runner) {
    if (is_foreign(n->op)) return fail(m->cx, UNSUPPORTED, "there is no evaluator for this op");
    ArenaMark scratch = arena_mark(&m->scratch);
    Mark mark = edit_begin(m);
    Node bound = with_constants(m, n, in);
    Eval e = {.cx = m->cx,
              .node = &bound,
              .in = in,
              .out = out,
              .scratch = &m->scratch,
              .keep = keep,
              .runner = runner,
              .staged = NEW(&m->scratch, Staged, n->out_count)};
    evaluate_bound(m, &e, &bound);
    edit_rollback(m, mark);
    arena_rewind(&m->scratch, scratch);
    return !failed(m->cx);
}
