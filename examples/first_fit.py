#!/usr/bin/env python3
"""First-fit decreasing, for `stowage bench --external 'python3 examples/first_fit.py'`."""

import json
import sys

request = json.load(sys.stdin)
items, bins = request["items"], request["bins"]
choices = [-1] * len(items)
for index in sorted(range(len(items)), key=lambda index: -sum(items[index]["size"])):
    item = items[index]
    for at in request["binSets"][item["binSet"]] if "binSet" in item else range(len(bins)):
        left = [room - size for room, size in zip(bins[at]["room"], item["size"], strict=True)]
        # Shares of GPUs go on the fullest cards with room.
        cards = sorted(bins[at].get("cards", []))
        shares = item.get("cards", []) if cards else []
        roomy = [card for card, room in enumerate(cards) if shares and room >= shares[0]]
        if all(amount >= 0 for amount in left) and len(roomy) >= len(shares):
            for card, share in zip(roomy, shares, strict=False):
                cards[card] -= share
            bins[at], choices[index] = {"room": left, "cards": cards}, at
            break
print(*choices)
