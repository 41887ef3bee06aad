//! Killing and freezing the holder at every point of a task of three steps.

use std::pin::pin;

use futures_util::{StreamExt, stream};
use leasehold::{ErrorKind, Result, Resume, StepError};

use super::{Breakpoint, Remote, Setup};

const STEPS: [&str; 3] = ["reserve", "charge", "ship"];
const SCENARIOS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Policy {
    Stop,
    Rerun,
    Ask,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Killed,
    ThawedAfterTheSuccessor,
    /// When the successor stands at this point of its own run, or else after it.
    ThawedMidway(usize),
}

const BEFORE_THE_FIRST_WRITE: usize = 0;
/// Past the writes of the start and of an intent.
const BEFORE_THE_FIRST_EFFECT: usize = 4;

fn fates(point: Point, policy: Policy) -> impl Iterator<Item = Fate> {
    let always =
        [Fate::Killed, Fate::ThawedAfterTheSuccessor, Fate::ThawedMidway(BEFORE_THE_FIRST_WRITE)];
    let both_may_call = point.open_step().is_some() && policy != Policy::Stop;
    always.into_iter().chain(both_may_call.then_some(Fate::ThawedMidway(BEFORE_THE_FIRST_EFFECT)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Start,
    Intent(&'static str),
    Effect(&'static str),
    Record(&'static str),
    Checkpoint(&'static str),
    Finish,
    /// Moves the ended task in the index.
    Settle,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Point {
    Before(Action),
    After(Action),
}

impl Point {
    /// In the order of an undisturbed run.
    fn all() -> Vec<Self> {
        use Action::*;
        let steps = STEPS.map(|step| [Intent(step), Effect(step), Record(step), Checkpoint(step)]);
        let actions = [&[Start], steps.as_flattened(), &[Finish, Settle]].concat();
        actions.into_iter().flat_map(|action| [Self::Before(action), Self::After(action)]).collect()
    }

    /// The step that has an intent and no result here.
    fn open_step(self) -> Option<&'static str> {
        match self {
            Self::After(Action::Intent(step) | Action::Effect(step))
            | Self::Before(Action::Effect(step) | Action::Record(step)) => Some(step),
            _ => None,
        }
    }

    fn is_in(self, step: &str) -> bool {
        use Action::{Checkpoint, Effect, Intent, Record};
        let (Self::Before(action) | Self::After(action)) = self;
        matches!(action, Intent(own) | Effect(own) | Record(own) | Checkpoint(own) if own == step)
    }

    fn has_finished(self) -> bool {
        matches!(self, Self::After(Action::Finish | Action::Settle) | Self::Before(Action::Settle))
    }
}

type Receipts = Vec<String>;

/// One task, with a remote service of its own.
struct Order<'a> {
    setup: &'a Setup,
    /// Describes the scenario, and so goes in every failure.
    name: String,
    policy: Policy,
    remote: Remote,
}

impl Order<'_> {
    async fn work(&self, breakpoint: &Breakpoint) -> Result<Receipts> {
        let task = match self.setup.behind(breakpoint).resume(&self.name).await? {
            Resume::Running(task) => task,
            Resume::Finished(result) => return result.parse(),
            other => panic!("{}: {other:?}", self.name),
        };
        let mut receipts: Receipts = task.state()?.unwrap_or_default();
        for name in &STEPS[receipts.len()..] {
            let step = task.step(*name, &receipts);
            let effect = |key| breakpoint.around(self.remote.call(name, key));
            let ask = async |key| Ok::<_, StepError>(self.remote.find(key));
            receipts.push(match self.policy {
                Policy::Stop => step.run(effect).await?,
                Policy::Rerun => step.rerun().run(effect).await?,
                Policy::Ask => step.run_or_ask(effect, ask).await?,
            });
            task.checkpoint(&receipts).await?;
        }
        task.finish(&receipts).await?;
        Ok(receipts)
    }

    /// Gives the outcomes of the old holder, if it lives, and of its successor.
    async fn interrupt(
        &self,
        point: usize,
        fate: Fate,
    ) -> (Option<Result<Receipts>>, Result<Receipts>) {
        let old_breakpoint = Breakpoint::at(point);
        let mut old = Box::pin(self.work(&old_breakpoint));
        let early = old_breakpoint.drive(&mut old).await;
        assert!(early.is_none(), "{}: ended before the point with {early:?}", self.name);
        assert!(self.setup.backend.expire(&self.name), "{}", self.name);

        let new_breakpoint = match fate {
            Fate::Killed => {
                drop(old);
                return (None, self.work(&Breakpoint::default()).await);
            }
            Fate::ThawedAfterTheSuccessor => Breakpoint::default(),
            Fate::ThawedMidway(point) => Breakpoint::at(point),
        };
        let mut new = pin!(self.work(&new_breakpoint));
        let ended = new_breakpoint.drive(&mut new).await;
        old_breakpoint.resume();
        let old = Some(old.await);
        new_breakpoint.resume();
        match ended {
            Some(outcome) => (old, outcome),
            None => (old, new.await),
        }
    }

    /// Settles `step` as an operator would, by looking its key up, and runs the task to its end.
    async fn resolve(&self, step: &str) -> Result<Receipts> {
        let (tasks, name) = (&self.setup.tasks, &self.name);
        let unknown = self.setup.info(name).await.unknown;
        assert!(unknown.len() == 1 && unknown[0].name == step, "{name}: {unknown:?}");
        match self.remote.find(unknown[0].key) {
            Some(receipt) => tasks.resolve_applied(name, step, &receipt).await?,
            None => tasks.resolve_not_applied(name, step).await?,
        }
        self.work(&Breakpoint::default()).await
    }

    async fn check(&self, position: usize, point: Point, fate: Fate) {
        let name = &self.name;
        let (old, mut new) = self.interrupt(position, fate).await;
        if let (Policy::Stop, Some(step)) = (self.policy, point.open_step()) {
            assert_eq!(new.map_err(|error| error.kind()), Err(ErrorKind::UnknownOutcome), "{name}");
            new = self.resolve(step).await;
        }
        let result = new.unwrap_or_else(|error| panic!("{name}: {error:?}"));

        let applied = STEPS.map(|step| self.remote.receipts(step)).concat();
        assert_eq!((result.len(), &result), (STEPS.len(), &applied), "{name}");
        let stored = self.setup.tasks.result(name).await.unwrap().unwrap();
        assert_eq!(stored.parse::<Receipts>().unwrap(), result, "{name}");
        if let Some(old) = old {
            let expected = if point.has_finished() { Ok(result) } else { Err(ErrorKind::Fenced) };
            assert_eq!(old.map_err(|error| error.kind()), expected, "{name}");
        }

        // A dead holder cannot make its call after the question was answered; a frozen one can.
        let may_repeat =
            self.policy == Policy::Rerun || (self.policy == Policy::Ask && fate != Fate::Killed);
        for step in STEPS {
            let most = if may_repeat && point.open_step() == Some(step) { 2 } else { 1 };
            assert!(self.remote.calls(step).len() <= most, "{name}: {step} ran too often");
        }
    }
}

async fn interrupt_everywhere(setup: Setup, policy: Policy) {
    let order = |name| Order { setup: &setup, name, policy, remote: Remote::default() };
    let (points, counter) = (Point::all(), Breakpoint::default());
    order("undisturbed".to_owned()).work(&counter).await.unwrap();
    assert_eq!(counter.points_passed(), points.len(), "a point is not covered");

    // A policy matters only within a step, and is the same in each.
    let is_tried = |(_, point): &(usize, Point)| policy == Policy::Stop || point.is_in(STEPS[1]);
    let scenarios =
        points.into_iter().enumerate().filter(is_tried).flat_map(|(position, point)| {
            fates(point, policy).map(move |fate| (position, point, fate))
        });
    let check = async |(position, point, fate)| {
        order(format!("{fate:?} {point:?}")).check(position, point, fate).await;
    };
    stream::iter(scenarios).for_each_concurrent(SCENARIOS_AT_ONCE, check).await;
}

pub async fn a_task_that_stops_runs_no_effect_twice_wherever_it_is_interrupted(setup: Setup) {
    interrupt_everywhere(setup, Policy::Stop).await;
}

pub async fn a_task_that_reruns_applies_each_effect_once_wherever_a_step_is_interrupted(
    setup: Setup,
) {
    interrupt_everywhere(setup, Policy::Rerun).await;
}

pub async fn a_task_that_asks_applies_each_effect_once_wherever_a_step_is_interrupted(
    setup: Setup,
) {
    interrupt_everywhere(setup, Policy::Ask).await;
}
