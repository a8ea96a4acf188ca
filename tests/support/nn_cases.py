"""Random nodes of the layer ops. Each generator takes a random source and returns one valid `Case`."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from nnferry.runtimes.onnx import load

GENERATORS = {}


@dataclass
class Fixed:
    """An input that is a constant of the model."""

    array: np.ndarray


@dataclass
class Case:
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21
    by_reference: bool = False  # where ONNX Runtime lacks it or departs from the standard, onnx's own evaluator judges
    steps: int = 0  # by how much integer results may differ, where they come from rounding

    @property
    def fed(self):
        return [x for x in self.inputs if isinstance(x, np.ndarray)]

    def model(self, op, symbolic=False):
        names = ["" if x is None else f"in{i}" for i, x in enumerate(self.inputs)]
        ports, constants = [], []
        for name, x in zip(names, self.inputs):
            if isinstance(x, Fixed):
                constants.append(numpy_helper.from_array(x.array, name))
            elif x is not None:
                sizes = [f"{name}_{axis}" for axis in range(x.ndim)] if symbolic else x.shape
                ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), sizes))
        outputs = [f"out{i}" for i in range(self.outputs)]
        node = helper.make_node(op, names, outputs, **{k: v for k, v in self.attributes.items() if v is not None})
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph([node], op, ports, results, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


class Random:
    def __init__(self, seed):
        self.source = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.source.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def maybe(self, value):
        return self.pick(value, None)

    def batch(self):
        return self.pick(1, 2, 2, 3, 3, 0)

    def floats(self, *sizes, dtype=np.float32):
        return np.asarray(self.source.standard_normal(sizes), dtype)

    def uniform(self, low, high, *sizes):
        return np.asarray(self.source.uniform(low, high, sizes), np.float32)

    def integers(self, low, high, *sizes, dtype=np.int64):
        return np.asarray(self.source.integers(low, high + 1, sizes), dtype)


def generates(*ops):
    def register(generator):
        GENERATORS.update(dict.fromkeys(ops, generator))
        return generator

    return register


def fixed(values, dtype=np.int64):
    return Fixed(np.asarray(values, dtype))


def window(r, rank, dilated=True):
    """Attributes, and the sizes of an image that they fit."""
    kernel, mode = r.ints(1, 3, rank), r.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    same = bool(mode) and mode != "VALID"
    dilations = r.ints(1, 2 if dilated and not same else 1, rank)
    pads = None if mode else [r.int(0, k - 1) for k in kernel * 2]
    strides = [r.int(1, k if same else 3) for k in kernel]
    sizes = [(k - 1) * d + r.int(2, 24 // rank) for k, d in zip(kernel, dilations)]
    return {"kernel_shape": kernel, "auto_pad": mode, "pads": pads, "strides": strides, "dilations": dilations}, sizes


@generates("Conv", "ConvTranspose")
def conv(r, op):
    rank, group = r.int(1, 3), r.pick(1, 1, 2, 5)
    channels, filters = r.pick(1, 1, 3, 40), r.pick(1, 2, 7)
    attributes, sizes = window(r, rank)
    weights = (group * filters, channels) if op == "Conv" else (group * channels, filters)
    if op == "ConvTranspose" and attributes["pads"]:
        attributes["output_padding"] = [r.int(0, s - 1) for s in attributes["strides"]]
        sizes = [size + 1 for size in sizes]
    x, w = r.floats(r.batch(), group * channels, *sizes), r.floats(*weights, *attributes["kernel_shape"])
    attributes |= {"group": group, "kernel_shape": r.maybe(attributes["kernel_shape"])}
    return Case([x, r.pick(w, Fixed(w)), r.maybe(r.floats(group * filters))], attributes)


@generates("DeformConv")
def deform_conv(r, op):
    attributes, sizes = window(r, 2)
    attributes |= {"auto_pad": None, "pads": r.ints(0, 2, 4), "group": r.pick(1, 2), "offset_group": r.pick(1, 3)}
    kernel, pads, strides, dilations = (attributes[k] for k in ("kernel_shape", "pads", "strides", "dilations"))
    out = [(sizes[i] + pads[i] + pads[i + 2] - (kernel[i] - 1) * dilations[i] - 1) // strides[i] + 1 for i in (0, 1)]
    taps, w = attributes["offset_group"] * kernel[0] * kernel[1], r.floats(4, 6 // attributes["group"], *kernel)
    offset, mask = r.floats(2, 2 * taps, *out), r.maybe(r.floats(2, taps, *out))
    return Case([r.floats(2, 6, *sizes), w, offset, r.maybe(r.floats(4)), mask], attributes)


@generates("Col2Im")
def col2im(r, op):
    rank = r.int(1, 3)
    attributes, sizes = window(r, rank)
    block, pads = attributes.pop("kernel_shape"), r.ints(0, 2, 2 * rank)
    attributes |= {"auto_pad": None, "pads": pads}
    span = (np.array(block) - 1) * attributes["dilations"] + 1
    places = (np.array(sizes) + pads[:rank] + pads[rank:] - span) // attributes["strides"] + 1
    inputs = [r.floats(2, 3 * np.prod(block), places.prod()), fixed(sizes), fixed(block)]
    return Case(inputs, attributes, by_reference=rank != 2)


@generates("CausalConvWithState")
def causal_conv(r, op):
    kernel, dilation = r.int(1, 4), r.int(1, 3)
    past = r.maybe(r.floats(2, 5, (kernel - 1) * dilation))
    inputs = [r.floats(2, 5, r.int(1, 7)), Fixed(r.floats(5, 1, kernel)), r.maybe(r.floats(5)), past]
    return Case(inputs, {"dilation": dilation, "activation": r.pick("none", "silu")}, 2, 29, by_reference=True)


@generates("ConvInteger", "QLinearConv")
def quantized_conv(r, op):
    attributes, sizes = window(r, 2)
    attributes["group"] = r.pick(1, 2)
    x = r.integers(0, 255, 2, 3 * attributes["group"], *sizes, dtype=np.uint8)
    w = r.integers(0, 255, 4, 3, *attributes["kernel_shape"], dtype=np.uint8)
    zeros = [fixed(r.int(100, 150), np.uint8) for _ in range(3)]
    if op == "ConvInteger":
        return Case([x, w, r.maybe(zeros[0]), r.maybe(zeros[1])], attributes)
    scales = [Fixed(r.uniform(0.01, 0.02)), Fixed(r.uniform(0.01, 0.02, *r.pick((), (4,)))), Fixed(r.uniform(0.1, 0.2))]
    bias = r.maybe(Fixed(r.integers(-9999, 9999, 4, dtype=np.int32)))
    return Case([x, scales[0], zeros[0], w, scales[1], zeros[1], scales[2], zeros[2], bias], attributes, steps=1)


@generates("MatMulInteger", "QLinearMatMul")
def quantized_matmul(r, op):
    a, b = r.integers(0, 255, *r.ints(2, 3, r.int(1, 2)), 9, dtype=np.uint8), r.integers(0, 255, 9, 5, dtype=np.uint8)
    columns = r.pick((), (5,))
    zeros = [Fixed(r.integers(100, 150, *sizes, dtype=np.uint8)) for sizes in ((), columns, ())]
    if op == "MatMulInteger":
        return Case([a, b, r.maybe(zeros[0]), r.maybe(zeros[1])])
    scales = [Fixed(r.uniform(0.01, 0.02)), Fixed(r.uniform(0.01, 0.02, *columns)), Fixed(r.uniform(0.1, 0.2))]
    return Case([a, scales[0], zeros[0], b, scales[1], zeros[1], scales[2], zeros[2]], steps=1)


@generates("MaxPool", "AveragePool", "LpPool")
def pool(r, op):
    attributes, sizes = window(r, r.int(1, 3))
    attributes["ceil_mode"] = r.int(0, 1) if attributes["pads"] else None
    x = r.floats(r.batch(), r.int(1, 6), *sizes)
    if op == "MaxPool":  # whole numbers make ties
        x = r.pick(x, x.round(), x.round().astype(np.int8), x.astype(np.float64))
        return Case([x], attributes | {"storage_order": r.int(0, 1)}, r.int(1, 2), 22)
    own = {"p": r.int(1, 3)} if op == "LpPool" else {"count_include_pad": r.int(0, 1)}
    return Case([x], attributes | own, opset=22)


@generates("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(r, op):
    return Case([r.floats(*r.ints(1, 5, r.int(3, 5)))], {"p": r.int(1, 3)} if op == "GlobalLpPool" else {})


@generates("MaxUnpool")
def max_unpool(r, op):
    rank = r.int(1, 3)
    x, kernel, strides = r.floats(2, 3, *r.ints(2, 4, rank)), r.ints(2, 3, rank), r.ints(1, 3, rank)
    indices = r.source.permutation(x.size).reshape(x.shape)
    return Case(
        [x, indices], {"kernel_shape": kernel, "strides": strides, "pads": [r.int(0, 1)] + [0] * (2 * rank - 1)}
    )


@generates("MatMul")
def matmul(r, op):
    """The sizes cross the edges of the kernel's tiles and blocks."""
    rows, depth, columns = r.pick(1, 5, 6, 13, 200), r.pick(0, 1, 7, 256, 530), r.pick(1, 16, 33, 64, 150)
    left, right = r.pick(((), ()), ((2,), ()), ((), (3,)), ((2, 1), (3,)), ((3,), (2, 3)))
    dtype = r.pick(np.float32, np.float32, np.float32, np.float64, np.int32)
    a = r.pick((*left, rows, depth), (*left, rows, depth), (depth,))
    b = r.pick((*right, depth, columns), (*right, depth, columns), (depth,))
    return Case([np.asarray(3 * r.floats(*sizes), dtype) for sizes in (a, b)], by_reference=not depth)


@generates("Gemm")
def gemm(r, op):
    rows, depth, columns = r.int(1, 20), r.pick(3, 300), r.int(1, 70)
    attributes = {"transA": r.int(0, 1), "transB": r.int(0, 1), "alpha": r.maybe(0.5), "beta": r.pick(None, 0.0, -2.0)}
    a = r.floats(*(rows, depth)[:: -1 if attributes["transA"] else 1])
    b = r.floats(*(depth, columns)[:: -1 if attributes["transB"] else 1])
    return Case([a, b, r.maybe(r.floats(*r.pick((), (columns,), (rows, 1), (rows, columns))))], attributes)


@generates("GroupedMatMul")
def grouped_matmul(r, op):
    transposed = r.int(0, 1)
    weights = r.floats(3, 6, 4) if transposed else r.floats(3, 4, 6)
    inputs = [r.floats(5, 4), weights, r.integers(0, 2, 5, 2), r.maybe(r.floats(3, 6))]
    return Case(inputs, {"transB": transposed}, opset=29, by_reference=True)


@generates("Det")
def det(r, op):
    size = r.int(1, 5)
    x = r.floats(*r.ints(1, 3, r.int(0, 2)), size, size)
    return Case([r.pick(x, x.round())])


@generates("Einsum")
def einsum(r, op):
    sizes = dict(zip("abcdE", r.ints(1, 4, 5)))
    terms = ["".join(r.pick(*sizes) for _ in range(r.int(1, 4))) for _ in range(r.int(1, 3))]
    result = "".join(r.source.permutation(sorted(set("".join(terms))))[: r.int(0, 3)])
    dots = r.pick("", "...")
    batches = [r.pick((2, 3), (1, 3), (3,), ()) if dots else () for _ in terms]
    inputs = [r.floats(*batch, *(sizes[label] for label in term)) for batch, term in zip(batches, terms)]
    equation = ", ".join(dots + term for term in terms) + r.pick("", f"->{result}{dots}", f" -> {dots}{result}")
    return Case(inputs, {"equation": equation}, by_reference=True)


@generates("BatchNormalization", "InstanceNormalization", "GroupNormalization")
def channel_norm(r, op):
    inputs = [r.floats(r.int(1, 3), 6, *r.ints(2, 4, r.int(1, 3))) + 3, r.floats(6), r.floats(6)]
    attributes = {"epsilon": r.maybe(0.1), "num_groups": r.pick(1, 2, 6) if op == "GroupNormalization" else None}
    if op != "BatchNormalization":
        return Case(inputs, attributes)
    training = r.int(0, 1)
    attributes |= {"training_mode": training, "momentum": 0.7}
    return Case([*inputs, r.floats(6), r.uniform(0.5, 2, 6)], attributes, 3 if training else 1)


@generates("LayerNormalization", "RMSNormalization")
def layer_norm(r, op):
    x = r.floats(*r.ints(2, 5, r.int(1, 4)), dtype=r.pick(np.float32, np.float32, np.float16))
    axis = r.int(-x.ndim, x.ndim - 1)
    scale, bias = (r.floats(*x.shape[axis:], dtype=x.dtype) for _ in range(2))
    attributes = {"axis": axis, "epsilon": r.maybe(0.1)}
    if op == "RMSNormalization":
        return Case([x, scale], attributes, opset=23)
    return Case([x, scale, r.maybe(bias)], attributes, r.pick(1, 3))


@generates("LpNormalization", "MeanVarianceNormalization", "LRN")
def other_norm(r, op):
    x = r.floats(*r.ints(2, 7, 4))
    if op == "LpNormalization":
        return Case([x.round()], {"axis": r.int(-4, 3), "p": r.int(1, 2)})
    if op == "LRN":
        return Case([x], {"size": r.pick(1, 3, 5), "alpha": 0.5, "beta": r.maybe(0.6), "bias": r.maybe(2.0)})
    return Case([x], {"axes": r.pick(None, [2, 3], [0, 1, 2, 3])})


@generates("Attention")
def attention(r, op):
    shared, queries, keys, past = r.int(1, 2), r.int(1, 5), r.int(2, 5), r.pick(0, 0, 3)
    heads, total = shared * r.int(1, 3), past + keys
    q, k, v = r.floats(2, heads, queries, 4), r.floats(2, shared, keys, 4), r.floats(2, shared, keys, 6)
    attributes = {"is_causal": r.int(0, 1), "scale": r.maybe(0.3), "softcap": r.pick(None, None, 1.5)}
    attributes |= {"qk_matmul_output_mode": r.int(1, 3), "left_window_size": r.pick(None, None, 1)}
    if r.int(0, 1):
        q, k, v = (x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in (q, k, v))
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    noise = r.floats(*r.pick((), (2, 1), (1, heads)), queries, total)
    mask = r.pick(None, noise, noise > 0, np.where(noise > 0, noise, -np.inf))
    caches = [r.floats(2, shared, past, 4), r.floats(2, shared, past, 6)] if past else [None, None]
    valid = None if past else r.pick(None, None, r.integers(1, keys, 2))
    inputs = [q, k, v, mask if mask is None else r.pick(mask, Fixed(mask)), *caches, valid]
    return Case(inputs, attributes, r.pick(3, 4) if past else 1, 25, by_reference=True)


@generates("RotaryEmbedding")
def rotary(r, op):
    rotated, positions = r.pick(None, 4, 8), r.maybe(r.integers(0, 8, 2, 5))
    table = (2, 5) if positions is None else (9,)
    cosine, sine = (r.floats(*table, (rotated or 8) // 2) for _ in range(2))
    x = r.pick(r.floats(2, 3, 5, 8), r.floats(2, 5, 24))
    attributes = {"interleaved": r.int(0, 1), "rotary_embedding_dim": rotated, "num_heads": 3 if x.ndim == 3 else None}
    return Case([x, cosine, sine, positions], attributes, opset=23)


@generates("LinearAttention")
def linear_attention(r, op):
    queries, keys, values = r.pick((2, 2, 0), (4, 2, 0), (2, 2, 4))
    heads, length, rule = values or keys, r.int(1, 4), r.pick("linear", "gated", "delta", "gated_delta")
    inputs = [r.floats(2, length, width) for width in (3 * queries, 3 * keys, 5 * heads)]
    decay = r.uniform(-1, 0, 2, length, r.pick(heads, 3 * heads)) if "gated" in rule else None
    beta = r.uniform(0, 1, 2, length, r.pick(heads, 1)) if "delta" in rule else None
    attributes = {
        "q_num_heads": queries,
        "kv_num_heads": keys,
        "v_num_heads": values,
        "update_rule": rule,
        "scale": r.maybe(0.3),
    }
    return Case([*inputs, r.maybe(r.floats(2, heads, 3, 5)), decay, beta], attributes, r.int(2, 3), 29, True)


@generates("LSTM", "GRU", "RNN")
def recurrent(r, op):
    gates, functions = {"LSTM": (4, 3), "GRU": (3, 2), "RNN": (1, 1)}[op]
    direction, steps = r.pick("forward", "reverse", "bidirectional"), r.int(1, 6)
    ways, rows = 1 + (direction == "bidirectional"), 4 * gates
    inputs = [r.floats(steps, 3, 5), Fixed(r.floats(ways, rows, 5) / 2), Fixed(r.floats(ways, rows, 4) / 2)]
    lengths = r.maybe(r.integers(1, steps, 3, dtype=np.int32))
    inputs += [r.maybe(r.floats(ways, 2 * rows)), lengths, r.maybe(r.floats(ways, 3, 4))]
    attributes = {"hidden_size": 4, "direction": direction, "clip": r.pick(None, None, 0.8)}
    if r.int(0, 1):
        count = ways * functions
        names = [r.pick("HardSigmoid", "ScaledTanh") for _ in range(count)]
        alphas, betas = (r.uniform(0.2, 0.6, count).tolist() for _ in range(2))
        attributes |= {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    if op == "LSTM":
        inputs += [r.maybe(r.floats(ways, 3, 4)), r.maybe(r.floats(ways, 12))]
        return Case(inputs, attributes | {"input_forget": r.pick(0, 0, 1)}, 3)
    return Case(inputs, attributes | {"linear_before_reset": r.int(0, 1) if op == "GRU" else None}, 2)


@generates("Resize")
def resize(r, op):
    mode = r.pick("nearest", "linear", "cubic")
    coordinates = r.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric")
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates, "axes": [2, 3]}
    x, roi = r.floats(2, 3, r.int(4, 11), r.int(4, 11)), None
    if mode == "nearest":
        attributes["nearest_mode"] = r.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    else:
        attributes |= {"antialias": r.int(0, 1), "exclude_outside": r.int(0, 1), "cubic_coeff_a": r.maybe(-0.5)}
        if r.int(0, 3) == 0:
            attributes |= {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
            roi = np.concatenate([r.uniform(-0.2, 0.4, 2), r.uniform(0.6, 1.2, 2)])
    unusual = roi is not None or attributes.get("antialias") or attributes.get("exclude_outside")
    if r.int(0, 1):
        scales = np.float32([r.pick(0.25, 0.5, 0.63, 1.37, 2, 3) for _ in range(2)])
        return Case([x, roi, r.pick(scales, Fixed(scales))], attributes, by_reference=unusual)
    attributes["keep_aspect_ratio_policy"] = r.pick(None, None, "not_larger", "not_smaller")
    sizes = np.array([r.pick(2, 3, 13, 16), r.pick(2, 3, 13, 16)])
    return Case([x, roi, None, r.pick(sizes, Fixed(sizes))], attributes, by_reference=unusual)


@generates("GridSample")
def grid_sample(r, op):
    mode = r.pick("nearest", "linear", "cubic")
    rank = 2 if mode == "cubic" else r.int(2, 3)
    attributes = {"mode": mode, "padding_mode": r.pick("zeros", "border", "reflection"), "align_corners": r.int(0, 1)}
    return Case([r.floats(2, 3, *r.ints(2, 6, rank)), r.uniform(-3, 3, 2, *r.ints(2, 5, rank), rank)], attributes)


@generates("AffineGrid")
def affine_grid(r, op):
    rank = r.int(2, 3)
    return Case([r.floats(2, rank, rank + 1), fixed([2, 3, *r.ints(2, 6, rank)])], {"align_corners": r.int(0, 1)})


@generates("RoiAlign", "MaxRoiPool")
def regions(r, op):
    count = r.pick(1, 4, 70)
    x, corners, images = r.floats(2, 3, 9, 11), r.uniform(-3, 9, count, 2), r.integers(0, 1, count)
    boxes, scale = np.hstack([corners, corners + r.uniform(0, 12, count, 2)]), r.pick(1.0, 0.6)
    if op == "MaxRoiPool":
        return Case(
            [x, np.hstack([np.float32(images[:, None]), boxes])], {"pooled_shape": [2, 3], "spatial_scale": scale}
        )
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": scale, "sampling_ratio": r.int(0, 2)}
    attributes |= {"mode": r.pick("avg", "max"), "coordinate_transformation_mode": r.maybe("output_half_pixel")}
    return Case([x, boxes, images], attributes)


@generates("NonMaxSuppression")
def suppression(r, op):
    limits = [fixed([r.int(0, 20)]), Fixed(r.uniform(0, 0.5, 1)), r.maybe(Fixed(r.uniform(0, 1, 1)))]
    return Case([r.uniform(0, 1, 2, 30, 4), r.uniform(0, 1, 2, 3, 30), *limits], {"center_point_box": r.int(0, 1)})


@generates("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(r, op):
    rest = r.ints(2, 3, r.int(0, 2))
    inputs = [r.floats(9, 4, *rest), r.integers(0, 3, 9, *rest), *r.pick([], [r.uniform(0.5, 2, 4)])]
    return Case(inputs, {"reduction": r.pick("none", "sum", "mean"), "ignore_index": r.maybe(2)})


def saved(folder, op, case, symbolic=False):
    onnx.save(case.model(op, symbolic), folder / "model.onnx")
    return folder / "model.onnx"


def expected(folder, op, case):
    if not case.by_reference:
        return load(saved(folder, op, case), optimize=False)(case.fed)
    reference = ReferenceEvaluator(case.model(op))
    return reference.run(None, dict(zip(reference.input_names, case.fed)))
