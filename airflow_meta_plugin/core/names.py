"""Matching a name as it was typed or pasted to the names that exist."""

from __future__ import annotations

import difflib
from typing import Callable, Iterable

from airflow_meta_plugin.core.errors import BadParameter, NotFound
from airflow_meta_plugin.core.messages import Code, Message

_SUGGESTIONS = 5


def folded(name: str) -> str:
    """What is left of a name when letter case is ignored, and a URL has turned `+` into a space."""
    return name.strip().lower().replace("+", " ")


def match_name(typed: str, names: Iterable[str]) -> str | None:
    """The name that was meant, or None. Refuses to choose between several."""
    matches = sorted({name for name in names if folded(name) == folded(typed)})
    for exact in (typed, typed.replace(" ", "+")):
        if exact in matches:
            return exact
    if len(matches) > 1:
        choices = [Code(name) for name in matches]
        raise BadParameter(Message("{typed} could mean any of {choices}.", typed=Code(typed), choices=choices))
    return matches[0] if matches else None


def not_found(what: Message, typed: str, names: Iterable[str], link: Callable[[str], object] = Code) -> NotFound:
    """The error for an unknown name, with the nearest of `names`, which must all be readable by the viewer."""
    by_folded = {folded(name): name for name in sorted(names)}
    near = difflib.get_close_matches(folded(typed), by_folded, _SUGGESTIONS)
    near += [name for name in by_folded if folded(typed) in name and name not in near]
    if not near:
        return NotFound(what)
    suggestions = [link(by_folded[name]) for name in near[:_SUGGESTIONS]]
    return NotFound(Message("{what} Did you mean {suggestions}?", what=what, suggestions=suggestions))
