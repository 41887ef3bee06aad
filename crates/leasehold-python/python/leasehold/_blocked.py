"""Blocks the calling thread until an op has ended."""

import time
from typing import TypeVar

from ._native import Op

T = TypeVar("T")

# Python handles signals between two waits.
_SIGNAL_SECONDS = 0.05
_FIRST_POLL_SECONDS = 0.0002
_LAST_POLL_SECONDS = 0.02


def result_of(op: "Op[T]") -> T:
    try:
        if str(getattr(time.sleep, "__module__", "")).startswith(("gevent", "eventlet")):
            _poll(op)
        while not op.wait(_SIGNAL_SECONDS):
            pass
    except BaseException:
        op.cancel()
        raise
    return op.take()


def _poll(op: "Op[T]") -> None:
    """A native wait would stop all green threads, the lock's holder among them."""
    seconds = _FIRST_POLL_SECONDS
    while not op.wait(0):
        time.sleep(seconds)
        seconds = min(2 * seconds, _LAST_POLL_SECONDS)
