"""Random ONNX graphs."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from .comparing import stable_runs
from .program import Program, is_tame, random_feeds

UNARY = "Relu Sigmoid Tanh Abs Neg Floor Ceil Round Sign Erf Exp Softplus Softsign HardSwish Not Identity Shape".split()


def onnx_statement(r, values, opset):
    """(op, inputs, attributes). An input is a value's name, an array, or "" where it is left out."""
    names, c, rng = list(values), r.choice, np.random.default_rng(r.getrandbits(32))
    a, b = c(names[-3:] if r.random() < 0.7 else names), c(names)
    x = values[a]
    rank = max(x.ndim, 1)
    d, flag, keep = r.randrange(-rank, rank), c([0, 1]), c([0, 1])
    n, channels, space = (x.shape[d] if x.ndim else 1), (x.shape[1] if x.ndim > 1 else 1), max(x.ndim - 2, 1)
    axes = [axis - c([0, rank]) for axis in r.sample(range(rank), r.randint(1, rank))]
    each = lambda *options, count=space: [c(options) for _ in range(count)]  # noqa: E731
    ints = lambda *items: np.array(items, np.int64)  # noqa: E731
    weight = lambda *shape: np.asarray(rng.standard_normal(shape) * (0.6 if x.dtype.kind == "f" else 3)).astype(x.dtype)  # noqa: E731
    number = lambda: np.array(c([0, 1, -1, 2, 3, 0.5, 6])).astype(x.dtype)  # noqa: E731
    other = c(
        [b, b, number(), weight(*[c([1, s]) for s in x.shape[-r.randint(1, rank) :]]), weight(*[1] * c([1, rank + 1]))]
    )
    pair = c([[a, other], [other, a]])
    groups = c([g for g in range(1, channels + 1) if channels % g == 0])
    width = groups * r.randint(1, 3)
    pads = c([{"pads": each(0, 1, 1, 2, count=2 * space)}, {"pads": each(0, 1, count=2 * space)}, {}])
    dilated = pads | {"dilations": each(1, 1, 2)}
    same = {"auto_pad": c(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    strides, kernel = {"strides": each(1, 1, 2, 3)}, each(1, 2, 3, 3)
    pool = {"kernel_shape": kernel, **strides}
    reduction = c("Sum Mean Max Min Prod L1 L2 LogSumExp SumSquare".split())
    resize = {
        "mode": c(["nearest", "nearest", "linear", "linear", "cubic"]),
        "coordinate_transformation_mode": c(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
        "nearest_mode": c(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    }
    bound = lambda: ints(*each(0, 1, 2, -1, -2, 100, -100, 2**62, count=len(axes)))  # noqa: E731
    families = [
        [(op, [a], {}) for op in UNARY]
        + [(op, [a], {"alpha": c([0.2, 1.5, -0.5])}) for op in "LeakyRelu Elu HardSigmoid ThresholdedRelu Selu".split()]
        + [("Clip", [a, c(["", number()]), number()], {})] * 2
        + [("Cast", [a], {"to": c([1, 1, 6, 7, 9])})] * 4,
        [
            (op, pair, {})
            for op in "Add Add Sub Sub Mul Mul Div Div Max Min Greater LessOrEqual Equal And Xor Sum Mean".split()
        ]
        + [("Mod", pair, {"fmod": flag}), ("Pow", [a, number()], {}), ("PRelu", [a, weight(*x.shape[-1:])], {})]
        + [("Where", [c(names), *pair], {})] * 4,
        [("Transpose", [a], {"perm": r.sample(range(rank), rank)})] * 3
        + [("Slice", [a, bound(), bound(), ints(*axes), ints(*each(1, 1, 2, -1, -2, count=len(axes)))], {})] * 5
        + [
            ("Reshape", [a, ints(*c([[0, -1], [-1], [0, 0, -1], [-1, n], [0, 2, -1], [1, -1, 1, n]]))], {}),
            ("Reshape", [a, b], {}),
            ("Flatten", [a], {"axis": d}),
            ("Unsqueeze", [a, ints(*axes[:2])], {}),
            ("Squeeze", [a, ints(d)], {}),
            ("Expand", [a, b], {}),
            ("Concat", [a, b, a][: c([2, 3])], {"axis": d}),
            ("Tile", [a, ints(*each(1, 1, 2, count=rank))], {}),
            ("Expand", [a, ints(*each(1, 1, 1, 3, count=r.randint(1, rank + 1)))], {}),
            ("Trilu", [a, np.array(c([0, 1, -2]))], {"upper": flag}),
            ("Gather", [a, np.asarray(rng.integers(-n, n, each(1, 2, 3, count=c([0, 1, 2]))))], {"axis": d}),
            ("Gather", [a, b], {"axis": d}),
            ("GatherElements", [a, c([b, rng.integers(-n, n, x.shape)])], {"axis": d}),
            ("SpaceToDepth", [a], {"blocksize": 2}),
            ("Pad", [a, ints(*each(0, 0, 1, 2, -1, count=2 * rank)), number()], {}),
            ("Pad", [a, ints(*each(0, 0, 1, 2, count=2 * rank))], {"mode": c(["edge", "reflect"])}),
            ("Pad", [a, ints(0, 0, *each(0, 1, 2), 0, 0, *each(0, 1, 2))], {}),
            ("DepthToSpace", [a], {"blocksize": 2, "mode": c(["DCR", "CRD"])}),
        ],
        [
            (f"Reduce{reduction}", [a, ints(*axes)], {"keepdims": keep})
            if opset >= 18 or reduction == "Sum"
            else (f"Reduce{reduction}", [a], {"keepdims": keep, "axes": axes})
        ]
        * 5
        + [
            (c(["ArgMax", "ArgMin"]), [a], {"axis": d, "keepdims": keep, "select_last_index": flag}),
            ("LpNormalization", [a], {"axis": d, "p": 1 + flag}),
            (c(["Softmax", "LogSoftmax", "Hardmax"]), [a], {"axis": d}),
            ("CumSum", [a, np.array(d)], {"exclusive": flag, "reverse": keep}),
        ],
        [
            (
                "Conv",
                [a, weight(width, channels // groups, *kernel), c(["", weight(width)])],
                {"group": groups, **strides, **c([dilated, dilated, same])},
            )
        ]
        * 4
        + [
            (
                "ConvTranspose",
                [a, weight(channels, width // groups, *kernel), c(["", weight(width)])],
                {"group": groups, "output_padding": each(0, 0, 1), **strides, **c([dilated, dilated, same])},
            ),
            ("MaxPool", [a], pool | c([dilated | {"ceil_mode": flag}, same])),
            ("AveragePool", [a], pool | c([pads | {"ceil_mode": flag}, same]) | {"count_include_pad": keep}),
            ("Resize", [a, "", np.float32([1, 1, *each(0.5, 0.7, 1, 1.5, 2, 3)])], resize),
            ("Resize", [a, "", "", ints(*x.shape[:2], *each(1, 2, 5, 8))], resize),
        ]
        * 2
        + [
            (c(["GlobalAveragePool", "GlobalMaxPool"]), [a], {}),
            ("MatMul", [a, c([b, weight(*x.shape[-1:], width), weight(*x.shape[-1:])])], {}),
            (
                "BatchNormalization",
                [a, weight(channels), weight(channels), weight(channels), abs(weight(channels)) + 1],
                {},
            ),
            ("InstanceNormalization", [a, weight(channels), weight(channels)], {"epsilon": 0.01}),
            ("LRN", [a], {"size": 3, "alpha": 0.5}),
            ("LayerNormalization", [a, weight(*x.shape[d:])], {"axis": d, "epsilon": 0.01}),
            ("MatMul", [weight(width, *x.shape[-2:-1]), a], {}),
            (
                "Gemm",
                [a, weight(width, n), weight(c([1, width]))],
                {"transA": flag, "transB": 1, "alpha": 0.5, "beta": c([0.0, 1.0, 2.0])},
            ),
        ],
    ]
    statement = c(r.choices(families, [2, 4, 5, 2, 5])[0])
    is_vague = x.dtype.kind != "f" and statement[0] in (
        "Resize",
        "ReduceLogSumExp",
        "ReduceL2",
    )  # No rounding is specified.
    return ("Identity", [a], {}) if is_vague else statement


@dataclass
class OnnxProgram(Program):
    opset: int = 17

    @classmethod
    def random(cls, r):
        program = cls(random_feeds(r), [], [], r.choice([13, 14, 17, 18, 19, 21]))
        values, length = dict(zip(program.names(), program.feeds[0])), r.randint(3, 10)
        for attempt in range(200):
            name = f"v{attempt}"
            longer = replace(
                program,
                statements=[*program.statements, (name, *onnx_statement(r, values, program.opset))],
                outputs=[name],
            )
            try:
                evaluate = longer.evaluator()
                found = [evaluate(feed)[0] for feed in program.feeds]
            except Exception:
                continue
            if all(map(is_tame, found)):
                program, values[name] = longer, found[0]
            if len(program.statements) == length:
                break
        read = {i for _, _, inputs, _ in program.statements for i in inputs if isinstance(i, str)}
        return replace(
            program, outputs=[name for name, *_ in program.statements if name not in read or r.random() < 0.1]
        )

    def names(self):
        return [name for name, *_ in self.statements] or [f"x{i}" for i in range(len(self.feeds[0]))]

    def pruned(self):
        return replace(self, statements=self.statements[: self.names().index(self.outputs[0]) + 1])

    def model(self):
        nodes, weights = [], []
        for name, op, inputs, attributes in self.statements:
            named = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(inputs)]
            weights += [
                numpy_helper.from_array(np.asarray(x), n) for x, n in zip(inputs, named) if not isinstance(x, str)
            ]
            nodes.append(helper.make_node(op, named, [name], **attributes))
        ports = [
            helper.make_tensor_value_info(
                f"x{i}",
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [f"d{a}" if a in self.dynamic_axes(i) else n for a, n in enumerate(x.shape)],
            )
            for i, x in enumerate(self.feeds[0])
        ]
        graph = helper.make_graph(
            nodes, "random", ports, list(map(helper.make_empty_tensor_value_info, self.outputs)), weights
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self.opset)])
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        del model.graph.value_info[:]
        return model

    def evaluator(self):
        options = ort.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 1
        session = ort.InferenceSession(self.model().SerializeToString(), options)
        return lambda arrays: session.run(None, {f"x{i}": x for i, x in enumerate(arrays)})

    def build(self, folder):
        onnx.save(self.model(), folder / "model.onnx")
        return folder / "model.onnx", stable_runs(self.evaluator(), self.feeds)

    def text(self):
        def shown(x):
            return (
                x if isinstance(x, str) else x.tolist() if x.size <= 10 and x.ndim < 2 else f"{x.dtype}{list(x.shape)}"
            )

        lines = [f"{name} = {op}({[shown(x) for x in inputs]}, {more})" for name, op, inputs, more in self.statements]
        return [*lines, f"return {', '.join(self.outputs)}  # opset {self.opset}"]
