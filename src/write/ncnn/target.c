#include "passes/layout/layout.h"
#include "passes/rewrites/unroll.h"
#include "passes/simplify/looks.h"
#include "passes/simplify/simplify.h"
#include "write/ncnn/int8.h"
#include "write/ncnn/ncnn.h"
#include "write/ncnn/rules.h"

const Row *layer_row(const Op *op) {
    static const Row *const TABLES[] = {pointwise_layers, reordering_layers, movement_layers,  window_layers,
                                        product_layers,   norm_layers,       recurrent_layers, int8_layers};
    for (int i = 0; i < COUNT_OF(TABLES); i++)
        for (const Row *row = TABLES[i]; row->op; row++)
            if (row->op == op) return row;
    return NULL;
}

const char *why_no_blob(const Value *v) {
    DType dtype = dtype_of(v);
    if (!type_is_tensor(v->type) || !(dtype == BOOL || is_integer(dtype) || is_float(dtype)))
        return "ncnn has only tensors of numbers";
    return rank_of(v) == UNKNOWN_RANK ? "ncnn needs to know each tensor's rank" : NULL;
}

static const char *objects(Job *job, const Node *n) {
    const Plan *p = plan_of(job);
    if (n->out_count == 1 && is_only_sizes(n->out[0])) return NULL;
    const Row *row = layer_row(n->op);
    if (!row) return n->body_count ? "ncnn has no control flow" : "ncnn has no such layer";
    for (int i = 0; i <= n->in_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[0];
        if (v && why_no_blob(v)) return p->closed ? why_no_blob(v) : NULL;
    }
    return !row->fits || row->fits(&job->model->scratch, n) ? NULL : "ncnn's layer does not take these arguments";
}

static const Rule *const rules[] = {logic_rules, arithmetic_rules, power_rules, gather_rules,
                                    layer_rules, unroll_rules,     NULL};

static unsigned short_cuts(const Job *job, const Op *op) {
    (void)job;
    if (AMONG(op, &op_Add, &op_LSTM, &op_GRU, &op_RNN)) return 0;
    return AMONG(op, &op_Sigmoid, &op_Swish) ? ALL_LOOKS & ~LOOK_TAIL : ALL_LOOKS;
}

static void begin(Job *job) {
    Arena *a = &job->cx->arena;
    Plan plan = {job, a, .blobs = {.arena = a}, .places = {.arena = a}};
    job->target_state = COPY(a, Plan, &plan, 1);
    /* Known this early, it simplifies more sizes. But an option may yet make an empty constant of an input. */
    if (!job->options->fixed_inputs.count) rule_out_empty_inputs(job);
}

static const Pass *const passes[] = {
    &(const Pass){"ncnn-rule-out-empty-inputs", PHASE_LEGALIZE, -6, .run = rule_out_empty_inputs},
    &(const Pass){"ncnn-check-widths", PHASE_LEGALIZE, -5, .run = check_widths},
    &(const Pass){"ncnn-prepare", PHASE_LEGALIZE, -4,
                  .rules = RULE_TABLES(int8_weight_rules, weight_rules, quotient_rules, grid_rules, empty_part_rules)},
    &(const Pass){"ncnn-guard-divisions", PHASE_LEGALIZE, -3, .rules = RULE_TABLES(zero_divisor_rules)},
    &(const Pass){"ncnn-tune", PHASE_LEGALIZE, -1, 2, .rules = RULE_TABLES(ncnn_tuning_rules)},
    &(const Pass){"ncnn-fold-new-weights", PHASE_LEGALIZE, 1, .rules = RULE_TABLES(weight_rules)},
    &(const Pass){"ncnn-correct-new-quotients", PHASE_LEGALIZE, 1, .run = correct_new_quotients},
    &layout_pass,
    &(const Pass){"ncnn-legalize-again", PHASE_FINISH, 1, .run = legalize},
    &(const Pass){"ncnn-int8-inputs", PHASE_FINISH, 1, .rules = RULE_TABLES(int8_input_rules)},
    &(const Pass){"ncnn-plan-layers", PHASE_FINISH, 2, .run = plan_layers},
    NULL,
};

const Target ncnn_target = {
    .name = "ncnn",
    .suffix = ".ncnn.param",
    .planar_pixels = true,
    .limits_shapes = true,
    .weights = DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(I8),
    .quantizer = &ncnn_quantizer,
    .begin = begin,
    .objects = objects,
    .short_cuts = short_cuts,
    .rules = rules,
    .passes = passes,
    .write = write_ncnn,
};
