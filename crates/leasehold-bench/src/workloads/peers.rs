//! Cycles of acquire and release, beside other locks on the same server.

use std::time::Duration;

use integration_tests::{Kind, Target};

use crate::contenders::Who;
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
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Alone => "1 task",
            Self::OwnNames => "256 tasks",
            Self::Contended => "16 on one name",
        }
    }

    async fn load(self, who: Who, url: &str) -> Result<Load> {
        let mut load = Load::alone(who.connect(url).await?, who.name());
        match self {
            Self::Alone => {}
            Self::OwnNames => (load.tasks, load.own_names) = (256, true),
            Self::Contended => {
                (load.tasks, load.held_for) = (16, Duration::from_millis(1));
                while load.clients.len() < load.tasks {
                    load.clients.push(who.connect(url).await?);
                }
            }
        }
        Ok(load)
    }
}

pub async fn cycles(options: &Options, report: &mut Report) -> Result<()> {
    let (rslock, lua) = (Who::Rslock, Who::LuaLock);
    compare(Kind::Redis, Shape::Alone, &[(rslock, Some(0.8)), (lua, Some(1.5))], options, report)
        .await?;
    compare(Kind::Redis, Shape::OwnNames, &[(rslock, Some(2.0)), (lua, None)], options, report)
        .await?;
    compare(Kind::Redis, Shape::Contended, &[(rslock, Some(1.0))], options, report).await?;
    for (shape, least) in [(Shape::Alone, 1.0), (Shape::OwnNames, 5.0), (Shape::Contended, 2.0)] {
        compare(Kind::Etcd, shape, &[(Who::LockApi, Some(least))], options, report).await?;
    }
    Ok(())
}

/// `peers` come with the least ratio of our rate to theirs.
async fn compare(
    kind: Kind,
    shape: Shape,
    peers: &[(Who, Option<f64>)],
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    if !options.wants(kind) {
        return Ok(());
    }
    let server = Target::durable(kind).await;
    let mut entrants: Vec<(Who, Load, Vec<Sample>)> = Vec::new();
    for who in [Who::Leasehold].into_iter().chain(peers.iter().map(|(who, _)| *who)) {
        entrants.push((who, shape.load(who, &server.backend_url()).await?, Vec::new()));
    }
    for round in 0..options.rounds {
        // Each goes first in turn.
        for turn in round..round + entrants.len() {
            let (_, load, samples) = &mut entrants[turn % (peers.len() + 1)];
            samples.push(
                load.run_with(options.window(), async || gauges::requests(&server).await).await?,
            );
        }
    }

    let workload = format!("{}, {}", kind.name(), shape.name());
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
    if shape == Shape::Alone {
        let measure =
            if kind == Kind::Redis { "round trips per cycle" } else { "commits per cycle" };
        // To a tenth: the cycles at the window's ends are counted in part.
        report.add(
            &workload,
            measure,
            column(ours, |sample| (sample.gauge_per_cycle * 10.0).round() / 10.0),
            Some(AtMost(2.0)),
        );
    }
    Ok(())
}
