"""Finds a folder, and where each tensor lies in its safetensors files. Whatever is wrong with them is said here."""

import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, UnsupportedError
from ..isolation import describe
from ..packages import require

HUB = "hf://"
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
FETCHED = ["*.json", "*.jinja", "*.txt", "*.model", WEIGHTS, "model-*.safetensors"]
LENGTH_BYTES, LARGEST_HEADER = 8, 100 << 20

# By safetensors' name: nnferry's, PyTorch's, and the bytes of an element.
DTYPES = {
    "BOOL": ("bool", "bool", 1),
    "U8": ("u8", "uint8", 1),
    "I8": ("i8", "int8", 1),
    "I16": ("i16", "int16", 2),
    "I32": ("i32", "int32", 4),
    "I64": ("i64", "int64", 8),
    "F16": ("f16", "float16", 2),
    "BF16": ("bf16", "bfloat16", 2),
    "F32": ("f32", "float32", 4),
    "F64": ("f64", "float64", 8),
}


@dataclass(frozen=True)
class Extent:
    """A row-major tensor in a file."""

    path: Path
    start: int
    dtype: str  # a key of DTYPES
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Folder:
    name: str  # as it was typed
    path: Path
    tensors: dict[str, Extent]

    def json(self, name: str) -> dict[str, Any]:
        """Empty where there is no such file."""
        return read_json(self.path / name) if (self.path / name).exists() else {}


def check_content(path: Path, head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"'{path}' is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`")
    if head.lstrip()[:5].lower() in (b"<!doc", b"<html"):
        raise InputError(f"'{path}' is an HTML page; the download probably saved the page that links to the file")


def read_json(path: Path) -> dict[str, Any]:
    data = path.read_bytes()
    check_content(path, data)
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"'{path}' is not JSON ({error}); download it again") from None
    if not isinstance(value, dict):
        raise InputError(f"'{path}' holds no JSON object; download it again")
    return value


def extent_of(path: Path, name: str, entry: Any, start: int) -> Extent:
    if entry["dtype"] not in DTYPES:
        raise UnsupportedError(f"'{name}' in '{path}' is of the type {entry['dtype']}; convert the float checkpoint")
    sizes, (first, end) = tuple(map(int, entry["shape"])), map(int, entry["data_offsets"])
    if min(first, *sizes, 0) < 0 or end - first != math.prod(sizes) * DTYPES[entry["dtype"]][2]:
        raise ValueError(f"the sizes of '{name}' do not fit its bytes")
    if start + end > path.stat().st_size:
        raise InputError(f"'{path}' is cut short, in the tensor '{name}'; download it again")
    return Extent(path, start + first, entry["dtype"], sizes)


def read_header(path: Path) -> dict[str, Extent]:
    with path.open("rb") as file:
        check_content(path, head := file.read(64))
        size = int.from_bytes(head[:LENGTH_BYTES], "little")
        file.seek(LENGTH_BYTES)
        text = file.read(min(size, LARGEST_HEADER))
    try:
        entries = {name: entry for name, entry in json.loads(text).items() if name != "__metadata__"}
        return {name: extent_of(path, name, entry, LENGTH_BYTES + size) for name, entry in entries.items()}
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"'{path}' is no whole safetensors file ({describe(error)}); download it again") from None


def shards_of(name: str, path: Path) -> list[Path]:
    index = read_json(path / INDEX).get("weight_map")
    names = sorted(set(map(str, index.values()))) if isinstance(index, dict) else []
    if not names or any(Path(shard).name != shard or "\0" in shard for shard in names):
        raise InputError(f"'{path / INDEX}' has to list files of its own folder, under 'weight_map'")
    if missing := [shard for shard in names if not (path / shard).is_file()]:
        raise InputError(f"'{name}' lacks {', '.join(missing)}, which {INDEX} lists; download the rest of the model")
    return [path / shard for shard in names]


def weight_files(name: str, path: Path) -> list[Path]:
    if (path / WEIGHTS).is_file():
        return [path / WEIGHTS]
    if (path / INDEX).is_file():
        return shards_of(name, path)
    if any(path.glob("model-*.safetensors")):
        raise InputError(f"'{name}' has shards, but lacks {INDEX}; download that too")
    if pickles := sorted(p.name for pattern in ("pytorch_model*.bin*", "*.pt", "*.pth") for p in path.glob(pattern)):
        raise InputError(
            f"'{name}' has its weights as a pickle ({pickles[0]}), which can run code and is not read. If you trust "
            "it, load it with Transformers, and write safetensors with model.save_pretrained(FOLDER)"
        )
    raise InputError(f"'{name}' has no weights: it lacks {WEIGHTS}. Transformers' save_pretrained writes that file")


def fetch(name: str) -> Path:
    found = re.fullmatch(r"hf:/+([\w.-]+(?:/[\w.-]+)?)(?:@([^\0]+?))?/?", name)
    if not found:
        raise InputError(f"'{name}' names no model; write hf://OWNER/NAME, or hf://OWNER/NAME@REVISION")
    hub = require("huggingface_hub")
    require("huggingface_hub.utils").disable_progress_bars()
    try:
        return Path(hub.snapshot_download(found[1], revision=found[2], allow_patterns=FETCHED, ignore_patterns="*/*"))
    except Exception as error:  # Its errors have no base in common.
        raise InputError(f"cannot fetch '{HUB}{found[1]}': {describe(error)}") from None


def open_folder(name: str) -> Folder:
    path = Path(os.path.abspath(name)) if os.path.isdir(name) else fetch(name.replace(os.sep, "/"))
    if not (path / "config.json").is_file():
        what = "a LoRA adapter; merge it into its base model first" if (path / "adapter_config.json").exists() else ""
        raise InputError(f"'{name}' is {what or 'a folder without config.json; name a Transformers folder, or a file'}")
    if method := read_json(path / "config.json").get("quantization_config"):
        how = method.get("quant_method", "another tool") if isinstance(method, dict) else "another tool"
        raise UnsupportedError(f"'{name}' was quantized by {how}; convert its float checkpoint with --weights int4")
    tensors = {key: extent for file in weight_files(name, path) for key, extent in read_header(file).items()}
    return Folder(name, path, tensors)
