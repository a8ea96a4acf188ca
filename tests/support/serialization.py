"""`nnferry/serialize.h` through ctypes, for its tests."""

import ctypes as c
import functools

import harness

PRESERVE, EMBED, REPACKAGE, FAIL_IF_PRESENT = range(4)
P = c.c_void_p


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


Location = structure(path=c.c_char_p, offset=c.c_uint64)
Initializer = structure(
    name=c.c_char_p, dtype=c.c_int, rank=c.c_int, sizes=c.POINTER(c.c_int64), data=P, size=c.c_uint64,
    original=c.POINTER(Location),
)  # fmt: skip
Locate = c.CFUNCTYPE(c.c_int, P, c.POINTER(Initializer), c.POINTER(Location))
Write = c.CFUNCTYPE(c.c_int, P, P, c.c_size_t)
Allocate, Release = c.CFUNCTYPE(P, P, c.c_size_t), c.CFUNCTYPE(None, P, P)
View = structure(graph=P, nodes=c.POINTER(P), node_count=c.c_size_t)
Options = structure(policy=c.c_int, threshold=c.c_uint64, locate=Locate, state=P)
Allocator = structure(allocate=Allocate, release=Release, state=P)


@functools.cache
def library():
    loaded = c.CDLL(str(harness.BUILD / "libnnferry.so"))
    for name in ("create", "main_graph", "next_node", "node_body"):
        getattr(loaded, f"nnferry_{name}").restype = P
    for name in ("error", "node_name", "node_op", "node_domain", "node_input", "node_output"):
        getattr(loaded, f"nnferry_{name}").restype = c.c_char_p
    return loaded


def call(name, *arguments):
    """An integer is a pointer or a size, and so is as wide as one."""
    return getattr(library(), f"nnferry_{name}")(*(P(x) if isinstance(x, int) else x for x in arguments))


def until_null(name, node):
    items = []
    while (item := call(name, node, len(items), None)) is not None:
        items.append(item)
    return items


def nodes_of(graph):
    nodes = [None]
    while node := call("next_node", graph, nodes[-1]):
        nodes.append(node)
    return nodes[1:]


def body_of(node, attribute):
    name = c.c_char_p()
    for i, body in enumerate(until_null("node_body", node)):
        call("node_body", node, i, c.byref(name))
        if name.value.decode() == attribute:
            return body
    raise KeyError(attribute)


class Failure(Exception):
    """Its arguments are the status and the message."""


class Model:
    def __init__(self, path, opener="read", **options):
        self.context, self.handle, self.blocks = call("create"), P(), {}
        for option, value in options.items():
            self.check(call("set", self.context, option.encode(), str(value).encode()))
        self.check(call(opener, self.context, bytes(path), c.byref(self.handle)))
        self.graph = call("main_graph", self.handle)
        self.nodes = nodes_of(self.graph)

    def __del__(self):
        call("close", self.handle)
        call("destroy", self.context)

    def check(self, status):
        if status:
            raise Failure(status, call("error", self.context).decode())

    def arguments(self, graph=None, nodes=None, policy=PRESERVE, threshold=0, locate=None, state=None):
        view = View(graph) if nodes is None else View(graph, (P * (len(nodes) + 1))(*nodes), len(nodes))
        return self.handle, c.byref(view), c.byref(Options(policy, threshold, Locate(locate or 0), state))

    def allocate(self, _, size):
        block = c.create_string_buffer(size)
        self.blocks[c.addressof(block)] = block
        return c.addressof(block)

    def serialize(self, allocate=None, **how):
        """`blocks` holds what the allocator has given and not had back."""
        at, size = P(1), c.c_size_t(1)
        allocator = Allocator(Allocate(allocate or self.allocate), Release(lambda _, block: self.blocks.pop(block)))
        status = call("serialize", *self.arguments(**how), c.byref(allocator), c.byref(at), c.byref(size))
        assert not status or (at.value, size.value) == (None, 0)
        self.check(status)
        return self.blocks.pop(at.value).raw[: size.value]

    def stream(self, max_chunk, take, **how):
        write = Write(lambda _, at, size: take(c.string_at(at, size)) or 0)
        self.check(call("serialize_stream", *self.arguments(**how), max_chunk, write, None))
