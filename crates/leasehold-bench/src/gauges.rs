//! What a server, or a process, tells of its own work.

use integration_tests::{Kind, Redis, Target};

use crate::Result;

/// Scripts that Redis has run, or commits that etcd has made.
pub async fn requests(server: &Target) -> Result<f64> {
    match server.kind() {
        Kind::Redis => {
            Ok(info(server.redis(), "commandstats", "cmdstat_evalsha:calls=").await.unwrap_or(0.0))
        }
        Kind::Etcd => Ok(server.etcd().metric("etcd_server_proposals_committed_total", &[]).await),
        _ => Err("this server does not count its requests".into()),
    }
}

/// Call this before [`commands`]. It restarts PostgreSQL.
pub async fn count_commands(server: &Target) {
    if server.kind() == Kind::Postgres {
        let database = server.database().as_superuser();
        database.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements").await;
        server.postgres().crash().await;
        server.postgres().recover().await;
        database.execute("CREATE EXTENSION pg_stat_statements").await;
        database.execute("ALTER SYSTEM SET pg_stat_statements.track = 'all'").await;
        database.execute("SELECT pg_reload_conf()").await;
    }
}

/// Commands with those inside scripts, etcd's requests with the reads inside them, or statements with
/// those inside functions.
pub async fn commands(server: &Target) -> Result<f64> {
    match server.kind() {
        Kind::Redis => info(server.redis(), "stats", "total_commands_processed:").await,
        Kind::Etcd => Ok(server.etcd().metric("grpc_server_msg_received_total", &[]).await
            + server.etcd().metric("etcd_mvcc_range_total", &[]).await),
        Kind::Postgres => {
            let calls = "SELECT coalesce(sum(calls), 0)::bigint FROM pg_stat_statements";
            Ok(server.database().as_superuser().number(calls).await as f64)
        }
        _ => Err("this server does not count its commands".into()),
    }
}

pub async fn processor_seconds(server: &Target) -> Result<f64> {
    match server.kind() {
        Kind::Redis => Ok(info(server.redis(), "cpu", "used_cpu_sys:").await?
            + info(server.redis(), "cpu", "used_cpu_user:").await?),
        Kind::Etcd => Ok(server.etcd().metric("process_cpu_seconds_total", &[]).await),
        _ => Err("this server does not tell its processor time".into()),
    }
}

/// The id of the process that serves the latest client. SQLite has none.
pub async fn serving_process(server: &Target) -> Result<Option<String>> {
    let newest = "SELECT pid::bigint FROM pg_stat_activity WHERE usename = current_user \
        AND pid <> pg_backend_pid() ORDER BY backend_start DESC LIMIT 1";
    Ok(match server.kind() {
        Kind::Redis => Some(info(server.redis(), "server", "process_id:").await?.to_string()),
        Kind::Postgres => Some(server.database().number(newest).await.to_string()),
        _ => None,
    })
}

async fn info(redis: &Redis, section: &str, field: &str) -> Result<f64> {
    let info: String = redis.query(&["INFO", section]).await;
    let value = info.lines().find_map(|line| line.strip_prefix(field)?.split(',').next());
    Ok(value.ok_or_else(|| format!("INFO has no {field}"))?.parse()?)
}

/// The peak of one process's memory, on Linux.
pub struct Peak {
    folder: String,
    at_first: f64,
}

impl Peak {
    pub fn since_start(process: &str) -> Self {
        Self { folder: format!("/proc/{process}"), at_first: 0.0 }
    }

    pub fn from_now(process: &str) -> Result<Self> {
        let this = Self::since_start(process);
        std::fs::write(format!("{}/clear_refs", this.folder), "5")?;
        Ok(Self { at_first: this.bytes()?, ..this })
    }

    pub fn bytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("{}/status", self.folder))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(kib.ok_or("the peak is not told")?.trim().parse::<f64>()? * 1024.0 - self.at_first)
    }
}
