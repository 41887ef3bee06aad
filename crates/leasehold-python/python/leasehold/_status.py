"""What a look at a lock or a task gives."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple


class Value(NamedTuple):
    """A stored value, with the version that `write` can require."""

    data: bytes
    version: int


class Leader(NamedTuple):
    """Who leads: the value that it campaigned with, and its token."""

    value: str
    token: int


@dataclass(frozen=True)
class Holder:
    """One holder of a lock. Times are in seconds. What is not known of it is `None`."""

    shared: bool
    token: int | None
    label: str | None
    remaining: float | None
    held: float | None
    permit: int | None


@dataclass(frozen=True)
class LockStatus:
    """A lock that is not free, at one moment."""

    name: str
    holders: list[Holder]
    waiters: int
    waiter_labels: list[str]


@dataclass(frozen=True)
class StepInfo:
    """What the journal says of a step. `key` is what to look for in the remote system."""

    name: str
    state: Literal["running", "unknown", "applied", "failed"]
    key: str
    attempted_at: datetime
    result: Any
    error: str | None


@dataclass(frozen=True)
class TaskInfo:
    """A task at one moment, with the reason for its failure and its steps of unknown outcome."""

    name: str
    status: Literal["runnable", "running", "suspended", "parked", "finished", "failed", "cancelled"]
    reason: str | None
    version: str | None
    updated_at: datetime
    unknown: list[StepInfo]


def lock_status(fields: dict[str, Any]) -> LockStatus:
    fields["holders"] = [Holder(**it) for it in fields["holders"]]
    return LockStatus(**fields)


def step_info(fields: dict[str, Any]) -> StepInfo:
    fields["attempted_at"] = datetime.fromtimestamp(fields["attempted_at"], UTC)
    fields["result"] = json.loads(fields["result"] or "null")
    return StepInfo(**fields)


def task_info(fields: dict[str, Any]) -> TaskInfo:
    fields["updated_at"] = datetime.fromtimestamp(fields["updated_at"], UTC)
    fields["unknown"] = [step_info(it) for it in fields["unknown"]]
    return TaskInfo(**fields)
