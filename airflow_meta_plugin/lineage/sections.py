"""Reads the parts of a lineage one by one, so that a part that is forbidden or too slow leaves the rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, TypeVar

from airflow_meta_plugin.core.errors import BadSetting, Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.permissions import needed_to_read
from airflow_meta_plugin.core.viewer import missing_permission
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead

T = TypeVar("T")

# Each section's title, and the tables whose rows it shows. The viewer needs the permission for those.
_SECTIONS = {
    "structure": (Message("The DAG's structure"), ["serialized_dag"]),
    "comparison": (Message("What changed"), ["dag_run", "task_instance"]),
    "counts": (Message("The counts in the graph"), ["task_instance"]),
    "related": (Message("Related runs"), ["dag_run"]),
    "attempts": (Message("Earlier tries"), ["task_fail", "task_instance_history"]),
    "reschedules": (Message("Reschedules"), ["task_reschedule"]),
    "xcoms": (Message("XComs"), ["xcom"]),
    "events": (Message("Events, and who cleared or marked tasks"), ["log"]),
    "rendered_fields": (Message("Rendered fields"), ["rendered_task_instance_fields"]),
    "produces_length": (Message("Mapping lengths"), ["task_map"]),
}


@dataclass
class Sections:
    request: RequestContext
    reads: SharedRead
    dag_id: str
    omitted: list[str] = field(default_factory=list)
    gaps: list[Message] = field(default_factory=list)

    def read(self, name: str, load: Callable[[Reader], T]) -> T | None:
        """None if the section cannot be read. It is then listed in `omitted`, and `gaps` says why."""

        def in_one_part() -> T:
            with self.reads.part() as reader:
                return load(reader)

        return self.gather(name, in_one_part)

    def gather(self, name: str, load: Callable[[], T]) -> T | None:
        """As `read`, for a section that uses `reads` by itself."""
        title, tables = _SECTIONS[name]
        missing = [each for each in needed_to_read(tables) if self.dag_id not in self.request.viewer.scope(each)]
        if missing:
            why = missing_permission(missing[0])
        else:
            try:
                return load()
            except (Unavailable, BadSetting) as error:
                why = error.message
        self.omitted.append(name)
        self.gaps.append(left_out(title, why))
        return None
