"""Runs a page as a command. Whoever can read Airflow's configuration can read its database, so nothing is hidden."""

from __future__ import annotations

import argparse
import io
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime, timezone
from importlib.metadata import version
from typing import IO

from airflow_meta_plugin.core.errors import DiagnosticsError, Unavailable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter
from airflow_meta_plugin.core.times import parse_instant
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext, airflow_database
from airflow_meta_plugin.hosts.output import write_file
from airflow_meta_plugin.pages.page import NAME, Command
from airflow_meta_plugin.pages.registry import COMMANDS
from airflow_meta_plugin.pages.render.data import to_json
from airflow_meta_plugin.pages.render.languages import ENGLISH, LANGUAGES, chosen_language
from airflow_meta_plugin.pages.render.terminal import Heading, Paragraph, Terminal
from airflow_meta_plugin.pages.render.words import Formatter
from airflow_meta_plugin.pages.requests import chosen_format, error_json, formats_of, raw_parameters

NOW = Parameter("now", Message("Judge ages against this time, as for a restored backup"), parse_instant)


def run_command(argv: list[str], out: IO[str], err: IO[str]) -> int:
    words = Formatter()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            arguments = build_parser(words).parse_args(argv or ["--help"])
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        words = Formatter(chosen_language(arguments.lang))
        if not arguments.output:
            return _answer_or_refuse(arguments, words, out, err)
        document = io.StringIO()
        status = _answer_or_refuse(arguments, words, document, err)
        if document.getvalue():
            write_file(arguments.output, document.getvalue())
        return status
    except DiagnosticsError as error:
        Terminal(err, words).show([Paragraph(error.message)])
        return error.exit_status


def _answer_or_refuse(arguments: argparse.Namespace, words: Formatter, out: IO[str], err: IO[str]) -> int:
    try:
        return _answer(arguments.command, arguments, words, out, err)
    except DiagnosticsError as error:
        wanted = arguments.format.strip().lower()
        export = arguments.command.page.exports.get(wanted)
        if wanted == "json":
            out.write(error_json(error, words))
        elif export and export.when_failed and isinstance(error, Unavailable):
            out.write(export.when_failed)
        Terminal(err, words).show([Paragraph(error.message)])
        return error.exit_status


def build_parser(words: Formatter) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="airflow-meta", description="Read-only diagnostics from Airflow's metadata database."
    )
    parser.add_argument("--version", action="version", version=version("airflow-meta-plugin"))
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        description = words.plain(command.description)
        subparser = subparsers.add_parser(command.name, help=description, description=description)
        subparser.set_defaults(command=command)
        for each in command.positionals:
            metavar = each.name.upper().replace("_ID", "")
            subparser.add_argument(each.name, nargs="?", metavar=metavar, help=words.plain(each.description))
        for each in (*command.options, NOW):
            flags = ["--search", "-q"] if each.name == "q" else [f"--{each.name.replace('_', '-')}"]
            subparser.add_argument(*flags, dest=each.name, help=words.plain(each.description))
        formats = formats_of(command.named_page or command.page, "text")
        subparser.add_argument("--format", default="", help=f"One of {', '.join(formats)}")
        subparser.add_argument("--output", "-o", metavar="FILE", help="Write to this file, replacing it in one step")
        subparser.add_argument("--lang", default=ENGLISH, help=f"One of {', '.join(LANGUAGES)}")
        command.add_arguments(subparser)
    subparsers.add_parser("demo", help="Start a local Airflow with the plugin and the example DAGs")
    return parser


def _answer(command: Command, arguments: argparse.Namespace, words: Formatter, out: IO[str], err: IO[str]) -> int:
    clock = datetime.now(timezone.utc)
    given = ((each.name, getattr(arguments, each.name)) for each in (*command.positionals, *command.options))
    typed = raw_parameters(
        [*((name, text) for name, text in given if text is not None), *command.more_parameters(arguments)]
    )
    page = command.page
    if command.named_page and NAME.read(typed.get("name"), clock):
        page = command.named_page
    wanted = chosen_format(page, arguments.format, "text")
    request = RequestContext(airflow_database(), Viewer.unrestricted(), NOW.read(arguments.now, clock) or clock)
    with Terminal(err, words).progress(Message("Reading the metadata database")):
        view = page.answer(request, typed)
    if wanted == "text":
        Terminal(out, words).show([Heading(view.title), *view.blocks(view.result)])
    elif wanted == "json":
        out.write(to_json(view.result, words))
    else:
        Terminal(out, words).write(page.exports[wanted].render(view.result, words))
        Terminal(err, words).show(map(Paragraph, page.exports[wanted].remarks(view.result)))
    return command.exit_status(view.result, arguments)
