"""Checks that DAG files are parsed, and that DAGs get their runs."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.from_diagnosis import findings_for
from airflow_meta_plugin.checks.results import FAIL, NOT_APPLICABLE, OK, WARN, CheckOutcome, Finding, gravest
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Setting, seconds
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.records import error_is_about
from airflow_meta_plugin.db.release.thresholds import thresholds
from airflow_meta_plugin.db.sql.conditions import in_scope
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules.dags import inactive
from airflow_meta_plugin.diagnose.stuck.survey import dags_owed_a_run
from airflow_meta_plugin.model.facts.store import GRACE
from airflow_meta_plugin.queries import dags as dag_queries

UNPARSED = seconds(
    "stale_dag_seconds", 900, "How long past Airflow's parse interval an active DAG may go without being parsed."
)
VANISHED = seconds("vanished_dag_seconds", 86400, "For how long an unpaused DAG that has vanished is reported.")
PARSE_TIME = seconds("slow_parse_seconds", 15, "How long one DAG file may take to parse. Airflow records it from 3.1.")
PARSE_LAG = seconds(
    "parse_lag_seconds", 300, "How long past Airflow's parse interval a file may wait while others are being parsed."
)
CHURN = Setting("versions_per_day", 20, "New versions of one DAG in a day, without a change to its file, that warn.", 1)


@check(
    Message("Import errors"),
    Message("Fails if a DAG file does not import."),
    cost=Cost.QUICK,
    needs=(Resource.IMPORT_ERRORS,),
)
def import_errors(context: CheckContext) -> CheckOutcome:
    errors = context.select(dag_queries.import_errors)
    # A traceback can quote a secret, and a check's text travels to tickets and chats.
    columns = errors.selected_columns
    rows, count = context.first_rows(errors.with_only_columns(columns.filename, columns.timestamp))
    if not count:
        return CheckOutcome(OK, Message("No DAG file has an import error."))
    return CheckOutcome(
        FAIL,
        Message.counted("{count} DAG file does not import.", "{count} DAG files do not import.", count),
        [
            Finding(
                FAIL,
                Ref.named("file", row.filename or "?"),
                Message("The file last failed to import at {time}.", time=row.timestamp),
            )
            for row in rows
        ],
        Message(
            "Read the traceback in the query {query}, and correct the file. Until then, the file's DAGs get no new "
            "runs.",
            query=Ref.named("query", "import_errors"),
        ),
        count=count,
    )


@check(
    Message("Stale DAGs"),
    Message(
        "Warns if an unpaused DAG has recently become inactive without an import error, or if an active DAG has not "
        "been parsed for a long time. Fails if a DAG has become inactive with runs unfinished."
    ),
    cost=Cost.QUICK,
    needs=(Resource.DAGS,),
    settings=(UNPARSED, VANISHED),
)
def stale_dags(context: CheckContext) -> CheckOutcome:
    diagnosis, now = context.diagnosis, context.now
    limit, window = thresholds().parse_interval.length + context.duration(UNPARSED), context.duration(VANISHED)
    # A broken file's DAGs are not parsed either, but that is for `import_errors` to say.
    ages = {
        dag: now - dag.last_parsed_time
        for dag in diagnosis.load.all_dags()
        if dag.last_parsed_time and dag.dag_id in context.scope and not (dag.has_error_row or dag.is_subdag)
    }
    diagnosis.load.reads.require("import_error")
    newest_first = sorted(ages, key=ages.__getitem__)
    vanished = [dag for dag in newest_first if not (dag.is_active or dag.is_paused) and ages[dag] <= window]
    unparsed = [dag for dag in newest_first if dag.is_active and ages[dag] > limit]
    count = len(vanished) + len(unparsed)
    limits = {"limit": limit, "window": window}
    if not count:
        fresh = Message(
            "Every active DAG was parsed within {limit}, and no unpaused DAG disappeared within {window}.", **limits
        )
        return CheckOutcome(OK, fresh)
    if vanished:
        diagnosis.load.components()
    gone = (cause for dag in vanished[: context.wanted] for cause in inactive(diagnosis.facts, dag.dag_id))
    # Without unfinished runs, it was most likely removed on purpose.
    live = diagnosis.load.backlog().by_dag if vanished else {}
    waiting = {dag_id for dag_id in live if diagnosis.redactor.may_read(Ref.run(dag_id, ""))}
    findings = [
        each if each.subject and each.subject.dag_id in waiting else replace(each, status=WARN)
        for each in findings_for(context, gone)
    ]
    for dag in unparsed[: context.wanted]:
        findings.append(Finding(WARN, dag.ref, Message("It was last parsed {age} ago.", age=ages[dag])))
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} DAG has not been parsed for over {limit}, or disappeared within the last {window}.",
            "{count} DAGs have not been parsed for over {limit}, or disappeared within the last {window}.",
            count,
            **limits,
        ),
        findings,
        Message(
            "The database cannot tell a deleted file from one that is no longer parsed. If the file exists, check the "
            "DAG processor: its log, its `--num-runs`, and `dag_stale_not_seen_duration` where Airflow has it. "
            "If the DAG was removed on purpose, pause it or delete it in Airflow."
        ),
        count=count,
    )


def _unbroken_dags(context: CheckContext) -> list[Any]:
    """A broken file's DAGs are not parsed either, but that is for `import_errors` to say."""
    dag, error = context.tables.dag, context.tables.import_error
    top_level = [dag.c.is_subdag.isnot(True)] if dag.has("is_subdag") else []
    return [in_scope(dag.c.dag_id, context.scope), ~sa.exists().where(error_is_about(error, dag)), *top_level]


@check(
    Message("Slow parsing"),
    Message(
        "Warns if a DAG file takes long to parse, or waits long for its turn while the DAG processor parses others. "
        "Airflow 2 records no parse time, so there only the wait is judged."
    ),
    cost=Cost.MODERATE,
    needs=(Resource.DAGS,),
    settings=(PARSE_TIME, PARSE_LAG),
)
def slow_parsing(context: CheckContext) -> CheckOutcome:
    dag = context.tables.dag
    time_limit = context.duration(PARSE_TIME)
    lag_limit = thresholds().parse_interval.length + context.duration(PARSE_LAG)
    # Against the newest parse and not the clock, so that a dead processor is not taken for a slow one.
    newest = context.reader.value(sa.select(sa.func.max(dag.c.last_parsed_time)).where(dag.c.is_active))
    took = sa.func.max(dag.c.last_parse_duration) if dag.has("last_parse_duration") else sa.null()
    files = context.reader.rows(
        sa.select(dag.c.fileloc, sa.func.max(dag.c.last_parsed_time), took, sa.func.min(dag.c.dag_id))
        .where(dag.c.is_active, dag.c.last_parsed_time.isnot(None), *_unbroken_dags(context))
        .group_by(dag.c.fileloc)
    )
    if not files:
        return CheckOutcome(NOT_APPLICABLE, Message("There is no active DAG."))
    measured = sorted(
        ((timedelta(seconds=took or 0), newest - parsed, name or "?", dag_id) for name, parsed, took, dag_id in files),
        reverse=True,
    )
    findings = [
        Finding(
            WARN,
            Ref.named("file", name),
            Message("It takes {time} to parse.", time=time)
            if time > time_limit
            else Message("It was last parsed {lag} before the most recently parsed file.", lag=lag),
        )
        for time, lag, name, _ in measured
        if time > time_limit or lag > lag_limit
    ]
    summary = Message(
        "The longest that a file has waited to be parsed again is {lag}; the limit is {limit}.",
        lag=max(lag for _, lag, _, _ in measured),
        limit=lag_limit,
    )
    if dag.has("last_parse_duration"):
        slowest = {"time": measured[0][0], "limit": time_limit, "wait": summary}
        summary = Message("The slowest file parses in {time}; the limit is {limit}. {wait}", **slowest)
    else:
        context.notes.append(
            Message("This Airflow does not record how long a file takes. `airflow dags report` times it.")
        )
    slow = next((dag_id for time, _, _, dag_id in measured if time > time_limit), None)
    behind = max(((lag, dag_id) for _, lag, _, dag_id in measured if lag > lag_limit), default=None)
    advice = sentences(slow and _for_a_slow_file(slow), behind and _for_a_long_wait(behind[1])) if findings else None
    return CheckOutcome(WARN if findings else OK, summary, findings, advice)


def _for_a_slow_file(dag_id: str) -> Message:
    return Message(
        "Start with the file of {dag}: move heavy imports, `Variable.get` and network calls from its top level into "
        "its tasks. Once it takes longer than `[core] dagbag_import_timeout`, 30 seconds by default, it fails to "
        "import.",
        dag=Ref.dag(dag_id),
    )


def _for_a_long_wait(dag_id: str) -> Message:
    # Both settings moved to another section together.
    section = thresholds().parse_interval.setting.split()[0]
    return Message(
        "The file of {dag} waits longest to be parsed. If the host has spare cores, double {setting}, which is 2 by "
        "default, and restart the process that parses DAGs. List files without DAGs in `.airflowignore`. `airflow "
        "dags report` shows which files are slow.",
        dag=Ref.dag(dag_id),
        setting=Code(f"{section} parsing_processes"),
    )


_OWED = ("overdue", "start_date_moves")


@check(
    Message("Overdue DAGs"),
    Message(
        "Fails if a DAG's next run is well past due and has not been created, although the DAG is unpaused, parses, "
        "and is under its limit of active runs. Also fails if a moving `start_date` keeps putting its first run off."
    ),
    cost=Cost.MODERATE,
    needs=(Resource.DAGS,),
)
def overdue_dags(context: CheckContext) -> CheckOutcome:
    diagnosis = context.diagnosis
    dags = [dag.ref for dag in dags_owed_a_run(diagnosis)]
    diagnosis.judge(dags)
    if diagnosis.stopped:
        raise diagnosis.stopped
    # Whether or not a scheduler lives, but not a DAG that has only just become due.
    overdue = (cause for dag in dags for cause in diagnosis.chains.reasons(dag) if cause.code in _OWED)
    reasons = [diagnosis.reason(cause) for cause in overdue if cause.own_outlook is NEEDS_ACTION]
    if not reasons:
        return CheckOutcome(OK, Message("No DAG's next run is overdue by more than {limit}.", limit=GRACE))
    return CheckOutcome(
        FAIL,
        Message.counted(
            "{count} DAG is not getting its runs.", "{count} DAGs are not getting their runs.", len(reasons)
        ),
        [Finding(FAIL, reason.subject, reason.summary) for reason in reasons],
        sentences(
            any(reason.code == "overdue" for reason in reasons)
            and Message("First see whether the check {scheduler} passes.", scheduler=Ref.named("check", "scheduler")),
            *{reason.advice.msgid: reason.advice for reason in reasons}.values(),
        ),
    )


@check(
    Message("DAGs that keep changing"),
    Message("Warns if a DAG gains many versions in a day although its file stays the same. Airflow 3 only."),
    cost=Cost.MODERATE,
    needs=(Resource.DAGS,),
    settings=(CHURN,),
)
def version_churn(context: CheckContext) -> CheckOutcome:
    limit = context[CHURN]
    if not context.tables.has("dag_version"):
        return CheckOutcome(NOT_APPLICABLE, Message("This Airflow keeps no DAG versions."))
    version, code = context.tables.dag_version, context.tables.dag_code
    versions = sa.func.count().label("versions")
    sources = sa.func.count(sa.func.coalesce(code.c.source_code_hash, "").distinct()).label("sources")
    rows, count = context.first_rows(
        sa.select(version.c.dag_id, versions, sources)
        .join_from(version, code, code.c.dag_version_id == version.c.id, isouter=True)
        .where(version.c.created_at.between(context.now - timedelta(days=1), context.now))
        .where(in_scope(version.c.dag_id, context.scope))
        .group_by(version.c.dag_id)
        .having(versions - sources >= limit)
        .order_by(versions.desc(), version.c.dag_id)
    )
    if not count:
        return CheckOutcome(
            OK, Message("No DAG gained {limit} versions in a day without a change to its file.", limit=limit)
        )
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} DAG gained {limit} or more versions in a day without a change to its file.",
            "{count} DAGs gained {limit} or more versions in a day without a change to their files.",
            count,
            limit=limit,
        ),
        [
            Finding(
                WARN,
                Ref.dag(row.dag_id),
                Message.counted(
                    "It gained {versions} versions, all with the same source.",
                    "It gained {versions} versions from {count} different sources.",
                    row.sources,
                    versions=row.versions,
                ),
            )
            for row in rows
        ],
        Message(
            "Something in the DAG differs at each parse. Take out run-time values such as {example}, and sort sets "
            "before looping over them.",
            example=Code("datetime.now()"),
        ),
        count=count,
    )
