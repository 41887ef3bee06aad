//! Updates, bare locks and permits, beside others on the same server.

use std::time::Duration;

use futures_util::future::try_join_all;
use integration_tests::{Kind, Target};

use crate::contenders::{Job, Who};
use crate::figures::Goal::{AtLeast, AtMost};
use crate::figures::{Report, ratios};
use crate::gauges;
use crate::load::{Load, Sample, column};
use crate::{Options, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Alone,
    OwnNames,
    Contended,
    Pool,
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Alone => "1 task",
            Self::OwnNames => "256 tasks",
            Self::Contended => "16 on one name",
            Self::Pool => "100 for 256 tasks",
        }
    }

    async fn load(self, who: Who, job: Job, url: &str) -> Result<Load> {
        let (tasks, clients, held_ms) = match self {
            Self::Alone => (1, 1, 0),
            Self::OwnNames => (256, 1, 0),
            Self::Contended => (16, 16, 1),
            Self::Pool => (256, 8, 20),
        };
        Ok(Load {
            clients: try_join_all((0..clients).map(|_| who.connect(job, url, tasks / clients)))
                .await?,
            tasks,
            name: who.name().to_owned(),
            own_names: self == Self::OwnNames,
            held_for: Duration::from_millis(held_ms),
        })
    }
}

pub async fn updates(options: &Options, report: &mut Report) -> Result<()> {
    for (kind, peer, shape, least) in [
        (Kind::Redis, Who::Rslock, Shape::Alone, 1.0),
        (Kind::Redis, Who::Rslock, Shape::OwnNames, 1.0),
        (Kind::Etcd, Who::LockApi, Shape::Alone, 0.8),
        (Kind::Etcd, Who::LockApi, Shape::OwnNames, 3.0),
    ] {
        compare((kind, Job::Update, shape), &[(peer, Some(least))], options, report).await?;
    }
    Ok(())
}

pub async fn locks(options: &Options, report: &mut Report) -> Result<()> {
    let (rslock, lua) = (Who::Rslock, Who::LuaLock);
    for (kind, shape, peers) in [
        (Kind::Redis, Shape::Alone, &[(rslock, Some(0.8)), (lua, Some(1.5))][..]),
        (Kind::Redis, Shape::OwnNames, &[(rslock, Some(2.0)), (lua, None)]),
        (Kind::Redis, Shape::Contended, &[(rslock, Some(1.0))]),
        (Kind::Etcd, Shape::Alone, &[(Who::LockApi, Some(1.0))]),
        (Kind::Etcd, Shape::OwnNames, &[(Who::LockApi, Some(5.0))]),
        (Kind::Etcd, Shape::Contended, &[(Who::LockApi, Some(2.0))]),
        (Kind::PostgresAlone, Shape::Alone, &[(Who::LeaseTable, Some(0.8))]),
        (Kind::PostgresAlone, Shape::OwnNames, &[(Who::LeaseTable, Some(2.0))]),
        (Kind::PostgresAlone, Shape::Contended, &[(Who::LeaseTable, None)]),
    ] {
        compare((kind, Job::Lock, shape), peers, options, report).await?;
    }
    Ok(())
}

pub async fn permits(options: &Options, report: &mut Report) -> Result<()> {
    compare(
        (Kind::Redis, Job::Permit, Shape::Pool),
        &[(Who::SortedSet, Some(0.7))],
        options,
        report,
    )
    .await
}

/// `peers` come with the least ratio of our rate to theirs.
async fn compare(
    (kind, job, shape): (Kind, Job, Shape),
    peers: &[(Who, Option<f64>)],
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    if !options.wants(kind) {
        return Ok(());
    }
    let server =
        Target::durable(kind).await.at_distance(options.round_trip.unwrap_or_default()).await;
    let mut entrants: Vec<(Who, Load, Vec<Sample>)> = Vec::new();
    for who in [Who::Leasehold].into_iter().chain(peers.iter().map(|(who, _)| *who)) {
        entrants.push((who, shape.load(who, job, &server.backend_url()).await?, Vec::new()));
    }
    let counts_requests = kind != Kind::PostgresAlone;
    let requests = async || if counts_requests { gauges::requests(&server).await } else { Ok(0.0) };
    for round in 0..options.rounds {
        // Each goes first in turn.
        for turn in round..round + entrants.len() {
            let (_, load, samples) = &mut entrants[turn % (peers.len() + 1)];
            samples.push(load.run_with(options.window(), requests).await?);
        }
    }

    let what = match job {
        Job::Lock => "lock",
        Job::Update => "update",
        Job::Permit => "permits",
    };
    let workload = format!("{} {what}, {}", kind.name(), shape.name());
    for (who, _, samples) in &entrants {
        report.add(
            &workload,
            &format!("{}: cycles/s", who.name()),
            column(samples, |sample| sample.per_second),
            None,
        );
        report.add(
            &workload,
            &format!("{}: p50 wait, ms", who.name()),
            column(samples, |sample| sample.p50_ms),
            None,
        );
        report.add(
            &workload,
            &format!("{}: p99 wait, ms", who.name()),
            column(samples, |sample| sample.p99_ms),
            None,
        );
    }
    let ours = &entrants[0].2;
    for ((who, _, theirs), (_, least)) in entrants[1..].iter().zip(peers) {
        let ratio =
            |field: fn(&Sample) -> f64| ratios(&column(ours, field), &column(theirs, field));
        report.add(
            &workload,
            &format!("rate / {}", who.name()),
            ratio(|sample| sample.per_second),
            least.map(AtLeast),
        );
        if shape == Shape::Contended {
            let target = (kind == Kind::Redis).then_some(AtMost(0.25));
            report.add(
                &workload,
                &format!("p99 wait / {}", who.name()),
                ratio(|sample| sample.p99_ms),
                target,
            );
        }
    }
    if shape == Shape::Alone && counts_requests {
        let measure =
            if kind == Kind::Redis { "round trips per cycle" } else { "commits per cycle" };
        // To a tenth: the cycles at the window's ends are counted in part.
        report.add(
            &workload,
            measure,
            column(ours, |sample| (sample.gauge_per_cycle * 10.0).round() / 10.0),
            Some(AtMost(if job == Job::Update { 3.0 } else { 2.0 })),
        );
    }
    Ok(())
}
