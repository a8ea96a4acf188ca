/* `X_pnnx.py`: its imports, the model's class, and the helpers that pnnx's scripts have. */
#include "write/pnnx/code.h"

#include <inttypes.h>

const char PNNX_SCRIPT_TITLE[] =
    "\"\"\"A model as plain PyTorch. Edit it freely; the `export_*` functions save what it has become.\"\"\"\n";

/* The names that the script itself uses. */
static const char script_names[] =
    "Dim F HERE Model Path ValueError WEIGHTS abs check_inputs check_shape any collections complex convert "
    "dynamic_sizes export_exported_program export_ncnn export_onnx export_pnnx export_torchscript filter getattr "
    "hasattr int isinstance len load_layer load_tensor map math max min nn print pytree round sample_inputs self "
    "shutil subprocess sum sys test_inference torch torchvision tuple with_dicts zip zipfile";

/* Definitions that are the same for every model. */
static const unsigned char LOADERS[] = {
#include "write/pnnx/python/loaders.py.inc"
    0};
static const unsigned char WITH_DICTS[] = {
#include "write/pnnx/python/with_dicts.py.inc"
    0};
static const unsigned char EXPORTS[] = {
#include "write/pnnx/python/exports.py.inc"
    0};
/* Statements of `export_exported_program`. */
static const unsigned char DYNAMIC_EXPORT[] = {
#include "write/pnnx/python/dynamic_export.py.inc"
    0};

static void print_definitions(Text *t, const unsigned char *code) { text_add(t, "\n\n%s", (const char *)code); }

/* Each line of `code` ends with a line feed. */
static void print_statements(Text *t, const unsigned char *code) {
    for (const char *line = (const char *)code; *line;) {
        int length = (int)strcspn(line, "\n") + 1;
        text_add(t, "    %.*s", length, line);
        line += length;
    }
}

static void print_stored(Script *s, Text *t, const Stored *stored) {
    Attr shape = ints_attr(NULL, tensor_sizes(stored->tensor));
    const char *code = format(s->arena, "load_tensor(archive, %s, %s, %s)",
                              quoted(s->arena, format(s->arena, "%s.data", stored->name)), literal_code(s, &shape).text,
                              torch_dtype_name(stored->tensor->dtype));
    text_add(t,
             stored->is_parameter ? "            self.%s = nn.Parameter(%s)\n"
                                  : "            self.register_buffer(\"%s\", %s)\n",
             stored->member, code);
}

static void print_constructor(Script *s, Text *t) {
    const Listing *l = s->listing;
    Text loads = {.arena = s->arena};
    text_add(t, "    def __init__(self):\n        super().__init__()\n");
    EACH_NODE (n, l->model->graph) {
        const Operator *o = &l->operators[n->id];
        if (o->member) text_add(t, "        self.%s = %s\n", o->member, constructor_code(s, o));
        if (o->weights.count)
            text_add(&loads, "            load_layer(archive, %s, self.%s)\n", quoted(s->arena, o->name), o->member);
    }
    for (int64_t i = 0; i < l->stored.count; i++) print_stored(s, &loads, l->stored.at[i]);
    if (loads.size) text_add(t, "\n        with zipfile.ZipFile(WEIGHTS) as archive:\n%s", loads.at);
    text_add(t, "        self.eval()\n");
}

static void print_class(Script *s, Text *t) {
    const Listing *l = s->listing;
    Strings arguments = {0};
    for (int64_t i = 0; i < l->inputs.count; i++) {
        int port = l->inputs.at[i];
        s->arguments[port] = claim_identifier(&s->names, l->model->inputs[port].name, "input");
        PUSH(s->arena, arguments, s->arguments[port]);
    }
    const char *list = joined(s->arena, arguments);
    text_add(t, "\n\nclass Model(nn.Module):\n");
    print_constructor(s, t);
    text_add(t, "\n    def forward(self%s%s):\n        check_inputs(%s)\n", *list ? ", " : "", list, list);
    print_forward(s, t);
}

static bool calls_into(const Model *m, const char *domain) {
    EACH_NODE (n, m->graph)
        if (same_text(n->op->domain, domain)) return true;
    return false;
}

static void print_head(Script *s, Text *t, bool dynamic) {
    const Listing *l = s->listing;
    text_add(t, "%s\n", PNNX_SCRIPT_TITLE);
    text_add(t, "%s%s", s->classes.size ? "import collections\n" : "", s->uses_math ? "import math\n" : "");
    text_add(
        t, "import shutil\nimport subprocess\nimport sys\nimport zipfile\nfrom pathlib import Path\n\nimport torch\n");
    if (calls_into(l->model, "quantized_decomposed"))
        text_add(t, "import torch.ao.quantization.fx._decomposed  # defines the quantized operators\n");
    text_add(t, "import torch.nn as nn\nimport torch.nn.functional as F\n");
    if (calls_into(l->model, "torchvision")) text_add(t, "import torchvision  # defines its operators\n");
    text_add(t, "%sfrom torch.utils import _pytree as pytree\n\n", dynamic ? "from torch.export import Dim\n" : "");
    text_add(t, "HERE = Path(__file__).resolve()\nWEIGHTS = HERE.parent / %s\n",
             quoted(s->arena, l->files.weights_from_script));
    if (s->classes.size) text_add(t, "\n%s", s->classes.at);
}

static void print_exports(const Script *s, Text *t, bool dynamic) {
    if (s->classes.size) print_definitions(t, WITH_DICTS);
    text_add(t, "\n\ndef export_exported_program(example_inputs=None):\n");
    text_add(t, "    net, inputs = Model(), sample_inputs() if example_inputs is None else tuple(example_inputs)\n    "
                "check_inputs(*inputs)\n");
    if (s->classes.size) text_add(t, "    net.register_forward_hook(lambda _, inputs, outputs: with_dicts(outputs))\n");
    if (dynamic)
        print_statements(t, DYNAMIC_EXPORT);
    else
        text_add(t, "    program = torch.export.export(net, inputs)\n");
    text_add(t, "    torch.export.save(program, HERE.with_suffix(\".pt2\"))\n    return program\n");
    print_definitions(t, EXPORTS);
}

const char *pnnx_script(const Listing *l) {
    Arena arena = {.cx = l->job->cx};
    Script s = {.listing = l,
                .arena = &arena,
                .names = python_names(&arena, script_names),
                .arguments = NEW(&arena, const char *, l->model->graph->in_count),
                .variables = NEW(&arena, const char *, l->model->value_ids),
                .classes = {&arena},
                .class_names = {&arena}};
    Text head = {.arena = &arena}, body = {.arena = &arena};
    print_class(&s, &body);
    print_definitions(&body, LOADERS);
    bool dynamic = print_contract(&s, &body);
    print_exports(&s, &body, dynamic);
    print_head(&s, &head, dynamic);
    const char *script = format(l->arena, "%s%s", head.at, body.at);
    arena_free(&arena);
    return script;
}
