"""How a type of result is shown. JSON needs no declaration: it is the result's own fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Callable, Generic, Iterable, Mapping, TypeVar

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.terminal import Block

R = TypeVar("R")


@dataclass(frozen=True)
class Export(Generic[R]):
    """A further format, such as CSV. One named `html` is a whole document, and replaces both page and terminal text."""

    content_type: str
    render: Callable[[R, Formatter], str]
    # What the format has no room for, such as "there are more rows". The command prints it to standard error.
    remarks: Callable[[R], Iterable[Message]] = lambda result: ()
    # If set, a browser downloads the document under this name.
    file_name: Callable[[R], str] | None = None
    # What the command writes if the database gives no answer, so that a collector does not keep stale output.
    when_failed: str | None = None
    # If true, a last line says when the answer was computed.
    dated: bool = False

    def document(self, result: R, formatter: Formatter, now: datetime) -> str:
        dateline = f"\n{formatter.plain(Message('As of {time}', time=now))}\n" if self.dated else ""
        return self.render(result, formatter) + dateline


@dataclass(frozen=True)
class Subject:
    """The DAG, run or task that a page is about. All its pages share one header."""

    ref: Ref
    logical_date: datetime | None = None


@dataclass(frozen=True)
class View(Generic[R]):
    result_type: type[R]
    title: Callable[[R], Message]
    # The page's body, below `templates/`.
    template: str
    # The command's output.
    blocks: Callable[[R], Iterable[Block]] = lambda result: ()
    # By the name that `format` takes.
    exports: Mapping[str, Export[R]] = field(default_factory=dict)
    subject: Callable[[R], Subject | None] = lambda result: None
