//! The helpers in `leasehold::adapter`.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    BatchSender, Batcher, Finding, Layout, LayoutCheck, Registry, ServerUrl, TlsFiles, Verdict,
};
use leasehold::{Error, Namespace, Result};

use crate::{exactly, send};

fn in_own_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send {
    leasehold::adapter::in_own_task::<T>(work)
}

fn redact(url: &str) -> String {
    leasehold::adapter::redact(url)
}

fn quoted(text: &str) -> String {
    leasehold::adapter::quoted(text)
}

async fn retry<T, F: Future<Output = Result<T>>>(
    timeout: Duration,
    attempt: impl FnMut(Duration) -> F,
) -> Result<T> {
    leasehold::adapter::retry::<T, F>(timeout, attempt).await
}

fn retry_is_send<T, F>(timeout: Duration, attempt: impl FnMut(Duration) -> F + Send)
where
    T: Send,
    F: Future<Output = Result<T>> + Send,
{
    send(leasehold::adapter::retry::<T, F>(timeout, attempt));
}

mod batch_sender {
    use super::*;

    use crate::OnlySend;

    fn supertraits(this: impl BatchSender) -> impl Send + Sync + 'static {
        this
    }

    struct Minimal;

    impl BatchSender for Minimal {
        type Call = OnlySend;
        type Reply = OnlySend;
        const MAX_CALLS: usize = 1;
        const MAX_IN_FLIGHT: usize = 1;

        fn send(
            &self,
            _: Vec<Self::Call>,
            _: Duration,
        ) -> impl Future<Output = Result<Vec<Result<Self::Reply>>>> + Send {
            async { unreachable!() }
        }
    }

    struct Complete;

    impl BatchSender for Complete {
        type Call = OnlySend;
        type Reply = OnlySend;
        const MAX_CALLS: usize = 1;
        const MAX_IN_FLIGHT: usize = 1;
        const MAY_SEND_INLINE: bool = true;

        fn fits(_: &[Self::Call], _: &Self::Call) -> bool {
            unreachable!()
        }

        fn send(
            &self,
            _: Vec<Self::Call>,
            _: Duration,
        ) -> impl Future<Output = Result<Vec<Result<Self::Reply>>>> + Send {
            async { unreachable!() }
        }
    }

    fn call_type<T: BatchSender>(value: T::Call) -> impl Send + 'static {
        value
    }

    fn reply_type<T: BatchSender>(value: T::Reply) -> impl Send + 'static {
        value
    }

    fn max_calls<T: BatchSender>() -> usize {
        T::MAX_CALLS
    }

    fn max_in_flight<T: BatchSender>() -> usize {
        T::MAX_IN_FLIGHT
    }

    fn may_send_inline<T: BatchSender>() -> bool {
        T::MAY_SEND_INLINE
    }

    fn fits<T: BatchSender>(batch: &[T::Call], call: &T::Call) -> bool {
        T::fits(batch, call)
    }

    fn send<T: BatchSender>(
        this: &T,
        batch: Vec<T::Call>,
        limit: Duration,
    ) -> impl Future<Output = Result<Vec<Result<T::Reply>>>> + Send {
        T::send(this, batch, limit)
    }
}

mod batcher {
    use super::*;

    fn traits<S: BatchSender>(this: Batcher<S>) -> impl Send + Sync + Unpin {
        this
    }

    fn new<S: BatchSender>(sender: S) -> Batcher<S> {
        Batcher::<S>::new(sender)
    }

    fn sender<S: BatchSender>(this: &Batcher<S>) -> &S {
        exactly::<&S>(Batcher::<S>::sender(this))
    }

    async fn call<S: BatchSender>(
        this: &Batcher<S>,
        call: S::Call,
        limit: Duration,
    ) -> Result<S::Reply> {
        send(Batcher::<S>::call(this, call, limit)).await
    }

    async fn call_alone<S: BatchSender>(
        this: &Batcher<S>,
        call: S::Call,
        limit: Duration,
    ) -> Result<S::Reply> {
        send(Batcher::<S>::call_alone(this, call, limit)).await
    }
}

mod finding {
    use super::*;

    fn fields(this: Finding) {
        let Finding { check, verdict, detail, .. } = this;
        exactly::<&'static str>(check);
        exactly::<Verdict>(verdict);
        exactly::<String>(detail);
    }

    fn traits(
        this: Finding,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn new(check: &'static str, verdict: Verdict, detail: impl Into<String>) -> Finding {
        Finding::new(check, verdict, detail)
    }

    fn not_checked(check: &'static str, error: &Error) -> Finding {
        Finding::not_checked(check, error)
    }
}

mod verdict {
    use super::*;

    fn variants(this: Verdict) {
        match this {
            Verdict::Passed => {}
            Verdict::Warning => {}
            Verdict::Fault => {}
            Verdict::NotChecked => {}
            _ => {}
        }
    }

    fn traits(
        this: Verdict,
    ) -> impl Clone + Copy + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }
}

mod layout {
    use super::*;

    fn traits(
        this: Layout,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    const fn new(version: u32, oldest: u32) -> Layout {
        Layout::new(version, oldest)
    }

    fn accept(this: Layout, stored: &str, place: &str) -> Result<()> {
        Layout::accept(this, stored, place)
    }
}

mod layout_check {
    use super::*;

    fn traits(this: LayoutCheck) -> impl Debug + Send + Sync + Unpin + UnwindSafe {
        this
    }

    fn new(layout: Layout, namespace: &Namespace, part: &str) -> LayoutCheck {
        LayoutCheck::new(layout, namespace, part)
    }

    async fn ensure<'a, F>(
        this: &'a LayoutCheck,
        load: impl FnOnce(&'a str, Layout) -> F + Send,
    ) -> Result<()>
    where
        F: Future<Output = Result<Option<String>>> + Send,
    {
        send(LayoutCheck::ensure::<F>(this, load)).await
    }
}

mod registry {
    use super::*;

    fn traits<K: Send, V: Sync + Send>(this: Registry<K, V>) -> impl Send + Sync {
        this
    }

    fn more_traits<K, V>(this: Registry<K, V>) -> impl Default + Unpin {
        this
    }

    fn is_unwind_safe<K: RefUnwindSafe, V: RefUnwindSafe>(this: Registry<K, V>) -> impl UnwindSafe {
        this
    }

    fn is_debug<K: Debug, V: Debug>(this: Registry<K, V>) -> impl Debug {
        this
    }

    fn get_or<K: Ord + Clone, V>(
        this: &Registry<K, V>,
        key: &K,
        make: impl FnOnce() -> V,
    ) -> Arc<V> {
        Registry::<K, V>::get_or(this, key, make)
    }
}

mod server_url {
    use super::*;

    fn fields(this: ServerUrl) {
        let ServerUrl { scheme, user, password, hosts, path, .. } = this;
        exactly::<String>(scheme);
        exactly::<Option<String>>(user);
        exactly::<Option<String>>(password);
        exactly::<Vec<(String, Option<u16>)>>(hosts);
        exactly::<String>(path);
    }

    fn traits(
        this: ServerUrl,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn parse(url: &str) -> Result<ServerUrl> {
        ServerUrl::parse(url)
    }

    fn error(this: &ServerUrl, fix: &str) -> Error {
        ServerUrl::error(this, fix)
    }

    fn take(this: &mut ServerUrl, option: &str) -> Option<String> {
        ServerUrl::take(this, option)
    }

    fn take_tls(this: &mut ServerUrl, with_tls: bool) -> Result<Option<TlsFiles>> {
        ServerUrl::take_tls(this, with_tls)
    }

    fn refuse_other_options(this: &ServerUrl, known: &str) -> Result<()> {
        ServerUrl::refuse_other_options(this, known)
    }
}

mod tls_files {
    use super::*;

    fn fields(this: TlsFiles) {
        let TlsFiles { ca, identity, .. } = this;
        exactly::<Option<Vec<u8>>>(ca);
        exactly::<Option<(Vec<u8>, Vec<u8>)>>(identity);
    }

    fn traits(this: TlsFiles) -> impl Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}
