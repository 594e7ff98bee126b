"""Figures in words, and tables of them in Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[str]]

    def markdown(self) -> str:
        head, *body = (f"| {' | '.join(cells)} |" for cells in [self.columns, *self.rows])
        return "\n".join([f"## {self.title}\n", head, "|---" * len(self.columns) + "|", *body])


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def times(over: float, under: float) -> str:
    return f"{figure(over / under)} ({duration(over)} / {duration(under)})"


def share(part: int, whole: int) -> str:
    return f"{100 * part / max(1, whole):.1f}%"


def above(nodes: int, bound: int) -> str:
    return f"{share(nodes - bound, bound)} ({nodes:,} / {bound:,})"
