"""The terminal blocks for one reason, shared by `status` and `why`."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.render.terminal import Block, Excerpt, Facts, Grid, Link, Paragraph

_CULPRITS_SHOWN = 5


def reason_blocks(reason: Reason, *, with_evidence: bool) -> Iterator[Block]:
    yield Paragraph(reason.summary)
    yield from map(Paragraph, reason.history)
    if reason.failure:
        yield from failure_blocks(reason.failure, with_excerpt=with_evidence)
    named = [each for each in reason.culprits if each.kind != "hidden"]
    more = len(named[_CULPRITS_SHOWN:]) + reason.more_culprits
    culprits = [
        *named[:_CULPRITS_SHOWN],
        *([Message("{count} more", count=more)] if more else []),
        *reason.culprits[len(named) :],
    ]
    yield Facts(
        [
            (Message("Subject"), reason.subject),
            (Message("Since"), reason.since),
            (reason.until_label, reason.until),
            *(("" if position else Message("Look at"), each) for position, each in enumerate(culprits)),
        ]
    )
    yield Link(Message("Log"), reason.log)
    if with_evidence:
        yield Grid(
            [Message("Evidence"), Message("Value"), Message("Belongs to")],
            [
                [f"{each.table}.{each.column}", "NULL" if each.value is None else each.value, each.about]
                for each in reason.evidence
            ],
        )
    yield from plan_blocks(reason.plan)


def plan_blocks(plan: Plan) -> Iterator[Block]:
    if not plan:
        return
    is_short = not plan.note and len(plan.steps) == 1
    yield Paragraph(Message("Fix: {advice}", advice=plan.steps[0].text if is_short else plan.note or ""))
    for number, step in enumerate(() if plan.is_long else plan.steps, 1):
        if not is_short:
            yield Paragraph(Message("Step {number}: {step}", number=number, step=step.text))
        yield Link(Message("In Airflow"), step.link)
    if plan.effects:
        yield Paragraph(Message("What to expect: {effects}", effects=sentences(*plan.effects)))
    if plan.command:
        yield Paragraph(plan.command)


def failure_blocks(failure: Failure, *, with_excerpt: bool) -> Iterator[Block]:
    for cause in failure.error.causes if failure.error else ():
        yield Paragraph(Message("Caused by {error}", error=Code(" ".join(f"{cause.type}: {cause.message}".split()))))
    if failure.history:
        yield Paragraph(failure.history)
    if with_excerpt:
        yield Excerpt(failure.excerpt)


def why_command(ref: Ref, name: str = "why") -> Code:
    index = ["--map-index", ref.map_index] if ref.map_index is not None and ref.map_index >= 0 else []
    ids = [each for each in (ref.dag_id, ref.run_id, ref.task_id) if each is not None]
    return Code.command("airflow-meta", name, *index, *["--"] * any(each.startswith("-") for each in ids), *ids)
