"""Which calls of `step` get the same key, and which get another."""

import operator
import threading
from contextlib import suppress
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, Send, interrupt

import leasehold
from graphs import config_of, open_saver
from leasehold.langgraph import step, thread
from rig import SOON, command, eventually, unique
from shop import agent, says

pytestmark = pytest.mark.usefixtures("checkpoint_tables")
durabilities = pytest.mark.parametrize("durability", ["sync", "async", "exit"])


class Log(TypedDict):
    log: Annotated[list, operator.add]


class Crash(Exception):
    pass


class Worker:
    """Takes the thread anew for each run, as one worker after another would."""

    def __init__(self, client, other, saver, invoke):
        self.client, self.other, self.saver, self._invoke = client, other, saver, invoke
        self.id = unique("thread")
        self.config = config_of(self.id)
        self.charged = []
        self.will_crash = False

    def pay(self, key):
        self.charged.append(key)
        return key

    def charge(self, amount=10, **options):
        return step("charge", self.pay, input=amount, **options)

    def crash_point(self):
        """To the store this is a crash: nothing more of this worker's is written."""
        if self.will_crash:
            self.will_crash = False
            self.other.revoke(self.held.name, self.held.token)
            for lock in self.other.locks("langgraph-turn/"):
                self.other.revoke(lock.name, lock.holders[0].token)
            raise Crash

    def run(self, graph, input, config=None, durability=None, **options):
        with thread(self.client, self.id, **options) as self.held:
            return self._invoke(graph, input, config or self.config, durability=durability)

    def crash(self, *arguments, **options):
        self.will_crash = True
        with pytest.raises((Crash, leasehold.Fenced, leasehold.LeaseLost)):
            self.run(*arguments, **options)
        assert not self.will_crash

    def chain(self, *nodes, is_subgraph=False, checkpointer=None, **options):
        builder = StateGraph(Log)
        names = [START, *(f"node{number}" for number in range(len(nodes)))]
        for before, name, node in zip(names, names[1:], nodes, strict=False):
            builder.add_node(name, node, **options).add_edge(before, name)
        return builder.compile(checkpointer=checkpointer if is_subgraph else self.saver)

    def charging(self, _=None):
        return {"log": [self.charge()]}

    def charging_and_crashing(self, _=None):
        output = self.charging()
        self.crash_point()
        return output

    def crashing(self, _):
        self.crash_point()


@pytest.fixture
def setup():
    return "postgres"


@pytest.fixture(params=["blocking", "async"])
def worker(request, settings, client, other):
    with open_saver(settings["store"], request.param == "async") as (saver, invoke):
        yield Worker(client, other, saver, invoke)


EMPTY = {"log": []}


@durabilities
def test_turns_and_rounds_have_keys_of_their_own(worker, durability):
    builder = StateGraph(Log).add_node("round", worker.charging).add_edge(START, "round")
    builder.add_conditional_edges("round", lambda state: "round" if len(state["log"]) % 3 else END)
    graph = builder.compile(worker.saver)
    worker.run(graph, EMPTY, durability=durability)
    with thread(worker.client, worker.id):
        for _ in "12":
            state = worker._invoke(graph, EMPTY, worker.config, durability=durability)
    assert state["log"] == worker.charged and len(set(worker.charged)) == 9
    statuses = [it.status for it in worker.other.tasks.find("langgraph-turn/", ended=True)]
    assert statuses == 3 * ["finished"]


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


def test_a_turn_that_crashed_after_its_last_step_is_redone_without_a_charge(worker):
    graph = worker.chain(worker.charging, worker.crashing)
    worker.crash(graph, EMPTY, durability="sync")
    worker.run(graph, EMPTY)
    assert len(worker.charged) == 1
    worker.run(graph, EMPTY)
    assert len(set(worker.charged)) == 2


def test_a_turn_outlasts_several_successors(worker):
    def last(_):
        output = worker.charging()
        worker.will_crash = len(worker.charged) == 2 and not crashes
        crashes.append(1)
        worker.crash_point()
        return output

    graph, crashes = worker.chain(worker.crashing, worker.charging, last), []
    worker.crash(graph, {"log": ["order"]}, durability="sync")
    with suppress(Crash, leasehold.Fenced):
        worker.run(graph, None, durability="exit")
    assert worker.run(graph, {"log": ["order"]})["log"][-2:] == worker.charged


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


@durabilities
def test_other_input_for_a_lost_turn_is_a_mismatch(worker, durability):
    graph = worker.chain(worker.charging_and_crashing)
    worker.crash(graph, {"log": ["first"]}, durability=durability)
    with pytest.raises(leasehold.InputMismatch, match="charge/1"):
        worker.run(graph, {"log": ["second"]})
    assert len(worker.charged) == 1
    worker.run(graph, {"log": ["second"]}, on_lost_turn="abandon")
    assert len(set(worker.charged)) == 2


def test_a_redone_step_with_other_input_is_a_mismatch(worker):
    amounts = [10, 20, 10.0]
    graph = worker.chain(lambda _: {"log": [worker.charge(amounts.pop(0))]}, worker.crashing)
    worker.crash(graph, EMPTY, durability="exit")
    with pytest.raises(leasehold.InputMismatch, match="other input"):
        worker.run(graph, EMPTY, durability="exit")
    assert worker.run(graph, EMPTY)["log"] == worker.charged and len(worker.charged) == 1


def test_asking_to_resume_a_finished_state_leaves_the_lost_turn_for_its_input(worker):
    graph = worker.chain(worker.charging_and_crashing)
    worker.run(graph, {"log": ["first"]})
    worker.crash(graph, {"log": ["second"]}, durability="exit")
    worker.run(graph, None)
    worker.run(graph, {"log": ["second"]})
    assert len(worker.charged) == 2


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


def test_another_answer_after_a_lost_charge_is_a_mismatch(worker):
    graph = worker.chain(lambda _: worker.charging_and_crashing() if interrupt("pay?") else None)
    worker.run(graph, EMPTY)
    worker.crash(graph, Command(resume=1), durability="exit")
    with pytest.raises(leasehold.InputMismatch):
        worker.run(graph, Command(resume=0))
    assert worker.run(graph, Command(resume=1))["log"] == worker.charged


def test_an_edit_of_the_state_carries_the_turn_on(worker):
    graph = worker.chain(worker.charging, lambda _: (worker.charging(), interrupt("sure?"))[0])
    worker.run(graph, EMPTY)
    with thread(worker.client, worker.id):
        edited = graph.update_state(worker.config, EMPTY, as_node="node0")
    worker.run(graph, None, edited)
    assert worker.run(graph, Command(resume=True))["log"] == worker.charged
    assert len(worker.charged) == 2


def test_new_input_in_place_of_an_answer_is_a_new_turn(worker):
    graph = worker.chain(lambda _: (worker.charging(), interrupt("sure?"))[0])
    worker.run(graph, EMPTY)
    worker.run(graph, EMPTY)
    assert len(set(worker.charged)) == 2


@pytest.mark.parametrize("by_edit", [False, True])
def test_a_fork_gets_new_keys_and_keeps_them(worker, by_edit):
    def asking(_):
        step("reserve", str)
        interrupt("sure?")

    # The turn that is forked has not ended.
    graph = worker.chain(lambda _: EMPTY, worker.charging_and_crashing, asking)
    worker.run(graph, EMPTY)
    history = list(graph.get_state_history(worker.config))
    past = next(it.config for it in history if it.next == ("node0",))
    if by_edit:
        with thread(worker.client, worker.id):
            past = graph.update_state(past, EMPTY, as_node="node0")
    worker.crash(graph, None, past, durability="exit")
    assert worker.run(graph, None, past)["log"] == worker.charged[1:]
    assert len(worker.charged) == len(set(worker.charged)) == 2


def test_a_deleted_thread_gets_new_keys(worker):
    graph = worker.chain(worker.charging_and_crashing)
    worker.crash(graph, EMPTY)
    with thread(worker.client, worker.id):
        worker.saver.delete_thread(worker.id)
    worker.run(graph, EMPTY)
    assert len(set(worker.charged)) == 2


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


def test_trying_again_after_an_unknown_outcome_repeats_nothing(settings, worker):
    def unanswered(key):
        worker.pay(key)
        raise TimeoutError

    def trying(_):
        with suppress(leasehold.UnknownOutcome):
            return {"log": [step("charge", unanswered, input=10)]}

    graph = worker.chain(trying, worker.charging)
    with pytest.raises(leasehold.UnknownOutcome):
        worker.run(graph, EMPTY, durability="sync")
    with pytest.raises(leasehold.InputMismatch):
        worker.run(graph, {"log": ["other"]})
    (turn,) = worker.other.tasks.find()
    command(
        settings, "task", "resolve", turn.name, "charge/1", "--applied", "--output-json", '"found"'
    )
    assert worker.run(graph, None)["log"] == ["found"] and len(worker.charged) == 1


def test_an_error_that_the_caller_has_seen_does_not_block_the_thread(worker):
    def failing(state):
        output = worker.charging()
        if state["log"][-1] == "bad":
            raise KeyError
        return output

    for _ in "12":
        with pytest.raises(KeyError):
            worker.run(worker.chain(failing), {"log": ["bad"]})
    assert len(worker.charged) == 1
    worker.run(worker.chain(failing), {"log": ["good"]})
    assert len(set(worker.charged)) == 2


@durabilities
@pytest.mark.parametrize("steps_before", [0, 1])
def test_a_fenced_out_worker_begins_no_step(worker, durability, steps_before):
    def node(_):
        for _ in range(steps_before):
            worker.charge()
        worker.other.revoke(worker.held.name, worker.held.token)
        worker.charge()

    with pytest.raises(leasehold.Fenced):
        worker.run(worker.chain(node), EMPTY, durability=durability)
    assert len(worker.charged) == steps_before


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


def test_a_turn_goes_on_through_an_interrupt_between_its_steps(worker):
    def asking(_):
        interrupt("sure?")

    graph = worker.chain(worker.charging, asking, worker.charging, worker.crashing)
    worker.run(graph, EMPTY)
    worker.crash(graph, Command(resume=True), durability="sync")
    worker.run(graph, EMPTY)
    worker.run(graph, Command(resume=True))
    assert len(worker.charged) == 2


def test_an_unknown_outcome_that_the_graph_has_handled_holds_up_other_input(worker):
    def trying(_):
        with suppress(leasehold.UnknownOutcome):
            step("charge", lambda key: worker.pay(key) / 0)

    graph = worker.chain(trying)
    for _ in "12":
        worker.run(graph, EMPTY)
    with pytest.raises(leasehold.InputMismatch, match="resolve"):
        worker.run(graph, {"log": ["try again"]})
    assert len(worker.charged) == 1
    worker.other.tasks.resolve_not_applied(worker.other.tasks.find()[0].name, "charge/1")
    worker.run(graph, {"log": ["try again"]})
    assert len(set(worker.charged)) == 2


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


def test_a_message_in_another_form_is_the_same_input(worker):
    graph = agent(worker.saver, lambda amount: worker.charging_and_crashing()["log"][0])
    worker.crash(graph, says("buy 10"), durability="exit")
    worker.crash(graph, {"messages": HumanMessage("buy 10")}, durability="exit")
    worker.run(graph, {"messages": [{"role": "user", "content": "buy 10", "id": unique("id")}]})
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


def test_a_resume_adopts_a_redo_of_a_run_that_took_no_step(worker):
    worker.crash(worker.chain(worker.crashing), EMPTY, durability="sync")
    graph = worker.chain(worker.charging_and_crashing)
    worker.crash(graph, EMPTY, durability="exit")
    assert worker.run(graph, None)["log"] == worker.charged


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


def test_a_redo_through_a_breakpoint_keeps_its_keys(worker):
    graph = worker.chain(worker.charging, worker.charging, worker.crashing)
    graph = graph.builder.compile(worker.saver, interrupt_before=["node1"])
    worker.run(graph, EMPTY)
    worker.crash(graph, None, durability="sync")
    worker.run(graph, EMPTY)
    worker.run(graph, None)
    assert len(worker.charged) == 2 and worker.other.tasks.find() == []


def test_the_same_goto_after_a_crash_is_a_redo(worker):
    graph = worker.chain(lambda _: EMPTY, worker.charging, worker.crashing)
    worker.run(graph, EMPTY)
    worker.crash(graph, Command(goto="node1"), durability="sync")
    worker.run(graph, Command(goto="node1"))
    assert len(worker.charged) == 2


def test_an_edit_that_speaks_for_a_node_does_not_hold_up_the_next(worker):
    graph = worker.chain(
        lambda _: (worker.charging(), interrupt("sure?"))[0], lambda _: {"log": [worker.charge(20)]}
    )
    worker.run(graph, EMPTY)
    with thread(worker.client, worker.id):
        graph.update_state(worker.config, EMPTY, as_node="node0")
    assert worker.run(graph, None)["log"] == worker.charged[1:]


def test_answers_to_parallel_interrupts_do_not_contradict_each_other(worker):
    def branch(amount):
        interrupt("sure?")
        worker.charge(amount)
        worker.crash_point()

    builder = StateGraph(Log).add_node(branch)
    builder.add_conditional_edges(START, lambda _: [Send("branch", it) for it in [10, 20]])
    graph = builder.compile(worker.saver)
    first, second = (it.id for it in worker.run(graph, EMPTY)["__interrupt__"])
    worker.crash(graph, Command(resume={first: True}), durability="exit")
    worker.run(graph, Command(resume={second: True}))
    worker.run(graph, Command(resume={first: True}))
    assert len(worker.charged) == len(set(worker.charged)) == 2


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
