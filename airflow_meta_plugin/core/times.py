"""Instants and durations as people type them. A ValueError's argument is a Message that says what is wrong."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, time, timedelta, timezone, tzinfo
from functools import partial
from typing import NamedTuple

import pendulum
from dateutil import parser

from airflow_meta_plugin.core.messages import Code, Message

_UNITS = {
    timedelta(seconds=1): ("s", "sec", "secs", "second", "seconds", "秒"),
    timedelta(minutes=1): ("m", "min", "mins", "minute", "minutes", "分", "分钟"),
    timedelta(hours=1): ("h", "hr", "hrs", "hour", "hours", "小时", "个小时"),
    timedelta(days=1): ("d", "day", "days", "天"),
    timedelta(weeks=1): ("w", "week", "weeks", "周"),
}
_UNIT_BY_NAME = {name: unit for unit, names in _UNITS.items() for name in names}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([^\W\d_]+)\.?\s*")
_AROUND_AN_AGE = re.compile(r"^an? (?=\w+ ago$)|^(the )?(last|past|最近|过去|近)\s*|\s*(ago|以?[前内])$")
_DAYS = {0: "today 今天 今日", -1: "yesterday 昨天 昨日", -2: "前天", 1: "tomorrow 明天 明日"}
_DAYS_FROM_TODAY = {name: days for days, names in _DAYS.items() for name in names.split()}
_NAMED_DAY = re.compile(f"^({'|'.join(_DAYS_FROM_TODAY)})")
_ZONE_NAME = re.compile(r"\s([A-Za-z]+(?:/[A-Za-z][\w+-]*){1,2})\s*$", re.ASCII)
_OFFSET = re.compile(r"\s*(?:utc|gmt)\s*(?:([+ -])\s*(\d\d?)(?::([0-5]\d))?)?$")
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
    """A date, a date and time, `yesterday`, or an age such as `last 24 hours`, in UTC.

    The text is read as UTC unless it ends in an offset or a zone's name. Forms append the zone that the page shows.
    """
    text, zone = split_zone(text)
    age = _age(text)
    if age is not None:
        return now - age
    today = now.astimezone(zone).date()
    text = _NAMED_DAY.sub(lambda day: f"{today + timedelta(days=_DAYS_FROM_TODAY[day[0]])} ", text)
    text = re.sub(r"[年月]", "-", text).replace("日", " ").upper()
    text = re.sub(r"(?<=\d)点(?:(\d\d?)分?)?", lambda hour: f":{hour[1] or 0:0>2}", text)
    # dateutil reads UTC+8 the POSIX way, as eight hours west; and a URL turns an offset's + into a space.
    text = re.sub(r"(UTC|GMT)\s*(?=[+-])", "", text)
    text = re.sub(r"(\d:\d\d(?::\d\d(?:\.\d+)?)?) (\d\d:?\d\d)$", _restore_plus, text)
    instant = _date_and_time(text, time.max if end_of_day else time.min, _abbreviations(zone, now))
    return instant.replace(tzinfo=instant.tzinfo or zone).astimezone(timezone.utc)


class Period(NamedTuple):
    # Both are included.
    start: datetime
    end: datetime


def parse_period(text: str, now: datetime) -> Period:
    """The whole of a bare date, or of `3 days ago`. A time covers its second, since pages show no fractions."""
    bare, zone = split_zone(text)
    age = _age(bare)
    if age and not age % timedelta(days=1):
        day = (now - age).astimezone(zone).date()
        return Period(*(datetime.combine(day, each, zone).astimezone(timezone.utc) for each in (time.min, time.max)))
    start, end = parse_instant(text, now), parse_instant(text, now, end_of_day=True)
    return Period(start, end) if start != end else second_of(start)


def second_of(instant: datetime) -> Period:
    return Period(instant, instant if instant.microsecond else instant.replace(microsecond=999_999))


def split_zone(text: str) -> tuple[str, tzinfo]:
    """The text in lower case without a last `Asia/Shanghai` or `UTC+8`, and that zone. UTC if there is none."""
    # A log has its times in brackets.
    text = re.sub(r"^\s*\[(.*)\]", r"\1", text)
    named = _ZONE_NAME.search(text)
    if named:
        try:
            return _normalised(text[: named.start()]), pendulum.timezone(named[1])
        except Exception:
            # Each version of pendulum raises errors of its own.
            unknown = Message("{zone} is not a time zone. Try `Asia/Shanghai` or `UTC+8`.", zone=Code(named[1]))
            raise ValueError(unknown) from None
    text = _normalised(text)
    offset = _OFFSET.search(text)
    if offset is None or int(offset[2] or 0) > 23:
        return text, timezone.utc
    east = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
    return text[: offset.start()], timezone(-east if offset[1] == "-" else east)


def _age(text: str) -> timedelta | None:
    if text in ("now", "现在"):
        return timedelta(0)
    amount = _AROUND_AN_AGE.sub("", text)
    # As in "last hour".
    return _UNIT_BY_NAME[amount] if amount != text and amount in _UNIT_BY_NAME else _duration(amount)


def _restore_plus(match: re.Match[str]) -> str:
    is_year = match[2].isdigit() and int(match[2]) in _YEARS
    return match[0] if is_year else f"{match[1]}+{match[2]}"


def _normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _duration(text: str) -> timedelta | None:
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNIT_BY_NAME for _, unit in amounts):
        return None
    seconds = sum(float(number) * _UNIT_BY_NAME[unit].total_seconds() for number, unit in amounts)
    if seconds > _LONGEST.total_seconds():
        raise ValueError(Message("The longest duration is 50 years."))
    return timedelta(seconds=seconds)


def _abbreviations(zone: tzinfo, now: datetime) -> dict[str | None, timedelta | None]:
    """The zone's short names in winter and summer, such as EST and EDT, with their offsets."""
    seasons = (datetime(now.year, month, 1, tzinfo=timezone.utc).astimezone(zone) for month in (1, 7))
    return {each.tzname(): each.utcoffset() for each in seasons}


def _date_and_time(text: str, time_of_bare_date: time, abbreviations: dict[str | None, timedelta | None]) -> datetime:
    unreadable = ValueError(Message("Give a time such as `24h`, `yesterday`, `2026-03-01` or `2026-03-01 08:00`."))

    def parse(default: datetime, day_first: bool = False) -> datetime:
        try:
            parsed = parser.parse(text, default=default, dayfirst=day_first, tzinfos=partial(_offset, abbreviations))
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


def _offset(
    abbreviations: dict[str | None, timedelta | None], name: str | None, seconds: int | None
) -> timezone | None:
    offset = abbreviations.get(name) if seconds is None else timedelta(seconds=seconds)
    # Abbreviations such as CST name several zones, so only those of the zone that was given count.
    if name and offset is None:
        raise ValueError(name)
    return None if offset is None else timezone(offset)
