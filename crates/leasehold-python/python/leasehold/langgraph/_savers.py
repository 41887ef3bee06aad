"""LangGraph's PostgreSQL savers, with the thread's fence in every write.

The one private method used is `_cursor`. The stock saver sends each write as one pipeline, which
PostgreSQL runs as one transaction, so a fence at its head costs no round trip.
"""

from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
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

from .._waiting import drive, in_loop, in_thread
from ._saving import ENTER, SNAPSHOT, Saving, fence_to_enter, writer_of

T = TypeVar("T")
P = ParamSpec("P")


async def _call(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return method(*args, **kwargs)


class FencedPostgresSaver(Saving, PostgresSaver):
    """`PostgresSaver`, on the same tables, for which only a thread's latest holder can write.

    Running a graph and every write need `with thread(client, thread_id)`, and the client's store
    must be this saver's database. Reading needs no lock.
    """

    _wait = staticmethod(in_thread)

    async def _load(self, config: RunnableConfig) -> CheckpointTuple | None:
        return super().get_tuple(config)

    async def _touch(self) -> None:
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
        return drive(self._get(config))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """As the stock saver's, under the thread's fence."""
        metadata = drive(self._stamped(config, checkpoint, metadata))
        put = partial(_call, super().put, config, checkpoint, metadata, new_versions)
        return drive(self._write(writer_of(config), put))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """As the stock saver's, under the thread's fence."""
        put = partial(_call, super().put_writes, config, writes, task_id, task_path)
        drive(self._write(writer_of(config), put))

    def delete_thread(self, thread_id: str) -> None:
        """As the stock saver's, under the thread's fence. Later steps get new keys."""
        drive(self._delete(thread_id, partial(_call, super().delete_thread, thread_id)))

    # Older stock savers have none.
    if "prune" in vars(PostgresSaver):

        def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
            """As the stock saver's, one thread at a time and each under its fence."""
            prune = partial(_call, partial(super().prune, strategy=strategy))
            drive(self._prune(thread_ids, strategy, prune))


class AsyncFencedPostgresSaver(Saving, AsyncPostgresSaver):
    """`AsyncPostgresSaver`, on the same tables, for which only a thread's latest holder can write.

    Running a graph and every write need `async with thread(client, thread_id)`, and the client's
    store must be this saver's database. Reading needs no lock.
    """

    _wait = staticmethod(in_loop)

    async def _load(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await super().aget_tuple(config)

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
        return await self._get(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """As the stock saver's, under the thread's fence."""
        metadata = await self._stamped(config, checkpoint, metadata)
        put = partial(super().aput, config, checkpoint, metadata, new_versions)
        return await self._write(writer_of(config), put)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """As the stock saver's, under the thread's fence."""
        put = partial(super().aput_writes, config, writes, task_id, task_path)
        await self._write(writer_of(config), put)

    async def adelete_thread(self, thread_id: str) -> None:
        """As the stock saver's, under the thread's fence. Later steps get new keys."""
        await self._delete(thread_id, partial(super().adelete_thread, thread_id))

    if "aprune" in vars(AsyncPostgresSaver):

        async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
            """As the stock saver's, one thread at a time and each under its fence."""
            prune = partial(super().aprune, strategy=strategy)
            await self._prune(thread_ids, strategy, prune)
