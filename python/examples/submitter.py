"""A pipeline's step: prints the largest form of a job that fits the cluster in a dump."""

import json
import sys
from typing import Any

import stowage


def job(workers: int) -> dict[str, Any]:
    main = {"name": "main", "image": "example.com/etl", "resources": {"requests": {"cpu": 4}}}
    template = {"spec": {"restartPolicy": "Never", "containers": [main]}}
    spec = {"parallelism": workers, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "etl"}, "spec": spec}


for workers in (32, 16, 8, 4):
    answer = stowage.plan(sys.argv[1], job(workers), job="etl", gang=True, require_all=True)
    if answer.ok:
        print(json.dumps(job(workers)))
        break
else:
    sys.exit(answer.summary)
