"""From each subject's causes to its outlook, and to the chain that leads to its root cause."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, NamedTuple

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Cause, Node, Role, Wait
from airflow_meta_plugin.diagnose.codes import CODES, FINE, NEEDS_ACTION, SEVERITY, UNKNOWN, Outlook
from airflow_meta_plugin.diagnose.stuck.ranking import Rank, WaitGraph, rank

# A task that only waits for upstream tasks says least about why its run is stuck.
_FROM_UPSTREAM = ("upstream_pending", "upstream_failed", "upstream_skipped")


class ChainLink(NamedTuple):
    cause: Cause
    # The culprit that the chain follows from here.
    next: Ref | None
    # The chain would go on, to something that the viewer may not read.
    cut: bool = False


class Ending(NamedTuple):
    root: Cause
    # Whether the chain has a link that the overview lists even while it clears itself.
    notable: bool
    # Whether a link has trouble of its own, other than a guessed date.
    troubled: bool


class Chains:
    """A subject's chain is the same whichever other subjects have been added."""

    def __init__(self, may_read: Callable[[Ref], bool]) -> None:
        self.graph = WaitGraph()
        self._may_read = may_read
        self._ranks: dict[Node, Rank] = {}
        self._reasons: dict[Ref, list[Cause]] = {}
        self._chosen: dict[Wait, Ref | None] = {}
        self._endings: dict[Ref, Ending] = {}

    def add(self, graph: WaitGraph) -> None:
        """For new subjects, together with all that they wait for and that is not added yet."""
        self.graph.causes.update(graph.causes)
        self.graph.members.update(graph.members)
        self._ranks.update(rank(graph, self._ranks))

    def reasons(self, subject: Ref) -> list[Cause]:
        """Every closed gate, the most decisive first."""
        causes = self._reasons.get(subject)
        if causes is None:
            causes = self.graph.causes[subject]
            if len(causes) > 1 or causes[0].role is Role.DELEGATES:
                resolved = dict.fromkeys(each for cause in causes for each in self._resolved(cause))
                causes = sorted(resolved, key=self._decisiveness)
            self._reasons[subject] = causes
        return causes

    def outlook(self, cause: Cause) -> Outlook:
        if cause.guess:
            return UNKNOWN
        own = cause.own_outlook
        if cause.wait is None or cause.role is Role.LATER or (own is FINE and cause.role is not Role.DELEGATES):
            return own
        return max(own, self.outlook_of_wait(cause.wait), key=SEVERITY.__getitem__)

    def outlook_of_wait(self, wait: Wait) -> Outlook:
        return self._ranks[wait].outlook

    def stuck_behind(self, cause: Cause) -> Ref | None:
        """The culprit that decides its wait, unless that clears itself."""
        is_stuck = cause.wait in self._ranks and cause.role is not Role.LATER
        return self._choose(cause.wait) if cause.wait and is_stuck and self._ranks[cause.wait].severity else None

    def link(self, subject: Ref) -> ChainLink:
        cause = self.reasons(subject)[0]
        followed = self._choose(cause.wait) if cause.wait else None
        if followed is None or (theirs := self.reasons(followed)[0]).role is Role.MOVING:
            return ChainLink(cause, None)
        # A pool or limit stays the root cause even if the task that fills it has run for long.
        if theirs.code == "running" and theirs.role is Role.HOLDS and CODES[cause.code].notable:
            return ChainLink(cause, None)
        # A culprit that is fine in itself, such as a skipped task, is not the root cause of what it blocks for good.
        if cause.own_outlook is NEEDS_ACTION and theirs.own_outlook is FINE:
            return ChainLink(cause, None)
        return ChainLink(cause, followed) if self._may_read(followed) else ChainLink(cause, None, cut=True)

    def chain(self, subject: Ref) -> list[ChainLink]:
        """All that follows a guess is marked as one."""
        links = self._links(subject)
        sure = next((at + 1 for at, link in enumerate(links) if link.cause.guess), len(links))
        return [*links[:sure], *(link._replace(cause=_as_guess(link.cause)) for link in links[sure:])]

    def _links(self, subject: Ref) -> list[ChainLink]:
        links: dict[Cause, ChainLink] = {}
        at: Ref | None = subject
        while at is not None:
            link = self.link(at)
            if link.cause in links:
                walked = list(links)
                return [*links.values(), ChainLink(_deadlock(walked[walked.index(link.cause) :]), None)]
            links[link.cause], at = link, link.next
        return list(links.values())

    def ending(self, subject: Ref) -> Ending:
        """How its chain ends. Chains share their tails, so each is walked only until it meets a known one."""
        path: dict[Ref, Cause] = {}
        at: Ref | None = subject
        while at is not None and at not in self._endings and at not in path:
            path[at], at, _ = self.link(at)
        if at is None:
            ending = Ending(list(path.values())[-1], False, False)
        else:
            ending = self._endings.get(at) or Ending(self.chain(at)[-1].cause, True, True)
        for each, cause in reversed(path.items()):
            self._endings[each] = ending = Ending(
                _as_guess(ending.root) if cause.guess else ending.root,
                ending.notable or CODES[cause.code].notable,
                ending.troubled or SEVERITY[cause.own_outlook] > 0,
            )
        return self._endings[subject]

    def _resolved(self, cause: Cause) -> list[Cause]:
        members = self.graph.members[cause.wait] if cause.role is Role.DELEGATES and cause.wait else ()
        readable = [each for each in members if isinstance(each, Ref) and self._may_read(each)]
        return self.reasons(min(readable, key=self._most_telling_first)) if readable else [cause]

    def _most_telling_first(self, subject: Ref) -> tuple[int, bool, bool]:
        first = self.reasons(subject)[0]
        return -self._ranks[subject].severity, first.code in _FROM_UPSTREAM, first.role is Role.MOVING

    def _decisiveness(self, cause: Cause) -> tuple[bool, int, bool]:
        severity = 0 if cause.role is Role.MOVING else SEVERITY[self.outlook(cause)]
        # Of two that both need action, the one that is itself the root comes first.
        return cause.role is Role.LATER, -severity, severity > 0 and cause.wait is not None

    def _choose(self, wait: Wait) -> Ref | None:
        """The member that decides the wait: its best if one is enough, else its worst."""
        if wait not in self._chosen:
            members, key = self.graph.members[wait], self._best_first if wait.any_of else self._worst_first
            chosen = members[0] if len(members) == 1 else min(members, key=key, default=None)
            self._chosen[wait] = self._choose(chosen) if isinstance(chosen, Wait) else chosen
        return self._chosen[wait]

    def _best_first(self, node: Node) -> tuple[int, bool, int]:
        severity, depth = self._ranks[node]
        # The member with the least depth does not itself depend on this wait.
        return severity, not self._is_moving(node), depth

    def _worst_first(self, node: Node) -> tuple[int, bool, bool]:
        return -self._ranks[node].severity, self._is_moving(node), isinstance(node, Ref) and not self._may_read(node)

    def _is_moving(self, node: Node) -> bool:
        return isinstance(node, Ref) and self.reasons(node)[0].role is Role.MOVING


def _as_guess(cause: Cause) -> Cause:
    return cause if cause.guess else replace(cause, inferred=True, guess=True)


def _deadlock(cycle: list[Cause]) -> Cause:
    subjects = list(dict.fromkeys(cause.subject for cause in cycle))
    runs = [Ref.run(each.dag_id, each.run_id) for each in subjects if each.dag_id and each.run_id]
    inferred = any(cause.inferred for cause in cycle)
    summary = sentences(
        Message("Deadlock: {subjects} wait for each other, and Airflow does not notice it.", subjects=subjects),
        len(set(runs)) > 1 and Message("The runs are {runs}.", runs=list(dict.fromkeys(runs))),
        inferred and Message("This relies on the assumptions in the earlier steps."),
    )
    evidence = [each for cause in cycle for each in cause.evidence if each.about is not None]
    first = min(subjects, key=lambda each: each.path)
    culprits = list(dict.fromkeys([*subjects, *runs]))
    return Cause("deadlock", first, summary, evidence, culprits, inferred=inferred, cycle=cycle)
