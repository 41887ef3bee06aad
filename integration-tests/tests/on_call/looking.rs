//! A look at a server that leasehold has never used.

use integration_tests::{Kind, Target, run_on};

use super::{sh, succeeds};

run_on!(a_look_leaves_no_trace_and_says_that_nothing_is_there: redis, etcd, postgres, postgres_alone, mysql, mariadb);
async fn a_look_leaves_no_trace_and_says_that_nothing_is_there(kind: Kind) {
    let target = Target::private(kind).await;
    let traces = async || match kind {
        Kind::Redis => target.redis().query::<f64>(&["DBSIZE"]).await,
        Kind::Etcd => target.etcd().metric("etcd_debugging_mvcc_keys_total", &[]).await,
        Kind::MySql | Kind::MariaDb => {
            let tables =
                "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()";
            target.mysql().1.number(tables).await as f64
        }
        _ => {
            target
                .database()
                .number("SELECT count(*) FROM pg_namespace WHERE nspname = 'leasehold'")
                .await as f64
        }
    };
    for look in
        ["status", "task list", "task show job", "get --name job key", "check job", "export"]
    {
        let (_, _, said) = sh(&target, &format!("leasehold {look}")).await;
        assert!(said.contains("nothing of leasehold's"), "{look}: {said}");
    }
    assert_eq!(traces().await, 0.0);
    let looks = "leasehold task create job; leasehold task list 2>&1; leasehold status 2>&1";
    assert!(!succeeds(&target, looks).await.contains("nothing"));
    assert!(traces().await > 0.0);
}
