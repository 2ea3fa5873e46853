"""What a reason code is."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from airflow_meta_plugin.core.messages import Message


class Outlook(enum.Enum):
    FINE = "fine"
    CLEARS_ITSELF = "clears_itself"
    UNKNOWN = "unknown"
    NEEDS_ACTION = "needs_action"


FINE, CLEARS, UNKNOWN, NEEDS_ACTION = Outlook
SEVERITY = {FINE: 0, CLEARS: 0, UNKNOWN: 1, NEEDS_ACTION: 2}


@dataclass(frozen=True, eq=False)
class ReasonCode:
    name: str
    # None for the outlook of its culprits.
    outlook: Outlook | None
    # Also the summary, for a viewer who may not read the rows behind the real one.
    meaning: Message
    advice: Message
    # The overview lists it even while it clears itself.
    notable: bool = False
    # Its outlook for something that waits for the subject to run, where that differs.
    for_others: Outlook | None = None


NOTHING_TO_DO = Message("Nothing needs doing.")
SEE_CULPRIT = Message("This continues by itself once what it is waiting for has finished.")
SKIP_COUNTS_AS_DONE = Message("`depends_on_past` treats a skipped task as done, so later runs go ahead without it.")
