#!/usr/bin/env python3
"""First-fit decreasing, for `stowage bench --external 'python3 examples/first_fit.py'`."""

import json
import sys

request = json.load(sys.stdin)
items, rooms = request["items"], [entry["room"] for entry in request["bins"]]
choices = [-1] * len(items)
for index in sorted(range(len(items)), key=lambda index: -sum(items[index]["size"])):
    item = items[index]
    for at in request["binSets"][item["binSet"]] if "binSet" in item else range(len(rooms)):
        left = [room - size for room, size in zip(rooms[at], item["size"], strict=True)]
        if all(amount >= 0 for amount in left):
            rooms[at], choices[index] = left, at
            break
print(*choices)
