"""Where a plan leaves the replicas of a generated cluster, counted without stowage's help."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from .derived import Json

ZONE = "topology.kubernetes.io/zone"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Availability:
    nodes: int
    services: int
    """Those with several replicas placed."""
    crowded: int
    """Pods that prefer to be apart by host, beyond the first of their service on a node."""
    on_one_node: int
    in_one_zone: int


def _prefers_apart(spec: Json) -> bool:
    spreads = spec.get("topologySpreadConstraints", [])
    is_soft = any(spread["whenUnsatisfiable"] == "ScheduleAnyway" for spread in spreads)
    return is_soft or PREFERRED in spec.get("affinity", {}).get("podAntiAffinity", {})


class Replicas:
    """The pods other than DaemonSets'. Generated names differ across namespaces."""

    def __init__(self, cluster: Path) -> None:
        self.zones: dict[str, str] = {}
        self.apps: dict[str, str] = {}
        self.homes: dict[str, str] = {}
        self.prefer_apart: set[str] = set()
        for item in json.loads(cluster.read_bytes())["items"]:
            metadata = item["metadata"]
            owner = metadata.get("ownerReferences", [{}])[0].get("kind")
            if item["kind"] == "Node":
                self.zones[metadata["name"]] = metadata["labels"][ZONE]
            elif item["kind"] == "Pod" and owner != "DaemonSet":
                self.apps[metadata["name"]] = metadata["labels"]["app"]
                if "nodeName" in item["spec"]:
                    self.homes[metadata["name"]] = item["spec"]["nodeName"]
                if _prefers_apart(item["spec"]):
                    self.prefer_apart.add(metadata["labels"]["app"])

    def homes_after(self, plan: Json) -> dict[str, str]:
        moved = {step["pod"]: step["to"] for step in plan["moves"]}
        return self.homes | moved | {step["pod"]: step["node"] for step in plan["bindings"]}

    def availability(self, homes: dict[str, str]) -> Availability:
        nodes_of: dict[str, list[str]] = defaultdict(list)
        for pod, node in homes.items():
            nodes_of[self.apps[pod]].append(node)
        several = {app: nodes for app, nodes in nodes_of.items() if len(nodes) > 1}
        apart = [nodes for app, nodes in several.items() if app in self.prefer_apart]
        return Availability(
            nodes=len(set(homes.values())),
            services=len(several),
            crowded=sum(len(nodes) - len(set(nodes)) for nodes in apart),
            on_one_node=sum(len(set(nodes)) == 1 for nodes in several.values()),
            in_one_zone=sum(len({self.zones[n] for n in nodes}) == 1 for nodes in several.values()),
        )

    def pods_on_freed_nodes(self, plan: Json) -> int:
        in_use = set(self.homes_after(plan).values())
        return sum(node not in in_use for node in self.homes.values())
