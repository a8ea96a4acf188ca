"""Edits a `.pt2` archive in a moment, where exporting again would take seconds."""

import json
import zipfile

from torch.utils import _pytree


def keep_outputs(source, kept, path):
    """Writes a copy that returns, as a flat tuple, only the returned tensors whose positions are in `kept`."""
    with zipfile.ZipFile(source) as archive, zipfile.ZipFile(path, "w") as copy:
        for name in archive.namelist():
            data = archive.read(name)
            copy.writestr(name, narrowed(data, kept) if name.endswith("models/model.json") else data)
    return path


def narrowed(text, kept):
    program = json.loads(text)
    module = program["graph_module"]
    outputs, specs = module["graph"]["outputs"], module["signature"]["output_specs"]
    writes = [i for i, spec in enumerate(specs) if "user_output" not in spec]
    tensors = [i for i, spec in enumerate(specs) if "user_output" in spec and "as_tensor" in outputs[i]]
    places = writes + [tensors[i] for i in kept]
    module["graph"]["outputs"] = [outputs[i] for i in places]
    module["signature"]["output_specs"] = [specs[i] for i in places]
    module["module_call_graph"][0]["signature"]["out_spec"] = _pytree.treespec_dumps(_pytree.tree_structure((*kept,)))
    return json.dumps(program)
