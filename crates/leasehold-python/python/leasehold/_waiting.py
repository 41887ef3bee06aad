"""Waiting for the native half, in a thread or in an event loop.

Each operation is written once, as a coroutine that is given a `Wait`. With `in_thread` it never
suspends, so `drive` can run it without an event loop.
"""

import asyncio
import functools
import inspect
import itertools
import os
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary

from ._blocked import result_of
from ._errors import Invalid
from ._native import Bell, Op
from ._process import forward_logs

T = TypeVar("T")
P = ParamSpec("P")


class Wait(Protocol):
    def __call__(self, op: "Op[T]", /) -> Awaitable[T]: ...


def finish(op: "Op[T]") -> T:
    forward_logs()
    return result_of(op)


async def in_thread(op: "Op[T]") -> T:
    return finish(op)


class _Listener:
    """Hears for one event loop which ops have ended."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.pid = os.getpid()
        self.bell = Bell()
        self.numbers = itertools.count()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.bell.fileno(), self._wake)
        forward_logs()

    def _wake(self) -> None:
        for number in self.bell.drain():
            done = self.waiting.get(number)
            if done is not None and not done.done():
                done.set_result(None)


_listeners: WeakKeyDictionary[asyncio.AbstractEventLoop, _Listener] = WeakKeyDictionary()


async def in_loop(op: "Op[T]") -> T:
    loop = asyncio.get_running_loop()
    listener = _listeners.get(loop)
    if listener is None or listener.pid != os.getpid():
        listener = _listeners[loop] = _Listener(loop)
    number = next(listener.numbers)
    if op.ring_when_done(listener.bell, number):
        done = listener.waiting[number] = loop.create_future()
        try:
            await done
        except BaseException:
            op.cancel()
            raise
        finally:
            del listener.waiting[number]
    return op.take()


async def pause(wait: Wait, seconds: float) -> None:
    if wait is in_loop:
        await asyncio.sleep(seconds)
    else:
        time.sleep(seconds)  # noqa: ASYNC251


def drive(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    work.close()
    raise RuntimeError("a blocking call has tried to await")


def require_awaited(steps: Iterable[Coroutine[Any, Any, Any]]) -> None:
    """Work would otherwise count as done although its effect never ran."""
    forgotten = [it for it in steps if inspect.getcoroutinestate(it) == inspect.CORO_CREATED]
    for step in forgotten:
        step.close()
    if forgotten:
        raise Invalid("a step was never awaited, so its effect has not run: put `await` before it")


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The blocking twin of `method`, for a class with the same base."""

    @functools.wraps(method, assigned=("__name__", "__doc__", "__annotations__"))
    def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return drive(method(self, *args, **kwargs))

    return twin
