"""A request for one lock or several, as a context manager."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from types import TracebackType
from typing import Generic, TypeVar

from . import _native
from ._errors import Error, Fenced, LeaseLost
from ._process import log
from ._waiting import Wait, drive, in_loop, in_thread

T = TypeVar("T")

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


class _Request(Generic[T]):
    def __init__(self, take: Take[T]) -> None:
        self._take = take
        # With the thread or task of each block, since several may share a request.
        self._blocks: dict[object, list[Sequence[_native.Held]]] = {}

    async def _enter(self, owner: object) -> T:
        held, locks = await self._take()
        self._blocks.setdefault(owner, []).append(locks)
        return held

    def _leave(self, owner: object) -> Sequence[_native.Held]:
        # Frameworks may end a block in another thread or task than the one that began it.
        owner = owner if owner in self._blocks else next(iter(self._blocks))
        locks = self._blocks[owner].pop()
        if not self._blocks[owner]:
            del self._blocks[owner]
        return locks


class Lock(_Request[T]):
    """A request for a lock. `with` takes it, and releases it at the end of the block.

    The end of the block raises `LeaseLost` or `Fenced` if the lock was lost on the way.
    """

    def acquire(self) -> T:
        """Takes the lock, for the caller to release."""
        return drive(_acquire(self._take))

    def __enter__(self) -> T:
        return drive(self._enter(threading.get_ident()))

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        drive(let_go(in_thread, self._leave(threading.get_ident()), kind is not None))


class AsyncLock(_Request[T]):
    """A request for a lock. `async with` takes it, and releases it at the end of the block.

    The end of the block raises `LeaseLost` or `Fenced` if the lock was lost on the way. Cancelling
    the task leaves the queue or releases the lock.
    """

    async def acquire(self) -> T:
        """Takes the lock, for the caller to release."""
        return await _acquire(self._take)

    async def __aenter__(self) -> T:
        return await self._enter(asyncio.current_task())

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await let_go(in_loop, self._leave(asyncio.current_task()), kind is not None)


async def _acquire(take: Take[T]) -> T:
    return (await take())[0]
