"""URLs of our pages and of Airflow's, as paths below Airflow's base URL."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, urlencode

from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.db.release.ui_paths import airflow_path, query_string

URL_PREFIX = "/diagnostics"
_QUERY_FOR_KIND = {"file": "import_errors", "component": "job_heartbeats"}


@dataclass(frozen=True)
class Links:
    # The path of Airflow's base URL, without a trailing slash.
    base: str = ""

    def page(self, path: str, /, **parameters: object) -> str:
        given = {name: value for name, value in parameters.items() if value not in (None, "")}
        query = urlencode(given, errors="replace")
        return f"{self.base}{URL_PREFIX}/{quote(path, errors='replace')}" + (f"?{query}" if query else "")

    def about(self, path: str, ref: Ref) -> str:
        """One of our pages, for a DAG, run or task."""
        map_index = None if ref.map_index == UNMAPPED else ref.map_index
        ids = query_string(dag_id=ref.dag_id, run_id=ref.run_id, task_id=ref.task_id, map_index=map_index)
        return f"{self.base}{URL_PREFIX}/{path}?{ids}"

    def ref(self, ref: Ref) -> str | None:
        """The URL of our page about it, or None if there is none."""
        if ref.dag_id is not None:
            return self.about("run", ref)
        if ref.kind in ("table", "query", "check"):
            return self.page(f"{'queries' if ref.kind == 'query' else ref.kind + 's'}/{ref.name}")
        if ref.kind == "pool":
            return self.page("queries/pools", q=ref.name)
        return self.page(f"queries/{_QUERY_FOR_KIND[ref.kind]}") if ref.kind in _QUERY_FOR_KIND else None

    def airflow(self, ref: Ref, logical_date: datetime | None = None, *, log: bool = False) -> str | None:
        path = airflow_path(ref, logical_date, log=log)
        return path and self.base + path
