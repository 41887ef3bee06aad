//! The HTTP client for the agent's tools. It tells the journal what each failure means.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::{Method, Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use leasehold::{IdempotencyKey, StepError};
use serde::Serialize;
use tokio::time::timeout;

pub const KEY_HEADER: &str = "Idempotency-Key";
const CALL_LIMIT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct Tools {
    url: String,
    client: Client<HttpConnector, Body>,
}

impl Tools {
    pub fn new(url: String) -> Self {
        Self { url, client: Client::builder(TokioExecutor::new()).build_http() }
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: &(impl Serialize + ?Sized),
        key: IdempotencyKey,
    ) -> Result<String, StepError> {
        let body = serde_json::to_vec(arguments).map_err(StepError::not_applied)?;
        match self.send(Method::POST, tool, key, body.into()).await? {
            (StatusCode::OK, result) => Ok(result),
            (StatusCode::UNPROCESSABLE_ENTITY, reason) => Err(StepError::failed(reason)),
            (status, _) => Err(format!("{tool} answered {status}").into()),
        }
    }

    pub async fn look_up(
        &self,
        tool: &str,
        key: IdempotencyKey,
    ) -> Result<Option<String>, StepError> {
        match self.send(Method::GET, tool, key, Body::empty()).await? {
            (StatusCode::OK, result) => Ok(Some(result)),
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (status, _) => Err(format!("{tool} answered {status}").into()),
        }
    }

    /// An error that is passed on unclassified, such as a timeout, means an unknown outcome.
    async fn send(
        &self,
        method: Method,
        tool: &str,
        key: IdempotencyKey,
        body: Body,
    ) -> Result<(StatusCode, String), StepError> {
        let request = Request::builder().method(method).uri(format!("{}/{tool}", self.url));
        let request = request.header(KEY_HEADER, key.to_string()).body(body);
        let request = request.map_err(StepError::not_applied)?;
        let exchange = async {
            let response = match self.client.request(request).await {
                Err(error) if error.is_connect() => return Err(StepError::not_applied(error)),
                response => response?,
            };
            let status = response.status();
            let reply = to_bytes(Body::new(response.into_body()), MAX_REPLY_BYTES).await?;
            Ok((status, String::from_utf8(reply.into())?))
        };
        timeout(CALL_LIMIT, exchange).await?
    }
}
