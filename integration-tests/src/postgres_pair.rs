//! A PostgreSQL primary and its synchronous standby.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::process::Command;
use tokio::time::sleep;

use crate::replication::HEALING_TIMEOUT;
use crate::{DataDir, Postgres, Proxy, eventually, programs};

/// By default a standby would try again only after 5 s, and find the log that it lacks removed.
const SETTINGS: [&str; 2] = ["wal_retrieve_retry_interval=50ms", "wal_keep_size=128MB"];

/// Two servers, either of which can be the primary. Its commits wait for the other.
pub struct PostgresPair {
    members: [Postgres; 2],
    primary: AtomicUsize,
    link: Proxy,
}

impl PostgresPair {
    /// The standby's name in `synchronous_standby_names`.
    pub const STANDBY: &str = "spare";

    /// A private, healthy pair.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// The same with other settings, each `NAME=VALUE`.
    pub async fn start_with(settings: &[&str]) -> Self {
        let settings = [&SETTINGS, settings].concat();
        let first = Postgres::start_with(&settings).await;
        let link = Proxy::start(first.address()).await;
        let source = first.administration().via(link.address()).url();
        for sql in [
            &format!("ALTER SYSTEM SET synchronous_standby_names = {}", Self::STANDBY),
            &format!(
                "ALTER SYSTEM SET primary_conninfo = '{source}?application_name={}'",
                Self::STANDBY
            ),
            "SELECT pg_reload_conf()",
        ] {
            first.administration().execute(sql).await;
        }
        let data_dir = DataDir::create_unprivileged();
        copy_as_standby(&first, data_dir.path()).await;
        let second = Postgres::start_on(data_dir, &settings, first.password().to_owned()).await;
        let this = Self { members: [first, second], primary: AtomicUsize::new(0), link };
        this.wait_until_healthy().await;
        this
    }

    /// Both servers, whatever their roles.
    pub fn members(&self) -> &[Postgres; 2] {
        &self.members
    }

    /// The server that takes writes.
    pub fn primary(&self) -> &Postgres {
        &self.members[self.primary.load(Relaxed)]
    }

    /// The other one.
    pub fn standby(&self) -> &Postgres {
        &self.members[1 - self.primary.load(Relaxed)]
    }

    /// Carries the replication. Freeze it to cut the standby off.
    pub fn link(&self) -> &Proxy {
        &self.link
    }

    /// A URL with both hosts.
    pub fn url(&self) -> String {
        let [first, second] = self.members.each_ref().map(Postgres::address);
        self.members[0]
            .database()
            .url()
            .replace(&format!("{first}/"), &format!("{first},{second}/"))
    }

    /// Kills the primary, promotes the standby, and makes the old primary its standby. What a frozen
    /// link holds is lost.
    pub async fn fail_over(&self) {
        let (old, new) = (self.primary(), self.standby());
        old.crash().await;
        self.link.kill_connections();
        self.link.thaw();
        new.administration().execute("SELECT pg_promote()").await;
        self.primary.fetch_xor(1, Relaxed);
        self.link.redirect(new.address());
        copy_as_standby(new, old.server().data_dir()).await;
        old.recover().await;
        self.wait_until_healthy().await;
    }

    /// Waits until commits are confirmed by the standby.
    pub async fn wait_until_healthy(&self) {
        let sql = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
        let is_healthy = || async { self.primary().administration().number(sql).await > 0 };
        eventually(HEALING_TIMEOUT, "the standby is in step", is_healthy).await;
    }

    /// How many sessions wait for the standby to confirm their commits.
    pub async fn waiting(&self) -> i64 {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        self.primary().administration().number(sql).await
    }
}

/// Replaces the server's files in `folder`.
async fn copy_as_standby(primary: &Postgres, folder: &Path) {
    // The folder itself stays, since a server finds the shared memory of its last run by it.
    for entry in fs::read_dir(folder.join("data")).into_iter().flatten().flatten() {
        let removed = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        removed.expect("remove the old files");
    }
    let owner = folder.metadata().expect("read the folder's owner");
    let mut copy = Command::new("sh");
    copy.args([
        "-c",
        r#""$0" -Ddata -cfast --no-sync --no-manifest -d "$1" && : >data/standby.signal"#,
    ]);
    copy.arg(programs::require("pg_basebackup")).arg(primary.administration().url());
    copy.current_dir(folder).uid(owner.uid()).gid(owner.gid()).kill_on_drop(true);
    let output = copy.output().await.expect("run pg_basebackup");
    assert!(output.status.success(), "pg_basebackup: {}", String::from_utf8_lossy(&output.stderr));
}

impl Postgres {
    /// Runs `work` while an operator's script cancels every commit that waits for the standby.
    pub async fn cancelling_waits<T>(&self, work: impl Future<Output = T>) -> T {
        let cancel =
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        let mut connection = self.administration().connection().await;
        let script = async {
            loop {
                sqlx::raw_sql(cancel).execute(&mut connection).await.expect("cancel commits");
                sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            output = work => output,
            never = script => never,
        }
    }
}
