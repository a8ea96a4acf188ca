/* Which nodes the target takes, and at which opset. */
#include "passes/exact/precision.h"
#include "passes/layout/layout.h"
#include "passes/simplify/looks.h"
#include "read/pt2/pt2.h"
#include "write/onnx/rules.h"
#include "write/onnx/runtime.h"

#include <ctype.h>

enum { DEFAULT_OPSET = 20, LOWEST_CHOICE = 11, DEEPEST_CALL = 64, FIRST_WITH_CHANNEL_SCALES = 13 };

typedef struct {
    int opset;
    bool lenient;  /* all else has been tried: a node may stay as its ONNX source had it, whatever the runtime does */
    bool doubtful; /* such a node did stay */
} OnnxState;

static OnnxState *state_of(const Job *job) { return job->target_state; }
int onnx_opset(const Job *job) { return state_of(job)->opset; }
bool onnx_is_doubtful(const Job *job) { return state_of(job)->doubtful; }

static void begin(Job *job) {
    int given = job->options->opset, own = job->model->opset;
    OnnxState *state = job->target_state = NEW(&job->cx->arena, OnnxState, 1);
    state->opset = given ? given : own ? (int)max_int(own, OLDEST_OPSET) : DEFAULT_OPSET;
    if (job->options->quantize && state->opset < FIRST_WITH_CHANNEL_SCALES) {
        state->opset = FIRST_WITH_CHANNEL_SCALES;
        given ? (void)fail(job->cx, BAD_USAGE, "--quantize needs --opset %d or later", state->opset)
              : note(job->cx, "writing opset %d, the first with a scale for each channel", state->opset);
    }
    if (given && given != own && (given < LOWEST_CHOICE || given > NEWEST_OPSET))
        fail(job->cx, BAD_USAGE, "--opset takes a number from %d to %d, not %d", LOWEST_CHOICE, NEWEST_OPSET, given);
}

static bool may_stay(const Job *job, const Node *n) {
    return state_of(job)->lenient && job->model->opset && n->origin->op && same_text(n->origin->op, n->op->name) &&
           schema_for(n->op, job->model->opset) == schema_for(n->op, onnx_opset(job));
}

static DTypes slot_dtypes(const Job *job, const Node *n, const Schema *schema, char slot) {
    return may_stay(job, n) ? schema_dtypes(schema, slot) : runtime_dtypes(n, schema, slot);
}

static DTypes kernels(Job *job, const Node *n, int input) {
    const Schema *schema = schema_for(n->op, onnx_opset(job));
    bool moved = !schema || (n->op == &op_Resize && input && onnx_opset(job) < 11);
    char slot = moved ? 0 : schema_slot(schema->inputs, input);
    return slot ? slot_dtypes(job, n, schema, slot) : ~(DTypes)0;
}

/* An output whose type no input shares gets it from an attribute, which casts around the node would not change. */
static const char *unmade_output(Job *job, const Node *n, const Schema *schema) {
    for (int i = 0; i < n->out_count; i++) {
        char slot = schema_slot(schema->outputs, i);
        DType dtype = dtype_of(n->out[i]);
        bool shared = false;
        for (int k = 0; k < n->in_count && k < MAX_PARAMETERS; k++)
            shared |= n->in[k] && tolower(schema_slot(schema->inputs, k)) == tolower(slot);
        if (is_used(n->out[i]) && dtype && !shared && !(slot_dtypes(job, n, schema, slot) & DTYPE_BIT(dtype)))
            return format(&job->model->scratch, "%s makes no %s at opset %d", schema->name, dtype_name(dtype),
                          onnx_opset(job));
    }
    return NULL;
}

static const char *core_objection(Job *job, const Node *n) {
    Arena *scratch = &job->model->scratch;
    ArenaMark mark = arena_mark(scratch);
    Spelling spelling;
    const char *why = spell_node(scratch, n, onnx_opset(job), &spelling);
    if (!why && !may_stay(job, n)) why = runtime_objection(scratch, n, spelling.schema);
    if (!why) why = unmade_output(job, n, spelling.schema);
    if (!why) arena_rewind(scratch, mark);
    return why;
}

/* A standard op that has no core form passes only where both opsets give it the same schema. */
static const char *changed_op(Job *job, const Op *op) {
    if (!*op->domain && op->version > NEWEST_OPSET) return "its opset is newer than any that is known";
    if (same_text(op->domain, "ai.onnx.ml") && !is_listed_op(op))
        return "ai.onnx.ml has no such op; is the file damaged?";
    if (*op->domain || op->version == onnx_opset(job)) return NULL;
    const Schema *schema = schema_at(op->name, op->version);
    if (schema && schema == schema_at(op->name, onnx_opset(job))) return NULL;
    return format(&job->model->scratch, "%s cannot be taken from opset %d to %d", op->name, op->version,
                  onnx_opset(job));
}

static const char *changed_within(Job *job, const Op *op, Map *seen, int depth) {
    const Function *function = function_of(job->model, op);
    if (!function) return changed_op(job, op);
    if (map_get_int(seen, (uintptr_t)function) || depth > DEEPEST_CALL) return NULL;
    *map_slot_int(seen, (uintptr_t)function) = job;
    const char *why = NULL;
    EACH_NODE_DEEP (n, function->body)
        if (!why) why = changed_within(job, n->op, seen, depth + 1);
    return why;
}

static const char *objects(Job *job, const Node *n) {
    if (!is_foreign(n->op)) return core_objection(job, n);
    if (!same_text(job->model->format, "onnx")) return "it has no translation to ONNX";
    return changed_within(job, n->op, &(Map){&job->model->scratch}, 0);
}

/* An ONNX source has run on these kernels already. */
static unsigned short_cuts(const Job *job, const Op *op) {
    if (job->model->opset) return 0;
    if (AMONG(op, &op_Sigmoid, &op_Swish, &op_Elu)) return LOOK_TAIL;
    if (AMONG(op, &op_Sqrt, &op_Rsqrt, &op_ReduceL2, &op_Log, &op_Log2, &op_Log10)) return LOOK_EDGE;
    return AMONG(op, &op_Erf, &op_MaxPool, &op_LSTM, &op_GRU, &op_RNN) ? LOOK_NON_FINITE : 0;
}

/* Foreign nodes are left out: a higher opset does nothing for them. */
static int64_t count_refused(Job *job) {
    int64_t count = 0;
    EACH_NODE_DEEP (n, job->model->graph) {
        ArenaMark mark = arena_mark(&job->model->scratch);
        count += (!is_foreign(n->op) || (job->model->opset && !*n->op->domain)) && objection_to(job, n);
        arena_rewind(&job->model->scratch, mark);
    }
    return count;
}

static int64_t legalize_at(Job *job, int opset) {
    *state_of(job) = (OnnxState){opset};
    legalize(job);
    state_of(job)->lenient = true;
    return count_refused(job);
}

/* Each higher opset is tried in silence and taken back; the first that leaves the fewest nodes wins. */
static void raise_opset(Job *job, int64_t refused) {
    int first = onnx_opset(job), best = first;
    for (int opset = first + 1; refused && opset <= newest_loaded_opset() && !failed(job->cx); opset++) {
        Job trial = *job_new(job->model, job->options, job->target);
        Listener listener = job->cx->listener;
        Mark mark = edit_begin(job->model);
        trial.target_state = job->target_state;
        trial.with_doubles = job->with_doubles;
        job->cx->listener = (Listener){0};
        int64_t left = legalize_at(&trial, opset);
        job->cx->listener = listener;
        edit_rollback(job->model, mark);
        if (left < refused) refused = left, best = opset;
    }
    *state_of(job) = (OnnxState){first, .lenient = true};
    if (best == first) return;
    legalize_at(job, best);
    note(job->cx, "writing opset %d, since opset %d cannot express this model", best, first);
}

static void note_what_stays(Job *job) {
    EACH_NODE_DEEP (n, job->model->graph) {
        ArenaMark mark = arena_mark(&job->model->scratch);
        state_of(job)->lenient = false;
        const char *why = objection_to(job, n);
        state_of(job)->lenient = true;
        if (why && !objection_to(job, n)) {
            note_once(job, "%s stays as the source has it, but %s", n->op->name, why);
            state_of(job)->doubtful = true;
        }
        arena_rewind(&job->model->scratch, mark);
    }
}

/* ONNX Runtime has its own domain built in, and that of the classical models. */
static void note_foreign_ops(Job *job) {
    EACH_NODE_DEEP (n, job->model->graph) {
        const char *domain = n->op->domain;
        if (!domain || same_text(domain, "com.microsoft") || same_text(domain, "ai.onnx.ml")) continue;
        if (same_text(job->model->format, "onnx") && !function_of(job->model, n->op))
            note_once(job, "%s%s%s stays as the source has it; the runtime has to provide it", domain,
                      *domain ? "." : "", n->op->name);
    }
}

static void settle_opset(Job *job) {
    if (count_refused(job)) {
        state_of(job)->lenient = true;
        if (!job->options->opset) raise_opset(job, count_refused(job));
        note_what_stays(job);
    }
    note_foreign_ops(job);
    if (onnx_opset(job) > newest_loaded_opset())
        note(job->cx, "ONNX Runtime loads opsets up to %d, and this file has %d; see --opset", newest_loaded_opset(),
             onnx_opset(job));
}

static const char *narrows(Job *job, const Node *n) {
    bool rounds =
        !job->model->opset && dtype_of(n->in[0]) == I64 && AMONG(n->op, &op_ReduceSum, &op_ReduceProd, &op_Pow);
    return rounds ? "its result may pass 2^53, and ONNX Runtime computes it in float64" : NULL;
}

static void check_precision(Job *job) { check_integers(job, narrows, 0x1p53, integer_samples(job)); }

static const Pass settle_opset_pass = {"settle-opset", PHASE_LEGALIZE, 1, .run = settle_opset};

const Target onnx_target = {
    .name = "onnx",
    .suffix = ".onnx",
    .weights = DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(I8),
    .quantizer = &onnx_quantizer,
    .keeps_defaults = true,
    .checks_sizes = true,
    .short_pools = {&op_MaxPool, &op_AveragePool, &op_LpPool},
    .begin = begin,
    .objects = objects,
    .kernels = kernels,
    .short_cuts = short_cuts,
    .rules = RULE_TABLES(onnx_tensor_rules, onnx_layer_rules),
    .passes = (const Pass *const[]){&(const Pass){"onnx-check-precision", PHASE_LEGALIZE, -5, .run = check_precision},
                                    &remove_transposes_pass, &onnx_integer_pass, &settle_opset_pass, &onnx_float_pass,
                                    &onnx_weights_pass, NULL},
    .write = write_onnx,
};
