"""Instants and durations as people type them. A ValueError's argument is a Message that says what is wrong."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, time, timedelta, timezone

from dateutil import parser

from airflow_meta_plugin.core.messages import Message

_UNITS = {
    timedelta(seconds=1): ("s", "sec", "secs", "second", "seconds"),
    timedelta(minutes=1): ("m", "min", "mins", "minute", "minutes"),
    timedelta(hours=1): ("h", "hr", "hrs", "hour", "hours"),
    timedelta(days=1): ("d", "day", "days"),
    timedelta(weeks=1): ("w", "week", "weeks"),
}
_UNIT_BY_NAME = {name: unit for unit, names in _UNITS.items() for name in names}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*")
_LONGEST = timedelta(days=50 * 365)
_YEARS = range(1970, 3000)
EARLIEST_PLAUSIBLE = datetime(_YEARS.start, 1, 1, tzinfo=timezone.utc)


def is_plausible(instant: datetime) -> bool:
    """False for a damaged value such as the year 1 or 9999, on which date arithmetic overflows."""
    return instant.year in _YEARS


def parse_duration(text: str) -> timedelta:
    """`90s`, `2h`, `1h 30m` or `7 days`."""
    duration = _duration(_normalised(text))
    if duration is None:
        raise ValueError(Message("Give a duration with its unit, such as `30m`, `2h` or `7d`."))
    return duration


def parse_instant(text: str, now: datetime, *, end_of_day: bool = False) -> datetime:
    """A date, a date and time, or an age such as `24h`. Without an offset it is UTC."""
    text = _normalised(text)
    age = timedelta(0) if text == "now" else _duration(re.sub(r"\s*ago$", "", text))
    if age is not None:
        return now - age
    text = re.sub(r"[年月]", "-", text).replace("日", " ").upper()
    # dateutil reads UTC+8 the POSIX way, as eight hours west; and a URL turns an offset's + into a space.
    text = re.sub(r"(UTC|GMT)\s*(?=[+-])", "", text)
    text = re.sub(r"(\d:\d\d(?::\d\d(?:\.\d+)?)?) (\d\d:?\d\d)$", _restore_plus, text)
    instant = _date_and_time(text, time.max if end_of_day else time.min)
    return instant.replace(tzinfo=instant.tzinfo or timezone.utc).astimezone(timezone.utc)


def _restore_plus(match: re.Match[str]) -> str:
    is_year = match[2].isdigit() and int(match[2]) in _YEARS
    return match[0] if is_year else f"{match[1]}+{match[2]}"


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def _duration(text: str) -> timedelta | None:
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNIT_BY_NAME for _, unit in amounts):
        return None
    seconds = sum(float(number) * _UNIT_BY_NAME[unit].total_seconds() for number, unit in amounts)
    if seconds > _LONGEST.total_seconds():
        raise ValueError(Message("The longest duration is 50 years."))
    return timedelta(seconds=seconds)


def _date_and_time(text: str, time_of_bare_date: time) -> datetime:
    unreadable = ValueError(Message("Give a time such as `2026-03-01`, `2026-03-01 08:00+02:00`, `24h` or `7d`."))

    def parse(default: datetime, day_first: bool = False) -> datetime:
        try:
            parsed = parser.parse(text, default=default, dayfirst=day_first, tzinfos=_numeric_offset)
            parsed.utcoffset()
        except (ValueError, ArithmeticError):
            raise unreadable from None
        return parsed

    # dateutil fills what is missing from its default, so two different defaults reveal what was typed.
    instant, other = parse(datetime(2000, 1, 1)), parse(datetime(2004, 3, 2, 1))
    if instant.date() != other.date() or instant.year not in _YEARS or str(instant.year) not in text:
        raise unreadable
    if not text.startswith(str(instant.year)) and parse(datetime(2000, 1, 1), day_first=True) != instant:
        raise ValueError(Message("Day and month could be either way round. Put the year first, as in `2026-03-01`."))
    if instant.hour != other.hour:
        return datetime.combine(instant.date(), time_of_bare_date, instant.tzinfo)
    return instant


def _numeric_offset(name: str | None, offset: int | None) -> timezone | None:
    # Abbreviations such as CST name several zones.
    if name and offset is None:
        raise ValueError(name)
    return None if offset is None else timezone(timedelta(seconds=offset))
