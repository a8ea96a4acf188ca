"""Random ONNX graphs that are rich in what rules rewrite, and in near misses of that. A size of None is dynamic."""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from random_graphs import RandomGraph

MOST_AXES, MOST_ELEMENTS, END = 5, 3000, 2**63 - 1
f32 = np.float32


def random_recipe(seed):
    """An input's shape, and a list of steps. Any step may be left out, which is how a failure is shrunk."""
    r = random.Random(seed)
    sizes = r.choice([[1, 2, 3, 4, 5, 6], [1, 1, 4], [4], [1, 2, 3, 4, 6, None, None]])
    shape = [r.choice(sizes) for _ in range(r.choice([1, 2, 3, 3, 4, 4, 4, 4, 5]))]
    shape[0] = 1 if r.random() < 0.4 else shape[0]
    makers = r.sample([name for name in dir(RewritableGraph) if name.startswith("add_")], r.choice([2, 3, 5, 12]))
    return shape, [(r.choice(makers), r.getrandbits(32)) for _ in range(r.randint(3, 12))]


class RewritableGraph(RandomGraph):
    def __init__(self, shape, steps):
        self.nodes, self.weights, self.values = [], [], [("x", list(shape))]
        self.inner_nodes = []
        for maker, seed in steps:
            self.random = random.Random(seed)
            x, sizes = self.pick(*self.values[-1:] * 6, *self.values[-3:])
            before = len(self.nodes), len(self.weights), len(self.inner_nodes)
            made = getattr(self, maker)(x, list(sizes), self.random.randrange(len(sizes)))
            if made and 0 < len(made[1]) <= MOST_AXES and np.prod([n or 4 for n in made[1]]) <= MOST_ELEMENTS:
                self.values.append(made)
            else:
                del self.nodes[before[0] :], self.weights[before[1] :], self.inner_nodes[before[2] :]

    def model(self):
        """Half of the dynamic sizes have names."""
        inner = {node.output[0] for node in self.inner_nodes}
        self.nodes = [node for node in self.nodes if node.output[0] not in inner]
        model = super().model()
        for i, size in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
            if not size.dim_value and self.pick(True, False):
                size.dim_param = f"n{i}"
        return model

    def pick(self, *choices):
        return self.random.choice(choices)

    def rarely(self):
        return self.random.random() < 0.15

    def spelt(self, axis, shape):
        return self.pick(axis, axis - len(shape))

    def some_axes(self, shape):
        return self.random.sample(range(len(shape)), self.random.randint(1, len(shape)))

    def either_order(self, op, x, y):
        return self.node(op, *self.pick((x, y), (y, x)))

    def outputs(self, count, op, *inputs, **attributes):
        first = self.node(op, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{first}_{i}" for i in range(1, count))
        return list(self.nodes[-1].output)

    def shared(self, *sizes):
        """Weights that another node may use too."""
        known = [w.name for w in self.weights if tuple(w.dims) == sizes and w.name.startswith("shared")]
        if not known or self.pick(True, False):
            known = [f"shared{len(self.weights)}"]
            self.weights.append(numpy_helper.from_array(self.noise(*sizes), known[0]))
        return known[-1]

    def size(self, x, axis):
        return self.node("Gather", self.node("Shape", x), [axis])

    def add_channel_arithmetic(self, x, shape, axis):
        axis = self.pick(axis, min(1, len(shape) - 1), len(shape) - 1)
        sizes = self.pick([], [1] * len(shape), *[[shape[axis] or 1] + [1] * (len(shape) - 1 - axis)] * 4)
        op = self.pick("Add", "Sub", "Mul", "Mul", "Div", "Max", "Min")
        if op == "Div":
            return self.node(op, x, self.noise(*sizes) + f32(2)), shape
        return self.either_order(op, x, self.shared(*sizes)), shape

    add_more_channel_arithmetic = add_channel_arithmetic

    def add_broadcast(self, x, shape, axis):
        wider = [self.pick(1, 2)] * self.rarely() + [self.pick(1, 3) if n == 1 else n for n in shape]
        op, value = self.pick(("Add", 0), ("Mul", 1), ("Sub", 0), ("Max", 0.25), ("PRelu", 0.25))
        sizes = [n or 1 for n in wider]
        other = self.pick(self.noise(*sizes), np.full(sizes, value, f32))
        if self.rarely():
            other = self.node("ConstantOfShape", sizes, value=numpy_helper.from_array(f32([value])))
        if op == "PRelu" or self.rarely():
            return self.node(op, self.node("Expand", x, sizes), other), wider
        return self.either_order(op, x, other), wider

    def add_expanded_reduction(self, x, shape, axis):
        mean = self.node("ReduceMean", x, self.some_axes(shape))
        expanded = self.node("Expand", mean, self.node("Shape", x))
        return self.either_order(self.pick("Add", "Mul", "Sub", "PRelu"), x, expanded), shape

    def add_sibling(self, x, shape, axis):
        pairs = lambda sizes: zip(sizes[::-1], shape[::-1])
        fits = lambda sizes: len(sizes) <= len(shape) and all(a == 1 or (a and a == b) for a, b in pairs(sizes))
        other = self.pick(x, *(name for name, sizes in self.values if fits(sizes)))
        return self.either_order(self.pick("Add", "Sub", "Max", "Mul"), x, self.node("Sin", other)), shape

    def add_activation(self, x, shape, axis):
        plain = ["Relu", "Neg", "Abs", "Identity", "Dropout", "Sigmoid", "LeakyRelu", "HardSwish", "Elu", "Gelu"]
        low, high = self.pick((0, 6), (-1, 1), (0, None), (None, 0.5), (0.25, 0.5), (-0.5, -0.25), (0.5, 0.25))
        if self.pick(True, False):
            return self.node("Clip", x, *("" if limit is None else f32(limit) for limit in (low, high))), shape
        return self.node(self.pick(*plain), x), shape

    def add_formula(self, x, shape, axis):
        n, near = self.node, lambda number: f32(number * (1.1 if self.rarely() else 1))
        kind = self.pick("gelu", "hard", "mish", "silu")
        if kind == "gelu":
            gate = n("Mul", self.either_order("Add", n("Erf", n("Div", x, near(2**0.5))), near(1)), near(0.5))
        elif kind == "hard":
            gate = n("Div", n("Clip", self.either_order("Add", x, near(3)), f32(0), near(6)), near(6))
        else:
            gate = n("Tanh", n("Softplus", x)) if kind == "mish" else n("Sigmoid", n("Mul", x, near(1)))
        return gate if self.rarely() else self.either_order("Mul", x, gate), shape

    def add_norm_formula(self, x, shape, axis):
        n, trailing = self.node, self.random.sample(range(axis, len(shape)), len(shape) - axis)
        axes = lambda: [self.spelt(i, shape) for i in (self.some_axes(shape) if self.rarely() else trailing)]
        centred = self.pick(x, n("Sub", x, n("ReduceMean", x, axes())))
        squares = n("Pow", centred, f32(2)) if self.pick(True, False) else n("Mul", centred, centred)
        root = n("Sqrt", n("Add", n("ReduceSum" if self.rarely() else "ReduceMean", squares, axes()), f32(0.1)))
        return n("Div", centred, root) if self.pick(True, False) else n("Mul", n("Reciprocal", root), centred), shape

    def add_norm(self, x, shape, axis):
        op = self.pick("BatchNormalization", "BatchNormalization", "InstanceNormalization", "LayerNormalization")
        if op == "LayerNormalization" and None not in shape[axis:]:
            parameters = [self.shared(*shape[axis:]) for _ in range(self.pick(1, 2))]
            return self.node(op, x, *parameters, axis=self.spelt(axis, shape), epsilon=0.1), shape
        if op != "LayerNormalization" and len(shape) > 1 + (op[0] == "I") and (c := shape[1]):
            statistics = [self.noise(c), self.noise(c) + f32(2)] if op[0] == "B" else []
            return self.node(op, x, self.shared(c), self.shared(c), *statistics, epsilon=0.1), shape

    def add_attention(self, x, shape, axis):
        if len(shape) in (3, 4) and shape[-1]:
            n, rank = self.node, len(shape)
            keys = n("Transpose", n("Cos", x), perm=[*range(rank - 2), rank - 1, rank - 2])
            scores = n(self.pick("Mul", "Div"), n("MatMul", n("Sin", x), keys), f32(self.pick(0.5, 2, -1)))
            mask = [self.pick(size or 1, size or 1, 1) for size in [*shape[:-1], shape[-2]][axis:]]
            scores = self.either_order("Add", scores, self.noise(*mask)) if self.pick(True, False) else scores
            return n("MatMul", n("Softmax", scores, axis=-2 if self.rarely() else -1), x), shape

    def window(self, shape):
        """Attributes, and the sizes of the result."""
        kernel, strides = ([self.pick(*choices) for _ in shape[2:]] for choices in ((1, 2, 3), (1, 1, 2)))
        before = [self.random.randrange(k) for k in kernel]
        pads = before + [
            self.random.randrange(max(k - b - (n or 1), 0), k) for k, b, n in zip(kernel, before, shape[2:])
        ]
        ends = zip(shape[2:], kernel, strides, before, pads[len(kernel) :])
        sizes = [n and (n + b + a - k) // s + 1 for n, k, s, b, a in ends]
        if self.rarely():
            sizes = [n and -(-n // s) for n, s in zip(shape[2:], strides)]
            kernel = [max(k, s) for k, s in zip(kernel, strides)]
            padding = self.pick("SAME_UPPER", "SAME_LOWER")
            return {"kernel_shape": kernel, "strides": strides, "auto_pad": padding}, sizes
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}, sizes

    def add_convolution(self, x, shape, axis):
        if len(shape) > 2 and shape[1]:
            group = self.pick(1, *(g for g in range(1, shape[1] + 1) if shape[1] % g == 0))
            channels, (attributes, sizes) = group * self.pick(1, 2, 4), self.window(shape)
            weights = self.shared(channels, shape[1] // group, *attributes["kernel_shape"])
            bias = self.pick("", self.shared(channels))
            return self.node("Conv", x, weights, bias, group=group, **attributes), [shape[0], channels, *sizes]

    add_another_convolution = add_convolution

    def add_transposed_convolution(self, x, shape, axis):
        if len(shape) > 2 and shape[1]:
            group, each, stride, spatial = self.pick(1, shape[1]), self.pick(1, 2), self.pick(1, 2), len(shape) - 2
            inputs = x, self.shared(shape[1], each, *[2] * spatial), self.pick("", self.noise(group * each))
            sizes = [shape[0], group * each, *(n and (n - 1) * stride + 2 for n in shape[2:])]
            return self.node("ConvTranspose", *inputs, group=group, strides=[stride] * spatial), sizes

    def add_pool(self, x, shape, axis):
        if len(shape) > 2:
            op, (attributes, sizes) = self.pick("MaxPool", "AveragePool"), self.window(shape)
            if self.rarely():
                return self.node(f"Global{op}", x), shape[:2] + [1] * len(sizes)
            attributes |= {"count_include_pad": self.pick(0, 1)} if op == "AveragePool" else {}
            return self.node(op, x, **attributes), shape[:2] + sizes

    def add_resize(self, x, shape, axis):
        if len(shape) == 4:
            scales = [1, 1, self.pick(1, 2), self.pick(1, 2, 3)]
            corners = self.pick("half_pixel", "asymmetric", "align_corners")
            mode = self.pick("linear", "linear" if corners == "align_corners" else "nearest")
            resized = self.node("Resize", x, "", f32(scales), mode=mode, coordinate_transformation_mode=corners)
            return resized, [n and n * scale for n, scale in zip(shape, scales)]

    def add_product(self, x, shape, axis):
        n = self.pick(1, 3, 4)
        if len(shape) == 2 and shape[flipped := self.pick(0, 1)] and self.pick(True, False):
            transposed, rows = self.pick(0, 1), shape[1 - flipped]
            bias = self.pick("", self.noise(*self.pick([], [n], [1, n], [rows or 1, 1], [rows or 1, n])))
            factors = {"alpha": self.pick(1.0, 0.5), "beta": self.pick(1.0, 1.0, 2.0)}
            weights = self.shared(*[shape[flipped], n][:: -1 if transposed else 1])
            return self.node("Gemm", x, weights, bias, transA=1 - flipped, transB=transposed, **factors), [rows, n]
        if len(shape) > 1 and shape[-2] and self.rarely():
            return self.node("MatMul", self.shared(n, shape[-2]), x), [*shape[:-2], n, shape[-1]]
        if shape[-1] and self.rarely():
            return self.node("MatMul", x, self.shared(shape[-1])), shape[:-1]
        if shape[-1]:
            batch = [self.pick(1, size or 1) for size in shape[axis:-2]] * self.rarely()
            return self.node("MatMul", x, self.shared(*batch, shape[-1], n)), [*shape[:-1], n]

    def add_reshape(self, x, shape, axis):
        """The sizes before `axis` are copied, and the others are dealt out again."""
        rest, sizes = shape[axis:], []
        left = 1 if None in rest else int(np.prod(rest))
        for _ in range(self.pick(0, 1, 2)):
            sizes.append(self.pick(*(f for f in range(1, left + 1) if left % f == 0)))
            left //= sizes[-1]
        at, last = self.random.randint(0, len(sizes)), None if None in rest else left
        written = [self.pick(0, n or 0) for n in shape[:axis]] + sizes[:at] + [self.pick(-1, last or -1)] + sizes[at:]
        return self.node("Reshape", x, written), shape[:axis] + sizes[:at] + [last] + sizes[at:]

    def add_flatten(self, x, shape, axis):
        sizes = [None if None in part else int(np.prod(part)) for part in (shape[:axis], shape[axis:])]
        return self.node("Flatten", x, axis=self.spelt(axis, shape)), sizes

    def add_unit_axis(self, x, shape, axis):
        if shape[axis] == 1:
            return self.node("Squeeze", x, [self.spelt(axis, shape)]), shape[:axis] + shape[axis + 1 :]
        shape.insert(axis := self.pick(axis, axis + 1), 1)
        return self.node("Unsqueeze", x, [self.spelt(axis, shape)]), shape

    def add_round_trip(self, x, shape, axis):
        perm = self.random.sample(range(len(shape)), len(shape))
        flat = self.node("Reshape", self.node("Transpose", x, perm=perm), [-1])
        return self.node("Reshape", flat, self.node("Shape", x)), shape

    def add_slice(self, x, shape, axis):
        """The result is never empty."""
        bounds = []
        for i in self.some_axes(shape)[:2]:
            number = lambda: self.pick(END, -END, *range(-4, 5))
            start, end, step = self.pick(0, number()), self.pick(END, number()), self.pick(1, 1, 1, 2, 3, -1, -2)
            start, end = (start, end) if step > 0 else (self.pick(-1, abs(start)), self.pick(-END, min(end, 4)))
            if all(range(n)[start:end:step] for n in ([shape[i]] if shape[i] else range(1, 200))):
                shape[i] = shape[i] and len(range(shape[i])[start:end:step])
                bounds.append((start, end, self.spelt(i, shape), step))
        return bounds and (self.node("Slice", x, *map(list, zip(*bounds))), shape)

    add_another_slice = add_slice

    def add_pad(self, x, shape, axis):
        mode, pads = self.pick("constant", "constant", "constant", "edge", "reflect"), [0] * 2 * len(shape)
        for i in self.pick([axis], range(2, len(shape))):
            most = min((shape[i] or 1) - 1, 2) if mode == "reflect" else 2
            crop = mode == "constant" and (shape[i] or 1) > 1 and self.rarely()
            pads[i], pads[len(shape) + i] = -1 if crop else self.random.randint(0, most), self.random.randint(0, most)
            shape[i] = shape[i] and shape[i] + pads[i] + pads[len(shape) + i]
        return self.node("Pad", x, pads, self.pick("", f32(0), f32(0.5)), mode=mode), shape

    def add_join(self, x, shape, axis):
        parts = [(x, shape[axis])] * self.pick(1, 2)
        if None not in (others := shape[:axis] + shape[axis + 1 :]):
            fits = lambda sizes: len(sizes) == len(shape) and sizes[:axis] + sizes[axis + 1 :] == others
            parts += [(name, sizes[axis]) for name, sizes in self.values if fits(sizes)][:2]
            parts += [(self.noise(*shape[:axis], n, *shape[axis + 1 :]), n) for n in (0, 2) if self.rarely()]
        names, sizes = zip(*self.random.sample(parts, len(parts)))
        shape[axis] = None if None in sizes else sum(sizes)
        return self.node("Concat", *names, axis=self.spelt(axis, shape)), shape

    def add_pieces(self, x, shape, axis):
        if (size := shape[axis] or 0) > 1:
            first = self.random.randrange(1, size)
            pieces = self.outputs(2, "Split", x, [first, size - first], axis=self.spelt(axis, shape))
            if self.pick(True, False):
                return pieces[1], [*shape[:axis], size - first, *shape[axis + 1 :]]
            return self.node("Concat", *pieces[:: self.pick(1, -1)], axis=axis), shape

    def add_gather(self, x, shape, axis):
        size = shape[axis] or 1
        indices = np.array(self.pick(list(range(size)), *([self.random.randrange(-size, size)] for _ in range(3))))
        indices = self.pick(indices, indices[-1], np.stack([indices, -1 - indices]))
        sizes = [*shape[:axis], *indices.shape, *shape[axis + 1 :]]
        return self.node("Gather", x, indices, axis=self.spelt(axis, shape)), sizes

    def add_tile(self, x, shape, axis):
        repeats = [self.pick(1, 1, 2) for _ in shape]
        return self.node("Tile", x, repeats), [n and n * times for n, times in zip(shape, repeats)]

    def add_reduction(self, x, shape, axis):
        op, keep = self.pick("Mean", "Mean", "Sum", "Max", "Min", "L2", "LogSumExp"), self.pick(0, 1)
        axes = self.pick([axis], self.some_axes(shape), list(range(axis, len(shape))))
        reduced = self.node(f"Reduce{op}", x, [self.spelt(i, shape) for i in axes], keepdims=keep)
        return reduced, [1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]

    def add_casts(self, x, shape, axis):
        x = self.node("Mul", self.node("Sin", x), f32(9.7))
        for _ in range(self.pick(1, 2, 3)):
            x = self.node("Cast", x, to=getattr(TensorProto, self.pick("INT64", "INT32", "INT8", "BOOL", "DOUBLE")))
        return self.node("Cast", x, to=TensorProto.FLOAT), shape

    def add_choice(self, x, shape, axis):
        sizes = [self.pick(1, n or 1) for n in shape[axis:]]
        condition = self.node(self.pick("Less", "GreaterOrEqual"), x, self.noise(*sizes))
        condition = self.pick(condition, self.node("Not", condition), self.noise(*sizes) > self.pick(-1, 0, 1))
        return self.node("Where", condition, *self.pick((x, self.noise(*sizes)), (self.noise(), x), (x, x))), shape

    def add_size_arithmetic(self, x, shape, axis):
        number = self.size(x, self.spelt(axis, shape))
        for _ in range(self.pick(1, 2, 3, 4)):
            op = self.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs", "Less", "Equal")
            other = [self.pick(-3, -2, 1, 2, 3, 5)] if op in ("Div", "Mod") or self.pick(1, 0) else self.size(x, -1)
            result = self.node(op, number) if op in ("Neg", "Abs") else self.node(op, number, other)
            number = self.node("Where", result, number, [7]) if op in ("Less", "Equal") else result
        if self.rarely():
            number = self.node("Cast", number, to=self.pick(TensorProto.BOOL, TensorProto.UINT8, TensorProto.INT32))
        return self.node("Add", x, self.node("Sin", self.node("Cast", number, to=TensorProto.FLOAT))), shape

    def add_computed_slice(self, x, shape, axis):
        half = self.node("Div", self.size(x, axis), [2])
        shape[axis] = shape[axis] and shape[axis] - shape[axis] // 2
        if self.pick(True, False):
            return self.node("Slice", x, half, [END], [axis]), shape
        return self.node("Slice", x, [0], self.node("Sub", self.size(x, axis), half), [axis]), shape

    def add_integer_arithmetic(self, x, shape, axis):
        dtype = self.pick(np.int32, np.int64)
        x = self.node("Mul", self.node("Sin", x), f32(9.7))
        x = self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        for _ in range(self.pick(1, 2, 3)):
            op = self.pick("Add", "Sub", "Mul", "Div", "Div", "Mod", "Max")
            x = self.node(op, x, dtype(self.pick(-3, -1, 1, 2, 4)))
        return self.node("Cast", x, to=TensorProto.FLOAT), shape

    def add_unbroadcast(self, x, shape, axis):
        """A slice of one element, or of all, so only the runtime knows whether it is broadcast."""
        count = self.node("Where", self.node("Less", self.size(x, -1), [3]), [1], [END])
        return self.either_order("Add", x, self.node("Slice", x, [0], count, [axis])), shape

    def add_largest(self, x, shape, axis):
        k = self.random.randint(1, shape[axis] or 1)
        values, _ = self.outputs(2, "TopK", x, [k], axis=self.spelt(axis, shape), largest=self.pick(0, 1))
        index = self.node(self.pick("ArgMax", "ArgMin"), x, axis=self.spelt(axis, shape))
        chosen, shape[axis] = self.pick((values, k), (self.node("GatherElements", x, index, axis=axis), 1))
        return chosen, shape

    def add_blocks(self, x, shape, axis):
        if len(shape) == 4 and shape[1] and shape[1] % 4 == 0:
            sizes = [shape[0], shape[1] // 4, *(n and 2 * n for n in shape[2:])]
            return self.node("DepthToSpace", x, blocksize=2, mode=self.pick("DCR", "CRD")), sizes
        if len(shape) > 1:
            return self.node("Trilu", x, self.pick(-1, 0, 1), upper=self.pick(0, 1)), shape

    def body(self, x, shape, inputs=(), outputs=()):
        """A graph that computes from `x`, and may use the values around it."""
        first, values, self.values = len(self.nodes), self.values, [*self.values, (x, shape)]
        for _ in range(self.pick(1, 2)):
            maker = self.pick(self.add_channel_arithmetic, self.add_sibling, self.add_activation, self.add_round_trip)
            x, _ = maker(x, list(shape), 0)
        nodes, self.values = self.nodes[first:], values
        self.inner_nodes += nodes
        return helper.make_graph(nodes, "body", inputs, [*outputs, helper.make_tensor_value_info(x, 1, None)])

    def add_branch(self, x, shape, axis):
        by_data = self.node("Less", self.node("ReduceMean", x, keepdims=0), f32(0.1))
        by_size = self.node("Squeeze", self.node("Less", self.size(x, axis), [3]))
        branches = {name: self.body(x, shape) for name in ("then_branch", "else_branch")}
        return self.node("If", self.pick(by_data, by_size), **branches), shape

    def add_loop(self, x, shape, axis):
        kinds = (TensorProto.INT64, []), (TensorProto.BOOL, []), (TensorProto.FLOAT, None)
        inputs = [helper.make_tensor_value_info(f"in{len(self.nodes)}_{i}", *kind) for i, kind in enumerate(kinds)]
        body = self.body(inputs[2].name, shape, inputs, inputs[1:2])
        return self.node("Loop", self.pick(0, 1, 3), "", x, body=body), shape
