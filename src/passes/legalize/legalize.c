#include "passes/legalize/legalize.h"

#include "ops/compose.h"
#include "ops/query/interval.h"
#include "passes/exact/precision.h"
#include "passes/simplify/simplify.h"
#include "passes/simplify/tables.h"

/* These read meaning into a dtype, so they would compute something else on another. */
static bool depends_on_dtypes(const Op *op) {
    return AMONG(op, &op_Cast, &op_CastLike, &op_BitCast, &op_QuantizeLinear, &op_QLinearConv, &op_QLinearMatMul);
}

static bool share_dtype(const Signature *s, int a, int b) {
    return a == b ||
           (input_slot(s, a)->variable != NO_VARIABLE && input_slot(s, a)->variable == input_slot(s, b)->variable);
}

static DTypes usable_dtypes(Job *job, const Node *n, int input) {
    const Signature *signature = signature_of(job->model, n->op);
    DTypes usable = input_slot(signature, input)->dtypes;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && share_dtype(signature, input, i)) usable &= job->stage->kernels(job, n, i);
    return usable;
}

/* Integers come first, since they wrap as the narrow type does. */
static DType wider_dtype(DType narrow, DTypes usable) {
    static const DType order[] = {U8, I8, I32, I16, U16, U32, I64, U64, F32, F64, F16};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (usable & DTYPE_BIT(order[i]) && dtype_holds(order[i], narrow)) return order[i];
    return NO_DTYPE;
}

static DType nearest_dtype(DType wide, DTypes usable) {
    DType nearest = wide == F64 ? F32 : wide == I64 || wide == U64 ? F64 : NO_DTYPE;
    return usable & DTYPE_BIT(nearest) ? nearest : NO_DTYPE;
}

static Value *compute_in(Builder *b, const Node *n, int input, DType dtype) {
    const Signature *signature = signature_of(b->model, n->op);
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (in[i] && share_dtype(signature, input, i)) in[i] = cast_to(b, in[i], dtype);
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 0; i < n->out_count; i++)
        also_replace(b, n->out[i], dtype_of(n->out[i]) ? cast_to(b, out.at[i], dtype_of(n->out[i])) : out.at[i]);
    return NULL;
}

static bool can_cast_around(const Node *n) {
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (v && !type_is_tensor(v->type)) return false;
    }
    return !n->body_count && !depends_on_dtypes(n->op);
}

static bool loses_digits(Builder *b, const Node *n, int input) {
    if (dtype_of(n->in[input]) == F64) return source_has_doubles(job_of(b), n);
    Interval range = interval_of(b->arena, n->in[input]);
    return range.min < -0x1p53 || range.max > 0x1p53;
}

/* Exact ways come first: a wider dtype, folding, the decomposition. */
static Value *widen(Builder *b, Node *n) {
    Job *job = job_of(b);
    int input = input_without_kernel(job, n);
    if (input < 0 || job->stage->objects(job, n)) return NULL;
    DTypes usable = can_cast_around(n) ? usable_dtypes(job, n, input) : 0;
    DType dtype = dtype_of(n->in[input]), other = wider_dtype(dtype, usable);
    if (other) return compute_in(b, n, input, other);
    Value *exact = fold_regardless(b, n);
    if (!exact && n->op->decompose) exact = n->op->decompose(b, n);
    if (!(other = nearest_dtype(dtype, usable)) || (exact && !failed(b->cx))) return exact;
    forgive(b->cx, STATUS_BIT(UNSUPPORTED));
    b->replacements.count = 0;
    if (job->options->weights != F32 && loses_digits(b, n, input))
        return refuse(b, "the runtime has no %s for %s" ACCEPTING, n->op->name, dtype_name(dtype));
    return compute_in(b, n, input, other);
}

static Value *decompose(Builder *b, Node *n) { return n->op->decompose ? n->op->decompose(b, n) : NULL; }

static const Rule last_resort[] = {
    {.id = "widen", .apply = widen, .flags = RULE_REQUIRED},
    {.id = "decompose", .apply = decompose, .flags = RULE_REQUIRED},
    {.id = "fold-for-target", .apply = fold_regardless, .flags = RULE_REQUIRED},
    {0},
};

/* Folding runs alongside, so that a node's weights are constants by the time the target is asked about it. */
static int64_t make_legal(Job *job) {
    VEC(const Rule *) tables = {0};
    for (const Rule *const *own = job->stage->rules; own && *own; own++) PUSH(&job->cx->arena, tables, *own);
    PUSH(&job->cx->arena, tables, last_resort);
    PUSH(&job->cx->arena, tables, NULL);
    job->legal = false;
    int64_t rewrites = run_legalizing_rules(job, RULE_TABLES(fold_rules), tables.at);
    job->legal = true;
    return rewrites;
}

/* Whether a target takes a node may depend on its neighbours, which the clean-up changes. */
static void clean_up_legally(Job *job) {
    int64_t before = job->rewrites;
    if (!is_disabled(job, "clean-up")) clean_up(job);
    if (job->rewrites > before) make_legal(job);
}

void legalize(Job *job) {
    if (make_legal(job)) clean_up_legally(job);
}

const Pass legalize_pass = {.id = "legalize", .judges = true, .run = legalize, .rules = RULE_TABLES(last_resort)};
const Pass try_to_legalize_pass = {.id = "legalize", .run = legalize, .rules = RULE_TABLES(last_resort)};
const Pass last_clean_up_pass = {.id = "last-clean-up", .level = 1, .run = clean_up_legally};

static void tune(Job *job) { run_rules(job, job->profile.tuning); }

const Pass tune_pass = {.id = "tune", .level = 2, .run = tune};
