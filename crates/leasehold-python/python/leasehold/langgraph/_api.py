"""`thread` and `step`."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from types import TracebackType
from typing import Any, Literal
from uuid import UUID

from langgraph.config import get_config

from .._arguments import Duration, terms
from .._client import AsyncClient, Client, ClientBase
from .._errors import Invalid
from .._held import AsyncHeld, Held
from .._request import let_go
from .._step import Effect, OnUnknown, Step
from .._waiting import Wait, drive, in_loop, in_thread
from ._hold import Hold, find_hold, holds, not_held
from ._observer import Observer, observer, starting
from ._place import Place
from ._run import Run
from ._saving import run_of
from ._stored import MAX_ID_BYTES, RECORD_KEY, lock_name


class thread:
    """Holds a LangGraph thread for the block of a `with` or an `async with`, and gives its lock.

    The block may run any number of turns, one at a time. `ttl`, `wait`, `max_hold` and `label` are
    those of `Client.lock`. Once another worker has taken the thread over, every write and step
    here raises `Fenced` or `LeaseLost`.

    A turn is *lost* if its worker vanished after a step whose result no checkpoint holds. Resuming
    the thread or giving it the same input adopts that turn. Other input raises `InputMismatch`,
    unless `on_lost_turn` is "abandon".
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        thread_id: str | int | UUID,
        *,
        ttl: Duration | None = None,
        wait: Duration | None = None,
        max_hold: Duration | None = None,
        label: str | None = None,
        on_lost_turn: Literal["stop", "abandon"] = "stop",
    ) -> None:
        if not isinstance(client, ClientBase):
            raise Invalid(
                "thread() takes the client from leasehold.connect(), then the thread's id"
            )
        if not isinstance(thread_id, str | int | UUID) or thread_id == "":
            raise Invalid(f"{thread_id!r} is not a thread's id: give the value of `thread_id`")
        if len(str(thread_id).encode()) > MAX_ID_BYTES:
            raise Invalid(f"a thread's id has at most {MAX_ID_BYTES} bytes")
        if on_lost_turn not in ("stop", "abandon"):
            raise Invalid(f'on_lost_turn={on_lost_turn!r}: give "stop" or "abandon"')
        if not (store := client._native.store or "none").lower().startswith("postgres"):
            raise Invalid(
                f"the client's store is {store}, but it must be the saver's PostgreSQL database: "
                "give connect(store=…) that URL"
            )
        self._client = client
        self._id = str(thread_id)
        self._terms = terms(ttl=ttl, wait=wait, max_hold=max_hold, label=label)
        self._task_terms = terms(ttl=ttl, label=label)
        self._abandons = on_lost_turn == "abandon"
        self._hold: Hold | None = None

    async def _enter(self, wait: Wait) -> Hold:
        if self._hold is not None:
            raise Invalid("this thread() is in use: call thread() again for each block")
        if (outer := find_hold(self._id)) and outer.is_current():
            raise Invalid(f"an enclosing block holds the thread {self._id!r} already")
        native = self._client._native
        held, record = await wait(native.lock_and_get(lock_name(self._id), self._terms, RECORD_KEY))
        self._hold = Hold(native, held, record, self._id, self._task_terms, self._abandons)
        holds.set((*(it for it in holds.get() if it.is_current()), self._hold))
        self._observer = observer.get() or Observer()
        self._observer.holds.add(self._hold)
        observer.set(self._observer)
        return self._hold

    async def _exit(self, wait: Wait, has_failed: bool) -> None:
        hold, self._hold = self._hold, None
        if hold is None:
            return
        self._observer.holds.discard(hold)
        # Not `reset`, which fails in another context, as when a generator is closed.
        holds.set(tuple(it for it in holds.get() if it is not hold))
        if not holds.get():
            observer.set(None)
            starting.set(None)
        try:
            if hold.run is not None:
                hold.run.end(has_failed=True)
            await hold.catch_up(wait)
        finally:
            await let_go(wait, [hold.held], has_failed)

    def __enter__(self) -> Held:
        return Held(drive(self._enter(in_thread)).held)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        drive(self._exit(in_thread, kind is not None))

    async def __aenter__(self) -> AsyncHeld:
        return AsyncHeld((await self._enter(in_loop)).held)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await self._exit(in_loop, kind is not None)


def step(
    name: str,
    effect: Effect,
    *,
    input: object = None,
    on_unknown: OnUnknown = "stop",
    rerun_within: Duration | None = None,
    retries: int = 0,
) -> Any:
    """In a node or a tool: calls `effect(key)` and records its result, or replays that result.

    **In an `async def`, await it.** The arguments are those of `leasehold.Task.step`, but a name
    may be used any number of times. The key is the same for whoever resumes or redoes this call,
    and differs between turns, rounds of a loop and parallel tool calls.

    `input` tells the calls of one name apart, so give what identifies the effect, like an order's
    id and its sum. Give nothing that changes when a turn is redone, such as a tool call's id.
    """
    run, place = _locate(name)
    checked = Step.of(effect, input, on_unknown, rerun_within, retries)
    # A notebook runs blocking graphs inside an event loop.
    if run.is_async and _is_in_loop():
        return _watched(place, run.step(in_loop, name, checked, place))
    return drive(run.step(in_thread, name, checked, place))


def astep(
    name: str,
    effect: Effect,
    *,
    input: object = None,
    on_unknown: OnUnknown = "stop",
    rerun_within: Duration | None = None,
    retries: int = 0,
) -> Coroutine[Any, Any, Any]:
    """`step`, in a form whose missing `await` a type checker notices."""
    run, place = _locate(name)
    checked = Step.of(effect, input, on_unknown, rerun_within, retries)
    return _watched(place, run.step(in_loop, name, checked, place))


def _watched(place: Place, step: Coroutine[Any, Any, Any]) -> Coroutine[Any, Any, Any]:
    if place.scopes and (watching := observer.get()):
        watching.to_await.setdefault(place.scopes[0], []).append(step)
    return step


def _is_in_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


def _locate(name: object) -> tuple[Run, Place]:
    if not isinstance(name, str) or not name or not name.isprintable() or len(name.encode()) > 1000:
        raise Invalid(f"{name!r} is not a step's name: give 1 to 1,000 bytes of printable text")
    try:
        config = get_config()
    except RuntimeError:
        config = {}
    configurable = config.get("configurable", {})
    if "checkpoint_map" not in configurable or "thread_id" not in configurable:
        raise Invalid(
            "step() belongs in a node or a tool of a graph that runs with a thread_id. "
            "Elsewhere use client.run_task()"
        )
    hold = find_hold(configurable["thread_id"])
    if hold is None:
        raise not_held("a step", configurable["thread_id"])
    if (run := run_of(config) or hold.run) is None:
        raise Invalid("step() needs a graph that was compiled with one of leasehold's savers")
    watching, caller = observer.get(), getattr(config.get("callbacks"), "parent_run_id", None)
    scope = watching.scopes.get(caller) if watching else None
    return run, Place.of(configurable, scope)
