"""A fix: what to know first, the steps in order, and what else they do."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence, TypeVar

from airflow_meta_plugin.core.messages import Code, Message, sentences

T = TypeVar("T")
_FEW_STEPS = 5


@dataclass(frozen=True)
class Step:
    text: Message
    command: Code | None = None
    # The page of Airflow that does it, below Airflow's base URL.
    link: str | None = None


@dataclass(frozen=True)
class Plan:
    # What to know, or to repair, before the steps.
    note: Message | None = None
    steps: Sequence[Step] = ()
    effects: Sequence[Message] = ()

    def __bool__(self) -> bool:
        return bool(self.note or self.steps or self.effects)

    def __add__(self, then: Plan) -> Plan:
        note = sentences(self.note, then.note) if self.note or then.note else None
        return Plan(note, _joined(self.steps, then.steps), _joined(self.effects, then.effects))

    @property
    def command(self) -> Code | None:
        """None unless every step has one: half a fix can be worse than none."""
        lines = [step.command.text for step in self.steps if step.command]
        return Code("\n".join(lines)) if lines and len(lines) == len(self.steps) else None

    @property
    def is_long(self) -> bool:
        """A script of many steps, which are then not spelled out in words."""
        return len(self.steps) > _FEW_STEPS and self.command is not None

    @property
    def words(self) -> Message:
        """All but the commands and links, as one text. Empty where there is nothing to fix."""
        parts = [self.note, *(step.text for step in self.steps if not self.is_long), *self.effects]
        return sentences(*parts) if self else Message("{sentence}", sentence="")

    @property
    def fix(self) -> Message:
        command = self.command
        return Message("{advice} Command: {command}", advice=self.words, command=command) if command else self.words

    def by_hand(self) -> Plan:
        return replace(self, steps=[replace(step, command=None) for step in self.steps])

    def reworded(self, old: Message, new: Message) -> Plan:
        """With one sentence of the note replaced."""
        return replace(self, note=self.note and _replaced(self.note, old, new))


def _replaced(text: Message, old: Message, new: Message) -> Message:
    if text == old:
        return new
    parts = {key: _replaced(each, old, new) if isinstance(each, Message) else each for key, each in text.params.items()}
    return Message(text.msgid, **parts)


def _joined(first: Sequence[T], then: Sequence[T]) -> list[T]:
    return [*first, *(each for each in then if each not in first)]
