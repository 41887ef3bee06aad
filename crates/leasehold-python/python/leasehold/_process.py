"""What the package does once for each process: logging, forks and the exit."""

import atexit
import logging
import os
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from . import _native
from ._blocked import result_of
from ._errors import Error

if TYPE_CHECKING:
    from ._client import ClientBase

log = logging.getLogger("leasehold")
clients: "WeakSet[ClientBase]" = WeakSet()

# How soon a change of the logger's level takes effect.
_LEVEL_SECONDS = 1
_EXIT_SECONDS = 5

_forwarders: dict[int, object] = {}


def forward_logs() -> None:
    """Starts this process's thread for log records, unless it has one."""
    pid = os.getpid()
    if pid not in _forwarders and _forwarders.setdefault(pid, ours := object()) is ours:
        _tell_level()
        # An interpreter that is exiting starts no thread.
        with suppress(RuntimeError):
            threading.Thread(target=_forward, name="leasehold-logs", daemon=True).start()


def _tell_level() -> None:
    _native.set_log_level(min(log.getEffectiveLevel(), logging.CRITICAL))


def _forward() -> None:
    while True:
        _emit_records(_LEVEL_SECONDS)
        _tell_level()


def _emit_records(seconds: int) -> None:
    for level, module, text in result_of(_native.next_records(seconds)):
        name = module.split("::")[0].replace("_", ".")
        logging.getLogger(name).log(level, "%s", text)


@atexit.register
def _release_all() -> None:
    """Others would otherwise wait for the leases to expire."""
    in_use = [client._native for client in list(clients) if client._native.is_in_use]
    deadline = time.monotonic() + _EXIT_SECONDS
    for shutdown in [client.shutdown() for client in in_use]:
        with suppress(Error):
            if shutdown.wait(deadline - time.monotonic()):
                shutdown.take()
    if in_use:
        _emit_records(0)


os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork)
