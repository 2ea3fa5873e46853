"""Picks the lines of a failed command's output that tell why it failed."""

from __future__ import annotations

import re
from typing import Iterable

from airflow_meta_plugin.diagnose.failed.logs.records import Record

_RELAYS_OUTPUT = re.compile(r"subprocess|process_utils|ssh|^task\.std|^$", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"error|exception|fatal|fail|panic|denied|refused|not found|no such|no space|cannot|can't|could not|unable to"
    r"|invalid|timed out|killed|abort|segmentation fault|out of memory|does not exist|unbound variable"
)
_NO_COMPLAINT = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w{0,4})\b|\b(?:errors?|fail\w{0,4}) ?[=:] ?0\b"
    # The frames of a Python or Java traceback.
    r'|^  file "|^    raise |^\s{1,8}at |^during handling of|^the above exception'
)
# A file may be called errors.log.
_PATH = re.compile(r"/[\w./-]+")
_MOST_COMPLAINTS = 5
_LAST_LINES = 3


def command_output(latest_first: Iterable[Record]) -> str:
    lines = []
    for record in latest_first:
        if record.message == "Output:" or record.message.startswith("Running command: "):
            break
        if _RELAYS_OUTPUT.search(record.source) and not record.message.startswith("Command exited with return code"):
            lines.append(record.message)
    return "\n".join(reversed(lines))


def telling_lines(lines: list[str]) -> list[str]:
    """The last complaints, whatever followed them; failing that, the last lines."""
    complaints = list(filter(_is_a_complaint, lines))
    return list(dict.fromkeys(complaints))[-_MOST_COMPLAINTS:] or lines[-_LAST_LINES:]


def _is_a_complaint(line: str) -> bool:
    words = _PATH.sub("/", line.lower())
    return bool(_COMPLAINT.search(words)) and not _NO_COMPLAINT.search(words)
