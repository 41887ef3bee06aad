//! The suite must fail a store that lacks a protection.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use leasehold::adapter::{Head, View, Write, Written, async_trait};
use leasehold::{Batch, Fence, MemoryStore, Mode, Namespace, Result, Store, Value};

use crate::interposed::{Interposed, Interposer};
use crate::run;
use crate::store::{Setup, claims, names, pruning, readers, resends, values};
use crate::support::{name, token};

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
    prunes: AtomicU32,
}

#[async_trait]
impl Interposer for Flawed {
    fn rewrite(&self, fence: &Fence) -> Fence {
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

    async fn claim(&self, store: &dyn Store, fence: &Fence, limit: Duration) -> Result<Head> {
        match (self.flaw, fence.mode()) {
            (Some(Flaw::ClaimsOnlyAtWriteTime), _) | (Some(Flaw::IgnoresReaders), Mode::Reader) => {
                Ok(Head::default())
            }
            (Some(Flaw::HidesTheTokenToBeat), _) => {
                store.claim(fence, limit).await.map_err(|error| error.with_token_to_beat(None))
            }
            _ => store.claim(fence, limit).await,
        }
    }

    async fn get(
        &self,
        store: &dyn Store,
        mut view: View<'_>,
        key: &str,
        limit: Duration,
    ) -> Result<Option<Value>> {
        if self.flaw == Some(Flaw::LeavesReadsUnfenced) {
            view = View::unfenced(view.namespace(), view.name());
        }
        store.get(view, key, limit).await
    }

    async fn write(
        &self,
        store: &dyn Store,
        fence: &Fence,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        let (mut batch, mut follows) = (write.batch.clone(), write.follows);
        match self.flaw {
            Some(Flaw::ClaimsOnlyAtWriteTime) => drop(store.claim(fence, limit).await?),
            Some(Flaw::IgnoresTheHead) => follows = store.head(fence, limit).await?.version,
            Some(Flaw::IgnoresConditions) => batch = without_conditions(&batch),
            _ => {}
        }
        store.write(fence, Write::new(&batch, follows, write.receipts), limit).await
    }

    async fn prune(&self, store: &dyn Store, fence: &Fence, limit: Duration) -> Result<()> {
        store.prune(fence, limit).await?;
        self.prunes.fetch_add(1, SeqCst);
        Ok(())
    }
}

fn without_conditions(batch: &Batch) -> Batch {
    batch.changes().fold(Batch::new(), |batch, (key, value)| match value {
        Some(value) => batch.put(key, value),
        None => batch.delete(key),
    })
}

fn passes(flaw: Option<Flaw>, case: &impl AsyncFn(Setup)) -> bool {
    let flawed = Flawed { flaw, prunes: AtomicU32::new(0) };
    let setup = Setup::new(Interposed::new(Arc::new(MemoryStore::new()), flawed));
    catch_unwind(AssertUnwindSafe(|| run::one_thread(run::bounded(case(setup))))).is_ok()
}

#[track_caller]
fn assert_caught(flaw: Flaw, case: impl AsyncFn(Setup)) {
    assert!(passes(None, &case), "the case fails without {flaw:?} too");
    assert!(!passes(Some(flaw), &case), "the case misses {flaw:?}");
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

/// A case that is missing from the list would compile, and never run.
#[test]
fn every_case_is_listed() {
    let list = include_str!("cases.rs");
    for suite in ["backend", "store", "pair", "task"] {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(suite);
        for file in directory.read_dir().unwrap() {
            let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
            for signature in source.lines().filter_map(|line| line.strip_prefix("pub async fn ")) {
                let (case, _) = signature.split_once('(').unwrap();
                assert!(list.contains(&format!(" {case},")), "add {case} to cases.rs");
            }
        }
    }
}
