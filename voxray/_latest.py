"""A cache of one value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    """Keeps what was made from some objects until any of them is replaced. They are compared by identity."""

    def __init__(self) -> None:
        self._kept: tuple[tuple[object, ...], T] | None = None

    def get(self, sources: tuple[object, ...], make: Callable[[], T]) -> T:
        kept = self._kept
        if kept is None or any(old is not new for old, new in zip(kept[0], sources, strict=True)):
            self._kept = kept = None  # Frees the device's memory before more is asked for.
            self._kept = kept = sources, make()
        return kept[1]
