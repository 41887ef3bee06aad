//! Changes to queues. Those that come together share one statement, and so one commit.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Batcher, Keyspace, Request, Term, subject_of};
use leasehold::{Mode, Name, Owner, Result, Token};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::waiters::Waiters;
use crate::database::Database;
use crate::literal::{inline_text, names, numbers, owners};
use crate::reads::unreadable;
use crate::standbys::Server;

/// Entries that have expired go when their name is next used, or else in a sweep.
const SWEEP_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Change {
    pub(super) keyspace: Keyspace,
    pub(super) name: Name,
    pub(super) op: Op,
}

#[derive(Clone)]
pub(super) enum Op {
    Acquire(Arc<Request>),
    Release(Owner),
    Revoke(Token),
    AskToStop(Token),
    Lift(Token),
}

pub(super) enum Outcome {
    Holds(Token, Term),
    /// With what is left of the first holder's lease.
    Waits(Token, Term, Duration),
    Done,
    NotDone,
    /// Another request has the name.
    Locked,
}

pub(super) struct Changes {
    usual: Batcher<Statements<false>>,
    /// Each of these requests is for one name, and waits for it.
    contended: Batcher<Statements<true>>,
}

struct Statements<const ARE_CONTENDED: bool> {
    database: Arc<Database>,
    waiters: Arc<Waiters>,
    swept_at: Mutex<Option<Instant>>,
}

type Row = (String, Option<i64>, Option<i64>, Option<String>);

impl Changes {
    pub(super) fn new(database: &Arc<Database>, waiters: &Arc<Waiters>) -> Self {
        let (usual, contended) =
            (Statements::new(database, waiters), Statements::new(database, waiters));
        Self { usual: Batcher::new(usual), contended: Batcher::new(contended) }
    }

    pub(super) async fn make(&self, change: Change, timeout: Duration) -> Result<Outcome> {
        match self.usual.call(change.clone(), timeout).await? {
            Outcome::Locked => self.contended.call(change, timeout).await,
            outcome => Ok(outcome),
        }
    }
}

impl Change {
    fn has_the_lock_of(&self, other: &Self) -> bool {
        let is_lift = |change: &Self| matches!(change.op, Op::Lift(_));
        (self.keyspace.lock_prefix(), &self.name, is_lift(self))
            == (other.keyspace.lock_prefix(), &other.name, is_lift(other))
    }

    /// Whether `change_lease` takes it.
    fn is_simple(&self) -> bool {
        matches!(self.op, Op::Release(_)) || self.request().is_some_and(|it| it.permits.is_none())
    }

    fn request(&self) -> Option<&Request> {
        if let Op::Acquire(request) = &self.op { Some(request) } else { None }
    }

    /// Its kind, owner and number, as `change_leases` takes them. No array has a NULL, whose reading
    /// depends on a setting.
    fn arguments(&self) -> (&'static str, Option<Owner>, u64) {
        match &self.op {
            Op::Acquire(request) => {
                let kind = match (request.mode, request.queue) {
                    (Mode::Reader, true) => "r",
                    (Mode::Reader, false) => "R",
                    (_, true) => "w",
                    (_, false) => "W",
                };
                (kind, Some(request.owner), ttl_ms(request))
            }
            Op::Release(owner) => ("release", Some(*owner), 0),
            Op::Revoke(token) => ("revoke", None, token.get()),
            Op::AskToStop(token) => ("ask", None, token.get()),
            Op::Lift(floor) => ("lift", None, floor.get()),
        }
    }

    fn outcome(&self, (word, granted, front_ms, _): Row, sent: Instant) -> Result<Outcome> {
        let term = || self.request().map(|it| Term::new(sent, it.ttl)).ok_or_else(unreadable);
        let front = Duration::from_millis(front_ms.unwrap_or(0).unsigned_abs());
        Ok(match word.as_str() {
            "holds" => Outcome::Holds(token(granted)?, term()?),
            "waits" => Outcome::Waits(token(granted)?, term()?, front),
            "yes" => Outcome::Done,
            "no" => Outcome::NotDone,
            "locked" => Outcome::Locked,
            _ => return Err(unreadable()),
        })
    }
}

/// No holder counts on a longer one.
pub(super) fn ttl_ms(request: &Request) -> u64 {
    Term::new(Instant::now(), request.ttl).ttl().as_millis().try_into().unwrap_or(u64::MAX)
}

pub(super) fn token(stored: Option<i64>) -> Result<Token> {
    stored.and_then(|token| Token::new(token.try_into().ok()?).ok()).ok_or_else(unreadable)
}

impl<const ARE_CONTENDED: bool> Statements<ARE_CONTENDED> {
    fn new(database: &Arc<Database>, waiters: &Arc<Waiters>) -> Self {
        let (database, waiters) = (Arc::clone(database), Arc::clone(waiters));
        Self { database, waiters, swept_at: Mutex::default() }
    }

    fn is_time_to_sweep(&self) -> bool {
        let mut swept_at = self.swept_at.lock();
        let is_time = !ARE_CONTENDED && swept_at.is_none_or(|at| at.elapsed() >= SWEEP_EVERY);
        *swept_at = if is_time { Some(Instant::now()) } else { *swept_at };
        is_time
    }

    async fn alone(&self, change: &Change, timeout: Duration) -> Result<Vec<Row>> {
        let (kind, owner, ttl_ms) = change.arguments();
        let label = change.request().map_or("", |request| &request.label);
        let [prefix, name, label] =
            [change.keyspace.lock_prefix(), change.name.as_str(), label].map(inline_text);
        let (client, owner) = (self.waiters.client, owner.ok_or_else(unreadable)?);
        let sql = format!(
            "CALL leasehold.change_lease({client}, '{kind}', {prefix}, {name}, '{owner}', {ttl_ms}, {label})"
        );
        let (answer,): (String,) =
            self.database.change_bare(&sql, timeout).await?.pop().ok_or_else(unreadable)?;
        let row = |text: &str| {
            let mut fields = text.split(',');
            let word = fields.next().unwrap_or_default().to_owned();
            let [granted, front_ms] = [(); 2].map(|()| fields.next()?.parse().ok());
            (word, granted, front_ms, fields.next().filter(|it| !it.is_empty()).map(str::to_owned))
        };
        Ok(answer.split(';').map(row).collect())
    }

    fn sql(&self, changes: &[Change], should_sweep: bool, timeout: Duration) -> String {
        let arguments = || changes.iter().map(Change::arguments);
        let requests = || changes.iter().map(Change::request);
        format!(
            "SELECT * FROM leasehold.change_leases({}, {ARE_CONTENDED}, {}, {should_sweep}, '{{{}}}', {}, {}, {}, {}, {}, {})",
            self.waiters.client,
            timeout.as_millis().clamp(1, 1 << 30),
            Vec::from_iter(arguments().map(|(kind, ..)| kind)).join(","),
            names(changes.iter().map(|change| change.keyspace.lock_prefix())),
            names(changes.iter().map(|change| change.name.as_str())),
            owners(arguments().map(|(_, owner, _)| owner)),
            numbers(arguments().map(|(.., number)| Some(number))),
            names(requests().map(|request| request.map_or("", |it| &it.label))),
            numbers(
                requests()
                    .map(|request| Some(request.and_then(|it| it.permits).unwrap_or(0).into()))
            ),
        )
    }
}

impl<const ARE_CONTENDED: bool> BatchSender for Statements<ARE_CONTENDED> {
    type Call = Change;
    type Reply = Outcome;

    /// Each takes one of the server's locks, of which it has 64 for each connection by default.
    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_SEND_INLINE: bool = !ARE_CONTENDED;
    const MAY_MIX_TIMEOUTS: bool = false;

    fn fits(batch: &[Change], change: &Change) -> bool {
        !ARE_CONTENDED || batch.first().is_none_or(|first| first.has_the_lock_of(change))
    }

    fn subject(change: &Change) -> Option<u64> {
        Some(subject_of(&change.name))
    }

    fn is_urgent(change: &Change) -> bool {
        change.request().is_none()
    }

    async fn send(&self, changes: Vec<Change>, timeout: Duration) -> Result<Vec<Result<Outcome>>> {
        self.database.ensure_schema(timeout).await?;
        let (should_sweep, sent) = (self.is_time_to_sweep(), Instant::now());
        let sql = || self.sql(&changes, should_sweep, timeout);
        let must_last = changes.iter().any(|change| !matches!(change.op, Op::Release(_)));
        let is_guarded = must_last && self.database.may_await_standbys();
        let mut rows: Vec<Row> = match &changes[..] {
            _ if is_guarded => {
                self.database.change(crate::request::Request::new(&sql()), timeout).await?
            }
            [only] if only.is_simple() && !ARE_CONTENDED && !should_sweep => {
                self.alone(only, timeout).await?
            }
            _ => self.database.change_bare(&sql(), timeout).await?,
        };
        if let Some((_, Some(started_at), ..)) = rows.pop_if(|(word, ..)| word == "standbys")
            && !is_guarded
        {
            let server = Server { waits_for_standbys: true, started_at };
            self.database.confirm(Some(server), timeout).await?;
        }
        let (news, answers): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(|it| it.3.is_some());
        news.iter().flat_map(|(.., news)| news).for_each(|news| self.waiters.tell(news));
        if answers.len() != changes.len() {
            return Err(unreadable());
        }
        Ok(changes.iter().zip(answers).map(|(change, row)| change.outcome(row, sent)).collect())
    }
}
