//! The remote side: tools that honour `Idempotency-Key`, and count what they receive and apply.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::tools::KEY_HEADER;

#[derive(Clone, Default)]
pub struct Service {
    tools: Arc<Mutex<HashMap<String, Tool>>>,
    hangs: Arc<Notify>,
}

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
        let routes = Router::new().route("/{tool}", post(call));
        tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        Ok(url)
    }

    /// The airline applies its first call and never answers it, so that the worker dies without knowing.
    pub async fn until_a_call_hangs(&self) {
        self.hangs.notified().await;
    }

    pub fn calls(&self, tool: &str) -> usize {
        self.tools.lock().get(tool).map_or(0, |tool| tool.calls)
    }

    pub fn effects(&self, tool: &str) -> usize {
        self.tools.lock().get(tool).map_or(0, |tool| tool.results_by_key.len())
    }

    /// Applies the effect unless it knows `key`, and gives the result.
    fn apply_once(&self, name: &str, key: &str, input: &str) -> String {
        let mut tools = self.tools.lock();
        let tool = tools.entry(name.to_owned()).or_default();
        tool.calls += 1;
        if let Some(result) = tool.results_by_key.get(key) {
            println!("  {name:7}  key {key:.8}  seen before: {result}");
            return result.clone();
        }
        let result = match (name, input.strip_prefix("Fly me to ")) {
            ("airline", _) => format!("ticket for {input}"),
            (_, Some(city)) => format!("book {city}"),
            (_, None) => "Where to?".to_owned(),
        };
        println!("  {name:7}  key {key:.8}  APPLIED: {result}");
        tool.results_by_key.insert(key.to_owned(), result.clone());
        result
    }
}

async fn call(
    State(service): State<Service>,
    Path(tool): Path<String>,
    headers: HeaderMap,
    input: String,
) -> Result<String, StatusCode> {
    let key = headers.get(KEY_HEADER).and_then(|key| key.to_str().ok());
    let result = service.apply_once(&tool, key.ok_or(StatusCode::BAD_REQUEST)?, &input);
    if tool == "airline" && service.calls(&tool) == 1 {
        service.hangs.notify_one();
        std::future::pending::<()>().await;
    }
    Ok(result)
}
