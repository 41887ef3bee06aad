//! One gRPC stream that carries all the watches of a backend or a store.
//!
//! etcd may limit the streams of a connection. With one for each watch, none would be left for
//! renewals.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    Client, WatchFilterType, WatchOptions, WatchRequestSender, WatchResponse, WatchResponseStream,
};
use futures_util::stream::{self, Stream};
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, interval, timeout};

use crate::cluster::{Cluster, Link};

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// A watch that falls further behind is ended, and its queue is read anew.
const MAX_UNREAD_RESPONSES: usize = 1024;
/// How often the watches that were dropped are cancelled.
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// How much longer than the stream's opening a request beside it may take.
const BLOCKED_AFTER: Duration = Duration::from_secs(1);
const MAX_SUSPENSION: Duration = Duration::from_secs(60);

pub(crate) struct WatchStream {
    cluster: Cluster,
    /// Leads to the task that has the stream. Each watched queue sends one request at a time.
    requests: Mutex<Option<UnboundedSender<NewWatch>>>,
    /// Since when and for how long, after the stream has kept other requests from being answered.
    suspension: Mutex<Option<(Instant, Duration)>>,
}

struct NewWatch {
    prefix: Vec<u8>,
    options: WatchOptions,
    responses: Sender<WatchResponse>,
}

/// By watch id.
type Routes = Mutex<HashMap<i64, Sender<WatchResponse>>>;

pub(crate) struct Watch(Receiver<WatchResponse>);

impl Watch {
    pub(crate) async fn next(&mut self) -> Result<WatchResponse> {
        let response = self.0.recv().await.filter(|response| !response.canceled());
        response.ok_or_else(|| failed("the watch has ended"))
    }

    pub(crate) fn into_stream(self) -> impl Stream<Item = WatchResponse> {
        stream::unfold(self, |mut watch| async move { Some((watch.next().await.ok()?, watch)) })
    }
}

impl WatchStream {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.urgent(), requests: Mutex::default(), suspension: Mutex::default() }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.suspension.lock().is_some_and(|(since, length)| since.elapsed() < length)
    }

    /// Returns once etcd reports every further change under `prefix`.
    pub(crate) async fn watch(self: &Arc<Self>, prefix: &str) -> Result<Watch> {
        self.watch_with(prefix, WatchOptions::new()).await
    }

    /// The same without deletions.
    pub(crate) async fn watch_puts(self: &Arc<Self>, prefix: &str) -> Result<Watch> {
        self.watch_with(prefix, WatchOptions::new().with_filters([WatchFilterType::NoDelete])).await
    }

    async fn watch_with(self: &Arc<Self>, prefix: &str, options: WatchOptions) -> Result<Watch> {
        if self.is_suspended() {
            return Err(failed("watches are suspended, since they left no stream for requests"));
        }
        let (requests, (responses, receiver)) = (self.task(), mpsc::channel(MAX_UNREAD_RESPONSES));
        // If the task has just ended, the watch ends too.
        let _ = requests.send(NewWatch { prefix: prefix.into(), options, responses });
        let mut watch = Watch(receiver);
        let Ok(created) = timeout(REQUEST_TIMEOUT, watch.next()).await else {
            self.requests.lock().take_if(|current| current.same_channel(&requests));
            return Err(failed("etcd did not confirm a watch in time"));
        };
        created.map(|_| watch)
    }

    fn task(self: &Arc<Self>) -> UnboundedSender<NewWatch> {
        let mut current = self.requests.lock();
        if let Some(requests) = current.as_ref().filter(|requests| !requests.is_closed()) {
            return requests.clone();
        }
        let ((requests, receiver), stream) = (mpsc::unbounded_channel(), Arc::clone(self));
        tokio::spawn(async move {
            if let Err(error) = stream.serve(receiver).await {
                tracing::debug!(%error, "the stream of watches has ended");
            }
        });
        current.insert(requests).clone()
    }

    /// Runs until no watch is left, or until one fails. That ends them all.
    async fn serve(&self, mut requests: UnboundedReceiver<NewWatch>) -> Result<()> {
        let Some(NewWatch { prefix, options, responses }) = requests.recv().await else {
            return Ok(());
        };
        let open = |client: &Client| {
            let mut watches = client.watch_client();
            async move { watches.watch(prefix, Some(numbered(options, 0))).await }
        };
        let asked = Instant::now();
        let (stream, link) = self.cluster.call(REQUEST_TIMEOUT, open).await?;
        let (sender, receiver) = stream.split();
        let routes = Mutex::new(HashMap::from([(0, responses)]));
        tokio::select! {
            biased;
            Err(error) = self.give_way(&link, BLOCKED_AFTER + asked.elapsed()) => Err(error),
            () = link.abandoned.cancelled() => Err(failed("its connection was given up")),
            ended = send(sender, requests, &routes) => {
                ended.map_err(|error| failed(&error.to_string()))
            }
            Err(error) = receive(receiver, &routes) => Err(error),
        }
    }

    /// Fails if the stream is the only one that etcd allows. Waiters then poll for a while.
    async fn give_way(&self, link: &Link, patience: Duration) -> Result<Infallible> {
        let answer = link.abandoned.run_until_cancelled(timeout(patience, link.probe())).await;
        if let Some(Ok(_)) = answer {
            self.suspension.lock().take();
            return pending().await;
        }
        let mut suspension = self.suspension.lock();
        let length = suspension.map_or(BLOCKED_AFTER, |(_, last)| (last * 4).min(MAX_SUSPENSION));
        *suspension = Some((Instant::now(), length));
        Err(failed("etcd answered no request beside it"))
    }
}

/// grpc-proxy ignores the id and counts from 0, so the ids are counted likewise.
fn numbered(options: WatchOptions, id: i64) -> WatchOptions {
    options.with_prefix().with_watch_id(id)
}

async fn send(
    mut sender: WatchRequestSender,
    mut requests: UnboundedReceiver<NewWatch>,
    routes: &Routes,
) -> Result<(), etcd_client::Error> {
    let (mut last_id, mut sweeps) = (0, interval(SWEEP_INTERVAL));
    loop {
        tokio::select! {
            request = requests.recv() => {
                let Some(NewWatch { prefix, options, responses }) = request else { return Ok(()) };
                last_id += 1;
                routes.lock().insert(last_id, responses);
                sender.watch(prefix, Some(numbered(options, last_id))).await?;
            }
            _ = sweeps.tick() => {
                let dropped = Vec::from_iter(routes.lock().extract_if(|_, to| to.is_closed()));
                if routes.lock().is_empty() && requests.is_empty() {
                    return Ok(());
                }
                for (id, _) in dropped {
                    sender.cancel(id).await?;
                }
            }
        }
    }
}

async fn receive(mut receiver: WatchResponseStream, routes: &Routes) -> Result<Infallible> {
    loop {
        let response = receiver.message().await.map_err(|error| failed(&error.to_string()))?;
        let response = response.ok_or_else(|| failed("etcd closed it"))?;
        // A refusal does not say of which watch. An expired login needs a new stream anyway.
        if response.created() && response.canceled() {
            return Err(failed(response.cancel_reason()));
        }
        if let Some(to) = routes.lock().get_mut(&response.watch_id())
            && to.try_send(response).is_err()
        {
            // The watch must not go on after a gap. A closed channel ends it, and has it cancelled.
            *to = mpsc::channel(1).0;
        }
    }
}

fn failed(reason: &str) -> Error {
    Error::new(ErrorKind::Unavailable, reason)
}
