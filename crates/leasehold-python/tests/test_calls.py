"""Which recorded call of its turn a `step` is."""

import threading
from contextlib import suppress

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, Send, interrupt

import leasehold
from leasehold.langgraph import step, thread
from rig import SOON, eventually, on, unique
from shop import agent, says
from worker import EMPTY, Crash, Log, durabilities

pytestmark = on("postgres")


@durabilities
@pytest.mark.parametrize("resumes", [False, True])
def test_a_successor_replays_calls_that_look_alike_in_order(worker, durability, resumes):
    graph = worker.chain(worker.charging, worker.charging_and_crashing, worker.charging)
    worker.crash(graph, EMPTY, durability=durability)
    if resumes and worker.saver.get_tuple(worker.config):
        assert worker.run(graph, None, durability=durability)["log"] == worker.charged
    else:
        assert worker.run(graph, EMPTY, durability=durability)["log"][-3:] == worker.charged
    assert len(worker.charged) == len(set(worker.charged)) == 3


@durabilities
def test_parallel_tool_calls_under_fresh_ids(worker, durability):
    receipts = threading.Barrier(3, action=worker.crash_point, timeout=SOON)

    def charge(amount):
        receipt = f"{amount} {worker.charge(amount)}"
        if worker.will_crash:
            with suppress(threading.BrokenBarrierError):
                receipts.wait()
            raise Crash
        return receipt

    graph = agent(worker.saver, charge)
    worker.crash(graph, says("buy 10 10 20"), durability=durability)
    state = worker.run(graph, says("buy 10 10 20"), durability=durability)
    told = [it.content.split() for it in state["messages"] if it.type == "tool"]
    assert [amount for amount, _ in told] == ["10", "10", "20"]
    assert sorted(key for _, key in told) == sorted(worker.charged) == sorted({*worker.charged})


def test_a_parallel_call_that_the_lost_turn_never_began_is_no_mismatch(worker):
    has_asked = threading.Event()

    def charge(amount):
        if worker.will_crash and amount == 20:
            eventually(lambda: not worker.will_crash)
        if is_first:
            try:
                return worker.charge(amount)
            finally:
                worker.crash_point()
        has_asked.set() if amount == 20 else has_asked.wait()
        return worker.charge(amount)

    graph, is_first = agent(worker.saver, charge), True
    worker.crash(graph, says("buy 10 20"), durability="exit")
    is_first = False
    worker.run(graph, says("buy 10 20"))
    assert len(worker.charged) == len(set(worker.charged)) == 2


def test_a_redone_step_with_other_input_is_a_mismatch(worker):
    amounts = [10, 20, 10.0]
    graph = worker.chain(lambda _: {"log": [worker.charge(amounts.pop(0))]}, worker.crashing)
    worker.crash(graph, EMPTY, durability="exit")
    with pytest.raises(leasehold.InputMismatch, match="other input"):
        worker.run(graph, EMPTY, durability="exit")
    assert worker.run(graph, EMPTY)["log"] == worker.charged and len(worker.charged) == 1


@durabilities
@pytest.mark.parametrize("memory", [None, True])
def test_interrupts_in_a_subgraph(worker, durability, memory):
    def asking(_):
        before = worker.charge()
        interrupt("sure?")
        return {"log": [before, worker.charge()]}

    inner = worker.chain(worker.charging, asking, asking, is_subgraph=True, checkpointer=memory)
    graph = worker.chain(worker.charging, inner, worker.charging)
    worker.run(graph, EMPTY, durability=durability)
    worker.run(graph, Command(resume=True), durability=durability)
    state = worker.run(graph, Command(resume=True), durability=durability)
    assert list(dict.fromkeys(state["log"])) == worker.charged and len(worker.charged) == 7
    assert worker.other.tasks.find() == []


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("memory", [None, True])
def test_a_crash_in_a_subgraph(worker, memory, resumes):
    nodes = [worker.charging, worker.charging_and_crashing, worker.charging]
    graph = worker.chain(worker.chain(*nodes, is_subgraph=True, checkpointer=memory))
    worker.crash(graph, EMPTY, durability="sync")
    assert worker.run(graph, None if resumes else EMPTY)["log"][-3:] == worker.charged


@durabilities
def test_a_parallel_task_that_is_resumed_gets_its_own_receipt(worker, durability):
    receipts = []

    def branch(number):
        receipts.append((number, worker.charge()))
        if number:
            interrupt("sure?")

    builder = StateGraph(Log).add_node("branch", branch).add_node("last", worker.charging)
    builder.add_conditional_edges(START, lambda _: [Send("branch", it) for it in range(4)])
    graph = builder.add_edge("branch", "last").compile(worker.saver)
    questions = worker.run(graph, EMPTY, durability=durability)["__interrupt__"]
    worker.run(graph, Command(resume={it.id: True for it in questions}), durability=durability)
    assert len(receipts) == 7 and len(set(receipts)) == 4
    assert len(worker.charged) == len(set(worker.charged)) == 5


@pytest.mark.parametrize("by_node", [False, True])
def test_a_retry_replays(worker, by_node):
    attempts = []

    def flaky(_):
        attempts.append([worker.charge(), worker.charge()])
        if len(attempts) < 3:
            raise ConnectionError
        return EMPTY

    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    retrying = RunnableLambda(flaky).with_retry(wait_exponential_jitter=False)
    first = worker.chain(flaky, retry_policy=policy, is_subgraph=True) if by_node else retrying
    worker.run(worker.chain(first, worker.charging), EMPTY)
    assert attempts == 3 * [worker.charged[:2]] and len(set(worker.charged)) == 3


def test_the_functional_api(worker):
    @task
    def charging():
        return worker.charge()

    @entrypoint(checkpointer=worker.saver)
    def order(_):
        first = charging().result()
        interrupt("sure?")
        return [first, charging().result()]

    worker.run(order, "order")
    assert worker.run(order, Command(resume=True)) == worker.charged
    assert len(set(worker.charged)) == 2


def test_a_step_in_the_wrong_place_says_where_it_belongs(worker):
    with pytest.raises(leasehold.Invalid, match="run_task"):
        worker.charge()
    without_saver = worker.chain(worker.charging, is_subgraph=True)
    with pytest.raises(leasehold.Invalid, match="needs the lock"):
        without_saver.invoke(EMPTY, worker.config)
    with pytest.raises(leasehold.Invalid, match="savers"):
        worker.run(without_saver, EMPTY)
    assert not worker.charged


@pytest.mark.parametrize("worker", ["async"], indirect=True)
def test_a_step_without_await_fails_its_node(worker):
    async def forgetful(_):
        worker.charge()

    with pytest.raises(leasehold.Invalid, match="never awaited"):
        worker.run(worker.chain(forgetful), EMPTY)


def test_a_redo_on_top_of_a_stored_result_may_go_on_to_the_next_call(worker):
    def buying(state):
        """Like a model, it reads in the state what it has bought."""
        if len(state["log"]) == 1:
            worker.crash_point()
        return {"log": [worker.charge(["book", "pen", "ink"][len(state["log"])])]}

    builder = StateGraph(Log).add_node(buying).add_edge(START, "buying")
    builder.add_conditional_edges("buying", lambda state: END if state["log"][2:] else "buying")
    graph = builder.compile(worker.saver)
    worker.crash(graph, EMPTY, durability="sync")
    assert worker.run(graph, EMPTY)["log"] == worker.charged
    assert len(set(worker.charged)) == 3 and worker.other.tasks.find() == []


def tool_node(worker, buy):
    """One node that runs a tool call for Alice and one for Bob."""
    calls = [{"name": "buy", "args": {"who": it}, "id": unique("call")} for it in ["alice", "bob"]]
    tools = ToolNode([tool("buy", description="Buys.")(buy)], handle_tool_errors=KeyError)
    builder = StateGraph(MessagesState).add_node("tools", tools).add_edge(START, "tools")
    return builder.compile(worker.saver), {"messages": [AIMessage("", tool_calls=calls)]}


@pytest.mark.parametrize("ending", [None, leasehold.Failed("declined"), TimeoutError()])
def test_a_tool_call_that_fails_leaves_nothing_to_its_sibling(worker, ending):
    has_failed = threading.Event()

    def pay(key):
        worker.pay(key)
        if ending:
            raise ending

    def buy(who: str):
        if who == "bob":
            has_failed.wait()
            return worker.charge()
        try:
            RunnableLambda(lambda _: [step("charge", pay, input=10), {}["missing"]]).invoke(0)
        except (KeyError, leasehold.Error):
            has_failed.set()

    state = worker.run(*tool_node(worker, buy))
    assert len(set(worker.charged)) == 2 and state["messages"][-1].content == worker.charged[1]


@pytest.mark.parametrize("amount", [10, 250])
def test_a_resumed_tool_call_leaves_its_slow_siblings_call_alone(worker, amount):
    has_bob_paid = threading.Event()

    def buy(who: str):
        if who == "bob":
            return str(is_resumed and (worker.charge(amount), has_bob_paid.set())[0])
        if is_resumed:
            has_bob_paid.wait(SOON / 3)
        return (worker.charge(), interrupt("sure?"))[0]

    (graph, message), is_resumed = tool_node(worker, buy), False
    worker.run(graph, message)
    is_resumed = True
    state = worker.run(graph, Command(resume=True))
    assert [it.content for it in state["messages"][1:]] == worker.charged


def test_a_node_that_asks_its_model_again_is_known_under_fresh_tool_call_ids(worker):
    def node(_):
        buy = tool("buy", description="Buys.")(lambda: worker.charge())
        buy.invoke({"type": "tool_call", "name": "buy", "args": {}, "id": unique("call")})
        worker.crash_point()

    worker.crash(worker.chain(node), EMPTY, durability="sync")
    worker.run(worker.chain(node), None)
    assert len(worker.charged) == 1


@pytest.mark.parametrize("by_policy", [False, True])
def test_a_task_that_is_called_again_after_an_error_replays(worker, by_policy):
    receipts = []

    @task
    def charging():
        receipts.append(worker.charge())
        if len(receipts) == 1:
            raise ConnectionError
        worker.crash_point()

    def order(_):
        if not by_policy:
            with suppress(ConnectionError):
                return charging().result()
        return charging().result()

    graph = worker.chain(
        order,
        retry_policy=RetryPolicy(initial_interval=0.001, jitter=False, retry_on=ConnectionError),
    )
    worker.crash(graph, EMPTY, durability="sync")
    worker.run(graph, None)
    assert len(receipts) > 2 and len(worker.charged) == 1


def two_branches(worker):
    """One branch charges while the other asks, and then a last node charges another sum."""

    def asking(_):
        interrupt("sure?")

    builder = StateGraph(Log).add_node("charging", worker.charging_and_crashing).add_node(asking)
    builder.add_node("last", lambda _: {"log": [worker.charge(20)]})
    builder.add_edge(START, "charging").add_edge(START, "asking")
    return builder.add_edge(["charging", "asking"], "last").compile(worker.saver)


def test_resuming_by_the_latest_checkpoints_id_replays_a_finished_branch(worker):
    graph = two_branches(worker)
    worker.run(graph, EMPTY)
    worker.run(graph, None, graph.get_state(worker.config).config)
    assert len(worker.charged) == 1


def test_a_finished_branch_is_still_known_after_a_redo_that_stored_nothing(worker):
    graph = two_branches(worker)
    with pytest.raises(ZeroDivisionError):
        failing = StateGraph(Log).add_node("charging", worker.charging)
        failing.add_node("asking", lambda _: eventually(lambda: has_output(worker)) / 0)
        failing.add_edge(START, "charging").add_edge(START, "asking")
        worker.run(failing.compile(worker.saver), EMPTY, durability="sync")
    worker.crash(graph, EMPTY, durability="exit")
    worker.run(graph, None)
    assert worker.run(graph, Command(resume=True))["log"] == worker.charged


def has_output(worker):
    return any(
        to == "log" and it for _, to, it in worker.saver.get_tuple(worker.config).pending_writes
    )


def test_a_subgraph_that_is_started_again_after_a_resume_replays(worker):
    failures = [ConnectionError]

    def last(_):
        worker.crash_point()
        if failures:
            raise failures.pop()

    inner = worker.chain(worker.charging, last, is_subgraph=True)
    graph = worker.chain(
        RunnableLambda(inner.invoke).with_retry(
            wait_exponential_jitter=False, retry_if_exception_type=(ConnectionError,)
        )
    )
    worker.crash(graph, EMPTY, durability="sync")
    assert worker.run(graph, None)["log"] == worker.charged


def test_an_edit_that_speaks_for_a_node_does_not_hold_up_the_next(worker):
    graph = worker.chain(
        lambda _: (worker.charging(), interrupt("sure?"))[0], lambda _: {"log": [worker.charge(20)]}
    )
    worker.run(graph, EMPTY)
    with thread(worker.client, worker.id):
        graph.update_state(worker.config, EMPTY, as_node="node0")
    assert worker.run(graph, None)["log"] == worker.charged[1:]


def test_an_unknown_outcome_holds_up_a_later_round_but_no_parallel_task(worker):
    @task
    def trying(amount):
        with suppress(leasehold.UnknownOutcome):
            step("charge", lambda key: worker.pay(key) / 0, input=amount)

    @task
    def nesting(amount):
        trying(amount).result()

    graph = worker.chain(
        lambda _: trying(1).result() or nesting(2).result(), lambda _: trying(3).result()
    )
    with pytest.raises(leasehold.InputMismatch):
        worker.run(graph, EMPTY)
    assert len(worker.charged) == 2
