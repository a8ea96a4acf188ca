"""Random ONNX graphs of ops that care about the order of axes. A size of None is dynamic."""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MOST_AXES, MOST_ELEMENTS = 7, 20000


class RandomGraph:
    """Each method named `add_*` builds on a value and its shape, and returns another such pair, or None."""

    def __init__(self, seed, shape, steps=14):
        self.random, self.nodes, self.weights = random.Random(seed), [], []
        self.values = [("x", list(shape))]
        makers = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        while len(self.values) <= steps:
            x, sizes = self.random.choice(self.values[-3:])
            made = self.random.choice(makers)(x, list(sizes), self.random.randrange(len(sizes)))
            if made and 0 < len(made[1]) <= MOST_AXES and np.prod([n or 8 for n in made[1]]) <= MOST_ELEMENTS:
                self.values.append(made)

    def model(self):
        port = lambda name, shape: helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        outputs = [port(name, [None] * len(shape)) for name, shape in self.values[::-4][:3]]
        graph = helper.make_graph(self.nodes, "random", [port(*self.values[0])], outputs, self.weights)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])

    def node(self, op, *inputs, **attributes):
        """An input that is not a name becomes a constant."""
        names = [x if isinstance(x, str) else f"w{len(self.weights) + i}" for i, x in enumerate(inputs)]
        names = [x if isinstance(x, str) else f"{name}_{len(self.nodes)}" for x, name in zip(inputs, names)]
        self.weights += [numpy_helper.from_array(np.asarray(x), n) for x, n in zip(inputs, names) if x is not n]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def noise(self, *sizes):
        return np.asarray(np.random.default_rng(self.random.getrandbits(32)).uniform(-1, 1, sizes), np.float32)

    def regroup(self, x, start, end, sizes):
        around = self.node("Shape", x, end=start), self.node("Shape", x, start=end)
        return self.node("Reshape", x, self.node("Concat", around[0], sizes, around[1], axis=0))

    def add_transpose(self, x, shape, axis):
        perm = self.random.sample(range(len(shape)), len(shape))
        return self.node("Transpose", x, perm=perm), [shape[i] for i in perm]

    add_another_transpose = add_transpose

    def add_merge(self, x, shape, axis):
        if len(pair := shape[axis : axis + 2]) == 2:
            merged = None if None in pair else pair[0] * pair[1]
            return self.regroup(x, axis, axis + 2, [-1]), [*shape[:axis], merged, *shape[axis + 2 :]]

    def add_split(self, x, shape, axis):
        if size := shape[axis]:
            factor = self.random.choice([f for f in range(1, size + 1) if size % f == 0])
            parts = [factor, size // factor]
            return self.regroup(x, axis, axis + 1, parts), [*shape[:axis], *parts, *shape[axis + 1 :]]

    def add_convolution(self, x, shape, axis):
        if len(shape) in (3, 4, 5) and shape[1] and shape[1] < 40:
            spatial = len(shape) - 2
            weights = self.noise(6, shape[1], *[3] * spatial) / 3**spatial
            return self.node("Conv", x, weights, self.noise(6), pads=[1] * 2 * spatial), [shape[0], 6, *shape[2:]]

    def add_constant(self, x, shape, axis):
        sizes = [n if n and self.random.random() < 0.6 else 1 for n in shape[axis:]]
        return self.node(self.random.choice(["Add", "Mul", "PRelu"]), x, self.noise(*sizes)), shape

    def add_residual(self, x, shape, axis):
        if None not in shape:
            other = self.random.choice([name for name, sizes in self.values if sizes == shape])
            return self.node("Sub", self.node("Tanh", x), other), shape

    def add_gate(self, x, shape, axis):
        axes = self.random.sample(range(len(shape)), self.random.randint(1, len(shape)))
        return self.node("Mul", x, self.node("Sigmoid", self.node("ReduceMean", x, axes))), shape

    def add_reduction(self, x, shape, axis):
        if len(shape) > 3:
            return self.node("ReduceMax", x, [axis], keepdims=0), shape[:axis] + shape[axis + 1 :]

    def add_concat(self, x, shape, axis):
        shape[axis] = shape[axis] and 2 * shape[axis]
        return self.node("Concat", x, self.node("Neg", x), axis=axis), shape

    def add_slice(self, x, shape, axis):
        if shape[axis] and shape[axis] > 2:
            start, end, step = self.random.choice([(1, 999999, 1), (0, -1, 2), (-1, -999999, -1)])
            shape[axis] = len(range(shape[axis])[start:end:step])
            return self.node("Slice", x, [start], [end], [axis], [step]), shape

    def add_pad(self, x, shape, axis):
        pads = [0] * 2 * len(shape)
        pads[axis], pads[len(shape) + axis] = 1, 2
        shape[axis] = shape[axis] and shape[axis] + 3
        return self.node("Pad", x, pads, self.noise()), shape

    def add_gather(self, x, shape, axis):
        shape[axis] = 4
        return self.node("Gather", x, [0, -1, -1, 0], axis=axis), shape

    def add_expand(self, x, shape, axis):
        if shape[axis] == 1:
            shape[axis] = 3
            return self.node("Expand", x, [3] + [1] * (len(shape) - 1 - axis)), shape

    def add_softmax(self, x, shape, axis):
        return self.node("Add", x, self.node("Softmax", x, axis=axis)), shape

    def add_running_sum(self, x, shape, axis):
        return self.node("Sin", self.node("CumSum", x, axis)), shape

    def add_linear(self, x, shape, axis):
        if shape[-1]:
            return self.node("MatMul", x, self.noise(shape[-1], 4) / shape[-1]), [*shape[:-1], 4]
