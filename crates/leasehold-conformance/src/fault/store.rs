//! [`Faulty`] as a store.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leasehold::adapter::{
    Claimed, Finding, Floors, Head, Interest, KeyRange, Lane, Limits, Listener, Mark, MarkAge,
    Move, News, Removal, Usage, Values, View, Write, Written, async_trait,
};
use leasehold::{Batch, Fence, Name, Namespace, Page, Query, Result, Store, Value};

use super::call::OwnedWrite;
use super::{Call, Faulty, Hook, Op};

#[derive(Clone)]
struct OwnedView {
    subject: Subject,
    is_durable: bool,
}

#[derive(Clone)]
enum Subject {
    Fenced(Fence),
    Unfenced(Namespace, Name),
}

impl OwnedView {
    fn borrow(&self) -> View<'_> {
        let view = match &self.subject {
            Subject::Fenced(fence) => View::fenced(fence),
            Subject::Unfenced(namespace, name) => View::unfenced(namespace, name),
        };
        if self.is_durable { view.durable() } else { view }
    }
}

impl<T: Store, H: Hook, const OPTIONAL: bool> Faulty<T, H, OPTIONAL> {
    /// A call that presents a fence.
    fn fenced<R: Send + 'static, F: Future<Output = Result<R>> + Send + 'static>(
        &self,
        op: Op,
        method: &'static str,
        fence: &Fence,
        timeout: Duration,
        send: impl FnOnce(Arc<T>, Fence) -> F + Clone + Send + Sync + 'static,
    ) -> Call {
        let (store, fence) = (Arc::clone(&self.inner), self.hook.fence(fence.clone()));
        let presented = fence.clone();
        Call::new(op, method, timeout, move || send(store, presented)).with_fence(&fence)
    }

    /// A call that reads a name's keys, with or without a fence.
    fn read<R: Send + 'static, F: Future<Output = Result<R>> + Send + 'static>(
        &self,
        method: &'static str,
        view: View<'_>,
        timeout: Duration,
        send: impl FnOnce(Arc<T>, OwnedView) -> F + Clone + Send + Sync + 'static,
    ) -> Call {
        let is_durable = view.is_durable();
        let send = move |store, subject| send(store, OwnedView { subject, is_durable });
        if let Some(fence) = view.fence() {
            let send = move |store, fence| send(store, Subject::Fenced(fence));
            return self.fenced(Op::Read, method, fence, timeout, send);
        }
        let store = Arc::clone(&self.inner);
        let owned = Subject::Unfenced(view.namespace().clone(), view.name().clone());
        Call::new(Op::Read, method, timeout, move || send(store, owned)).with_name(view.name())
    }
}

/// Implements the required methods and the given ones. Only a method that is left out keeps its default.
macro_rules! impl_store {
    ($optional:literal, { $($methods:tt)* }) => {
        #[async_trait]
        impl<T: Store, H: Hook> Store for Faulty<T, H, $optional> {
            fn limits(&self) -> Limits {
                self.hook.limits(self.inner.limits())
            }

            async fn claim(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
                let call = self.fenced(Op::Claim, "claim", fence, timeout, move |store, fence| {
                    async move { store.claim(&fence, timeout).await }
                });
                call.through(self.hook()).await
            }

            async fn head(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
                let call = self.fenced(Op::Read, "head", fence, timeout, move |store, fence| {
                    async move { store.head(&fence, timeout).await }
                });
                call.through(self.hook()).await
            }

            async fn get(
                &self,
                view: View<'_>,
                key: &str,
                timeout: Duration,
            ) -> Result<Option<Value>> {
                let owned = key.to_owned();
                let call = self.read("get", view, timeout, move |store, view| async move {
                    store.get(view.borrow(), &owned, timeout).await
                });
                call.with_detail(key).through(self.hook()).await
            }

            async fn keys(
                &self,
                view: View<'_>,
                range: &KeyRange,
                timeout: Duration,
            ) -> Result<Vec<String>> {
                let range = range.clone();
                let call = self.read("keys", view, timeout, move |store, view| async move {
                    store.keys(view.borrow(), &range, timeout).await
                });
                call.through(self.hook()).await
            }

            async fn write(
                &self,
                fence: &Fence,
                write: Write<'_>,
                timeout: Duration,
            ) -> Result<Written> {
                let shown = OwnedWrite::new(write);
                let write = Arc::clone(&shown);
                let call = self.fenced(Op::Write, "write", fence, timeout, move |store, fence| {
                    async move { store.write(&fence, write.borrow(), timeout).await }
                });
                call.with_write(shown).through(self.hook()).await
            }

            async fn names(
                &self,
                namespace: &Namespace,
                state: &str,
                query: &Query,
                timeout: Duration,
            ) -> Result<Page<Name>> {
                let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
                let (state, query) = (state.to_owned(), query.clone());
                let call = Call::new(Op::Read, "names", timeout, move || async move {
                    store.names(&namespace, &state, &query, timeout).await
                });
                call.through(self.hook()).await
            }

            async fn marks(
                &self,
                namespace: &Namespace,
                query: &Query,
                timeout: Duration,
            ) -> Result<Page<MarkAge>> {
                let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
                let query = query.clone();
                let call = Call::new(Op::Read, "marks", timeout, move || async move {
                    store.marks(&namespace, &query, timeout).await
                });
                call.through(self.hook()).await
            }

            async fn prune(&self, fence: &Fence, timeout: Duration) -> Result<()> {
                let call = self.fenced(Op::Write, "prune", fence, timeout, move |store, fence| {
                    async move { store.prune(&fence, timeout).await }
                });
                call.through(self.hook()).await
            }

            $($methods)*
        }
    };
}

impl_store!(false, {});

impl_store!(true, {
    async fn claim_and_get(&self, fence: &Fence, key: &str, timeout: Duration) -> Result<Claimed> {
        let owned = key.to_owned();
        let send = move |store: Arc<T>, fence| async move {
            store.claim_and_get(&fence, &owned, timeout).await
        };
        let call = self.fenced(Op::Claim, "claim_and_get", fence, timeout, send);
        call.with_detail(key).through(self.hook()).await
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], timeout: Duration) -> Result<Values> {
        let owned = Vec::from_iter(keys.iter().copied().map(String::from));
        let call = self.read("get_many", view, timeout, move |store, view| async move {
            let keys = Vec::from_iter(owned.iter().map(String::as_str));
            store.get_many(view.borrow(), &keys, timeout).await
        });
        call.with_detail(keys).through(self.hook()).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        timeout: Duration,
    ) -> Result<Option<Written>> {
        let shown = OwnedWrite::new(write);
        let write = Arc::clone(&shown);
        let send = move |store: Arc<T>, fence| async move {
            store.write_in_lane(&fence, lane, write.borrow(), timeout).await
        };
        let call = self.fenced(Op::Write, "write_in_lane", fence, timeout, send);
        call.with_write(shown).with_detail(lane).through(self.hook()).await
    }

    async fn post(
        &self,
        namespace: &Namespace,
        name: &Name,
        batch: &Batch,
        timeout: Duration,
    ) -> Result<bool> {
        let (store, namespace, task) = (Arc::clone(&self.inner), namespace.clone(), name.clone());
        let owned = batch.clone();
        let call = Call::new(Op::Post, "post", timeout, move || async move {
            store.post(&namespace, &task, &owned, timeout).await
        });
        call.with_name(name).with_detail(batch).through(self.hook()).await
    }

    async fn agenda(
        &self,
        namespace: &Namespace,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let (store, namespace, range) = (Arc::clone(&self.inner), namespace.clone(), range.clone());
        let call = Call::new(Op::Read, "agenda", timeout, move || async move {
            store.agenda(&namespace, &range, timeout).await
        });
        call.through(self.hook()).await
    }

    async fn reschedule(
        &self,
        namespace: &Namespace,
        moves: &[Move],
        timeout: Duration,
    ) -> Result<Vec<bool>> {
        let (store, namespace, owned) =
            (Arc::clone(&self.inner), namespace.clone(), moves.to_vec());
        let call = Call::new(Op::Reschedule, "reschedule", timeout, move || async move {
            store.reschedule(&namespace, &owned, timeout).await
        });
        call.with_detail(moves).through(self.hook()).await
    }

    fn has_atomic_agenda(&self) -> bool {
        self.inner.has_atomic_agenda()
    }

    async fn announce(
        &self,
        namespace: &Namespace,
        news: News,
        name: &Name,
        timeout: Duration,
    ) -> Result<()> {
        let (store, namespace, task) = (Arc::clone(&self.inner), namespace.clone(), name.clone());
        let call = Call::new(Op::Announce, "announce", timeout, move || async move {
            store.announce(&namespace, news, &task, timeout).await
        });
        call.with_name(name).with_detail(news).through(self.hook()).await
    }

    fn listen(&self, interest: Interest<'_>) -> Listener {
        self.inner.listen(interest)
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<Mark>> {
        let (store, namespace, lock) = (Arc::clone(&self.inner), namespace.clone(), name.clone());
        let call = Call::new(Op::Read, "mark", timeout, move || async move {
            store.mark(&namespace, &lock, timeout).await
        });
        call.with_name(name).through(self.hook()).await
    }

    async fn remove(&self, removal: Removal<'_>, timeout: Duration) -> Result<bool> {
        let Removal { namespace, name, mark, only_if_empty, .. } = removal;
        let (store, namespace, lock) = (Arc::clone(&self.inner), namespace.clone(), name.clone());
        let call = Call::new(Op::Write, "remove", timeout, move || async move {
            store.remove(Removal::new(&namespace, &lock, mark, only_if_empty), timeout).await
        });
        call.with_name(name).through(self.hook()).await
    }

    async fn floors(&self, namespace: &Namespace, timeout: Duration) -> Result<Floors> {
        let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
        let call = Call::new(Op::Read, "floors", timeout, move || async move {
            store.floors(&namespace, timeout).await
        });
        call.through(self.hook()).await
    }

    async fn raise_floors(
        &self,
        namespace: &Namespace,
        names: Option<&[Name]>,
        floors: Floors,
        timeout: Duration,
    ) -> Result<bool> {
        let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
        let names = names.map(<[Name]>::to_vec);
        let call = Call::new(Op::RaiseFloor, "raise_floors", timeout, move || async move {
            store.raise_floors(&namespace, names.as_deref(), floors, timeout).await
        });
        call.through(self.hook()).await
    }

    async fn time(
        &self,
        namespace: &Namespace,
        name: &Name,
        timeout: Duration,
    ) -> Result<SystemTime> {
        let (store, namespace, lock) = (Arc::clone(&self.inner), namespace.clone(), name.clone());
        let call = Call::new(Op::Read, "time", timeout, move || async move {
            store.time(&namespace, &lock, timeout).await
        });
        call.with_name(name).through(self.hook()).await
    }

    async fn usage(&self, namespace: &Namespace, timeout: Duration) -> Result<Usage> {
        let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
        let call = Call::new(Op::Read, "usage", timeout, move || async move {
            store.usage(&namespace, timeout).await
        });
        call.through(self.hook()).await
    }

    async fn inspect(&self, namespace: &Namespace, timeout: Duration) -> Vec<Finding> {
        let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
        let call = Call::new(Op::Inspect, "inspect", timeout, move || async move {
            Ok(store.inspect(&namespace, timeout).await)
        });
        let findings = call.through(self.hook()).await;
        findings.unwrap_or_else(|error| vec![Finding::not_checked("store", &error)])
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        let (store, namespace) = (Arc::clone(&self.inner), namespace.clone());
        let call = Call::new(Op::Erase, "erase", timeout, move || async move {
            store.erase(&namespace, timeout).await
        });
        call.through(self.hook()).await
    }
});
