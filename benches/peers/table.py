"""The measures, each with its target."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .derived import VARIETIES
from .programs import Lab, Result


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str
    is_met: bool | None


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def _times(over: float, under: float) -> str:
    return f"{figure(over / under)} ({duration(over)} / {duration(under)})"


def _at_most(measure: str, over: float, under: float, most: float) -> Row:
    return Row(measure, _times(over, under), f"at most {most:g}", over / under <= most)


def _at_least(measure: str, over: float, under: float, least: float) -> Row:
    return Row(measure, _times(over, under), f"{least:,} or more", over / under >= least)


def _memory(name: str, ours: Result, most: int) -> Row:
    peak = ours.peak_mib
    return Row(f"Peak memory on `{name}`", f"{peak:,.0f} MiB", f"at most {most} MiB", peak <= most)


def against_scheduler(
    effort: str, ours: Result, scheduler: Result | None, speedup: int, gap: int
) -> Iterator[Row]:
    if scheduler:
        measure = f"`burst-500`, {effort}: kube-scheduler's algorithm time over our solve time"
        yield _at_least(measure, scheduler.solve_seconds, ours.solve_seconds, speedup)
    above = 100 * (ours.nodes / max(1, ours.bound) - 1)
    result = f"{above:.1f}% ({ours.nodes:,} / {ours.bound:,}), {ours.unplaced:,} unplaced"
    is_met = above <= gap and not ours.unplaced
    yield Row(
        f"`burst-500`, {effort}: nodes above the bound", result, f"{gap}%, all placed", is_met
    )


def against_peer(ours: Result, peer: Result, has_target: bool) -> Iterator[Row]:
    measure = f"100,000 items, `fast`: {peer.solver}"
    fewer = 100 * (1 - ours.nodes / peer.nodes)
    result = f"{fewer:.1f}% ({ours.nodes:,} / {peer.nodes:,})"
    for row in (
        _at_least(f"{measure}, its time over ours", peer.solve_seconds, ours.solve_seconds, 100),
        Row(f"{measure}, bins saved", result, "5% or more", fewer >= 5 and not ours.unplaced),
    ):
        yield row if has_target else Row(row.measure, row.result, "", None)


def scaling(lab: Lab) -> Iterator[Row]:
    for over, under, most in (
        ("burst-5k", "burst-500", 12),
        ("distinct-5k", "distinct-500", 12),
        ("million", "burst-5k", 10),
        ("coupled-5k", "burst-5k", 2),
    ):
        large, small = (lab.fast(f"{name}.json").solve_seconds for name in (over, under))
        yield _at_most(f"`{over}` over `{under}`, `fast`", large, small, most)
    two, one = (lab.fast("distinct-5k.json", "--threads", n).solve_seconds for n in "21")
    yield _at_most("`distinct-5k`, `fast`, two threads over one", two, one, 0.6)
    for variety in VARIETIES:
        large, small = (lab.varied(variety, nodes).solve_seconds for nodes in (20_000, 2_000))
        yield Row(f"20,000 nodes and {variety} over 2,000, `fast`", _times(large, small), "", None)


def reading(lab: Lab) -> Iterator[Row]:
    full, counting = lab.fast("full-5k.json"), lab.line_count_seconds("full-5k.json")
    measure = "The whole `plan --effort fast` on `full-5k` over `wc -l`"
    yield _at_most(measure, full.whole_seconds, counting, 5)
    yield _memory("full-5k", full, 300)
    yield _memory("million", lab.fast("million.json"), 500)
    stored = lab.plan(lab.snapshot("full-5k.json"), "--effort", "fast")
    measure = "Loading `full-5k` from a snapshot over its JSON"
    yield _at_most(measure, stored.read_seconds, full.read_seconds, 0.1)
    # Last, since a child's peak memory counts what this process has grown to.
    yaml = lab.as_yaml("full-500.json")
    two, one = (lab.plan(yaml, "--effort", "fast", "--threads", n).read_seconds for n in "21")
    yield Row("Reading `full-500` as YAML, two threads over one", _times(two, one), "", None)


def kernel(seconds: dict[str, float]) -> Iterator[Row]:
    for state, nodes in (("start", "nearly empty"), ("in-use", "in use")):
        measure = f"The scalar twin over the vector kernel, on nodes that are {nodes}"
        yield _at_least(measure, seconds[f"scalar-{state}"], seconds[f"vector-{state}"], 8)


def markdown(rows: Iterable[Row]) -> str:
    verdicts = {True: "yes", False: "no", None: ""}
    lines = [f"| {r.measure} | {r.result} | {r.target} | {verdicts[r.is_met]} |" for r in rows]
    return "\n".join(["| Measure | Result | Target | Met |", "|---|---|---|---|", *lines])
