"""The bundle's file, as docs/bundle-format.md describes it."""

import struct
import zlib

import numpy as np
import onnx
import pytest
import torch

import harness
import nnferry
import programs
from bundles import from_module, from_text
from onnx_text import noise

KEPT = harness.ROOT / "tests/data/version_1.nnf"
PREAMBLE, PAGE = struct.Struct("<8sHHII"), 4096
pytestmark = pytest.mark.usefixtures("openvino")


def split(data):
    size = PREAMBLE.unpack_from(data)[3]
    return data[PREAMBLE.size : size], data[size + -size % PAGE :]


def joined(fields, body, major=1, minor=0):
    start = PREAMBLE.pack(b"\x89NNF\r\n\x1a\n", major, minor, PREAMBLE.size + len(fields), 0)[:-4]
    header = start + struct.pack("<I", zlib.crc32(start + fields)) + fields
    return header + bytes(-len(header) % PAGE) + body


def decoded(message):
    """The values of a message's fields, by their number."""
    fields, at = {}, 0

    def varint():
        nonlocal at
        size = next(i for i, byte in enumerate(message[at:], 1) if byte < 128)
        at += size
        return sum((byte & 127) << 7 * i for i, byte in enumerate(message[at - size : at]))

    while at < len(message):
        tag, value = varint(), varint()
        if tag & 7:
            value, at = message[at : at + value], at + value
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def stored(call, side):
    arrays = np.load(KEPT.with_suffix(".npz"))
    return [arrays[name] for name in arrays if name.startswith(f"{side}{call}")]


def assert_is_the_kept_model(path, **options):
    with nnferry.Model(path, **options) as model:
        for call in (1, 2):
            harness.assert_close(model.run(stored(call, "in")), stored(call, "out"))
        return [step["runs_on"] for step in model.steps]


def test_a_bundle_of_version_1_runs():
    assert assert_is_the_kept_model(KEPT) == ["evaluator", "openvino"] * 2
    assert assert_is_the_kept_model(KEPT, fallback=True) == ["evaluator"] * 4


def test_the_header_has_the_ports():
    facts = nnferry.inspect(KEPT)
    (symbol,) = facts["symbols"]
    assert (facts["format"], facts["version"], facts["symbols"][symbol]) == ("nnf", [1, 0], {"min": 3, "max": 8})
    assert [(port["dtype"], port["shape"], port["role"]) for port in facts["inputs"]] == [
        ("int64", [1], "plain"),
        ("float32", [1, 3, f"2*{symbol}", 5], "plain"),
        ("float32", [12], "state"),
    ]
    assert facts["bundle"]["input_orders"] == [None, [0, 2, 3, 1], None]


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (noise(1, 3, 8, 5).astype(np.float64), "input 'x' is f64"),
        (noise(1, 8, 5, 3), r"input 'x' is f32\[1,8,5,3\]"),
        (noise(1, 3, 7, 5), "axis 2 of input 'x' has size 7"),
        (noise(1, 3, 18, 5), "input 'x' .* in the range 3..8"),
    ],
)
def test_a_tensor_that_does_not_fit_names_its_port(x, words):
    with pytest.raises(nnferry.UsageError, match=words):
        nnferry.run(KEPT, np.array([1]), x, fallback=True)


def test_guards_are_kept(tmp_path):
    source = programs.build("sizes.arithmetic")[0]
    path = harness.convert(source, tmp_path, "nnf")
    for key in ("inputs", "guards"):
        assert nnferry.inspect(path)[key] == nnferry.inspect(source)[key]
    model = programs.Function(lambda x, y: (x.reshape(-1) + y).exp())
    free = torch.export.Dim.DYNAMIC
    path = from_module(model, (torch.randn(3, 4), torch.randn(12)), tmp_path, (({0: free, 1: free}, {0: free}),))
    with pytest.raises(nnferry.UsageError, match="input 'x_1'|guard"):
        nnferry.run(path, noise(3, 4), noise(11))


def test_the_steps_are_standard_onnx(tmp_path):
    graph = "(float[2,3] x) => (float[2,3] y) { a = Exp(x) b = Tanh(a) y = Sin(b) }"
    data = from_text(graph, tmp_path, skip_op="Tanh")[1].read_bytes()
    fields, body = split(data)
    assert joined(fields, body) == data == from_text(graph, tmp_path, skip_op="Tanh")[1].read_bytes()
    for step, op in zip(decoded(fields)[7], ("Exp", "Tanh", "Sin"), strict=True):
        (offset,), (size,), (checksum,) = decoded(decoded(step)[2][0]).values()
        assert struct.pack("<I", zlib.crc32(message := body[offset : offset + size])) == checksum
        onnx.checker.check_model(model := onnx.load_from_string(message), full_check=True)
        assert [node.op_type for node in model.graph.node] == [op]


def test_a_longer_header_of_a_later_minor_version_runs(tmp_path):
    fields, body = split(KEPT.read_bytes())
    unknown = b"\xfa\x01\x88\x27" + bytes(5000)
    (path := tmp_path / "later.nnf").write_bytes(joined(fields + unknown, body, minor=7))
    assert "openvino" in assert_is_the_kept_model(path)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: joined(*split(data), major=2, minor=3), "version 2.3, and this release reads version 1"),
        (lambda data: flipped(data, 40), "checksum mismatch in its header"),
        (lambda data: flipped(data, PAGE + 3), "checksum mismatch in its weights"),
        (lambda data: flipped(data, len(data) - 9), "checksum mismatch in step 4"),
        (lambda data: data[:12], "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data[:-1], "cut short"),
    ],
)
def test_damage_is_named(damage, words, tmp_path):
    (path := tmp_path / "damaged.nnf").write_bytes(damage(KEPT.read_bytes()))
    assert words in harness.nnferry("run", path, "-o", tmp_path / "out", status=1).stderr


def test_a_wrong_header_with_a_right_checksum_gives_an_error_or_a_result(tmp_path):
    fields, body = split(KEPT.read_bytes())
    inputs, failures = stored(1, "in"), 0
    for at in range(0, len(fields), 5):
        (path := tmp_path / "wrong.nnf").write_bytes(joined(flipped(fields, at), body))
        try:
            nnferry.run(path, inputs, fallback=True, threads=1)
        except nnferry.Error:
            failures += 1
    assert 0 < failures < len(fields) // 5
