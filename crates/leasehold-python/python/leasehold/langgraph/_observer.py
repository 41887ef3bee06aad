"""A LangChain callback handler, for what no saver is told: a graph's input, errors and end."""

from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from .._waiting import require_awaited
from ._hold import Hold
from ._place import Scope

# A graph loads its checkpoint straight after its start, in the same context.
starting: ContextVar[Scope | None] = ContextVar("leasehold_starting", default=None)


class Observer(BaseCallbackHandler):
    run_inline = True
    raise_error = True
    ignore_llm = True
    ignore_chat_model = True
    ignore_retriever = True
    ignore_custom_event = True

    def __init__(self) -> None:
        self.holds: set[Hold] = set()
        self.scopes: dict[UUID | None, Scope] = {}
        self.to_await: dict[Scope, list[Coroutine[Any, Any, Any]]] = {}

    def _start(self, input: object, run_id: UUID, details: dict[str, Any]) -> None:
        parent = self.scopes.get(details.get("parent_run_id"))
        namespace = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        is_node = any(str(tag).startswith("graph:step:") for tag in details.get("tags") or ())
        scope = Scope(parent, namespace, is_node, input, details.get("tool_call_id"))
        self.scopes[run_id] = scope
        starting.set(scope)

    def _end(self, run_id: UUID, has_failed: bool) -> None:
        if (scope := self.scopes.pop(run_id, None)) is None:
            return
        scope.input, steps = None, self.to_await.pop(scope, ())
        if not has_failed:
            require_awaited(steps)
        for run in [hold.run for hold in self.holds.copy() if hold.run is not None]:
            if run.scope is scope:
                run.end(has_failed)
            elif has_failed:
                run.calls.free_for_retry(scope)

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
