"""Whether a DAG's stored source takes its `start_date` from the clock."""

from __future__ import annotations

import ast
import re
from typing import Collection, Iterator, Sequence

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.dag_source import SourceKey, found_in_sources, id_pattern, name_of, nodes_of

_CLOCKS = ("now", "utcnow", "today", "yesterday", "tomorrow", "days_ago")
# A date that is cut to its week, month or year stays put for long enough.
_COARSE = {"replace": ("day", "month"), "set": ("day", "month"), "start_of": ("week", "month", "year")}


def moving_start_dates(reader: Reader, keys: Collection[SourceKey]) -> dict[SourceKey, bool]:
    """Only for the DAGs whose source tells."""
    found = {}
    for key, dags in found_in_sources(reader, keys, dags_in).items():
        verdicts = {moves for pattern, moves in dags if re.fullmatch(pattern, key[0])}
        if len(verdicts) == 1:
            found[key] = verdicts.pop()
    return found


def dags_in(source: str) -> Sequence[tuple[str, bool]]:
    """For each DAG that is given a start date here: a regular expression for its id, and whether the date moves."""
    nodes = nodes_of(source) or []
    file, found = _File(nodes), []
    names = {id(each): node.name for node in nodes if isinstance(node, ast.FunctionDef) for each in node.decorator_list}
    for call in (node for node in nodes if isinstance(node, ast.Call) and name_of(node.func) in ("DAG", "dag")):
        named = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "dag_id")]
        pattern = re.escape(names[id(call)]) if id(call) in names and not named else id_pattern(next(iter(named), None))
        # Where the DAG has none, its tasks' count. The earliest decides, so one constant is enough.
        dates = list(_start_dates(file.reached_from(call))) or list(_start_dates(nodes))
        if dates:
            found.append((pattern, all(map(file.reads_the_clock, dates))))
    return tuple(found)


def _start_dates(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "start_date":
            yield node.value
        elif isinstance(node, ast.Dict):
            named = zip(node.keys, node.values)
            yield from (value for key, value in named if isinstance(key, ast.Constant) and key.value == "start_date")


class _File:
    def __init__(self, nodes: Sequence[ast.AST]) -> None:
        self._values: dict[str, list[ast.AST]] = {}
        for node in nodes:
            if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Name):
                        self._values.setdefault(target.id, []).append(node.value)
            elif isinstance(node, ast.FunctionDef):
                returned = (each.value for each in node.body if isinstance(each, ast.Return) and each.value)
                self._values.setdefault(node.name, []).extend(returned)

    def reached_from(self, start: ast.AST) -> list[ast.AST]:
        """Its nodes, and those of the values of the names in it."""
        found, followed = list(ast.walk(start)), set()
        for node in found:
            if isinstance(node, ast.Name) and node.id not in followed:
                followed.add(node.id)
                found += (each for value in self._values.get(node.id, ()) for each in ast.walk(value))
        return found

    def reads_the_clock(self, date: ast.AST) -> bool:
        nodes = self.reached_from(date)
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        cuts = ((call, _COARSE.get(name_of(call.func), ())) for call in calls)
        if any(name_of(each) in units for call, units in cuts for each in (*call.args, *call.keywords)):
            return False
        # As in `datetime(now.year, 1, 1)`.
        taken = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        if "year" in taken and "day" not in taken:
            return False
        return any(name_of(call.func) in _CLOCKS for call in calls)
