"""One writer for each LangGraph thread, and tools whose effects are not repeated blindly.

    graph = builder.compile(checkpointer=FencedPostgresSaver(conn))
    with thread(client, thread_id):
        graph.invoke(message, {"configurable": {"thread_id": thread_id}})

In a node or a tool:

    receipt = step("charge", lambda key: pay(key), input=order, on_unknown="rerun")
"""

try:
    from ._savers import AsyncFencedPostgresSaver, FencedPostgresSaver
except ModuleNotFoundError as error:
    error.add_note("leasehold.langgraph needs the extra `leasehold[langgraph]`")
    raise
from ._api import astep, step, thread

__all__ = ["AsyncFencedPostgresSaver", "FencedPostgresSaver", "astep", "step", "thread"]
