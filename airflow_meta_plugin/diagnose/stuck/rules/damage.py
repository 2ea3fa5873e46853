"""Rows with a value that Airflow never writes. What the scheduler makes of them is unknown."""

from __future__ import annotations

from typing import Hashable

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence

_ADVICE = Message("Correct the value in Airflow or in the database. The scheduler's log may show an error about it.")


def damaged(subject: Ref, value: Evidence, source: Access | None = None) -> Cause:
    summary = Message(
        "{subject} cannot be diagnosed: {column} holds a value that Airflow never writes.",
        subject=subject,
        column=Code(f"{value.table}.{value.column}"),
    )
    owner = value.about or subject
    group: tuple[Hashable, ...] = (value.column, owner)
    return Cause("unexplained", subject, summary, [value], [owner], advice=_ADVICE, source=source, group=group)


def unreadable(subject: Ref) -> Cause:
    summary = Message(
        "{subject} cannot be diagnosed: its row, or one that it depends on, holds a value that Airflow never writes.",
        subject=subject,
    )
    return Cause("unexplained", subject, summary, advice=_ADVICE)
