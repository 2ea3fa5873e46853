"""Parameters of pages, queries and commands: declared once, parsed in one place."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Callable, Mapping, Sequence

from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.times import parse_duration, parse_instant

MAX_LIMIT = 1000
MAX_TEXT_LENGTH = 2000
_MAX_INTEGER = 2**31 - 1
# Whitespace, and the zero-width characters that ride along when an id is copied from a chat.
_PADDING = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")
# NUL and lone surrogates, which cannot be sent to every database.
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

# Turns text into a value, given the present time. Raises ValueError with a Message.
Parser = Callable[[str, datetime], Any]


def unpadded(raw: str) -> str:
    return _PADDING.sub("", raw)


def text(raw: str, now: datetime) -> str:
    return raw


def keyword(raw: str, now: datetime) -> str:
    return raw.lower()


def duration(raw: str, now: datetime) -> timedelta:
    return parse_duration(raw)


def last_instant(raw: str, now: datetime) -> datetime:
    """As the end of a range, a bare date includes its whole day."""
    return parse_instant(raw, now, end_of_day=True)


def integer(minimum: int, maximum: int = _MAX_INTEGER) -> Parser:
    def parse(raw: str, now: datetime) -> int:
        if re.fullmatch(r"[+-]?(\d{1,10}|\d{1,3}(,\d{3}){1,3})", raw):
            number = int(raw.replace(",", ""))
            if minimum <= number <= maximum:
                return number
        raise ValueError(Message("Give a whole number from {minimum} to {maximum}.", minimum=minimum, maximum=maximum))

    return parse


@dataclass(frozen=True)
class _OneOf:
    choices: tuple[str, ...]

    def __call__(self, raw: str, now: datetime) -> str:
        choice = re.sub(r"[\s-]+", "_", raw.lower())
        if choice not in self.choices:
            raise ValueError(Message("Give one of {choices}.", choices=[Code(each) for each in self.choices]))
        return choice


def one_of(*choices: str) -> Parser:
    return _OneOf(choices)


@dataclass(frozen=True)
class Parameter:
    name: str
    description: Message
    parse: Parser = text
    # The default as text; it is parsed like any other value.
    default: str | None = None

    @property
    def choices(self) -> tuple[str, ...]:
        """What a form may offer."""
        return self.parse.choices if isinstance(self.parse, _OneOf) else ()

    def read(self, raw: str | None, now: datetime) -> Any:
        """The parsed value. Blank means not given, as a form sends its empty fields."""
        if len(raw or "") > MAX_TEXT_LENGTH:
            raise self._refusal(Message("It is longer than {length} characters.", length=MAX_TEXT_LENGTH))
        raw = unpadded(raw or "") or self.default
        if raw is None:
            return None
        if UNSTORABLE.search(raw):
            raise self._refusal(Message("It holds a character that no database can store."))
        try:
            return self.parse(raw, now)
        except ValueError as error:
            unusable = Message(
                "{name} cannot be {typed}. {hint}", name=Code(self.name), typed=Code(raw), hint=error.args[0]
            )
            raise BadParameter(unusable) from None

    def _refusal(self, why: Message) -> BadParameter:
        return BadParameter(Message("Bad parameter {name}. {why}", name=Code(self.name), why=why))


def read_parameters(declared: Sequence[Parameter], raw_params: Mapping[str, str], now: datetime) -> dict[str, Any]:
    """Parses every declared parameter. An unknown one is refused, since ignoring a filter would mislead."""
    names = [parameter.name for parameter in declared]
    for name in raw_params:
        if name not in names:
            known = [Code(each) for each in names] or Message("no parameters")
            unknown = Message("Unknown parameter {name}. Accepted here: {known}.", name=Code(name[:100]), known=known)
            raise BadParameter(unknown)
    return {parameter.name: parameter.read(raw_params.get(parameter.name), now) for parameter in declared}


def check_needs(values: Mapping[str, Any], needs: Mapping[str, str]) -> None:
    """Refuses a parameter that is given without the one that it needs."""
    for given, missing in needs.items():
        if values[given] is not None and values[missing] is None:
            raise BadParameter(
                Message("The parameter {given} needs {missing} too.", given=Code(given), missing=Code(missing))
            )


# Each id needs the one above it: a run id means nothing without a DAG id.
NESTED_IDS = {"run_id": "dag_id", "task_id": "run_id", "map_index": "task_id"}
DAG_ID = Parameter("dag_id", Message("The DAG's id"))
RUN_ID = Parameter("run_id", Message("The run's id"))
TASK_ID = Parameter("task_id", Message("The task's id"))
MAP_INDEX = Parameter("map_index", Message("One index of a mapped task"), integer(-1))
SEARCH = Parameter("q", Message("Part of a name, in any letter case"))
SINCE = Parameter("since", Message("From this time, such as 24h, yesterday or 2026-03-01 08:00"), parse_instant)
UNTIL = Parameter("until", Message("Up to this time; a bare date includes its day"), last_instant)
LIMIT = Parameter("limit", Message("Rows per page, at most 1,000"), integer(1, MAX_LIMIT), "100")
OFFSET = Parameter("offset", Message("Rows to skip"), integer(0), "0")
