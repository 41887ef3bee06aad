import asyncio
import random

import pytest

import leasehold
from rig import eventually, on, soon, waiters


@on()
async def test_tasks_take_turns(aclient):
    async def deposit():
        async with aclient.lock("account") as held:
            await held.put_json("balance", await held.get_json("balance", 0) + 1)

    await asyncio.gather(*(deposit() for _ in range(20)))
    assert await aclient.peek("account", "balance") == b"20"


@on("redis", "etcd", "postgres", "sqlite")
async def test_cancelling_at_any_moment_leaves_nothing_behind(aclient, other):
    async def hold(name):
        async with aclient.lock(name):
            await asyncio.sleep(0)

    pauses = random.Random(7)
    # They keep their exceptions, and those keep every frame alive.
    cancelled = []
    for round in range(80):
        cancelled.append(task := asyncio.create_task(hold(f"lock/{round % 8}")))
        await asyncio.sleep(pauses.choice([0, 0.0002, 0.001, 0.003, 0.01]))
        task.cancel()
    outcomes = await asyncio.gather(*cancelled, return_exceptions=True)
    assert {type(it) for it in outcomes} <= {type(None), asyncio.CancelledError}
    await soon(lambda: not other.locks())


async def test_a_cancelled_waiter_leaves_though_its_traceback_lives_on(aclient, other):
    with other.lock("a"):
        with pytest.raises(TimeoutError) as raised:
            async with asyncio.timeout(None) as limit:
                expiring = asyncio.create_task(soon(lambda: waiters(other, "a")))
                expiring.add_done_callback(lambda _: limit.reschedule(0))
                await aclient.lock("a").acquire()
        await soon(lambda: not waiters(other, "a"))
    assert raised.value.__context__.__traceback__


async def test_the_loop_goes_on_while_a_task_waits(aclient, other):
    with other.lock("a"):
        waiting = asyncio.create_task(aclient.lock("a").acquire())
        await soon(lambda: waiters(other, "a"))
    assert (await waiting).is_held


def test_one_client_serves_one_loop_after_another(settings):
    client = leasehold.aio.connect(**settings)
    held = asyncio.run(client.lock("a").acquire())
    asyncio.run(held.put("key", b"value"))
    assert asyncio.run(held.get("key")) == b"value"


async def test_a_step_that_is_cancelled_before_its_effect_takes_its_intent_back(aclient, other):
    async def order(task):
        step = asyncio.create_task(task.step("charge", pytest.fail))
        await asyncio.sleep(0)
        # This blocks the loop, so the effect cannot begin.
        eventually(lambda: other.tasks.steps("order"))
        step.cancel()
        await step

    with pytest.raises(asyncio.CancelledError):
        await aclient.run_task("order", order)
    assert other.tasks.steps("order") == []


async def test_a_step_that_is_cancelled_after_its_effect_records_the_result(aclient):
    def pay(key):
        asyncio.current_task().cancel()
        return "paid"

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(aclient.run_task("order", lambda task: task.step("charge", pay)))
    assert [step.result for step in await aclient.tasks.steps("order")] == ["paid"]


async def test_a_worker_cancels_a_handler_whose_task_is_cancelled(aclient, settings):
    begun, cancelled = asyncio.Event(), asyncio.Event()

    async def handle(task):
        if task.input == "quick":
            return await task.step("double", lambda key: asyncio.sleep(0, 42))
        begun.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    async with leasehold.aio.connect(**settings | {"ttl": 3}) as client:
        working = asyncio.create_task(client.tasks.worker("job/", handle).run())
        await aclient.tasks.create("job/1", "quick")
        await aclient.tasks.create("job/2", "slow")
        assert await aclient.tasks.wait("job/1") == 42
        await begun.wait()
        await aclient.tasks.cancel("job/2")
        await cancelled.wait()
        working.cancel()
        with pytest.raises(asyncio.CancelledError):
            await working


async def test_a_step_without_await_does_not_finish_its_task(aclient):
    with pytest.raises(leasehold.Invalid, match="never awaited"):
        await aclient.run_task("order", lambda task: [task.step("charge", pytest.fail)][1:])
    assert (await aclient.tasks.info("order")).status == "runnable"
