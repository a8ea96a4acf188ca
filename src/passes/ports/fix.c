/* `--input-shape` and `--fix-input`: what was left open becomes known, and the types follow. */
#include "ir/arrays.h"
#include "ir/bindings.h"
#include "ir/infer.h"
#include "ops/compose.h"
#include "passes/ports/ports.h"
#include "passes/rewrites/branches.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { FREE = -1 };

DType dtype_called(const char *word) {
    static const char *const KINDS[] = {"float", "int", "uint", "complex"};
    char brief[8] = {*word};
    for (int i = 0; i < COUNT_OF(KINDS); i++) {
        if (!starts_with(word, KINDS[i]) || strlen(word + strlen(KINDS[i])) >= sizeof brief - 1) continue;
        memcpy(brief + 1, word + strlen(KINDS[i]), strlen(word + strlen(KINDS[i])));
        return dtype_named(bytes_of(brief));
    }
    return same_text(word, "bfloat16") ? BF16 : dtype_named(bytes_of(word));
}

TypedShape parse_typed_shape(const char *text) {
    static const char *const frees[] = {"?", "-1", "None", "none", "*"};
    static const TypedShape invalid = {.rank = -1};
    TypedShape shape = {0};
    for (text += strspn(text, " \t\"'[("); text[strspn(text, " \t\r\n\"'])")]; shape.rank++) {
        char *end = (char *)text;
        if (*text == ']') shape.dtype = dtype_called(text + 1 + strspn(text + 1, " \t"));
        if (shape.dtype) break;
        if (shape.rank == MAX_RANK) return invalid;
        errno = 0;
        shape.sizes[shape.rank] = isdigit((uint8_t)*text) ? strtoll(text, &end, 10) : FREE;
        for (int i = 0; i < COUNT_OF(frees); i++)
            if (starts_with(text, frees[i])) end += strlen(frees[i]);
        if (end == text || errno) return invalid;
        text = end + strspn(end, " \t");
        text += starts_with(text, "×") ? strlen("×") : *text && strchr(",xX", *text);
        text += strspn(text, " \t");
    }
    return shape;
}

static void claim_sizes(Bindings *b, const PortItem *item, Ints sizes) {
    Model *m = b->model;
    Value *v = item->value;
    if (rank_of(v) == UNKNOWN_RANK) {
        Dims open = {(int)sizes.count};
        for (int i = 0; i < open.rank; i++) open.at[i] = dim_unknown();
        value_refine_type(m, v, &(Type){.dtype = NO_DTYPE, .rank = open.rank, .dims = open.at});
    }
    int rank = rank_of(v) - is_complex(item->port.source_dtype);
    if (sizes.count != rank && sizes.count != rank_of(v))
        fail(m->cx, BAD_USAGE, "input '%s' is %s, with %d axes, not %d", item->port.name, type_text(&m->arena, v->type),
             rank, (int)sizes.count);
    for (int i = 0; i < sizes.count && !failed(m->cx); i++)
        if (sizes.at[i] != FREE) claim_size(b, item->port.name, i, dim_at(v, i), sizes.at[i]);
}

/* The one value that the symbols of that name were given; else unknown. */
static Dim value_of_name(Bindings *b, const char *name) {
    Dim value = dim_unknown();
    for (int64_t i = 0; i < b->model->symbols.named.count; i++) {
        const Expr *symbol = b->model->symbols.named.at[i];
        Dim given = symbol->name == name ? bound_size(b, (Dim){symbol, 0}) : dim_unknown();
        if (!dim_is_static(given)) continue;
        if (dim_differs(value, given)) return dim_unknown();
        value = given;
    }
    return value;
}

/* An ONNX file's inputs may share a size's name without sharing the symbol, since such names are not always true. */
static void claim_namesakes(Bindings *b, PortItems inputs) {
    for (int64_t i = 0; i < inputs.count; i++) {
        for (int axis = 0; inputs.at[i].value && axis < rank_of(inputs.at[i].value); axis++) {
            Dim size = bound_size(b, dim_at(inputs.at[i].value, axis));
            Dim value = dim_is_symbol(size) && size.expr->name ? value_of_name(b, size.expr->name) : dim_unknown();
            if (dim_is_static(value)) claim_size(b, inputs.at[i].port.name, axis, size, value.value);
        }
    }
}

static void substitute(Bindings *b, Values values) {
    for (int i = 0; i < values.count; i++) {
        Value *v = values.at[i];
        Type type = *v->type;
        Dims dims = dims_of(v);
        Dim elements[MAX_ELEMENTS];
        for (int axis = 0; axis < dims.rank; axis++) dims.at[axis] = bound_size(b, dims.at[axis]);
        type.dims = dims.at;
        value_set_type(b->model, v, type);
        for (int64_t k = 0; v->elements && k < count_of(v).value; k++) elements[k] = bound_size(b, v->elements[k]);
        if (v->elements) value_set_elements(b->model, v, elements);
    }
}

static void apply_bindings(Job *job, Bindings *b) {
    Model *m = job->model;
    substitute(b, graph_inputs(m->graph));
    EACH_NODE_DEEP (n, m->graph) {
        substitute(b, outputs_of(n));
        for (int i = 0; i < n->body_count; i++) substitute(b, graph_inputs(n->bodies[i]));
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < m->guards.count; i++) {
        Guard guard = {bound_size(b, m->guards.at[i].difference), m->guards.at[i].holds};
        if (!dim_is_static(guard.difference)) m->guards.at[kept++] = guard;
    }
    m->guards.count = kept;
}

static const char *sharpen_graph(Job *job, const Graph *g);

/* A branch that is decided, or the only one that is valid, takes the node's place. Returns whether one did. */
static bool settle_branches(Job *job, Node *n, const char **problem) {
    const Graph *branches[] = {attr_graph(n, "else_branch"), attr_graph(n, "then_branch")};
    int64_t chosen;
    bool is_decided = known_int(&job->model->arena, n->in[0], &chosen);
    const char *problems[2] = {0};
    for (int i = 0; i < 2; i++)
        if (!is_decided || i == (chosen != 0)) problems[i] = sharpen_graph(job, branches[i]);
    bool is_then = is_decided ? chosen : problems[0] != NULL;
    *problem = problems[is_then];
    if (*problem || !(is_decided || problems[!is_then])) return false;
    Builder b = job_builder(job, n->graph, n->origin);
    Values results = is_decided ? build_inline(&b, branches[is_then], (Values){0}, (Attrs){0})
                                : only_valid_branch(&b, n->in[0], branches[is_then], is_then);
    for (int i = 0; i < n->out_count && !failed(job->cx); i++) {
        node_place(results.at[i]->producer, n);
        replace_uses(n->out[i], results.at[i]);
    }
    if (!failed(job->cx)) node_erase(n);
    return true;
}

/* Says why the graph is invalid, or gives null. A loop may be one that these sizes never enter. */
static const char *sharpen_graph(Job *job, const Graph *g) {
    EACH_NODE (n, g) {
        const char *problem = NULL;
        bool is_gone = n->op == &op_If && settle_branches(job, n, &problem);
        for (int i = 0; n->op != &op_If && i < n->body_count; i++) sharpen_graph(job, n->bodies[i]);
        if (problem) return problem;
        if (!is_gone) infer_again(job->model, n);
        if (!failed(job->cx)) continue;
        if (!forgive(job->cx, NODE_ERRORS)) return NULL;
        return format(&job->cx->arena, "at %s, %s", describe_node(&job->cx->arena, n), job->cx->message);
    }
    return NULL;
}

void infer_everything(Job *job, const Graph *g) {
    const char *problem = failed(job->cx) ? NULL : sharpen_graph(job, g);
    if (problem) fail(job->cx, BAD_USAGE, "the model cannot run on such inputs: %s", problem);
}

static void propagate(Ports *p, Bindings *b) {
    if (failed(p->job->cx) || !solve_bindings(b)) return;
    claim_namesakes(b, p->inputs);
    if (solve_bindings(b)) apply_bindings(p->job, b);
}

/* Before an ONNX model's upgrade, which infers every other size from the inputs'. */
void overwrite_declared_sizes(Job *job) {
    Ports p = load_ports(job);
    for (int64_t i = 0; i < job->options->input_shapes.count && !failed(job->cx); i++) {
        const char *text;
        const PortItem *item = named_input(&p, "--input-shape", job->options->input_shapes.at[i], &text);
        if (!item || item->port.initial) continue;
        TypedShape shape = parse_typed_shape(text);
        if (shape.rank != rank_of(item->value)) continue;
        Dims dims = dims_of(item->value);
        for (int axis = 0; axis < dims.rank; axis++)
            if (shape.sizes[axis] != FREE && dim_is_static(dims.at[axis])) dims.at[axis] = dim_of(shape.sizes[axis]);
        Type type = *item->value->type;
        type.dims = dims.at;
        value_set_type(job->model, item->value, type);
    }
}

void fix_input_shapes(Job *job) {
    Ports p = load_ports(job);
    Bindings b = bindings_in(&job->cx->arena, job->model, BAD_USAGE);
    for (int64_t i = 0; i < job->options->input_shapes.count; i++) {
        const char *text;
        const PortItem *item = named_input(&p, "--input-shape", job->options->input_shapes.at[i], &text);
        if (!item) return;
        TypedShape shape = parse_typed_shape(text);
        DType dtype = item->port.source_dtype ? item->port.source_dtype : dtype_of(item->value);
        if (shape.dtype && shape.dtype != dtype)
            fail(job->cx, BAD_USAGE, "input '%s' is %s, not %s", item->port.name, dtype_name(dtype),
                 dtype_name(shape.dtype));
        if (shape.rank < 0) fail(job->cx, BAD_USAGE, "'%s' is not a list of sizes, such as 1,3,224,224 or ?,128", text);
        if (shape.rank >= 0) claim_sizes(&b, item, (Ints){shape.sizes, shape.rank});
        if (failed(job->cx)) break;
    }
    propagate(&p, &b);
    if (!failed(job->cx)) infer_everything(job, job->model->graph);
    blame(job->cx, "--input-shape");
}

/* NumPy's default dtypes are wider than most models', so another dtype serves where it changes no value. Between floats
 * it may round. */
static Tensor as_input(Job *job, const PortItem *item, const Tensor *given) {
    Arena *a = &job->model->arena;
    DType dtype = dtype_of(item->value);
    Tensor t = is_complex(given->dtype) && given->rank < MAX_RANK ? tensor_pairs(given) : *given;
    if (t.dtype == dtype) return t;
    Tensor cast = tensor_cast(a, &t, dtype), back = tensor_cast(a, &cast, t.dtype);
    if (!(is_float(t.dtype) && is_float(dtype)) && !tensors_equal(&job->model->scratch, &back, &t))
        fail(job->cx, BAD_USAGE, "input '%s' is %s, which cannot hold these %s values", item->port.name,
             dtype_name(dtype), dtype_name(t.dtype));
    return cast;
}

void fix_inputs(Job *job) {
    Ports p = load_ports(job);
    Bindings b = bindings_in(&job->cx->arena, job->model, BAD_USAGE);
    for (int64_t i = 0; i < job->options->fixed_inputs.count && !failed(job->cx); i++) {
        const char *path;
        PortItem *item = named_input(&p, "--fix-input", job->options->fixed_inputs.at[i], &path);
        if (!item) return;
        if (!dtype_of(item->value) || dtype_of(item->value) == STRING || !type_is_tensor(item->value->type) ||
            item->port.role != PORT_PLAIN)
            fail(job->cx, BAD_USAGE, "input '%s' is not a plain tensor", item->port.name);
        Arrays arrays = read_arrays(job->cx, path);
        if (arrays.count != 1) fail(job->cx, BAD_USAGE, "'%s' holds %d arrays, not one", path, (int)arrays.count);
        if (failed(job->cx)) break;
        Tensor given = as_input(job, item, &arrays.at[0].tensor);
        claim_sizes(&b, item, tensor_sizes(&given));
        redefine(&p, item->value, constant_new(job->model, &given, item->port.name));
        item->value = NULL;
    }
    propagate(&p, &b);
    store_ports(&p);
    if (!failed(job->cx)) infer_everything(job, job->model->graph);
    blame(job->cx, "--fix-input");
}
