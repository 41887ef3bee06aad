"""Which of a turn's recorded calls a call of `step` is. Nothing here does I/O.

A successor's checkpoints, tasks and tool calls may all have new ids. So a call is known by its name
and its input, among those that the state does not hold yet and that this run has not made.
"""

import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ._place import Place, Scope
from ._stored import StoredCall


@dataclass
class Call:
    number: int
    name: str
    input: str
    stored_tasks: dict[str, str] | None = None
    # Where this run has made it.
    place: Place | None = None
    is_taken: bool = False
    # It has given a result, or a known failure.
    is_settled: bool = False
    # The state holds its result from before the turn was redone.
    is_earlier: bool = False
    # What was around it has raised, so that a retry of this task or tool call may make it again.
    retry_in: str | None = None
    is_node_retry: bool = False

    @property
    def step(self) -> str:
        return f"{self.name}/{self.number}"

    def is_free_at(self, place: Place) -> bool:
        if self.is_taken or place.is_beside(self.stored_tasks or {}):
            return False
        return not self.is_settled or place.is_within(self.retry_in)

    def is_expected_at(self, place: Place) -> bool:
        """Whether a call of its name at `place` ought to be this one, unless it is a sibling's."""
        if not self.is_free_at(place):
            return False
        if self.place is None:
            return not self.is_earlier
        if self.is_node_retry and place.is_within(self.retry_in):
            return True
        # After an unknown outcome, a model may try again in a later round with other arguments.
        return not self.is_settled and self.place.checkpoints != place.checkpoints


class Calls:
    def __init__(self, stored: Mapping[int, StoredCall], earlier: int = 0) -> None:
        self._lock = threading.Lock()
        self.earlier = earlier
        self._calls = [
            Call(number, it.name, it.input, it.tasks, is_earlier=bool(earlier >> number & 1))
            for number, it in sorted(stored.items())
        ]

    def mark_done(self, done: int, place: Place) -> None:
        """The state that was loaded at `place` holds the results of these calls."""
        self._pass_over(place, [it for it in self._calls if done >> it.number & 1])

    def mark_finished(self, tasks: Collection[str], place: Place) -> None:
        """These tasks have stored their output, and do not run again."""
        made = [it for it in self._calls if any(task in tasks for task in it.stored_tasks or ())]
        self._pass_over(place, made)

    def _pass_over(self, place: Place, calls: Iterable[Call]) -> None:
        with self._lock:
            for call in calls:
                if not call.is_taken:
                    call.place = call.place or place
                    call.is_taken = call.is_settled = True

    def take(self, name: str, input: str, place: Place, unless: Collection[str]) -> Call | None:
        """The call that this is, a new one if need be. `None` while one of `unless` is expected."""
        with self._lock:
            named = [it for it in self._calls if it.name == name]
            equal = [it for it in named if it.input == input and it.is_free_at(place)]
            # A node that is resumed gets its own call back.
            call = min(
                equal, key=lambda it: (it.stored_tasks != place.tasks, it.number), default=None
            )
            if call is None:
                if any(it.step in unless and it.is_expected_at(place) for it in named):
                    return None
                call = Call(self._calls[-1].number + 1 if self._calls else 1, name, input)
                self._calls.append(call)
            call.place, call.is_taken, call.retry_in, call.is_node_retry = place, True, None, False
            return call

    def expected(self, name: str, place: Place) -> list[str]:
        return [it.step for it in self._calls if it.name == name and it.is_expected_at(place)]

    def end(self, call: Call, is_settled: bool) -> None:
        """A call without a result stays free, so that trying again gets its key."""
        with self._lock:
            call.is_settled = call.is_taken = is_settled

    def free_for_retry(self, failed: Scope) -> None:
        """What was made within `failed` may now be made again."""
        unit = failed.unit()
        with self._lock:
            for call in self._calls:
                place = call.place
                if place and (failed in place.scopes or (failed.is_node and unit in place.tasks)):
                    call.is_taken = call.is_taken and not call.is_settled
                    call.retry_in, call.is_node_retry = unit, failed.is_node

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
        return all((done | self.earlier) >> it.number & 1 for it in self._calls)

    def unmade(self) -> set[str]:
        """The steps that an earlier run has called, and whose results the state does not hold."""
        return {it.step for it in self._calls if it.place is None and not it.is_earlier}
