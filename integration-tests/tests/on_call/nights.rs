//! One crontab on three hosts, with short nights.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Kind, Target, faketime, run_on};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::{Instant, sleep_until};

use super::{read, sh, succeeds};

const NIGHTS: usize = 30;
/// The hosts of one night have all made their calls well within this, even on a busy machine.
const PERIOD: Duration = Duration::from_millis(2500);

/// The kernel frees the file's lock when a killed job dies, so only a true overlap finds it taken.
/// A job tells the test that its occurrence has begun, and then takes the next fate of its night.
const JOB: &str = r#"
    exec 9>running
    flock -n 9 || echo overlap >>overlaps
    echo begun
    fate=$(head -n 1 fates$1); sed -i 1d fates$1
    [ "$fate" != early ] || { kill -KILL $PPID; sleep 60; }
    leasehold step mail -- sh -c 'echo $0 $LEASEHOLD_IDEMPOTENCY_KEY >>mails' $1
    [ "$fate" != late ] || { kill -KILL $PPID; sleep 60; }
    [ "$fate" != fails ] || exit 1
    [ "$fate" != slow ] || until [ -e night$(($1 + 1)) ]; do sleep 0.05; done
    echo $1 >>finishes"#;

run_on!(thirty_nights_have_one_finished_occurrence_each: redis, etcd, sqlite, postgres, mysql, mariadb);
async fn thirty_nights_have_one_finished_occurrence_each(kind: Kind) {
    let target = Target::shared(kind).await;
    let write = |file: &str, text: &str| std::fs::write(target.folder().join(file), text).unwrap();
    write("job", JOB);
    let clocks = match kind {
        Kind::Redis | Kind::Postgres => ["-10m", "+0", "+10m"],
        _ => ["+0"; 3],
    };
    let (mut random, mut hosts) = (Xoshiro256PlusPlus::seed_from_u64(17), Vec::new());
    for night in 1..=NIGHTS {
        let choices = ["", "", "early\n", "late\n", "fails\n", "early\nlate\n", "slow\n"];
        write(&format!("fates{night}"), choices[random.random_range(0..choices.len())]);
        let (begun, mut has_begun) = tokio::sync::mpsc::unbounded_channel();
        let queued_before = waiters(&target).await;
        for clock in clocks {
            let script = format!(
                "{:?} -m --exclude-monotonic -f {clock} leasehold task run nightly --once-per {}ms --ttl 3s \
                 -- sh -e job {night} 2>>log",
                faketime(),
                PERIOD.as_millis()
            );
            let mut host =
                target.shell(&script).stdout(std::process::Stdio::piped()).spawn().unwrap();
            let begun = begun.clone();
            hosts.push(tokio::spawn(async move {
                let mut lines = BufReader::new(host.stdout.take().unwrap()).lines();
                if let Ok(Some(_)) = lines.next_line().await {
                    let _ = begun.send(Instant::now());
                }
                host.wait().await.unwrap();
            }));
        }
        drop(begun);
        // Last night's run, if it is a slow one, goes on until one of tonight's hosts is in line.
        if night > 1 && !read(&target, "finishes").ends_with(&format!("{}\n", night - 1)) {
            while waiters(&target).await <= queued_before
                && has_begun.is_empty()
                && !has_begun.is_closed()
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        write(&format!("night{night}"), "");
        let began = has_begun
            .recv()
            .await
            .unwrap_or_else(|| panic!("no run in night {night}: {}", read(&target, "log")));
        // A successor needs a TTL, and must have taken its fate before the next night's hosts come.
        while !read(&target, &format!("fates{night}")).is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        sleep_until(began + PERIOD).await;
    }
    write(&format!("night{}", NIGHTS + 1), "");
    join_all(hosts).await.into_iter().for_each(Result::unwrap);

    let (log, mails) = (read(&target, "log"), read(&target, "mails"));
    let every_night = String::from_iter((1..=NIGHTS).map(|night| format!("{night}\n")));
    assert_eq!(read(&target, "finishes"), every_night, "{log}");
    assert_eq!(read(&target, "overlaps"), "");
    let (nights, keys): (Vec<_>, BTreeSet<_>) =
        mails.lines().filter_map(|line| line.split_once(' ')).unzip();
    assert_eq!((nights.join("\n") + "\n", keys.len()), (every_night, NIGHTS));
    let shown = succeeds(&target, "leasehold task show nightly --json").await;
    assert_eq!(shown.matches(r#""ending":"finished""#).count(), NIGHTS, "{shown}");
    assert!(
        shown.contains(r#""ending":"interrupted""#)
            && shown.contains(r#""earlier_occurrences":[]"#)
    );
    for clock in clocks {
        let check = format!(
            "{:?} -m --exclude-monotonic -f {clock} leasehold check nightly --finished-within 5m",
            faketime()
        );
        assert_eq!(sh(&target, &check).await.0, 0);
    }
}

async fn waiters(target: &Target) -> usize {
    target.client().status("nightly").await.unwrap().map_or(0, |lock| lock.waiters)
}
