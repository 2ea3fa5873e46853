"""Reads the parts of a lineage one by one, so that a part that is forbidden or too slow leaves the rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, TypeVar

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead

T = TypeVar("T")

_TITLES = {
    "structure": Message("The DAG's structure"),
    "comparison": Message("What changed"),
    "counts": Message("The counts in the graph"),
    "durations": Message("Recent durations"),
    "related": Message("Related runs"),
    "attempts": Message("Earlier tries"),
    "reschedules": Message("Reschedules"),
    "xcoms": Message("XComs"),
    "events": Message("Events, and who cleared or marked tasks"),
    "rendered_fields": Message("Rendered fields"),
    "produces_length": Message("Mapping lengths"),
}


@dataclass
class Sections:
    request: RequestContext
    reads: SharedRead
    dag_id: str
    omitted: list[str] = field(default_factory=list)
    gaps: list[Message] = field(default_factory=list)

    def read(self, name: str, kind: Resource, load: Callable[[Reader], T]) -> T | None:
        if self.dag_id not in self.request.viewer.scope(kind):
            why = missing_permission(kind)
        else:
            try:
                with self.reads.part() as reader:
                    return load(reader)
            except Unavailable as error:
                why = error.message
        self.omitted.append(name)
        self.gaps.append(left_out(_TITLES[name], why))
        return None
