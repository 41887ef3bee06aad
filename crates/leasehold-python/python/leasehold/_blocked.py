"""Blocks the calling thread until an op has ended."""

import threading
import time
from typing import TypeVar

from ._native import Op

T = TypeVar("T")

# Python handles signals between two waits of its main thread.
_SIGNAL_SECONDS = 0.05
# Other threads wake only for exceptions that are raised in them from outside.
_IDLE_SECONDS = 1
_FIRST_POLL_SECONDS = 0.0002
_LAST_POLL_SECONDS = 0.02


def result_of(op: "Op[T]") -> T:
    try:
        if str(getattr(time.sleep, "__module__", "")).startswith(("gevent", "eventlet")):
            _poll(op)
        seconds = _SIGNAL_SECONDS
        while not op.wait(seconds):
            if threading.current_thread() is not threading.main_thread():
                seconds = _IDLE_SECONDS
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
