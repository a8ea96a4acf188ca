/* Matrix products, and the weights that they and convolutions take. */
#include "ops/query/axes.h"
#include "write/tflite/rules.h"

enum { MOST_AXES = 5 };

Value *weights_of(Builder *b, Value *w) {
    const Value *whole = w->producer && only_reshapes(w->producer) ? w->producer->in[0] : w;
    Value *folded = producer(whole, &op_DequantizeLinear) ? NULL : as_constant(b, w);
    return folded ? folded : w;
}

bool is_stored(const Value *v) {
    if (made_by(v, TFL_DEQUANTIZE)) v = v->producer->in[0];
    return is_constant(v) || made_by(v, TFL_STORED) || producer(v, &op_DequantizeLinear);
}

static const char *product_objects(Arena *a, const Node *n) {
    (void)a;
    if (size_at(n->in[0], -1) == 0 || size_at(n->in[1], -2) == 0) return "it sums nothing";
    return rank_of(n->in[0]) < 2 || rank_of(n->in[1]) < 2 ? "an operand is a vector" : NULL;
}

static Value *multiply_matrices(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    if (rank_of(x) < 1 || rank_of(y) < 1 || !product_objects(b->arena, n)) return NULL;
    if (size_at(x, -1) == 0 || size_at(y, -2) == 0) {
        SizeTable sizes = {{.arena = b->arena}};
        Dims dims = dims_of(n->out[0]);
        offer_sizes(&sizes, x);
        offer_sizes(&sizes, y);
        return filled(b, dtype_of(x), read_sizes(b, &sizes, &dims), 0);
    }
    Value *product = MatMul(b, pad_rank_front(b, x, 2), pad_rank_back(b, y, 2));
    if (rank_of(x) == 1) product = Squeeze(b, product, INTS(-2));
    return rank_of(y) == 1 ? Squeeze(b, product, INTS(-1)) : product;
}

static Value *with_batch(Builder *b, Value *x, Value *batch) {
    return merge_axes(b, Expand(b, x, SIZES(b, batch, 1, 1)), 0, -2);
}

static bool have_one_batch(const Value *x, const Value *y) {
    for (int i = 0; i < rank_of(x) - 2; i++)
        if (!dim_equal(dim_at(x, i), dim_at(y, i))) return false;
    return true;
}

/* XNNPACK fails on a matrix without rows or columns, such as an expert's that got no tokens. */
static Value *multiply_padded(Builder *b, Value *x, Value *y) {
    const Job *job = job_of(b);
    bool rows = data_may_empty(job, dim_at(x, 0)), columns = data_may_empty(job, dim_at(y, 1));
    bool terms = data_may_empty(job, dim_at(x, 1));
    if (!rows && !columns && !terms) return NULL;
    Value *product = MatMul(b, OP(b, Pad, x, INTS(0, 0, rows, terms)), OP(b, Pad, y, INTS(0, 0, terms, columns)));
    return OP(b, Pad, product, INTS(0, 0, -rows, -columns));
}

static Value *select_product(Builder *b, Node *n) {
    Value *x = n->in[0], *y = weights_of(b, n->in[1]);
    int rank = rank_of(n->out[0]);
    if (rank_of(y) == 2 && (is_constant(y) || producer(y, &op_DequantizeLinear)))
        return TFL(b, FULLY_CONNECTED, type_of(n->out[0]), x, permute_view(b, y, INTS(1, 0)), NULL,
                   ATTR("keep_num_dims", rank > 2));

    Value *padded = rank == 2 ? multiply_padded(b, x, y) : NULL;
    if (padded) return padded;
    x = pad_rank_front(b, x, rank);
    y = pad_rank_front(b, y, rank);
    if (rank <= (have_one_batch(x, y) ? GPU_AXES : MOST_AXES)) return TFL(b, BATCH_MATMUL, type_of(n->out[0]), x, y);
    if (!have_one_batch(x, y)) x = Expand(b, x, SIZES(b, sizes_value(b, y, 0, -2), 1, 1));
    Value *batch = sizes_value(b, x, 0, -2);
    return split_axis(b, MatMul(b, merge_axes(b, x, 0, -2), with_batch(b, y, batch)), 0, batch);
}

const Row product_rows[] = {
    {.op = &op_MatMul,
     .builtin = TFL_BATCH_MATMUL,
     .dtypes = FLOATS_ONLY,
     .most_axes = 0,
     .select = select_product,
     .objects = product_objects},
    {0},
};

const Rule product_rules[] = {{.id = "tflite-product", .op = &op_MatMul, .apply = multiply_matrices}, {0}};
