"""One run of a graph: which turn it belongs to, its steps, and its end."""

import dataclasses
import json
import os
import threading
import time
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Command

from .._errors import Error, InputMismatch, Invalid, NotRunnable, StepFailed, UnknownOutcome
from .._step import Step
from .._waiting import Wait, in_loop, pause
from ._calls import Call, Calls, Place
from ._digest import digest
from ._hold import Hold
from ._journal import Journal
from ._stored import Record, Stamp

# A task that has stored anything else has finished.
_CONTROL_CHANNELS = {"__error__", "__error_source_node__", "__interrupt__", "__resume__"}
# How long a call with unknown input waits for parallel ones to account for the recorded calls.
_SIBLING_SECONDS = 2
_POLL_SECONDS = 0.005

_WAY_OUT = (
    "Resume the thread, or give it the same input again. To go on regardless, use "
    'thread(…, on_lost_turn="abandon")'
)


class Run:
    def __init__(
        self, hold: Hold, wait: Wait, input: object, saved: CheckpointTuple | None
    ) -> None:
        self.hold = hold
        self.is_async = wait is in_loop
        self.calls = Calls()
        self._saved = saved
        self._stamp = Stamp.of(saved.metadata) if saved else None
        resumed = input is None or isinstance(input, Command)
        inherited = self._stamp.input if self._stamp else None
        # What is stored before the first effect.
        self._record = Record(
            turn=os.urandom(8).hex(),
            input=inherited if resumed else digest(input),
            base=saved.checkpoint["id"] if saved else None,
            resumed=resumed,
            command=digest(input) if isinstance(input, Command) else None,
            state="open",
        )
        self._journal: Journal | None = None
        self._opening = threading.Lock()
        self._is_recorded = False
        # Raised by any step, in a run that must leave a lost turn as it is.
        self._refusal: InputMismatch | None = None
        # The checkpoints from which this run has started nodes that take steps.
        self._roots = {self._record.base} if resumed else set()
        self._stored_done = 0
        self._is_in_doubt = False
        self._has_ended = False

    async def begin(self, wait: Wait, is_fork: bool) -> None:
        """Adopts the thread's unfinished turn if this run resumes or redoes it, or else ends it."""
        if is_fork and self._record.resumed:
            self._record = dataclasses.replace(self._record, input=None)
        if not (last := await self.hold.record(wait)):
            return
        if not (journal := await self.hold.journal(wait, last.turn)):
            await self.hold.store(wait, None)
            return
        try:
            await self._meet(wait, last, journal, is_fork)
        except BaseException:
            self.hold.leave(journal)
            raise

    async def _meet(self, wait: Wait, last: Record, journal: Journal, is_fork: bool) -> None:
        ours, stored = self._record, await journal.calls(wait)
        is_stamped = self._stamp is not None and self._stamp.turn == last.turn and not is_fork
        is_at_base = ours.base == last.base
        as_loaded = Calls(stored)
        done = self._stamp.done if self._stamp and is_stamped else 0
        if self._saved and (is_stamped or (is_at_base and last.resumed and not is_fork)):
            _apply(as_loaded, self._saved, done)

        if ours.resumed:
            # Forking again from where a fork has paused is another fork.
            is_repeat = is_at_base and last.resumed and not (is_fork and last.state == "paused")
            is_ours = is_stamped or is_repeat
            other_answer = is_at_base and None not in (ours.command, last.command)
            differs = not is_ours or (other_answer and ours.command != last.command)
        else:
            is_ours = ours.input == last.input and last.state != "paused"
            # A thread without checkpoints has been deleted, unless the turn was its first.
            is_ours = is_ours and (is_at_base or not (is_fork or ours.base is None))
            differs = not is_ours

        is_deliberate = self.hold.abandons or (ours.base is None and not is_at_base)
        if differs and last.state == "open" and not (is_deliberate or (is_fork and not is_at_base)):
            lost = sorted(set(as_loaded.unmade()) & await journal.effects(wait))
            if lost:
                self._refusal = InputMismatch(
                    f"the last turn of the thread {self.hold.thread_id!r} had other input, and was "
                    f"cut short after it began the step {lost[0]!r} of the task {journal.name!r}. "
                    + _WAY_OUT
                )
                if not ours.resumed or ours.command:
                    raise self._refusal
                # There is nothing to resume, which a worker may ask before it redoes the turn.
                await wait(journal.leave())
                return

        if not is_ours:
            await wait(journal.finish())
            await self.hold.store(wait, None)
            return
        self._journal = journal
        self._record = dataclasses.replace(ours, turn=last.turn, input=last.input)
        if ours.resumed:
            self.calls, self._stored_done = as_loaded, done
        else:
            self.calls = Calls(stored)

    def enter_subgraph(self, saved: CheckpointTuple) -> None:
        """A subgraph goes on from `saved`, if its parent's node is resumed or retried."""
        stamp, root = Stamp.of(saved.metadata), saved.metadata.get("parents", {}).get("")
        # A subgraph with a memory of its own may have it from an attempt that is being redone.
        if stamp and stamp.turn == self._record.turn and root in self._roots:
            _apply(self.calls, saved, stamp.done)

    def stamp(self, namespace: str, checkpoint: str) -> Stamp:
        done = self.calls.done_before(namespace, checkpoint)
        if not namespace:
            self._stored_done = done
        return Stamp(self._record.turn, self._record.input, done)

    async def step(self, wait: Wait, name: str, step: Step, place: Place) -> Any:
        if self._has_ended:
            raise Invalid("this run of the graph has ended, or another has begun on its thread")
        if self._refusal:
            raise self._refusal
        self._roots.add(place.checkpoints.get(""))
        journal = await self._open(wait)
        call = await self._identify(wait, journal, name, digest(json.loads(step.input)), place)
        is_settled = False
        try:
            result = await journal.step(wait, call, place, step)
            is_settled = True
        except StepFailed:
            is_settled = True
            raise
        except BaseException as error:
            self._is_in_doubt |= isinstance(error, UnknownOutcome) or not isinstance(error, Error)
            raise
        finally:
            self.calls.end(call, is_settled)
        return result

    async def _open(self, wait: Wait) -> Journal:
        """Records the turn, or else asks the store whether this worker still has the thread."""
        if self._is_recorded and self._journal:
            await wait(self.hold.held.verify())
            return self._journal
        # Polled, since threads and asyncio tasks may both want it.
        while not self._opening.acquire(blocking=False):
            await pause(wait, _POLL_SECONDS)
        try:
            if not self._is_recorded:
                await self.hold.store(wait, self._record)
                self._is_recorded = True
            self._journal = self._journal or await self.hold.journal(wait, self._record.turn)
        finally:
            self._opening.release()
        if self._journal is None:
            raise NotRunnable(f"this turn of the thread {self.hold.thread_id!r} was cancelled")
        return self._journal

    async def _identify(
        self, wait: Wait, journal: Journal, name: str, input: str, place: Place
    ) -> Call:
        expected = [] if self.hold.abandons else self.calls.expected(name, place)
        if call := self.calls.take(name, input, place, unless=expected):
            return call
        effects, deadline = await journal.effects(wait), time.monotonic() + _SIBLING_SECONDS
        while not (call := self.calls.take(name, input, place, unless=effects & {*expected})):
            if time.monotonic() > deadline:
                self._is_in_doubt = True
                step = min(effects & {*expected})
                raise InputMismatch(
                    f"this turn has begun the step {name!r} with other input before, as {step!r} "
                    f"of the task {journal.name!r}. {_WAY_OUT}"
                )
            await pause(wait, _POLL_SECONDS)
        return call

    def end(self, has_failed: bool) -> None:
        """A turn is over once the stored state holds the results of all its calls."""
        has_ended, self._has_ended = self._has_ended, True
        if has_ended or self._journal is None:
            return
        if not has_failed and not self.calls.outside(self._stored_done):
            self.hold.end_turn(self._journal, None)
        elif not has_failed:
            self.hold.end_turn(self._journal, dataclasses.replace(self._record, state="paused"))
        elif self._is_in_doubt or self.calls.unmade() or not self._is_recorded:
            self.hold.leave(self._journal)
        else:
            self.hold.end_turn(self._journal, dataclasses.replace(self._record, state="failed"))
        self._journal = None


def _apply(calls: Calls, saved: CheckpointTuple, done: int) -> None:
    """Passes over the calls that a graph which resumes from `saved` does not make again."""
    namespace = saved.config["configurable"].get("checkpoint_ns", "")
    parents = saved.metadata.get("parents", {})
    finished = {task for task, to, _ in saved.pending_writes or () if to not in _CONTROL_CHANNELS}
    calls.mark_done(done, Place({**parents, namespace: ""}))
    calls.mark_finished(finished, Place({**parents, namespace: saved.checkpoint["id"]}))
