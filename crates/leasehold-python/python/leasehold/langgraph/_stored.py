"""What is stored of a turn, beside its journal.

A *turn* is the work on one input, in however many runs of the graph. Each turn that takes a step is
a task, which holds its journal and its calls.
"""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from .._errors import Incompatible

STAMP = "leasehold_turn"
RECORD_KEY = "turn"
CALL_PREFIX = "call/"
# Workers take only tasks of their own version, so none takes a turn.
TASK_VERSION = "langgraph"
# So that the name of a turn's task has at most 1,024.
MAX_ID_BYTES = 992
# Of a call's places, and of edits in a row.
MAX_KEPT = 16


def lock_name(thread_id: str) -> str:
    return f"langgraph/{thread_id}"


def task_name(thread_id: str, turn: str) -> str:
    return f"langgraph-turn/{thread_id}/{turn}"


class _Json:
    def encode(self: Any) -> bytes:
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        try:
            return cls(**json.loads(stored))
        except (TypeError, ValueError) as error:
            raise Incompatible(
                "cannot read the record of a turn: a newer version of leasehold may have written it"
            ) from error


@dataclass(frozen=True)
class Record(_Json):
    """A thread's unfinished turn. It is stored under the thread's lock before any effect."""

    turn: str
    # The digest of the input that began the turn.
    input: str | None
    # The checkpoint that the recording run started from, and whether it resumed that one.
    base: str | None
    resumed: bool
    # The digests of what `Command`s have said: by interrupt id, "resume" or "goto".
    commands: dict[str, str]
    # "open": it runs, or nobody has learnt its outcome. "failed" and "paused": its caller has.
    state: Literal["open", "failed", "paused"]


@dataclass(frozen=True)
class StoredCall(_Json):
    """One call of `step`, and the `Place.tasks` of the last places where it was made."""

    name: str
    input: str
    places: list[dict[str, str]]


@dataclass(frozen=True)
class Stamp:
    """In a checkpoint's metadata: its turn, and the calls whose results are part of its state."""

    turn: str
    input: str | None
    # One bit for each call, by its number.
    done: int
    # Likewise for the results from before the turn was redone. A graph may or may not ask again.
    earlier: int
    # For an edit by `update_state`: the checkpoints that it and the edits before it were made to.
    edited: tuple[str, ...] = ()

    def encode(self) -> str:
        masks = [f"{self.done:x}", f"{self.earlier:x}"]
        return ":".join([self.turn, self.input or "", *masks, *self.edited[-MAX_KEPT:]])

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> Self | None:
        try:
            turn, input, done, earlier, *edited = str(metadata.get(STAMP)).split(":")
            return cls(turn, input or None, int(done, 16), int(earlier, 16), tuple(edited))
        except ValueError:
            return None
