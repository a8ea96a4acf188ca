"""The JSON, ZIP and pickle codecs, against Python's own modules; and the table of signatures, against PyTorch."""

import collections
import io
import json
import os
import pickle
import random
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aten_schemas
from show_pt2 import show


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    path = tmp_path_factory.mktemp("codecs") / "input"

    def run(what, data, *more, **how):
        path.write_bytes(data)
        return show(what, path, *more, **how)

    return run


ATOMS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text()
VALUES = st.recursive(ATOMS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=20)
EXAMPLES = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@EXAMPLES
@given(VALUES, st.booleans(), st.sampled_from([None, 1]))
def test_json(parse, value, escaped, indent):
    text = json.dumps(value, ensure_ascii=escaped, indent=indent)
    assert json.dumps(parse("json", text.encode())) == json.dumps(value)


def test_json_edges(parse):
    text = rb'["\\", "\\\"", "\ud83d\ude00", "\ud83d.", "\/", 18446744073709551616, -9223372036854775808, 1E+2]'
    assert parse("json", text) == ["\\", '\\"', "\U0001f600", "\ufffd.", "/", 2.0**64, -(2**63), 100.0]


@pytest.mark.parametrize(
    "text", ["", "[1,]", "[1 2]", '{"a" 1}', "{1: 2}", '"open\\"', "tru", "1.2.3", "-", "{} {}", "[\0]", "[" * 5000]
)
def test_bad_json(parse, text):
    assert "invalid JSON at byte" in parse("json", text.encode(), status=1)


@EXAMPLES
@given(VALUES)
def test_written_json(parse, value):
    """JSON has no numbers that are not finite, so they are written as null."""
    text = json.dumps(value)
    assert json.dumps(parse("rewrite", text.encode())) == json.dumps(json.loads(text, parse_constant=lambda _: None))


def test_written_json_edges(parse):
    text = b'{"a\\u0000\\"": [[], {}, [{}], NaN, -Infinity, 1e300, 5e-324, -0.0, 2.0], "\xff": "\xc3", "": {"b": 1}}'
    want = {'a\0"': [[], {}, [{}], None, None, 1e300, 5e-324, -0.0, 2.0], "\ufffd": "\ufffd", "": {"b": 1}}
    assert json.dumps(parse("rewrite", text)) == json.dumps(want)


def spelled(value):
    if isinstance(value, dict):
        return ["D", *(spelled(part) for pair in value.items() for part in pair)]
    if isinstance(value, (list, tuple)):
        return ["L" if isinstance(value, list) else "T", *map(spelled, value)]
    return value


@EXAMPLES
@given(st.tuples(VALUES, VALUES), st.integers(2, 5))
def test_pickle(parse, pair, protocol):
    value = (*pair, pair, [pair[0]] * 2)  # Shared values go through the memo.
    assert json.dumps(parse("pickle", pickle.dumps(value, protocol))) == json.dumps(spelled(value))


@pytest.mark.parametrize("protocol", [2, 4])
def test_pickle_records_calls_and_makes_none(parse, protocol, tmp_path):
    folder = str(tmp_path / "made")

    class Maker:
        def __reduce__(self):
            return os.mkdir, (folder,)

    data = pickle.dumps([Maker(), collections.OrderedDict(a=-(2**70))], protocol)
    ordered = ["O", "collections.OrderedDict", ["T"], "a", -(2.0**70)]
    assert parse("pickle", data) == ["L", ["O", "posix.mkdir", ["T", folder]], ordered]
    assert not os.path.exists(folder)


def test_bad_pickles(parse):
    whole = pickle.dumps({"key": [1.5, 300, (None, os.mkdir)]}, 2)
    for data in [*(whole[:size] for size in range(len(whole))), b".", b"h\1.", b"Ne.", b"N(00t.", b"a.", b"\xff"]:
        assert "invalid pickle" in parse("pickle", data, status=1)


MEMBERS = {"a/empty": b"", "a/größe": b"text " * 999, "big": random.Random(0).randbytes(700_000)}
LISTED = {name: [len(data), zlib.crc32(data)] for name, data in MEMBERS.items()}


class Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


def zipped(members=MEMBERS, method=zipfile.ZIP_STORED, stream=io.BytesIO):
    with zipfile.ZipFile(buffer := stream(), "w", method) as archive:
        archive.comment = b"a comment"
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("stream", [io.BytesIO, Unseekable], ids=["plain", "descriptors"])
@pytest.mark.parametrize("limit", [10, zipfile.ZIP64_LIMIT], ids=["zip64", "zip32"])
def test_zip(parse, method, stream, limit, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    assert parse("zip", zipped(method=method, stream=stream)) == LISTED


@pytest.mark.parametrize("name", ["a/größe", "big"], ids=["at once", "in the background"])
def test_zip_checksums(parse, name):
    data = bytearray(zipped({name: MEMBERS[name]}))
    data[2000] ^= 1
    assert f"CRC mismatch in '{name}'" in parse("zip", data, status=1)


def test_a_build_without_libdeflate_inflates_too(parse):
    assert parse("zip", zipped(method=zipfile.ZIP_DEFLATED), tool="show_pt2_zlib") == LISTED
    data = bytearray(zipped({"text": MEMBERS["a/größe"]}, zipfile.ZIP_DEFLATED))
    data[34] |= 6
    assert "cannot be inflated" in parse("zip", data, status=1, tool="show_pt2_zlib")


def test_bad_zips(parse):
    assert "method 12" in parse("zip", zipped(method=zipfile.ZIP_BZIP2), status=1)
    data = bytearray(zipped({"text": MEMBERS["a/größe"]}, zipfile.ZIP_DEFLATED))
    data[34] |= 6  # No kind of block has that number.
    assert "cannot be inflated" in parse("zip", data, status=1)


@pytest.mark.parametrize("count", [3, 2**16])
def test_zip_writer(parse, count, tmp_path):
    members = MEMBERS if count == len(MEMBERS) else {str(i): b"" for i in range(count)}
    parse("rezip", zipped(members), tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert archive.namelist() == list(members)
        assert all(archive.read(name) == members[name] for name in archive.namelist()[-3:])
    assert list(show("zip", tmp_path / "out.zip")) == list(members)


def test_schemas_are_current_and_parse():
    import torch

    kept, current = set(aten_schemas.TABLE.read_text().splitlines()), set(aten_schemas.table().splitlines())
    # Modules that other tests import may have added to the other namespaces.
    assert kept <= current and not [row for row in current - kept if row.startswith('"aten.')], "run aten_schemas.py"
    schemas = {aten_schemas.name_of(s): s for s in torch._C._jit_get_all_schemas()}
    parsed = show("schemas", __file__)
    assert {"aten.batch_norm.default", "aten.embedding.default", "torchvision.nms.default"} <= set(parsed)
    for name, (results, *arguments) in parsed.items():
        want = [
            [a.name, not a.has_default_value(), a.kwarg_only, aten_schemas.is_written(a)]
            for a in schemas[name].arguments
        ]
        assert (results, arguments) == (len(schemas[name].returns), want), name
