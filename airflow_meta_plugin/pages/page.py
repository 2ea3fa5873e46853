"""What a page and a command are."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Iterator, Mapping

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.pages.render.terminal import Block, Paragraph
from airflow_meta_plugin.pages.render.words import Formatter

# The last part of a path such as tables/<name>; for the command, its NAME.
NAME = Parameter("name", Message("Which one to show; without it, all are listed"))


@dataclass(frozen=True)
class Export:
    """A format beyond JSON and text. One named `html` is a whole document, and replaces both the page and the text."""

    content_type: str
    render: Callable[[Any, Formatter], str]
    # What the format has no room to say, such as that there are more rows. The command prints it to standard error.
    remarks: Callable[[Any], Iterable[Message]] = lambda result: ()
    file_name: Callable[[Any], str] | None = None
    # What the command writes when it has no answer, so that whoever reads its output does not keep an old one.
    when_failed: str | None = None


@dataclass(frozen=True)
class View:
    """A result, and how to show it."""

    result: Any
    title: Any
    template: str
    blocks: Callable[[Any], Iterable[Block]]


@dataclass(frozen=True)
class Page:
    # Below /diagnostics/. One that ends in /<name> gets that part as the parameter `name`.
    path: str
    # Parses the parameters as they were typed, and answers. May put a View in an error's `partial`.
    answer: Callable[[RequestContext, Mapping[str, str]], View]
    # Its label among the tabs, if it is one.
    tab: Message | None = None
    exports: Mapping[str, Export] = field(default_factory=dict)
    # Answers a browser instead of `answer`, leaving what is slow for the page's script to fetch.
    quick_answer: Callable[[RequestContext, Mapping[str, str]], View] | None = None

    @property
    def section(self) -> str:
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class Command:
    name: str
    description: Message
    page: Page
    # Parameters given by position; all are optional here, and the page says which it needs.
    positionals: tuple[Parameter, ...] = ()
    # Parameters given as --an-option.
    options: tuple[Parameter, ...] = ()
    # Answers instead of `page` when NAME is given.
    named_page: Page | None = None
    # For arguments of other shapes: adds them, and turns them into parameters.
    add_arguments: Callable[[argparse.ArgumentParser], None] = lambda parser: None
    more_parameters: Callable[[argparse.Namespace], Iterable[tuple[str, str]]] = lambda arguments: ()
    exit_status: Callable[[Any, argparse.Namespace], int] = lambda result, arguments: 0


def next_page(result: Any) -> Iterator[Block]:
    """For a paged result: how the command gets the rest, if there is any."""
    if result.truncated:
        offset = str(result.offset + result.limit)
        yield Paragraph(Message("There is more: go on with `--offset {offset}`.", offset=offset))
