"""Workloads that `stowage generate` does not write."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES_IN_RACK = 16


def _selector(_: str, nodes: int, rng: random.Random) -> Json:
    racks = [f"rack-{rng.randrange(nodes) // NODES_IN_RACK}" for _ in range(6)]
    test = {"key": "rack", "operator": rng.choice(["In", "NotIn"]), "values": racks}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [test]}]}}}


def _anti_affinity(app: str, _nodes: int, _rng: random.Random) -> Json:
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME}
    return {"podAntiAffinity": {REQUIRED: [term]}}


# What each job has of its own, as its affinity.
VARIETIES: dict[str, Callable[[str, int, random.Random], Json]] = {
    "node selectors": _selector,
    "anti-affinity groups": _anti_affinity,
    "images": lambda *_: {},
}


def _node(at: int, images: list[Json]) -> Json:
    labels = {HOSTNAME: f"node-{at}", "rack": f"rack-{at // NODES_IN_RACK}"}
    room = {"cpu": "32", "memory": "128Gi", "pods": "110", "ephemeral-storage": "400Gi"}
    metadata = {"name": f"node-{at}", "labels": labels}
    return {"kind": "Node", "metadata": metadata, "status": {"allocatable": room, "images": images}}


def _job(app: str, affinity: Json, rng: random.Random) -> Json:
    requests = {"cpu": f"{rng.randint(1, 20) * 100}m", "memory": f"{rng.randint(1, 30) * 256}Mi"}
    container = {"image": f"example.com/{app}:1", "resources": {"requests": requests}}
    spec = {"containers": [container], "affinity": affinity}
    template = {"metadata": {"labels": {"app": app}}, "spec": spec}
    return {
        "kind": "Job",
        "metadata": {"name": app},
        "spec": {"parallelism": 20, "template": template},
    }


def write_varied(path: Path, variety: str, nodes: int, seed: int) -> None:
    """As many jobs of twenty pods as nodes, no two alike in the variety."""
    rng = random.Random(seed)
    with path.open("w") as file:
        for at in range(nodes):
            held = rng.choices(range(nodes), k=20 if variety == "images" else 0)
            images = [{"names": [f"example.com/app-{n}:1"], "sizeBytes": 2 * 10**8} for n in held]
            job = _job(f"app-{at}", VARIETIES[variety](f"app-{at}", nodes, rng), rng)
            print(json.dumps(_node(at, images)), json.dumps(job), sep="\n", file=file)


def _yaml_lines(value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, field in value.items():
            if isinstance(field, dict | list) and field:
                indent = "  " if isinstance(field, dict) else ""
                yield f"{key}:"
                yield from (indent + line for line in _yaml_lines(field))
            else:
                yield f"{key}: {json.dumps(field)}"
    elif isinstance(value, list) and value:
        for item in value:
            yield from (("  " if at else "- ") + line for at, line in enumerate(_yaml_lines(item)))
    else:
        yield json.dumps(value)


def write_yaml(path: Path, source: Path) -> None:
    """A JSON file in the block style that kubectl prints."""
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in _yaml_lines(json.loads(source.read_text())))
