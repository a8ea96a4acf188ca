def with_dicts(outputs):
    """Named tuples become dicts, so that a saved program loads without this file."""
    is_named = lambda node: hasattr(node, "_asdict")
    plain = lambda node: with_dicts(node._asdict()) if is_named(node) else node
    return pytree.tree_map(plain, outputs, is_leaf=is_named)
