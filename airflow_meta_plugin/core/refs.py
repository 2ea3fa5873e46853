"""References to DAGs, runs, tasks and named things. As data, they can be linked, or hidden from a viewer."""

from __future__ import annotations

from dataclasses import dataclass

UNMAPPED = -1


@dataclass(init=False)
class Ref:
    """Never changed after it is built. It is not a frozen dataclass, because those are slower to build."""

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
    def dag(cls, dag_id: str) -> DagRef:
        return DagRef("dag", dag_id)

    @classmethod
    def run(cls, dag_id: str, run_id: str) -> RunRef:
        return RunRef("run", dag_id, run_id)

    @classmethod
    def task(cls, dag_id: str, run_id: str, task_id: str, map_index: int | None = UNMAPPED) -> TaskRef:
        """A task instance or, with `map_index` None, every index of the task in that run."""
        return TaskRef("task", dag_id, run_id, task_id, map_index)

    @classmethod
    def named(cls, kind: str, name: str) -> Ref:
        """Anything but a DAG, run or task: a pool, file, asset, component, setting, table, check and so on."""
        return Ref(kind, name=name)

    @classmethod
    def table(cls, name: str) -> Ref:
        return cls.named("table", name)

    @classmethod
    def hidden(cls, count: int) -> Ref:
        return Ref("hidden", count=count)

    @property
    def path(self) -> list[str]:
        """The names from the outermost in, such as DAG, run, task."""
        task = self.task_id
        if task is not None and self.map_index not in (None, UNMAPPED):
            task = f"{task}[{self.map_index}]"
        return [part for part in (self.dag_id, self.run_id, task, self.name) if part is not None]


class DagRef(Ref):
    __slots__ = ()
    dag_id: str


class RunRef(Ref):
    __slots__ = ()
    dag_id: str
    run_id: str


class TaskRef(Ref):
    __slots__ = ()
    dag_id: str
    run_id: str
    task_id: str

    @property
    def in_run(self) -> RunRef:
        return Ref.run(self.dag_id, self.run_id)
