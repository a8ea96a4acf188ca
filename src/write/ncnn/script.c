/* `X_ncnn.py`: a table of the ports, between a head and a tail that are the same for every model. */
#include "write/ncnn/plan.h"

#include <inttypes.h>

static const char HEAD[] =
    "\"\"\"Runs the ncnn model beside this file on NumPy arrays: `outputs = inference(*inputs)`.\"\"\"\n"
    "\n"
    "from collections import namedtuple\n"
    "from functools import lru_cache\n"
    "from pathlib import Path\n"
    "\n"
    "import ncnn\n"
    "import numpy as np\n"
    "\n"
    "# Port i is the blob `in{i}` or `out{i}`. `dtype` and `shape` are the source's, and `blob` is the shape that "
    "ncnn\n"
    "# sees, outermost axis first; with `batched`, that axis is the Mat's `n`. A string is a dynamic size.\n"
    "# An integer input is fed as int32. Every other blob holds float32, and a complex number is a pair.\n"
    "Port = namedtuple(\"Port\", \"name dtype shape blob batched\")\n"
    "\n";

static const char TAIL[] =
    "\n"
    "\n"
    "@lru_cache(maxsize=None)\n"
    "def load():\n"
    "    net = ncnn.Net()\n"
    "    net.opt.use_vulkan_compute = False\n"
    "    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False\n"
    "    net.opt.use_bf16_storage = False\n"
    "    if net.load_param(str(PARAM)) or net.load_model(str(BIN)):\n"
    "        raise RuntimeError(f\"ncnn cannot load {PARAM}\")\n"
    "    return net\n"
    "\n"
    "\n"
    "def reshaped(x, old, new):\n"
    "    sizes = dict(zip(old, x.shape))\n"
    "    return x.reshape([sizes[size] if isinstance(size, str) else size for size in new])\n"
    "\n"
    "\n"
    "def to_mat(port, x):\n"
    "    x, kind = np.asarray(x), np.dtype(port.dtype).kind\n"
    "    if kind == \"c\":\n"
    "        x = np.stack([x.real, x.imag], -1)\n"
    "    if x.ndim != len(port.shape) or any(isinstance(a, int) and a != b for a, b in zip(port.shape, x.shape)):\n"
    "        raise ValueError(f\"input {port.name!r} has the shape {x.shape}, not {port.shape}\")\n"
    "    if not x.size or (kind in \"iu\" and max(int(x.max()), -int(x.min())) > 2**24):\n"
    "        raise ValueError(f\"input {port.name!r} is empty, or has integers beyond 2**24; ncnn takes neither\")\n"
    "    x = np.ascontiguousarray(reshaped(x, port.shape, port.blob), np.int32 if kind in \"iu\" else np.float32)\n"
    "    return (ncnn.Mat(x, batch_index=0) if port.batched else ncnn.Mat(x)).clone()\n"
    "\n"
    "\n"
    "def from_mat(port, mat):\n"
    "    x = reshaped(np.array(mat.numpy(batch_index=0) if port.batched else mat), port.blob, port.shape)\n"
    "    if np.dtype(port.dtype).kind == \"c\":\n"
    "        x = x.view(np.complex64)[..., 0]\n"
    "    return x.astype(port.dtype)\n"
    "\n"
    "\n"
    "def inference(*arrays):\n"
    "    if len(arrays) != len(INPUTS):\n"
    "        raise TypeError(f\"the model takes {len(INPUTS)} inputs, not {len(arrays)}\")\n"
    "    results = []\n"
    "    with load().create_extractor() as extractor:\n"
    "        for i, (port, x) in enumerate(zip(INPUTS, arrays)):\n"
    "            extractor.input(f\"in{i}\", to_mat(port, x))\n"
    "        for i, port in enumerate(OUTPUTS):\n"
    "            status, mat = extractor.extract(f\"out{i}\")\n"
    "            if status:\n"
    "                raise RuntimeError(f\"ncnn fails on output {port.name!r}; are the sizes in the model's "
    "ranges?\")\n"
    "            results.append(from_mat(port, mat))\n"
    "    return results\n";

/* What NumPy lacks is widened. */
static const char *numpy_name(Arena *a, DType dtype) {
    int bits = dtype_bits(dtype);
    if (dtype == BOOL) return "bool";
    if (is_complex(dtype)) return dtype == C128 ? "complex128" : "complex64";
    if (is_float(dtype)) return dtype == F16 || dtype == F64 ? format(a, "float%d", bits) : "float32";
    return format(a, "%sint%d", dtype_kind(dtype) == KIND_UNSIGNED ? "u" : "", bits < 8 ? 8 : bits);
}

static void add_sizes(Text *t, const Dim *dims, int rank) {
    text_add(t, ", (");
    for (int i = 0; i < rank; i++) {
        Text size = {.arena = t->arena};
        dim_print_exactly(&size, dims[i]);
        dim_is_static(dims[i]) ? text_add(t, "%" PRId64, dims[i].value) : text_add_quoted(t, bytes_of(text_of(&size)));
        text_add(t, "%s", i + 1 < rank ? ", " : rank == 1 ? "," : "");
    }
    text_add(t, ")");
}

static void add_ports(Text *t, const Model *m, const char *title, const Port *ports, Values values) {
    text_add(t, "%s = [\n", title);
    for (int i = 0; i < values.count; i++) {
        const Value *v = values.at[i];
        Shape shape = port_shape(m, v);
        text_add(t, "    Port(");
        text_add_quoted(t, bytes_of(ports[i].name ? ports[i].name : ""));
        text_add(t, ", \"%s\"",
                 numpy_name(t->arena, is_complex(ports[i].source_dtype) ? ports[i].source_dtype : dtype_of(v)));
        add_sizes(t, v->type->dims, rank_of(v));
        add_sizes(t, shape.at, shape.rank);
        text_add(t, ", %s),\n", shape.batched ? "True" : "False");
    }
    text_add(t, "]\n");
}

static void add_path(Text *t, const char *title, const char *name) {
    text_add(t, "%s = Path(__file__).parent / ", title);
    text_add_quoted(t, bytes_of(name));
    text_add(t, "\n");
}

const char *ncnn_script(Plan *p, const FileSet *files) {
    const Model *m = p->job->model;
    Text t = {.arena = p->arena};
    text_add(&t, "%s", HEAD);
    add_path(&t, "PARAM", files->graph_from_script);
    add_path(&t, "BIN", files->weights_from_script);
    add_ports(&t, m, "INPUTS", m->inputs, graph_inputs(m->graph));
    add_ports(&t, m, "OUTPUTS", m->outputs, graph_outputs(m->graph));
    text_add(&t, "%s", TAIL);
    return t.at;
}
