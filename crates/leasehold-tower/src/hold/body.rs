//! The body of a response whose request holds a lock.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::lease::Lease;
use crate::refusal::Refusal;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The handler's response body, or the text of a refusal. It keeps the request's lock until it has
/// ended or is dropped, and fails if the lease is lost before.
pub struct HeldBody<B>(Content<B>);

enum Content<B> {
    // In this order, so that the body is dropped before the lock is let go.
    Handler { body: Pin<Box<B>>, lease: Option<Lease>, has_trailers: bool },
    Text(Bytes),
}

impl<B> HeldBody<B> {
    pub(super) fn handler(body: B, lease: Option<Lease>, has_trailers: bool) -> Self {
        Self(Content::Handler { body: Box::pin(body), lease, has_trailers })
    }

    pub(super) fn text(text: String) -> Self {
        Self(Content::Text(text.into()))
    }

    fn end(&mut self) {
        self.0 = Content::Text(Bytes::new());
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for HeldBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let (body, lease, has_trailers) = match &mut self.0 {
            Content::Handler { body, lease, has_trailers } => (body, lease, *has_trailers),
            Content::Text(text) if text.is_empty() => return Poll::Ready(None),
            Content::Text(text) => return Poll::Ready(Some(Ok(Frame::data(std::mem::take(text))))),
        };
        if let Some(Err(lost)) = lease.as_mut().map(|lease| lease.check(context)) {
            let refusal = Refusal::of_loss(&lost);
            self.end();
            let trailers = has_trailers.then(|| Frame::trailers(refusal.grpc_trailers()));
            return Poll::Ready(Some(trailers.ok_or_else(|| refusal.into())));
        }
        let frame = ready!(body.as_mut().poll_frame(context)).map(|it| it.map_err(Into::into));
        if !matches!(&frame, Some(Ok(frame)) if frame.is_data()) || body.is_end_stream() {
            self.end();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Content::Handler { body, .. } => body.is_end_stream(),
            Content::Text(text) => text.is_empty(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Content::Handler { body, .. } => body.size_hint(),
            Content::Text(text) => SizeHint::with_exact(text.len() as u64),
        }
    }
}

/// An empty one, as tonic asks for.
impl<B> Default for HeldBody<B> {
    fn default() -> Self {
        Self::text(String::new())
    }
}

impl<B> fmt::Debug for HeldBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldBody").finish_non_exhaustive()
    }
}
