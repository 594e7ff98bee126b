"""Measures on bursts of batch pods: speed beside the peers, scaling, reading and the kernel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .derived import VARIETIES
from .programs import Lab, Result, kernel_seconds
from .table import Table, above, share, times

Row = tuple[str, str]
Panels = dict[str, list[Result]]


def measures(title: str, rows: Iterable[Row]) -> Table:
    return Table(title, ["Measure", "Result"], rows)


def burst(lab: Lab, with_scheduler: bool, panels: Panels) -> Iterator[Row]:
    path = lab.workload("burst-500.json")
    efforts = {"`fast`": lab.plan(path, "--effort", "fast"), "default effort": lab.plan(path)}
    profiles = ["default", "most-allocated"] if with_scheduler else []
    schedulers = [lab.scheduler(path, profile) for profile in profiles]
    panels["burst-500: 15,000 pods on 500 nodes"] = [*efforts.values(), *schedulers]
    for effort, ours in efforts.items():
        for theirs in schedulers[:1]:
            measure = f"`burst-500`, {effort}: kube-scheduler's algorithm time over our solve time"
            yield measure, times(theirs.solve_seconds, ours.solve_seconds)
        result = f"{above(ours.nodes, ours.bound)}, {ours.unplaced:,} unplaced"
        yield f"`burst-500`, {effort}: nodes above the bound", result


def packers(lab: Lab, commands: dict[str, str], panels: Panels) -> Iterator[Row]:
    items = "items-100k.vbp"
    ours, peers = lab.fast(items), [lab.peer(*peer, items) for peer in commands.items()]
    panels["100,000 random items in three dimensions"] = [ours, *peers]
    for peer in peers:
        measure = f"100,000 items, `fast`: {peer.solver}"
        yield f"{measure}, its time over ours", times(peer.solve_seconds, ours.solve_seconds)
        saved = share(peer.nodes - ours.nodes, peer.nodes)
        yield f"{measure}, bins saved", f"{saved} ({ours.nodes:,} / {peer.nodes:,})"


def scaling(lab: Lab) -> Iterator[Row]:
    for over, under in (
        ("burst-5k", "burst-500"),
        ("distinct-5k", "distinct-500"),
        ("million", "burst-5k"),
        ("coupled-5k", "burst-5k"),
    ):
        large, small = (lab.fast(f"{name}.json").solve_seconds for name in (over, under))
        yield f"`{over}` over `{under}`, `fast`", times(large, small)
    two, one = (lab.fast("distinct-5k.json", "--threads", n).solve_seconds for n in "21")
    yield "`distinct-5k`, `fast`, two threads over one", times(two, one)
    for variety in VARIETIES:
        large, small = (lab.varied(variety, nodes).solve_seconds for nodes in (20_000, 2_000))
        yield f"20,000 nodes and {variety} over 2,000, `fast`", times(large, small)


def reading(lab: Lab) -> Iterator[Row]:
    full, counting = lab.fast("full-5k.json"), lab.line_count_seconds("full-5k.json")
    measure = "The whole `plan --effort fast` on `full-5k` over `wc -l`"
    yield measure, times(full.whole_seconds, counting)
    for name in ("full-5k", "million"):
        yield f"Peak memory on `{name}`", f"{lab.fast(f'{name}.json').peak_mib:,.0f} MiB"
    stored = lab.plan(lab.snapshot("full-5k.json"), "--effort", "fast")
    measure = "Loading `full-5k` from a snapshot over its JSON"
    yield measure, times(stored.read_seconds, full.read_seconds)
    # Last, since a child's peak memory counts what this process has grown to.
    yaml = lab.as_yaml("full-500.json")
    two, one = (lab.plan(yaml, "--effort", "fast", "--threads", n).read_seconds for n in "21")
    yield "Reading `full-500` as YAML, two threads over one", times(two, one)


def kernel(lab: Lab) -> Iterator[Row]:
    lab.say("cargo bench kernel")
    seconds = kernel_seconds()
    for state, nodes in (("start", "nearly empty"), ("in-use", "in use")):
        measure = f"The scalar twin over the vector kernel, on nodes that are {nodes}"
        yield measure, times(seconds[f"scalar-{state}"], seconds[f"vector-{state}"])
