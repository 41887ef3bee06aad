//! Installing the tables and procedures, and servers that are not as usual.

use futures_util::future::try_join_all;
use integration_tests::{
    Kind, MySql, SOON, Target, assert_found, attached, fails_with, fence, resume, run_on, writer,
};
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Mode, Namespace, Store, Tasks};
use leasehold_mysql::MySqlStore;

use super::{begin_at, enter, run};
use crate::sql::bank::{ACCOUNTS, ADD, mysql_bank, select};
use crate::sql::driver::Sql;
use crate::sql::memory_leases::locks;

run_on!(
    many_stores_set_it_up_at_once,
    missing_procedures_are_installed_and_a_newer_layout_is_refused,
    a_store_works_whatever_the_servers_defaults
    as one_thread: mysql, mariadb
);

async fn many_stores_set_it_up_at_once(kind: Kind) {
    let url = Target::private(kind).await.store_url();
    let claim = async |number: u32| {
        attached(&MySqlStore::new(&url)?, fence(&number.to_string(), Mode::Writer, 1)).claim().await
    };
    try_join_all((0..8).map(claim)).await.unwrap();
}

async fn missing_procedures_are_installed_and_a_newer_layout_is_refused(kind: Kind) {
    let (database, [first, second]) = mysql_bank(kind).await;
    let holder = writer(&first, "job", 1).await;
    holder.put("note", "kept").await.unwrap();
    // As after a restore from a dump without --routines.
    database.execute("DROP PROCEDURE leasehold_read; DROP PROCEDURE leasehold_claim").await;
    assert_eq!(writer(&second, "job", 2).await.get("note").await.unwrap().unwrap(), b"kept");

    database.execute("UPDATE leasehold_layout SET layout = '9 8'").await;
    fails_with(ErrorKind::Incompatible, MySqlStore::connect(&database.url()).await);
}

async fn a_store_works_whatever_the_servers_defaults(kind: Kind) {
    let settings = [
        "autocommit=0",
        "completion-type=CHAIN",
        "sql-mode=ANSI,NO_BACKSLASH_ESCAPES",
        "character-set-server=latin1",
        "collation-server=latin1_swedish_ci",
        "default-storage-engine=MyISAM",
        "max-allowed-packet=1M",
        "innodb-flush-log-at-trx-commit=2",
        if kind == Kind::MySql {
            "transaction-isolation=SERIALIZABLE"
        } else {
            "innodb-snapshot-isolation"
        },
    ];
    let server = MySql::start_with(kind, &settings).await;
    let database = server.database();
    database.execute(&format!("SET default_storage_engine = InnoDB; {ACCOUNTS}; CREATE TABLE old (id int) ENGINE = MyISAM")).await;
    let store = MySqlStore::connect(&database.url()).await.unwrap();

    let task = resume(&Tasks::new(locks(), store.clone()), "größe/😀").await;
    let step = task.step("add", &()).transact(async |tx| {
        run(tx, &select(2)).await.unwrap();
        task.data().put("note", "after the snapshot").await.unwrap();
        MySqlStore::run(tx, ADD).await
    });
    assert_eq!(step.await.unwrap(), Some(5));
    let error = fails_with(ErrorKind::Invalid, task.data().put("large", vec![0; 2 << 20]).await);
    assert!(error.to_string().contains("max_allowed_packet"), "{error}");

    let (old, mut tx) =
        (writer(&store, "job", 1).await, begin_at(&database, "REPEATABLE READ").await);
    run(&mut tx, &select(1)).await.unwrap();
    drop(writer(&store, "job", 2).await);
    assert_eq!(run(&mut tx, &enter(old.fence())).await, Err(31001));

    let findings = store.inspect(&Namespace::default(), SOON).await;
    assert_found(&findings, "primary", Verdict::Passed, "");
    assert_found(&findings, "persistence", Verdict::Fault, "innodb_flush_log_at_trx_commit");
    assert_found(&findings, "packet size", Verdict::Warning, "16M");
    assert_found(&findings, "table engines", Verdict::Warning, "old");
    assert_found(&findings, "marks", Verdict::Passed, "");

    // An administrator's writes would pass on a primary that has been retired.
    let admin = MySqlStore::new(&database.as_admin().url()).unwrap();
    let holder = writer(&admin, "job", 3).await.with_timeout(SOON / 25);
    drop((tx, task));
    database.as_admin().execute("SET GLOBAL read_only = ON").await;
    fails_with(ErrorKind::Unavailable, holder.begin().await);
    fails_with(ErrorKind::Unavailable, holder.put("note", "late").await);
    assert_found(
        &admin.inspect(&Namespace::default(), SOON).await,
        "primary",
        Verdict::Fault,
        "replica",
    );
}
