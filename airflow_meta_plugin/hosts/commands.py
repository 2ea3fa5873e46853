"""Runs an operation as a command. Nothing is hidden: whoever can read Airflow's configuration can read its database."""

from __future__ import annotations

import argparse
import io
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime, timezone
from importlib.metadata import version
from typing import IO, Iterator

from airflow_meta_plugin.api.operation import NAME, Command, Operation, collect_params
from airflow_meta_plugin.api.operations import commands
from airflow_meta_plugin.checks.results import FAIL, NEEDS_ATTENTION, UNKNOWN, CheckList
from airflow_meta_plugin.core.errors import BadParameter, DiagnosticsError, MissingPrivilege, Unavailable
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import Parameter, unpadded
from airflow_meta_plugin.core.times import parse_instant
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext, airflow_database
from airflow_meta_plugin.hosts.output import write_file
from airflow_meta_plugin.render.formats import chosen_format, exports_of, formats_of, view_of
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.json import error_json, to_json
from airflow_meta_plugin.render.languages import ENGLISH, LANGUAGES, chosen_language, in_every_language
from airflow_meta_plugin.render.terminal import Heading, Paragraph, Terminal

NOW = Parameter("now", Message("Treat this as the current time, for example on a restored backup"), parse_instant)
# The check statuses that give exit status 1, by the value of --fail-on.
_FAILING = {"fail": (FAIL, UNKNOWN), "warn": NEEDS_ATTENTION}


def run_command(argv: list[str], out: IO[str], err: IO[str]) -> int:
    formatter = Formatter()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            arguments = build_parser(formatter).parse_args(argv or ["--help"])
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        formatter = Formatter(chosen_language(arguments.lang))
        if not arguments.output:
            return _answer_or_refuse(arguments, formatter, out, err)
        document = io.StringIO()
        status = _answer_or_refuse(arguments, formatter, document, err)
        if document.getvalue():
            write_file(arguments.output, document.getvalue())
        return status
    except DiagnosticsError as error:
        Terminal(err, formatter).show([Paragraph(error.message)])
        return error.exit_status


def _answer_or_refuse(arguments: argparse.Namespace, formatter: Formatter, out: IO[str], err: IO[str]) -> int:
    try:
        return _answer(arguments, formatter, out, err)
    except DiagnosticsError as error:
        wanted = arguments.format.strip().lower()
        export = exports_of(arguments.operations[-1]).get(wanted)
        if wanted == "json":
            out.write(error_json(error, formatter))
        elif export and export.when_failed and isinstance(error, Unavailable):
            out.write(export.when_failed)
        Terminal(err, formatter).show([Paragraph(error.message)])
        return error.exit_status


def build_parser(formatter: Formatter) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="airflow-meta", description="Read-only diagnostics from Airflow's metadata database."
    )
    parser.add_argument("--version", action="version", version=version("airflow-meta-plugin"))
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command, operations in commands().items():
        description = formatter.plain(command.description)
        subparser = subparsers.add_parser(command.name, help=description, description=description)
        subparser.set_defaults(command=command, operations=operations)
        _add_arguments(subparser, command, operations, formatter)
    subparsers.add_parser("demo", help="Start a local Airflow with the plugin and the example DAGs")
    return parser


def _parameters(command: Command, operations: list[Operation]) -> list[Parameter]:
    by_name = {each.name: each for operation in operations for each in operation.parameters}
    return [each for each in by_name.values() if each not in command.page_only]


def _add_arguments(
    parser: argparse.ArgumentParser, command: Command, operations: list[Operation], formatter: Formatter
) -> None:
    for each in (*_parameters(command, operations), NOW):
        meaning, repeatable = formatter.plain(each.description), each in command.repeatable
        if each in command.positionals:
            metavar = "NAME" if repeatable else each.name.upper().replace("_ID", "")
            parser.add_argument(each.name, nargs="*" if repeatable else "?", metavar=metavar, help=meaning)
        elif repeatable:
            parser.add_argument(f"--{each.name}", action="append", metavar="NAME", help=meaning)
        else:
            flags = ["--search", "-q"] if each.name == "q" else [f"--{each.name.replace('_', '-')}"]
            parser.add_argument(*flags, dest=each.name, help=meaning)
    parser.add_argument("--format", default="", help=f"One of {', '.join(formats_of(operations[-1], 'text'))}")
    parser.add_argument("--output", "-o", metavar="FILE", help="Write to this file, replacing it atomically")
    parser.add_argument("--lang", default=ENGLISH, help=f"One of {', '.join(LANGUAGES)}")
    if operations[-1].open_ended:
        parser.add_argument(
            "--param", "-p", action="append", default=[], metavar="KEY=VALUE", help="A filter; repeatable"
        )
    if CheckList in operations[0].results:
        parser.add_argument(
            "--fail-on",
            type=lambda text: text.strip().lower(),
            choices=list(_FAILING),
            default="fail",
            help="Exit with status 1 if a check has this status or worse. A check that could not run also gives 1, "
            "unless a missing database privilege is the cause",
        )


def _given_params(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The arguments as a URL's query string would hold them."""
    command: Command = arguments.command
    if command.usage_error and not unpadded(getattr(arguments, command.positionals[0].name) or ""):
        raise BadParameter(command.usage_error)
    for each in _parameters(command, arguments.operations):
        given = getattr(arguments, each.name)
        if given is not None:
            yield each.name, ",".join(given) if each in command.repeatable else given
    for param in getattr(arguments, "param", ()):
        name, equals, value = param.partition("=")
        if not equals:
            raise BadParameter(Message("Bad parameter {param}. Write it as `KEY=VALUE`.", param=Code(param)))
        yield name, value


def _answer(arguments: argparse.Namespace, formatter: Formatter, out: IO[str], err: IO[str]) -> int:
    clock = datetime.now(timezone.utc)
    raw_params = collect_params(_given_params(arguments))
    operation: Operation = arguments.operations[-1 if NAME.read(raw_params.get(NAME.name), clock) else 0]
    wanted = chosen_format(operation, arguments.format, "text")
    given = NOW.read(arguments.now, clock)
    request = RequestContext(
        airflow_database(), Viewer.unrestricted(), given or clock, now_is_given=bool(given), spellings=in_every_language
    )
    with Terminal(err, formatter).progress(Message("Reading the metadata database")):
        result = operation.answer(request, raw_params)
    view = view_of(result)
    if wanted == "text":
        Terminal(out, formatter).show([Heading(view.title(result)), *view.blocks(result)])
    elif wanted == "json":
        out.write(to_json(result, formatter))
    else:
        Terminal(out, formatter).write(view.exports[wanted].document(result, formatter, request.now))
        Terminal(err, formatter).show(map(Paragraph, view.exports[wanted].remarks(result)))
    if isinstance(result, CheckList):
        judged = (check for check in result.checks if check.error != MissingPrivilege.code)
        return int(any(check.status in _FAILING[arguments.fail_on] for check in judged))
    return 0
