//! What clients leave on a server, and ask of it.

use std::time::Duration;

use integration_tests::{Kind, Target, open_sqlite};
use sqlx::AssertSqlSafe;

/// How many keys a private server has, or how many rows its leases have.
pub async fn records(target: &Target) -> i64 {
    match target.kind() {
        Kind::Redis | Kind::RedisCluster => target.redis().query(&["DBSIZE"]).await,
        Kind::Etcd => {
            let all = etcd_client::GetOptions::new().with_all_keys().with_count_only();
            target.etcd().client().await.get("", Some(all)).await.unwrap().count()
        }
        Kind::PostgresAlone => {
            target.database().number("SELECT count(*) FROM leasehold.leases").await
        }
        _ => {
            let mut file = open_sqlite(&target.backend_url()).await.unwrap();
            let tables = "SELECT name FROM sqlite_schema WHERE type = 'table'";
            let tables: Vec<String> =
                sqlx::query_scalar(tables).fetch_all(&mut file).await.unwrap();
            let counts = tables.iter().map(|table| format!("(SELECT count(*) FROM {table})"));
            let sum = format!("SELECT {}", Vec::from_iter(counts).join(" + "));
            sqlx::query_scalar(AssertSqlSafe(sum)).fetch_one(&mut file).await.unwrap()
        }
    }
}

/// Whether a private server gets no request, or the file of leases no write, for `period`.
pub async fn stays_idle_for(target: &Target, period: Duration) -> bool {
    let mut file = open_sqlite(&target.backend_url()).await;
    let mut activity = async || match (target.kind(), &mut file) {
        (_, Some(file)) => {
            let version = sqlx::query_scalar::<_, i64>("PRAGMA data_version");
            version.fetch_one(file).await.unwrap().to_string()
        }
        (Kind::Etcd, _) => {
            target.etcd().metric("grpc_server_msg_received_total", &[]).await.to_string()
        }
        (Kind::PostgresAlone, _) => {
            let latest = "SELECT (extract(epoch FROM coalesce(max(query_start), 'epoch')) * 1e6)::bigint \
                FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%leasehold.%' \
                AND pid <> pg_backend_pid()";
            target.database().number(latest).await.to_string()
        }
        _ => {
            // Leaves out the story's own looks, and the pings that test an idle connection.
            let ignored = ["cmdstat_info", "cmdstat_client", "cmdstat_ping"];
            let stats: String = target.redis().query(&["INFO", "commandstats"]).await;
            stats.lines().filter(|line| !ignored.iter().any(|it| line.starts_with(it))).collect()
        }
    };
    let before = activity().await;
    tokio::time::sleep(period).await;
    activity().await == before
}
