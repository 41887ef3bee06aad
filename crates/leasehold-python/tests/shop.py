"""An agent that charges for an order, and a worker that freezes on the way."""

import asyncio
import os
import signal
import uuid
from contextlib import nullcontext

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import leasehold
from graphs import config_of, open_saver
from leasehold.langgraph import step, thread

TTL = 1.5


def agent(saver, charge, is_async=False, before_planning=None):
    """Its model charges each number in "buy 10 20", under new ids every time."""

    def model(state):
        last = state["messages"][-1]
        if last.type != "human" or not last.content.startswith("buy"):
            return {"messages": [AIMessage(f"done: {last.content}")]}
        if before_planning:
            before_planning()
        calls = [
            {"name": "buy", "args": {"amount": int(amount)}, "id": uuid.uuid4().hex}
            for amount in last.content.split()[1:]
        ]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    def buy(amount: int) -> str:
        """Charges the customer."""
        return charge(amount)

    async def abuy(amount: int) -> str:
        """Charges the customer."""
        return await charge(amount)

    builder = StateGraph(MessagesState)
    builder.add_node(model).add_node("tools", ToolNode([tool("buy")(abuy if is_async else buy)]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile(checkpointer=saver)


def says(text):
    return {"messages": [("user", text)]}


def work(settings, thread_id, ledger, is_async, is_fenced, durability, frozen_at):
    """One worker. Worker A has a place to freeze at, and B goes on to a second turn."""

    def freeze(place):
        if place != frozen_at:
            return
        # On the stock saver, nothing would end a write that is frozen halfway.
        while not is_fenced and saver.lock.locked():
            yield
        signal.raise_signal(signal.SIGSTOP)

    def pay(key):
        yield from freeze("before the charge")
        with open(ledger, "a") as payments:
            print(key, file=payments)
        yield from freeze("after the charge")

    def blocking_pay(key):
        for _ in pay(key):
            os.sched_yield()
        return "receipt"

    async def async_pay(key):
        for _ in pay(key):
            await asyncio.sleep(0)
        return "receipt"

    def charge(amount):
        effect = async_pay if is_async else blocking_pay
        if not is_fenced:
            return effect(uuid.uuid4())
        return step("charge", effect, input=amount, on_unknown="rerun")

    def before_planning():
        for _ in freeze("while planning"):
            os.sched_yield()

    client, config = leasehold.connect(**settings), config_of(thread_id)
    # The worker without a fence has a lock too, which changes nothing.
    ttl = TTL if frozen_at else settings["ttl"]
    held = thread(client, thread_id, ttl=ttl) if is_fenced else nullcontext()
    lock = None if is_fenced else client.lock(thread_id, ttl=ttl).acquire()
    with open_saver(settings["store"], is_async, is_fenced) as (saver, invoke), held:
        graph = agent(saver, charge, is_async, before_planning)
        is_pending = graph.get_state(config).next
        invoke(graph, None if is_pending else says("buy 10"), config, durability=durability)
        if not frozen_at:
            invoke(graph, says("thanks"), config, durability=durability)
    del lock


def work_and_report(report, *arguments):
    try:
        work(*arguments)
        report.write_text("finished")
    except Exception as error:
        report.write_text(f"{type(error).__module__}.{type(error).__name__}")
