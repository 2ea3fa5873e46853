"""Reduces an error message to what stays the same throughout one outage.

Ids, counts, dates and paths go. What names the cause stays: a host, a port, a status code, a connection, a table.
In doubt it stays, since two causes in one group mislead more than one cause in two groups.
"""

from __future__ import annotations

import re
from functools import lru_cache
from http import HTTPStatus

# The message is about something that is absent or forbidden, so which one it is matters.
_ABOUT_ONE_THING = re.compile(
    r"no such|not found|not exist|n't exist|n't defined|not defined|"
    r"no module|not_found|nosuch|denied|forbidden|\b40[34]\b",
    re.IGNORECASE,
)
# SQLAlchemy and PostgreSQL append the statement that was running.
_STATEMENT = re.compile(r"\s(\[SQL: |LINE \d+: |\(Background on this error).*", re.DOTALL)
_STATUS_CODES = "|".join(str(status.value) for status in HTTPStatus if status.value >= 400)
_COUNTED = r"(?:rows?|records?|items?|files?|lines?|bytes|[kmg]i?b|ms|s|sec|seconds?|times)\b"
_NUMBERED = (
    r"(?:id|req|request|job|batch|order|run|part|partition|chunk|file|row|line|record|item|query|session|txn|"
    r"transaction|attempt|try|pid|process|customer|user|invoice|offset|shard|page)"
)
_TIME_OR_UUID = re.compile(
    r"""
    (?<!\d)\d{4}[-/]\d\d[-/]\d\d(?:[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?
    | \b\d\d?:\d\d:\d\d(?:\.\d+)? | (?<!\d)\d{8}T\d{4,6}Z? | (?<=_)20\d\d[01]\d[0-3]\d(?=\.[a-z])
    | \b(?:(?:mon|tue|wed|thu|fri|sat|sun),\ )?\d\d?\ (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\ \d{4}
    | (?<![a-z\d])[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12} | \b0x[\da-f]{9,}
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The first alternative that fits decides. Those named `keep…` stay as they are.
_PART = re.compile(
    rf"""
    (?P<keep_name>\b(?:conn_id|connection|variable|module\ named|pool)\ [`'"]?[\w.-]*[a-z][\w.-]*)
    | (?P<keep_program>\bCommand\ '(?:\[')?/(?!tmp/)[\w./-]+)
    | (?P<request>\brequest[\ _-]?id['"]?[:=]\ ?['"]?[\w+/=-]+)
    | (?P<url>(?P<site>\bhttps?://[^/\s'"`]+|\bwith\ url:\ )(?P<rest>/[^\s'"`]*))
    | (?P<keep_site>\b[a-z][\w+.-]*://[^/\s'"`]+ | (?<![\w.-])[a-z][\w.-]*\.(?:com|net|org|io)\b)
    | (?P<path>(?<![\w/])/[\w.~%=:+@?&/-]+ | (?<=[a-z\d])/[\w.~%=:+@?&-]*/[\w.~%=:+@?&/-]* | /[\w.~%=:+@?&-]+\.\w+)
    | (?P<keep_address>\b\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)? | (?<=[a-z])(?<!id):\d{{2,5}}\b)
    | (?P<keep_code>\b(?:status|code|errno|error|exit|exited\ with|port|signal|http|sqlstate)[\s:=_(]{{1,3}}-?\d\w*\b
        (?!\ {_COUNTED})
        | \b(?:ora|sql|tns)-?\d+)
    | (?P<id>(?<![a-z]){_NUMBERED}[\s\#:=_-]{{1,3}}(?:[a-z]*-?\d[a-z\d]*))
    | (?P<keep_status>(?<![\w.,-])(?:{_STATUS_CODES})(?![\w-]|[.,]\d|\ {_COUNTED}))
    | (?P<token>(?<![a-z\d])(?=[a-z]*\d)
        (?:(?=\d*[a-f])[\da-f]{{6,}}|(?=[a-z\d]{{8}})[a-z]*(?:\d+[a-z]+){{2,}}\d*)(?![a-z\d]))
    | (?P<number>\d{{4,}}(?:[.,]\d+)* | (?<![\w.-])-?\d+(?:[.,]\d+)*)
    """,
    re.VERBOSE | re.IGNORECASE,
)


@lru_cache(maxsize=8192)
def essence(message: str, own_names: tuple[str, ...] = ()) -> str:
    """`own_names` are the ids of the task, its DAG and its run, which a message may repeat."""
    message = _STATEMENT.sub("", message)
    is_about_one_thing = bool(_ABOUT_ONE_THING.search(message))
    for name in () if is_about_one_thing else own_names:
        # A plain word, such as `load`, is more likely part of the sentence.
        if name in message and not name.isalpha():
            message = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", "<own>", message)

    def reduced(part: re.Match[str]) -> str:
        kind = part.lastgroup or ""
        if kind.startswith("keep") or (is_about_one_thing and kind == "id" and "_" in part[0]):
            return part[0]
        if kind == "url":
            return part["site"] + (re.sub(r"\d+", "#", part["rest"]) if is_about_one_thing else "#")
        if kind == "path" and is_about_one_thing:
            return re.sub(r"\d+", "#", part[0])
        return re.split(r"[\s#:=_-]", part[0])[0] + " #" if kind == "id" else "#"

    return " ".join(_PART.sub(reduced, _TIME_OR_UUID.sub("0000", message)).split())
