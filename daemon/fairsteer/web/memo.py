"""Keeps the newest results, so that many visitors cost what one does."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_Result = TypeVar("_Result")


class Memo(Generic[_Result]):
    def __init__(self, most: int = 64) -> None:
        self._most, self._working = most, threading.Lock()
        self._kept: dict[Hashable, tuple[Hashable, _Result]] = {}

    def get(self, key: Hashable, version: Hashable, make: Callable[[], _Result]) -> _Result:
        """Makes one result at a time. A result that is kept never waits for another."""
        if kept := self._current(key, version):
            return kept[1]
        with self._working:
            kept = self._current(key, version) or (version, make())
            others = [item for item in self._kept.items() if item[0] != key]
            self._kept = dict([*others, (key, kept)][-self._most :])
            return kept[1]

    def _current(self, key: Hashable, version: Hashable) -> tuple[Hashable, _Result] | None:
        kept = self._kept.get(key)
        return kept if kept and kept[0] == version else None
