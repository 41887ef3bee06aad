"""leasehold for asyncio: the same names, with `async with` and `await`.

    client = leasehold.aio.connect(backend="redis://…", store="postgres://…")
    async with client.lock("account/42", ttl=10, wait=2) as held:
        await held.put("note", b"only the latest holder can write this")

Cancelling a task at any await leaves no lock and no waiter behind. The errors are in `leasehold`.
"""

from ._client import AsyncClient as Client
from ._held import AsyncHeld as Held
from ._request import AsyncLock as Lock
from ._task import AsyncTask as Task
from ._tasks import AsyncTasks as Tasks
from ._worker import AsyncWorker as Worker

__all__ = ["Client", "Held", "Lock", "Task", "Tasks", "Worker", "connect"]

connect = Client
