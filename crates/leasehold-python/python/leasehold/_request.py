"""A request for one lock or several, as a context manager."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Generic, TypeVar

from . import _native
from ._errors import Error, Fenced, Invalid, LeaseLost
from ._process import log
from ._waiting import Wait, drive, in_loop, in_thread

T = TypeVar("T")

_FIRST_SWEEP = 16

Take = Callable[[], Awaitable[tuple[T, Sequence[_native.Held]]]]


async def let_go(wait: Wait, locks: Sequence[_native.Held], has_failed: bool) -> None:
    """Ends a block. A loss is raised, unless the block has an error of its own."""
    releases = [it.release() for it in locks if not (it.is_inherited or it.is_released)]
    loss = None
    for release in releases:
        try:
            await wait(release)
        except (LeaseLost, Fenced) as error:
            loss = loss or error
        except Error as error:
            log.warning("the release goes on in the background: %s", error)
    if loss and not has_failed:
        raise loss


class _Acquired:
    """Keeps what `acquire` has taken, since dropping a lock would release it without a sign."""

    def __init__(self) -> None:
        # Each with its request, which keeps the client for the exit to close.
        self._locks: dict[_native.Held, object] = {}
        self._sweep_at = _FIRST_SWEEP

    def keep(self, locks: Sequence[_native.Held], request: object) -> None:
        self._locks.update(dict.fromkeys(locks, request))
        if len(self._locks) >= self._sweep_at:
            for held in list(self._locks):
                if not held.remaining():
                    self._locks.pop(held, None)
            self._sweep_at = _FIRST_SWEEP + 2 * len(self._locks)


_acquired = _Acquired()


class _Request(Generic[T]):
    def __init__(self, take: Take[T]) -> None:
        self._take = take
        # The locks of each block, with its thread or task, since several may share a request.
        self._blocks: dict[tuple[_native.Held, ...], object] = {}

    async def _enter(self, owner: object, is_kept: bool = False) -> T:
        held, locks = await self._take()
        self._blocks[tuple(locks)] = owner
        if is_kept:
            _acquired.keep(locks, self)
            # The caller may release through the held lock instead of this request.
            for earlier in [it for it in list(self._blocks) if it[0].is_released]:
                self._blocks.pop(earlier, None)
        return held

    def _leave(self, owner: object) -> Sequence[_native.Held]:
        blocks = self._blocks.copy()
        # Frameworks may end a block in another thread or task than the one that began it.
        found = [it for it in blocks if blocks[it] == owner][-1:] or list(blocks)
        if len(found) > 1:
            raise Invalid("several threads or tasks hold this request: use `held.release()`")
        for locks in found:
            self._blocks.pop(locks, None)
            return locks
        return ()


class Lock(_Request[T]):
    """A request for a lock. `with` takes it, and releases it at the end of the block.

    The end of the block raises `LeaseLost` or `Fenced` if the lock was lost on the way.
    """

    def acquire(self) -> T:
        """Takes the lock, and keeps it until a `release` or the interpreter's exit."""
        return drive(self._enter(threading.get_ident(), is_kept=True))

    def release(self) -> None:
        """Releases what this thread has acquired, as the end of a block does."""
        self.__exit__(None, None, None)

    def __enter__(self) -> T:
        return drive(self._enter(threading.get_ident()))

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        drive(let_go(in_thread, self._leave(threading.get_ident()), kind is not None))

    if not TYPE_CHECKING:

        def __aenter__(self, *_):
            raise Invalid("this client blocks: for `async with`, use leasehold.aio.connect()")

        __aexit__ = __aenter__


class AsyncLock(_Request[T]):
    """A request for a lock. `async with` takes it, and releases it at the end of the block.

    The end of the block raises `LeaseLost` or `Fenced` if the lock was lost on the way. Cancelling
    the task leaves the queue or ends the block.
    """

    async def acquire(self) -> T:
        """Takes the lock, and keeps it until a `release` or the interpreter's exit."""
        return await self._enter(asyncio.current_task(), is_kept=True)

    async def release(self) -> None:
        """Releases what this task has acquired, as the end of a block does."""
        await self.__aexit__(None, None, None)

    async def __aenter__(self) -> T:
        return await self._enter(asyncio.current_task())

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await let_go(in_loop, self._leave(asyncio.current_task()), kind is not None)

    if not TYPE_CHECKING:

        def __enter__(self, *_):
            raise Invalid("this client is from leasehold.aio: write `async with`")

        __exit__ = __enter__
