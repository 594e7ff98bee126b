"""A batch placement solver for Kubernetes.

Each function is the command of its name. Flags are keyword arguments, spelt with underscores.
"""

from __future__ import annotations

from ._commands import capacity, explain, plan, rebalance, simulate, survive, verify
from ._heuristics import Bin, Choice, Heuristic, Item, Packing
from ._inputs import Input
from ._native import VERSION as __version__
from ._results import Error, InputWarning, Plan, Result, UsageError

__all__ = [
    "Bin",
    "Choice",
    "Error",
    "Heuristic",
    "Input",
    "InputWarning",
    "Item",
    "Packing",
    "Plan",
    "Result",
    "UsageError",
    "__version__",
    "capacity",
    "explain",
    "plan",
    "rebalance",
    "simulate",
    "survive",
    "verify",
]
