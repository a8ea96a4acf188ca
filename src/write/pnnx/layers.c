/* A decomposed program has general calls where its source had layers. These make the layers' own calls again. */
#include "formats/pnnx/spelling.h"
#include "write/pnnx/rules.h"

/* A call of `name` with the arguments of `n` that it has too, where only the first result of `n` is used. */
static Value *call_instead(Builder *b, const Node *n, const char *name) {
    const Op *op = callee_named(b->model, name);
    const Schema *schema = schema_of(b->model, op);
    VEC(Attr) arguments = {0};
    if (outputs_are_used(n, 1)) return NULL;
    for (const Parameter *p = schema->arguments; p < schema->arguments + schema->argument_count; p++) {
        const Attr *given = attr_find(n->attrs, same_text(p->name, "num_groups") ? "group" : p->name);
        Attr argument = given ? *given : (Attr){.kind = p->kind == TAKES_BOOL ? ATTR_BOOL : ATTR_NONE};
        argument.name = p->name;
        if (given || p->required) PUSH(b->arena, arguments, argument);
    }
    return build_call(b, op, (Attrs){arguments.at, arguments.count}, n->in, 1)->out[0];
}

static Value *convolution(Builder *b, const Node *n) {
    static const char *const names[][3] = {{"conv1d", "conv2d", "conv3d"},
                                           {"conv_transpose1d", "conv_transpose2d.input", "conv_transpose3d.input"}};
    const Value *weight = call_input(n, "weight");
    int spatial = weight ? rank_of(weight) - 2 : 0;
    return spatial >= 1 && spatial <= COUNT_OF(*names)
               ? call_instead(b, n, names[attr_int(n, "transposed") != 0][spatial - 1])
               : NULL;
}

/* `addmm(bias, x, weight.t())`. */
static Value *linear(Builder *b, const Node *n) {
    Value *bias = call_input(n, "self"), *x = call_input(n, "mat1"), *turned = call_input(n, "mat2");
    const Node *turn = turned ? turned->producer : NULL;
    if (!bias || !x || !turn || n->attrs.count != 3 || rank_of(bias) != 1 ||
        !dim_equal(dim_at(bias, 0), dim_at(turned, 1)))
        return NULL;
    bool permutes = calls_one_of(turn, "permute") && attr_of(turn, "dims")->kind == ATTR_INTS &&
                    ints_equal(attr_ints(turn, "dims"), INTS(1, 0));
    return permutes || calls_one_of(turn, "t") ? CALL(b, "linear", x, call_input(turn, "self"), bias) : NULL;
}

static Value *recognise_layer(Builder *b, Node *n) {
    if (calls_one_of(n, "convolution.default")) return convolution(b, n);
    if (calls_one_of(n, "addmm.default")) return linear(b, n);
    if (calls_one_of(n, "_native_batch_norm_legit_no_training.default")) return call_instead(b, n, "batch_norm");
    if (calls_one_of(n, "native_layer_norm.default")) return call_instead(b, n, "layer_norm");
    bool of_groups = calls_one_of(n, "native_group_norm.default") && call_input(n, "input");
    return of_groups && dim_is(dim_at(call_input(n, "input"), 1), attr_int(n, "C")) ? call_instead(b, n, "group_norm")
                                                                                    : NULL;
}

const Rule pnnx_layer_rules[] = {{.id = "recognise-layer", .apply = recognise_layer, .level = 1}, {0}};
