//! The HTTP client for the agent's tools. It tells the journal what each failure means.

use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use leasehold::{IdempotencyKey, StepError};

use crate::agent::Tools;

pub const KEY_HEADER: &str = "Idempotency-Key";
const MAX_REPLY_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct HttpTools {
    url: String,
    client: Client<HttpConnector, Body>,
}

impl HttpTools {
    pub fn new(url: String) -> Self {
        Self { url, client: Client::builder(TokioExecutor::new()).build_http() }
    }
}

impl Tools for HttpTools {
    /// An error that is passed on unclassified, such as a broken connection, means an unknown outcome.
    async fn call(
        &self,
        tool: &str,
        input: &str,
        key: IdempotencyKey,
    ) -> Result<String, StepError> {
        let request = Request::post(format!("{}/{tool}", self.url));
        let request = request.header(KEY_HEADER, key.to_string()).body(input.to_owned().into());
        let response = match self.client.request(request.map_err(StepError::not_applied)?).await {
            Err(error) if error.is_connect() => return Err(StepError::not_applied(error)),
            response => response?,
        };
        let status = response.status();
        let reply = to_bytes(Body::new(response.into_body()), MAX_REPLY_BYTES).await?;
        match (status, String::from_utf8(reply.into())?) {
            (StatusCode::OK, result) => Ok(result),
            (StatusCode::UNPROCESSABLE_ENTITY, reason) => Err(StepError::failed(reason)),
            (StatusCode::TOO_MANY_REQUESTS, reason) => Err(StepError::not_applied(reason)),
            (status, _) => Err(format!("{tool} answered {status}").into()),
        }
    }
}
