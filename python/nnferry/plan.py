"""What the native library knows of a model."""

import json
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .arrays import read_arrays
from .library import encode
from .runtimes import Array
from .settings import Settings, context_with

Port = dict[str, Any]  # see `src/report/plan.c`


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


def precision_as_read(path: Path) -> str:
    return str(make_plan(path, []).facts["precision"])
