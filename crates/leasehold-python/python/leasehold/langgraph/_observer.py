"""A LangChain callback handler, for what no saver is told: a graph's input, errors and end."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from ._hold import holds
from ._run import Run


@dataclass(slots=True, eq=False)
class Scope:
    """One run of a graph, a node, a tool or any other runnable."""

    parent: "Scope | None"
    # That of the LangGraph task around it, like "tools:ID|inner:ID".
    namespace: str
    is_node: bool
    input: object = None
    # Set for the outermost graph.
    run: Run | None = None

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


def task_ids(namespace: str) -> list[str]:
    return [part.rpartition(":")[2] for part in namespace.split("|") if ":" in part]


# A graph loads its checkpoint straight after its start, in the same context.
starting: ContextVar[Scope | None] = ContextVar("leasehold_starting", default=None)


class Observer(BaseCallbackHandler):
    run_inline = True
    ignore_llm = True
    ignore_chat_model = True
    ignore_retriever = True
    ignore_custom_event = True

    def __init__(self) -> None:
        self.scopes: dict[UUID | None, Scope] = {}

    def _start(self, input: object, run_id: UUID, details: dict[str, Any]) -> None:
        namespace = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        is_node = any(str(tag).startswith("graph:step:") for tag in details.get("tags") or ())
        scope = Scope(self.scopes.get(details.get("parent_run_id")), namespace, is_node)
        self.scopes[run_id] = scope
        if not is_node:
            scope.input = input
            starting.set(scope)

    def _end(self, run_id: UUID, has_failed: bool) -> None:
        if (scope := self.scopes.pop(run_id, None)) is None:
            return
        scope.input = None
        if scope.run is not None:
            scope.run.end(has_failed)
        elif has_failed and (tasks := task_ids(scope.namespace)):
            for hold in holds.get():
                if hold.run is not None:
                    hold.run.calls.free_for_retry(scope, tasks[-1], scope.is_node)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._start(inputs, run_id, details)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, has_failed=False)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, has_failed=True)

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any
    ) -> None:
        self._start(None, run_id, details)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, has_failed=False)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, has_failed=True)


observer: ContextVar[Observer | None] = ContextVar("leasehold_observer", default=None)
register_configure_hook(observer, inheritable=True)
