"""What planning and rebalancing do to services, and what they cost in nodes and moves."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from .derived import Json
from .programs import Lab, Result
from .replicas import Availability, Replicas
from .table import Table, above, duration, figure

AVAILABILITY = ["Crowded pods", "Services on one node", "In one zone"]
PURE_PACKING = ("--availability", "ignore")


def _steps(result: Result) -> Json:
    return dict(json.loads(result.plan.read_bytes()))


def _exposed(found: Availability) -> tuple[int, int, int]:
    return found.crowded, found.on_one_node, found.in_one_zone


def _flags(flags: Sequence[str]) -> str:
    return f"`{' '.join(flags)}`" if flags else "none"


def _with_growth(results: Sequence[Result]) -> Iterator[tuple[Result, str]]:
    first = results[0].whole_seconds
    for at, result in enumerate(results):
        growth = f", {figure(result.whole_seconds / first)} times as long" if at else ""
        yield result, duration(result.whole_seconds) + growth


def planned(lab: Lab, sizes: Sequence[int]) -> Table:
    def rows() -> Iterator[list[str]]:
        for nodes in sizes:
            path = lab.cluster("services-pending", nodes)
            replicas = Replicas(path)
            for flags in (("--effort", "fast"), (), PURE_PACKING):
                ours = lab.plan(path, *flags, once=True)
                found = replicas.availability(replicas.homes_after(_steps(ours)))
                counts = (f"{n:,}" for n in (found.services, ours.unplaced, *_exposed(found)))
                yield [f"{nodes:,}", _flags(flags), *counts, above(ours.nodes, ours.bound)]

    columns = ["Nodes", "Flags", "Services", "Unplaced", *AVAILABILITY, "Nodes above the bound"]
    return Table("Planning `services-pending`", columns, rows())


def consolidated(lab: Lab, sizes: Sequence[int]) -> Table:
    def rows(kind: str, *flags: str) -> Iterator[list[str]]:
        paths = [lab.cluster(kind, nodes) for nodes in sizes]
        results = _with_growth([lab.rebalance(path, *flags) for path in paths])
        for path, (ours, time) in zip(paths, results, strict=True):
            replicas, plan = Replicas(path), _steps(ours)
            before = replicas.availability(replicas.homes)
            after = replicas.availability(replicas.homes_after(plan))
            moves, waves = len(plan["moves"]), len({step["wave"] for step in plan["moves"]})
            yield [
                f"`{kind}`",
                _flags(flags),
                f"{before.nodes:,} to {after.nodes:,}",
                *(f"{n:,}" for n in (ours.bound, moves, waves)),
                f"{moves / max(1, replicas.pods_on_freed_nodes(plan)):.2f}",
                *(f"{a:,} to {b:,}" for a, b in zip(*map(_exposed, (before, after)), strict=True)),
                time,
            ]

    columns = ["Kind", "Flags", "Nodes", "Bound", "Moves", "Waves"]
    columns += ["Moves for each pod on a freed node", *AVAILABILITY, "Whole command"]
    cases = [("services-running",), ("fragmented",), ("fragmented", *PURE_PACKING)]
    return Table("Consolidation", columns, (row for case in cases for row in rows(*case)))


def preempted(lab: Lab, sizes: Sequence[int]) -> Table:
    def rows() -> Iterator[list[str]]:
        flags = ("--goal", "make-room", "--preempt")
        results = _with_growth([lab.rebalance(lab.cluster("preempt", n), *flags) for n in sizes])
        for nodes, (ours, time) in zip(sizes, results, strict=True):
            evictions = len(_steps(ours).get("evictions", []))
            counts = (nodes, ours.placed + ours.unplaced, ours.placed, evictions)
            yield [*(f"{n:,}" for n in counts), time]

    columns = ["Nodes", "Pending", "Let in", "Evictions", "Whole command"]
    return Table("Making room in `preempt`", columns, rows())
