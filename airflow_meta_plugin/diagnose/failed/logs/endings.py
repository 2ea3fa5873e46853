"""How a try ended, by its log alone. Every string is masked, bounded and free of control characters."""

from __future__ import annotations

import enum
import sys
from dataclasses import dataclass


class EndingKind(enum.Enum):
    EXCEPTION = "exception"
    EXIT_CODE = "exit_code"
    KILLED = "killed"
    EXECUTION_TIMEOUT = "execution_timeout"
    SENSOR_TIMEOUT = "sensor_timeout"
    RUN_TIMEOUT = "run_timeout"
    TRIGGER_FAILED = "trigger_failed"
    # The worker could not load the DAG or the task.
    NEVER_STARTED = "never_started"
    # Airflow ended it, because its state was changed while it ran. Only the database tells by whom.
    STOPPED = "stopped"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class ErrorCause:
    type: str
    message: str


@dataclass(frozen=True)
class TaskError:
    # Without its module, which Airflow 3 does not log.
    type: str
    message: str
    # The innermost frame in the user's own code, if there is one.
    file: str | None = None
    line: int | None = None
    # The nearest first, so the last is the root. The members of an exception group are here too.
    causes: tuple[ErrorCause, ...] = ()


@dataclass(frozen=True)
class Ending:
    kind: EndingKind
    error: TaskError | None = None
    exit_code: int | None = None
    # The lines of a command's output that tell why it failed.
    output: tuple[str, ...] = ()
    # Such as SIGKILL.
    signal: str | None = None
    # Of a timeout, where the log states it.
    limit_seconds: float | None = None
    # The state that a stopped task was given, where the log states it.
    new_state: str | None = None
    excerpt: tuple[str, ...] = ()

    def size(self) -> int:
        """Roughly the bytes that its strings take."""
        texts = [*self.output, *self.excerpt]
        if self.error:
            texts += [self.error.type, self.error.message, self.error.file or ""]
            texts += [text for cause in self.error.causes for text in (cause.type, cause.message)]
        return sum(map(sys.getsizeof, texts))
