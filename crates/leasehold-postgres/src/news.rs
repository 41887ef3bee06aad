//! LISTEN and NOTIFY.
//!
//! A notification about a task has a transaction of its own. In a write's, it would keep a lock that all notifiers
//! need until the commit is on disk.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use leasehold::adapter::{Finding, News, Subscription, Verdict};
use leasehold::{Error, Namespace, Result};
use sqlx::postgres::PgListener;
use tokio::time;

use crate::database::Database;
use crate::literal::text;

const LINK_TIMEOUT: Duration = Duration::from_secs(5);
/// How much longer than the answer to its sender a notification may take.
const DELIVERY_TIMEOUT: Duration = Duration::from_millis(500);
const PING_AFTER: Duration = Duration::from_secs(10);
/// A channel's name has at most 63 bytes. Namespaces that share one only cause each other needless looks.
const NAMESPACE_BYTES: usize = 23;

pub(crate) fn channel(namespace: &Namespace, news: News) -> String {
    let bytes = namespace.as_str().as_bytes();
    let ending = bytes.get(bytes.len().saturating_sub(NAMESPACE_BYTES)..).unwrap_or_default();
    format!("leasehold_{}_{}", news.word(), faster_hex::hex_string(ending))
}

pub(crate) async fn notify(
    database: &Database,
    channel: &str,
    name: &str,
    timeout: Duration,
) -> Result<()> {
    let sql = format!("SELECT FROM pg_notify({}, {})", text(channel), text(name));
    // A wait for this store's own connections says nothing of the server.
    let (began, is_sample) = (time::Instant::now(), !database.is_crowded());
    database.send::<()>(&sql, timeout).await?;
    if is_sample {
        database.overload.note(began.elapsed());
    }
    Ok(())
}

pub(crate) async fn subscribe(database: Arc<Database>, channel: String) -> Result<Subscription> {
    let mut listener = proven_listener(&database, LINK_TIMEOUT).await?;
    let listening = time::timeout(LINK_TIMEOUT, listener.listen(&channel)).await;
    listening.map_err(|_| database.no_answer())?.map_err(|it| database.connector().refused(it))?;
    Ok(stream::unfold(listener, next_name).boxed())
}

async fn next_name(mut listener: PgListener) -> Option<(String, PgListener)> {
    loop {
        if let Ok(received) = time::timeout(PING_AFTER, listener.try_recv()).await {
            return Some((received.ok()??.payload().to_owned(), listener));
        }
        let ping = sqlx::Executor::execute(&mut listener, "SELECT");
        time::timeout(LINK_TIMEOUT, ping).await.ok()?.ok()?;
    }
}

/// A session that has received a notification. Behind a pooler of transactions LISTEN succeeds, and
/// none ever comes. The channel is private, since the pooler passes that session on to other clients.
async fn proven_listener(database: &Database, timeout: Duration) -> Result<PgListener> {
    let (connector, probe) = (database.connector(), format!("leasehold_{}", rand::random::<u64>()));
    let connect = async {
        let mut listener = PgListener::connect_with(&connector.pool_of_one()).await?;
        listener.eager_reconnect(false);
        listener.listen(&probe).await.map(|()| listener)
    };
    let connected = time::timeout(timeout, connect).await.map_err(|_| database.no_answer())?;
    let mut listener = connected.map_err(|error| connector.refused(error))?;
    notify(database, &probe, "", timeout).await?;
    match time::timeout(DELIVERY_TIMEOUT, listener.try_recv()).await {
        Ok(Ok(Some(_))) => Ok(listener),
        Ok(_) => Err(database.no_answer()),
        Err(_) => Err(Error::invalid("LISTEN hears nothing, as behind a pooler of transactions")),
    }
}

/// `who` would have to poll.
pub(crate) async fn inspect(
    database: &Database,
    (check, who): (&'static str, &str),
    timeout: Duration,
) -> Finding {
    match proven_listener(database, timeout).await {
        Ok(_) => Finding::new(check, Verdict::Passed, "LISTEN hears what NOTIFY sends"),
        Err(error) if error.is_transient() => Finding::not_checked(check, &error),
        Err(error) => {
            let fix = "to spare that traffic, connect them directly or through a pool of sessions";
            Finding::new(check, Verdict::Warning, format!("{who} poll ({error}): {fix}"))
        }
    }
}
