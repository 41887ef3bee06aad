//! Lets the concurrent reads of a handle share a request.
//!
//! A shared request is driven by whichever of its callers is polled, so none depends on another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use super::link::Link;
use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::contract::store_types::View;
use crate::error::{Error, ErrorKind, Result};

type Request = BoxFuture<'static, ()>;
/// `None` once the request has begun.
type Asks = Arc<Mutex<Option<VecDeque<Ask>>>>;

pub(super) struct Reader<S> {
    pub(super) link: Arc<Link<S>>,
    is_durable: bool,
    callers: AtomicUsize,
    latest: Mutex<Option<Gathering>>,
}

struct Ask {
    key: String,
    reply_to: oneshot::Sender<Result<Option<Value>>>,
}

struct Gathering {
    /// What its callers have in common. A request's timers belong to one runtime.
    shared_by: (runtime::Id, Duration),
    asks: Asks,
    request: WeakShared<Request>,
}

impl<S: Store> Reader<S> {
    pub(super) fn new(link: Arc<Link<S>>) -> Self {
        Self { link, is_durable: false, callers: AtomicUsize::new(0), latest: Mutex::default() }
    }

    /// One whose reads have a [durable](View::is_durable) view.
    pub(super) fn durable(link: Arc<Link<S>>) -> Self {
        Self { is_durable: true, ..Self::new(link) }
    }

    pub(super) async fn read(&self, key: &str, timeout: Duration) -> Result<Option<Value>> {
        let is_alone = self.callers.fetch_add(1, Ordering::Relaxed) == 0;
        let _caller = Caller(&self.callers);
        if is_alone {
            let view = view(&self.link, self.is_durable);
            return Ok(self.link.values(view, &[key], timeout).await?.pop().flatten());
        }
        let (reply_to, mut reply) = oneshot::channel();
        let request = self.gather(Ask { key: key.to_owned(), reply_to }, timeout);
        // Callers that are ready to run get into the same request.
        yield_now().await;
        let reply = tokio::select! {
            biased;
            reply = &mut reply => reply,
            () = request => reply.await,
        };
        reply.unwrap_or_else(|_| Err(Error::new(ErrorKind::Unavailable, "the read got no reply")))
    }

    fn gather(&self, ask: Ask, timeout: Duration) -> Shared<Request> {
        let shared_by = (Handle::current().id(), timeout);
        let mut latest = self.latest.lock();
        if let Some(gathering) =
            latest.as_ref().filter(|gathering| gathering.shared_by == shared_by)
            && let Some(request) = gathering.request.upgrade()
            && let Some(asks) = gathering.asks.lock().as_mut()
            && asks.len() < self.link.store.limits().operations
        {
            asks.push_back(ask);
            return request;
        }
        let asks = Arc::new(Mutex::new(Some(VecDeque::from([ask]))));
        let answer =
            Self::answer(Arc::clone(&self.link), self.is_durable, Arc::clone(&asks), timeout);
        let request = answer.boxed().shared();
        *latest = request.downgrade().map(|request| Gathering { shared_by, asks, request });
        request
    }

    async fn answer(link: Arc<Link<S>>, is_durable: bool, asks: Asks, timeout: Duration) {
        let mut asks = asks.lock().take().unwrap_or_default();
        // A store that cuts its reply short may first have read all that it was asked for.
        let mut window = asks.len();
        loop {
            asks.retain(|ask| !ask.reply_to.is_closed());
            if asks.is_empty() {
                return;
            }
            let keys: Vec<&str> = asks.iter().take(window).map(|ask| ask.key.as_str()).collect();
            match link.values(view(&link, is_durable), &keys, timeout).await {
                Ok(values) => {
                    window = values.len() * 2;
                    for (ask, value) in asks.drain(..values.len()).zip(values) {
                        let _ = ask.reply_to.send(Ok(value));
                    }
                }
                Err(error) => asks.drain(..).for_each(|ask| {
                    let _ = ask.reply_to.send(Err(error.clone()));
                }),
            }
        }
    }
}

fn view<S: Store>(link: &Link<S>, is_durable: bool) -> View<'_> {
    if is_durable { link.view().durable() } else { link.view() }
}

struct Caller<'a>(&'a AtomicUsize);

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
