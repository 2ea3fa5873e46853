"""From each subject's causes to its outlook, and to the chain that leads to its root cause."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Iterator, NamedTuple, Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Cause, Node, Wait
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, FINE, NEEDS_ACTION, UNKNOWN, Outlook

_OUTLOOKS = (CLEARS, UNKNOWN, NEEDS_ACTION)
SEVERITY = {FINE: 0, CLEARS: 0, UNKNOWN: 1, NEEDS_ACTION: 2}
# Of what waits, directly or not, only for a circle.
_CIRCULAR = len(_OUTLOOKS)
# A task that only passes on another's trouble tells least about its run.
_SECOND_HAND = ("upstream_pending", "upstream_failed", "upstream_skipped")


class ChainLink(NamedTuple):
    cause: Cause
    # Whom the chain follows from here.
    next: Ref | None
    # The chain would go on, to something that the viewer may not read.
    cut: bool = False


class Ending(NamedTuple):
    root: Cause
    # Whether a step on the way is one that the overview lists even while it clears itself.
    notable: bool


class Chains:
    def __init__(self, causes: dict[Ref, list[Cause]], may_read: Callable[[Ref], bool]) -> None:
        self._causes = causes
        self._may_read = may_read
        self._ranks = _rank(causes)
        self._reasons: dict[Ref, list[Cause]] = {}
        self._chosen: dict[Wait, Ref | None] = {}
        self._endings: dict[Ref, Ending] = {}

    def reasons(self, subject: Ref) -> list[Cause]:
        """Every closed gate, the most decisive first."""
        causes = self._reasons.get(subject)
        if causes is None:
            causes = self._causes[subject]
            if len(causes) > 1 or causes[0].stands_in:
                causes = sorted(
                    dict.fromkeys(each for cause in causes for each in self._resolved(cause)), key=self._decisiveness
                )
            self._reasons[subject] = causes
        return causes

    def outlook(self, cause: Cause) -> Outlook:
        if cause.own_outlook is FINE or cause.wait is None or cause.later:
            return cause.own_outlook
        return _OUTLOOKS[min(max(SEVERITY[cause.own_outlook], self._ranks[cause.wait][0]), _CIRCULAR - 1)]

    def step(self, subject: Ref) -> ChainLink:
        cause = self.reasons(subject)[0]
        followed = self._choose(cause.wait) if cause.wait else None
        if followed is None or (theirs := self.reasons(followed)[0]).moving:
            return ChainLink(cause, None)
        # What is fine in itself, such as a skip, is no root for the one whom it holds up for good.
        if cause.own_outlook is NEEDS_ACTION and theirs.own_outlook is FINE:
            return ChainLink(cause, None)
        return ChainLink(cause, followed) if self._may_read(followed) else ChainLink(cause, None, cut=True)

    def chain(self, subject: Ref) -> list[ChainLink]:
        steps: dict[Cause, ChainLink] = {}
        at: Ref | None = subject
        while at is not None:
            step = self.step(at)
            if step.cause in steps:
                walked = list(steps)
                return [*steps.values(), ChainLink(_deadlock(walked[walked.index(step.cause) :]), None)]
            steps[step.cause], at = step, step.next
        return list(steps.values())

    def ending(self, subject: Ref) -> Ending:
        """How its chain ends. Chains share their tails, so each is walked only until it meets a known one."""
        path: dict[Ref, Cause] = {}
        at: Ref | None = subject
        while at is not None and at not in self._endings and at not in path:
            path[at], at, _ = self.step(at)
        if at is None:
            ending = Ending(list(path.values())[-1], False)
        else:
            ending = self._endings.get(at) or Ending(self.chain(at)[-1].cause, True)
        for each, cause in reversed(path.items()):
            self._endings[each] = ending = Ending(ending.root, ending.notable or CODES[cause.code].notable)
        return self._endings[subject]

    def _most_decisive(self, subjects: list[Ref]) -> Ref:
        return min(subjects, key=self._telling)

    def _resolved(self, cause: Cause) -> list[Cause]:
        members = (
            [each for each in cause.wait.members if isinstance(each, Ref)] if cause.stands_in and cause.wait else []
        )
        readable = list(filter(self._may_read, members))
        return self.reasons(self._most_decisive(readable)) if readable else [cause]

    def _telling(self, subject: Ref) -> tuple[int, bool, bool]:
        first = self.reasons(subject)[0]
        return -self._ranks[subject][0], first.code in _SECOND_HAND, first.moving

    def _decisiveness(self, cause: Cause) -> tuple[bool, int, bool]:
        severity = 0 if cause.moving else SEVERITY[self.outlook(cause)]
        # Of two that both need action, the one that is itself the root comes first.
        return cause.later, -severity, severity > 0 and cause.wait is not None

    def _choose(self, wait: Wait) -> Ref | None:
        """The member that decides the wait: its best if one is enough, else its worst."""
        if wait not in self._chosen:
            members, key = wait.members, self._soonest if wait.any_of else self._latest
            chosen = members[0] if len(members) == 1 else min(members, key=key, default=None)
            self._chosen[wait] = self._choose(chosen) if isinstance(chosen, Wait) else chosen
        return self._chosen[wait]

    def _soonest(self, node: Node) -> tuple[int, bool, int]:
        rank, order = self._ranks[node]
        # The member that was ranked first does not itself depend on this wait.
        return rank, not self._is_moving(node), order

    def _latest(self, node: Node) -> tuple[int, bool, bool]:
        return -self._ranks[node][0], self._is_moving(node), isinstance(node, Ref) and not self._may_read(node)

    def _is_moving(self, node: Node) -> bool:
        return isinstance(node, Ref) and self.reasons(node)[0].moving


def _rank(causes: dict[Ref, list[Cause]]) -> dict[Node, tuple[int, int]]:
    """Each node's severity for those who wait for it, and the order in which that was settled.

    Settles the mildest first, as in a search for shortest paths. What is never settled waits for a circle.
    """
    floors: dict[Node, int] = {}
    unsettled: dict[Node, int] = {}
    dependents: dict[Node, list[Node]] = defaultdict(list)
    ready: list[list[Node]] = [[] for _ in _OUTLOOKS]

    for node, floor, needs in _needs(causes):
        floors[node] = floor
        unsettled[node] = min(len(needs), 1) if isinstance(node, Wait) and node.any_of else len(needs)
        if not needs:
            ready[floor].append(node)
        for each in needs:
            dependents[each].append(node)

    ranks: dict[Node, tuple[int, int]] = {}
    for severity, nodes in enumerate(ready):
        # Grows while it is walked.
        for node in nodes:
            ranks[node] = severity, len(ranks)
            for dependent in dependents.get(node, ()):
                unsettled[dependent] -= 1
                if unsettled[dependent] == 0:
                    ready[max(severity, floors[dependent])].append(dependent)
    return {node: ranks.get(node, (_CIRCULAR, 0)) for node in floors}


def _needs(causes: dict[Ref, list[Cause]]) -> Iterator[tuple[Node, int, Sequence[Node]]]:
    """Each subject and each wait once, with its own severity and what it waits for."""
    seen: set[Wait] = set()
    for subject, found in causes.items():
        floor, needs, waits = 0, [], []
        for cause in found:
            if not cause.later and not cause.moving:
                own = cause.own_outlook
                floor = max(floor, SEVERITY[CODES[cause.code].for_others or own])
                if cause.wait:
                    waits.append(cause.wait)
                    needs += [cause.wait] if cause.stands_in or own is not FINE else []
        yield subject, floor, needs
        # Grows while it is walked.
        for wait in waits:
            if wait not in seen:
                seen.add(wait)
                yield wait, SEVERITY[wait.outlook], wait.members
                waits += [each for each in wait.members if isinstance(each, Wait)]


def _deadlock(circle: list[Cause]) -> Cause:
    subjects = list(dict.fromkeys(cause.subject for cause in circle))
    runs = [Ref.run(each.dag_id, each.run_id) for each in subjects if each.dag_id and each.run_id]
    by_code = {cause.code: cause for cause in circle}
    advice, command = CODES["deadlock"].advice, None
    if "pool_full" in by_code:
        command = by_code["pool_full"].command
        advice = Message(
            "Add a slot to the pool now. To prevent it, run sensors in reschedule or deferrable mode, or in a pool "
            "of their own."
        )
    elif "max_active_runs" in by_code:
        advice = Message("Raise `max_active_runs` for a while, or mark the running run as failed and clear it later.")
    inferred = any(cause.inferred for cause in circle)
    summary = sentences(
        Message("These wait for each other in a circle, which Airflow does not notice: {subjects}.", subjects=subjects),
        len(set(runs)) > 1 and Message("The runs are {runs}.", runs=list(dict.fromkeys(runs))),
        inferred and Message("This rests on what the steps before it assume."),
    )
    evidence = [each for cause in circle for each in cause.evidence if each.about is not None]
    first = min(subjects, key=lambda each: each.path)
    culprits = list(dict.fromkeys([*subjects, *runs]))
    return Cause("deadlock", first, summary, evidence, culprits, advice=advice, command=command, inferred=inferred)
