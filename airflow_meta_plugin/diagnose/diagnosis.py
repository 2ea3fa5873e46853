"""One request's diagnosis. `why`, the overview and the checks on live work all read their answers from it."""

from __future__ import annotations

import time
from contextlib import closing, contextmanager
from itertools import count
from typing import Iterable, Iterator, Sequence

from airflow_meta_plugin.core.errors import TooSlow, Unreadable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import EVERYTHING, Scope
from airflow_meta_plugin.db.concurrency import let_other_threads_run
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.diagnose.advice.adviser import advise
from airflow_meta_plugin.diagnose.causes import Cause, Node, Role, Wait
from airflow_meta_plugin.diagnose.redaction import Reason, Redactor
from airflow_meta_plugin.diagnose.stuck import cycles
from airflow_meta_plugin.diagnose.stuck.chains import Chains
from airflow_meta_plugin.diagnose.stuck.judging import judge
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.preparing import Preparer
from airflow_meta_plugin.diagnose.stuck.ranking import WaitGraph
from airflow_meta_plugin.model.facts.loading import Loader
from airflow_meta_plugin.model.facts.sensor_dates import SensorDates

# Of the time that the request has left. The rest is for showing what was found, and for the checks.
_SHARE_OF_TIME = 0.7
# After this many steps from one run to another, all runs that could continue the chain are loaded at once.
_MOST_SINGLE_STEPS = 10
_STEPS_AT_A_TIME = 20


class Diagnosis:
    def __init__(self, request: RequestContext, transaction: SharedRead) -> None:
        self.request, self.transaction = request, transaction
        self.load = Loader(transaction, request)
        self.facts = self.load.facts
        self.sensor_dates = SensorDates(request, transaction, self.load)
        self.prepare = Preparer(self.load, self.sensor_dates)
        self.redactor = Redactor(request.viewer, self.facts)
        self.chains = Chains(self.redactor.may_read)
        # The DAGs that the overview is about. What they wait for is still followed into other DAGs.
        self.narrowed_to: Scope = EVERYTHING
        # Why something was not examined.
        self.stopped: Unreadable | None = None
        self._out_of_time: TooSlow | None = None
        self._steps = count(1)
        self.renew_time()

    def renew_time(self) -> None:
        """Gives the work that follows its share of the time that is left."""
        now = time.monotonic()
        self._stop_at = now + _SHARE_OF_TIME * (self.transaction.db.deadline - now)

    def check_time(self) -> None:
        """Call it between steps of the work. Raises TooSlow once the time is up."""
        if next(self._steps) % _STEPS_AT_A_TIME == 0:
            let_other_threads_run()
        if time.monotonic() > self._stop_at:
            self._out_of_time = self._out_of_time or self.transaction.db.past_deadline()
            raise self._out_of_time

    @property
    def gaps(self) -> list[Message]:
        """What the answer could not see."""
        return [*self.load.gaps, *([self._out_of_time.message] if self._out_of_time else [])]

    def reason(self, cause: Cause, *, is_awaited: bool = False) -> Reason:
        """Works out the fix too, so call it only for what is shown. `is_awaited`: something is stuck behind it."""
        outlook = self.chains.outlook(cause)
        return self.redactor.reason(cause, outlook, advise(self, cause, outlook, is_awaited=is_awaited))

    def judge(self, subjects: Iterable[Node]) -> None:
        """Adds these, and all that they wait for, to `chains`. What it cannot get to is marked as not examined."""
        graph = WaitGraph()
        found = dict.fromkeys(node for node in subjects if not self._is_judged(node))
        try:
            self._walk(graph, found)
            self._doubt_cycles(graph)
        except Unreadable as error:
            self.stopped = error
            self._give_up(graph, list(found))
        self.chains.add(graph)

    def _is_judged(self, node: Node) -> bool:
        return node in self.chains.graph.members if isinstance(node, Wait) else node in self.chains.graph.causes

    def _walk(self, graph: WaitGraph, found: dict[Node, None]) -> None:
        """Level by level, so that one round of loading serves all the subjects of a level."""
        level, steps = list(found), 0
        while level:
            steps += self.prepare.subjects([ref for node in level for ref in _needed_for(node)])
            if steps == _MOST_SINGLE_STEPS:
                self.prepare.every_waiting_run()
                steps += 1
            following = []
            for node in level:
                self.check_time()
                for each in self._visit(graph, node):
                    if each not in found and not self._is_judged(each):
                        found[each] = None
                        following.append(each)
            level = following

    def _visit(self, graph: WaitGraph, node: Node) -> Sequence[Node]:
        if isinstance(node, Wait):
            members = graph.members[node] = self._deciding_members(node)
            return members
        causes = graph.causes[node] = judge(self.facts, node)
        return [cause.wait for cause in causes if cause.wait and cause.role is not Role.LATER]

    def _deciding_members(self, wait: Wait) -> Sequence[Node]:
        if len(wait.members) < 2:
            return wait.members
        refs = _needed_for(wait)
        if not wait.any_of:
            nested = [each for each in wait.members if isinstance(each, Wait)]
            return [*dict.fromkeys(examples(self.facts, refs).values()), *nested]
        # One member that is under way is enough.
        is_enough = refs and all(cause.role is Role.MOVING for cause in judge(self.facts, refs[0]))
        return refs if is_enough else wait.members

    def _doubt_cycles(self, graph: WaitGraph) -> None:
        watched = cycles.guesses_on_cycles(self.facts, graph, self.check_time)
        self.load.previous_runs(watched.values(), with_manual=True)
        for guess, run in watched.items():
            if self.facts.previous[run.id]:
                causes = graph.causes[guess.subject]
                graph.causes[guess.subject] = [
                    cycles.doubted(self.facts, each) if each is guess else each for each in causes
                ]

    def _give_up(self, graph: WaitGraph, pending: list[Node]) -> None:
        while pending:
            node = pending.pop()
            if node in graph.causes or node in graph.members or self._is_judged(node):
                continue
            if isinstance(node, Wait):
                graph.members[node] = node.members
                pending += node.members
            else:
                summary = Message("{subject} was not examined.", subject=node)
                advice = Message("Open Why? for it alone, or try again when the database is less busy.")
                graph.causes[node] = [Cause("unexplained", node, summary, role=Role.NOT_EXAMINED, advice=advice)]


def _needed_for(node: Node) -> list[Ref]:
    if isinstance(node, Ref):
        return [node]
    return [each for each in (node.members[:1] if node.any_of else node.members) if isinstance(each, Ref)]


@contextmanager
def diagnosing(request: RequestContext, transaction: SharedRead | None = None) -> Iterator[Diagnosis]:
    with closing(transaction or SharedRead(request.db, lock_seconds=request.db.brief_lock_wait)) as reads:
        yield Diagnosis(request, reads)
