"""Ways to damage a file. Each takes its bytes and a `random.Random`, and returns other bytes."""

import io
import json
import re
import zipfile

import onnx

NUMBERS = [0, 1, 2, 3, -1, -2, 7, 17, 300, 70000, 2**31 - 1, 2**31, -(2**31), 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e-30, 1e9, 1e30, float("inf"), float("nan")]


def cut(data, r):
    return data[: r.randrange(len(data))]


def flip(data, r):
    at = r.randrange(len(data))
    return data[:at] + bytes([data[at] ^ r.choice([1 << r.randrange(8), r.randrange(1, 256)])]) + data[at + 1 :]


def inflate(data, r):
    """Whatever length or count lies there becomes huge. Headers are at either end, so those are hit more often."""
    near = r.randrange(min(len(data), 1500))
    at, ones = r.choice([near, len(data) - 1 - near, r.randrange(len(data))]), b"\xff" * r.choice([1, 3, 7]) + b"\x7f"
    return (data[:at] + ones + data[at + len(ones) :])[: len(data)]


def in_number(data, r):
    """A text with another number."""
    number = r.choice(list(re.finditer(rb"\d+", data)))
    return data[: number.start()] + b"%d" % r.choice(NUMBERS) + data[number.end() :]


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def in_member(data, r):
    """The checksums are repaired, so the damage reaches the parser of that member, even in a nested archive."""
    members = members_of(data)
    name = r.choice([name for name in members if name.endswith((".json", ".pt", ".pkl", ".npy")) and members[name]])
    nested = members[name].startswith(b"PK")
    return zipped(members | {name: (in_member if nested else r.choice([cut, flip, flip, inflate]))(members[name], r)})


def json_slots(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        if key != "metadata":
            yield value, key
            yield from json_slots(value[key])


def in_json(data, r):
    """A `.pt2` whose JSON still parses, but holds another number, name or part."""
    members = members_of(data)
    names = [name for name in members if name.endswith(".json") and len(members[name]) > 20]
    name = r.choices(names, [len(members[name]) for name in names])[0]
    slots = list(json_slots(document := json.loads(members[name])))
    numbers = [(parent, key) for parent, key in slots if type(parent[key]) in (int, float)]
    parent, key = r.choice(r.choice([slots, numbers or slots]))
    old = parent[key]
    if type(old) in (int, float):
        parent[key] = r.choice(NUMBERS if type(old) is int else FLOATS)
    elif r.random() < 0.2:
        del parent[key]
    else:
        alike = [
            p[k]
            for p, k in slots
            if k == key or (isinstance(k, int) and isinstance(key, int) and type(p[k]) is type(old))
        ]
        parent[key] = json.loads(json.dumps(r.choice([*alike, None, type(old)()])))
    return zipped(members | {name: json.dumps(document)})


def proto_slots(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for item in value if field.is_repeated else [value]:
                yield from proto_slots(item)


def changed_value(old, field, slots, r):
    if isinstance(old, bytes) and field.name == "raw_data" and len(old) >= 8:
        at = r.randrange(len(old) // 8) * 8
        return old[:at] + r.choice(NUMBERS).to_bytes(8, "little", signed=True) + old[at + 8 :]
    if isinstance(old, str | bytes):
        names = [getattr(message, f.name) for message, f in slots if f is field]
        return r.choice([old[:0], *(r.choice(name) if field.is_repeated else name for name in names)])
    if field.cpp_type == field.CPPTYPE_ENUM:
        return r.choice(field.enum_type.values).number
    if field.cpp_type == field.CPPTYPE_INT64:
        return r.choice([*NUMBERS, old // 2, old % 99 + 1])
    return r.choice(FLOATS) if isinstance(old, float) else r.randrange(28)


def in_proto(data, r):
    """An ONNX model that still parses, but has another number or name, or an item more or less."""
    slots = list(proto_slots(model := onnx.load_from_string(data)))
    message, field = r.choice(slots)
    value = getattr(message, field.name)
    at = r.randrange(len(value)) if field.is_repeated else None
    if field.is_repeated and (field.message_type or r.random() < 0.3):
        value.append(value[at]) if r.random() < 0.5 else value.pop(at)
    elif field.is_repeated:
        value[at] = changed_value(value[at], field, slots, r)
    elif field.message_type:
        message.ClearField(field.name)
    else:
        setattr(message, field.name, changed_value(value, field, slots, r))
    return model.SerializeToString()
