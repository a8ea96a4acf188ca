"""Small PyTorch programs. Every target is checked on all of them, against eager PyTorch.

A module of this package registers a program with `@program` on a function that returns a `Program`. Exporting is the
slow part, so one program returns many related results, and its archive and references are cached in the build folder.
"""

import copy
import hashlib
import importlib
import inspect
import os
import pickle
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

import archives
import harness
from program_limits import INEXACT, REFUSALS

FEEDS = (1, 2)  # Feed 0 is the export example, on which nothing is checked.


@dataclass
class Program:
    model: Any  # a module, or a function of tensors
    inputs: Callable[[int], Any]  # feed k, as args or as (args, kwargs); seeded, so it may draw random numbers
    dynamic: Any = None  # `dynamic_shapes`; for a function, a tuple with an entry for each argument
    decompose: bool = False  # save it after `run_decompositions`
    tolerance: float = 1e-4


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *x):
        return self.function(*x)


MAKERS: dict[str, Callable[[], Program]] = {}


def program(make):
    MAKERS[f"{make.__module__.rpartition('.')[2]}.{make.__name__}"] = make
    return make


def names():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(MAKERS)


def names_for(route):
    """The programs of which the route computes some outputs, or all."""
    refused = [name for name, refusal in REFUSALS.get(route, {}).items() if refusal.outputs is None]
    return [name for name in names() if name not in refused + INEXACT.get(route, [])]


def randomize(model):
    """Gives norms statistics and gains that are not 0 and 1, so that a fault shows."""
    with torch.no_grad():
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            if tensor.is_floating_point() and tensor.numel() and bool((tensor == tensor.flatten()[0]).all()):
                tensor.uniform_(0.5, 1.5) if name.endswith(("var", "weight")) else tensor.uniform_(-0.5, 0.5)
    return model.eval()


def leaves(tree):
    tensors = [t.detach().resolve_conj().resolve_neg() for t in _pytree.tree_leaves(tree) if torch.is_tensor(t)]
    return [np.array((t.float() if t.dtype == torch.bfloat16 else t).numpy(), order="C") for t in tensors]


def feed(made, k):
    torch.manual_seed(k)
    given = made.inputs(k)
    with_keywords = len(given) == 2 and isinstance(given[0], tuple) and isinstance(given[1], dict)
    return given if with_keywords else (tuple(given), {})


def save(made, path):
    """Exports to `path`, and returns (inputs, outputs) for each feed, each from a fresh copy of the model."""
    is_module = isinstance(made.model, torch.nn.Module)
    model = (made.model if is_module else Function(made.model)).eval()
    dynamic = made.dynamic if is_module or made.dynamic is None else (tuple(made.dynamic),)
    exported = torch.export.export(copy.deepcopy(model), *feed(made, 0), dynamic_shapes=dynamic)
    torch.export.save(exported.run_decompositions() if made.decompose else exported, path)
    references = []
    for k in FEEDS:
        args, kwargs = feed(made, k)
        inputs = leaves((args, kwargs))
        with torch.no_grad():
            references.append((inputs, leaves(copy.deepcopy(model)(*args, **kwargs))))
    return references


def build(name):
    """The archive's path, its references and its tolerance."""
    make = MAKERS[name]
    recipe = inspect.getsource(inspect.getmodule(make)) + inspect.getsource(save) + version("torch")
    path = harness.BUILD / "programs" / f"{name}-{hashlib.sha1(recipe.encode()).hexdigest()[:8]}.pt2"
    stored = path.with_suffix(".pickle")
    if not stored.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(zlib.crc32(name.encode()))
        made, part = make(), path.with_suffix(f".{os.getpid()}.pt2")
        references = save(made, part)
        part.replace(path)
        part.write_bytes(pickle.dumps((references, made.tolerance)))
        part.replace(stored)
    return path, *pickle.loads(stored.read_bytes())


def build_for(name, route, folder):
    """Like `build`, without the outputs that the route refuses."""
    path, references, tolerance = build(name)
    if not (refusal := REFUSALS.get(route.partition("@")[0], {}).get(name)):
        return path, references, tolerance
    kept = [i for i in range(len(references[0][1])) if i not in refusal.outputs]
    references = [(inputs, [outputs[i] for i in kept]) for inputs, outputs in references]
    return archives.keep_outputs(path, kept, folder / "kept.pt2"), references, tolerance


def consent(name, target):
    """The flags without which the target refuses the program."""
    is_rounded = name in ("elementwise.division_and_rounding", "elementwise.floating_point", "elementwise.promotion")
    return ("--weights", "fp32") if is_rounded and target.startswith("ncnn") else ()


def check(name, target, folder, *flags):
    path, references, tolerance = build_for(name, target, folder)
    flags += consent(name, target)
    for inputs, outputs in references:
        harness.assert_close(harness.converted(path, folder, target, *flags)(inputs), outputs, tolerance)


def check_on_rig(name, rig, folder):
    path, references, tolerance = build_for(name, rig, folder)
    inputs, outputs = references[0]
    harness.assert_close(
        harness.converted(path, folder, rig, *consent(name, rig))(inputs), outputs, max(tolerance, 1e-3)
    )


def assert_agrees(run, function, *inputs):
    harness.assert_close(run(leaves(inputs)), leaves(function(*inputs)))
