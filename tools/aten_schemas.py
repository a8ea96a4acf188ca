"""Writes src/aten/schema_table.inc from the installed torch, torchvision and quantized_decomposed operators."""

import importlib
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "src/aten/schema_table.inc"
NAMESPACES = ("aten", "prims", "quantized_decomposed", "torchvision")
# What serves only training, other devices or other kinds of tensor.
LEFT_OUT = re.compile(
    r"backward|sparse|cudnn|miopen|mkldnn|_mps|_nnpack|nested|jagged|fbgemm|_foreach|_fused_(ad|sgd)|_amp_|_test_|_thnn"
    r"|_cslt|_propagate_xla|_dual"
)
LEFT_OUT_TYPES = re.compile(r"Dimname|Stream|Storage|__torch__")
KINDS = {"SymInt": "int", "SymBool": "bool", "SymFloat": "float", "number": "Scalar"}
DTYPES = {3: "i32", 4: "i64", 6: "f32"}
MEMORY_FORMATS = {0: "contiguous_format", 1: "preserve_format"}


def is_written(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def is_out(argument: Any) -> bool:
    return is_written(argument) and bool(argument.kwarg_only)


def kind_of(argument: Any) -> str:
    kind = str(re.findall(r"(\w+)\]*$", str(argument.real_type))[0])
    return KINDS.get(kind, kind)


def type_text(argument: Any) -> str:
    """`Tensor`, then `[]` for a list, `?` if optional, `&` if aliased and `!` if written."""
    whole = str(argument.real_type)
    length = f"[{argument.N or ''}]" if "List[" in whole else ""
    alias = "!" if is_written(argument) else "&" if argument.alias_info else ""
    return kind_of(argument) + length + "?" * ("Optional[" in whole) + alias


def default_text(argument: Any) -> str:
    value, kind = argument.default_value, kind_of(argument)
    if value is None:
        return "none"
    if kind == "ScalarType":
        return DTYPES[value]
    if kind in ("MemoryFormat", "Layout"):
        value = {"MemoryFormat": MEMORY_FORMATS, "Layout": {0: "strided"}}[kind][value]
    if isinstance(value, list):
        value = [int(item) if isinstance(item, bool) else item for item in value]
    return json.dumps(value, separators=(",", ":"))


def signature(arguments: list[Any]) -> str:
    parts = [f"{type_text(a)} {a.name}" + (f"={default_text(a)}" if a.has_default_value() else "") for a in arguments]
    positional = sum(not a.kwarg_only for a in arguments)
    return ", ".join(parts if positional == len(parts) else [*parts[:positional], "*", *parts[positional:]])


def name_of(schema: Any) -> str:
    return f"{schema.name.replace('::', '.')}.{schema.overload_name or 'default'}"


def pure_twin(schema: Any, by_name: dict[str, list[Any]]) -> Any:
    """The op that writes nothing and takes the same arguments."""
    factory = ("dtype", "layout", "device", "pin_memory")

    def shape(s: Any, ignored: tuple[str, ...]) -> list[tuple[str, str]]:
        kept = [a for a in s.arguments if not is_out(a) and a.name not in ignored]
        return sorted(("self" if a.name == "input" else a.name, type_text(a).rstrip("&!")) for a in kept)

    stem = re.sub(r"::__i(\w+__)$", r"::__\1", schema.name) if schema.name.endswith("__") else schema.name.rstrip("_")
    pure = [s for s in by_name[f"{stem}_functional"] + by_name[stem] if not any(map(is_written, s.arguments))]
    return next((s for ignored in ((), factory) for s in pure if shape(s, ignored) == shape(schema, ignored)), None)


def row(schema: Any, twin: Any) -> str:
    """`NAME (ARGUMENTS) -> (RESULTS)`, then `= TWIN` if there is one. The signature of an op that writes is left out
    where its twin's gives it: `NAME = TWIN(WRITTEN)`."""
    results = ", ".join(map(type_text, schema.returns))
    whole = f"({signature(schema.arguments)}) -> ({results})"
    if twin is None:
        return f"{name_of(schema)} {whole}"
    twin_name = name_of(twin).partition(".")[2]
    written = [a.name for a in schema.arguments if is_written(a)]
    plain = signature([a for a in schema.arguments if not is_out(a)]).replace("!", "")
    if plain == signature(twin.arguments).replace("&", "") and results == ", ".join(["Tensor!"] * len(written)):
        return f"{name_of(schema)} = {twin_name}({', '.join(written)})"
    return f"{name_of(schema)} {whole} = {twin_name}"


def table() -> str:
    torch = importlib.import_module("torch")
    for module in ("torchvision", "torch.ao.quantization.fx._decomposed"):
        importlib.import_module(module)
    schemas = [
        s
        for s in sorted(torch._C._jit_get_all_schemas(), key=name_of)
        if s.name.partition("::")[0] in NAMESPACES
        and not (LEFT_OUT.search(s.name) or LEFT_OUT_TYPES.search(str(s)))
        and torch._C._dispatch_has_kernel(f"{s.name}.{s.overload_name}".rstrip("."))
    ]
    by_name = defaultdict(list)
    for s in schemas:
        by_name[s.name].append(s)
    rows = [row(s, pure_twin(s, by_name) if any(map(is_written, s.arguments)) else None) for s in schemas]
    return "/* Written by tools/aten_schemas.py. */\n" + "".join(f"{json.dumps(r)},\n" for r in sorted(set(rows)))


if __name__ == "__main__":
    TABLE.write_text(table())
