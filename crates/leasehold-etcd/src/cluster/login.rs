//! Where a connection's user and password come from.

use std::sync::Arc;

use etcd_client::Client;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use leasehold::{Error, ErrorKind};

use crate::errors::{Cause, Failure, classify};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Account = (String, String);
type Provider = dyn Fn() -> BoxFuture<'static, Result<Account, BoxError>> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Login {
    None,
    Fixed(Account),
    Provided(Arc<Provider>),
}

impl Login {
    pub(crate) fn provided<F, E>(provider: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Account, E>> + Send + 'static,
        E: Into<BoxError> + 'static,
    {
        Self::Provided(Arc::new(move || provider().map_err(Into::into).boxed()))
    }

    /// Gets `client` a new token.
    pub(super) async fn apply(&self, client: &mut Client, endpoint: &str) -> Result<(), Failure> {
        let logged_in = match self {
            Self::None => Ok(()),
            Self::Fixed(account) => client.update_user(Some(account.clone())).await,
            Self::Provided(provider) => {
                client.update_user(Some(provider().await.map_err(no_account)?)).await
            }
        };
        logged_in.map_err(|error| classify(endpoint, error))
    }
}

/// The provider's own message may quote a secret, so it goes in the source alone.
fn no_account(cause: BoxError) -> Failure {
    let error = Error::new(ErrorKind::Unavailable, "the provider of etcd's credentials has failed");
    Failure { cause: Cause::NotServed, error: error.with_source(cause) }
}
