"""Links to Diagnostics from Airflow's own pages. Schedulers and tasks load this module, so it imports lazily."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from airflow_meta_plugin.render.links import Links

# Airflow 3 fills these in.
_TABS = {
    "dag": "dag_id={DAG_ID}",
    "dag_run": "dag_id={DAG_ID}&run_id={RUN_ID}",
    "task_instance": "dag_id={DAG_ID}&run_id={RUN_ID}&task_id={TASK_ID}&map_index={MAP_INDEX}",
}


def external_views() -> list[dict[str, str]]:
    """Airflow 3's menu entry, and its tabs on the pages of a DAG, a run and a task instance."""
    links = _links()
    menu = {"name": "Diagnostics", "href": links.page(""), "destination": "nav", "url_route": "diagnostics"}
    tabs = [
        {**menu, "href": f"{links.page('why')}?{query}", "destination": page, "url_route": f"diagnostics_{page}"}
        for page, query in _TABS.items()
    ]
    return [menu, *tabs]


def task_buttons() -> list[Any]:
    """Airflow 2's button on every task instance. On Airflow 3 such a link would make each task write an XCom."""
    from airflow.models import BaseOperatorLink

    class WhyLink(BaseOperatorLink):
        name = "Diagnostics"

        def get_link(self, operator: Any, *, ti_key: Any) -> str:
            from airflow_meta_plugin.core.refs import Ref

            return _links().about("why", Ref.task(ti_key.dag_id, ti_key.run_id, ti_key.task_id, ti_key.map_index))

    return [WhyLink()]


def _links() -> Links:
    from airflow_meta_plugin.db.release.ui_paths import airflow_url
    from airflow_meta_plugin.render.links import Links

    return Links(urlsplit(airflow_url()).path)
