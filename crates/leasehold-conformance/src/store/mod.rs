//! The cases of a store, a file per topic.

pub mod agenda;
pub mod claims;
pub mod lanes;
pub mod listings;
pub mod names;
pub mod pruning;
pub mod races;
pub mod readers;
pub mod removal;
pub mod resends;
pub mod transfers;
pub mod updates;
pub mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use leasehold::adapter::{MarkAge, View, Write};
use leasehold::{
    Batch, ErrorKind, Fence, Fenced, Mode, Namespace, Owner, Query, Result, Store, Token, Unfenced,
};

use crate::support::{TIMEOUT, all_pages, fails_with, name, random_namespace, token};

pub(crate) type Handle = Fenced<Arc<dyn Store>>;

/// A store and a namespace that nobody else uses.
pub struct Setup {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) namespace: Namespace,
}

impl Setup {
    pub fn new(store: impl Store) -> Self {
        Self { store: Arc::new(store), namespace: random_namespace() }
    }

    /// The same store under a namespace that starts with this one.
    pub(crate) fn neighbour(&self, ending: &str) -> Self {
        let namespace = Namespace::new(&format!("{}{ending}", self.namespace)).unwrap();
        Self { store: Arc::clone(&self.store), namespace }
    }

    pub(crate) fn writer(&self, lock: &str, number: u64) -> Fence {
        self.fence(lock, Mode::Writer, number)
    }

    pub(crate) fn reader(&self, lock: &str, number: u64) -> Fence {
        self.fence(lock, Mode::Reader, number)
    }

    fn fence(&self, lock: &str, mode: Mode, number: u64) -> Fence {
        Fence::new(self.namespace.clone(), name(lock), mode, token(number), Owner::random())
    }

    pub(crate) fn attach(&self, fence: &Fence) -> Handle {
        Fenced::attach(Arc::clone(&self.store), fence.clone()).with_timeout(TIMEOUT)
    }

    pub(crate) async fn claim(&self, fence: &Fence) -> Result<Handle> {
        self.attach(fence).claim().await
    }

    /// A new writer whose claim has passed.
    pub(crate) async fn claimed(&self, lock: &str, number: u64) -> Handle {
        self.claim(&self.writer(lock, number)).await.unwrap()
    }

    pub(crate) fn unfenced(&self, lock: &str) -> Unfenced<Arc<dyn Store>> {
        Unfenced::new(Arc::clone(&self.store), self.namespace.clone(), name(lock))
            .with_timeout(TIMEOUT)
    }

    /// What an unfenced read finds.
    pub(crate) async fn text(&self, lock: &str, key: &str) -> Option<String> {
        let bytes = self.unfenced(lock).get(key).await.unwrap()?;
        Some(String::from_utf8(bytes).unwrap())
    }

    pub(crate) async fn keys(&self, lock: &str) -> Vec<String> {
        all_pages(Query::all(), async |query| self.unfenced(lock).keys(query).await).await
    }

    pub(crate) async fn indexed(&self, state: &str, query: Query) -> BTreeSet<String> {
        let fetch =
            async |query: &Query| self.store.names(&self.namespace, state, query, TIMEOUT).await;
        all_pages(query, fetch).await.iter().map(|name| name.as_str().to_owned()).collect()
    }

    pub(crate) async fn marks(&self, query: Query) -> Vec<MarkAge> {
        all_pages(query, async |query| self.store.marks(&self.namespace, query, TIMEOUT).await)
            .await
    }

    pub(crate) async fn marked(&self, query: Query) -> BTreeSet<String> {
        self.marks(query).await.iter().map(|mark| mark.name.as_str().to_owned()).collect()
    }

    pub(crate) async fn prune(&self, handle: &Handle) {
        self.store.prune(handle.fence(), TIMEOUT).await.unwrap();
    }

    pub(crate) async fn assert_claim_refused(&self, fence: &Fence, to_beat: u64) {
        let refusal = fails_with(ErrorKind::Fenced, self.claim(fence).await);
        assert_eq!(refusal.token_to_beat().map(Token::get), Some(to_beat), "{refusal}");
    }

    /// Tries every kind of access on the store itself, since a handle may refuse on its own.
    pub(crate) async fn assert_shut_out(&self, fence: &Fence) {
        let (store, view) = (&self.store, View::fenced(fence));
        fails_with(ErrorKind::Fenced, store.head(fence, TIMEOUT).await);
        fails_with(ErrorKind::Fenced, store.get(view, "key", TIMEOUT).await);
        fails_with(ErrorKind::Fenced, store.get_many(view, &["a", "b"], TIMEOUT).await);
        fails_with(ErrorKind::Fenced, store.keys(view, &Query::all().range(), TIMEOUT).await);
        if fence.mode() == Mode::Writer {
            let batch = Batch::new().put("intruder", "was here");
            let write = Write::new(&batch, 0, &[]);
            fails_with(ErrorKind::Fenced, store.write(fence, write, TIMEOUT).await);
            fails_with(ErrorKind::Fenced, store.prune(fence, TIMEOUT).await);
            assert_eq!(self.text(fence.name().as_str(), "intruder").await, None);
        }
    }
}
