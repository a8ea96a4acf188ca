/* Refuses a model that was exported without `eval()`. It would convert rightly, into something that nobody meant. */
#include "aten/aten.h"
#include "aten/schema.h"
#include "ops/ops.h"

#define ADVICE "; call eval() on the model before exporting it, or give --training to keep this"
static const char RANDOM[] = "it is in training mode, and so acts at random" ADVICE;
static const char STATISTICS[] = "it is in training mode, and so uses and updates statistics of each batch" ADVICE;

static bool is_set(const Node *n, const char *name) {
    const Attr *a = call_argument(n, name);
    return a->kind == ATTR_INPUT || (a->kind == ATTR_FLOAT ? a->f != 0 : a->kind != ATTR_NONE && a->i != 0);
}

static bool acts_at_random(const Node *n) {
    if (calls_one_of(n, "native_dropout") && call_argument(n, "train")->kind == ATTR_NONE) return is_set(n, "p");
    if (calls_one_of(n, "lstm gru rnn_tanh rnn_relu"))
        return is_set(n, "train") && is_set(n, "dropout") && call_argument(n, "num_layers")->i > 1;
    if (starts_with(n->op->name, "rrelu")) return is_set(n, "training");
    return is_set(n, "dropout_p") || (is_set(n, "train") && is_set(n, "p"));
}

/* A norm without running statistics uses those of its batch in either mode. */
static bool updates_statistics(const Node *n) {
    bool trains = is_set(n, "training") || is_set(n, "use_input_stats") || strstr(n->op->name, "_with_update");
    return trains && call_input(n, "running_mean");
}

static const char *habit_of_call(const Node *n) {
    if (n->op->version || !same_text(n->op->domain, "aten")) return NULL;
    if (acts_at_random(n)) return RANDOM;
    return updates_statistics(n) ? STATISTICS : NULL;
}

/* A mode that is an input is the caller's to choose. */
static const char *habit_of_core_node(const Node *n) {
    Arena *a = &n->graph->model->scratch;
    int64_t training = 0;
    double ratio = 0.5;
    if (n->op == &op_BatchNormalization) return attr_int(n, "training_mode") ? STATISTICS : NULL;
    if (n->op != &op_Dropout || !known_int(a, n->in[2], &training)) return NULL;
    known_float(a, n->in[1], &ratio);
    return training && ratio ? RANDOM : NULL;
}

static void find_habits(Job *job) {
    EACH_NODE_DEEP (n, job->model->graph) {
        const char *habit = is_foreign(n->op) ? habit_of_call(n) : habit_of_core_node(n);
        if (habit) forbid(job, n, habit);
    }
}

static bool is_for_inference(const Job *job) { return job->target && !job->options->training; }

const Pass training_pass = {.id = "find-training", .applies = is_for_inference, .run = find_habits};
