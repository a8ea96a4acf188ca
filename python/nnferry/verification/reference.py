"""What the source computes, in its own framework or on nnferry's evaluator."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import isolation
from ..errors import InputError, MissingRuntimeError, UsageError
from ..frameworks import EVALUATOR, FRAMEWORKS
from ..plan import Plan
from ..runtimes import Array
from .compare import leaves
from .feeds import Feed, Feeder

T = TypeVar("T")
Runs = list[tuple[Feed, list[Any]]]


class Reference:
    """`state` is a first value, given to have the next one follow the outputs."""

    def __init__(self, plan: Plan, choice: str, state: Sequence[Array] | None = None) -> None:
        self.plan, self.state = plan, state
        own = FRAMEWORKS.get(plan.facts["format"], EVALUATOR)
        choices = {"framework": own, own.name: own, EVALUATOR.name: EVALUATOR}
        if choice not in choices:
            raise UsageError(f"--reference takes framework or eval, not '{choice}'")
        self.framework = choices[choice]

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        """Calls one of this object's methods in the process where the framework runs."""
        is_here = self.framework.host in sys.modules
        other = "" if self.framework is EVALUATOR else "\n  `--reference eval` runs the source on nnferry's evaluator"
        try:
            return (isolation.guarded if is_here else isolation.isolated)(method, *arguments)
        except MissingRuntimeError as error:
            raise MissingRuntimeError(f"{error}{other}") from error
        except isolation.RuntimeFailure as error:
            raise InputError(f"{self.framework.title} cannot run '{self.plan.path}': {error}{other}") from error

    def find_runs(self, feeder: Feeder, count: int) -> Runs:
        """Up to `count` feeds with their results. A random one that fails or makes NaNs is taken to be invalid."""
        run, reason = self.framework.load(self.plan, None, self.state), ""
        runs: Runs = []
        spoiled: Runs = []
        for feed in feeder.candidates(count):
            try:
                results = run(feed.arrays)
            except MissingRuntimeError:
                raise
            except Exception as error:
                if feed.kind != "random":
                    raise
                reason = reason or isolation.describe(error)
                if feeder.wiring.has_state:
                    break
                continue
            has_nans = any(x.dtype.kind in "fc" and np.isnan(x).any() for x in leaves(results))
            is_spoiled = has_nans and feed.kind == "random" and not feeder.wiring.has_state
            (spoiled if is_spoiled else runs).append((feed, results))
            if len(runs) == count:
                break
        if not runs and not spoiled:
            raise UsageError(f"the source takes none of the random inputs; give some with -i. It said: {reason}")
        return runs or spoiled[:count]

    def find_tensors(self, feeds: Sequence[Feed], names: Sequence[str]) -> dict[str, Array]:
        """As they are for the last feed."""
        run = self.framework.load(self.plan, names, self.state)
        results = [run(feed.arrays) for feed in feeds][-1]
        return {name: x for name, x in zip(names, results) if isinstance(x, np.ndarray)}
