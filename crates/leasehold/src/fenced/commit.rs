//! Sends several callers' writes as one, and gives each caller the answer that is its own.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::line::{Line, conflict};
use super::link::Link;
use super::write_queue::{Job, Purpose};
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::meter::Access;

/// `jobs` have one timeout, and none changes a key that another changes or requires.
pub(super) async fn commit<S: Store>(link: &Link<S>, line: &mut Line, jobs: Vec<Job>) {
    let Some(timeout) = jobs.first().map(|job| job.timeout) else { return };
    let (settlers, writes): (Vec<_>, _) =
        jobs.into_iter().partition(|job| job.purpose == Purpose::Settle);
    if !settlers.is_empty() {
        reply(settlers, &line.settle(link, timeout).await.map(|()| Version::new(0)));
    }
    let mut groups = vec![writes];
    while let Some(mut group) = groups.pop() {
        group.retain(|job| !job.reply_to.is_closed());
        line.is_urgent = group.iter().any(|job| job.purpose == Purpose::Record);
        let written = match group.as_slice() {
            [] => continue,
            [only] => line.write(link, &only.batch, timeout).await,
            all => line.write(link, &Batch::merge(all.iter().map(|job| &job.batch)), timeout).await,
        };
        let (size, refusal) = (group.len(), written.as_ref().err().map(Error::kind));
        if size == 1 || !matches!(refusal, Some(ErrorKind::Conflict | ErrorKind::Invalid)) {
            reply(group, &written);
            continue;
        }
        if refusal == Some(ErrorKind::Conflict) {
            group = refuse_conflicting(link, group, timeout).await;
        }
        if group.len() == size {
            // Nobody was found at fault, so the halves must show.
            groups.push(group.split_off(size / 2));
        }
        groups.push(group);
    }
}

/// Answers the jobs whose conditions do not hold now, and gives the rest.
async fn refuse_conflicting<S: Store>(
    link: &Link<S>,
    jobs: Vec<Job>,
    timeout: Duration,
) -> Vec<Job> {
    let versions = match required_versions(link, &jobs, timeout).await {
        Ok(versions) => versions,
        Err(error) => {
            link.note(Access::Write, &error);
            reply(jobs, &Err(error));
            return Vec::new();
        }
    };
    let (sound, refused) = jobs.into_iter().partition(|job| {
        job.batch.conditions().all(|(key, required)| versions.get(key) == Some(&required))
    });
    reply(refused, &Err(conflict(link)));
    sound
}

async fn required_versions<S: Store>(
    link: &Link<S>,
    jobs: &[Job],
    timeout: Duration,
) -> Result<HashMap<String, Option<Version>>> {
    let conditions = jobs.iter().flat_map(|job| job.batch.conditions());
    let keys = Vec::from_iter(conditions.map(|(key, _)| key).collect::<BTreeSet<_>>());
    let mut versions = HashMap::new();
    while let Some(rest @ [_, ..]) = keys.get(versions.len()..) {
        for (key, value) in rest.iter().zip(link.values(link.view(), rest, timeout).await?) {
            versions.insert((*key).to_owned(), value.map(|value| value.version));
        }
    }
    Ok(versions)
}

fn reply(jobs: Vec<Job>, reply: &Result<Version>) {
    jobs.into_iter().for_each(|job| job.reply(reply.clone()));
}
