"""Measure stowage beside kube-scheduler and other peers, and print the tables.

Run it on an idle machine. It builds the release binary and generates the workloads, about 2 GB
for all parts. kube-scheduler takes a few minutes for each. Solve time is index + pack + improve.

  burst        15,000 batch pods on 500 nodes
  packers      100,000 items, beside --vectorpack and each --peer
  scaling      larger and more varied bursts, and two threads
  reading      dumps, snapshots and memory
  kernel       the vector kernel beside its scalar twin
  tightness    each kind: pods placed over the proven bound, and `fast` over the default
  speed        each kind: the whole command over that of `plain`, and its growth
  algorithms   each kind: pods placed beside every other --algorithm
  scheduler    kube-scheduler on the burst, and at the first size on each kind that it knows
  services     whether replicas stay apart, and what that costs in nodes
  rebalance    consolidation and preemption
"""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from . import batch, chart, services
from .programs import Failure, Lab, build_stowage
from .rules import KINDS, Rules
from .table import Table

PARTS = ["burst", "packers", "scaling", "reading", "kernel"]
PARTS += ["tightness", "speed", "algorithms", "scheduler", "services", "rebalance"]
VECTORPACK = "Vectorpack FFD-L2-Avg"


def _peer(text: str) -> tuple[str, str]:
    name, _, command = text.partition("=")
    if "{}" not in shlex.split(command):
        raise argparse.ArgumentTypeError("expected NAME=COMMAND, with {} for the .vbp file")
    return name, command


def _some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}")
        return text.split(",")

    return parse


def _sizes(text: str) -> list[int]:
    if not all(word.isdigit() and int(word) for word in text.split(",")):
        raise argparse.ArgumentTypeError("expected numbers of nodes, such as 500,5000")
    return sorted({int(word) for word in text.split(",")})


def _parse() -> argparse.Namespace:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("benches/compare", description=__doc__, formatter_class=raw)
    add = parser.add_argument
    add("--only", type=_some_of(PARTS), default=PARTS, metavar="PART,...", help="run just these")
    add("--skip", type=_some_of(PARTS), action="extend", default=[], metavar="PART,...")
    add("--kinds", type=_some_of(KINDS), default=list(KINDS), metavar="KIND,...")
    add("--nodes", type=_sizes, default="500,5000", metavar="N,...", help="the sizes of each kind")
    add("--algorithms", metavar="NAME,...", help="compare with just these")
    add("--patience", type=float, default=150, metavar="SECONDS", help="for a peer on a kind")
    add("--stowage", type=Path, metavar="BINARY", help="measure this one in place of a fresh build")
    add("--vectorpack", type=Path, metavar="BINARY", help="also run Vectorpack's FFD")
    add(
        "--peer",
        type=_peer,
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="also run this packer; {} stands for a .vbp file, and it prints its bins first",
    )
    add("--chart", type=Path, metavar="SVG", help="write a chart of the solve times")
    add("--workloads", type=Path, metavar="DIR", help="keep the workloads there, and use any found")
    add("--runs", type=int, default=7, help="take the median of this many runs of stowage")
    add("--seed", type=int, default=1, help="of the workloads")
    add("--scale", type=float, default=1, help="shrink the workloads, to try the command out")
    args = parser.parse_args()
    if args.runs < 1 or not 0 < args.scale <= 1:
        parser.error("--runs must be at least 1, and --scale above 0 and at most 1")
    return args


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _tables(args: argparse.Namespace, lab: Lab, panels: batch.Panels) -> Iterator[Table]:
    parts, rules = set(args.only) - set(args.skip), Rules(lab, args.kinds, args.nodes)
    commands = dict(args.peer)
    if args.vectorpack:
        commands[VECTORPACK] = f"{shlex.quote(str(args.vectorpack.resolve()))} {{}} FFD-L2-Avg"
    if "burst" in parts:
        yield batch.measures("A burst", batch.burst(lab, "scheduler" in parts, panels))
    if "packers" in parts and commands:
        yield batch.measures("Beside other packers", batch.packers(lab, commands, panels))
    for part in (batch.scaling, batch.reading, batch.kernel):
        if part.__name__ in parts:
            yield batch.measures(part.__name__.capitalize(), part(lab))
    if "tightness" in parts:
        yield rules.tightness()
    if "speed" in parts:
        yield rules.speed()
    if "algorithms" in parts:
        names = args.algorithms.split(",") if args.algorithms else lab.other_algorithms()
        yield rules.algorithms(names, args.patience)
    if "scheduler" in parts:
        yield rules.scheduler(args.patience)
    if "services" in parts:
        yield services.planned(lab, args.nodes)
    if "rebalance" in parts:
        yield services.consolidated(lab, args.nodes)
        yield services.preempted(lab, args.nodes)


def main() -> int:
    args = _parse()
    load = os.getloadavg()[0]
    panels: batch.Panels = {}
    try:
        with tempfile.TemporaryDirectory(prefix="stowage-compare-") as folder:
            scratch = Path(folder)
            workloads = (args.workloads or scratch) / f"seed-{args.seed}-scale-{args.scale:g}"
            workloads.mkdir(parents=True, exist_ok=True)
            stowage = args.stowage.resolve() if args.stowage else build_stowage()
            lab = Lab(stowage, workloads, scratch, args.scale, args.seed, args.runs, _say)
            for table in _tables(args, lab, panels):
                print(table.markdown(), end="\n\n", flush=True)
        print(f"{os.cpu_count()} cores, {platform.machine()}; load {load:.1f} at the start.")
        if args.scale != 1:
            print(f"The workloads are {args.scale:g} times the size that their names give.")
        if args.chart and not panels:
            raise Failure("--chart needs the part burst or packers")
        if args.chart:
            args.chart.write_text(chart.svg(panels))
    except (Failure, OSError) as error:
        _say(f"compare: {error}")
        return 1
    return 0
