"""Inputs for the source: the user's, the calibration data, the archive's sample, and random ones that are valid."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import read_arrays
from ..errors import UsageError
from ..pictures import is_pictures, read_pictures
from ..plan import Plan, Port, make_plan
from ..runtimes import Array
from ..settings import setting
from .wiring import Wiring

Given = dict[int, Array]  # by the index of the source's input


@dataclass
class Feed:
    kind: str  # "given", "calibration", "sample" or "random"
    arrays: list[Any]


def match_inputs(plan: Plan, named: Mapping[str, Array], in_order: Sequence[Array], taken: Given) -> Given:
    index = {port[key]: i for key in ("tensor", "name") for i, port in enumerate(plan.inputs)}
    names = [port["name"] for port in plan.inputs]
    if unknown := [name for name in named if name not in index]:
        raise UsageError(f"the model has no input '{unknown[0]}'; it has {names}")
    given = {index[name]: x for name, x in named.items()}
    free = [i for i, port in enumerate(plan.inputs) if i not in given and i not in taken and not port["has_default"]]
    if len(in_order) > len(free):
        raise UsageError(f"too many inputs; the model has {names}")
    if stuck := [names[i] for i in given if i in taken or plan.inputs[i]["has_default"]]:
        raise UsageError(f"input '{stuck[0]}' is fixed or has a default, so it takes no other value here")
    return given | dict(zip(free, in_order))


def batch_size(plan: Plan, i: int) -> int:
    return int(plan.facts["sizes"][0][i]["shape"][0]) if plan.inputs[i]["shape"] and plan.facts["sizes"] else 1


def pictures_for(wiring: Wiring, path: str, i: int | None, most: int | None) -> tuple[str, Array]:
    """The input's name, and whole batches of its pixels. A free size is that of the archive's sample, if it has one."""
    plan = wiring.source
    if i is None and len(wiring.images) > 1:
        raise UsageError(f"several inputs have --image, so it is not clear which takes '{path}'; give an .npz file")
    i = next(iter(wiring.images), None) if i is None else i
    if i is None or i not in wiring.images:
        raise UsageError(
            f"'{path}' is read as pictures, which needs --image NAME=MEAN/STD to say how they are normalized"
        )
    port, batch = plan.inputs[i], batch_size(plan, i)
    usual = plan.samples[i].shape if i in plan.samples else [None] * len(port["shape"])
    shape = [size if isinstance(size, int) else other for size, other in zip(port["shape"], usual)]
    pixels = read_pictures(Path(path), port["name"], shape, most and most * batch)
    return port["name"], pixels.take(range(len(pixels) + -len(pixels) % batch), 0, mode="wrap")


def read_inputs(wiring: Wiring, typed: Sequence[str], most: int | None = None) -> tuple[Given, Given]:
    """Each item is `[NAME=]FILE`, as for `nnferry run`, or names pictures.

    Gives the inputs that are arrays, and those that are pictures, of which it reads `most` batches.
    """
    plan = wiring.source
    named: dict[str, Array] = {}
    in_order, pictured = [], []
    for item in typed:
        i, path = (None, item) if os.path.exists(item) else plan.named_input(item)
        name = None if i is None else plan.inputs[i]["name"]
        if i is None and "=" in item and not os.path.exists(item):
            name, _, path = item.partition("=")
        if is_pictures(path) and (i is not None or not name):
            name, pixels = pictures_for(wiring, path, i, most)
            arrays = {name: pixels}
            pictured.append(name)
        else:
            arrays = read_arrays(path)
        if name and len(arrays) != 1:
            raise UsageError(f"'{path}' holds several arrays, so it takes no name")
        for member, x in arrays.items():
            if (name or member) in named:
                raise UsageError(f"input '{name or member}' is given twice")
            if name or not member.startswith("arr_"):
                named[name or member] = x
            else:
                in_order.append(x)
    given = match_inputs(plan, named, in_order, wiring.fixed)
    return given, {i: given.pop(i) for i in list(given) if plan.inputs[i]["name"] in pictured}


def as_input(wiring: Wiring, i: int, x: Array) -> Array:
    """Another dtype serves where it changes no value. Between floats it may round."""
    port = wiring.source.inputs[i]
    if i in wiring.images and x.dtype == np.uint8 and x.ndim > 2:
        is_planar = x.shape[1] == port["shape"][1] != x.shape[-1]
        return wiring.images[i].normalized(x if is_planar else np.moveaxis(x, -1, 1), port["dtype"])
    if port["dtype"] is None or x.dtype == port["dtype"]:
        return x
    kinds = x.dtype.kind + np.dtype(port["dtype"]).kind
    if kinds not in ("ff", "cc") and (x.dtype.kind not in "biuf" or not np.array_equal(x.astype(port["dtype"]), x)):
        raise UsageError(f"input '{port['name']}' is {port['dtype']}, which cannot hold these {x.dtype} values")
    return x.astype(port["dtype"])


def batches_of(plan: Plan, data: Given, count: int) -> Iterator[Given]:
    for k in range(count):
        batch = {}
        for i, x in data.items():
            size = batch_size(plan, i)
            rows = x.take(range(k * size, (k + 1) * size), 0, mode="wrap")
            batch[i] = rows if x.ndim <= len(plan.inputs[i]["shape"] or ()) else x[k % len(x)]
        yield batch


def resized(sample: Array, shape: Sequence[int]) -> Array:
    """Cut, or continued with its last elements."""
    cut = sample[tuple(map(slice, shape))]
    return np.pad(cut, [(0, new - old) for new, old in zip(shape, cut.shape)], "edge") if shape else sample


def random_mask(rng: np.random.Generator, shape: Sequence[int]) -> Array:
    """Mostly ones. Each row starts with one, to leave something to attend to, and the last ends with a zero."""
    x = np.asarray(rng.random(shape) < 0.8)
    x.flat[-1:] = False
    x[(..., slice(1)) if shape else ()] = True
    return x


def around_constant(rng: np.random.Generator, port: Port, shape: Sequence[int], value: int) -> Array:
    """A sample that is all one number is a mask, a blank picture, or the most that a length or a count may be."""
    if value == 0 and port["dtype"] == "uint8":
        return np.asarray(rng.integers(0, 256, shape))
    if value in (0, 1) and np.prod(shape) > 1 and not port["divides"]:
        return random_mask(rng, shape)
    least = 1 if value > 1 or port["divides"] else 0
    low, high = (value, -1) if value < 0 else (least, max(value, 2))
    return np.asarray(rng.integers(low, high, shape, port["dtype"], endpoint=True))


def random_floats(rng: np.random.Generator, shape: Sequence[int], sample: Array | None, turn: int) -> Array:
    """Within the sample's range. Without one, every other turn is positive, in case of roots and logarithms."""
    if sample is not None and not np.isfinite(sample).all():
        return resized(sample, shape)
    if sample is None or not sample.any():
        return np.asarray(rng.uniform(0.1, 1, shape) if turn % 2 else rng.standard_normal(shape))
    x = sample.astype(float)
    if x.min() == x.max():  # It may be a mask, which shows only where it is 0.
        return np.asarray(
            x.min() * (random_mask(rng, shape) if turn % 2 and x.size > 1 else rng.uniform(0.5, 1, shape))
        )
    if len(levels := np.unique(x.flat[:1000])) == 2 < x.size:  # a mask
        return resized(x, shape) if levels[0] < -1e3 else np.asarray(rng.choice(levels, shape))
    if x.ndim > 1 and x.size > 8 and x.shape[-1] in (4, 5) and (x[..., -2:] >= x[..., -4:-2]).all():  # boxes
        return rng.permutation(resized(x, shape), axis=-2)
    drawn = rng.normal(x.mean(), x.std(), shape)
    return np.where((drawn < x.min()) | (drawn > x.max()), rng.uniform(x.min(), x.max(), shape), drawn)


def random_integers(
    rng: np.random.Generator, port: Port, size: Mapping[str, Any], sample: Array | None, start: int
) -> Array:
    """Positions count on from `start`. An index stays below its limit. Otherwise only a sample tells what is valid."""
    shape, limit = size["shape"], size["limit"]
    steps = np.diff(sample) if sample is not None and sample.ndim and sample.shape[-1] > 1 else None
    if size["value"] is not None:
        return np.asarray(size["value"])
    if port["writes"] and limit or steps is not None and (steps == 1).all():
        first = int(sample.flat[0]) if sample is not None else 0
        positions = np.arange(shape[-1] if shape else 1) + first + start
        return np.broadcast_to(positions % limit if limit else positions, shape or (1,)).reshape(shape)
    if limit:
        return np.asarray(rng.integers(0, min(limit, np.iinfo(port["dtype"]).max), shape))
    if sample is not None and sample.min() == sample.max():
        return around_constant(rng, port, shape, int(sample.min()))
    if sample is not None:
        x, is_sorted = resized(sample, shape), steps is not None and ((steps >= 0).all() or (steps <= 0).all())
        axes = [axis for axis, length in enumerate(shape) if length > 1]
        return rng.permutation(x, axes[0]) if axes and not is_sorted else x
    if port["dtype"] in ("uint8", "int8"):
        return np.asarray(rng.integers(port["divides"], np.iinfo(port["dtype"]).max, shape, endpoint=True))
    return np.asarray(rng.integers(1, 4, shape)) if port["divides"] else random_mask(rng, shape)


class Feeder:
    def __init__(self, wiring: Wiring, given: Given, pictures: Given) -> None:
        self.wiring, self.given, self.pictures = wiring, given, pictures
        self.picture_runs = max((len(x) // batch_size(wiring.source, i) for i, x in pictures.items()), default=0)
        self.rng = np.random.default_rng(int(setting(wiring.result.settings, "seed") or 0))
        self.positions: dict[int, int] = {}  # how far a model with state has come along each input

    def sizes_with(self, pinned: Given) -> list[list[dict[str, Any]]]:
        """The library checks the arrays' sizes, and passes them on to the inputs that share them."""
        plan = self.wiring.source
        shapes = [("input-shape", f"{plan.inputs[i]['name']}={list(x.shape)}") for i, x in pinned.items()]
        try:
            choices = (make_plan(plan.path, plan.settings + shapes) if shapes else plan).facts["sizes"]
        except UsageError as error:
            raise UsageError(str(error).removeprefix("--input-shape: ")) from None
        return [sizes for k, sizes in enumerate(choices) if sizes not in choices[:k]]

    def draw(self, i: int, size: Mapping[str, Any], turn: int) -> Any:
        port, sample, shape = self.wiring.source.inputs[i], self.wiring.source.samples.get(i), size["shape"]
        if port["has_default"]:
            return sample
        if shape is None or port["dtype"] is None:
            raise UsageError(f"no value can be made up for input '{port['name']}'; give one with -i")
        sample = sample if sample is not None and sample.size and sample.ndim == len(shape) else None
        kind = np.dtype(port["dtype"]).kind
        if i in self.wiring.images:
            x = self.wiring.images[i].normalized(self.rng.integers(0, 256, shape), port["dtype"])
        elif kind == "c":
            x = self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape)
        elif kind == "f":
            x = random_floats(self.rng, shape, sample, turn)
        elif kind == "b":
            x = resized(sample, shape) if sample is not None and turn % 2 else self.rng.random(shape) < 0.7
        else:
            x = random_integers(self.rng, port, size, sample, self.positions.get(i, 0))
        x = np.array(x, port["dtype"], order="C")
        return [x, np.array(np.flip(x))] if port["sequence"] else x

    def feed(self, kind: str, pinned: Given, sizes: Sequence[Mapping[str, Any]], turn: int = 0) -> Feed:
        arrays = [pinned[i] if i in pinned else self.draw(i, size, turn) for i, size in enumerate(sizes)]
        for i, image in self.wiring.images.items():
            arrays[i] = image.normalized(image.pixels(arrays[i]), arrays[i].dtype.name)
        for i, size in enumerate(sizes if self.wiring.has_state else ()):
            self.positions[i] = self.positions.get(i, 0) + (size["shape"] or [1])[-1]
        return Feed(kind, arrays)

    def pin(self, arrays: Given) -> tuple[Given, list[list[dict[str, Any]]]]:
        pinned = {i: as_input(self.wiring, i, x) for i, x in (self.wiring.fixed | arrays).items()}
        if not (choices := self.sizes_with(pinned)):
            raise UsageError("no sizes were found that the model takes; give inputs with -i")
        return pinned, choices

    def chosen_inputs(self, count: int) -> list[Given]:
        """For each run, what the user has given: inputs, or else calibration data. Empty where there is neither."""
        plan, calibration = self.wiring.source, setting(self.wiring.result.settings, "calibrate")
        if self.pictures:
            return [self.given | batch for batch in batches_of(plan, self.pictures, self.picture_runs)]
        if self.given:
            is_whole = len(self.given) + len(self.wiring.fixed) == sum(not port["has_default"] for port in plan.inputs)
            return [self.given] * (1 if is_whole and not self.wiring.has_state else count)
        arrays, pictures = read_inputs(self.wiring, [calibration] if calibration else [], count)
        return list(batches_of(plan, arrays | pictures, count)) if calibration else []

    def candidates(self, count: int) -> Iterator[Feed]:
        """More than `count` where they are random, since the source may reject some."""
        plan = self.wiring.source
        if chosen := self.chosen_inputs(count):
            for arrays in chosen:
                pinned, choices = self.pin(arrays)
                yield self.feed("given" if self.given or self.pictures else "calibration", pinned, choices[0])
            return
        pinned, choices = self.pin({})
        shapes = [list(plan.samples[i].shape) if i in plan.samples else 0 for i in range(len(plan.inputs))]
        fitting = [sizes for sizes in choices if [size["shape"] for size in sizes] == shapes]
        if fitting:
            yield self.feed("sample", plan.samples | pinned, fitting[0])
        choices = choices[1:] + choices[:1] if fitting else choices
        for turn in range(2 * max(count, len(choices))):
            yield self.feed("random", pinned, choices[turn % len(choices)], turn)
