//! A client whose link fails on demand, beside a rival whose link is sound.

use std::fmt::Debug;
use std::time::Duration;

use leasehold::{
    Batch, Error, ErrorKind, Fence, Fenced, Locks, MemoryBackend, MemoryStore, Mode, Name,
    Namespace, Owner, Result, Token, Unfenced,
};
use leasehold_conformance::fault::{Fault, Faulty, Plan};

use crate::write_log::WriteLog;

/// The lock that most tests use.
pub const JOB: &str = "job";
pub const TTL: Duration = ms(3000);
/// `TTL` less its drift margin.
pub const LEASE: Duration = ms(2870);
pub const LATENCY: Fault = Fault::Delay(ms(1));

pub type TestStore = Faulty<MemoryStore, WriteLog>;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn create(key: &str) -> Batch {
    Batch::new().require(key, None).put(key, "created")
}

pub struct Rig {
    pub faults: Plan,
    pub locks: Locks,
    pub store: TestStore,
    pub rival: Locks,
    pub sound_backend: MemoryBackend,
    pub sound_store: MemoryStore,
}

impl Rig {
    pub fn new() -> Self {
        crate::spans::start_recording();
        let (faults, backend, store) = (Plan::new(), MemoryBackend::new(), MemoryStore::new());
        Self {
            locks: Locks::builder(Faulty::new(backend.clone(), faults.clone()))
                .ttl(TTL)
                .build()
                .unwrap(),
            store: Faulty::new(store.clone(), WriteLog::new(faults.clone())),
            rival: Locks::new(backend.clone()),
            sound_backend: backend,
            sound_store: store,
            faults,
        }
    }

    pub async fn claim(&self) -> Fenced<TestStore> {
        self.locks.lock(JOB).claim(&self.store).await.unwrap()
    }

    pub fn writes(&self) -> &WriteLog {
        self.store.hook()
    }

    /// Raises the mark behind the backend's back.
    pub async fn mark(&self, token: u64) {
        let (name, token) = (Name::new(JOB).unwrap(), Token::new(token).unwrap());
        let fence = Fence::new(Namespace::default(), name, Mode::Writer, token, Owner::random());
        drop(Fenced::attach(self.sound_store.clone(), fence).claim().await.unwrap());
    }

    pub async fn is_free(&self) -> bool {
        self.rival.status(JOB).await.unwrap().is_none()
    }

    pub async fn stored(&self, key: &str) -> Option<String> {
        let name = Name::new(JOB).unwrap();
        let data = Unfenced::new(self.sound_store.clone(), Namespace::default(), name);
        data.get(key).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
    }
}

#[track_caller]
pub fn fails_with<T: Debug>(kind: ErrorKind, result: Result<T>) -> Error {
    match result {
        Err(error) if error.kind() == kind => error,
        other => panic!("expected {kind:?}, got {other:?}"),
    }
}

/// Checks that bad input is refused with a message that holds both its value and the fix.
#[track_caller]
pub fn assert_invalid<T: Debug>(result: Result<T>, value: &str, fix: &str) {
    let message = fails_with(ErrorKind::Invalid, result).to_string();
    assert!(message.contains(value) && message.contains(fix), "{message}");
    assert!(!message.contains(char::is_control), "{message:?}");
}
