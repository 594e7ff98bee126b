from collections.abc import Callable

VERSION: str

def call(
    words: list[str], heuristic: Callable[[str], str] | None
) -> tuple[int, str, list[tuple[str, str]]]: ...
