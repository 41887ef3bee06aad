"""The servers that `with-servers` has started, and ways to wait."""

import asyncio
import os
import subprocess
import sys
import textwrap
import time
import uuid

import pytest

SOON = 30
# Long enough that a busy machine loses no lease, where a test does not wait for that.
LONG_TTL = 60

# The backend and the store of each setup.
SETUPS = {
    "redis": ("redis", "redis"),
    "redis_cluster": ("redis_cluster", "redis_cluster"),
    "etcd": ("etcd", "etcd"),
    "postgres": ("postgres", "postgres"),
    "pgbouncer": ("redis", "pgbouncer"),
    "mysql": ("redis", "mysql"),
    "mariadb": ("etcd", "mariadb"),
    "sqlite": ("sqlite", "sqlite"),
}


def on(*setups):
    """Runs a test on these setups, or on all, instead of on Redis alone."""
    return pytest.mark.parametrize("setup", setups or SETUPS)


def url(kind):
    variable = f"LEASEHOLD_TEST_URL_{kind.upper()}"
    assert variable in os.environ, f"{variable} is not set: run scripts/test-python"
    return os.environ[variable]


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def eventually(condition):
    deadline = time.monotonic() + SOON
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return found


async def soon(condition):
    return await asyncio.to_thread(eventually, condition)


def waiters(client, name):
    status = client.status(name)
    return status.waiters if status else 0


def variables(settings):
    return os.environ | {
        f"LEASEHOLD_{name.upper()}": str(settings[name])
        for name in ("backend", "store", "namespace", "timeout")
    }


def start(settings, program):
    """Another process, in which `client` has these settings."""
    head = "import os, sys, time, leasehold\nclient = leasehold.connect()\n"
    return subprocess.Popen(
        [sys.executable, "-u", "-c", head + textwrap.dedent(program)],
        env=variables(settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        stdout, stderr = process.communicate(timeout=2 * SOON)
    finally:
        process.kill()
    assert process.returncode == 0, stderr
    return stdout.split()


def command(settings, *arguments):
    line = [os.environ["LEASEHOLD_TEST_COMMAND"], *arguments]
    done = subprocess.run(line, env=variables(settings), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
