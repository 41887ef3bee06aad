//! Runs cycles from many tasks, and measures a window in the middle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use leasehold::adapter::async_trait;
use tokio::time::sleep;

use crate::Result;

/// One way of taking a lock and letting it go.
#[async_trait]
pub trait Contender: Send + Sync {
    /// Acquires, calls [`hold`], and releases. Gives how long the acquisition took, or a whole update.
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration>;
}

/// A short one sleeps on a thread, since tokio's timer would round a millisecond up to two.
pub async fn hold(time: Duration) -> Result<()> {
    if time >= Duration::from_millis(10) {
        sleep(time).await;
    } else if !time.is_zero() {
        tokio::task::spawn_blocking(move || std::thread::sleep(time)).await?;
    }
    Ok(())
}

#[derive(Clone)]
pub struct Load {
    /// The tasks are spread over these.
    pub clients: Vec<Arc<dyn Contender>>,
    pub tasks: usize,
    pub name: String,
    pub own_names: bool,
    pub held_for: Duration,
}

pub struct Sample {
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// By how much the gauge rose per cycle.
    pub gauge_per_cycle: f64,
}

impl Load {
    /// One task on one name.
    pub fn alone(client: Arc<dyn Contender>, name: &str) -> Self {
        Self {
            clients: vec![client],
            tasks: 1,
            name: name.to_owned(),
            own_names: false,
            held_for: Duration::ZERO,
        }
    }

    pub async fn run(&self, window: Duration) -> Result<Sample> {
        self.run_with(window, async || Ok(0.0)).await
    }

    /// Reads `gauge`, such as the server's processor time, at both ends of the window.
    pub async fn run_with(
        &self,
        window: Duration,
        gauge: impl AsyncFn() -> Result<f64>,
    ) -> Result<Sample> {
        let stop = Arc::new(AtomicBool::new(false));
        let tasks: Vec<_> = (0..self.tasks)
            .map(|number| tokio::spawn(self.task(number, Arc::clone(&stop))))
            .collect();
        sleep(window / 4).await;
        let (before, opened) = (gauge().await?, Instant::now());
        sleep(window).await;
        let (after, closed) = (gauge().await?, Instant::now());
        stop.store(true, Ordering::Relaxed);

        let (mut cycles, mut waits) = (0.0, Vec::new());
        for task in tasks {
            // A wait that outlasts the window counts too, or a starved task would go unseen.
            for (ended, wait) in task.await??.into_iter().filter(|(ended, _)| *ended >= opened) {
                cycles += f64::from(ended < closed);
                waits.push(wait);
            }
        }
        waits.sort_unstable();
        let percentile = |share: usize| {
            waits
                .get(waits.len() * share / 100)
                .map_or(f64::NAN, |wait| wait.as_secs_f64() * 1000.0)
        };
        let per_second = cycles / (closed - opened).as_secs_f64();
        Ok(Sample {
            per_second,
            p50_ms: percentile(50),
            p99_ms: percentile(99),
            gauge_per_cycle: (after - before) / cycles,
        })
    }

    fn task(
        &self,
        number: usize,
        stop: Arc<AtomicBool>,
    ) -> impl Future<Output = Result<Vec<(Instant, Duration)>>> + use<> {
        let (client, held_for) =
            (Arc::clone(&self.clients[number % self.clients.len()]), self.held_for);
        let name =
            if self.own_names { format!("{}-{number}", self.name) } else { self.name.clone() };
        async move {
            let mut cycles = Vec::new();
            while !stop.load(Ordering::Relaxed) {
                let wait = client.cycle(&name, held_for).await?;
                cycles.push((Instant::now(), wait));
            }
            Ok(cycles)
        }
    }
}

pub fn column(samples: &[Sample], field: impl Fn(&Sample) -> f64) -> Vec<f64> {
    samples.iter().map(field).collect()
}
