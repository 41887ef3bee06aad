//! The run of one set-up.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use integration_tests::SOON;
use leasehold::Locks;
use tokio::signal::unix::{SignalKind, signal};

use crate::event::{Event, Fate, now};
use crate::payments::{Audit, Service};
use crate::plan::{self, Blow, Fault};
use crate::report::{Report, Resumed};
use crate::topology::{SetUp, Topology};
use crate::worker::Settings;
use crate::workers::{WORKERS, Workers};
use crate::{Options, history, ledger};

const DISTANCE: Duration = Duration::from_millis(20);

/// All that is left when the servers have gone.
pub struct Run<'a> {
    set_up: &'a SetUp,
    options: &'a Options,
    blows: Vec<(Blow, Option<Resumed>)>,
    distant_updates: usize,
    events: Vec<Event>,
    audit: Audit,
    elapsed: Duration,
}

pub async fn run<'a>(set_up: &'a SetUp, options: &'a Options) -> Run<'a> {
    let mut terminate = signal(SignalKind::terminate()).expect("listen for SIGTERM");
    let ((backend, store), service) =
        (set_up.start(options.forgetful).await, Service::start().await);
    let (backend, store) = (backend.as_deref(), &*store);
    let urls = [backend.unwrap_or(store).urls(), store.urls()];
    // Each way to the backend meets each way to the store.
    let settings: [_; WORKERS] = std::array::from_fn(|number| Settings {
        backend: urls[0][number / 2 % urls[0].len()].clone(),
        store: urls[1][number % urls[1].len()].clone(),
        payments: service.address,
        is_unfenced: options.unfenced,
        rest: Duration::from_millis(options.rest.into()),
    });
    let is_behind_front = settings.each_ref().map(|it| {
        store.fronts().iter().any(|front| it.store.contains(&front.address().to_string()))
    });
    let mut workers = Workers::start(settings);
    assert!(workers.until(|log| log.has_all_resumed(0)).await, "the workers have not started");
    let through_fronts = |workers: &Workers| -> usize {
        let acknowledged = workers.log.borrow().acknowledged;
        (0..WORKERS).filter(|number| is_behind_front[*number]).map(|it| acknowledged[it]).sum()
    };

    let (started, mut blows, mut distant_updates) = (Instant::now(), Vec::new(), 0);
    let kinds = backend.map(Topology::kinds).unwrap_or_default();
    for mut blow in plan::blows(options.seed, kinds, store.kinds()).take(options.faults) {
        if terminate.recv().now_or_never().is_some() {
            break;
        }
        blow.worker.take_if(|_| options.no_pauses);
        let (injected, before) = (Instant::now(), through_fronts(&workers));
        set_distance(
            [backend, Some(store)],
            if blow.is_distant { DISTANCE } else { Duration::ZERO },
        );
        let of_worker = async {
            if let Some(fault) = blow.worker {
                workers.inject(fault).await;
            }
        };
        tokio::join!(suffer(backend, blow.backend), suffer(Some(store), blow.store), of_worker);
        let (healed, resumed) = (injected.elapsed(), time_to_resume(&workers).await);
        blows.push((blow, resumed));
        if blow.is_distant {
            distant_updates += through_fronts(&workers) - before;
            set_distance([backend, Some(store)], Duration::ZERO);
        }

        let kinds = [blow.backend, blow.store, blow.worker].map(|fault| Some(fault?.kind));
        let updates = workers.log.borrow().updates();
        eprintln!(
            "{} {}: backend, store, worker: {kinds:?}; healthy in {healed:.2?}, {resumed:.2?}, {updates} updates",
            set_up.name,
            blows.len()
        );
        let due = (options.updates * blows.len()).div_ceil(options.faults);
        if resumed.is_none() || !until_updates(&workers, due).await {
            break;
        }
    }

    let (elapsed, mut events) = (started.elapsed(), workers.finish().await.events);
    let store = leasehold_connect::store(&urls[1][0]).expect("read the store's URL");
    let backend = leasehold_connect::backend(&urls[0][0]).expect("read the backend's URL");
    let locks = Locks::builder(backend).timeout(SOON).build().expect("build a client");
    ledger::close(&mut events, &store).await;
    let audit = service.audit(&events, &locks, &store).await;
    Run { set_up, options, blows, distant_updates, events, audit, elapsed }
}

fn set_distance(all: [Option<&dyn Topology>; 2], round_trip: Duration) {
    all.into_iter().flatten().flat_map(Topology::fronts).for_each(|front| front.delay(round_trip));
}

async fn suffer(servers: Option<&dyn Topology>, fault: Option<Fault>) {
    let Some(servers) = servers else { return };
    if let Some(fault) = fault {
        servers.inject(fault).await;
    }
    // A busy machine can make them fail over by themselves.
    servers.wait_until_healthy().await;
}

/// Only work that begins from now on counts. `None` if it has stopped.
async fn time_to_resume(workers: &Workers) -> Option<Resumed> {
    let (healthy, since) = (Instant::now(), now());
    let first = workers.until(|log| log.has_any_updated(since)).await.then(|| healthy.elapsed())?;
    let all = workers.until(|log| log.has_all_resumed(since)).await.then(|| healthy.elapsed())?;
    Some(Resumed { first, all })
}

/// `false` if updates have stopped.
async fn until_updates(workers: &Workers, due: usize) -> bool {
    loop {
        let so_far = workers.log.borrow().updates();
        if so_far >= due || !workers.until(|log| log.updates() > so_far).await {
            return so_far >= due;
        }
    }
}

impl<'a> Run<'a> {
    pub fn judge(self) -> Report<'a> {
        let Self { set_up, options, blows, distant_updates, events, audit, elapsed } = self;
        let (calls, unexplained) = history::judge(&events, set_up.has_stale_reads());
        Report {
            set_up: &set_up.name,
            options,
            blows,
            acknowledged: ledger::count(&events, Fate::Acknowledged),
            distant_updates,
            refused: ledger::count(&events, Fate::Refused),
            in_doubt: ledger::count(&events, Fate::InDoubt),
            lost: ledger::lost(&events),
            calls,
            unexplained,
            audit,
            elapsed,
        }
    }
}
