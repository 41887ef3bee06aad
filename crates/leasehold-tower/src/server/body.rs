//! The body of a fenced service's response.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::turn::Turn;

/// The handler's response body, or the text of a refusal. A streaming body may still be using the
/// resource, so it keeps the request's [`Turn`] until it is dropped.
pub struct FencedBody<B>(Content<B>);

enum Content<B> {
    // In this order, so that the body is dropped before the turn.
    Handler { body: Pin<Box<B>>, _turn: Option<Turn> },
    Text(Bytes),
}

impl<B> FencedBody<B> {
    pub(super) fn handler(body: B, turn: Option<Turn>) -> Self {
        Self(Content::Handler { body: Box::pin(body), _turn: turn })
    }

    pub(super) fn text(text: String) -> Self {
        Self(Content::Text(text.into()))
    }
}

impl<B: Body<Data = Bytes>> Body for FencedBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        match &mut self.0 {
            Content::Handler { body, .. } => body.as_mut().poll_frame(context),
            Content::Text(text) if text.is_empty() => Poll::Ready(None),
            Content::Text(text) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(text))))),
        }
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

impl<B> fmt::Debug for FencedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FencedBody").finish_non_exhaustive()
    }
}
