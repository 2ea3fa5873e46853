"""Text for users, kept as a template and its values until a renderer formats it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Message:
    """A sentence with `{name}` placeholders; `backticks` in the template mark code.

    A value is a number, datetime, timedelta, Ref, Code, Message, plain string, or a list of these.
    Stored or typed text is only ever a value, never part of the template.
    """

    msgid: str
    params: dict[str, Any]

    def __init__(self, msgid: str, /, **params: object) -> None:
        vars(self).update(msgid=msgid, params=params)

    def __hash__(self) -> int:
        return hash(self.msgid)

    @classmethod
    def counted(cls, one: str, many: str, /, count: int, **params: object) -> Message:
        return cls(one if count == 1 else many, count=count, **params)

    @classmethod
    def prose(cls, text: str) -> Message:
        """Wraps fixed text, such as the table guide's, in which braces are not placeholders."""
        return cls(text.replace("{", "{{").replace("}", "}}"))


@dataclass(frozen=True)
class Code:
    """A value shown in fixed width: an id, a command or a statement."""

    text: str

    @classmethod
    def command(cls, *words: object) -> Code:
        """A shell command that is safe to paste, whatever the words hold."""
        return cls(shlex.join(str(word) for word in words))


@dataclass(frozen=True)
class PageOrCommand:
    """One of our pages, and the command with the same answer. The report holds no page, and names only the command."""

    page: Message
    command: Code


def sentences(*parts: object) -> Any:
    """Joins the sentences into one message, skipping any that is empty or None."""
    first, *rest = [part for part in parts if part]
    return Message("{first} {second}", first=first, second=sentences(*rest)) if rest else first


def left_out(part: Message, why: Message) -> Message:
    """The note that replaces a part of an answer that could not be read."""
    return Message("{part}: left out. {why}", part=part, why=why)
