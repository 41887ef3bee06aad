//! A connection to one member, with its login.

use etcd_client::{Client, Txn};
use tokio_util::sync::CancellationToken;

use super::config::{Config, Source};
use crate::errors::{Cause, Failure, classify};

pub(crate) struct Link {
    pub(super) client: Client,
    pub(super) endpoint: String,
    /// The URL has an account, but etcd had authentication turned off.
    pub(crate) skipped_login: bool,
    /// Tells streams, which have no deadline of their own, that the client has moved on.
    pub(crate) abandoned: CancellationToken,
}

impl Link {
    /// Without a login this sends nothing: the driver connects for the first request.
    pub(super) async fn open(config: &Config, endpoint: &str) -> Result<Self, Failure> {
        let client = match &config.source {
            Source::Url(url) => Client::connect([endpoint], Some(url.1.clone())).await,
            Source::Client(client) => Ok(Client::clone(client)),
        };
        Self::log_in(client.map_err(|error| classify(endpoint, error))?, config, endpoint).await
    }

    /// A new link over the connection of this one.
    pub(super) async fn reopen(&self, config: &Config) -> Result<Self, Failure> {
        Self::log_in(self.client.clone(), config, &self.endpoint).await
    }

    async fn log_in(mut client: Client, config: &Config, endpoint: &str) -> Result<Self, Failure> {
        let skipped_login = match config.login.apply(&mut client, endpoint).await {
            Ok(()) => false,
            // So that clients can be given their accounts before authentication is turned on.
            Err(Failure { cause: Cause::NoLoginNeeded, .. }) => true,
            Err(failure) => return Err(failure),
        };
        let (endpoint, abandoned) = (endpoint.to_owned(), CancellationToken::new());
        Ok(Self { client, endpoint, skipped_login, abandoned })
    }

    /// Logs in with what the application has given its client. All clones share the token.
    pub(super) async fn refresh_token(&self) -> Result<(), Failure> {
        self.client.refresh_token().await.map_err(|error| self.classify(error))
    }

    /// Asks whether the member serves requests. The caller limits the wait.
    pub(crate) async fn probe(&self) -> Result<(), Failure> {
        let answer = self.client.kv_client().txn(Txn::new()).await;
        answer.map(drop).map_err(|error| self.classify(error))
    }

    pub(super) fn classify(&self, error: etcd_client::Error) -> Failure {
        let failure = classify(&self.endpoint, error);
        if self.skipped_login { failure.before_login() } else { failure }
    }
}
