/* The oldest release of ONNX Runtime from which on every release loads a file and computes the same. */
#include "ops/query/window.h"
#include "passes/simplify/looks.h"
#include "write/onnx/onnx.h"
#include "write/onnx/runtime.h"

/* N stands for release 1.N. Of two needs, the greater holds. */
typedef int Release;
enum { ANY_RELEASE = 0, NO_RELEASE = INT16_MAX };

typedef struct {
    Release release;
    int ir_version, opset, ml_opset; /* the newest that it loads */
} Limits;

/* Kernels that came later than their opset. The rows are sorted by name. */
typedef struct {
    const char *name;
    int since, type; /* a schema, and an index among its `dtypes` */
    DTypes dtypes;
    Release release;
} Arrival;

/* An op outside the default domain that the runtime has built in. */
typedef struct {
    const char *domain, *name;
    Release release;
} OtherOp;

#include "write/onnx/release_table.inc"

static Release later(Release a, Release b) { return a > b ? a : b; }

static Release first_to_load(int ir_version, int opset, int ml_opset) {
    for (const Limits *r = RELEASES; r < RELEASES + COUNT_OF(RELEASES); r++)
        if (ir_version <= r->ir_version && opset <= r->opset && ml_opset <= r->ml_opset) return r->release;
    return NO_RELEASE;
}

static const Arrival *first_arrival(const char *name) {
    int low = 0, high = COUNT_OF(ARRIVALS);
    while (low < high) {
        int middle = (low + high) / 2;
        if (strcmp(ARRIVALS[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return ARRIVALS + low;
}

/* What the values whose slots have that type may hold. An unknown dtype could be any. */
static DTypes held_dtypes(Values values, const char *slots, int type) {
    DTypes held = 0;
    for (int i = 0; i < values.count; i++) {
        char slot = schema_slot(slots, i);
        if (!values.at[i] || !slot || schema_type(slot) != type) continue;
        held |= dtype_of(values.at[i]) ? DTYPE_BIT(dtype_of(values.at[i])) : ~(DTypes)0;
    }
    return held;
}

static Release kernel_release(const Schema *schema, Values inputs, Values outputs) {
    Release release = ANY_RELEASE;
    const Arrival *end = ARRIVALS + COUNT_OF(ARRIVALS);
    for (const Arrival *row = first_arrival(schema->name); row < end && same_text(row->name, schema->name); row++) {
        if (row->since != schema->since) continue;
        DTypes held = held_dtypes(inputs, schema->inputs, row->type) | held_dtypes(outputs, schema->outputs, row->type);
        if (held & row->dtypes) release = later(release, row->release);
    }
    return release;
}

/* Faults of older releases, which only running them shows. Each of these tells whether the node sets one off. */
typedef bool Trigger(Arena *a, const Node *n);
#define TRIGGER(name) static bool name(Arena *a __attribute__((unused)), const Node *n)

static const Value *before_cast(const Value *v) { return producer(v, &op_Cast) ? v->producer->in[0] : v; }

/* The Pad that makes `v`, if the optimizer may take it for the padding of a pool. */
static const Node *zero_pad(Arena *a, const Value *v, Ints *pads) {
    const Node *pad = producer(before_cast(v), &op_Pad);
    if (!pad || !attr_is(pad, "mode", "constant") || !known_ints(a, pad->in[1], pads)) return NULL;
    double fill = 0;
    if (pad->in[2] && !known_float(a, pad->in[2], &fill)) return NULL;
    return fill == 0 && pads->count == 2 * (int64_t)rank_of(v) ? pad : NULL;
}

TRIGGER(follows_pad) { return zero_pad(a, n->in[0], &(Ints){0}); }

/* As part of the pool, the padding is too wide, moves the last window, or no longer counts in a maximum. */
TRIGGER(cannot_absorb_pad) {
    Ints pads;
    const Node *pad = zero_pad(a, n->in[0], &pads);
    if (!pad) return false;
    if (attr_int(n, "ceil_mode") || zero_pad(a, pad->in[0], &(Ints){0})) return true;
    if (n->op == &op_MaxPool && (!producer(pad->in[0], &op_Relu) || is_used(n->out[1]))) return true;
    Ints kernel = attr_ints(n, "kernel_shape");
    for (int64_t i = 0; i < 2 * kernel.count; i++) {
        int64_t added = pads.at[i + (i < kernel.count ? 2 : 4)];
        if (added + attr_item(n, "pads", i, 0) >= kernel.at[i % kernel.count]) return true;
    }
    return false;
}

/* Where padding counts, the kernel reads item 2i + 1 of `pads` for the end of axis i. */
TRIGGER(miscounts_padding) {
    Ints added = {0};
    if (!zero_pad(a, n->in[0], &added)) added = (Ints){0};
    if (!added.count && !attr_int(n, "count_include_pad")) return false;
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return true;
    Window w = window_of(n);
    Dim pads[2 * MAX_SPATIAL] = {0};
    for (int i = 0; i < w.rank; i++) {
        pads[i] = dim_plus(w.at[i].before, added.count ? added.at[i + 2] : 0);
        pads[w.rank + i] = dim_plus(w.at[i].after, added.count ? added.at[w.rank + i + 4] : 0);
    }
    for (int i = 0; i < w.rank; i++) {
        Dim end = pads[w.rank + i], read = pads[2 * i + 1];
        if (!(attr_int(n, "ceil_mode") ? dim_equal(end, read) : dim_at_most(end, read))) return true;
    }
    return false;
}

/* In ceil mode, what a window has beyond the padding is counted too. */
TRIGGER(counts_overhang) {
    if (!attr_int(n, "ceil_mode") || !attr_int(n, "count_include_pad")) return false;
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return true;
    Window w = window_of(n);
    for (int i = 0; i < w.rank; i++)
        if (!dim_is(w.at[i].overhang, 0)) return true;
    return false;
}

TRIGGER(may_crop_beyond_axis) {
    DimList pads;
    int rank = rank_of(n->in[0]);
    if (!known_dims(a, n->in[1], &pads)) return true;
    for (int64_t i = 0; rank > 0 && i < pads.count; i++) {
        if (dim_is_unknown(pads.at[i]) || dim_is_anonymous(pads.at[i])) return true;
        if (dim_less(dim_add(dim_at(n->in[0], i % rank), pads.at[i]), dim_of(0))) return true;
    }
    return false;
}

/* The search for attention reads the bias of any norm with several users. An op that it expands counts as several. */
TRIGGER(is_shared_without_bias) {
    if (n->in[2]) return false;
    if (!has_one_use(n->out[0])) return true;
    return AMONG(n->out[0]->uses->node->op, &op_Gelu, &op_GroupNormalization, &op_HardSwish, &op_Mish);
}

/* Of one element, with a scale or a bias that broadcasts, or with a scale of several axes after a sum. */
TRIGGER(is_unusual_norm) {
    int rank = rank_of(n->in[0]);
    if (rank == UNKNOWN_RANK) return false;
    Dim count = dim_of(1);
    for (int64_t i = (attr_int(n, "axis") + rank) % rank; i < rank; i++) count = dim_mul(count, dim_at(n->in[0], i));
    for (int i = 1; i < n->in_count; i++)
        if (n->in[i] && dim_differs(count_of(n->in[i]), count)) return true;
    return dim_is(count, 1) || (rank == 3 && rank_of(n->in[1]) != 1 && producer(before_cast(n->in[0]), &op_Add));
}

TRIGGER(is_unusual_attention) {
    bool has_window = attr_int(n, "left_window_size") != -1 || attr_int(n, "right_window_size") != -1;
    return n->in[3] || n->in[6] || is_used(n->out[3]) || has_window || attr_float(n, "softcap") != 0;
}

TRIGGER(rotates_part_of_heads) { return attr_int(n, "rotary_embedding_dim") && !has_attr(n, "num_heads"); }

/* The first of the two casts is dropped, although it may turn a value into 0. */
TRIGGER(tests_a_narrowed_value) {
    const Value *x = n->in[0], *source = before_cast(x);
    if (dtype_of(n->out[0]) != BOOL || source == x) return false;
    bool truncates = is_float(dtype_of(source)) && !is_float(dtype_of(x));
    return truncates || dtype_size(dtype_of(x)) < dtype_size(dtype_of(source));
}

TRIGGER(makes_unsigned_zero) { return dtype_of(n->out[0]) == F8E4M3FNUZ || dtype_of(n->out[0]) == F8E5M2FNUZ; }
TRIGGER(has_blocks) { return attr_int(n, "block_size"); }
TRIGGER(takes_f16) { return dtype_of(n->in[0]) == F16; }
TRIGGER(lacks_first_zero_point) { return !n->in[2] && n->in[3]; }

/* Whether it is a constant whose every element lies in that range. */
static bool lies_within(Arena *a, const Value *v, int64_t low, int64_t high) {
    if (!is_constant(v)) return false;
    const int64_t *items = tensor_elements(a, v->tensor, I64);
    for (int64_t i = 0; i < tensor_count(v->tensor); i++)
        if (items[i] < low || items[i] > high) return false;
    return true;
}

TRIGGER(shifts_i32) { return dtype_of(n->in[0]) == I32 && n->in[2] && !lies_within(a, n->in[2], 0, 0); }
TRIGGER(may_reverse_nothing) { return !lies_within(a, n->in[1], 1, INT64_MAX); }

static const Node *only_f64_user(const Value *v) { return dtype_of(v) == F64 && has_one_use(v) ? v->uses->node : NULL; }

/* The optimizer fuses these three into ops that have only float32 kernels. */
TRIGGER(is_f64_gate) {
    const Node *user = only_f64_user(n->out[0]);
    return user && user->op == &op_Mul;
}

TRIGGER(is_f64_before_activation) {
    const Node *user = only_f64_user(n->out[0]);
    return user && user->op->flags & OP_POINTWISE && user->in_count == 1;
}

TRIGGER(is_f64_after_transpose) {
    return dtype_of(n->out[0]) == F64 && (transpose_reaches(n->in[0]) || transpose_reaches(n->in[1]));
}

TRIGGER(takes_nothing) { return dim_is(count_of(n->in[0]), 0); }

/* The symbols of the inner size take their least values, and all others stay as they are. */
static Dim note_inner(void *inner, Dim symbol) {
    *map_slot_int(inner, (uintptr_t)symbol.expr) = inner;
    return symbol;
}

static Dim least_if_inner(void *inner, Dim symbol) {
    return map_get_int(inner, (uintptr_t)symbol.expr) ? dim_of(max_int(symbol.expr->bounds.min, 0)) : symbol;
}

TRIGGER(may_sum_nothing) {
    Map inner = {&n->graph->model->scratch};
    Dim terms = dim_at(n->in[0], -1);
    if (dim_is(count_of(n->in[0]), 0)) return true;
    if (dim_is_unknown(terms) || dim_bounds(terms).min > 0) return false;
    dim_substitute(terms, note_inner, &inner);
    return !dim_is(dim_substitute(count_of(n->out[0]), least_if_inner, &inner), 0);
}

TRIGGER(may_reduce_no_axis) { return attr_int(n, "noop_with_empty_axes") && (!n->in[1] || size_at(n->in[1], 0) <= 0); }
TRIGGER(pads_no_image) { return rank_of(n->out[0]) != 4 && has_attr(n, "pads"); }
TRIGGER(inverts_half_spectrum) { return attr_int(n, "inverse") && attr_int(n, "onesided"); }
TRIGGER(crops_with_antialias) {
    return attr_int(n, "antialias") && attr_is(n, "coordinate_transformation_mode", "tf_crop_and_resize");
}

typedef struct {
    const Op *op;
    Trigger *trigger;
    Release mended;
    int first, last; /* the opsets that have the fault; 0 sets no bound */
} Fault;

static const Fault FAULTS[] = {
    {.op = &op_Attention, .trigger = is_unusual_attention, .mended = 32},
    {.op = &op_AveragePool, .trigger = follows_pad, .mended = 21},
    {.op = &op_AveragePool, .trigger = counts_overhang, .mended = 21},
    {.op = &op_AveragePool, .trigger = miscounts_padding, .mended = 25, .first = 19},
    {.op = &op_AveragePool, .trigger = counts_overhang, .mended = 32, .last = 18},
    {.op = &op_AveragePool, .trigger = cannot_absorb_pad, .mended = 32},
    {.op = &op_Cast, .trigger = makes_unsigned_zero, .mended = 21},
    {.op = &op_Cast, .trigger = tests_a_narrowed_value, .mended = 32},
    {.op = &op_Col2Im, .trigger = pads_no_image, .mended = 32},
    {.op = &op_ConvInteger, .trigger = lacks_first_zero_point, .mended = 23},
    {.op = &op_DFT, .trigger = inverts_half_spectrum, .mended = 32},
    {.op = &op_DequantizeLinear, .trigger = has_blocks, .mended = 21},
    {.op = &op_DequantizeLinear, .trigger = shifts_i32, .mended = 25},
    {.op = &op_Gemm, .trigger = is_f64_before_activation, .mended = 18},
    {.op = &op_Gemm, .trigger = takes_nothing, .mended = 21},
    {.op = &op_LayerNormalization, .trigger = is_shared_without_bias, .mended = 21},
    {.op = &op_LayerNormalization, .trigger = is_unusual_norm, .mended = 25},
    {.op = &op_MatMul, .trigger = is_f64_after_transpose, .mended = 32},
    {.op = &op_MatMul, .trigger = may_sum_nothing, .mended = 32},
    {.op = &op_MaxPool, .trigger = cannot_absorb_pad, .mended = 32},
    {.op = &op_Pad, .trigger = may_crop_beyond_axis, .mended = 25},
    {.op = &op_QuantizeLinear, .trigger = has_blocks, .mended = 21},
    {.op = &op_QuantizeLinear, .trigger = makes_unsigned_zero, .mended = 21},
    {.op = &op_QuantizeLinear, .trigger = takes_f16, .mended = 32},
    {.op = &op_RMSNormalization, .trigger = is_unusual_norm, .mended = 25},
    {.op = &op_ReduceL1, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceL2, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceLogSum, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceLogSumExp, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceMax, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceMax, .trigger = takes_nothing, .mended = 21},
    {.op = &op_ReduceMean, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceMin, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceProd, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceSum, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_ReduceSumSquare, .trigger = may_reduce_no_axis, .mended = 25},
    {.op = &op_Resize, .trigger = crops_with_antialias, .mended = 18},
    {.op = &op_ReverseSequence, .trigger = may_reverse_nothing, .mended = 32},
    {.op = &op_RotaryEmbedding, .trigger = rotates_part_of_heads, .mended = 25},
    {.op = &op_Sigmoid, .trigger = is_f64_gate, .mended = 32},
};

static Release mended_release(Arena *a, const Node *n, int opset) {
    Release release = ANY_RELEASE;
    for (const Fault *f = FAULTS; f < FAULTS + COUNT_OF(FAULTS); f++) {
        if (f->op != n->op || opset < f->first || (f->last && opset > f->last)) continue;
        if (f->trigger(a, n)) release = later(release, f->mended);
    }
    return release;
}

/* As in Where(IsNaN(x), c, Min(x, constant)). */
static bool nan_is_replaced(const Node *n) {
    const Node *user = has_one_use(n->out[0]) ? n->out[0]->uses->node : NULL;
    const Node *test = user && user->op == &op_Where ? producer(user->in[0], &op_IsNaN) : NULL;
    return test && test->in[0] == n->in[0] && user->in[2] == n->out[0] && n->in_count == 2 && is_constant(n->in[1]);
}

/* Max and Min may drop a NaN before this release, which matters where the model looks for one. */
static Release nan_release(const Graph *g) {
    enum { KEEPS_NAN = 21 };
    bool drops = false, looks = false;
    EACH_NODE_DEEP (n, g) {
        drops |= AMONG(n->op, &op_Max, &op_Min) && is_float(dtype_of(n->out[0])) && !nan_is_replaced(n);
        looks |= n->in_count && n->in[0] && n->in[0]->looks & LOOK_NAN;
    }
    return drops && looks ? KEEPS_NAN : ANY_RELEASE;
}

static Release core_release(Arena *a, const Node *n, int opset) {
    Spelling spelling;
    if (spell_node(a, n, opset, &spelling)) return NO_RELEASE;
    Values inputs = {spelling.inputs.at, (int)spelling.inputs.count};
    return later(kernel_release(spelling.schema, inputs, outputs_of(n)), mended_release(a, n, opset));
}

/* The legalizer does not hold such a node against the kernels, so even the newest release may lack it. */
static Release standard_release(const Node *n, int opset) {
    const Schema *schema = schema_at(n->op->name, opset);
    if (!schema || !listed_dtypes(schema, 'a')) return NO_RELEASE;
    for (int i = 0; i < n->in_count; i++) {
        DType dtype = n->in[i] ? dtype_of(n->in[i]) : NO_DTYPE;
        if (dtype && !(listed_dtypes(schema, schema_slot(schema->inputs, i)) & DTYPE_BIT(dtype))) return NO_RELEASE;
    }
    return kernel_release(schema, (Values){n->in, n->in_count}, outputs_of(n));
}

static Release other_release(const Op *op) {
    Release loads = first_to_load(0, 0, same_text(op->domain, "ai.onnx.ml") ? op->version : 0);
    for (const OtherOp *row = OTHER_OPS; row < OTHER_OPS + COUNT_OF(OTHER_OPS); row++)
        if (same_text(row->name, op->name) && same_text(row->domain, op->domain)) return later(loads, row->release);
    return NO_RELEASE;
}

bool is_listed_op(const Op *op) { return other_release(op) != NO_RELEASE; }

typedef struct {
    Model *model;
    int opset;
    Map listed;                /* the functions whose bodies are in `graphs` */
    VEC(const Graph *) graphs; /* the main graph, and the functions that it calls */
} Survey;

static Release node_release(Survey *s, const Node *n) {
    if (!is_foreign(n->op)) return core_release(&s->model->scratch, n, s->opset);
    const Function *function = function_of(s->model, n->op);
    if (!function) return *n->op->domain ? other_release(n->op) : standard_release(n, s->opset);
    void **listed = map_slot_int(&s->listed, (uintptr_t)function);
    if (!*listed) PUSH(s->listed.arena, s->graphs, function->body);
    *listed = s;
    return ANY_RELEASE;
}

static Release oldest_release(Job *job, int ir_version) {
    Survey s = {.model = job->model, .opset = onnx_opset(job), .listed = {&job->cx->arena}};
    Release oldest = later(first_to_load(ir_version, s.opset, 0), nan_release(job->model->graph));
    PUSH(s.listed.arena, s.graphs, job->model->graph);
    for (int64_t i = 0; i < s.graphs.count; i++) {
        const Graph *g = s.graphs.at[i];
        EACH_NODE_DEEP (n, g) {
            ArenaMark mark = arena_mark(&job->model->scratch);
            oldest = later(oldest, node_release(&s, n));
            arena_rewind(&job->model->scratch, mark);
        }
    }
    return oldest;
}

int newest_opset_for(const Job *job) {
    const Limits *r = RELEASES + COUNT_OF(RELEASES) - 1;
    while (r > RELEASES && !may_need_release(&job->profile, r->release)) r--;
    return r->opset;
}

DTypes late_dtypes(const Job *job, const Schema *schema, char slot) {
    DTypes late = 0;
    if (!job->profile.newest) return late;
    const Arrival *end = ARRIVALS + COUNT_OF(ARRIVALS);
    for (const Arrival *row = first_arrival(schema->name); row < end && same_text(row->name, schema->name); row++)
        if (row->since == schema->since && row->type == schema_type(slot) && row->release > job->profile.newest)
            late |= row->dtypes;
    return late;
}

static const char *too_new(Arena *a, Release release) {
    if (release == NO_RELEASE) return "no release of ONNX Runtime is known to run it; leave out --min-runtime";
    return format(a, "it needs ONNX Runtime 1.%d; raise --min-runtime", release);
}

const char *release_objection(Job *job, const Node *n) {
    if (!job->profile.newest) return NULL;
    Release release = mended_release(&job->model->scratch, n, onnx_opset(job));
    return release > job->profile.newest ? too_new(&job->model->scratch, release) : NULL;
}

void check_onnx_release(Job *job) {
    Arena *a = &job->cx->arena;
    Survey s = {.model = job->model, .opset = onnx_opset(job), .listed = {a}};
    EACH_NODE_DEEP (n, job->model->graph) {
        Release release = node_release(&s, n);
        if (release > job->profile.newest) refuse_node(job, n, too_new(a, release));
    }
    Release oldest = oldest_release(job, 0);
    if (oldest > job->profile.newest && !job->refusals.count)
        refuse_model(job, "the model is refused, since %s", too_new(a, oldest));
}

void remark_on_onnx_release(Job *job, int ir_version) {
    Release oldest = onnx_is_doubtful(job) ? NO_RELEASE : oldest_release(job, ir_version);
    if (!may_need_release(&job->profile, oldest))
        fail(job->cx, UNSUPPORTED, "the file has IR version %d, so %s", ir_version, too_new(&job->cx->arena, oldest));
    else if (oldest == NO_RELEASE)
        remark(job, "opset %d; no release of ONNX Runtime is known to run it as it is", onnx_opset(job));
    else
        remark(job, "opset %d, for ONNX Runtime 1.%d or later", onnx_opset(job), oldest);
}
