"""Lets a rule ask for one row, while the database is asked once for all the rows that any rule wants."""

from __future__ import annotations

from typing import Callable, Generic, Iterable, Mapping, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class NotLoaded(Exception):
    """The rule is run again once the batch that it asked is loaded."""


class Batch(Generic[K, V]):
    def __init__(self, load: Callable[[set[K]], Mapping[K, V]], absent: V) -> None:
        self._load = load
        self._absent = absent
        self._loaded: dict[K, V] = {}
        self._wanted: set[K] = set()

    def __getitem__(self, key: K) -> V:
        try:
            return self._loaded[key]
        except KeyError:
            self._wanted.add(key)
            raise NotLoaded from None

    def want(self, keys: Iterable[K]) -> None:
        self._wanted.update(key for key in keys if key not in self._loaded)

    def know(self, values: Mapping[K, V]) -> None:
        self._loaded.update(values)

    def load(self, keys: Iterable[K] = ()) -> None:
        """Loads these, and all that is wanted, now. Only for code that runs once a request."""
        self.want(keys)
        wanted = {key for key in self._wanted if key not in self._loaded}
        self._wanted = set()
        if wanted:
            self._loaded.update({**dict.fromkeys(wanted, self._absent), **self._load(wanted)})
