"""Where one run's time went, and when it will end."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late import wording
from airflow_meta_plugin.diagnose.late.path.forecast import Example, forecast
from airflow_meta_plugin.diagnose.late.path.passes import JITTER, RunRecords
from airflow_meta_plugin.diagnose.late.results import ExpectedEnd, Timing
from airflow_meta_plugin.diagnose.late.timer import Timer, main_causes
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.timing.runs import TimedRun, Usual

# With this many earlier runs, the range leaves out the quickest and the slowest.
_ENOUGH_TO_TRIM = 5


def run_timing(diagnosis: Diagnosis, timer: Timer, timed: TimedRun, usual: Usual | None) -> Timing:
    timing = timer.timing(timed, usual)
    if timed.run.is_live:
        timing = _with_outlook(diagnosis, timing, *timer.records.with_examples(timed, usual))
    if usual and timing.due and timing.expected_end and not timing.late:
        length = timing.expected_end.earliest - timing.due
        if usual.is_late(length) and (causes := main_causes(timing.parts, length - usual.length)):
            summary = wording.going_to_be_late(length - usual.length, [timing.parts[place] for place in causes])
            timing = replace(timing, summary=summary, causes=causes)
    return replace(timing, gaps=list(dict.fromkeys([*timing.gaps, *timer.records.gaps, *diagnosis.gaps])))


def delay_of(diagnosis: Diagnosis, run: Run) -> Message | None:
    """The sentence about a late run. For any other this takes one statement."""
    with suppress(Unreadable):
        timer = Timer(diagnosis)
        timed, usual = timer.with_usual(run)
        length = timed.length(diagnosis.facts.now)
        if usual and length and usual.is_late(length):
            return timer.timing(timed, usual).summary
    return None


def _with_outlook(diagnosis: Diagnosis, timing: Timing, run: RunRecords | None, examples: list[RunRecords]) -> Timing:
    diagnosis.judge([timing.run])
    if diagnosis.chains.outlook(diagnosis.chains.reasons(timing.run)[0]) is NEEDS_ACTION:
        root = diagnosis.reason(diagnosis.chains.chain(timing.run)[-1].cause)
        told = Message("The run cannot end until somebody acts. {reason}", reason=root.summary)
        timeout = run.structure.run_timeout if run and run.structure else None
        if run and run.started and timeout and run.started + timeout > diagnosis.facts.now:
            told = sentences(
                told, Message("Otherwise its `dagrun_timeout` fails it at {time}.", time=run.started + timeout)
            )
        return replace(timing, blocked_by=root, forecast=told)
    if run is None or not examples:
        return replace(timing, forecast=Message("There is too little history to say when it will end."))
    now = diagnosis.facts.now
    start = run.started or max(now, run.due)
    due, ends, overrun = run.timed.counted_from or run.due, [], timedelta(0)
    for each in examples:
        example = Example(each.timed.counted_from or each.due, each.started, each.end, each.tasks)
        if run.structure and run.tasks:
            expected = forecast(run.structure, run.tasks, due, start, example, now)
            end, beyond = expected.end, expected.overrun
        else:
            end = start + (each.end - (each.started or each.due))
            end, beyond = max(now, end), now - end
        ends.append(end)
        # The first example is the one of the usual length.
        overrun = beyond if each is examples[0] else overrun
    ends = sorted(ends)[1:-1] if len(ends) >= _ENOUGH_TO_TRIM else sorted(ends)
    span = ExpectedEnd(ends[0], ends[-1] + max(overrun, JITTER))
    times = {"earliest": span.earliest, "latest": span.latest}
    told = Message("The run should end between {earliest} and {latest}, if the rest goes as usual.", **times)
    if overrun > max(2 * JITTER, (ends[-1] - due) / 10):
        told = Message(
            "The run should not end before {earliest}. It is taking longer than usual right now, so {latest} is only "
            "a guess at the latest end.",
            **times,
        )
    return replace(timing, expected_end=span, forecast=told)
