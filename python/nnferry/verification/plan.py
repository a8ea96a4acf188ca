"""What the native library knows of a model, and how the options lead from the source's ports to the result's."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, UsageError
from ..library import ALIASES, Context, encode, option_texts
from ..runtimes import Array

Settings = list[tuple[str, str]]  # the library's options, as the command line spells them
Port = dict[str, Any]  # see `src/report/plan.c`


def settings_of(options: Mapping[str, Any]) -> Settings:
    return [
        (ALIASES.get(name, name).replace("_", "-"), text)
        for name, value in options.items()
        for text in option_texts(name, value)
    ]


def texts_of(settings: Settings, option: str) -> list[str]:
    return [text for name, text in settings if name == option]


def setting(settings: Settings, option: str) -> str:
    return "".join(texts_of(settings, option)[-1:]).strip()


def context_with(settings: Settings) -> Context:
    context = Context()
    for name, text in settings:
        context.call("set", encode(name), encode(text))
    return context


@dataclass
class Plan:
    """A model under some options. `inputs` and `outputs` leave out the state that it keeps."""

    path: Path
    settings: Settings
    facts: dict[str, Any]
    samples: dict[int, Array] = field(default_factory=dict)

    def ports(self, side: str, state: bool = False) -> list[Port]:
        return [port for port in self.facts[side] if port["state"] == state]

    @property
    def inputs(self) -> list[Port]:
        return self.ports("inputs")

    @property
    def outputs(self) -> list[Port]:
        return self.ports("outputs")

    @property
    def written(self) -> list[Port]:
        """The last of the outputs: what the model leaves in its inputs."""
        return [port for port in self.outputs if port["written"]]

    @property
    def writes_inputs(self) -> bool:
        return any(port["written"] for port in self.facts["inputs"])

    @property
    def first_state(self) -> list[Array]:
        return [self.samples[i] for i, port in enumerate(self.facts["inputs"]) if port["state"]]

    @property
    def state_order(self) -> list[int]:
        """For each output of the state, which part of the state it is."""
        return [port["updates"] - len(self.inputs) for port in self.ports("outputs", state=True)]

    def named_input(self, typed: str) -> tuple[int | None, str]:
        """The input that `NAME=VALUE` names, if any, and the value. This follows the library's `named_input`."""
        found = [
            (match.end(), i)
            for i, port in enumerate(self.inputs)
            for name in (port["name"], port["tensor"])
            if (match := re.match(re.escape(name) + r" *(=|:(?!.*=)) *", typed))
        ]
        return (max(found)[1], typed[max(found)[0] :]) if found else (None, typed)


def make_plan(path: Path, settings: Settings, with_samples: bool = False) -> Plan:
    context = context_with(settings)
    with tempfile.TemporaryDirectory(prefix="nnferry-") as folder:
        stored = Path(folder, "samples.npz")
        status = context.native.nnferry_plan(context.handle, encode(path), encode(stored) if with_samples else None)
        context.notes.clear()  # They are the conversion's to give.
        context.check(status)
        facts = json.loads(context.native.nnferry_json(context.handle).decode(errors="replace"))
        samples = {int(index): x for index, x in read_arrays(stored).items()} if with_samples else {}
    return Plan(path, settings, facts, samples)


def source_settings(settings: Settings) -> Settings:
    """Those that a framework can follow: they choose the graph, its sizes and its names."""
    names = () if setting(settings, "lists").lower() == "sequence" else ("input-names", "output-names")
    return [item for item in settings if item[0] in ("program", "cut-inputs", "cut-outputs", "input-shape", *names)]


def read_arrays(path: str | Path) -> dict[str, Array]:
    """The one array of an `.npy` is called `arr_0`, as it would be in an `.npz`."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror or error}") from None
    except Exception:
        raise InputError(f"'{path}' is not a valid .npy or .npz file of numbers") from None


def channels_last(x: Any, port: Port) -> Any:
    return np.moveaxis(x, 1, len(port["shape"]) - 1) if port["channels_last"] else x


def channels_first(x: Any, port: Port) -> Any:
    fits = port["channels_last"] and np.ndim(x) >= len(port["shape"])
    return np.moveaxis(x, len(port["shape"]) - 1, 1) if fits else x


def subtrees(tree: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield tree
    for item in tree.get("items", ()):
        yield from subtrees(item)


@dataclass
class Image:
    """What `--image` moved into the model. Pixels here have the source's layout."""

    mean: Array
    deviation: Array

    @staticmethod
    def parse(text: str, rank: int) -> "Image":
        numbers = [re.findall(r"""[^\s,"'\[\]()]+""", part) for part in text.split("/")]
        return Image(*(np.array(part, float).reshape(-1, *[1] * (rank - 2)) for part in numbers))

    def pixels(self, x: Array) -> Array:
        return np.asarray(np.clip(np.rint(x * self.deviation + self.mean), 0, 255), np.uint8)

    def normalized(self, pixels: Array, dtype: str) -> Array:
        return np.asarray((pixels - self.mean) / self.deviation, dtype)


class Wiring:
    """Carries values between the source's ports and the result's. State that became ports is the caller's to add."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.source = make_plan(path, source_settings(settings), with_samples=True)
        self.result = make_plan(path, settings)
        if setting(settings, "state").lower() != "io":
            for plan in (self.result, self.source):
                plan.facts["outputs"] = [port for port in plan.facts["outputs"] if not port["written"]]
        self.has_state = bool(self.source.state_order)
        self.state_ports = len(self.source.state_order) - len(self.result.state_order)
        self.inputs = self.result.inputs[: len(self.result.inputs) - self.state_ports]
        self.outputs = self.result.outputs[: len(self.result.outputs) - self.state_ports]
        self.fixed = {i: next(iter(read_arrays(file).values())) for i, file in self.by_input(settings, "fix-input")}
        self.images = {
            i: Image.parse(text, len(self.source.inputs[i]["shape"])) for i, text in self.by_input(settings, "image")
        }

    def by_input(self, settings: Settings, option: str) -> Iterator[tuple[int, str]]:
        """The library has accepted the option, so a value without a known name is for an only input."""
        index = {port["tensor"]: i for i, port in enumerate(self.source.inputs)}
        for typed in texts_of(settings, option):
            i, value = self.source.named_input(typed)
            renamed, rest = self.result.named_input(typed)
            if i is None and renamed is not None:
                i, value = index[self.result.inputs[renamed]["tensor"]], rest
            if i is None and len(index) > 1:
                raise UsageError(f"--{option}: to verify, name the input as the source does, not '{typed}'")
            yield i or 0, value

    def is_list(self, port: Port) -> bool:
        return bool(port["sequence"] and "input_tree" in self.source.facts)

    def inputs_for(self, feed: Sequence[Any], planar_pixels: bool = False) -> list[Any]:
        values = {port["tensor"]: x for port, x in zip(self.source.inputs, feed)}
        for i, image in self.images.items():
            values[self.source.inputs[i]["tensor"]] = image.pixels(feed[i]).astype("f4" if planar_pixels else "u1")
        names = {port["tensor"] for port in self.inputs if self.is_list(port)}
        for tree in subtrees(self.source.facts["input_tree"]) if names else ():
            if tree["kind"] == "list" and tree["name"] in names:
                values[tree["name"]] = [values[item["name"]] for item in tree["items"]]
        planar = {self.source.inputs[i]["tensor"] for i in self.images if planar_pixels}
        return [
            values[port["tensor"]] if port["tensor"] in planar else channels_last(values[port["tensor"]], port)
            for port in self.inputs
        ]

    def outputs_for(self, results: Sequence[Any]) -> list[Any]:
        """The source's results, as the converted model should give them."""
        rest = iter(results)
        return [
            [next(rest) for _ in range(port["items"])] if self.is_list(port) else channels_last(next(rest), port)
            for port in self.outputs
        ]

    def as_source(self, results: Sequence[Any]) -> list[Any]:
        """The inverse of `outputs_for`."""
        pairs = zip(self.outputs, results)
        return [leaf for port, x in pairs for leaf in (x if self.is_list(port) else [channels_first(x, port)])]
