"""Compares a heuristic of one's own with the solver, on arrays and over time."""

from collections.abc import Iterator

import numpy as np
import stowage


def first_fit(packing: stowage.Packing) -> Iterator[int | None]:
    for item in packing.items:
        chosen = next((at for at in item.bins if packing.bins[at].fits(item)), None)
        if chosen is not None:
            packing.bins[chosen].take(item)
        yield chosen


random = np.random.default_rng(1)
sizes, capacity = random.integers(10, 50, size=(200, 3)), np.array([100, 100, 100])
for name, heuristic in {"first_fit": first_fit, "stowage": None}.items():
    print(name, "uses", len(set(stowage.plan(sizes, capacity, heuristic=heuristic).bins())), "bins")

status = {"allocatable": {"nvidia.com/gpu": 8, "pods": 110}}
nodes = [{"kind": "Node", "metadata": {"name": f"gpu-{at}"}, "status": status} for at in range(4)]
trace = {
    "submit": np.cumsum(random.integers(0, 120, size=300)),
    "duration": random.integers(60, 900, size=300),
    "gpu": random.choice([1, 1, 2, 4, 8], size=300),
}
print(stowage.simulate(nodes, trace, heuristic=first_fit, algorithm="stowage", order="backfill"))
