"""Checks and conversions of what callers pass."""

import math
from datetime import timedelta
from numbers import Real
from typing import TypeAlias, overload

from ._errors import Invalid

Duration: TypeAlias = float | timedelta

# As in the command. Longer spans could overflow a clock.
_MAX_SECONDS = 3653 * 24 * 60 * 60
_MAX_COUNT = 2**32 - 1


@overload
def seconds(argument: str, value: Duration) -> float: ...
@overload
def seconds(argument: str, value: Duration | None) -> float | None: ...
def seconds(argument: str, value: Duration | None) -> float | None:
    if value is None:
        return None
    given: object = value.total_seconds() if isinstance(value, timedelta) else value
    # `wait=True` would mean one second.
    if isinstance(given, bool) or not isinstance(given, float | int | Real):
        raise Invalid(f"{argument}={value!r}: give a number of seconds, or a timedelta")
    if math.isnan(given) or given < 0:
        raise Invalid(f"{argument}={value!r}: give 0 or more seconds")
    return float(min(float(given), _MAX_SECONDS))


def count(argument: str, value: int, most: int = _MAX_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= most:
        raise Invalid(f"{argument}={value!r}: give a whole number from 0 to {most}")
    return value


def text(argument: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise Invalid(f"{argument} must be a str, not a {type(value).__name__}")
    return value


def task_function(value: object) -> None:
    if not callable(value):
        raise Invalid(f"give a function of the task, not a {type(value).__name__}")


def texts(argument: str, values: object) -> list[str]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise Invalid(f"{argument}={values!r}: give a list of strings")
    return list(values)


def stored_bytes(value: bytes | str) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, bytes | bytearray | memoryview):
        raise Invalid(f"a value is bytes or a str, not {type(value).__name__}: use put_json")
    return bytes(value)


def terms(
    *,
    ttl: Duration | None = None,
    wait: Duration | None = None,
    max_hold: Duration | None = None,
    grace: Duration | None = None,
    label: str | None = None,
    permits: int | None = None,
    shared: bool = False,
    claim: bool = True,
) -> dict[str, object]:
    """How a lock is asked for."""
    if shared and permits is not None:
        raise Invalid("a lock is shared or has permits, not both")
    return {
        "ttl": seconds("ttl", ttl),
        "wait": seconds("wait", wait),
        "max_hold": seconds("max_hold", max_hold),
        "grace": seconds("grace", grace),
        "label": text("label", label),
        "permits": None if permits is None else count("permits", permits),
        "shared": shared,
        "claim": claim,
    }
