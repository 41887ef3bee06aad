"""`enter`, through each driver."""

from contextlib import contextmanager

import django.conf
import django.db.transaction
import psycopg
import pymysql
import pytest
import sqlalchemy
import sqlalchemy.orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

import leasehold
from rig import on, unique, url

DEPOSIT = "UPDATE {} SET balance = balance + 1"


def address(settings, driver):
    return sqlalchemy.make_url(settings["store"]).set(drivername=driver, query={})


def engine_for(settings, **options):
    is_postgres = settings["store"].startswith("postgres")
    driver = "postgresql+psycopg" if is_postgres else "mysql+pymysql"
    return sqlalchemy.create_engine(
        address(settings, driver), poolclass=sqlalchemy.NullPool, **options
    )


class Account:
    def __init__(self, settings):
        self.engine, self.table = engine_for(settings), unique("account")
        self.deposit = DEPOSIT.format(self.table)
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"CREATE TABLE {self.table} (balance int)")
            connection.exec_driver_sql(f"INSERT INTO {self.table} VALUES (0)")

    def balance(self):
        with self.engine.connect() as connection:
            return connection.exec_driver_sql(f"SELECT balance FROM {self.table}").scalar()


@pytest.fixture
def account(settings):
    return Account(settings)


# Each gives what `enter` takes, and a function that runs a statement.
@contextmanager
def with_psycopg(settings, in_transaction):
    with psycopg.connect(settings["store"], autocommit=True) as connection:
        if not in_transaction:
            yield connection, connection.execute
            return
        with connection.transaction():
            yield connection, connection.execute


@contextmanager
def with_psycopg_by_default(settings, in_transaction):
    with psycopg.connect(settings["store"], autocommit=not in_transaction) as connection:
        yield connection.cursor(), connection.execute


@contextmanager
def with_pymysql(settings, in_transaction):
    arguments = address(settings, "mysql").translate_connect_args(username="user")
    with pymysql.connect(**arguments, autocommit=not in_transaction) as connection:
        yield connection, connection.cursor().execute
        connection.commit()


@contextmanager
def with_sqlalchemy(settings, in_transaction):
    options = {} if in_transaction else {"isolation_level": "AUTOCOMMIT"}
    with engine_for(settings, **options).begin() as connection:
        yield connection, connection.exec_driver_sql


@contextmanager
def with_a_session(settings, in_transaction):
    options = {} if in_transaction else {"isolation_level": "AUTOCOMMIT"}
    with sqlalchemy.orm.Session(engine_for(settings, **options)) as session, session.begin():
        yield session, lambda statement: session.execute(sqlalchemy.text(statement))


@contextmanager
def with_django(settings, in_transaction):
    if not django.conf.settings.configured:
        it = address(settings, "postgresql")
        database = {"NAME": it.database, "USER": it.username, "PASSWORD": it.password}
        database |= {"HOST": it.host, "PORT": it.port, "ENGINE": "django.db.backends.postgresql"}
        django.conf.settings.configure(DATABASES={"default": database})
        django.setup()
    try:
        if not in_transaction:
            yield django.db.connection, django.db.connection.cursor().execute
            return
        with django.db.transaction.atomic():
            yield django.db.connection, django.db.connection.cursor().execute
    finally:
        django.db.connection.close()


drivers = pytest.mark.parametrize(
    ("setup", "driver"),
    [
        ("postgres", with_psycopg),
        ("postgres", with_psycopg_by_default),
        ("postgres", with_sqlalchemy),
        ("postgres", with_a_session),
        ("postgres", with_django),
        ("pgbouncer", with_psycopg),
        ("mariadb", with_pymysql),
        ("mariadb", with_sqlalchemy),
        ("mariadb", with_a_session),
    ],
)


@drivers
def test_only_the_latest_holder_commits(settings, client, other, account, driver):
    def deposit(held):
        with driver(settings, in_transaction=True) as (connection, execute):
            held.enter(connection)
            execute(account.deposit)

    old = client.lock("100% 'a':b").acquire()
    deposit(old)
    other.revoke(old.name, old.token)
    with other.lock(old.name) as new:
        deposit(new)
    with pytest.raises(leasehold.Fenced):
        deposit(old)
    assert account.balance() == 2


@drivers
def test_a_successor_ends_a_transaction_that_has_entered(settings, client, other, account, driver):
    old = client.lock("account").acquire()
    lost = (psycopg.Error, pymysql.Error, sqlalchemy.exc.DBAPIError, django.db.Error)
    with pytest.raises(lost), driver(settings, in_transaction=True) as (connection, execute):
        old.enter(connection)
        other.revoke("account", old.token)
        other.lock("account").acquire().release()
        execute(account.deposit)
    assert account.balance() == 0


@drivers
def test_autocommit_is_refused(settings, client, driver):
    refused = pytest.raises(leasehold.Invalid, match="autocommit")
    with client.lock("a") as held, refused, driver(settings, False) as (connection, _):
        held.enter(connection)


@on("postgres")
async def test_async_connections(settings, aclient, other, account):
    async def with_psycopg(held, autocommit):
        connect = psycopg.AsyncConnection.connect(settings["store"], autocommit=autocommit)
        async with await connect as connection:
            await held.enter(connection)
            await connection.execute(account.deposit)

    async def with_asyncpg(held, autocommit):
        options = {"isolation_level": "AUTOCOMMIT"} if autocommit else {}
        engine = create_async_engine(
            address(settings, "postgresql+asyncpg"), poolclass=sqlalchemy.NullPool, **options
        )
        async with AsyncSession(engine) as session, session.begin():
            await held.enter(session)
            await session.execute(sqlalchemy.text(account.deposit))

    for deposit in [with_psycopg, with_asyncpg]:
        held = await aclient.lock("account").acquire()
        await deposit(held, autocommit=False)
        with pytest.raises(leasehold.Invalid, match="autocommit"):
            await deposit(held, autocommit=True)
        other.revoke("account", held.token)
        with pytest.raises(leasehold.Fenced):
            await deposit(held, autocommit=False)
    assert account.balance() == 2


def test_another_database_than_the_store_is_refused(client):
    with client.lock("a") as held, psycopg.connect(url("postgres")) as connection:
        with pytest.raises(leasehold.Invalid, match="same database"):
            held.enter(connection)
        with pytest.raises(leasehold.Invalid, match=r"cannot fence a transaction on a .*str"):
            held.enter("postgres://")
