//! The whole job in one call: acquire, claim and read, compute, write, release.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handle::Fenced;
use crate::contract::store::Store;
use crate::error::{Error, Result};
use crate::json::{decode, encode_readable};
use crate::lock::request::Acquire;
use crate::name::check_text;

impl Acquire {
    /// Replaces the value of `key` with what `change` makes of it, under this lock, and gives the
    /// new value. `change` runs once, and gets `None` if there is no value yet.
    ///
    /// This is [`claim`](Acquire::claim), `get`, `put` and a drop of the handle, in three round trips.
    /// The release goes on in the background, so **call [`Locks::flush`](crate::Locks::flush) before
    /// the program exits**, or others wait for the lease to expire. The next request of the same
    /// `Locks` is never `Busy` because of that release.
    ///
    /// With [`permits`](Acquire::permits), each slot has a value of its own under `key`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> leasehold::Result<()> {
    /// # let locks = leasehold::Locks::new(leasehold::MemoryBackend::new());
    /// # let store = leasehold::MemoryStore::new();
    /// let append = async |old: Option<Vec<u8>>| {
    ///     Ok::<_, leasehold::Error>([old.unwrap_or_default(), b"paid\n".to_vec()].concat())
    /// };
    /// let history = locks.lock("account/42").update(&store, "history", append).await?;
    /// assert_eq!(history, b"paid\n");
    /// locks.flush().await
    /// # }
    /// ```
    ///
    /// # Errors
    /// That of `change`, and those of [`Acquire::claim`] and of a write through [`Fenced`]. If the lease
    /// ends while `change` runs, it is dropped. After an error the value is unchanged, unless
    /// that is `Indeterminate`: the next update or claim sees whether it was.
    ///
    /// # Cancel safety
    /// Dropping the future releases the lock in the background, and is like `Indeterminate`.
    pub async fn update<S, F, E>(
        self,
        store: &S,
        key: &str,
        change: impl FnOnce(Option<Vec<u8>>) -> F,
    ) -> Result<Vec<u8>, E>
    where
        S: Store + Clone,
        F: Future<Output = Result<Vec<u8>, E>>,
        E: From<Error>,
    {
        let (data, old) = self.claim_and_get(store, key).await?;
        let new = data.run(async move { change(old).await }).await??;
        data.put_last(key, new.clone()).await?;
        Ok(new)
    }

    /// [`Acquire::update`] for a value that is stored as JSON.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> leasehold::Result<()> {
    /// # let locks = leasehold::Locks::new(leasehold::MemoryBackend::new());
    /// # let store = leasehold::MemoryStore::new();
    /// let add = async |old: Option<i64>| Ok::<_, leasehold::Error>(old.unwrap_or(0) + 5);
    /// assert_eq!(locks.lock("total").update_json(&store, "n", add).await?, 5);
    /// assert_eq!(locks.lock("total").update_json(&store, "n", add).await?, 10);
    /// locks.flush().await
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`Acquire::update`]. `Incompatible` if the stored value is not a `T`, and `Invalid` if the
    /// new one would not read back as one, as a float that is not finite. Neither writes anything.
    ///
    /// # Cancel safety
    /// As for [`Acquire::update`].
    pub async fn update_json<S, T, F, E>(
        self,
        store: &S,
        key: &str,
        change: impl FnOnce(Option<T>) -> F,
    ) -> Result<T, E>
    where
        S: Store + Clone,
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T, E>>,
        E: From<Error>,
    {
        let (data, old) = self.claim_and_get(store, key).await?;
        let change = async move { change(old.map(|bytes| decode(&bytes)).transpose()?).await };
        let new = data.run(change).await??;
        data.put_last(key, encode_readable(&new)?).await?;
        Ok(new)
    }

    /// [`Acquire::claim`] and [`Fenced::get`], in one request to the store.
    ///
    /// # Errors
    /// Those of both. The lock is not held after an error.
    ///
    /// # Cancel safety
    /// As for [`Acquire`].
    pub async fn claim_and_get<S: Store + Clone>(
        self,
        store: &S,
        key: &str,
    ) -> Result<(Fenced<S>, Option<Vec<u8>>)> {
        check_text("key", key)?;
        // Whatever became of the claim, the value is untouched.
        let (data, read) =
            self.claim_reading(store, Some(key)).await.map_err(Error::without_doubt)?;
        let old = match read {
            Some(value) => value.map(|value| value.bytes),
            None => Box::pin(data.get(key)).await?,
        };
        Ok((data, old))
    }
}
