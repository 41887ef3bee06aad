"""Freezes a worker in the middle of an agent's turn, on LangGraph's stock saver and on ours.

    python frozen_worker.py postgres://USER:PASSWORD@HOST/DATABASE

It needs no model and no API key. It makes LangGraph's tables and the schema `leasehold` if they are
missing, and leaves two threads named `example-…` in them.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import leasehold
from leasehold.langgraph import FencedPostgresSaver, step, thread

Agent = CompiledStateGraph[MessagesState, None, MessagesState, MessagesState]


def model(state: MessagesState) -> MessagesState:
    """Like a real model, it makes up a new id for each tool call."""
    if state["messages"][-1].content != "Buy the book":
        return {"messages": [AIMessage("Done.")]}
    call = {"name": "buy", "args": {"cents": 1900}, "id": uuid.uuid4().hex}
    return {"messages": [AIMessage("", tool_calls=[call])]}


def build(saver: PostgresSaver, pay: Callable[[str], str]) -> Agent:
    @tool
    def buy(cents: int) -> str:
        """Charges the customer."""
        if not isinstance(saver, FencedPostgresSaver):
            return pay(str(uuid.uuid4()))
        # The payment service honours the key, so a rerun is safe.
        return str(step("charge", pay, input=cents, on_unknown="rerun"))

    builder = StateGraph(MessagesState)
    builder.add_node(model).add_node("tools", ToolNode([buy]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile(checkpointer=saver)


def work(worker: str, url: str, is_fenced: bool, thread_id: str, payments: Path) -> None:
    def pay(key: str) -> str:
        (payments / key).touch()
        if worker == "A":
            print("  A has charged, and freezes", flush=True)
            signal.raise_signal(signal.SIGSTOP)
        return "paid"

    client = leasehold.connect(backend=url, store=url)
    config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
    turns = ["Buy the book"] if worker == "A" else [None, "Send it to my office"]
    try:
        with (
            (FencedPostgresSaver if is_fenced else PostgresSaver).from_conn_string(url) as saver,
            thread(client, thread_id, ttl=2) if is_fenced else nullcontext(),
        ):
            graph = build(saver, pay)
            for text in turns:
                message: MessagesState | None = {"messages": [HumanMessage(text)]} if text else None
                graph.invoke(message, config, durability="sync")
        print(f"  {worker} has finished", flush=True)
    except leasehold.Error as error:
        print(f"  {worker} was stopped: {type(error).__name__}", flush=True)


def race(url: str, is_fenced: bool, payments: Path) -> None:
    thread_id = f"example-{uuid.uuid4().hex[:8]}"
    arguments = (url, is_fenced, thread_id, payments)
    a = multiprocessing.get_context("spawn").Process(target=work, args=("A", *arguments))
    a.start()
    try:
        assert a.pid is not None
        if not os.WIFSTOPPED(os.waitpid(a.pid, os.WUNTRACED)[1]):
            sys.exit("worker A has failed")
        print("  B resumes the thread, and takes one more turn", flush=True)
        work("B", *arguments)
        os.kill(a.pid, signal.SIGCONT)
        a.join(30)
    finally:
        a.kill()
    with PostgresSaver.from_conn_string(url) as saver:
        state = build(saver, str).get_state({"configurable": {"thread_id": thread_id}})
    print("  turns:", [it.content for it in state.values["messages"] if it.type == "human"])
    print("  charges:", len(list(payments.iterdir())), flush=True)


def main() -> None:
    if len(sys.argv) != 2 or "://" not in (url := sys.argv[1]):
        sys.exit(__doc__)
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
    for title, is_fenced in [("The stock saver", False), ("The fenced saver", True)]:
        print(title, flush=True)
        with tempfile.TemporaryDirectory() as payments:
            race(url, is_fenced, Path(payments))


if __name__ == "__main__":
    main()
