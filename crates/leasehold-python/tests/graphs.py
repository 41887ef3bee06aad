"""Runs a graph in the same way whether it blocks or is async."""

import asyncio
import threading
from contextlib import contextmanager

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from leasehold.langgraph import AsyncFencedPostgresSaver, FencedPostgresSaver


@contextmanager
def open_saver(url, is_async, is_fenced=True):
    """Gives a saver, and a function that calls a graph's `invoke` or `ainvoke`."""
    if not is_async:
        with (FencedPostgresSaver if is_fenced else PostgresSaver).from_conn_string(url) as saver:
            yield saver, lambda graph, *args, **options: graph.invoke(*args, **options)
        return

    # With a thread of its own, the loop also serves the saver's blocking methods.
    loop = asyncio.new_event_loop()
    serving = threading.Thread(target=loop.run_forever, daemon=True)
    serving.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    opening = (AsyncFencedPostgresSaver if is_fenced else AsyncPostgresSaver).from_conn_string(url)
    saver = run(opening.__aenter__())
    try:
        yield saver, lambda graph, *args, **options: run(graph.ainvoke(*args, **options))
    finally:
        run(opening.__aexit__(None, None, None))
        loop.call_soon_threadsafe(loop.stop)
        serving.join()
        loop.close()


def config_of(thread_id):
    return {"configurable": {"thread_id": thread_id}}
