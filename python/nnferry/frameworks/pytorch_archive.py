"""Has PyTorch load an archive without executing anything in it, which by itself it would."""

import ast
import contextlib
import importlib
import logging
import operator
import pickle
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from ..errors import InputError
from ..plan import Plan
from ..settings import setting

# Importing these registers the ops of a namespace.
OP_MODULES = {
    "torchvision": "torchvision",
    "torchao": "torchao.quantization",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed",
}
SERDE, PACKAGE = "torch._export.serde.serialize", "torch.export.pt2_archive._package"
LOWER_CASE_FUNCTIONS = {"floor", "ceiling", "sqrt", "log", "exp"}  # of SymPy, whose other names start with a capital


def refuse(what: str) -> InputError:
    return InputError(f"the archive holds {what}, which PyTorch would execute; `--reference eval` does without PyTorch")


def refuse_pickle(*_: Any) -> None:
    raise refuse("a pickled object")


def check_size(text: str) -> None:
    """SymPy evaluates the text as Python, and any string in it too, unless that names a symbol or a number."""
    named: set[ast.AST] = set()
    for node in ast.walk(ast.parse(text.strip(), mode="eval")):
        function = getattr(node.func, "id", "") if isinstance(node, ast.Call) else "Plain"
        if isinstance(node, ast.Call) and function in ("Symbol", "Float"):
            named.update(node.args[:1])
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)) and node not in named
        if (
            is_text
            or isinstance(node, ast.Attribute)
            or not (function[:1].isupper() or function in LOWER_CASE_FUNCTIONS)
        ):
            raise refuse("code in place of a size")


@contextlib.contextmanager
def without_pickles() -> Iterator[None]:
    """Tensors are read by PyTorch's restricted reader, which calls nothing. Compiled models are left unloaded."""
    load = torch.load

    def only_tensors(file: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return load(file, *arguments, **keywords | {"weights_only": True})
        except pickle.UnpicklingError:
            raise refuse("a pickled object") from None

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(torch, "load", only_tensors))
        stack.enter_context(mock.patch.object(torch._C, "_pickle_load_obj", refuse_pickle, create=True))
        with contextlib.suppress(ImportError):
            package = importlib.import_module(PACKAGE)
            stack.enter_context(mock.patch.object(package, "pickle", SimpleNamespace(loads=refuse_pickle), create=True))
            stack.enter_context(mock.patch.object(package, "_load_aoti", lambda *_, **__: None, create=True))
        yield


@contextlib.contextmanager
def only_the_graph(serde: Any) -> Iterator[None]:
    """The nesting and the samples are left unread: they may be of classes that only the exporting script had."""
    deserialize = serde.ExportedProgramDeserializer.deserialize
    find_operator, sympify = serde.GraphModuleDeserializer.deserialize_operator, serde.sympy.sympify

    def without_samples(self: Any, program: Any, state: Any, constants: Any, _: Any = None, **more: Any) -> Any:
        return deserialize(self, program, state, constants, None, **more)

    def only_operators(self: Any, name: str) -> Any:
        found = find_operator(self, name)
        if isinstance(found, (str, torch._ops.OperatorBase)) or found in (operator.getitem, *serde._SYM_OPS):
            return found
        raise refuse(f"a call of {name}")

    def only_sizes(text: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(text, str):
            check_size(text)
        return sympify(text, *arguments, **keywords)

    with (
        mock.patch.object(serde, "treespec_loads", lambda _: None),
        mock.patch.object(serde.ExportedProgramDeserializer, "deserialize", without_samples),
        mock.patch.object(serde.GraphModuleDeserializer, "deserialize_operator", only_operators),
        mock.patch.object(serde.sympy, "sympify", only_sizes),
    ):
        yield


def raise_any_refusal(error: BaseException | None) -> None:
    """PyTorch wraps what goes wrong in errors of its own."""
    while error and not isinstance(error, InputError):
        error = error.__cause__ or error.__context__
    if error:
        raise error


def load_program(plan: Plan) -> Any:
    for namespace in {node["op"].partition(".")[0] for node in plan.facts["nodes"]} & OP_MODULES.keys():
        importlib.import_module(OP_MODULES[namespace])
    with contextlib.ExitStack() as stack:
        stack.enter_context(only_the_graph(importlib.import_module(SERDE)))
        stack.enter_context(without_pickles())
        for logger in ("torch.export", SERDE):
            stack.enter_context(mock.patch.object(logging.getLogger(logger), "disabled", True))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        try:
            programs = importlib.import_module(PACKAGE).load_pt2(str(plan.path)).exported_programs
        except (ImportError, RuntimeError) as error:  # an older PyTorch, or an older archive
            raise_any_refusal(error)
            programs = {}
        name = setting(plan.settings, "program") or ("model" if "model" in programs else next(iter(programs), ""))
        return programs[name] if programs else torch.export.load(str(plan.path))
