"""Measures on clusters that lean on one rule, and on services."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from .programs import Lab, Result, TooSlow
from .table import Table, duration, figure, share, times

# Whether kube-scheduler knows the kind's rule. Without it, it would solve an easier problem.
KINDS = {
    "plain": True,
    "host-spread": True,
    "affinity": True,
    "pairs": True,
    "rack-gangs": False,
    "volumes": True,
    "dra": True,
    "shared-gpu": False,
    "priorities": True,
    "quotas": False,
    "usage": False,
    "services-pending": True,
}


@dataclass(frozen=True)
class Rules:
    lab: Lab
    kinds: Sequence[str]
    sizes: Sequence[int]

    def _fast(self, kind: str, nodes: int) -> Result:
        return self.lab.plan(self.lab.cluster(kind, nodes), "--effort", "fast")

    def _default(self, kind: str, nodes: int) -> Result:
        return self.lab.plan(self.lab.cluster(kind, nodes), once=True)

    def tightness(self) -> Table:
        def row(kind: str, nodes: int) -> list[str]:
            fast, ours = self._fast(kind, nodes), self._default(kind, nodes)
            counts = (nodes, ours.placed + ours.unplaced, ours.placed, ours.most_placed)
            shares = [share(ours.placed, ours.most_placed), share(fast.placed, ours.placed)]
            return [f"`{kind}`", *(f"{n:,}" for n in counts), *shares, duration(ours.whole_seconds)]

        columns = ["Kind", "Nodes", "Pending", "Placed", "Bound", "Placed over the bound"]
        columns += ["`fast` over default", "Whole command"]
        rows = (row(*case) for case in product(self.kinds, self.sizes))
        return Table("Pods placed at the default effort", columns, rows)

    def speed(self) -> Table:
        def row(kind: str) -> Iterator[str]:
            yield f"`{kind}`"
            seconds = [self._fast(kind, nodes).whole_seconds for nodes in self.sizes]
            for nodes, own in zip(self.sizes, seconds, strict=True):
                yield from (duration(own), figure(own / self._fast("plain", nodes).whole_seconds))
            if len(seconds) > 1:
                yield figure(seconds[-1] / seconds[0])

        columns = [title for nodes in self.sizes for title in (f"{nodes:,} nodes", "Over `plain`")]
        growth = ["Growth"] if len(self.sizes) > 1 else []
        rows = (list(row(kind)) for kind in self.kinds)
        return Table("The whole command at `fast`", ["Kind", *columns, *growth], rows)

    def algorithms(self, names: Sequence[str], limit: float) -> Table:
        def placed(kind: str, nodes: int, name: str) -> str:
            path = self.lab.cluster(kind, nodes)
            try:
                theirs = self.lab.plan(path, "--algorithm", name, once=True, limit=limit)
            except TooSlow:
                return f"over {limit:g} s"
            return f"{theirs.placed:,}"

        def row(kind: str, nodes: int) -> list[str]:
            counts = (nodes, self._default(kind, nodes).placed, self._fast(kind, nodes).placed)
            others = (placed(kind, nodes, name) for name in names)
            return [f"`{kind}`", *(f"{n:,}" for n in counts), *others]

        columns = ["Kind", "Nodes", "stowage", "At `fast`", *(f"`{name}`" for name in names)]
        rows = (row(*case) for case in product(self.kinds, self.sizes))
        return Table("Pods placed by each algorithm", columns, rows)

    def scheduler(self, patience: float) -> Table:
        nodes = self.sizes[0]

        def row(kind: str) -> list[str]:
            fast, ours = self._fast(kind, nodes), self._default(kind, nodes)
            theirs = self.lab.scheduler(self.lab.cluster(kind, nodes), "default", patience)
            counts = [f"{result.placed:,}" for result in (theirs, fast, ours)]
            ratio = times(theirs.solve_seconds, fast.solve_seconds)
            if not theirs.finished:
                ratio, counts[0] = f"over {ratio}", f"{counts[0]} when stopped"
            return [f"`{kind}`", ratio, *counts]

        columns = ["Kind", "Its algorithm time over our solve time at `fast`"]
        columns += ["It places", "We place at `fast`", "By default"]
        rows = (row(kind) for kind in self.kinds if KINDS[kind])
        return Table(f"Beside kube-scheduler, on {nodes:,} nodes", columns, rows)
