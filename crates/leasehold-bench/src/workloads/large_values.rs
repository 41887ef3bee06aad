//! How time and memory grow with the size of a value.

use std::process::Stdio;
use std::time::Instant;

use integration_tests::{Kind, SOON, Target, writer};
use rand::Rng;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::figures::{Goal, Report, ratios};
use crate::gauges::Peak;
use crate::{Options, Result, gauges};

const MIB: f64 = (1 << 20) as f64;

/// The memory is how far the resident set has risen at its peak.
#[derive(Clone, Copy)]
struct Cost {
    ms: f64,
    client_bytes: f64,
    server_bytes: f64,
}

pub async fn large_values(options: &Options, report: &mut Report) -> Result<()> {
    let sizes = [6, 60].map(|mib| options.scaled(mib << 20));
    let kinds = [Kind::Redis, Kind::Sqlite, Kind::Postgres];
    for kind in kinds.into_iter().filter(|kind| options.wants(*kind)) {
        // By operation, and then by size.
        let mut costs: [[Vec<Cost>; 2]; 2] = Default::default();
        for _ in 0..options.rounds {
            for (place, size) in sizes.into_iter().enumerate() {
                let server = Target::durable(kind).await;
                costs[0][place].push(measure(&server, "put", size).await?);
                costs[1][place].push(measure(&server, "get", size).await?);
            }
        }
        let [small_mib, large_mib] = sizes.map(|size| (size as f64 / MIB * 100.0).round() / 100.0);
        for (operation, [small, large]) in ["put", "get"].into_iter().zip(costs) {
            let workload = format!("large {operation}, {}", kind.name());
            let mut compare = |what: &str, of: fn(&Cost) -> f64, unit: &str, per: f64| {
                let [small, large] = [&small, &large].map(|it| Vec::from_iter(it.iter().map(of)));
                let measure = format!("{what} at {large_mib} MiB, {unit}");
                report.add(&workload, &measure, large.iter().map(|it| it / per), None);
                let measure = format!("{what} at {large_mib} MiB / at {small_mib} MiB");
                report.add(&workload, &measure, ratios(&large, &small), Some(Goal::AtMost(12.0)));
            };
            compare("time", |cost| cost.ms, "ms", 1.0);
            compare("client's memory", |cost| cost.client_bytes, "in values", sizes[1] as f64);
            if kind != Kind::Sqlite {
                compare("server's memory", |cost| cost.server_bytes, "in values", sizes[1] as f64);
            }
        }
    }
    Ok(())
}

/// In a new process, which has no freed memory to use again.
async fn measure(server: &Target, operation: &str, size: usize) -> Result<Cost> {
    let mut client = Command::new(std::env::current_exe()?);
    client.args(["--transfer", &server.store_url(), operation, &size.to_string()]);
    let mut client =
        client.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(client.stdout.take().ok_or("no stdout")?).lines();
    lines.next_line().await?.ok_or("the client has not started")?;
    if server.kind() == Kind::Redis {
        // Its allocator keeps what a small put has freed, and not what a large one has.
        server.redis().command(&["MEMORY", "PURGE"]).await;
    }
    let peak = gauges::serving_process(server).await?.map(|id| Peak::from_now(&id)).transpose()?;
    drop(client.stdin.take());
    let told = lines.next_line().await?.ok_or("the client has failed")?;
    let (ms, client_bytes) = serde_json::from_str(&told)?;
    Ok(Cost { ms, client_bytes, server_bytes: peak.map_or(Ok(0.0), |peak| peak.bytes())? })
}

/// The client. It tells when it has connected, begins when its stdin ends, and stays until it is killed.
pub async fn transfer(url: &str, operation: &str, size: usize) -> Result<()> {
    let is_put = operation == "put";
    let holder = writer(&leasehold_connect::store(url)?, "large", if is_put { 1 } else { 2 }).await;
    holder.put("small", "").await?;
    println!();
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;

    let peak = Peak::from_now("self")?;
    // No server can compress it.
    let mut value = vec![0; if is_put { size } else { 0 }];
    rand::rng().fill_bytes(&mut value);
    let started = Instant::now();
    if is_put {
        holder.put("large", value).await?;
    } else {
        assert_eq!(holder.get("large").await?.map(|value| value.len()), Some(size));
    }
    println!("{:?}", [started.elapsed().as_secs_f64() * 1000.0, peak.bytes()?]);
    tokio::time::sleep(SOON).await;
    Ok(())
}
