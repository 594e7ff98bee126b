"""What a command returns or raises."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any


class Error(Exception):
    """Bad input or a failure, in the command's own words."""


class UsageError(Error, ValueError):
    """A flag is unknown, or its value is wrong."""


class InputWarning(UserWarning):
    """Something that the command would have warned of."""


@dataclass(frozen=True)
class Result:
    ok: bool
    """False where the command's answer is no, as under `require_all` or for an invalid plan."""
    summary: str
    """What the command prints for people."""
    json: str = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self.json))

    def __str__(self) -> str:
        return self.summary


class Plan(Result):
    def nodes(self) -> dict[str, str]:
        """The node of each pod that is bound or moved, by `namespace/name`."""
        plan = self.to_dict()
        steps = plan["moves"] + plan["bindings"]
        return {f"{s['namespace']}/{s['pod']}": s.get("to") or s["node"] for s in steps}

    def bins(self) -> list[int]:
        """For arrays: the bin of each item, or -1 if it is left out."""
        plan = self.to_dict()
        bins = [-1] * plan["summary"]["pending"]
        for step in plan["bindings"]:
            bins[int(step["pod"].removeprefix("item-"))] = int(step["node"].removeprefix("bin-"))
        return bins
