"""Names of things, kept as data so that a renderer can link them and a viewer's scope can hide them."""

from __future__ import annotations

from dataclasses import dataclass

UNMAPPED = -1


@dataclass(init=False)
class Ref:
    """Never changed. Not frozen, as that makes it dearer to build, and each live task has one."""

    __slots__ = ("_hash", "count", "dag_id", "kind", "map_index", "name", "run_id", "task_id")

    kind: str
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    map_index: int | None
    name: str | None
    count: int | None

    def __init__(
        self,
        kind: str,
        dag_id: str | None = None,
        run_id: str | None = None,
        task_id: str | None = None,
        map_index: int | None = None,
        name: str | None = None,
        count: int | None = None,
    ) -> None:
        self.kind, self.name, self.count = kind, name, count
        self.dag_id, self.run_id, self.task_id, self.map_index = dag_id, run_id, task_id, map_index
        self._hash = hash((dag_id, run_id, task_id, map_index, name))

    def __hash__(self) -> int:
        return self._hash

    @classmethod
    def dag(cls, dag_id: str) -> Ref:
        return cls("dag", dag_id)

    @classmethod
    def run(cls, dag_id: str, run_id: str) -> Ref:
        return cls("run", dag_id, run_id)

    @classmethod
    def task(cls, dag_id: str, run_id: str, task_id: str, map_index: int | None = UNMAPPED) -> Ref:
        """A task instance or, with `map_index` None, every index of the task in that run."""
        return cls("task", dag_id, run_id, task_id, map_index)

    @classmethod
    def named(cls, kind: str, name: str) -> Ref:
        """Anything but a DAG, run or task: a pool, file, asset, component, setting, table, check and so on."""
        return cls(kind, name=name)

    @classmethod
    def table(cls, name: str) -> Ref:
        return cls.named("table", name)

    @classmethod
    def hidden(cls, count: int) -> Ref:
        return cls("hidden", count=count)

    @property
    def path(self) -> list[str]:
        """The names from the outermost in, such as DAG, run, task."""
        task = self.task_id
        if task is not None and self.map_index not in (None, UNMAPPED):
            task = f"{task}[{self.map_index}]"
        return [part for part in (self.dag_id, self.run_id, task, self.name) if part is not None]
