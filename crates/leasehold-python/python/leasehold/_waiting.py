"""Waiting for the native half, in a thread or in an event loop.

Each operation is written once, as a coroutine that is given a `Wait`. With `in_thread` it never
suspends, so `drive` can run it without an event loop.
"""

import asyncio
import functools
import itertools
import os
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary

from ._native import Bell, Op
from ._process import forward_logs

T = TypeVar("T")
P = ParamSpec("P")

# Python handles signals between two waits.
_SIGNAL_SECONDS = 0.05


class Wait(Protocol):
    def __call__(self, op: "Op[T]", /) -> Awaitable[T]: ...


def finish(op: "Op[T]") -> T:
    forward_logs()
    try:
        while not op.wait(_SIGNAL_SECONDS):
            pass
    except BaseException:
        op.cancel()
        raise
    return op.take()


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


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The blocking twin of `method`, for a class with the same base."""

    @functools.wraps(method, assigned=("__name__", "__doc__", "__annotations__"))
    def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return drive(method(self, *args, **kwargs))

    return twin
