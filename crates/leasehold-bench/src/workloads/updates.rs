//! What users pay in full.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{Kind, Target};

use crate::contenders::{StepByStep, Update};
use crate::figures::{Goal, Report, ratios};
use crate::load::Load;
use crate::{Options, Result, STORES};

/// One task's updates on every backend with every store: in one call, and step by step.
pub async fn pairs(options: &Options, report: &mut Report) -> Result<()> {
    let server = async |kind| {
        Target::durable(kind).await.at_distance(options.round_trip.unwrap_or_default()).await
    };
    for backend in
        [Kind::Redis, Kind::Etcd, Kind::Sqlite].into_iter().filter(|kind| options.wants(*kind))
    {
        for store in STORES {
            let servers = (server(backend).await, server(store).await);
            let (locks, data) = (servers.0.default_client(), servers.1.store());
            let loads = [
                Load::alone(Arc::new(Update(locks.clone(), Arc::clone(&data))), "one-call"),
                Load::alone(Arc::new(StepByStep(locks, data)), "step-by-step"),
            ];
            let workload = format!("{} backend, {} store", backend.name(), store.name());
            let rates = rates(&loads, options.window() / 4, options).await?;
            for (measure, rates) in ["ms per update", "ms step by step"].into_iter().zip(rates) {
                report.add(&workload, measure, rates.iter().map(|rate| 1000.0 / rate), None);
            }
        }
    }
    Ok(())
}

/// SQLite has one writer at a time, so several tasks gain only by sharing its transactions.
pub async fn sqlite(options: &Options, report: &mut Report) -> Result<()> {
    if !options.wants(Kind::Sqlite) {
        return Ok(());
    }
    let file = Target::durable(Kind::Sqlite).await.in_one_place();
    let alone = Load::alone(Arc::new(Update(file.default_client(), file.store())), "account");
    let loads = [Load { tasks: 4, own_names: true, ..alone.clone() }, alone];
    let ([four, one], title) =
        (rates(&loads, options.window(), options).await?, "SQLite update, 4 tasks");
    report.add(title, "updates/s", four.clone(), None);
    report.add(title, "updates / those of 1 task", ratios(&four, &one), Some(Goal::AtLeast(1.0)));
    Ok(())
}

/// The cycles a second of each, in each round. They go first in turn.
pub async fn rates(
    loads: &[Load; 2],
    window: Duration,
    options: &Options,
) -> Result<[Vec<f64>; 2]> {
    let mut rates = [Vec::new(), Vec::new()];
    for round in 0..options.rounds {
        for side in [round % 2, 1 - round % 2] {
            rates[side].push(loads[side].run(window).await?.per_second);
        }
    }
    Ok(rates)
}
