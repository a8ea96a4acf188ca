"""Random programs of views and writes, converted and compared with eager PyTorch.

python tests/sweeps/aliasing.py [COUNT [FIRST_SEED]]
"""

import random
import sys
import tempfile
from pathlib import Path

import torch

import harness
import programs

# Each takes a tensor, one of its axes, and a random source. Some of these copy.
VIEWS = [
    lambda t, a, r: t.select(a, r.randrange(-t.size(a), t.size(a))),
    lambda t, a, r: t[(slice(None),) * a + (slice(r.randrange(t.size(a)), None, r.randint(1, 2)),)],
    lambda t, a, r: t.narrow(a, -1, 1),
    lambda t, a, r: t.transpose(a, -1),
    lambda t, a, r: t.permute(r.sample(range(t.dim()), t.dim())),
    lambda t, a, r: t.movedim(a, 0),
    lambda t, a, r: t.unsqueeze(a),
    lambda t, a, r: t.squeeze(),
    lambda t, a, r: t.flatten(a),
    lambda t, a, r: t.reshape(t.size(a), -1),
    lambda t, a, r: t.contiguous(),
    lambda t, a, r: t.clone(),
    lambda t, a, r: t.detach(),
    lambda t, a, r: r.choice(t.chunk(2, a)),
    lambda t, a, r: r.choice(t.unbind(a)),
    lambda t, a, r: r.choice(t.tensor_split([1], a)),
    lambda t, a, r: t.diagonal(0, 0, -1) if t.dim() > 1 else t,
    lambda t, a, r: t.unfold(a, 1, 2),
    lambda t, a, r: t.expand(3, *t.shape)[1],
    lambda t, a, r: t.as_strided(t.shape[a:], t.stride()[a:]),
]
WRITES = [
    lambda t, other: t.add_(other.mean()),
    lambda t, other: t.mul_(-0.5),
    lambda t, other: t.fill_(0.25),
    lambda t, other: t.copy_(t.flip(list(range(t.dim()))).sin()),
    lambda t, other: torch.cos(t * 2, out=t),
    lambda t, other: t.masked_fill_(t > 0.31, -1.0),
]


def run(x, seed):
    r = random.Random(seed)
    tensors = [x, x * 2]
    for _ in range(24):
        t = r.choice(tensors[-4:] if r.random() < 0.6 else tensors)
        if r.random() < 0.35 or not t.dim():
            r.choice(WRITES)(t, r.choice(tensors))
        elif (view := r.choice(VIEWS)(t, r.randrange(t.dim()), r)).numel():
            tensors.append(view)
    return tensors


def check(seed, folder):
    made = programs.Program(lambda x: run(x, seed), lambda k: (torch.randn(3, 4, 5),))
    inputs, outputs = programs.save(made, folder / "model.pt2")[0]
    harness.assert_close(harness.converted(folder / "model.pt2", folder, "onnx")(inputs), outputs)


def main(count=200, first=0):
    wrong = 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(seed, Path(folder))
            except AssertionError as error:
                wrong += 1
                print(f"seed {seed}: {error}"[:400])
    print(f"{count - wrong} of {count} match")
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
