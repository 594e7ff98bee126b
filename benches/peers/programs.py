"""Runs stowage and its peers, and takes their figures."""

from __future__ import annotations

import csv
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from . import derived

REPOSITORY = Path(__file__).resolve().parents[2]

# The arguments of `stowage generate`. Counts of nodes, pods and items shrink with --scale.
WORKLOADS = {
    "burst-500.json": "burst --nodes 500 --pods 15000",
    "distinct-500.json": "burst --nodes 500 --pods 15000 --distinct",
    "burst-5k.json": "burst --nodes 5000 --pods 150000",
    "distinct-5k.json": "burst --nodes 5000 --pods 150000 --distinct",
    "coupled-5k.json": "burst --nodes 5000 --pods 150000 --coupled 0.2",
    "full-5k.json": "burst --nodes 5000 --pods 150000 --full",
    "full-500.json": "burst --nodes 500 --pods 15000 --full",
    "million.json": "burst --nodes 50000 --pods 1000000 --as-jobs",
    "items-100k.vbp": "uniform --items 100000",
}


class Failure(Exception):
    """A program that the comparison needs did not do its job."""


class TooSlow(Failure):
    """A program was stopped at its time limit."""


@dataclass(frozen=True)
class Process:
    output: str
    seconds: float
    peak_mib: float


def run(*command: str | Path, limit: float | None = None) -> Process:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        try:
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
        timer = threading.Timer(limit or 0, child.kill)
        if limit:
            timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            timer.cancel()
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode and limit and seconds >= limit:
            raise TooSlow(f"{shlex.join(words)} took over {limit:g} s")
        if child.returncode:
            raise Failure(f"{shlex.join(words)} failed:\n{errors.read()[-2000:]}")
        bytes_in_unit = 1 if sys.platform == "darwin" else 1024
        return Process(output.read(), seconds, usage.ru_maxrss * bytes_in_unit / 2**20)


@dataclass(frozen=True)
class Result:
    """What a solver made of a workload. Times are medians."""

    solver: str
    solve_seconds: float
    nodes: int
    unplaced: int = 0
    bound: int = 0
    read_seconds: float = 0
    whole_seconds: float = 0
    peak_mib: float = 0
    placed: int = 0
    most_placed: int = 0
    plan: Path = Path()
    finished: bool = True


def cargo(*arguments: str) -> Process:
    return run("cargo", arguments[0], "--manifest-path", REPOSITORY / "Cargo.toml", *arguments[1:])


def target_folder() -> Path:
    metadata = json.loads(cargo("metadata", "--no-deps", "--format-version", "1").output)
    return Path(metadata["target_directory"])


def build_stowage() -> Path:
    cargo("build", "--release", "-p", "stowage-cli")
    return target_folder() / "release" / "stowage"


def kernel_seconds() -> dict[str, float]:
    """The median of each of the kernel's benchmarks."""
    cargo("bench", "-p", "stowage-benches", "--", "^kernel/")
    files = (target_folder() / "criterion" / "kernel").glob("*/new/estimates.json")
    medians = {file.parts[-3]: json.loads(file.read_text())["median"] for file in files}
    return {name: float(estimate["point_estimate"]) / 1e9 for name, estimate in medians.items()}


@dataclass
class Lab:
    stowage: Path
    workloads: Path
    scratch: Path
    scale: float
    seed: int
    runs: int
    say: Callable[[str], None]
    results: dict[tuple[str, Path, tuple[str, ...], int], Result] = field(default_factory=dict)

    def workload(self, name: str) -> Path:
        return self._generated(name, WORKLOADS[name])

    def cluster(self, kind: str, nodes: int) -> Path:
        return self._generated(f"{kind}-{nodes}.json", f"{kind} --nodes {nodes}")

    def _generated(self, name: str, arguments: str) -> Path:
        path = self.workloads / name
        if not path.exists():
            self.say(f"generating {name}")
            words = arguments.split()
            scaled = [str(max(1, round(int(w) * self.scale))) if w.isdigit() else w for w in words]
            run(self.stowage, "generate", *scaled, "--seed", str(self.seed), "-o", path)
        return path

    def snapshot(self, name: str) -> Path:
        path = (self.scratch / name).with_suffix(".snap")
        run(self.stowage, "snapshot", self.workload(name), "-o", path)
        return path

    def varied(self, variety: str, nodes: int) -> Result:
        path = self.scratch / f"{nodes} {variety}.json"
        derived.write_varied(path, variety, max(1, round(nodes * self.scale)), self.seed)
        return self.plan(path, "--effort", "fast")

    def as_yaml(self, name: str) -> Path:
        path = (self.scratch / name).with_suffix(".yaml")
        derived.write_yaml(path, self.workload(name))
        return path

    def fast(self, name: str, *flags: str) -> Result:
        return self.plan(self.workload(name), "--effort", "fast", *flags)

    def plan(
        self, path: Path, *flags: str, once: bool = False, limit: float | None = None
    ) -> Result:
        """Counts are the same in every run, so `once` serves where the time matters little."""
        return self._result("plan", path, flags, 1 if once else self.runs, limit)

    def rebalance(self, path: Path, *flags: str) -> Result:
        return self._result("rebalance", path, flags, 1, None)

    def other_algorithms(self) -> list[str]:
        instance, table = self.scratch / "tiny.vbp", self.scratch / "algorithms.csv"
        run(self.stowage, "generate", "uniform", "--items", "3", "-o", instance)
        run(self.stowage, "bench", instance, "--all", "-o", table)
        with table.open() as file:
            names = [row["algorithm"] for row in csv.DictReader(file)]
        return [name for name in names if not name.startswith("stowage")]

    def _result(
        self, command: str, path: Path, flags: tuple[str, ...], runs: int, limit: float | None
    ) -> Result:
        key = (command, path, flags, runs)
        if key not in self.results:
            self.say(f"stowage {command} {path.name} {shlex.join(flags)}")
            self.results[key] = self._measure(command, path, flags, runs, limit)
        return self.results[key]

    def _measure(
        self, command: str, path: Path, flags: Sequence[str], runs: int, limit: float | None
    ) -> Result:
        plan, stats = self.scratch / f"plan-{len(self.results)}.json", self.scratch / "stats.json"
        processes, phases = [], []
        for _ in range(runs):
            # Replacing a file costs a sync that writing a new one does not.
            plan.unlink(missing_ok=True)
            stats.unlink(missing_ok=True)
            outputs = ("-o", str(plan), "--stats", str(stats))
            processes.append(run(self.stowage, command, path, *flags, *outputs, limit=limit))
            phases.append(json.loads(stats.read_text())["seconds"])
        summary = _summary(plan)
        return Result(
            solver=" ".join(["stowage", *flags]),
            solve_seconds=median(s["index"] + s["pack"] + s["improve"] for s in phases),
            nodes=summary["nodesUsed"],
            unplaced=summary["unplaced"],
            bound=summary["bounds"]["nodesUsed"],
            placed=summary["placed"],
            most_placed=summary["bounds"]["placed"],
            plan=plan,
            read_seconds=median(s["read"] for s in phases),
            whole_seconds=median(process.seconds for process in processes),
            peak_mib=max(process.peak_mib for process in processes),
        )

    def line_count_seconds(self, name: str) -> float:
        return median(run("wc", "-l", self.workload(name)).seconds for _ in range(self.runs))

    def scheduler(self, path: Path, profile: str, patience: float = math.inf) -> Result:
        self.say(f"kube-scheduler, {profile} profile, on {path.name}")
        lab = REPOSITORY / "tools" / "kube-lab"
        flags = ("--profile", profile, "--patience", str(patience))
        stats = json.loads(run(lab, "schedule", *flags, path).output)
        seconds, nodes = stats["algorithm_seconds"], stats["nodes_receiving_pods"]
        name = f"kube-scheduler, {profile}"
        placed, finished = stats["placed"], stats["finished"]
        return Result(name, seconds, nodes, stats["unplaced"], placed=placed, finished=finished)

    def peer(self, label: str, command: str, name: str) -> Result:
        """The time is the whole command's, since peers do not report their phases."""
        path = self.workload(name)
        self.say(f"{label} on {name}")
        process = run(*(str(path) if word == "{}" else word for word in shlex.split(command)))
        bins = re.search(r"\d+", process.output)
        if not bins:
            raise Failure(f"{label} printed no number of bins")
        return Result(label, process.seconds, int(bins[0]))


def _summary(plan: Path) -> dict[str, Any]:
    """Reads only the summary: a child's peak memory counts that of this process at its start."""
    with plan.open() as file:
        start = file.read(1 << 16)
    key = re.search(r'"summary"\s*:\s*', start)
    if not key:
        raise Failure("the plan does not start with its summary")
    return dict(json.JSONDecoder().raw_decode(start, key.end())[0])
