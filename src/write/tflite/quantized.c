/* From pairs to QUANTIZE and DEQUANTIZE, and what is said of the floats that remain. */
#include "write/tflite/quantized.h"
#include "passes/simplify/tables.h"

/* XNNPACK has fast depthwise kernels for up to 25 taps. With 49, int8 takes seven times as long as float. */
static bool is_slow(const Node *n) {
    enum { MOST_TAPS = 25 };
    return is_depthwise(n) && count_of(n->in[1]).value > MOST_TAPS * size_at(n->in[1], 0);
}

const Quantizer tflite_quantizer = {
    .activations = DTYPE_BIT(I8) | DTYPE_BIT(I16), .carrier = I8, .weight_limit = INT8_MAX, .is_slow = is_slow};

const Quantizer micro_quantizer = {
    .activations = DTYPE_BIT(I8) | DTYPE_BIT(I16), .carrier = I8, .weight_limit = INT8_MAX, .is_for_accelerator = true};

static Attrs quantization_attrs(Arena *a, Floats scales, Ints zeros, int axis) {
    Attr attrs[] = {attr_keep(a, ATTR("scale", scales)), attr_keep(a, ATTR("zero_point", zeros)),
                    ATTR("quantized_dimension", scales.count > 1 ? axis : 0)};
    return (Attrs){COPY(a, Attr, attrs, COUNT_OF(attrs)), COUNT_OF(attrs)};
}

Attrs grid_attrs(Builder *b, Grid g) {
    return quantization_attrs(b->arena, (Floats){&(double){g.scale}, 1}, INTS(g.zero), 0);
}

Attrs quantization_of(const Job *job, const Value *v) {
    const Node *n = v->producer;
    if (n && (v->index || builtin_of(n->op) == BUILTIN_COUNT)) return (Attrs){0};
    const Attrs *given = n ? &n->attrs : map_get_int(&state_of(job)->input_grids, (uint64_t)v->id);
    return given && attr_find(*given, "scale") ? *given : (Attrs){0};
}

Grid tensor_grid(const Builder *b, const Value *q) {
    Attrs attrs = quantization_of(job_of(b), q);
    return (Grid){.dtype = dtype_of(q),
                  .scale = (float)attr_find(attrs, "scale")->floats.at[0],
                  .zero = attr_find(attrs, "zero_point")->ints.at[0]};
}

void set_input_grid(Builder *b, const Value *input, Grid g) {
    Arena *a = &b->cx->arena;
    Attrs attrs = quantization_attrs(a, (Floats){&(double){g.scale}, 1}, INTS(g.zero), 0);
    *map_slot_int(&state_of(job_of(b))->input_grids, (uint64_t)input->id) = COPY(a, Attrs, &attrs, 1);
}

Value *stored_integers(Builder *b, const Quantized *q) {
    Value *elements = constant_new(b->model, &q->integers, q->name);
    return TFL(b, STORED, type_of(elements), elements, quantization_attrs(b->arena, q->scales, q->zeros, q->axis));
}

Value *shifted_back(Builder *b, const Value *q, Grid g) {
    const Node *n = made_by(q, TFL_QUANTIZE);
    if (!n || !is_integer(dtype_of(n->in[0])) || !same_grid(tensor_grid(b, n->in[0]), g)) return NULL;
    return same_grid(grid_as(tensor_grid(b, q), g.dtype), g) ? n->in[0] : NULL;
}

Value *quantize_tensor(Builder *b, Value *x, Grid g) {
    if (is_constant(x)) {
        Quantized q = quantized_on(b->arena, x->tensor, g);
        return stored_integers(b, &q);
    }
    Value *original = shifted_back(b, x, g);
    if (original) return original;
    if (is_integer(dtype_of(x)) && same_grid(tensor_grid(b, x), g)) return x;
    return TFL(b, QUANTIZE, with_dtype(x, g.dtype), x, grid_attrs(b, g));
}

Value *dequantize_tensor(Builder *b, Value *q) { return TFL(b, DEQUANTIZE, with_dtype(q, F32), q); }

/* Kernels are signed. */
static Grid signed_grid(Grid g) { return grid_as(g, dtype_bits(g.dtype) == 8 ? I8 : I16); }

static const char *pair_objects(Arena *a, const Node *n) {
    (void)a;
    Grid g;
    grid_of(n, &g);
    return dtype_bits(g.dtype) == 8 || !signed_grid(g).zero
               ? NULL
               : "16-bit tensors have no zero point; quantize symmetrically";
}

static Value *select_pair(Builder *b, Node *n) {
    Grid g;
    grid_of(n, &g);
    Value *q = quantize_tensor(b, n->in[0], signed_grid(g));
    value_set_name(b->model, q, n->out[0]->name);
    return dequantize_tensor(b, q);
}

/* Any other DequantizeLinear is decomposed. */
static const char *weights_objects(Arena *a, const Node *n) {
    Quantized q;
    bool fits = quantized_constant(a, n->out[0], &q);
    DType dtype = fits ? q.integers.dtype : NO_DTYPE;
    if (dtype == I8) fits = has_zeros(&q, q.zeros.at[0]);
    if (dtype == U8) fits = q.scales.count == 1 || has_zeros(&q, -INT8_MIN);
    if (dtype != I8 && dtype != U8) fits = dtype == I16 && q.scales.count == 1 && has_zeros(&q, 0);
    return fits ? NULL : "TFLite cannot store constants on its grid";
}

const Row quantized_rows[] = {
    {.op = &op_FakeQuantize,
     .builtin = TFL_QUANTIZE,
     .dtypes = FLOATS_ONLY,
     .most_axes = 0,
     .select = select_pair,
     .objects = pair_objects},
    {.op = &op_DequantizeLinear, .builtin = TFL_DEQUANTIZE, .dtypes = ANY_DTYPE, .objects = weights_objects},
    {0},
};

/* Before legalization */

static bool fits_port(const Node *n, Grid *g) {
    return grid_of(n, g) && !n->graph->owner && (dtype_bits(g->dtype) == 8 || (g->dtype == I16 && !g->zero));
}

/* Every reader has to agree on the grid, since other kernels would take it into account too. */
static Value *select_input(Builder *b, Node *n) {
    Value *input = n->in[0];
    Grid g, other;
    if (input->producer || is_constant(input) || !fits_port(n, &g) || b->model->inputs[input->index].role) return NULL;
    EACH_USE (use, input) {
        bool agrees = use->node->op == &op_DequantizeLinear && grid_of(use->node, &other) && same_grid(g, other);
        if (!agrees && builtin_of(use->node->op) == BUILTIN_COUNT) return NULL;
    }
    set_input_grid(b, input, g);
    return dequantize_tensor(b, quantize_tensor(b, input, signed_grid(g)));
}

static Value *select_output(Builder *b, Node *n) {
    Grid g;
    EACH_USE (use, n->out[0])
        if (!is_results(use->node)) return NULL;
    return fits_port(n, &g) ? quantize_tensor(b, quantize_tensor(b, n->in[0], signed_grid(g)), g) : NULL;
}

/* A kernel's bias is rounded again from these floats, which gives the same integers. */
static Value *bias_as_floats(Builder *b, Node *n) { return dtype_of(n->in[0]) == I32 ? fold_regardless(b, n) : NULL; }

/* A row for each output, and `spare` more columns of zeros. */
static Tensor widened_rows(Builder *b, const Tensor *w, int64_t spare) {
    Tensor rows = tensor_new(store_new(b->model), I8, INTS(w->sizes[1], w->sizes[0] + spare));
    int8_t *to = memset(tensor_buffer(&rows), 0, (size_t)tensor_count(&rows));
    Tensor transposed = tensor_permute(w, INTS(1, 0).at);
    const int8_t *from = tensor_elements(&b->model->scratch, &transposed, I8);
    for (int64_t i = 0; i < rows.sizes[0]; i++)
        memcpy(to + i * rows.sizes[1], from + i * w->sizes[0], (size_t)w->sizes[0]);
    return rows;
}

/* With float inputs and int8 weights, FULLY_CONNECTED quantizes each row itself, between its extremes. Two more columns
 * that hold the ends of the dtype, and meet zeros, make that scale 1. Its sums are then those of the MatMulInteger. */
static Value *select_integer_product(Builder *b, Node *cast) {
    enum { ENDS = 2 };
    const Node *n = has_one_use(cast->in[0]) ? producer(cast->in[0], &op_MatMulInteger) : NULL;
    if (!n || dtype_of(cast->out[0]) != F32) return NULL;
    Value *x = n->in[0], *y = n->out[0], *zero = n->in[2];

    double weight_zero = 0;
    if (zero && !dim_is(count_of(zero), 1)) return NULL;
    if (rank_of(x) < 2 || !is_constant(n->in[1]) || rank_of(n->in[1]) != 2 || !tensor_count(n->in[1]->tensor))
        return NULL;
    if (n->in[3] && !uniform_value(b, n->in[3], &weight_zero)) return NULL;
    Quantized w = {.integers = *n->in[1]->tensor,
                   .scales = {&(double){1}, 1},
                   .zeros = INTS((int64_t)weight_zero),
                   .name = n->in[1]->name};
    if (!make_symmetric(b->arena, &w)) return NULL;
    w.integers = widened_rows(b, &w.integers, ENDS);
    int64_t columns = w.integers.sizes[1];
    double *ends = NEW(b->arena, double, columns);
    ends[columns - 2] = dtype_min(dtype_of(x));
    ends[columns - 1] = dtype_max(dtype_of(x));
    Value *shift = constant_floats(b, F32, INTS(columns), ends);
    if (zero) shift = Sub(b, shift, reshape_ints(b, cast_to(b, zero, F32), (Ints){0}));
    Value *centred = Add(b, OP(b, Pad, cast_to(b, x, F32), INTS(0, ENDS), NULL, INTS(-1)), shift);
    return TFL(b, FULLY_CONNECTED, with_dtype(y, F32), centred, stored_integers(b, &w), NULL,
               ATTR("keep_num_dims", rank_of(x) > 2), ATTR("asymmetric_quantize_inputs", 1));
}

static Value *signed_weights(Builder *b, Node *n) {
    Quantized w;
    bool shifts =
        dtype_of(n->in[0]) == U8 && quantized_constant(b->arena, n->out[0], &w) && make_symmetric(b->arena, &w);
    return shifts ? dequantized(b, &w) : NULL;
}

static bool lacks_integer_kernel(Arena *a, const Node *n) {
    const Node *w = weights_input(n, &(int){0}) == 1 ? producer(n->in[1], &op_DequantizeLinear) : NULL;
    return multiplies_integers(n) || (w && is_constant(w->in[0]) && weights_objects(a, w));
}

static void note_float_layers(Job *job) {
    note_once(job,
              "some quantized layers do not fit TFLite's integer kernels, so they compute the same values in float");
}

bool has_quantized_nodes(const Job *job) {
    EACH_NODE_DEEP (n, job->model->graph)
        if (n->op == &op_DequantizeLinear || n->op == &op_QuantizeLinear || n->op == &op_FakeQuantize ||
            n->op == &builtins[TFL_QUANTIZE] || multiplies_integers(n))
            return true;
    return false;
}

void select_quantized_ports(Job *job) {
    static const Rule RULES[] = {
        {.id = "tflite-quantized", .op = &op_DequantizeLinear, .apply = select_input, .flags = RULE_REQUIRED},
        {.id = "tflite-quantized", .op = &op_DequantizeLinear, .apply = bias_as_floats, .flags = RULE_REQUIRED},
        {.id = "tflite-quantized", .op = &op_DequantizeLinear, .apply = signed_weights, .flags = RULE_REQUIRED},
        {.id = "tflite-quantized", .op = &op_QuantizeLinear, .apply = select_output, .flags = RULE_REQUIRED},
        {.id = "tflite-quantized", .op = &op_Cast, .apply = select_integer_product, .flags = RULE_REQUIRED},
        {0},
    };
    run_rules(job, RULE_TABLES(RULES));
    EACH_NODE_DEEP (n, job->model->graph)
        if (lacks_integer_kernel(&job->cx->arena, n)) note_float_layers(job);
}

/* After selection */

static Value *select_weights(Builder *b, Node *n) {
    Quantized q;
    return quantized_constant(b->arena, n->out[0], &q) ? dequantize_tensor(b, stored_integers(b, &q)) : NULL;
}

static bool computes_in_float(const Node *n) {
    Builtin builtin = builtin_of(n->op);
    if (builtin == BUILTIN_COUNT || builtin == TFL_QUANTIZE || builtin == TFL_DEQUANTIZE || builtin == TFL_STORED)
        return false;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && is_float(dtype_of(n->in[i]))) return true;
    return is_float(dtype_of(n->out[0]));
}

static bool is_left_in_float(const Node *n) {
    int data = layer_input(n);
    return data >= 0 && made_by(n->in[data], TFL_DEQUANTIZE) && producer(n->in[1], &op_DequantizeLinear);
}

/* Another converter's command, which sets the two sides by themselves, has no way to accept floats. */
static void refuse_floats(Job *job) {
    Arena *a = &job->cx->arena;
    Text list = {.arena = a};
    const Origin *last = NULL;
    EACH_NODE_DEEP (n, job->model->graph) {
        if (!computes_in_float(n) || n->origin == last) continue;
        last = n->origin;
        if (job->options->quantized_ports)
            refuse_node(job, n,
                        format(a,
                               "its %s stays in float, since it has no integer kernel, and --quantized-ports allows no "
                               "float; name it in --keep-float to accept float ops",
                               n->op->name));
        else
            text_add(&list, "\n  %s: its %s stays in float", describe_node(a, n), n->op->name);
    }
    if (list.size && !failed(job->cx))
        note(job->cx, "warning: some nodes have no integer kernel in tflite:%s", text_of(&list));
}

void use_integer_kernels(Job *job) {
    static const Rule WEIGHTS[] = {
        {.id = "tflite-quantized", .op = &op_DequantizeLinear, .apply = select_weights, .flags = RULE_REQUIRED}, {0}};
    run_rules(job, RULE_TABLES(integer_kernel_rules));
    EACH_NODE_DEEP (n, job->model->graph)
        if (is_left_in_float(n)) note_float_layers(job);
    run_rules(job, RULE_TABLES(WEIGHTS));
    if (has_integer_ports(job) && !job->options->keep_float.count) refuse_floats(job);
}
