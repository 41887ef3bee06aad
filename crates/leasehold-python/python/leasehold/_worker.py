"""Running the tasks that are due."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _native
from ._arguments import task_function
from ._errors import Error, Invalid, describe
from ._process import log
from ._task import AsyncTask, Task, TaskBase
from ._waiting import drive, finish, in_loop


class _WorkerBase:
    def __init__(
        self, start: Callable[[], "_native.Calls[_native.Run]"], handler: Callable[[Any], Any]
    ) -> None:
        task_function(handler)
        self._start = start
        self._handler = handler
        self._calls: _native.Calls[_native.Run] | None = None
        self._is_stopped = False

    def stop(self) -> None:
        """Makes `run` return, from any thread or a signal handler.

        Steps under way may finish within the grace, no new one begins, and tasks are released.
        """
        self._is_stopped = True
        if self._calls is not None:
            self._calls.stop()

    def _begin(self) -> "_native.Calls[_native.Run]":
        if self._calls is not None:
            raise Invalid("a worker runs once: make another")
        self._calls = self._start()
        if self._is_stopped:
            self._calls.stop()
        return self._calls

    async def _handle(self, task: TaskBase, call: _native.Call) -> None:
        try:
            await task._complete(self._handler)
        except BaseException as error:
            if error is task._ending:
                call.answer("returned", "")
                return
            if isinstance(error, Exception) and not isinstance(error, Error):
                log.error("the handler of %r has raised", task.name, exc_info=error)
            call.answer("error", describe(error))
        else:
            call.answer("returned", "")


class Worker(_WorkerBase):
    """Runs the tasks under a prefix that are due, each in a thread of its own."""

    def run(self) -> None:
        """Works until `stop`. Ctrl-C stops it in the same way, and a second one at once."""
        calls = self._begin()
        try:
            self._serve(calls)
        except (KeyboardInterrupt, SystemExit):
            calls.stop()
            self._serve(calls)
            raise
        finally:
            calls.cancel()

    def _serve(self, calls: "_native.Calls[_native.Run]") -> None:
        while not isinstance(asked := finish(calls.next()), str):
            _, run, call = asked
            work = self._handle(Task(run), call)
            # One that outlasts the grace must not hold up the exit.
            threading.Thread(target=drive, args=[work], name="leasehold-task", daemon=True).start()


class AsyncWorker(_WorkerBase):
    """Runs the tasks under a prefix that are due. A handler that loses its lease is cancelled."""

    async def run(self) -> None:
        """Works until `stop`. Cancelling stops it in the same way, and doing so again at once."""
        calls = self._begin()
        handlers: set[asyncio.Task[None]] = set()
        try:
            await self._serve(calls, handlers)
        except asyncio.CancelledError:
            calls.stop()
            with suppress(Error):
                await self._serve(calls, handlers)
            raise
        finally:
            calls.cancel()
            for handler in handlers:
                handler.cancel()

    async def _serve(
        self, calls: "_native.Calls[_native.Run]", handlers: set[asyncio.Task[None]]
    ) -> None:
        while not isinstance(asked := await in_loop(calls.next()), str):
            _, run, call = asked
            handlers.add(handler := asyncio.create_task(self._supervise(run, call)))
            handler.add_done_callback(handlers.discard)

    async def _supervise(self, run: _native.Run, call: _native.Call) -> None:
        handling = asyncio.create_task(self._handle(AsyncTask(run), call))
        try:
            await in_loop(call.over())
        finally:
            handling.cancel()
