"""Runs stowage and its peers, and takes their figures."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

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


@dataclass(frozen=True)
class Process:
    output: str
    seconds: float
    peak_mib: float


def run(*command: str | Path) -> Process:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        try:
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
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
    plans: dict[tuple[Path, tuple[str, ...]], Result] = field(default_factory=dict)

    def workload(self, name: str) -> Path:
        path = self.workloads / name
        if not path.exists():
            self.say(f"generating {name}")
            words = WORKLOADS[name].split()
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

    def plan(self, path: Path, *flags: str) -> Result:
        if (path, flags) not in self.plans:
            self.say(f"stowage plan {path.name} {shlex.join(flags)}")
            self.plans[path, flags] = self._measure(path, flags)
        return self.plans[path, flags]

    def _measure(self, path: Path, flags: Sequence[str]) -> Result:
        plan, stats = self.scratch / "plan.json", self.scratch / "stats.json"
        processes, phases = [], []
        for _ in range(self.runs):
            # Replacing a file costs a sync that writing a new one does not.
            plan.unlink(missing_ok=True)
            stats.unlink(missing_ok=True)
            processes.append(run(self.stowage, "plan", path, *flags, "-o", plan, "--stats", stats))
            phases.append(json.loads(stats.read_text())["seconds"])
        summary = _summary(plan)
        return Result(
            solver=" ".join(["stowage", *flags]),
            solve_seconds=median(s["index"] + s["pack"] + s["improve"] for s in phases),
            nodes=summary.nodes,
            unplaced=summary.unplaced,
            bound=summary.bound,
            read_seconds=median(s["read"] for s in phases),
            whole_seconds=median(process.seconds for process in processes),
            peak_mib=max(process.peak_mib for process in processes),
        )

    def line_count_seconds(self, name: str) -> float:
        return median(run("wc", "-l", self.workload(name)).seconds for _ in range(self.runs))

    def scheduler(self, name: str, profile: str) -> Result:
        path = self.workload(name)
        self.say(f"kube-scheduler, {profile} profile, on {name}")
        lab = REPOSITORY / "tools" / "kube-lab"
        stats = json.loads(run(lab, "schedule", "--profile", profile, path).output)
        seconds, nodes = stats["algorithm_seconds"], stats["nodes_receiving_pods"]
        return Result(f"kube-scheduler, {profile}", seconds, nodes, stats["unplaced"])

    def peer(self, label: str, command: str, name: str) -> Result:
        """The time is the whole command's, since peers do not report their phases."""
        path = self.workload(name)
        self.say(f"{label} on {name}")
        process = run(*(str(path) if word == "{}" else word for word in shlex.split(command)))
        bins = re.search(r"\d+", process.output)
        if not bins:
            raise Failure(f"{label} printed no number of bins")
        return Result(label, process.seconds, int(bins[0]))


def _summary(plan: Path) -> Result:
    """Reads only the summary: a child's peak memory counts that of this process at its start."""
    with plan.open() as file:
        start = file.read(1 << 16)
    key = re.search(r'"summary"\s*:\s*', start)
    if not key:
        raise Failure("the plan does not start with its summary")
    summary, _ = json.JSONDecoder().raw_decode(start, key.end())
    return Result("", 0, summary["nodesUsed"], summary["unplaced"], summary["bounds"]["nodesUsed"])
