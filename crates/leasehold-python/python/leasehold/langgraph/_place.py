"""Where in a graph a step is called."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(slots=True, eq=False)
class Scope:
    """One of LangChain's runs: of a graph, a node, a tool or any other runnable."""

    parent: "Scope | None"
    # That of the LangGraph task around it, like "tools:ID|inner:ID".
    namespace: str
    is_node: bool
    input: object
    tool_call: str | None

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def unit(self) -> str | None:
        """The id of the nearest tool call or task, which a retry of this run would share."""
        for scope in self.outward():
            if scope.tool_call:
                return scope.tool_call
            if scope.is_node:
                break
        return self.namespace.rpartition(":")[2].partition("|")[0] or None


@dataclass(frozen=True)
class Place:
    # For the graph and each subgraph, by namespace: the checkpoint that its node started from.
    checkpoints: Mapping[str, str]
    # The tasks around it, each with its checkpoint. Resuming that checkpoint gives the same ids.
    tasks: dict[str, str] = field(default_factory=dict)
    scopes: tuple[Scope, ...] = ()

    @classmethod
    def of(cls, configurable: Mapping[str, Any], scope: Scope | None) -> Self:
        checkpoints, scopes = configurable["checkpoint_map"], (*scope.outward(),) if scope else ()
        tasks: dict[str, str] = {}
        # A subgraph with a memory of its own lacks its parents' task ids, which the scopes have.
        for namespace in {configurable["checkpoint_ns"], *(it.namespace for it in scopes)}:
            parts = namespace.split("|")
            for depth, part in enumerate(parts):
                if ":" in part and (checkpoint := checkpoints.get("|".join(parts[:depth]))):
                    tasks[part.rpartition(":")[2]] = checkpoint
        # One node may run several tool calls. Those that come from its state keep their ids too.
        node = next((it for it in scopes if it.is_node), None)
        checkpoint = tasks.get(node.unit() or "") if node else None
        if node and checkpoint:
            asked = _tool_calls_in(node.input)
            tasks |= {
                it.tool_call: checkpoint for it in scopes if it.tool_call and it.tool_call in asked
            }
        return cls(checkpoints, tasks, scopes)

    def is_within(self, unit: str | None) -> bool:
        return unit is not None and (
            unit in self.tasks or any(it.tool_call == unit for it in self.scopes)
        )

    def is_beside(self, tasks: Mapping[str, str]) -> bool:
        """Whether `tasks` run in parallel with this place's, from the same checkpoint."""
        ours = {self.tasks[task] for task in self.tasks.keys() - tasks.keys()}
        return any(tasks[task] in ours for task in tasks.keys() - self.tasks.keys())


def _tool_calls_in(state: object) -> set[str]:
    messages = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    )
    last = messages[-1] if isinstance(messages, list) and messages else None
    return {call["id"] for call in getattr(last, "tool_calls", None) or ()}
