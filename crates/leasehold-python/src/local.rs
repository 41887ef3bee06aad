//! A value that a forked child can neither use nor drop.

use leasehold::{Error, ErrorKind, Result};

use crate::host::Host;
use crate::op::{Op, Output};

/// Dropping a guard releases its lock, and dropping a connection says goodbye on a socket that the
/// parent still uses. So a child leaks what it has inherited.
pub struct Local<T> {
    host: &'static Host,
    value: Option<T>,
}

impl<T> Local<T> {
    pub fn new(host: &'static Host, value: T) -> Self {
        Self { host, value: Some(value) }
    }

    pub fn host(&self) -> &'static Host {
        self.host
    }

    pub fn get(&self) -> Result<&T> {
        self.value.as_ref().filter(|_| self.host.is_ours()).ok_or_else(|| {
            let message = "this belongs to the process that forked this one: take the lock again";
            Error::new(ErrorKind::LeaseLost, message)
        })
    }
}

impl<T: Clone + Send + 'static> Local<T> {
    /// Runs `work` on the host's thread. Even its synchronous part must run there: a forked child's
    /// main thread would draw the same random owners as its parent's.
    pub fn start<R: Output, F>(&self, work: impl FnOnce(T) -> F + Send + 'static) -> Result<Op>
    where
        F: Future<Output = Result<R>> + Send,
    {
        let value = self.get()?.clone();
        Ok(Op::start(self.host, async move { work(value).await }))
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        match self.value.take() {
            value if self.host.is_ours() => {
                let _within = self.host.runtime.enter();
                drop(value);
            }
            inherited => std::mem::forget(inherited),
        }
    }
}
