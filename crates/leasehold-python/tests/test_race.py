"""Worker A freezes, B resumes its thread and takes one more turn, and A thaws."""

import multiprocessing
import os
import signal
import subprocess
from itertools import product

import pytest

import shop
from graphs import config_of, open_saver
from rig import SOON, eventually, on, unique

pytestmark = [on("postgres"), pytest.mark.usefixtures("checkpoint_tables")]

PLACES = ["while planning", "before the charge", "after the charge"]
cases = pytest.mark.parametrize(
    ("is_async", "durability", "frozen_at"),
    list(product([False, True], ["sync", "async", "exit"], PLACES)),
)

# So that LangGraph is imported once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["leasehold.langgraph", "langgraph.prebuilt", "pytest"])


def is_frozen(process):
    assert process.is_alive(), "worker A has ended before it froze"
    state = subprocess.check_output(["ps", "-o", "stat=", "-p", str(process.pid)], text=True)
    return state.startswith("T")


def race(settings, folder, is_fenced, is_async, durability, frozen_at):
    """Gives how A has ended, what the user has said in the end, and the keys that were charged."""
    thread_id, ledger, report = unique("thread"), folder / "ledger", folder / "report"
    common = (settings, thread_id, ledger, is_async, is_fenced, durability)
    a = processes.Process(target=shop.work_and_report, args=(report, *common, frozen_at))
    a.start()
    try:
        eventually(lambda: is_frozen(a))
        shop.work(*common, None)
        os.kill(a.pid, signal.SIGCONT)
        a.join(SOON)
    finally:
        a.kill()
    with open_saver(settings["store"], is_async=False, is_fenced=False) as (saver, _):
        messages = shop.agent(saver, None).get_state(config_of(thread_id)).values["messages"]
    said = [message.content for message in messages if message.type == "human"]
    return report.read_text(), said, set(ledger.read_text().split())


@cases
def test_a_fails_and_bs_turn_stays(settings, tmp_path, is_async, durability, frozen_at):
    ending, said, keys = race(settings, tmp_path, True, is_async, durability, frozen_at)
    assert ending in ("leasehold.LeaseLost", "leasehold.Fenced")
    assert said == ["buy 10", "thanks"]
    assert len(keys) == 1


@cases
def test_the_stock_saver_loses_bs_turn(settings, tmp_path, is_async, durability, frozen_at):
    ending, said, keys = race(settings, tmp_path, False, is_async, durability, frozen_at)
    assert (ending, said, len(keys)) == ("finished", ["buy 10"], 2)
