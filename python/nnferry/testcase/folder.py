"""Writes a model with inputs and the outputs that it must give, in the layout of ONNX's backend tests."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import onnx_graphs
from ..arrays import read_arrays
from ..errors import InputError, UsageError
from ..hugging_face import is_folder
from ..library import encode, version
from ..packages import require
from ..runtimes import as_pairs
from ..settings import Settings, context_with, texts_of
from ..verification.preparation import context_for
from ..verification.reference import Reference
from ..verification.request import Request
from ..verification.wiring import Wiring, in_port_order, in_source_order
from .stripping import Stripper


@dataclass
class Layout:
    """What goes into the folder. The names are `export_testcase`'s."""

    model_overwrite: bool = True
    metadata: bool = True
    user_meta: Mapping[str, Any] | None = None
    strip_large_tensor_data: bool = False
    large_tensor_threshold: int = 100

    def __post_init__(self) -> None:
        if self.large_tensor_threshold < 0:
            raise UsageError(f"the threshold of a large tensor cannot be {self.large_tensor_threshold}")
        if self.user_meta is not None and not (self.metadata and isinstance(self.user_meta, Mapping)):
            raise UsageError("user_meta has to be a mapping, and needs meta.json to be written")
        try:
            json.dumps(dict(self.user_meta or {}))
        except (TypeError, ValueError) as error:
            raise UsageError(f"user_meta cannot be written as JSON: {error}") from None


DataSet = tuple[list[Any], list[Any]]  # the model's inputs and outputs


def find_data_sets(wiring: Wiring, request: Request, state_file: Path) -> tuple[str, list[DataSet]]:
    """The reference's name, and the sets. With state, each set starts where the one before it ended."""
    state = list(read_arrays(state_file).values()) if wiring.state_ports else []
    state_inputs = wiring.result.inputs[len(wiring.inputs) :]
    state_outputs = wiring.result.outputs[len(wiring.outputs) :]
    reference = Reference(wiring.source, request.reference, list(map(in_source_order, state, state_inputs)))
    sets = []
    for feed, results in reference.call(reference.find_runs, request.feeder(wiring), request.samples or 1):
        inputs = [x for port, x in zip(wiring.inputs, wiring.inputs_for(feed.arrays)) if not port["has_default"]]
        next_state = list(map(in_port_order, results[len(wiring.source.outputs) :], state_outputs))
        sets.append((inputs + state, wiring.outputs_for(results) + next_state))
        for k, x in zip(wiring.source.state_order, next_state):
            state[k] = x
    return reference.framework.name, sets


def port_message(value: Any, name: str, stripper: Stripper | None) -> Any:
    """A TensorProto, or a SequenceProto for a list."""
    onnx = require("onnx")
    if isinstance(value, list):
        tensors = [tensor_message(item, name, stripper) for item in value]
        return onnx.helper.make_sequence(name, onnx.SequenceProto.TENSOR, tensors)
    return tensor_message(value, name, stripper)


def tensor_message(value: Any, name: str, stripper: Stripper | None) -> Any:
    if not isinstance(value, (np.ndarray, np.generic)):
        raise UsageError(f"port '{name}' is neither a tensor nor a sequence of tensors, so it cannot be stored")
    tensor = require("onnx").numpy_helper.from_array(as_pairs(np.asarray(value)), name)
    if stripper:
        stripper.strip_tensor(tensor)
    return tensor


def write_data_set(folder: Path, values: DataSet, names: Sequence[list[str]], stripper: Stripper | None) -> None:
    folder.mkdir()
    for side, side_values, side_names in zip(("input", "output"), values, names):
        if len(side_values) != len(side_names):
            raise UsageError(
                f"the model that is kept has {len(side_names)} {side}s, but this one has {len(side_values)}"
            )
        for i, (x, name) in enumerate(zip(side_values, side_names)):
            (folder / f"{side}_{i}.pb").write_bytes(port_message(x, name, stripper).SerializeToString())


def meta_of(wiring: Wiring, reference: str, names: Sequence[list[str]], layout: Layout) -> dict[str, Any]:
    """It holds no time and no path, so that the same test case gives the same bytes."""
    meta = {
        "exporter": "nnferry",
        "version": version(),
        "reference": reference,
        "inputs": names[0],
        "outputs": names[1],
    }
    meta |= {key: wiring.source.facts[key] for key in ("input_tree", "output_tree") if key in wiring.source.facts}
    user = {} if layout.user_meta is None else {"user_meta": dict(layout.user_meta)}
    return {**meta, "strip_large_tensor_data": layout.strip_large_tensor_data, **user}


def set_names(folder: Path, only_free: bool) -> Iterator[str]:
    names = (f"test_data_set_{number}" for number in itertools.count())
    return (name for name in names if not (only_free and (folder / name).exists()))


def publish(stage: Path, folder: Path) -> None:
    """A data set that is there already loses its `.pb` files, and keeps any other."""
    folder.mkdir(parents=True, exist_ok=True)
    for made in sorted(stage.iterdir()):
        if not made.is_dir():
            made.replace(folder / made.name)
            continue
        for old in (folder / made.name).glob("*.pb"):
            old.unlink()
        publish(made, folder / made.name)


def remove_files(folder: Path) -> None:
    for file in list(folder.iterdir()):
        file.unlink()


def stage_testcase(
    source: Path, stage: Path, folder: Path, settings: Settings, request: Request, layout: Layout
) -> list[DataSet]:
    model, keeps_model = stage / "model.onnx", not layout.model_overwrite and (folder / "model.onnx").exists()
    context_with(settings).check_options(model)
    with context_for(source, "", settings) as context:
        context.call("convert", encode(source), encode(model))
    wiring = Wiring(source, settings)
    reference, sets = find_data_sets(wiring, request, stage / "model.state.npz")
    message = onnx_graphs.read_model(folder / model.name if keeps_model else model)
    names = onnx_graphs.port_names(message.graph)
    stripper = Stripper(layout.large_tensor_threshold, stage) if layout.strip_large_tensor_data else None
    if keeps_model:
        remove_files(stage)
    elif stripper:
        stripper.strip_graph(message.graph)
        remove_files(stage)
        model.write_bytes(message.SerializeToString())
    for values, name in zip(sets, set_names(folder, only_free=not layout.model_overwrite)):
        write_data_set(stage / name, values, names, stripper)
    if layout.metadata:
        meta = json.dumps(meta_of(wiring, reference, names, layout), indent=2)
        (stage / "meta.json").write_text(meta + "\n", newline="\n")
    return sets


def write_testcase(source: Path, folder: Path, settings: Settings, request: Request, layout: Layout) -> list[DataSet]:
    """Nothing in the folder changes before all is made."""
    if texts_of(settings, "quantized-ports"):
        raise UsageError("a test case stores the source's own values, so it cannot have --quantized-ports")
    if is_folder(source):
        raise UsageError("a test case is made of a model's file; convert the folder to ONNX first, and name that file")
    require("onnx")  # before the long steps
    stage = None
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        stage = Path(tempfile.mkdtemp(prefix=".nnferry-", dir=nearest))
        sets = stage_testcase(source, stage, folder, settings, request, layout)
        publish(stage, folder)
        return sets
    except OSError as error:
        raise InputError(f"cannot write '{folder}': {error.strerror}") from error
    finally:
        if stage:
            shutil.rmtree(stage, ignore_errors=True)
