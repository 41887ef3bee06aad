"""The GIL, signals, forks and the exit, each in a process of its own."""

import signal

import pytest

from rig import eventually, on, output_of, start, waiters


def test_a_lease_is_renewed_while_python_holds_the_gil(settings):
    program = """
        import ctypes
        with client.lock("a", ttl=1.5) as held:
            ctypes.PyDLL(None).sleep(4)
            print(held.put("key", b"") > 0)
    """
    assert output_of(start(settings, program)) == ["True"]


@pytest.mark.parametrize(
    "wait",
    [
        "client.lock('a').acquire()",
        "import asyncio; asyncio.run(leasehold.aio.connect().lock('a').acquire())",
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_the_queue(settings, other, wait):
    program = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with other.lock("a"):
        process = start(settings, program)
        eventually(lambda: waiters(other, "a"))
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        eventually(lambda: not waiters(other, "a"))
        process.stdin.write("\n")
        output_of(process)


def test_ctrl_c_lets_a_workers_step_finish(settings, other):
    program = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def handle(task):
            def interrupted(key):
                os.kill(os.getpid(), signal.SIGINT)
                while not task.is_stopping:
                    time.sleep(0.01)
                return "paid"

            task.step("first", interrupted)
            task.step("second", print)

        try:
            client.tasks.worker("job/", handle).run()
        except KeyboardInterrupt:
            print("stopped")
    """
    other.tasks.create("job/1")
    assert output_of(start(settings, program)) == ["stopped"]
    assert [(it.name, it.result) for it in other.tasks.steps("job/1")] == [("first", "paid")]
    assert other.tasks.info("job/1").status == "runnable"


@on("redis", "etcd", "postgres", "sqlite")
def test_the_exit_is_quiet_and_releases_while_threads_are_at_work(settings, other):
    program = """
        import threading

        def churn(name):
            while True:
                try:
                    with client.lock(name, ttl=60) as held:
                        held.put("key", b"")
                        busy.set()
                except leasehold.Error:
                    pass

        busy = threading.Event()
        held = client.lock("kept", ttl=60).acquire()
        for name in ["a", "a", "b", "kept"]:
            threading.Thread(target=churn, args=[name], daemon=True).start()
        busy.wait()
    """
    process = start(settings, program)
    assert process.communicate() == ("", "") and process.returncode == 0
    assert other.locks() == []


@on("redis", "etcd", "postgres", "mysql")
def test_a_child_takes_its_own_locks_and_leaves_its_parents_alone(settings):
    program = """
        import gc
        with client.lock("parent", ttl=30) as held:
            if child := os.fork():
                print(os.waitpid(child, 0)[1])
                print(client.status("parent").holders[0].token == held.token)
                held.put("key", b"")
            else:
                print(held.is_held)
                for call in [held.release, lambda: held.put("key", b"")]:
                    try:
                        call()
                    except leasehold.LeaseLost:
                        print("refused")
                try:
                    client.lock("parent", wait=0).acquire()
                except leasehold.Busy:
                    print("busy")
                with client.lock("child") as own:
                    own.put("key", b"")
        del held
        gc.collect()
    """
    expected = ["False", "refused", "refused", "busy", "0", "True"]
    assert output_of(start(settings, program)) == expected


def test_a_child_does_not_renew_for_a_parent_that_has_died(settings, other):
    program = """
        held = client.lock("parent", ttl=1).acquire()
        if os.fork():
            os._exit(0)
        with client.lock("child"):
            print("holding")
            sys.stdin.read()
    """
    process = start(settings, program)
    assert process.stdout.readline() == "holding\n"
    with other.lock("parent", wait=30):
        assert other.status("child")
    output_of(process)


@on("redis", "postgres")
def test_children_of_a_busy_parent_exclude_each_other(settings, other):
    program = """
        import asyncio, multiprocessing, threading

        def deposit(_):
            with client.lock("account") as held:
                held.put_json("balance", held.get_json("balance", 0) + 1)
            return asyncio.run(owner())

        async def owner():
            async with aclient.lock("owner") as held:
                return held.fence.split(":")[3]

        def churn():
            while True:
                with client.lock("busy") as held:
                    held.put("key", b"")

        aclient = leasehold.aio.connect()
        deposit(0)
        threading.Thread(target=churn, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(4, maxtasksperchild=1) as pool:
            print(len({owner[-16:] for owner in pool.map(deposit, range(12), chunksize=1)}))
        os._exit(0)
    """
    assert output_of(start(settings, program)) == ["12"]
    assert other.peek("account", "balance") == b"13"


@on("sqlite")
def test_a_child_may_use_sqlite_only_if_its_parent_has_not(settings):
    program = """
        def in_child():
            if child := os.fork():
                return os.waitpid(child, 0)
            try:
                client.lock("a").acquire().release()
                print("locked")
            except leasehold.Invalid as error:
                print("refused" if "spawn" in str(error) else error)
            os._exit(0)

        in_child()
        client.lock("a").acquire().release()
        in_child()
    """
    assert output_of(start(settings, program)) == ["locked", "refused"]


def test_green_threads_take_turns(settings, other):
    program = """
        import gevent, gevent.monkey
        gevent.monkey.patch_all(ssl=False)

        def deposit():
            with client.lock("account") as held:
                balance = held.get_json("balance", 0)
                gevent.sleep(0)
                held.put_json("balance", balance + 1)

        gevent.joinall([gevent.spawn(deposit) for _ in range(10)], raise_error=True)
    """
    output_of(start(settings, program))
    assert other.peek("account", "balance") == b"10"


def test_a_childs_threads_are_safe_from_those_that_waited_in_its_parent(settings):
    program = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        def cycle(number):
            with client.lock(f"child/{number % 16}", claim=False):
                pass

        held = client.lock("parent").acquire()
        for _ in range(32):
            threading.Thread(target=held.lost, daemon=True).start()
        for _ in range(8):
            client.status("parent")
            if not (child := os.fork()):
                with ThreadPoolExecutor(32) as pool:
                    list(pool.map(cycle, range(200)))
                os._exit(0)
            print(os.waitpid(child, 0)[1])
    """
    assert output_of(start(settings, program)) == 8 * ["0"]
