import os

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver

import leasehold
from graphs import open_saver
from rig import LONG_TTL, SETUPS, SOON, unique, url
from worker import Worker

for name in list(os.environ):
    if name.startswith(("LEASEHOLD_", "LANGSMITH_", "LANGCHAIN_")) and "_TEST_" not in name:
        del os.environ[name]


@pytest.fixture
def setup():
    return "redis"


@pytest.fixture
def settings(setup, tmp_path):
    backend, store = (
        f"sqlite:{tmp_path}/{file}" if kind == "sqlite" else url(kind)
        for kind, file in zip(SETUPS[setup], ["leases.db", "data.db"], strict=True)
    )
    namespace = unique("test")
    return {
        "backend": backend,
        "store": store,
        "namespace": namespace,
        "timeout": SOON,
        "ttl": LONG_TTL,
    }


@pytest.fixture
def client(settings):
    with leasehold.connect(**settings) as client:
        yield client


@pytest.fixture
def other(settings):
    """A client with connections of its own, as another process would have."""
    with leasehold.connect(**settings) as client:
        yield client


@pytest.fixture
async def aclient(settings):
    async with leasehold.aio.connect(**settings) as client:
        yield client


@pytest.fixture(scope="session")
def checkpoint_tables():
    """Made by the stock saver, as in a deployment that switches."""
    for kind in ["postgres", "pgbouncer"]:
        with psycopg.connect(url(kind), autocommit=True, prepare_threshold=None) as connection:
            PostgresSaver(connection).setup()


@pytest.fixture(params=["blocking", "async"])
def worker(request, settings, client, other, checkpoint_tables):
    with open_saver(settings["store"], request.param == "async") as (saver, invoke):
        yield Worker(client, other, saver, invoke)
