"""Random PyTorch programs."""

from dataclasses import replace

import torch

from .comparing import difference, stable_runs
from .program import Program, is_tame, random_feeds

UNARY = "relu sigmoid tanh abs neg floor ceil round trunc sign square sin exp erf frac clone logical_not".split()


def torch_statement(r, values, name):
    """Source text. `values` are the tensors so far on feed 0; `W(seed, *shape)` is a weight."""
    names = list(values)
    a, b = r.choice(names[-3:] if r.random() < 0.7 else names), r.choice(names)
    x, c = values[a], r.choice
    rank = max(x.ndim, 1)
    d, e = r.randrange(-rank, rank), r.randrange(-rank, rank)
    n, channels, space = (x.shape[d] if x.ndim else 1), (x.shape[1] if x.ndim > 1 else 1), min(max(x.ndim - 2, 1), 3)
    dims, keep, flag = sorted(r.sample(range(rank), r.randint(1, rank))), c([True, False]), c([True, False])
    number = c([0, 1, -1, 2, 3, -3, 0.5, -1.5, 2.0, 0.1])
    other = c([b, b, number, f"{W(r, *[c([1, s]) for s in x.shape[-r.randint(1, rank) :]])}", f"{b}.mean({e}, True)"])
    each = lambda *options: tuple(c(options) for _ in range(space))  # noqa: E731
    cut = lambda: c([":", ":", "1:", ":-1", "::2", "1::3", "-2:", ":2", "0", "-1", "None", "1:-1", "-100:3", "[0, -1]"])  # noqa: E731
    index = ", ".join(c([[], [], ["..."]]) + [cut() for _ in range(r.randint(1, rank))])
    groups = c([g for g in range(1, channels + 1) if channels % g == 0])
    width = groups * r.randint(1, 3)
    mask = f"({b} {c(['>', '<=', '!='])} {c([0, 1, 0.5])})"
    ids = f"torch.tensor({[r.randrange(-n, n) for _ in range(r.randint(1, 4))]})"
    mode = c(["nearest", "nearest-exact", "area", ["linear", "bilinear", "trilinear"][space - 1], "bicubic"])
    corners = f", align_corners={flag}, antialias={r.random() < 0.2}" if mode[-1] in "rc" else ""
    size = c(
        [f"size={each(1, 2, 3, 5, 8, 11)}", f"scale_factor={each(0.5, 0.7, 1.0, 1.5, 2.0, 3.0)}", f"size={b}.shape[2:]"]
    )
    if r.random() < 0.14:
        view = c(
            [
                f"{a}[{index}]",
                a,
                f"{a}.transpose({d}, {e})[{index}]",
                f"{a}.flatten()[1::2]",
                f"{a}.diagonal(0, {d}, {e})",
            ]
        )
        return c(
            [
                f"{view}.{c(['add_', 'mul_', 'sub_', 'copy_', 'fill_', 'clamp_min_'])}({other})",
                f"{view}.{c(['relu_', 'zero_', 'neg_'])}()",
                f"{a}[{index}] = {other}",
                f"{a}[{index}] += {other}",
                f"{a}[{mask}] = {number}",
                f"{a}.masked_fill_({mask}, {number})",
                f"{a}[{index}] = {b}[{index}] * 2",
            ]
        )
    families = [
        [f"{a}.{f}()" for f in UNARY]
        + [
            f"F.{f}({a})"
            for f in "gelu silu hardswish hardsigmoid elu softplus mish relu6 leaky_relu selu logsigmoid".split()
        ]
        + [
            f"{a}.clamp({c([None, -1, 0, 2])}, {c([1, 0.5, 6])})",
            f"({a}.abs() + 1).{c(['log', 'sqrt', 'rsqrt', 'reciprocal'])}()",
        ],
        [f"{a} {op} {other}" for op in "+ - * / // % > <= == + * & | ^".split()]
        + [f"{other} {op} {a}" for op in "- / +".split()]
        + [f"{a} ** {c([2, 3, 0, 1, -1])}", f"torch.add({a}, {other}, alpha={number})"]
        + [f"torch.{f}({a}, {other})" for f in "maximum minimum fmod atan2 copysign".split()]
        + [
            f"torch.where({mask}, {a}, {other})",
            f"{a}.masked_fill({mask}, {number})",
            f"torch.div({a}, {other}, rounding_mode='trunc')",
        ]
        + [f"{a}.to(torch.{t})" for t in "float32 float32 int64 int32 bool".split()]
        + [f"{a} {c('*/+')} {b}.shape[{e}]"],
        [f"{a}[{index}]"] * 4
        + [
            f"{a}.permute({r.sample(range(rank), rank)})",
            f"{a}.transpose({d}, {e})",
            f"{a}.flatten({d}, {e})",
            f"{a}.unsqueeze({d})",
            f"{a}.squeeze({d})",
            f"{a}.reshape({a}.shape[{d}], -1)",
            f"{a}.unflatten({d}, ({c([2, 3, 1])}, -1))",
            f"{a}.flip({dims})",
            f"{a}.roll({r.randint(-9, 9)}, {c([d, []])})",
            f"{a}.repeat({[c([1, 1, 2]) for _ in range(rank + flag)]})",
            f"{a}.expand_as({b})",
            f"{a}.unfold({d}, {c([1, 2, 3])}, {c([1, 2])})",
            f"{a}.diagonal({c([0, 1, -1])}, {d}, {e})",
            f"{a}.chunk({c([2, 3])}, {d})[{c([0, -1])}]",
            f"{a}.split({c([1, 2, 3])}, {d})[{c([0, -1])}]",
            f"torch.{c(['cat', 'stack'])}([{a}, {b}, {a}][:{c([2, 3])}], {d})",
            f"{a}.repeat_interleave({c([2, 3])}, {d})",
            f"{a}.{c(['tril', 'triu'])}({c([0, 1, -1])})",
            f"{a}.view_as({b})",
            f"F.pad({a}, {[r.randint(-1, 3) for _ in range(2 * r.randint(1, rank))]}, value={number})",
            f"F.pixel_{c(['', 'un'])}shuffle({a}, 2)",
            f"F.pad({a}, {[r.randint(0, 2) for _ in range(2 * space)]}, '{c(['reflect', 'replicate', 'circular'])}')",
            f"{a}[{', '.join(c([':', ids, ids]) for _ in range(r.randint(1, rank)))}]",
            f"{a} + torch.arange({a}.shape[-1])",
            f"{a}.narrow({d}, {a}.shape[{d}] // 2, ({a}.shape[{d}] + 1) // 2)",
            f"{a}.gather({d}, {b}.long() % {a}.shape[{d}])",
            f"{a}.scatter_add({d}, {b}.long() % {a}.shape[{d}], {a})",
            f"{a}.index_select({d}, {ids} % {n})",
        ],
        [f"{a}.{f}({dims}, keepdim={keep})" for f in "sum mean amax amin logsumexp var std any all".split()]
        + [f"{a}.{f}({d}, keepdim={keep})" for f in "argmax argmin prod".split()]
        + [f"{a}.{f}({d})" for f in "cumsum softmax log_softmax cumprod".split()]
        + [f"{a}.{f}()" for f in "sum max mean argmax".split()]
        + [
            f"{a}.{c(['max', 'min'])}({d}, {keep})[{c([0, 1])}]",
            f"{a}.topk({r.randint(1, n)}, {d}, {flag})[0]",
            f"{a}.diff(dim={d})",
            f"{a}.sort(dim={d}, descending={flag}, stable=True)[{c([0, 1])}]",
            f"{a}.norm({c([1, 2, 3])}, {dims}, {keep})",
            f"F.normalize({a}, dim={d})",
            f"{a}.{c(['median', 'cummax'])}({d})[0]",
        ],
        [
            f"F.conv{space}d({a}, {W(r, width, channels // groups, *each(1, 1, 2, 3, 4))}, "
            f"{c([None, W(r, width)])}, {each(1, 1, 2, 3)}, "
            f"{c([each(0, 1, 2), each(0, 1), repr('same')])}, {each(1, 1, 2)}, {groups})"
        ]
        * 4
        + [
            f"F.conv_transpose{space}d({a}, {W(r, channels, width // groups, *each(1, 2, 3, 4))}, "
            f"{c([None, W(r, width)])}, {each(1, 2, 3)}, "
            f"{each(0, 1, 2)}, {each(0, 0, 1)}, {groups}, {each(1, 1, 2)})"
        ]
        * 2
        + [
            f"F.max_pool{space}d({a}, {each(1, 2, 3)}, {each(1, 2, 3)}, {each(0, 0, 1)}, {each(1, 1, 2)}, {flag})",
            f"F.avg_pool{space}d({a}, {each(1, 2, 3, 4)}, {each(1, 2, 3)}, {each(0, 0, 1)}, {flag}, {keep})",
            f"F.interpolate({a}, {size}, mode='{mode}'{corners})",
        ]
        * 2
        + [
            f"F.adaptive_{c(['avg', 'max'])}_pool{space}d({a}, {each(1, 2, 3, 5)})",
            f"F.prelu({a}, {W(r, c([1, channels]))})",
            f"F.batch_norm({a}, {W(r, channels)}, {W(r, channels)}.abs() + .1, {W(r, channels)}, {W(r, channels)})",
            f"F.group_norm({a}, {groups}, {W(r, channels)}, eps=.01)",
            f"F.layer_norm({a}, {list(x.shape[d:])}, {W(r, *x.shape[d:])}, eps=.01)",
            f"F.linear({a}, {W(r, width, *x.shape[-1:])}, {c([None, W(r, width)])})",
            f"{a} @ {b}.mT",
            f"{W(r, width, *x.shape[-2:-1])} @ {a}",
            f"{a} @ {W(r, *x.shape[-1:])}",
            f"F.scaled_dot_product_attention({a}, {b}, {b}, is_causal={flag})",
            f"F.unfold({a}, {each(1, 2, 3)}, {each(1, 2)}, {each(0, 1)}, {each(1, 2)})",
            f"F.embedding({a}.long() % 7, {W(r, 7, 3)})",
        ],
    ]
    return f"{name} = {c(r.choices(families, [2, 4, 5, 3, 5])[0])}"


def W(r, *shape):
    return f"W({', '.join(map(str, (r.randrange(1000), *shape)))})"


class TorchProgram(Program):
    @classmethod
    def random(cls, r):
        program = cls(random_feeds(r), [], [])
        values, length = program.evaluate(program.feeds[0]), r.randint(3, 10)
        for attempt in range(300):
            longer = replace(program, statements=[*program.statements, torch_statement(r, values, f"v{attempt}")])
            try:
                found = [longer.evaluate(feed) for feed in program.feeds]
                if all(is_tame(x.numpy()) for each in found for x in each.values()):
                    program, values = longer, found[0]
            except Exception:
                continue
            if len(program.statements) == length:
                break
        unread = [
            name for name in program.names() if sum(name in words(s) for s in program.statements) == (name[0] == "v")
        ]
        return replace(
            program, outputs=sorted({*[name for name in unread if name[0] == "v"], r.choice(program.names())})
        )

    def names(self):
        return list(self.evaluate(self.feeds[0]))

    def pruned(self):
        made = [i for i, s in enumerate(self.statements) if s.startswith(f"{self.outputs[0]} = ")]
        is_written = any(not s.split()[0].isidentifier() for s in self.statements)
        return self if is_written or not made else replace(self, statements=self.statements[: made[0] + 1])

    def execute(self, inputs, weights):
        def weight(seed, *shape):
            key = "_".join(map(str, ("w", seed, *shape)))
            if key not in weights:
                weights[key] = torch.randn(shape, generator=torch.Generator().manual_seed(seed)) * 0.6
            return weights[key]

        values = {f"x{i}": x.clone() for i, x in enumerate(inputs)}
        exec("\n".join(self.statements), {"torch": torch, "F": torch.nn.functional, "W": weight}, values)  # noqa: S102
        return values

    def evaluate(self, arrays, weights=None):
        return self.execute([torch.from_numpy(x) for x in arrays], {} if weights is None else weights)

    def build(self, folder):
        program, weights = self, {}
        self.evaluate(self.feeds[0], weights)

        class Model(torch.nn.Module):
            def forward(self, *inputs):
                values = program.execute(inputs, dict(self.named_buffers()))
                return tuple(values[name] for name in program.outputs)

        model = Model().eval()
        for name, value in weights.items():
            model.register_buffer(name, value)
        example = tuple(map(torch.from_numpy, self.feeds[0]))
        dynamic = tuple(dict.fromkeys(self.dynamic_axes(i), torch.export.Dim.AUTO) for i in range(len(example)))
        exported = torch.export.export(model, example, dynamic_shapes={"inputs": dynamic})
        torch.export.save(exported, folder / "model.pt2")
        guarded = exported.module()

        def results(module):
            return lambda arrays: [y.numpy().copy() for y in module(*map(torch.from_numpy, arrays))]

        allowed = stable_runs(results(guarded), self.feeds)  # What the export itself gets wrong is not nnferry's.
        return folder / "model.pt2", [(xs, ys) for xs, ys in allowed if not difference(results(model)(xs), ys)]

    def text(self):
        return [*self.statements, f"return {', '.join(self.outputs)}"]


def words(statement):
    return "".join(c if c.isalnum() else " " for c in statement).split()
