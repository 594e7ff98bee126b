"""The commands."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import _native
from ._heuristics import Adapter, Heuristic
from ._inputs import Files, Input
from ._results import Error, InputWarning, Plan, Result, UsageError

_ERRORS = {1: Error, 2: UsageError}


def plan(*inputs: Input, heuristic: Heuristic | None = None, **flags: object) -> Plan:
    """Where does each pending pod go? A heuristic packs in place of the solver."""
    return Plan(*_run("plan", inputs, flags, heuristic))


def explain(*inputs: Input, **flags: object) -> Result:
    """Why does a pod fit, or not?"""
    return Result(*_run("explain", inputs, flags))


def capacity(*inputs: Input, of: Input, **flags: object) -> Result:
    """How many more copies of some manifests fit?"""
    return Result(*_run("capacity", inputs, {"of": of, **flags}))


def rebalance(*inputs: Input, **flags: object) -> Plan:
    """Which few moves reach a goal?"""
    return Plan(*_run("rebalance", inputs, flags))


def survive(*inputs: Input, **flags: object) -> Result:
    """Would everything run again after losing some nodes?"""
    return Result(*_run("survive", inputs, flags))


def verify(plan: Input, *inputs: Input, **flags: object) -> Result:
    """Is the plan valid on this cluster?"""
    return Result(*_run("verify", (plan, *inputs), flags))


def simulate(*inputs: Input, heuristic: Heuristic | None = None, **flags: object) -> Result:
    """How long do jobs wait, as a trace plays out? A heuristic runs beside any `algorithm`."""
    return Result(*_run("simulate", inputs, flags, heuristic))


def _run(
    command: str,
    inputs: Sequence[Input],
    flags: Mapping[str, object],
    heuristic: Heuristic | None = None,
) -> tuple[bool, str, str]:
    adapter = Adapter(heuristic) if heuristic else None
    if heuristic:
        if flags.get("external"):
            raise UsageError("give either heuristic or external")
        flags = {**flags, "external": getattr(heuristic, "__name__", "heuristic")}
    with tempfile.TemporaryDirectory(prefix="stowage-", ignore_cleanup_errors=True) as folder:
        files, result = Files(Path(folder)), Path(folder, "result.json")
        words = [command, *files.flags(flags), f"--output={result}", "--", *files.paths(inputs)]
        status, summary, messages = _native.call(words, adapter)
        if adapter and adapter.raised:
            raise adapter.raised
        for level, message in ((lv, text.replace(folder + os.sep, "")) for lv, text in messages):
            if level == "warning":
                warnings.warn(message, InputWarning, stacklevel=3)
            elif level == "error" and status in _ERRORS:
                raise _ERRORS[status](message)
        return status == 0, summary, result.read_text(encoding="utf-8")
