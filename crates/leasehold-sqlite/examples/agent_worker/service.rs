//! The remote side: tools that honour `Idempotency-Key`, and count what they receive and apply.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::tools::KEY_HEADER;

/// These apply their first call and never answer it, so that the worker dies without knowing.
pub const SLOW_TOOLS: [&str; 2] = ["flight", "hotel"];

#[derive(Clone, Default)]
pub struct Service(Arc<Mutex<HashMap<String, Tool>>>);

#[derive(Default)]
struct Tool {
    calls: usize,
    results_by_key: HashMap<String, String>,
}

impl Service {
    /// Serves on a free port of this host, and gives the URL.
    pub async fn start(&self) -> std::io::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new().route("/{tool}", post(call).get(look_up));
        tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        Ok(url)
    }

    pub fn calls(&self, tool: &str) -> usize {
        self.0.lock().get(tool).map_or(0, |tool| tool.calls)
    }

    pub fn effects(&self, tool: &str) -> usize {
        self.0.lock().get(tool).map_or(0, |tool| tool.results_by_key.len())
    }

    /// Applies the effect unless it knows `key`, and gives the result.
    fn apply_once(&self, name: &str, key: &str) -> String {
        let mut tools = self.0.lock();
        let tool = tools.entry(name.to_owned()).or_default();
        tool.calls += 1;
        if let Some(result) = tool.results_by_key.get(key) {
            println!("  {name:6}  key {key:.8}  seen before: {result}");
            return result.clone();
        }
        let result = format!("{name}-{}", tool.calls);
        println!("  {name:6}  key {key:.8}  APPLIED: {result}");
        tool.results_by_key.insert(key.to_owned(), result.clone());
        result
    }
}

async fn call(
    State(service): State<Service>,
    Path(tool): Path<String>,
    headers: HeaderMap,
) -> Result<String, StatusCode> {
    let result = service.apply_once(&tool, key(&headers)?);
    if SLOW_TOOLS.contains(&tool.as_str()) && service.calls(&tool) == 1 {
        std::future::pending::<()>().await;
    }
    Ok(result)
}

async fn look_up(
    State(service): State<Service>,
    Path(tool): Path<String>,
    headers: HeaderMap,
) -> Result<String, StatusCode> {
    let key = key(&headers)?;
    let found = service.0.lock().get(&tool).and_then(|tool| tool.results_by_key.get(key).cloned());
    println!("  {tool:6}  key {key:.8}  looked up: {}", found.as_deref().unwrap_or("nothing"));
    found.ok_or(StatusCode::NOT_FOUND)
}

fn key(headers: &HeaderMap) -> Result<&str, StatusCode> {
    headers.get(KEY_HEADER).and_then(|key| key.to_str().ok()).ok_or(StatusCode::BAD_REQUEST)
}
