//! The connections for the store's own requests, and the line for them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Batcher, Sessions};
use leasehold::{Error, Result};
use sqlx::mysql::MySqlConnectOptions;
use tokio::sync::OnceCell;
use tokio::time;

use crate::request::{Request, Row};
use crate::session::{Login, conclude};

const MAX_CONNECTIONS: u16 = 8;

pub(crate) struct Database {
    /// For its order, and because its tasks see each request through: the driver cannot go on with a
    /// connection whose request was dropped.
    line: Batcher<Connections>,
    login: Arc<Login<true>>,
    schema: OnceCell<()>,
}

struct Connections(Arc<Sessions<Login<true>>>);

impl Database {
    pub(crate) fn new(options: MySqlConnectOptions, most_connections: u16) -> Self {
        let login = Arc::new(Login::own(options));
        let sessions = Sessions::new(Arc::clone(&login), most_connections.min(MAX_CONNECTIONS));
        Self { line: Batcher::new(Connections(sessions)), login, schema: OnceCell::new() }
    }

    /// Installs the schema first, if need be.
    pub(crate) async fn call(&self, request: Request, timeout: Duration) -> Result<Vec<Row>> {
        self.ensure_schema(timeout).await?;
        self.send(request, timeout).await
    }

    pub(crate) async fn send(&self, request: Request, timeout: Duration) -> Result<Vec<Row>> {
        self.line.call(request, timeout).await
    }

    pub(crate) async fn ensure_schema(&self, timeout: Duration) -> Result<()> {
        // Boxed, so that the future of every later request is not as large as this one's.
        let ensure = || Box::pin(crate::schema::prepare(self, timeout));
        // The request that waits for this has not been sent.
        self.schema.get_or_try_init(ensure).await.copied().map_err(Error::without_doubt)
    }
}

impl BatchSender for Connections {
    type Call = Request;
    type Reply = Vec<Row>;

    const MAX_CALLS: usize = 1;
    const MAX_IN_FLIGHT: usize = MAX_CONNECTIONS as usize;

    fn subject(request: &Request) -> Option<u64> {
        request.subject
    }

    fn is_urgent(request: &Request) -> bool {
        request.is_urgent
    }

    async fn send(
        &self,
        requests: Vec<Request>,
        timeout: Duration,
    ) -> Result<Vec<Result<Vec<Row>>>> {
        let mut replies = Vec::new();
        for request in requests {
            let mut lent = self.0.take(timeout).await?;
            if let Err(error) = lent.check_size(request.size()) {
                lent.give_back();
                return Err(error);
            }
            let answer = time::timeout(timeout, request.run(&mut lent.connection)).await;
            replies.push(conclude(lent, answer));
        }
        Ok(replies)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.login.fmt(f)
    }
}
