//! The crate `leasehold-tower`.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::time::Duration;

use leasehold::{Error, Guard, Namespace, Store};
use leasehold_tower::{
    FencedBody, Refusal, RequireFence, RequireFenceLayer, SendFence, SendFenceLayer, Turn,
    WatchedBody,
};

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Reply<B, E> = Pin<Box<dyn Future<Output = Result<http::Response<B>, E>> + Send>>;

const FENCE: http::HeaderName = leasehold_tower::FENCE;

const TOKEN_TO_BEAT: http::HeaderName = leasehold_tower::TOKEN_TO_BEAT;

mod send_fence {
    use super::*;

    fn is_send<I: Send>(this: SendFence<I>) -> impl Send {
        this
    }

    fn is_sync<I: Sync>(this: SendFence<I>) -> impl Sync {
        this
    }

    fn is_unpin<I: Unpin>(this: SendFence<I>) -> impl Unpin {
        this
    }

    fn is_clone<I: Clone>(this: SendFence<I>) -> impl Clone {
        this
    }

    fn is_debug<I: Debug>(this: SendFence<I>) -> impl Debug {
        this
    }

    fn is_service<I, In, Out>(
        this: SendFence<I>,
    ) -> impl tower_service::Service<
        http::Request<In>,
        Response = http::Response<WatchedBody<Out>>,
        Error = BoxError,
        Future = Reply<WatchedBody<Out>, BoxError>,
    >
    where
        I: tower_service::Service<http::Request<In>, Response = http::Response<Out>>,
        Out: Send + 'static,
        I::Error: Into<BoxError>,
        I::Future: Send + 'static,
    {
        this
    }
}

mod send_fence_layer {
    use super::*;

    fn traits(this: SendFenceLayer) -> impl Clone + Debug + Default + Send + Sync + Unpin {
        this
    }

    fn is_layer<I>(this: SendFenceLayer) -> impl tower_layer::Layer<I, Service = SendFence<I>> {
        this
    }

    fn new() -> SendFenceLayer {
        SendFenceLayer::new()
    }

    fn guard(this: SendFenceLayer, guard: Guard) -> SendFenceLayer {
        SendFenceLayer::guard(this, guard)
    }
}

mod watched_body {
    use super::*;

    fn is_send<B: Send>(this: WatchedBody<B>) -> impl Send {
        this
    }

    fn is_sync<B: Sync>(this: WatchedBody<B>) -> impl Sync {
        this
    }

    fn more_traits<B>(this: WatchedBody<B>) -> impl Debug + Unpin {
        this
    }

    fn is_body<B: http_body::Body>(
        this: WatchedBody<B>,
    ) -> impl http_body::Body<Data = B::Data, Error = B::Error> {
        this
    }
}

mod refusal {
    use super::*;

    fn traits(
        this: Refusal,
    ) -> impl Clone
    + Debug
    + From<Error>
    + Display
    + std::error::Error
    + axum_core::response::IntoResponse
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn status(this: &Refusal) -> http::StatusCode {
        Refusal::status(this)
    }

    fn grpc_code(this: &Refusal) -> i32 {
        Refusal::grpc_code(this)
    }

    fn metadata(this: &Refusal) -> http::HeaderMap {
        Refusal::metadata(this)
    }

    fn into_http(this: Refusal) -> http::Response<String> {
        Refusal::into_http(this)
    }
}

mod fenced_body {
    use super::*;

    fn is_send<B: Send>(this: FencedBody<B>) -> impl Send {
        this
    }

    fn is_sync<B: Sync>(this: FencedBody<B>) -> impl Sync {
        this
    }

    fn more_traits<B>(this: FencedBody<B>) -> impl Debug + Unpin {
        this
    }

    fn is_body<B: http_body::Body<Data = bytes::Bytes>>(
        this: FencedBody<B>,
    ) -> impl http_body::Body<Data = bytes::Bytes, Error = B::Error> {
        this
    }
}

mod require_fence {
    use super::*;

    fn is_send<S: Sync + Send, I: Send>(this: RequireFence<S, I>) -> impl Send {
        this
    }

    fn is_sync<S: Sync + Send, I: Sync>(this: RequireFence<S, I>) -> impl Sync {
        this
    }

    fn is_unpin<S, I: Unpin>(this: RequireFence<S, I>) -> impl Unpin {
        this
    }

    fn is_clone<S: Clone, I: Clone>(this: RequireFence<S, I>) -> impl Clone {
        this
    }

    fn is_debug<S: Debug, I: Debug>(this: RequireFence<S, I>) -> impl Debug {
        this
    }

    fn is_service<S, I, In, Out>(
        this: RequireFence<S, I>,
    ) -> impl tower_service::Service<
        http::Request<In>,
        Response = http::Response<FencedBody<Out>>,
        Error = I::Error,
        Future = Reply<FencedBody<Out>, I::Error>,
    >
    where
        S: Store + Clone,
        I: tower_service::Service<http::Request<In>, Response = http::Response<Out>>
            + Clone
            + Send
            + 'static,
        In: Send + 'static,
        Out: Send + 'static,
        I::Error: Send,
        I::Future: Send,
    {
        this
    }
}

mod require_fence_layer {
    use super::*;

    fn is_send<S: Send + Sync>(this: RequireFenceLayer<S>) -> impl Send {
        this
    }

    fn is_sync<S: Sync + Send>(this: RequireFenceLayer<S>) -> impl Sync {
        this
    }

    fn is_unpin<S: Unpin>(this: RequireFenceLayer<S>) -> impl Unpin {
        this
    }

    fn is_clone<S: Clone>(this: RequireFenceLayer<S>) -> impl Clone {
        this
    }

    fn is_layer<S: Clone, I>(
        this: RequireFenceLayer<S>,
    ) -> impl tower_layer::Layer<I, Service = RequireFence<S, I>> {
        this
    }

    fn is_debug<S>(this: RequireFenceLayer<S>) -> impl Debug {
        this
    }

    fn new<S: Store + Clone>(
        store: S,
        lock_of: impl Fn(&http::request::Parts) -> Option<String> + Send + Sync + 'static,
    ) -> RequireFenceLayer<S> {
        RequireFenceLayer::<S>::new(store, lock_of)
    }

    fn namespace<S: Store + Clone>(
        this: RequireFenceLayer<S>,
        namespace: Namespace,
    ) -> RequireFenceLayer<S> {
        RequireFenceLayer::<S>::namespace(this, namespace)
    }

    fn timeout<S: Store + Clone>(
        this: RequireFenceLayer<S>,
        timeout: Duration,
    ) -> RequireFenceLayer<S> {
        RequireFenceLayer::<S>::timeout(this, timeout)
    }

    fn exclusive<S: Store + Clone>(
        this: RequireFenceLayer<S>,
        wait: Duration,
    ) -> RequireFenceLayer<S> {
        RequireFenceLayer::<S>::exclusive(this, wait)
    }

    fn fences_in_flight<S: Store + Clone>(this: &RequireFenceLayer<S>) -> usize {
        RequireFenceLayer::<S>::fences_in_flight(this)
    }
}

mod turn {
    use super::*;

    fn traits(this: Turn) -> impl Clone + Debug + Send + Sync + Unpin {
        this
    }
}
