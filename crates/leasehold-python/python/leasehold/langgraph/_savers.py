"""LangGraph's PostgreSQL savers, with the thread's fence in every write.

The one private method used is `_cursor`. The stock saver sends each write as one pipeline, which
PostgreSQL runs as one transaction, so a fence at its head costs no round trip.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property, partial
from typing import Any, ParamSpec, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import AsyncCursor, Cursor
from psycopg.rows import DictRow

from .._sql import ENTER
from .._waiting import drive, in_loop, in_thread
from ._saving import SNAPSHOT, Saving, fence_to_enter

T = TypeVar("T")
P = ParamSpec("P")


def _awaitable(method: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return method(*args, **kwargs)

    return call


class FencedPostgresSaver(PostgresSaver):
    """`PostgresSaver`, on the same tables, for which only a thread's latest holder can write.

    Running a graph and every write need `with thread(client, thread_id)`, and the client's store
    must be this saver's database. Reading needs no lock.
    """

    @cached_property
    def _checked(self) -> set[str | None]:
        return set()

    @property
    def _saving(self) -> Saving:
        load, touch = _awaitable(super().get_tuple), _awaitable(self._touch)
        return Saving(in_thread, load, touch, self._checked)

    def _touch(self) -> None:
        with self._cursor(pipeline=True):
            pass

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Generator[Cursor[DictRow], None, None]:
        fence = fence_to_enter(is_write=pipeline)
        with super()._cursor(pipeline=pipeline) as cursor:
            if fence is None:
                yield cursor
            elif pipeline:
                cursor.execute(ENTER, [fence])
                yield cursor
            else:
                with cursor.connection.transaction():
                    cursor.execute(SNAPSHOT)
                    cursor.execute(ENTER, [fence])
                    yield cursor

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """As the stock saver's."""
        return drive(self._saving.get(config))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """As the stock saver's, under the thread's fence."""
        saving = self._saving
        metadata = drive(saving.stamped(config, checkpoint, metadata))
        put = partial(_awaitable(super().put), config, checkpoint, metadata, new_versions)
        return drive(saving.write_for(config, put))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """As the stock saver's, under the thread's fence."""
        put = partial(_awaitable(super().put_writes), config, writes, task_id, task_path)
        drive(self._saving.write_for(config, put))

    def delete_thread(self, thread_id: str) -> None:
        """As the stock saver's, under the thread's fence. Later steps get new keys."""
        drive(self._saving.delete(thread_id, partial(_awaitable(super().delete_thread), thread_id)))

    # Older stock savers have none.
    if "prune" in vars(PostgresSaver):

        def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
            """As the stock saver's, one thread at a time and each under its fence."""
            prune = partial(_awaitable(super().prune), strategy=strategy)
            drive(self._saving.prune(thread_ids, strategy, prune))


class AsyncFencedPostgresSaver(AsyncPostgresSaver):
    """`AsyncPostgresSaver`, on the same tables, for which only a thread's latest holder can write.

    Running a graph and every write need `async with thread(client, thread_id)`, and the client's
    store must be this saver's database. Reading needs no lock.
    """

    @cached_property
    def _checked(self) -> set[str | None]:
        return set()

    @property
    def _saving(self) -> Saving:
        return Saving(in_loop, super().aget_tuple, self._touch, self._checked)

    async def _touch(self) -> None:
        async with self._cursor(pipeline=True):
            pass

    @asynccontextmanager
    async def _cursor(
        self, *, pipeline: bool = False
    ) -> AsyncGenerator[AsyncCursor[DictRow], None]:
        fence = fence_to_enter(is_write=pipeline)
        async with super()._cursor(pipeline=pipeline) as cursor:
            if fence is None:
                yield cursor
            elif pipeline:
                await cursor.execute(ENTER, [fence])
                yield cursor
            else:
                async with cursor.connection.transaction():
                    await cursor.execute(SNAPSHOT)
                    await cursor.execute(ENTER, [fence])
                    yield cursor

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """As the stock saver's."""
        return await self._saving.get(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """As the stock saver's, under the thread's fence."""
        saving = self._saving
        metadata = await saving.stamped(config, checkpoint, metadata)
        put = partial(super().aput, config, checkpoint, metadata, new_versions)
        return await saving.write_for(config, put)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """As the stock saver's, under the thread's fence."""
        put = partial(super().aput_writes, config, writes, task_id, task_path)
        await self._saving.write_for(config, put)

    async def adelete_thread(self, thread_id: str) -> None:
        """As the stock saver's, under the thread's fence. Later steps get new keys."""
        await self._saving.delete(thread_id, partial(super().adelete_thread, thread_id))

    if "aprune" in vars(AsyncPostgresSaver):

        async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
            """As the stock saver's, one thread at a time and each under its fence."""
            prune = partial(super().aprune, strategy=strategy)
            await self._saving.prune(thread_ids, strategy, prune)
