"""Random PyTorch programs and ONNX graphs, converted at default settings and compared in the real runtimes.

A program is a list of statements, each kept only if the source framework runs it on every feed. A feed counts only if
nudging its inputs leaves the result alone, so that ties and ill-conditioning are not blamed on the converter.
Every mismatch is cut down to the statements and the one output that it needs.

`python -m differential --source torch --count 2000`, with `tests` on the path, runs any seeds.
"""

import random
import tempfile
from pathlib import Path

from .comparing import verdict
from .from_onnx import OnnxProgram
from .from_torch import TorchProgram
from .program import minimised


def trial(source, seed, targets, call):
    """The words to tally, and the lines to print."""
    with tempfile.TemporaryDirectory() as folder:
        program = call({"torch": TorchProgram, "onnx": OnnxProgram}[source].random, random.Random(seed))
        built = program if isinstance(program, Exception) else call(program.build, Path(folder))
        if isinstance(built, Exception) or not built[1]:
            return ["skipped"], []
        verdicts = {target: verdict(built[0], target, built[1], call) for target in targets}
    lines = [
        f"{source} {seed} {target} {word}: {detail}" for target, (word, detail) in verdicts.items() if word.isupper()
    ]
    if bad := [(target, word) for target, (word, _) in verdicts.items() if word.isupper()]:
        small = minimised(program, *bad[0], call)
        ports = [f"x{i}: {x.dtype}{list(x.shape)} free {small.dynamic_axes(i)}" for i, x in enumerate(small.feeds[0])]
        lines += [f"    {line}" for line in ["; ".join(ports), *small.text()]]
    return ["programs", *(word for word, _ in verdicts.values())], lines
