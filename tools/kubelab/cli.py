"""The command line."""

import argparse
import json
import math
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import LabError
from .admission import with_prerequisites
from .binaries import ETCD, KUBERNETES, program, scheduler_version
from .cluster import Cluster, connect, is_up, restart_apiserver, shut_down
from .feasible import feasible, format_answers, record
from .loader import Loader
from .objects import KINDS, format_snapshot, read_snapshot
from .plan import read_plan
from .replay import EXPLAINED_NODES, replay
from .schedule import PROFILES, schedule
from .scheduler import Scheduler

Command = Callable[[argparse.Namespace], int]

_ABOUT = f"""\
Hold snapshots and plans against the real kube-scheduler.

Runs etcd {ETCD} and Kubernetes {KUBERNETES} on free loopback ports, with no kubelet: nodes are
plain objects. Linux only. The programs are installed on first use, with micromamba, into
${{XDG_CACHE_HOME:-~/.cache}}/kube-lab; set KUBE_LAB_BIN to a directory to use other ones.

A snapshot is a v1 List, as printed by `kubectl get ... -o json`. Namespaces, priority classes
and runtime classes that it implies but lacks are made up. Every pending pod is handled by the
default scheduler, whatever its schedulerName. Pods go through admission again, so leave out
any LimitRange that is newer than the pods in its namespace.

Exit status: 0 on success, 1 if `replay` rejects a step, 2 if the lab could not do its job.
"""

_HELP = {
    "up": """\
start a control plane that keeps running, and print its kubeconfig's path

DIR receives the kubeconfig and the servers' logs. Stop it with `kube-lab down DIR`.""",
    "restart": "kill the API server in DIR, and start it again on the same port and data",
    "down": "stop the control plane that `up` started in DIR, and delete its data",
    "which": "print the path of one of the lab's programs, such as kubectl",
    "load": """\
create a snapshot's objects, with their statuses, in the control plane in DIR

Node addresses become 127.0.0.1 and pod addresses are dropped. Only these kinds are loaded:
"""
    + "".join(f"\n  {kind}" for kind in KINDS),
    "feasible": """\
print the nodes that the scheduler's filters accept for each pending pod

Each pod is taken alone against the bound pods. The output is
  {"scheduler": VERSION, "pods": {"NAMESPACE/NAME": {"feasible": [NODE...], "message": TEXT}}}
where the message is the scheduler's FailedScheduling text if no node fits, and "" otherwise.""",
    "record": """\
write a conformance case: STEM.json and STEM.expected.json

STEM.json is the snapshot as the API server returns it, and STEM.expected.json is what
`feasible` prints for it.""",
    "replay": f"""\
check that the scheduler's filters accept every step of a plan, in order

A plan is
  {{"moves":    [{{"namespace": ..., "pod": ..., "from": NODE, "to": NODE}}...],
   "bindings": [{{"namespace": ..., "pod": ..., "node": NODE}}...]}}
Moves are optional and come first: the pod is deleted, created again, and must fit on `to`.
It keeps its volumes and allocated devices. A rejected step is left out (a pod that cannot
move stays where it was), and the later steps are judged without it.

Each rejection is printed with the scheduler's reason for the planned node. For some pods
(mainly those with topology spread constraints) getting that reason takes a second run. Beyond
{EXPLAINED_NODES} distinct nodes, and with --no-explain, they get its tally over all nodes.
The last line counts moves and bindings together.""",
    "schedule": """\
let the scheduler place the pending pods, and print its statistics

The scheduler starts once everything is loaded, with no client rate limit and no preemption.
It takes pods by priority and breaks ties between nodes at random, so runs differ. The
most-allocated profile scores all nodes by MostAllocated over cpu, memory and nvidia.com/gpu,
without balanced allocation or default spreading.

  finished              false if --patience ran out first
  placed, unplaced      pending pods that did and did not get a node
  nodes_used            nodes that hold any unfinished pod afterwards
  nodes_receiving_pods  nodes that got at least one of the pending pods
  wall_seconds          from the first scheduling attempt to the last
  algorithm_seconds     sum of scheduler_scheduling_algorithm_duration_seconds: elapsed time in
                        filtering and scoring, without API calls; it grows on a busy machine
  cpu_seconds           of the scheduler process, start-up included
  peak_rss_bytes        of the scheduler process
  load_per_core         the machine's load average; above 1, distrust the two elapsed times""",
}


def _up(args: argparse.Namespace) -> int:
    home = args.dir.resolve()
    if is_up(home):
        raise LabError(f"{home} is in use; run `kube-lab down` on it first")
    home.mkdir(parents=True, exist_ok=True)
    cluster = Cluster(home)
    try:
        cluster.start(pod_security=args.pod_security, policies=args.policies)
        if args.controllers:
            cluster.start_controllers()
        if args.scheduler:
            Scheduler(cluster, {}, serve=True).wait_until_ready()
        cluster.keep()
    except BaseException:
        cluster.stop()
        raise
    print(cluster.kubeconfig)
    return 0


def _restart(args: argparse.Namespace) -> int:
    restart_apiserver(args.dir.resolve())
    return 0


def _down(args: argparse.Namespace) -> int:
    shut_down(args.dir)
    return 0


def _which(args: argparse.Namespace) -> int:
    print(program(str(args.program)))
    return 0


def _load(args: argparse.Namespace) -> int:
    items = with_prerequisites(read_snapshot(args.snapshot))
    print(f"{Loader(connect(args.dir), every_status=True).load(items)} objects loaded")
    return 0


def _feasible(args: argparse.Namespace) -> int:
    sys.stdout.write(format_answers(feasible(read_snapshot(args.snapshot))))
    return 0


def _record(args: argparse.Namespace) -> int:
    items, answers = record(read_snapshot(args.snapshot))
    Path(f"{args.stem}.json").write_text(format_snapshot(items))
    Path(f"{args.stem}.expected.json").write_text(format_answers(answers))
    print(f"{args.stem}: {len(answers['pods'])} pending pods recorded")
    return 0


def _replay(args: argparse.Namespace) -> int:
    steps = read_plan(args.plan)
    verdict = replay(read_snapshot(args.snapshot), steps, explain=not args.no_explain)
    for step in steps:
        if step in verdict.rejected:
            print(f"REJECTED {step}: {verdict.rejected[step]}")
    moves = sum(step.origin is not None for step in steps)
    rate = len(steps) / verdict.seconds
    print(f"{verdict.seconds:.1f} s, {rate:.0f} bindings/s" + f", {moves} moves" * bool(moves))
    accepted = len(steps) - len(verdict.rejected)
    print(f"{accepted} of {len(steps)} bindings accepted by kube-scheduler {scheduler_version()}")
    return 1 if verdict.rejected else 0


def _schedule(args: argparse.Namespace) -> int:
    plan = schedule(read_snapshot(args.snapshot), args.profile, args.patience)
    if args.out:
        args.out.write_text(json.dumps(plan, indent=1) + "\n")
    print(json.dumps(plan["stats"], indent=2))
    return 0


def _parser() -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="kube-lab", description=_ABOUT, formatter_class=raw)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Command, *paths: str) -> argparse.ArgumentParser:
        summary = _HELP[name].partition("\n")[0]
        sub = commands.add_parser(name, help=summary, description=_HELP[name], formatter_class=raw)
        sub.set_defaults(run=run)
        for path in paths:
            sub.add_argument(path, type=Path, metavar=path.upper())
        return sub

    up = command("up", _up, "dir")
    up.add_argument("--scheduler", action="store_true", help="also run a stock kube-scheduler")
    up.add_argument(
        "--controllers", action="store_true", help="also run the workload and volume controllers"
    )
    up.add_argument(
        "--pod-security", action="store_true", help="enforce namespaces' Pod Security labels"
    )
    up.add_argument("--policies", action="store_true", help="honour MutatingAdmissionPolicies")
    command("restart", _restart, "dir")
    command("down", _down, "dir")
    command("which", _which, "program")
    command("load", _load, "dir", "snapshot")
    command("feasible", _feasible, "snapshot")
    command("record", _record, "snapshot", "stem")
    command("replay", _replay, "snapshot", "plan").add_argument(
        "--no-explain", action="store_true", help="skip the second run"
    )
    peer = command("schedule", _schedule, "snapshot")
    peer.add_argument("--profile", choices=PROFILES, default="default")
    peer.add_argument(
        "--patience", type=float, default=math.inf, metavar="SECONDS", help="stop it after so long"
    )
    peer.add_argument("--out", type=Path, metavar="PLAN", help="write the outcome as a plan")
    return parser


def main() -> int:
    args = _parser().parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))  # unwinds, so cleans up
    try:
        status: int = args.run(args)
    except (LabError, OSError) as error:
        print(f"kube-lab: {error}", file=sys.stderr)
        return 2
    return status
