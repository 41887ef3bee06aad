//! The suite must fail a store that lacks a protection.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use leasehold::adapter::{Head, Write, async_trait};
use leasehold::{Batch, ErrorKind, Fence, MemoryStore, Mode, Namespace, Result, Store, Value};

use crate::fault::{Call, Faulty, Hook, Reply};
use crate::store::{Setup, claims, names, pruning, readers, resends, values};
use crate::support::{TIMEOUT, name, token};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    ClaimsOnlyAtWriteTime,
    IgnoresTheOwner,
    IgnoresReaders,
    LeavesReadsUnfenced,
    HidesTheTokenToBeat,
    RoundsTokens,
    FoldsTheCaseOfNames,
    IgnoresTheHead,
    IgnoresConditions,
    ForgetsWhatItPruned,
}

#[derive(Debug)]
struct Flawed {
    flaw: Option<Flaw>,
    store: MemoryStore,
    prunes: AtomicU32,
}

impl Flawed {
    async fn write(&self, fence: &Fence, write: Write<'_>) -> Result<Reply> {
        let (store, mut batch, mut follows) = (&self.store, write.batch.clone(), write.follows);
        match self.flaw {
            Some(Flaw::ClaimsOnlyAtWriteTime) => drop(store.claim(fence, TIMEOUT).await?),
            Some(Flaw::IgnoresTheHead) => follows = store.head(fence, TIMEOUT).await?.version,
            Some(Flaw::IgnoresConditions) => batch = without_conditions(&batch),
            _ => {}
        }
        let write = Write::new(&batch, follows, write.receipts);
        store.write(fence, write, TIMEOUT).await.map(Reply::new)
    }
}

#[async_trait]
impl Hook for Flawed {
    fn fence(&self, fence: Fence) -> Fence {
        let (mut namespace, mut lock) = (fence.namespace().clone(), fence.name().clone());
        let (mut number, mut owner) = (fence.token().get(), fence.owner());
        match (self.flaw, self.prunes.load(SeqCst)) {
            (Some(Flaw::IgnoresTheOwner), _) => owner = "0".repeat(32).parse().unwrap(),
            (Some(Flaw::RoundsTokens), _) if number > 1 << 50 => number -= number % 100,
            (Some(Flaw::FoldsTheCaseOfNames), _) => lock = name(&lock.as_str().to_lowercase()),
            // By the second prune, the cases have no other name left to lose.
            (Some(Flaw::ForgetsWhatItPruned), 2..) => namespace = Namespace::new("blank").unwrap(),
            _ => {}
        }
        Fence::new(namespace, lock, fence.mode(), token(number), owner)
    }

    async fn send(&self, call: Call) -> Result<Reply> {
        let Some(fence) = call.fence() else { return call.send().await };
        match (call.method(), self.flaw, fence.mode()) {
            ("claim", Some(Flaw::ClaimsOnlyAtWriteTime), _)
            | ("claim", Some(Flaw::IgnoresReaders), Mode::Reader) => {
                Ok(Reply::new(Head::default()))
            }
            ("claim", Some(Flaw::HidesTheTokenToBeat), _) => {
                call.send().await.map_err(|error| error.with_token_to_beat(None))
            }
            ("get", Some(Flaw::LeavesReadsUnfenced), _) => match call.send().await {
                Err(error) if error.kind() == ErrorKind::Fenced => Ok(Reply::new(None::<Value>)),
                reply => reply,
            },
            ("write", ..) => self.write(fence, call.write().unwrap()).await,
            ("prune", ..) => call.send().await.inspect(|_| _ = self.prunes.fetch_add(1, SeqCst)),
            _ => call.send().await,
        }
    }
}

fn without_conditions(batch: &Batch) -> Batch {
    batch.changes().fold(Batch::new(), |batch, (key, value)| match value {
        Some(value) => batch.put(key, value),
        None => batch.delete(key),
    })
}

#[track_caller]
fn assert_caught(flaw: Flaw, case: impl AsyncFn(Setup)) {
    super::assert_caught(flaw, async |flaw| {
        let store = MemoryStore::new();
        let flawed = Flawed { flaw, store: store.clone(), prunes: AtomicU32::new(0) };
        case(Setup::new(Faulty::new(store, flawed).without_optional_methods())).await;
    });
}

#[test]
fn a_store_that_lacks_a_protection_fails() {
    use Flaw::*;
    assert_caught(ClaimsOnlyAtWriteTime, claims::a_claim_alone_shuts_out_the_earlier_holder);
    assert_caught(LeavesReadsUnfenced, claims::a_claim_alone_shuts_out_the_earlier_holder);
    assert_caught(IgnoresTheOwner, claims::two_holders_of_one_token_cannot_both_pass);
    assert_caught(HidesTheTokenToBeat, claims::a_refused_claim_reports_the_token_to_beat);
    assert_caught(RoundsTokens, claims::the_highest_tokens_are_exact);
    assert_caught(IgnoresReaders, readers::a_reader_shuts_out_the_writer_before_it);
    assert_caught(FoldsTheCaseOfNames, names::awkward_names_have_their_own_marks_and_values);
    assert_caught(IgnoresConditions, values::a_batch_applies_whole_or_not_at_all);
    assert_caught(IgnoresTheHead, resends::a_late_copy_of_a_write_changes_nothing);
    assert_caught(
        IgnoresTheHead,
        resends::handles_of_one_fence_each_write_once_despite_lost_replies,
    );
    assert_caught(ForgetsWhatItPruned, pruning::a_late_claim_is_refused_after_pruning);
}
