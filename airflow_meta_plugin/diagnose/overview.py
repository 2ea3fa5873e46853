"""All that is stuck now, grouped by root cause."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Hashable, Iterator, NamedTuple

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION, Outlook
from airflow_meta_plugin.diagnose.redaction import Reason, Redactor
from airflow_meta_plugin.diagnose.stuck.chains import SEVERITY, Chains
from airflow_meta_plugin.diagnose.stuck.judging import judge_all
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.stuck.rules.dags import is_at_run_limit
from airflow_meta_plugin.diagnose.stuck.rules.limits import scheduled_since
from airflow_meta_plugin.diagnose.stuck.rules.waits import sensing_since
from airflow_meta_plugin.model.facts.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag, Run, Task
from airflow_meta_plugin.model.facts.store import Facts, every_task

MOST_AFFECTED = 100
_HANDED_ON = ("queued", "running", "restarting")


@dataclass(frozen=True)
class Group:
    root: Reason
    outlook: Outlook
    count: int
    # How many of them are tasks, runs and DAGs.
    counts: dict[str, int]
    since: datetime | None
    longest_wait: timedelta | None
    # The longest waiting first, and at most MOST_AFFECTED.
    affected: list[Ref]

    @property
    def held(self) -> list[Message]:
        wordings = (
            Message.counted("{count} task", "{count} tasks", self.counts.get("task", 0)),
            Message.counted("{count} run", "{count} runs", self.counts.get("run", 0)),
            Message.counted("{count} DAG", "{count} DAGs", self.counts.get("dag", 0)),
        )
        return [each for each in wordings if each.params["count"]]


@dataclass(frozen=True)
class Overview:
    groups: list[Group]
    # Over all pages.
    total: int
    needing_action: int
    # Nothing is stuck, though some things may wait for capacity.
    healthy: bool
    headline: Message
    limit: int
    offset: int
    truncated: bool


class _Waiter(NamedTuple):
    subject: Ref
    since: datetime | None
    root: Cause
    outlook: Outlook


def stuck_groups(request: RequestContext, limit: int = 100, offset: int = 0) -> Overview:
    with request.db.read() as reader, closing(Facts(reader, request.now)) as facts:
        redactor = Redactor(request.viewer, facts)
        subjects = dict(_live_work(facts, redactor, facts.all_dags()))
        longest_first = sorted(subjects.items(), key=lambda pair: pair[1] or facts.now)
        facts.load_wanted()
        example_of = examples(facts, [subject for subject, _ in longest_first])
        judged = [subject for subject in subjects if example_of[subject] == subject]
        chains = Chains(judge_all(facts, judged), redactor.may_read)
        stuck = dict(_stuck(chains, judged))
        grouped: dict[Hashable, list[_Waiter]] = {}
        for subject, since in longest_first:
            if verdict := stuck.get(example_of[subject]):
                grouped.setdefault(_group_key(verdict[0]), []).append(_Waiter(subject, since, *verdict))
        roots = {key: waiters[0].root for key, waiters in grouped.items()}
        # These matter before anything waits for them.
        for cause in (*down(facts, "scheduler"), *down(facts, "dag_processor")):
            roots.setdefault(_group_key(cause), cause)
        groups = [_group(facts, redactor, chains, root, grouped.get(key, [])) for key, root in roots.items()]
    groups.sort(key=lambda group: (-SEVERITY[group.outlook], group.root.subject.kind != "component", -group.count))
    outlooks = Counter(group.outlook for group in groups)
    return Overview(
        groups[offset : offset + limit],
        total=len(groups),
        needing_action=outlooks[NEEDS_ACTION],
        healthy=outlooks[CLEARS] == len(groups),
        headline=_headline(outlooks, len(groups), every_dag=request.viewer.scope(Resource.TASKS).everything),
        limit=limit,
        offset=offset,
        truncated=len(groups) > offset + limit,
    )


def overdue_dags(request: RequestContext) -> list[Reason]:
    """The readable DAGs that are well past due with no gate of their own closed, whether or not a scheduler lives."""
    with request.db.read() as reader, closing(Facts(reader, request.now)) as facts:
        redactor = Redactor(request.viewer, facts)
        dags = [dag.ref for dag in facts.all_dags() if _may_be_owed_a_run(facts, dag) and redactor.may_read(dag.ref)]
        causes = judge_all(facts, dags)
        overdue = [cause for ref in dags for cause in causes[ref] if cause.code == "overdue"]
        return [redactor.reason(cause, NEEDS_ACTION) for cause in overdue if cause.own_outlook is NEEDS_ACTION]


def _live_work(facts: Facts, redactor: Redactor, dags: list[Dag]) -> Iterator[tuple[Ref, datetime | None]]:
    """Each readable thing that may be stuck, and since when it has waited."""
    runs = [run for each in facts.live_runs.values() for run in each if redactor.may_read(run.ref)]
    owed = [dag for dag in dags if _may_be_owed_a_run(facts, dag) and redactor.may_read(dag.ref)]
    facts.structures.want([*map(facts.structure_key, runs), *((dag.dag_id, None) for dag in owed)])
    facts.last_runs.want(dag.dag_id for dag in owed)
    facts.load_running_runs({run.dag_id for run in runs})
    for run in runs:
        tasks = (
            [task for task in every_task(facts.tasks[run.id]) if task.state not in FINISHED]
            if run.state == "running"
            else []
        )
        if tasks and redactor.may_read(tasks[0].ref):
            yield from ((task.ref, _waiting_since(facts, redactor, run, task)) for task in tasks)
        else:
            yield run.ref, run.waiting_since
    running = {(run.dag_id, run.run_id) for run in runs if run.state == "running"}
    for task in facts.tasks_under_way:
        # It holds a slot, whatever the state of its run.
        if task.state in _HANDED_ON and task[:2] not in running and redactor.may_read(task.ref):
            yield task.ref, task.queued_dttm
    for dag in owed:
        due = dag.next_dagrun_create_after
        yield dag.ref, due if due and due < facts.now else None


def _waiting_since(facts: Facts, redactor: Redactor, run: Run, task: Task) -> datetime | None:
    if task.state == "scheduled":
        return scheduled_since(run, task)
    if task.state in (None, "queued"):
        return (task.queued_dttm if task.state else None) or run.start_date
    if task.state == "up_for_reschedule":
        return redactor.shown(sensing_since(facts, task)) or run.start_date
    return task.start_date or run.start_date


def _may_be_owed_a_run(facts: Facts, dag: Dag) -> bool:
    if dag.is_paused:
        return False
    if dag.is_broken:
        return True
    # At its limit, the DAG's runs speak for it.
    if not dag.is_active or dag.is_manual or is_at_run_limit(facts, dag):
        return False
    due = dag.next_dagrun_create_after
    if is_scheduled_on_assets(dag):
        return dag.dag_id in facts.queued_updates or (due <= facts.now if due else dag.next_dagrun is not None)
    return due is None or due <= facts.now


def _stuck(chains: Chains, subjects: list[Ref]) -> Iterator[tuple[Ref, tuple[Cause, Outlook]]]:
    for subject in subjects:
        first = chains.reasons(subject)[0]
        if not first.moving:
            outlook, ending = chains.outlook(first), chains.ending(subject)
            # A DAG whose assets have no known producer is idle, not stuck.
            stuck = outlook is NEEDS_ACTION if subject.kind == "dag" else SEVERITY[outlook] or ending.notable
            if stuck and not (ending.root.quiet and outlook is not NEEDS_ACTION):
                yield subject, (ending.root, outlook)


def _group_key(root: Cause) -> Hashable:
    return root.group or (root.code, root.subject)


def _group(facts: Facts, redactor: Redactor, chains: Chains, root: Cause, waiters: list[_Waiter]) -> Group:
    outlook = max([CLEARS, chains.outlook(root), *{each.outlook for each in waiters}], key=SEVERITY.__getitem__)
    reason = redactor.reason(root, chains.outlook(root))
    since = next((each.since for each in waiters if each.since), reason.since)
    return Group(
        reason,
        outlook,
        len(waiters),
        dict(Counter(each.subject.kind for each in waiters)),
        since,
        max(facts.now - since, timedelta(0)) if since else None,
        [each.subject for each in waiters[:MOST_AFFECTED]],
    )


def _headline(outlooks: Counter[Outlook], total: int, *, every_dag: bool) -> Message:
    if outlooks[NEEDS_ACTION]:
        return Message.counted("{count} problem needs action.", "{count} problems need action.", outlooks[NEEDS_ACTION])
    if total > outlooks[CLEARS]:
        return Message("Nothing is known to need action, but some waits may never end.")
    if total:
        return Message("Nothing needs action. Some work waits, and will go on by itself.")
    return (
        Message("Nothing is stuck.") if every_dag else Message("Nothing is stuck in the DAGs whose tasks you may read.")
    )
