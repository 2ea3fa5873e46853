"""Matching a name as it was typed or pasted to the names that exist."""

from __future__ import annotations

import difflib
from typing import Callable, Collection, Iterable

from airflow_meta_plugin.core.errors import BadParameter, NotFound
from airflow_meta_plugin.core.messages import Code, Message

_SUGGESTIONS = 5


def folded(name: str) -> str:
    """A name in the form used for comparing: lower case, trimmed, and with `+` as a space, as URLs garble it."""
    return name.strip().lower().replace("+", " ")


def match_name(typed: str, names: Iterable[str]) -> str | None:
    """The stored name that the user meant, or None. Raises BadParameter if several match equally."""
    matches = sorted({name for name in names if folded(name) == folded(typed)})
    for exact in (typed, typed.replace(" ", "+")):
        if exact in matches:
            return exact
    if len(matches) > 1:
        choices = [Code(name) for name in matches]
        raise BadParameter(Message("{typed} could mean any of {choices}.", typed=Code(typed), choices=choices))
    return matches[0] if matches else None


def not_found(what: Message, typed: str, names: Iterable[str], link: Callable[[str], object] = Code) -> NotFound:
    """A NotFound error that suggests similar names. Pass only names that the viewer may read."""
    by_folded = {folded(name): name for name in sorted(names)}
    near = difflib.get_close_matches(folded(typed), by_folded, _SUGGESTIONS)
    near += [name for name in by_folded if folded(typed) in name and name not in near]
    if not near:
        return NotFound(what)
    suggestions = [link(by_folded[name]) for name in near[:_SUGGESTIONS]]
    return NotFound(Message("{what} Did you mean {suggestions}?", what=what, suggestions=suggestions))


def require_name(typed: str, names: Collection[str], missing: Message, link: Callable[[str], object]) -> str:
    """The stored name that the user meant. Raises NotFound with `missing` and similar names if there is none."""
    name = match_name(typed, names)
    if name is None:
        raise not_found(missing, typed, names, link)
    return name
