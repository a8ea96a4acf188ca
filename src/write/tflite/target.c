#include "passes/exact/precision.h"
#include "passes/layout/layout.h"
#include "passes/simplify/looks.h"
#include "write/tflite/quantized.h"
#include "write/tflite/tflite.h"

const Row *row_for(const Op *op) {
    static const Row *const TABLES[] = {math_rows, movement_rows, index_rows, product_rows, quantized_rows};
    for (int i = 0; i < COUNT_OF(TABLES); i++)
        for (const Row *row = TABLES[i]; row->op; row++)
            if (row->op == op) return row;
    return NULL;
}

/* A row's dtypes are those of its first output's type variable, or else of its first input. Other inputs are sizes and
 * indices, which its rule converts. */
static DTypes kernels(Job *job, const Node *n, int input) {
    const Row *row = row_for(n->op);
    const Signature *signature = signature_of(job->model, n->op);
    int data = n->op == &op_Where, variable = input_slot(signature, input)->variable;
    bool is_data = input == data || (variable != NO_VARIABLE && variable == input_slot(signature, data)->variable);
    return row && is_data ? row->dtypes : ANY_DTYPE;
}

static bool has_kernels(Job *job, const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !(kernels(job, n, i) & DTYPE_BIT(dtype_of(n->in[i])))) return false;
    return true;
}

static const char *row_objection(Job *job, const Node *n) {
    const char *objection = type_objection(job, n);
    if (objection || builtin_of(n->op) != BUILTIN_COUNT) return objection;
    if (is_avoided(job, n)) return "an option asks to compose it from other operators, and none fit";
    const Row *row = row_for(n->op);
    if (!row) return "TFLite has no such operator";
    return row->objects ? row->objects(&job->model->scratch, n) : NULL;
}

/* A node that lacks only a kernel is not objected to here, so that the shared rule widens it. */
static const char *objects(Job *job, const Node *n) {
    const char *objection = row_objection(job, n);
    if (objection || !state_of(job)->selecting || is_foreign(n->op) || !has_kernels(job, n)) return objection;
    return n->op == &op_DequantizeLinear ? NULL : "no builtin fits it";
}

Value *select_row(Builder *b, Node *n, const Row *row) {
    return row->select ? row->select(b, n) : BUILTIN(b, row->builtin, type_of(n->out[0]), inputs_of(n));
}

static Value *select_builtin(Builder *b, Node *n) {
    Job *job = job_of(b);
    if (!state_of(job)->selecting || is_foreign(n->op) || row_objection(job, n) || !has_kernels(job, n)) return NULL;
    const Row *row = row_for(n->op);
    if (needs_cpu(job, n)) return select_for_cpu(b, n, row);
    Value *reshaped = reduce_rank(b, n, row);
    if (!reshaped) reshaped = reshape_for_gpu(b, n);
    return reshaped ? reshaped : select_row(b, n, row);
}

static const Rule selection[] = {{"tflite-select", NULL, select_builtin}, {0}};
static const Rule *const rules[] = {weight_view_rules, avoiding_rules, selection,          dtype_rules,
                                    math_rules,        product_rules,  integer_rules,      index_rules,
                                    window_rules,      resize_rules,   control_flow_rules, NULL};

/* Those go first that ask what their inputs lie between, which only core nodes tell. */
static void select_builtins(Job *job) {
    static const Rule first[] = {
        {"tflite-select", &op_Gather, select_builtin, 0, RULE_REQUIRED},
        {"tflite-select", &op_GatherND, select_builtin, 0, RULE_REQUIRED},
        {"tflite-select", &op_ScatterND, select_builtin, 0, RULE_REQUIRED},
        {"tflite-select", &op_Log, select_builtin, 0, RULE_REQUIRED},
        {"tflite-select", &op_Pow, select_builtin, 0, RULE_REQUIRED},
        {0},
    };
    static const Rule placing[] = {{"tflite-select", NULL, place_builtin, 0, RULE_REQUIRED}, {0}};
    state_of(job)->selecting = true;
    run_rules(job, RULE_TABLES(placing));
    run_rules(job, RULE_TABLES(first));
    legalize(job);
}

/* Where XNNPACK does not run them, even sums and products are cut off at the largest number. */
static unsigned short_cuts(const Job *job, const Op *op) {
    (void)job;
    if (op == &op_Tanh) return ALL_LOOKS & ~LOOK_EDGE;
    return AMONG(op, &op_Sigmoid, &op_Swish) ? LOOK_NON_FINITE : ALL_LOOKS;
}

static void begin(Job *job) {
    job->target_state = NEW(&job->cx->arena, TfliteState, 1);
    state_of(job)->samples.arena = &job->cx->arena;
    state_of(job)->on_cpu.arena = &job->cx->arena;
    state_of(job)->input_grids.arena = &job->cx->arena;
}

static void check_port(Job *job, const char *kind, const Port *port, const Value *v) {
    const char *reason = why_unwritable(&job->cx->arena, v);
    if (reason) fail(job->cx, UNSUPPORTED, "%s '%s' is not supported by tflite: %s", kind, port->name, reason);
}

static const char *lacks_doubles(Job *job, const Node *n) {
    (void)job;
    return AMONG(n->op, &op_Cast, &op_BitCast) ? NULL : "TFLite has no float64 kernels";
}

static void check_inputs(Job *job) {
    const Model *m = job->model;
    for (int i = 0; i < m->graph->in_count; i++) check_port(job, "input", &m->inputs[i], m->graph->in[i]);
    check_doubles(job, lacks_doubles);
}

/* An output that a refused node makes is reported with that node. */
static void check_outputs(Job *job) {
    Values outputs = graph_outputs(job->model->graph);
    for (int i = 0; i < outputs.count; i++)
        if (is_constant(outputs.at[i])) check_port(job, "output", &job->model->outputs[i], outputs.at[i]);
}

static const Pass *const passes[] = {
    &(const Pass){"tflite-inputs", PHASE_LEGALIZE, -3, .run = check_inputs},
    &(const Pass){"tflite-sample-sizes", PHASE_LEGALIZE, -2, .run = choose_sample_sizes},
    &(const Pass){"tflite-quantized-ports", PHASE_LEGALIZE, -2, 0, has_quantized_nodes, select_quantized_ports},
    &(const Pass){"tflite-tune", PHASE_LEGALIZE, -1, 2, .rules = RULE_TABLES(tuning_rules)},
    &(const Pass){"tflite-reuse-concatenations", PHASE_LEGALIZE, 1, 1, .run = reuse_concatenations},
    &layout_pass,
    &(const Pass){"tflite-prepare-for-half", PHASE_FINISH, 1, .run = prepare_for_half, RULE_TABLES(half_rules)},
    &(const Pass){"tflite-select-builtins", PHASE_FINISH, 1, .run = select_builtins},
    &(const Pass){"tflite-fuse", PHASE_FINISH, 2, 1, .rules = RULE_TABLES(fusion_rules)},
    &(const Pass){"tflite-use-integers", PHASE_FINISH, 2, 0, has_quantized_nodes, use_integer_kernels},
    &(const Pass){"tflite-outputs", PHASE_FINISH, 3, .run = check_outputs},
    &(const Pass){"tflite-store-weights", PHASE_FINISH, 4, .run = store_weights},
    &(const Pass){"tflite-add-barriers", PHASE_FINISH, 5, 0, is_for_gpu, add_barriers},
    &(const Pass){"tflite-separate-outputs", PHASE_FINISH, 5, .run = separate_outputs},
    &(const Pass){"tflite-protect-aliases", PHASE_FINISH, 6, .run = protect_aliases},
    NULL,
};

const Target tflite_target = {
    .name = "tflite",
    .suffix = ".tflite",
    .keeps_state = true,
    .limits_shapes = true,
    .checks_sizes = true,
    .short_pools = {&op_MaxPool},
    .weights = DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(I8),
    .quantizer = &tflite_quantizer,
    .begin = begin,
    .objects = objects,
    .kernels = kernels,
    .short_cuts = short_cuts,
    .rules = rules,
    .passes = passes,
    .write = write_tflite,
};
