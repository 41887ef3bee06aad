//! Claims and writes, of which small ones share a transaction and so a sync of the disk.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    BatchSender, Batcher, Claimed, Head, Lane, Move, Write, Written, time_left,
};
use leasehold::{Batch, Error, ErrorKind, Fence, Name, Namespace, Result};
use parking_lot::Mutex;
use sqlx::SqliteConnection;
use tokio::time;

use super::agenda::Agenda;
use super::rows::Rows;
use crate::database::{Database, commit};

/// A larger write is not copied in order to wait for others.
const MAX_SHARED_BYTES: usize = 64 << 10;

pub(super) struct Changes(Batcher<Transactions>);

struct Transactions(Arc<Database>);

/// Empty once a transaction has taken it, or once its caller has given up.
type Waiting = Arc<Mutex<Option<Change>>>;

enum Change {
    /// With a key to read.
    Claim(Fence, Option<String>),
    Write {
        fence: Fence,
        lane: Option<Lane>,
        batch: Batch,
        follows: u64,
        receipts: Vec<u8>,
    },
    Post(Namespace, Name, Batch),
    Reschedule(Namespace, Vec<Move>),
}

enum Changed {
    Claimed(Claimed),
    Written(Written),
    /// Whether a post, or each move, was made.
    Made(Vec<bool>),
    /// Another change has failed the transaction.
    RolledBack,
}

impl Changes {
    pub(super) fn new(database: &Arc<Database>) -> Self {
        Self(Batcher::new(Transactions(Arc::clone(database))))
    }

    fn database(&self) -> &Database {
        &self.0.sender().0
    }

    pub(super) async fn claim(
        &self,
        fence: &Fence,
        key: Option<&str>,
        timeout: Duration,
    ) -> Result<Claimed> {
        let change = Change::Claim(fence.clone(), key.map(str::to_owned));
        if let Changed::Claimed(claimed) = self.share(change, false, timeout).await? {
            return Ok(claimed);
        }
        let mut transaction = self.database().writer(timeout).await?;
        let claimed = claim(&mut transaction, fence, key).await?;
        commit(transaction).await.map(|()| claimed)
    }

    pub(super) async fn write(
        &self,
        fence: &Fence,
        lane: Option<Lane>,
        write: Write<'_>,
        timeout: Duration,
    ) -> Result<Written> {
        let Write { batch, follows, receipts, is_urgent, .. } = write;
        if batch.value_bytes() <= MAX_SHARED_BYTES {
            let (fence, batch, receipts) = (fence.clone(), batch.clone(), receipts.to_vec());
            let change = Change::Write { fence, lane, batch, follows, receipts };
            if let Changed::Written(written) = self.share(change, is_urgent, timeout).await? {
                return Ok(written);
            }
        }
        let mut transaction = self.database().writer(timeout).await?;
        let written = apply(&mut transaction, fence, lane, write).await?;
        commit(transaction).await.map(|()| written)
    }

    pub(super) async fn post(
        &self,
        namespace: &Namespace,
        name: &Name,
        batch: &Batch,
        timeout: Duration,
    ) -> Result<bool> {
        let post = || Change::Post(namespace.clone(), name.clone(), batch.clone());
        Ok(self.made(post, timeout).await? == [true])
    }

    pub(super) async fn reschedule(
        &self,
        namespace: &Namespace,
        moves: &[Move],
        timeout: Duration,
    ) -> Result<Vec<bool>> {
        self.made(|| Change::Reschedule(namespace.clone(), moves.to_vec()), timeout).await
    }

    async fn made(&self, change: impl Fn() -> Change, timeout: Duration) -> Result<Vec<bool>> {
        let mut changed = self.share(change(), false, timeout).await?;
        if matches!(changed, Changed::RolledBack) {
            let mut transaction = self.database().writer(timeout).await?;
            changed = change().make(&mut transaction).await?;
            commit(transaction).await?;
        }
        Ok(if let Changed::Made(made) = changed { made } else { Vec::new() })
    }

    /// Waits for as long as the whole operation may, since a new attempt would go to the end of the line.
    async fn share(&self, change: Change, is_urgent: bool, timeout: Duration) -> Result<Changed> {
        let (change, mut left) = (Arc::new(Mutex::new(Some(change))), time_left(timeout));
        let mut reply = std::pin::pin!(self.0.call((Arc::clone(&change), is_urgent), left));
        while !left.is_zero() {
            if let Ok(reply) = time::timeout(left, &mut reply).await {
                return reply;
            }
            left = time_left(Duration::ZERO);
        }
        if change.lock().take().is_some() {
            return Err(self.database().blocked());
        }
        reply.await
    }
}

impl BatchSender for Transactions {
    type Call = (Waiting, bool);
    type Reply = Changed;

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 1;

    fn is_urgent((_, is_urgent): &Self::Call) -> bool {
        *is_urgent
    }

    async fn send(
        &self,
        calls: Vec<Self::Call>,
        timeout: Duration,
    ) -> Result<Vec<Result<Changed>>> {
        let _turn = self.0.short_turn().await;
        let (mut transaction, mut replies) = (self.0.writer(timeout).await?, Vec::new());
        for (waiting, _) in &calls {
            let change = waiting.lock().take();
            let changed = match change {
                None => Err(self.0.blocked()),
                Some(change) => match change.make(&mut transaction).await {
                    // A refusal has changed nothing. Another error may have come midway.
                    Err(error) if error.kind() != ErrorKind::Fenced => {
                        return failed(&calls, error);
                    }
                    changed => changed,
                },
            };
            replies.push(changed);
        }
        commit(transaction).await.map(|()| replies)
    }
}

fn failed<T>(calls: &[T], error: Error) -> Result<Vec<Result<Changed>>> {
    match calls {
        [_] => Err(error),
        _ => Ok(calls.iter().map(|_| Ok(Changed::RolledBack)).collect()),
    }
}

impl Change {
    async fn make(self, connection: &mut SqliteConnection) -> Result<Changed> {
        match self {
            Self::Claim(fence, key) => {
                claim(connection, &fence, key.as_deref()).await.map(Changed::Claimed)
            }
            Self::Write { fence, lane, batch, follows, receipts } => {
                let write = Write::new(&batch, follows, &receipts);
                apply(connection, &fence, lane, write).await.map(Changed::Written)
            }
            Self::Post(namespace, name, batch) => {
                let version = Rows::named(connection, &namespace, &name).apply(&batch).await?;
                Ok(Changed::Made(vec![version.is_some()]))
            }
            Self::Reschedule(namespace, moves) => {
                let mut agenda = Agenda { connection, namespace: namespace.as_str() };
                agenda.reschedule(&moves).await.map(Changed::Made)
            }
        }
    }
}

async fn claim(
    connection: &mut SqliteConnection,
    fence: &Fence,
    key: Option<&str>,
) -> Result<Claimed> {
    let mut rows = Rows::of(connection, fence);
    let (mark, head) = rows.mark().await?;
    let raised = mark.claim(fence)?;
    if raised != mark {
        rows.set_mark(raised).await?;
    }
    match key {
        // A large one is better read without the file's write lock.
        Some(key) if rows.size(key).await? <= MAX_SHARED_BYTES => {
            Ok(Claimed::new(head, rows.value(key).await?))
        }
        _ => Ok(Claimed::unread(head)),
    }
}

async fn apply(
    connection: &mut SqliteConnection,
    fence: &Fence,
    lane: Option<Lane>,
    write: Write<'_>,
) -> Result<Written> {
    let mut rows = Rows::of(connection, fence);
    let (mark, mut head) = rows.mark().await?;
    mark.admit_write(fence)?;
    if let Some(lane) = lane {
        head = Head::of_lane(rows.value(&lane.key()).await?);
    }
    if head.version != write.follows {
        return Ok(Written::Moved(head));
    }
    let Some(version) = rows.apply(write.batch).await? else { return Ok(Written::Conflict) };
    match lane {
        Some(lane) => rows.set_lane(lane, version, write.receipts).await?,
        None => rows.set_head(version, write.receipts).await?,
    }
    Ok(Written::Applied(version))
}
