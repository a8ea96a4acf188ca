"""Writes a model with inputs and the outputs that it must give, in the layout of ONNX's backend tests."""

import inspect
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import onnx_wire as wire
from .errors import InputError, UsageError
from .library import StrPath, encode, version
from .runtimes import as_pairs
from .sources import arrays_as_files, source_file
from .stripping import Stripper
from .verification.check import Request
from .verification.feeds import Feeder
from .verification.plan import (
    Settings,
    Wiring,
    channels_first,
    channels_last,
    context_with,
    read_arrays,
    settings_of,
    texts_of,
)
from .verification.reference import Reference

NO_TRAINING = "nnferry converts models for inference"
NO_SCRIPT = "nnferry starts from torch.export, not from TorchScript"

# Keywords of pytorch-pfn-extras, and those that it passes on to torch.onnx.export, which have no meaning here.
FOREIGN_KEYWORDS = {
    **dict.fromkeys(("output_grad", "training"), NO_TRAINING),
    **dict.fromkeys(("export_torch_script", "export_torch_trace", "use_pfto", "operator_export_type"), NO_SCRIPT),
    **dict.fromkeys(
        ("keep_initializers_as_inputs", "export_params"), "weights are always stored, and are never inputs"
    ),
    "export_chrome_tracing": "report='X.json' has the time of each pass",
    "dynamic_axes": "give dynamic_shapes, as for torch.export.export",
    "do_constant_folding": "level=0 leaves constants unfolded",
    "strip_doc_string": "no doc strings are written",
    "verbose": "dump_ir=True shows the graph",
}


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
    reference = Reference(wiring.source, request.reference, list(map(channels_first, state, state_inputs)))
    sets = []
    for feed, results in reference.call(
        reference.find_runs, Feeder(wiring, request.given(wiring)), request.samples or 1
    ):
        inputs = [x for port, x in zip(wiring.inputs, wiring.inputs_for(feed.arrays)) if not port["has_default"]]
        next_state = list(map(channels_last, results[len(wiring.source.outputs) :], state_outputs))
        sets.append((inputs + state, wiring.outputs_for(results) + next_state))
        for k, x in zip(wiring.source.state_order, next_state):
            state[k] = x
    return reference.name, sets


def write_data_set(folder: Path, values: DataSet, names: Sequence[list[str]], stripper: Stripper | None) -> None:
    def tensor(x: Any, name: str) -> bytes:
        if not isinstance(x, (np.ndarray, np.generic)):
            raise UsageError(f"port '{name}' is neither a tensor nor a sequence of tensors, so it cannot be stored")
        message = wire.tensor_message(as_pairs(np.asarray(x)), name)
        return stripper.tensor(message) if stripper else message

    folder.mkdir()
    for side, side_values, side_names in zip(("input", "output"), values, names):
        if len(side_values) != len(side_names):
            raise UsageError(
                f"the model that is kept has {len(side_names)} {side}s, but this one has {len(side_values)}"
            )
        for i, (x, name) in enumerate(zip(side_values, side_names)):
            data = (
                wire.sequence_message([tensor(item, name) for item in x], name)
                if isinstance(x, list)
                else tensor(x, name)
            )
            (folder / f"{side}_{i}.pb").write_bytes(data)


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


def stage_testcase(
    source: Path, stage: Path, folder: Path, settings: Settings, request: Request, layout: Layout
) -> list[DataSet]:
    model, keeps_model = stage / "model.onnx", not layout.model_overwrite and (folder / "model.onnx").exists()
    context_with(settings).call("convert", encode(source), encode(model))
    wiring = Wiring(source, settings)
    reference, sets = find_data_sets(wiring, request, stage / "model.state.npz")
    message = (folder / model.name if keeps_model else model).read_bytes()
    names = wire.run_ports(wire.graph_of(message))
    stripper = Stripper(layout.large_tensor_threshold, stage) if layout.strip_large_tensor_data else None
    stripped = stripper.message(message) if stripper and not keeps_model else None
    for made in list(stage.iterdir()) if keeps_model or stripped else ():
        made.unlink()
    if stripped:
        model.write_bytes(stripped)
    for values, name in zip(sets, set_names(folder, only_free=not layout.model_overwrite)):
        write_data_set(stage / name, values, names, stripper)
    if layout.metadata:
        (stage / "meta.json").write_text(json.dumps(meta_of(wiring, reference, names, layout), indent=2) + "\n")
    return sets


def write_testcase(source: Path, folder: Path, settings: Settings, request: Request, layout: Layout) -> list[DataSet]:
    """Nothing in the folder changes before all is made."""
    if texts_of(settings, "quantized-ports"):
        raise UsageError("a test case stores the source's own values, so it cannot have --quantized-ports")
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


def split_arguments(module: Any, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A last dict whose keys all name parameters that are still open holds keywords, as for torch.onnx.export."""
    args = () if args is None else tuple(args) if type(args) in (tuple, list) else (args,)
    if kwargs is None and args and type(args[-1]) is dict:
        parameters = list(inspect.signature(module.forward).parameters.values())[len(args) - 1 :]
        takes_any = bool(parameters) and parameters[0].kind == inspect.Parameter.VAR_KEYWORD
        if takes_any or args[-1].keys() <= {parameter.name for parameter in parameters}:
            return args[:-1], args[-1]
    return args, dict(kwargs or {})


def check_input_names(source: Path, options: Mapping[str, Any]) -> None:
    names = options.get("input_names")
    if isinstance(names, (list, tuple)):
        ports = Wiring(
            source, settings_of({key: options.get(key) for key in ("lists", "program", "cut_inputs")})
        ).inputs
        if len(names) < len(ports):
            wanted = ", ".join(port["name"] for port in ports)
            raise UsageError(f"input_names has {len(names)} names, but needs one for each of {wanted}")


def export_testcase(
    model: Any,
    args: Any,
    out_dir: StrPath,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    model_overwrite: bool = True,
    metadata: bool = True,
    user_meta: Mapping[str, Any] | None = None,
    return_output: bool = False,
    strip_large_tensor_data: bool = False,
    large_tensor_threshold: int = 100,
    reference: str = "framework",
    samples: int = 1,
    **options: Any,
) -> Any:
    """Writes `model.onnx`, `test_data_set_N` and `meta.json`, under the keywords of pytorch-pfn-extras.

    `model` is a module, which is exported with `args`; or any other source of `convert`, for which `args` are its
    flattened inputs, or None for its samples. `options` are those of `convert`: `input_names` (one for each leaf),
    `output_names`, `opset_version`, `lists="sequence"`... With `return_output`, the result is what the module returns,
    or else the list of stored outputs.
    """
    for name in options.keys() & FOREIGN_KEYWORDS.keys():
        raise UsageError(f"export_testcase does not take {name}: {FOREIGN_KEYWORDS[name]}")
    layout = Layout(model_overwrite, metadata, user_meta, strip_large_tensor_data, large_tensor_threshold)
    is_module = hasattr(model, "forward")
    args, kwargs = split_arguments(model, args, kwargs) if is_module else (args, kwargs)
    request = Request(None if is_module else args, reference, samples)
    with (
        arrays_as_files(options) as plain,
        source_file(model, args if is_module else None, kwargs, dynamic_shapes) as path,
    ):
        check_input_names(path, plain)
        sets = write_testcase(path, Path(os.fsdecode(out_dir)), settings_of(plain), request, layout)
    if return_output:
        return model(*args, **kwargs or {}) if is_module else sets[0][1]
    return None
