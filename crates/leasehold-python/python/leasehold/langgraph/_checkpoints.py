"""What a LangGraph checkpoint says of its tasks. The channels' names are not published."""

from langgraph.checkpoint.base import Checkpoint, CheckpointTuple

_CONTROL_CHANNELS = {"__error__", "__error_source_node__", "__interrupt__", "__resume__"}


def finished_tasks(saved: CheckpointTuple) -> set[str]:
    """Those that have stored their output beside `saved`."""
    return {task for task, to, _ in saved.pending_writes or () if to not in _CONTROL_CHANNELS}


def has_work_pending(checkpoint: Checkpoint) -> bool:
    """Whether a node is to run next, as at any kind of interrupt."""
    return any(
        channel.startswith(("branch:to:", "__start__"))
        or (channel.startswith(("join:", "__pregel_tasks")) and bool(value))
        for channel, value in checkpoint["channel_values"].items()
    )
