//! Runs a handler for as long as its lease lasts.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use leasehold::Error;
use tower_service::Service;

use super::body::HeldBody;
use super::layer::HoldLockLayer;
use super::lease::Lease;
use crate::future::BoxFuture;
use crate::refusal::{GRPC, Refusal, grpc_content_type};

/// The service of a [`HoldLockLayer`].
#[derive(Clone, Debug)]
pub struct HoldLock<I> {
    layer: Arc<HoldLockLayer>,
    inner: I,
}

impl<I> HoldLock<I> {
    pub(super) fn new(layer: HoldLockLayer, inner: I) -> Self {
        Self { layer: Arc::new(layer), inner }
    }
}

impl<I, In, Out> Service<Request<In>> for HoldLock<I>
where
    I: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    I::Future: Send,
    In: Send + 'static,
{
    type Response = Response<HeldBody<Out>>;
    type Error = I::Error;
    type Future = BoxFuture<Result<Self::Response, I::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), I::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The service that was polled is the ready one. Its clone is not.
        let unready = self.inner.clone();
        let (mut inner, layer) =
            (std::mem::replace(&mut self.inner, unready), Arc::clone(&self.layer));
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            let grpc = grpc_content_type(&parts.headers);
            let has_trailers = grpc.as_ref().is_some_and(|it| it == GRPC);
            let refuse = |refusal: Refusal| Ok(refusal.into_answer(grpc).map(HeldBody::text));
            let mut lease = match layer.hold(&mut parts).await {
                Ok(guard) => guard.map(Lease::new),
                Err(refusal) => return refuse(refusal),
            };
            let handler = inner.call(Request::from_parts(parts, body));
            match while_held(lease.as_mut(), handler).await {
                Ok(response) => {
                    Ok(response?.map(|body| HeldBody::handler(body, lease, has_trailers)))
                }
                Err(lost) => refuse(Refusal::of_loss(&lost)),
            }
        })
    }
}

async fn while_held<T>(
    lease: Option<&mut Lease>,
    handler: impl Future<Output = T>,
) -> Result<T, Error> {
    let Some(lease) = lease else { return Ok(handler.await) };
    let mut handler = pin!(handler);
    poll_fn(|context| {
        lease.check(context)?;
        let polled = handler.as_mut().poll(context);
        // The handler may have stalled in this very poll.
        lease.check(context)?;
        polled.map(Ok)
    })
    .await
}
