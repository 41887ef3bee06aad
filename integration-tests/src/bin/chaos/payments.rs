//! A payment service that ignores idempotency keys, and so counts every charge.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use integration_tests::SOON;
use leasehold::{Locks, Query, StepState, TaskStatus, Tasks};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::event::Event;
use crate::worker::{AnyStore, run_steps};

/// Between a charge and its receipt, in which a fault makes the outcome unknown.
const DELAY: Duration = Duration::from_millis(20);

pub struct Service {
    pub address: SocketAddr,
    /// "TASK STEP" for each. Its place is its receipt.
    charges: Arc<Mutex<Vec<String>>>,
}

#[derive(Default, Serialize)]
pub struct Audit {
    pub tasks: usize,
    pub charges: usize,
    /// Charges for a step that had been charged.
    pub repeated: usize,
    /// Steps that stopped for an operator, as they must after a fault between intent and result.
    pub unknown: usize,
    /// Answers that the store no longer bears out: that a task exists or has finished, or a step's result.
    pub forgotten: usize,
}

pub async fn charge(service: SocketAddr, task: &str, step: &str) -> io::Result<u64> {
    let mut connection = TcpStream::connect(service).await?;
    connection.write_all(format!("{task} {step}\n").as_bytes()).await?;
    connection.read_u64().await
}

impl Service {
    pub async fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("bind the service");
        let address = listener.local_addr().expect("read the service's address");
        let this = Self { address, charges: Arc::default() };
        let charges = Arc::clone(&this.charges);
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serve(connection, Arc::clone(&charges)));
            }
        });
        this
    }

    /// Holds the workers' answers against the store. Then runs every task once more, so that a step
    /// which the store has forgotten is charged again.
    pub async fn audit(&self, events: &[Event], locks: &Locks, store: &AnyStore) -> Audit {
        let (mut told, mut unknown) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for event in events {
            match event {
                Event::Exists { task } | Event::Paid { task, .. } | Event::Finished { task } => {
                    told.entry(task).or_default().push(event);
                }
                Event::Unknown { task, step } => _ = unknown.insert((task, step)),
                _ => {}
            }
        }
        let tasks = Tasks::new(locks.clone(), store.clone());
        let check = async |(name, told): (&&String, &Vec<&Event>)| {
            let forgotten = forgotten(&tasks, name, told).await;
            let lock = locks.lock(name).wait(SOON);
            run_steps(tasks.clone(), lock, name, self.address, drop)
                .await
                .expect("run a task again");
            forgotten
        };
        let forgotten: Vec<_> = stream::iter(&told).map(check).buffer_unordered(8).collect().await;
        let charges = self.charges.lock();
        Audit {
            tasks: told.len(),
            charges: charges.len(),
            repeated: charges.len() - BTreeSet::from_iter(charges.iter()).len(),
            unknown: unknown.len(),
            forgotten: forgotten.into_iter().sum(),
        }
    }
}

async fn serve(connection: TcpStream, charges: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut lines = BufReader::new(connection).lines();
    let Some(line) = lines.next_line().await? else { return Ok(()) };
    let receipt = {
        let mut charges = charges.lock();
        charges.push(line);
        charges.len() as u64 - 1
    };
    sleep(DELAY).await;
    lines.get_mut().write_u64(receipt).await
}

async fn forgotten(tasks: &Tasks<AnyStore>, name: &str, told: &[&Event]) -> usize {
    let status = tasks.info(name).await.expect("look at a task").map(|task| task.status);
    let steps = tasks.steps(name, &Query::all()).await.expect("list a task's steps").items;
    let is_kept = |event: &Event| match event {
        Event::Finished { .. } => status == Some(TaskStatus::Finished),
        Event::Paid { step, receipt, .. } => steps.iter().any(|stored| {
            matches!(&stored.state, StepState::Applied(result)
                if stored.name == *step && result.as_str() == receipt.to_string())
        }),
        _ => status.is_some(),
    };
    told.iter().filter(|event| !is_kept(event)).count()
}
