//! Runs the handler of an admitted request.

use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use leasehold::Store;
use tower_service::Service;
use tracing::Instrument;

use super::body::FencedBody;
use super::layer::{Admission, RequireFenceLayer};
use crate::future::BoxFuture;
use crate::refusal::{Refusal, grpc_content_type};

/// The service of a [`RequireFenceLayer`].
#[derive(Clone, Debug)]
pub struct RequireFence<S, I> {
    layer: Arc<RequireFenceLayer<S>>,
    inner: I,
}

impl<S, I> RequireFence<S, I> {
    pub(super) fn new(layer: RequireFenceLayer<S>, inner: I) -> Self {
        Self { layer: Arc::new(layer), inner }
    }
}

impl<S, I, In, Out> Service<Request<In>> for RequireFence<S, I>
where
    S: Store + Clone,
    I: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    I::Error: Send,
    I::Future: Send,
    In: Send + 'static,
    Out: Send + 'static,
{
    type Response = Response<FencedBody<Out>>;
    type Error = I::Error;
    type Future = BoxFuture<Result<Self::Response, I::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), I::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The service that was polled is the ready one. Its clone is not.
        let unready = self.inner.clone();
        let inner = std::mem::replace(&mut self.inner, unready);
        let layer = Arc::clone(&self.layer);
        let grpc = grpc_content_type(request.headers());
        Box::pin(async move {
            let served = serve(&layer, inner, request).await;
            served.unwrap_or_else(|refusal| Ok(refusal.into_answer(grpc).map(FencedBody::text)))
        })
    }
}

async fn serve<S, I, In, Out>(
    layer: &RequireFenceLayer<S>,
    mut inner: I,
    request: Request<In>,
) -> Result<Result<Response<FencedBody<Out>>, I::Error>, Refusal>
where
    S: Store + Clone,
    I: Service<Request<In>, Response = Response<Out>, Error: Send, Future: Send> + Send + 'static,
    In: Send + 'static,
    Out: Send + 'static,
{
    let (mut parts, body) = request.into_parts();
    let admission = layer.admit(&parts).await?;
    if let Some(Admission { handle, .. }) = &admission {
        parts.extensions.insert(layer.with_timeout(&handle.value));
    }
    let turn = admission.as_ref().and_then(|admission| admission.turn.clone());
    if let Some(turn) = &turn {
        parts.extensions.insert(turn.clone());
    }
    let exclusive = turn.is_some();
    let handler = async move {
        let response = inner.call(Request::from_parts(parts, body)).await;
        drop(admission);
        Ok(response?.map(|body| FencedBody::handler(body, turn)))
    };
    if exclusive { run_to_end(handler).await } else { Ok(handler.await) }
}

/// A server drops the response future when its caller hangs up. That would end the turn while the
/// effect that the handler was awaiting, such as a write on another thread, goes on.
async fn run_to_end<T: Send + 'static>(
    handler: impl Future<Output = T> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::spawn(handler.in_current_span()).await.map_err(|error| match error.try_into_panic() {
        // The handler's own panic, for whichever outer layer catches those.
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Refusal::in_doubt(),
    })
}
