"""A query's rows as HTML. Not a template, because a macro call for each cell took most of the page's time."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any, Callable, Mapping, Sequence

from markupsafe import Markup, escape

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.units import Bytes

if TYPE_CHECKING:
    from airflow_meta_plugin.render.html import Html

Row = Mapping[str, Any]


class Cells:
    """Renders rows with links and state badges.

    `listed` is the kind of thing that each row is, such as "pool", if Airflow has a page that lists them. `pool_bar`
    draws a pool's usage bar.
    """

    def __init__(self, html: Html, listed: str | None, pool_bar: Callable[[Row], str]) -> None:
        self._html, self._links, self._listed, self._pool_bar = html, html.links, listed, pool_bar
        self._why, self._log = html.show(Message("Why?")), html.show(Message("Log"))
        self._airflow = html.show(Message("Airflow"))

    def rows(self, columns: Sequence[str], rows: Sequence[Row]) -> Markup:
        shown_by = [(column, self._shown_by(column)) for column in columns]
        lines = []
        for row in rows:
            cells = ["" if row[column] is None else show(row[column], row) for column, show in shown_by]
            onward = f'<td class="onward">{self._onward(row)}</td>' if "dag_id" in row or self._listed else ""
            lines.append(f"<tr>{onward}<td>{'</td><td>'.join(cells)}</td></tr>\n")
        return Markup("".join(lines))

    def _shown_by(self, column: str) -> Callable[[Any, Row], str]:
        show = self._html.show
        if column.endswith("state"):
            return lambda state, row: f'<span class="state" data-state="{escape(state)}">{escape(state)}</span>'
        if column.endswith(("duration", "_seconds")):
            return lambda seconds, row: show(timedelta(seconds=seconds) if seconds >= 0 else seconds)
        by_name: dict[str, Callable[[Any, Row], str]] = {
            "dag_id": lambda dag_id, row: show(Ref.dag(dag_id)),
            "task_id": self._task,
            "slots": lambda slots, row: self._pool_bar(row),
            "pool": lambda pool, row: show(Ref.named("pool", pool)),
            "bytes": lambda size, row: show(Bytes(size)),
            "stacktrace": lambda trace, row: f"<pre>{escape(trace)}</pre>",
            **dict.fromkeys(("run_id", "last_run_id"), self._run),
            # In a list, a date is a label and is never shown as an age.
            **dict.fromkeys(("logical_date", "next_dagrun"), lambda date, row: show([date])),
        }
        return by_name.get(column, self._plain)

    def _plain(self, value: object, row: Row) -> str:
        return (
            str(value)
            if type(value) in (int, float)
            else escape(value)
            if isinstance(value, str)
            else self._html.show(value)
        )

    def _run(self, run_id: str, row: Row) -> str:
        return self._html.show(Ref.run(row["dag_id"], run_id)) if row.get("dag_id") else escape(run_id)

    def _task(self, task_id: str, row: Row) -> str:
        if not row.get("dag_id"):
            return escape(task_id)
        if row.get("run_id"):
            url = self._links.about("run", _subject(row))
        else:
            url = self._links.page("queries/latest_tasks", dag_id=row["dag_id"], task_id=task_id)
        return f'<a href="{escape(url)}"><code>{escape(task_id)}</code></a>'

    def _onward(self, row: Row) -> str:
        if not row.get("dag_id"):
            return self._in_airflow(Ref.named(self._listed, ""), row, log=False) if self._listed else ""
        subject = _subject(row)
        why = f'<a href="{escape(self._links.about("why", subject))}">{self._why}</a>'
        return f"{why} · {self._in_airflow(subject, row, log=subject.kind == 'task' and row.get('state') == 'failed')}"

    def _in_airflow(self, ref: Ref, row: Row, *, log: bool) -> str:
        url = self._links.airflow(ref, row.get("logical_date"), log=log)
        return f'<a class="leaves" href="{escape(url)}">{self._log if log else self._airflow}</a>'


def _subject(row: Row) -> Ref:
    if row.get("run_id") and row.get("task_id"):
        return Ref.task(row["dag_id"], row["run_id"], row["task_id"], row.get("map_index"))
    return Ref.run(row["dag_id"], row["run_id"]) if row.get("run_id") else Ref.dag(row["dag_id"])
