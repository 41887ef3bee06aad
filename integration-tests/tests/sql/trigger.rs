//! Tables that refuse changes without the right fence.

use integration_tests::{Database, Kind, attached, reader, run_on, writer};
use leasehold::{Fence, Mode, Name, Namespace, Owner, Token};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{bank, store_at, update};
use super::driver::{Sql, sqlstate};

const PROTECT: &str = "SELECT leasehold.protect('accounts', $$'account/' || id$$)";
const REFUSED: &str = "LH003";

run_on!(a_fence_ends_with_its_transaction_or_savepoint as one_thread: postgres, pgbouncer);

struct Bank {
    database: Database,
    store: Pg,
    /// The claimed fences of accounts 1, 2 and 3.
    fences: Vec<Fence>,
}

impl Bank {
    async fn open(kind: Kind, set_up: &str) -> Self {
        let database = bank().await.through(kind).await;
        let (store, mut fences) = (store_at(&database), Vec::new());
        for id in 1..=3 {
            fences.push(writer(&store, &format!("account/{id}"), 1).await.fence().clone());
        }
        database.execute(set_up).await;
        Self { database, store, fences }
    }

    /// The SQLSTATE of `sql` under these accounts' fences. It is rolled back.
    async fn under(&self, ids: &[usize], sql: &str) -> String {
        let entries = String::from_iter(ids.iter().map(|id| enter(&self.fences[id - 1])));
        let mut tx = self.store.begin_unfenced().await;
        let result = Pg::run(&mut tx, &format!("{entries} {sql}")).await;
        tx.rollback().await.unwrap();
        sqlstate(result)
    }

    /// `sql` passes with all of these fences, and is refused if any of them is missing.
    async fn needs(&self, ids: &[usize], sql: &str) {
        assert_eq!(self.under(ids, sql).await, "ok", "{sql}");
        assert_eq!(self.under(&[], sql).await, REFUSED, "{sql}");
        for missing in ids {
            let others = Vec::from_iter((1..=3).filter(|id| id != missing));
            assert_eq!(self.under(&others, sql).await, REFUSED, "{sql} without {missing}");
        }
    }

    async fn every_change_needs_its_fences(&self) {
        self.needs(&[3], "INSERT INTO accounts VALUES (3, 0)").await;
        self.needs(&[1], &update(1, 5)).await;
        self.needs(&[1, 2], "UPDATE accounts SET balance = 5").await;
        self.needs(&[1, 3], "UPDATE accounts SET id = 3 WHERE id = 1").await;
        let upsert =
            "INSERT INTO accounts VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET balance = 5";
        self.needs(&[1], upsert).await;
        self.needs(&[2], "DELETE FROM accounts WHERE id = 2").await;
        self.needs(&[1, 2], "TRUNCATE accounts").await;
    }
}

fn enter(fence: &Fence) -> String {
    format!("SELECT leasehold.enter('{fence}');")
}

#[tokio::test]
async fn every_change_needs_the_fences_of_its_rows_until_the_table_is_unprotected() {
    let bank = Bank::open(Kind::Postgres, &format!("{PROTECT}; {PROTECT}")).await;
    bank.every_change_needs_its_fences().await;

    // Such a snapshot could miss rows that TRUNCATE would remove.
    let entries = String::from_iter(bank.fences.iter().map(enter));
    let truncate =
        format!("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {entries} TRUNCATE accounts");
    assert_eq!(bank.under(&[], &truncate).await, REFUSED);

    bank.database.execute("SELECT leasehold.unprotect('accounts')").await;
    assert_eq!(bank.under(&[], &format!("{}; TRUNCATE accounts", update(1, 5))).await, "ok");
}

#[tokio::test]
async fn partitions_are_protected_too() {
    // The columns of `high` are in another order.
    let partitioned = "DROP TABLE accounts;
        CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF accounts FOR VALUES FROM (1) TO (2);
        CREATE TABLE high (balance bigint, id bigint NOT NULL);
        ALTER TABLE accounts ATTACH PARTITION high FOR VALUES FROM (2) TO (4);
        INSERT INTO accounts VALUES (1, 0), (2, 0)";
    let bank = Bank::open(Kind::Postgres, &format!("{partitioned}; {PROTECT}")).await;
    bank.every_change_needs_its_fences().await;
    bank.needs(&[2], "UPDATE high SET balance = 5").await;
    bank.needs(&[1], "TRUNCATE low").await;

    bank.database.execute("CREATE TABLE later PARTITION OF accounts DEFAULT").await;
    assert_eq!(bank.under(&[1], "INSERT INTO later VALUES (9, 0)").await, REFUSED);
    bank.database.execute(PROTECT).await;
    assert_eq!(bank.under(&[], "TRUNCATE later").await, REFUSED);
}

#[tokio::test]
async fn tables_that_inherit_are_protected_too() {
    let child = "CREATE TABLE savings () INHERITS (accounts); INSERT INTO savings VALUES (3, 0)";
    let bank = Bank::open(Kind::Postgres, &format!("{child}; {PROTECT}; {PROTECT}")).await;
    bank.needs(&[3], &update(3, 5)).await;
    bank.needs(&[3], "TRUNCATE savings").await;
    bank.database.execute("SELECT leasehold.unprotect('accounts')").await;
    assert_eq!(bank.under(&[], &update(3, 5)).await, "ok");
}

#[tokio::test]
async fn a_row_whose_name_is_null_or_no_lock_name_is_refused() {
    let table = r#"CREATE TABLE "odd ""notes"" %s" (lock_name text, names text);
        SELECT leasehold.protect('"odd ""notes"" %s"', 'lock_name')"#;
    let bank = Bank::open(Kind::Postgres, table).await;
    let insert = |name: &str| format!(r#"INSERT INTO "odd ""notes"" %s" VALUES ({name})"#);
    bank.needs(&[1], &insert("'account/1'")).await;
    for name in ["NULL", "''", "'account/'", "'account/%'", r"E'account/1\n\nleasehold\taccount/2'"]
    {
        assert_eq!(bank.under(&[1, 2], &insert(name)).await, REFUSED, "{name}");
    }
}

#[tokio::test]
async fn a_readers_fence_and_another_namespaces_do_not_count() {
    let bank = Bank::open(Kind::Postgres, PROTECT).await;
    let reader = reader(&bank.store, "account/2", 2).await;
    assert_eq!(bank.under(&[], &(enter(reader.fence()) + &update(2, 5))).await, REFUSED);

    let (namespace, name) = (Namespace::new("it's ours").unwrap(), Name::new("account/1").unwrap());
    let ours = Fence::new(namespace, name, Mode::Writer, Token::MAX, Owner::random());
    let ours = attached(&bank.store, ours).claim().await.unwrap();
    let change = enter(ours.fence()) + &update(1, 5);
    assert_eq!(bank.under(&[], &change).await, REFUSED);

    let protect =
        "SELECT leasehold.protect('accounts', $$'account/' || id$$, namespace => 'it''s ours')";
    bank.database.execute(protect).await;
    assert_eq!(bank.under(&[], &change).await, "ok");
    assert_eq!(bank.under(&[1], &update(1, 5)).await, REFUSED);
}

async fn a_fence_ends_with_its_transaction_or_savepoint(kind: Kind) {
    let bank = Bank::open(kind, PROTECT).await;
    let (enter, change) = (enter(&bank.fences[0]), update(1, 5));
    let undone = format!("SAVEPOINT before; {enter} ROLLBACK TO before; {change}");
    assert_eq!(bank.under(&[], &undone).await, REFUSED);

    let mut autocommit = bank.database.connection().await;
    Pg::run(&mut autocommit, &enter).await.unwrap();
    assert_eq!(sqlstate(Pg::run(&mut autocommit, &change).await), REFUSED);
}

#[tokio::test]
async fn a_bad_expression_changes_nothing() {
    let bank = Bank::open(Kind::Postgres, PROTECT).await;
    let mut connection = bank.database.connection().await;
    for (arguments, code) in
        [("'no_such_column'", "42703"), ("NULL", "22004"), ("'id', NULL", "22004")]
    {
        let protect = format!("SELECT leasehold.protect('accounts', {arguments})");
        assert_eq!(sqlstate(Pg::run(&mut connection, &protect).await), code, "{protect}");
    }
    bank.needs(&[1], &update(1, 5)).await;
}

#[tokio::test]
async fn warn_only_lets_the_change_through_and_names_the_lock() {
    let warn = "SELECT leasehold.protect('accounts', $$'account/' || id$$, warn_only => true)";
    let bank = Bank::open(Kind::Postgres, warn).await;
    let warnings = async |sql: &str| {
        let output = bank.database.psql().args(["-c", sql]).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(warnings(&(enter(&bank.fences[0]) + &update(1, 4))).await, "");
    let warning = warnings(&update(1, 5)).await;
    assert!(warning.contains("WARNING:  LH003") && warning.contains("account/1"), "{warning}");
    assert_eq!(bank.store.balance(1).await, 5);

    assert!(warnings("TRUNCATE accounts").await.contains("WARNING:  LH003"));
    assert_eq!(bank.store.unfenced("SELECT count(*) FROM accounts").await, Some(0));
}

#[tokio::test]
async fn a_generated_column_can_name_the_lock_unless_it_is_virtual() {
    let bank = Bank::open(
        Kind::Postgres,
        "ALTER TABLE accounts
        ADD stored text GENERATED ALWAYS AS ('account/' || id::text) STORED",
    )
    .await;
    let protect = |expression| format!("SELECT leasehold.protect('accounts', $${expression}$$)");
    let version = bank.store.unfenced("SELECT current_setting('server_version_num')::bigint").await;
    if version >= Some(180_000) {
        let add = "ALTER TABLE accounts ADD number bigint GENERATED ALWAYS AS (id) VIRTUAL";
        bank.database.execute(add).await;
    } else {
        // Older servers have none, so only the catalog says that this column is one.
        let add = "ALTER TABLE accounts ADD number bigint;
            UPDATE pg_attribute SET attgenerated = 'v'
            WHERE attrelid = 'accounts'::regclass AND attname = 'number'";
        bank.database.as_superuser().execute(add).await;
    }
    for expression in ["number", "'account/' || number", "coalesce(number::text, stored)"] {
        assert_eq!(bank.under(&[], &protect(expression)).await, "0A000", "{expression}");
    }
    bank.database.execute(&protect("stored")).await;
    bank.needs(&[2], "DELETE FROM accounts WHERE id = 2").await;
}

#[tokio::test]
async fn a_namespace_that_no_fence_can_have_is_refused() {
    let bank = Bank::open(Kind::Postgres, "SELECT").await;
    for namespace in ["''", "repeat('n', 257)", "'a' || chr(9)"] {
        let protect = format!("SELECT leasehold.protect('accounts', 'id', {namespace})");
        assert_eq!(bank.under(&[], &protect).await, "22023", "{namespace}");
    }
}
