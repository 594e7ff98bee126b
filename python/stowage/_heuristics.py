"""A packing heuristic as a Python function."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import SupportsIndex, TypeAlias


@dataclass
class Item:
    name: str
    size: list[int]
    cards: list[int]
    """The millionths that it needs of each of so many GPU cards."""
    bins: Sequence[int]
    """The bins that its selectors and tolerations allow."""


@dataclass
class Bin:
    name: str
    room: list[int]
    cards: list[int]
    """The millionths that are free of each GPU card, where they are tracked one by one."""
    used: bool

    def fits(self, item: Item) -> bool:
        has_room = all(size <= room for size, room in zip(item.size, self.room, strict=True))
        return has_room and (not self.cards or len(self._cards_for(item)) == len(item.cards))

    def take(self, item: Item, card: int | None = None) -> None:
        """Counts the item here: on that card, or as stowage would on the fullest with room."""
        self.room = [room - size for size, room in zip(item.size, self.room, strict=True)]
        for at in self._cards_for(item) if card is None else [card]:
            self.cards[at] -= item.cards[0]
        self.used = True

    def _cards_for(self, item: Item) -> list[int]:
        roomy = (at for at, room in enumerate(self.cards) if item.cards and room >= item.cards[0])
        return sorted(roomy, key=self.cards.__getitem__)[: len(item.cards)]


@dataclass
class Packing:
    """The items of one priority, and the bins as they are before any of those is placed."""

    resources: list[str]
    items: list[Item]
    bins: list[Bin]
    seed: int
    time_limit: float | None


Choice: TypeAlias = SupportsIndex | tuple[SupportsIndex, SupportsIndex] | None
"""A bin, a bin and a card, or None or -1 to leave the item out."""
Heuristic: TypeAlias = Callable[[Packing], Iterable[Choice]]


class Adapter:
    """Speaks the protocol of `--external`, and keeps what the function raises."""

    def __init__(self, heuristic: Heuristic) -> None:
        self._heuristic = heuristic
        self.raised: BaseException | None = None

    def __call__(self, request: str) -> str:
        try:
            return " ".join(map(_word, self._heuristic(_packing(request))))
        except BaseException as error:
            self.raised = error
            raise


def _packing(text: str) -> Packing:
    request = json.loads(text)
    bins = [Bin(b["name"], b["room"], b.get("cards", []), b["used"]) for b in request["bins"]]
    sets: dict[int | None, Sequence[int]] = dict(enumerate(request["binSets"]))
    sets[None] = range(len(bins))
    items = [
        Item(i["name"], i["size"], i.get("cards", []), sets[i.get("binSet")])
        for i in request["items"]
    ]
    return Packing(request["resources"], items, bins, request["seed"], request["timeLimit"])


def _word(choice: Choice) -> str:
    parts = choice if isinstance(choice, tuple) else (-1 if choice is None else choice,)
    return ":".join(str(part.__index__()) for part in parts)
