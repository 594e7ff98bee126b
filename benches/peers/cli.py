"""Measure stowage beside kube-scheduler and other peers, and print the table of ratios.

Run it on an idle machine. It builds the release binary, generates about 1.2 GB of workloads, and
takes some ten minutes, most of them kube-scheduler's. Solve time is index + pack + improve.
"""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import sys
import tempfile
from pathlib import Path

from . import chart, table
from .programs import Failure, Lab, Result, build_stowage, kernel_seconds

PARTS = ["scheduler", "scaling", "reading", "kernel"]
VECTORPACK = "Vectorpack FFD-L2-Avg"


def _peer(text: str) -> tuple[str, str]:
    name, _, command = text.partition("=")
    if "{}" not in shlex.split(command):
        raise argparse.ArgumentTypeError("expected NAME=COMMAND, with {} for the .vbp file")
    return name, command


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/compare", description=__doc__)
    add = parser.add_argument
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
    add("--skip", choices=PARTS, action="append", default=[], help="leave a part out")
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


def _compare(args: argparse.Namespace, lab: Lab) -> tuple[list[table.Row], dict[str, list[Result]]]:
    burst, items = "burst-500.json", "items-100k.vbp"
    fast, normal = lab.fast(burst), lab.plan(lab.workload(burst))
    profiles = [] if "scheduler" in args.skip else ["default", "most-allocated"]
    schedulers = [lab.scheduler(burst, profile) for profile in profiles]
    scheduler = next(iter(schedulers), None)
    rows = [
        *table.against_scheduler("`fast`", fast, scheduler, 10_000, 4),
        *table.against_scheduler("default effort", normal, scheduler, 300, 1),
    ]
    panels = {"burst-500: 15,000 pods on 500 nodes": [fast, normal, *schedulers]}
    commands = dict(args.peer)
    if args.vectorpack:
        commands[VECTORPACK] = f"{shlex.quote(str(args.vectorpack.resolve()))} {{}} FFD-L2-Avg"
    if commands:
        ours, peers = lab.fast(items), [lab.peer(*peer, items) for peer in commands.items()]
        for peer in peers:
            rows += table.against_peer(ours, peer, has_target=peer.solver == VECTORPACK)
        panels["100,000 random items in three dimensions"] = [ours, *peers]
    if "scaling" not in args.skip:
        rows += table.scaling(lab)
    if "reading" not in args.skip:
        rows += table.reading(lab)
    if "kernel" not in args.skip:
        _say("cargo bench kernel")
        rows += table.kernel(kernel_seconds())
    return rows, panels


def main() -> int:
    args = _parse()
    load = os.getloadavg()[0]
    try:
        with tempfile.TemporaryDirectory(prefix="stowage-compare-") as folder:
            scratch = Path(folder)
            workloads = args.workloads or scratch
            workloads.mkdir(parents=True, exist_ok=True)
            stowage = args.stowage.resolve() if args.stowage else build_stowage()
            lab = Lab(stowage, workloads, scratch, args.scale, args.seed, args.runs, _say)
            rows, panels = _compare(args, lab)
        print(table.markdown(rows))
        print(f"\n{os.cpu_count()} cores, {platform.machine()}; load {load:.1f} at the start.")
        if args.scale != 1:
            print(
                f"The workloads are {args.scale:g} times their size, so the targets do not apply."
            )
        if args.chart:
            args.chart.write_text(chart.svg(panels))
    except (Failure, OSError) as error:
        _say(f"compare: {error}")
        return 1
    return 0
