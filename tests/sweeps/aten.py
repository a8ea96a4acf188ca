"""Converts PyTorch's own operator samples (OpInfo), and compares each result, in the target's runtime, with eager.

    python tests/sweeps/aten.py [--to onnx,ncnn] [--only 'scatter*'] [--dtype int64] [--dynamic] [--update]

Each operator must be right, or a listed refusal. Samples that are random, sparse or cannot be exported are left out.
The archives are cached in the build folder.
"""

import pickle
import random
import sys
import warnings

import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils import _pytree

import harness
import programs
import sweeping

UNDEFINED = ("*empty*", "resize_*", "jiterator*")  # uninitialised memory, or no CPU kernel
TOLERANCE = 1e-3
# Their samples hold NaNs and infinities that the program never looks at, which the manual lets a runtime change.
KNOWN = {"ncnn": ("masked.norm",), "nnf": ("masked.amax", "masked.amin", "masked.logsumexp")}


class Calls(torch.nn.Module):
    """Several samples in one program, since exporting is the slow part. Their tensors are its inputs."""

    def __init__(self, op, samples):
        super().__init__()
        self.op = op
        calls = [((s.input, *s.args), s.kwargs) for s in samples]
        self.leaves, self.spec = _pytree.tree_flatten(calls, lambda x: isinstance(x, torch.Size))

    def inputs(self):
        return tuple(torch.from_numpy(x) for x in programs.leaves(self.leaves))

    def forward(self, *tensors):
        given = iter(tensors)
        calls = self.spec.unflatten([next(given) if torch.is_tensor(x) else x for x in self.leaves])
        return [x for args, kwargs in calls for x in _pytree.tree_leaves(self.op(*args, **kwargs)) if x is not None]


def is_usable(op, sample):
    state = torch.get_rng_state()
    try:
        calls = Calls(op, [sample])
        results = calls(*calls.inputs())
        return len(programs.leaves(results)) == len(results) > 0 and torch.equal(state, torch.get_rng_state())
    except Exception:
        return False


def export(op, samples, path, options):
    """Returns (archive, inputs, outputs) for as few programs as hold all the samples that can be exported."""
    calls = Calls(op, samples)
    try:
        dynamic = (tuple([torch.export.Dim.AUTO] * x.dim() for x in calls.inputs()),) if options.dynamic else None
        exported = torch.export.export(calls, calls.inputs(), dynamic_shapes=dynamic)
        exported = exported.run_decompositions() if options.decompose else exported
        outputs = programs.leaves(calls(*calls.inputs()))
        harness.assert_close(programs.leaves(exported.module()(*calls.inputs())), outputs, TOLERANCE)
        exported.example_inputs = None
        torch.export.save(exported, f"{path}.pt2")
        return [(f"{path}.pt2", programs.leaves(calls.inputs()), outputs)]
    except Exception:
        halves = [samples[::2], samples[1::2]] if len(samples) > 1 else []
        return [case for i, half in enumerate(halves) for case in export(op, half, f"{path}-{i}", options)]


def trials(info, options):
    recipe = (torch.__version__, options.dtype, options.samples, options.seed, options.dynamic, options.decompose)
    folder = harness.BUILD / "sweeps" / "-".join(map(str, ("aten", *recipe)))
    stored = folder / f"{info.full_name}.pickle"
    if not stored.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(options.seed)
        samples = list(info.sample_inputs("cpu", getattr(torch, options.dtype), set_seed=False))
        random.Random(options.seed).shuffle(samples)
        samples = [s for s in samples[: 2 * options.samples] if is_usable(info.op, s)][: options.samples]
        stored.write_bytes(pickle.dumps(export(info.op, samples, folder / info.full_name, options) if samples else []))
    return pickle.loads(stored.read_bytes())


def cases(options):
    for info in opinfo.op_db:
        wanted = sweeping.matches(info.full_name, options.only) and not sweeping.matches(info.full_name, UNDEFINED)
        runs = getattr(torch, options.dtype) in info.supported_dtypes("cpu")
        if wanted and runs and (found := trials(info, options)):
            yield info.full_name, found


def check(folder, target, archive, inputs, outputs):
    harness.assert_close(harness.converted(archive, folder, target)(inputs), outputs, TOLERANCE)


def main():
    parser = sweeping.parser(__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=6, help="for each operator")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true", help="leave every size symbolic that can be")
    parser.add_argument("--decompose", action="store_true", help="save after run_decompositions")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    opinfo.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)  # It would hide random draws.
    return sweeping.sweep(sweeping.title("aten", parser, options), cases(options), check, options, KNOWN)


if __name__ == "__main__":
    sys.exit(main())
