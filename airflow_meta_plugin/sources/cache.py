"""A cache that is bounded in size, for the threads of one process."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Generic, Hashable, TypeVar

Value = TypeVar("Value")


class BoundedCache(Generic[Value]):
    """Drops the oldest entries first."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._writing = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: Hashable, value: Value, size: int) -> None:
        with self._writing:
            if replaced := self._entries.pop(key, None):
                self._room += replaced[1]
            self._entries[key] = (value, size)
            self._room -= size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
