"""Where in a graph a step is called."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

# Marks a `@task`, which has a new id when its caller tries again.
_CALLED = "@"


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

    @property
    def task(self) -> str:
        return self.namespace.rpartition(":")[2].partition("|")[0]

    @property
    def is_called_task(self) -> bool:
        """Whether it is the run of a `@task`."""
        return not self.is_node and self.parent is not None and self.task != self.parent.task

    def retried_within(self) -> str:
        """The id of the nearest tool call or node, which a retry of this run would share."""
        around = next((it for it in self.outward() if it.tool_call or it.is_node), self)
        return around.tool_call or around.task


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
        if node and (checkpoint := tasks.get(node.task)):
            asked = _tool_calls_in(node.input).intersection(it.tool_call for it in scopes)
            tasks |= dict.fromkeys(asked, checkpoint)
        for called in {it.task for it in scopes if it.is_called_task}:
            if called in tasks:
                tasks[called] = _CALLED + tasks[called]
        return cls(checkpoints, tasks, scopes)

    def is_within(self, unit: str | None) -> bool:
        tool_calls = (it.tool_call for it in self.scopes)
        return unit is not None and (unit in self.tasks or unit in tool_calls)

    def is_beside(self, tasks: Mapping[str, str], *, surely: bool) -> bool:
        """Whether `tasks` run in parallel with this place's, from the same checkpoint."""
        ours = {self.tasks[task] for task in self.tasks.keys() - tasks.keys()}
        shared = ours & {tasks[task] for task in tasks.keys() - self.tasks.keys()}
        return any(not (surely and it.startswith(_CALLED)) for it in shared)


def _tool_calls_in(state: object) -> set[str]:
    messages = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    )
    last = messages[-1] if isinstance(messages, list) and messages else None
    return {call["id"] for call in getattr(last, "tool_calls", None) or ()}
