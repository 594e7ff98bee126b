"""Turns Python values into the files and words of a command line."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from ._results import Result, UsageError


@runtime_checkable
class Array(Protocol):
    """Such as NumPy's."""

    def tolist(self) -> Any: ...


Input: TypeAlias = (
    "str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Array | Result"
)

_DURATIONS = {"time_limit", "window", "rebalance_every", "min_age"}
_DOCUMENTS = {"of", "add_nodes", "prices", "kinds", "config"}
_RESERVED = {"output", "format", "help"}


class Files:
    """Holds, in a folder, the inputs that are not files already."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count = 0

    def paths(self, inputs: Sequence[Input]) -> list[str]:
        arrays = [value for value in inputs if isinstance(value, Array)]
        if not arrays:
            return [self._path(value) for value in inputs]
        if not len(arrays) == len(inputs) - isinstance(inputs[0], Result) == 2:
            raise UsageError("arrays come as two inputs alone: the sizes, then the capacities")
        packing = self._vectors(_whole(arrays[0], "sizes"), _whole(arrays[1], "capacities"))
        return [*(self._path(plan) for plan in inputs[:-2]), packing]

    def flags(self, flags: Mapping[str, object]) -> Iterator[str]:
        for name, value in flags.items():
            flag = "--" + name.replace("_", "-")
            if name in _RESERVED:
                raise UsageError(f"{name} is not taken here; the result has its JSON and summary")
            if value is True:
                yield flag
            elif value is not None and value is not False:
                yield from (f"{flag}={word}" for word in self._words(name, value))

    def _words(self, name: str, value: object) -> list[str]:
        if isinstance(value, Mapping):
            return [self._path(value)] if name in _DOCUMENTS else [f"{k}={value[k]}" for k in value]
        if isinstance(value, list | tuple):
            if value and all(isinstance(part, Mapping) for part in value):
                return [self._path(value)]
            words = [word for part in value for word in self._words(name, part)]
            return [",".join(words)] if name == "add_nodes" else words
        if isinstance(value, timedelta):
            value = value.total_seconds()
        if name in _DURATIONS and isinstance(value, int | float):
            return [f"{round(value * 1000)}ms" if value else "0s"]
        return [os.fspath(value) if isinstance(value, os.PathLike) else str(value)]

    def _new(self, ending: str) -> Path:
        self._count += 1
        return self._folder / f"input-{self._count}.{ending}"

    def _write(self, ending: str, text: str) -> str:
        path = self._new(ending)
        path.write_text(text, encoding="utf-8")
        return str(path)

    def _path(self, value: Input) -> str:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        if isinstance(value, Result):
            return self._write("json", value.json)
        if isinstance(value, Mapping) and "submit" in value:
            path = self._new("csv")
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([list(value), *zip(*value.values(), strict=True)])
            return str(path)
        if isinstance(value, Mapping | list | tuple):
            return self._write("json", json.dumps(value, default=_plain))
        raise TypeError(f"an input is a path, a dict, a list of dicts or an array, not {value!r}")

    def _vectors(self, sizes: list[list[int]], capacities: list[list[int]]) -> str:
        """One row of capacities is for as many bins as are needed, and several are a bin each."""
        if len(capacities[0]) == 1 and len(sizes[0]) == len(capacities) > 1:
            capacities = [[row[0] for row in capacities]]
        if len(capacities[0]) != len(sizes[0]):
            raise UsageError("sizes and capacities must have the same number of columns")
        if len(capacities) == 1:
            lines = [[len(sizes[0])], capacities[0], [len(sizes)], *([*row, 1] for row in sizes)]
            return self._write("vbp", "".join(" ".join(map(str, row)) + "\n" for row in lines))

        def amounts(row: list[int]) -> dict[str, int]:
            return {f"stowage/size-{at + 1}": amount for at, amount in enumerate(row)}

        objects: list[dict[str, Any]] = []
        for at, row in enumerate(capacities):
            status = {"allocatable": {**amounts(row), "pods": len(sizes)}}
            objects.append({"kind": "Node", "metadata": {"name": f"bin-{at}"}, "status": status})
        for at, row in enumerate(sizes):
            spec = {"containers": [{"name": "item", "resources": {"limits": amounts(row)}}]}
            objects.append({"kind": "Pod", "metadata": {"name": f"item-{at}"}, "spec": spec})
        return self._path(objects)


def _plain(value: object) -> object:
    """YAML parsers make dates of timestamps."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Array):
        return value.tolist()
    raise TypeError(f"{value!r} cannot be part of a Kubernetes object")


def _whole(array: Array, name: str) -> list[list[int]]:
    """A flat array becomes a column."""
    values = array.tolist()
    values = values if isinstance(values, list) else [values]
    rows = [row if isinstance(row, list) else [row] for row in values]
    cells = [cell for row in rows for cell in row]
    if not cells or not all(isinstance(c, int | float) and c >= 0 and c % 1 == 0 for c in cells):
        raise UsageError(f"{name} must be rows of whole numbers from 0 up; scale fractions first")
    return [[int(cell) for cell in row] for row in rows]
