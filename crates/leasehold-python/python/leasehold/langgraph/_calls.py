"""Which of a turn's recorded calls a call of `step` is. Nothing here does I/O.

A successor's checkpoints, tasks and tool calls may all have new ids. So a call is known by its name
and its input, among those that the state does not hold yet and that this run has not made.
"""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ._place import Place, Scope
from ._stored import StoredCall


@dataclass
class Call:
    number: int
    name: str
    input: str
    # The `Place.tasks` of where any run has made it.
    places: list[dict[str, str]] = field(default_factory=list)
    # Where this run has made it, or has passed over it.
    place: Place | None = None
    is_taken: bool = False
    # It has given a result, or a known failure.
    is_settled: bool = False
    # The state holds its result from before the turn was redone or edited.
    is_earlier: bool = False
    # Within this task or tool call it may be made again, as by a retry.
    retry_in: str | None = None
    # This task has raised, and is to make it again if it is retried.
    expected_in: str | None = None

    @property
    def step(self) -> str:
        return f"{self.name}/{self.number}"

    def _is_siblings(self, place: Place, *, surely: bool) -> bool:
        beside = (place.is_beside(tasks, surely=surely) for tasks in self.places)
        return place.tasks not in self.places and any(beside)

    def is_free_at(self, place: Place) -> bool:
        if self.is_taken or self._is_siblings(place, surely=True):
            return False
        return not self.is_settled or place.is_within(self.retry_in)

    def is_expected_at(self, place: Place) -> bool:
        """Whether a call of its name at `place` ought to be this one, or else a parallel one is."""
        if not self.is_free_at(place):
            return False
        if place.is_within(self.expected_in):
            return True
        if self._is_siblings(place, surely=False):
            return False
        if self.place is None:
            return not self.is_earlier
        # After an unknown outcome, a model may try again in a later round with other arguments.
        return not self.is_settled and self.place.checkpoints != place.checkpoints

    def last_made_in(self, tasks: Collection[str]) -> str | None:
        return next((it for place in reversed(self.places) for it in place if it in tasks), None)


class Calls:
    def __init__(self, stored: Mapping[int, StoredCall], earlier: int = 0) -> None:
        self._lock = threading.Lock()
        self._calls = [
            Call(number, it.name, it.input, it.places, is_earlier=bool(earlier >> number & 1))
            for number, it in sorted(stored.items())
        ]

    @property
    def earlier(self) -> int:
        return sum(1 << it.number for it in list(self._calls) if it.is_earlier)

    def mark_done(self, done: int, place: Place) -> None:
        """The state that was loaded at `place` holds the results of these calls."""
        with self._lock:
            for call in self._calls:
                if done >> call.number & 1 and not call.is_taken:
                    call.place = call.place or place
                    call.is_taken = call.is_settled = True

    def mark_finished(self, tasks: Collection[str], place: Place) -> None:
        """These tasks have stored their output, so only a retry of their caller runs them again."""
        with self._lock:
            for call in self._calls:
                if not call.is_taken and (task := call.last_made_in(tasks)):
                    around = next(it for it in call.places if task in it)
                    call.place = call.place or replace(place, tasks=around)
                    call.is_settled, call.retry_in = True, task

    def mark_edited_in(self, tasks: Collection[str]) -> None:
        """`update_state` has spoken for these tasks, or has taken up their output."""
        for call in self._calls:
            call.is_earlier |= call.last_made_in(tasks) is not None

    def take(self, name: str, input: str, place: Place, unless: Collection[str]) -> Call | None:
        """The call that this is, a new one if need be. `None` while one of `unless` is expected."""
        with self._lock:
            named = [it for it in self._calls if it.name == name]
            equal = [it for it in named if it.input == input and it.is_free_at(place)]
            # A node that is resumed gets its own call back.
            call = min(
                equal, key=lambda it: (place.tasks not in it.places, it.number), default=None
            )
            if call is None:
                if any(it.step in unless and it.is_expected_at(place) for it in named):
                    return None
                call = Call(self._calls[-1].number + 1 if self._calls else 1, name, input)
                self._calls.append(call)
            call.place, call.is_taken, call.retry_in, call.expected_in = place, True, None, None
            return call

    def expected(self, name: str, place: Place) -> list[str]:
        return [it.step for it in self._calls if it.name == name and it.is_expected_at(place)]

    def end(self, call: Call, is_settled: bool) -> None:
        """A call without a result stays free, so that trying again gets its key."""
        with self._lock:
            call.is_settled = call.is_taken = is_settled

    def free_for_retry(self, failed: Scope) -> None:
        """What was made within `failed` may now be made again."""
        task = failed.task if failed.is_node or failed.is_called_task else None
        with self._lock:
            for call in self._calls:
                if call.place and (failed in call.place.scopes or task in call.place.tasks):
                    call.is_taken = call.is_taken and not call.is_settled
                    call.retry_in, call.expected_in = failed.retried_within(), task

    def done_before(self, namespace: str, checkpoint: str) -> int:
        """The calls whose results that checkpoint holds. LangGraph's ids rise."""
        return sum(
            1 << it.number
            for it in list(self._calls)
            if it.is_settled
            and it.place
            and it.place.checkpoints.get(namespace, checkpoint) < checkpoint
        )

    def are_all_in(self, done: int) -> bool:
        return all(it.is_earlier or done >> it.number & 1 for it in self._calls)

    def unmade(self) -> set[str]:
        """The steps that an earlier run has called, and whose results the state does not hold."""
        return {it.step for it in self._calls if it.place is None and not it.is_earlier}
