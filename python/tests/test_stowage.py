"""The installed package, as a user would call it."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import stowage

ROOT = Path(__file__).resolve().parents[2]
CLUSTER, JOBS, WORKER = (ROOT / "examples" / f"{n}.yaml" for n in ("cluster", "jobs", "worker"))


def node(name, **allocatable):
    status = {"allocatable": {"pods": 110, **allocatable}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}


def pod(name, cpu):
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def test_a_plan_has_the_commands_json_and_summary_and_can_be_verified():
    plan = stowage.plan(CLUSTER, JOBS, require_all=True, effort="fast", min_free={"memory": "1Gi"})
    assert (plan.ok, plan.to_dict()["summary"]["placed"]) == (False, 9)
    assert str(plan).startswith("Placed 9 of 10")
    assert stowage.verify(plan, CLUSTER, JOBS).ok
    wrong = {"bindings": [{"namespace": "data", "pod": "worker", "node": "gpu-1"}]}
    assert not stowage.verify(wrong, CLUSTER, WORKER).ok


def test_every_command_answers():
    assert "data/worker" in stowage.explain(CLUSTER, WORKER).to_dict()["pods"]
    assert stowage.capacity([node("a", cpu=7)], of=pod("p", 2)).to_dict()["fits"] == 3
    assert len(stowage.rebalance(CLUSTER, max_moves=1).nodes()) == 1
    assert stowage.survive(CLUSTER, each="kubernetes.io/hostname").to_dict()["survives"]
    trace = {"submit": [0, 0], "duration": [10, 10], "cpu": [4, 4]}
    runs = stowage.simulate(node("a", cpu=4), trace, order=["strict", "skip"], window=0).to_dict()
    assert [run["waitSum"] for run in runs["runs"]] == [10, 10]


def test_arrays_are_packed_into_like_or_given_bins():
    sizes = np.array([[6, 1], [6, 1], [4, 9], [4, 9]])
    bins = stowage.plan(sizes, np.array([10, 10])).bins()
    assert len(set(bins)) == 2
    assert bins[0] != bins[1]
    assert sorted(stowage.plan(sizes, np.array([[12, 2], [4, 9]])).bins()) == [-1, 0, 0, 1]
    assert len(set(stowage.plan(np.array([5, 5, 5]), np.array([10])).bins())) == 2
    with pytest.raises(stowage.UsageError, match="whole numbers"):
        stowage.plan(sizes / 7, np.array([10, 10]))


def test_a_heuristic_sees_cards_and_may_choose_one(tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\nn,8000,8000,2,T4\n")
    rows = "".join(f"p{at},100,100,1,600\n" for at in range(3))
    (tmp_path / "pods.csv").write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\n" + rows)

    def last_card_first(packing):
        assert (packing.bins[0].cards, packing.items[0].cards) == ([10**6] * 2, [600_000])
        return [(0, 1), np.int64(0), None]

    plan = stowage.plan(tmp_path / "nodes.csv", tmp_path / "pods.csv", heuristic=last_card_first)
    assert [step["devices"] for step in plan.to_dict()["bindings"]] == [[1], [0]]


def test_faults_are_raised_in_the_commands_words():
    with pytest.raises(stowage.Error, match="absent"):
        stowage.plan("absent.yaml")
    with pytest.raises(stowage.UsageError, match="--efort"):
        stowage.plan(CLUSTER, efort="fast")
    with pytest.raises(stowage.Error, match="packing is invalid"):
        stowage.plan(node("a", cpu=1), pod("p", 2), heuristic=lambda _: [0])
    with pytest.raises(ZeroDivisionError):
        stowage.plan(node("a", cpu=1), pod("p", 1), heuristic=lambda _: [1 // 0])
    with pytest.warns(stowage.InputWarning, match="memory-limit-too-low|missing-queue"):
        stowage.plan(CLUSTER, ROOT / "examples" / "failures" / "gang.yaml")


def test_another_thread_runs_meanwhile_and_its_ctrl_c_ends_the_search():
    sizes = np.random.default_rng(1).integers(1, 400, size=(3000, 10))
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        stowage.plan(sizes, np.full(10, 1000), time_limit=3600)


def test_the_examples_run():
    def run(*words):
        script = ROOT / "python" / "examples" / words[0]
        return subprocess.check_output([sys.executable, script, *words[1:]], text=True)

    assert "first_fit, backfill" in run("researcher.py")
    assert json.loads(run("submitter.py", CLUSTER))["spec"]["parallelism"] == 8
