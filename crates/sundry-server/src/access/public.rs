//! What is open to callers with no token, within bounds that keep them from filling the store.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use sundry::names::{CreatePool, ShowPool, Take};
use sundry::operation::Demand;
use sundry::queue::Push;
use sundry::token::{Action, Grant};
use sundry::{Error, ErrorKind, Result, Sundry};

use super::condition::{Condition, refusal};

/// The most names in a take, and the most operations in a batch.
const MAX_ITEMS: usize = 100;
const MAX_JOB_BYTES: usize = 16_000;

/// Under which grants an action can be public.
#[derive(PartialEq)]
enum Openness {
    AnyPattern,
    /// It makes its subject, so a pattern would let anybody make any number of them.
    OneSubject,
    /// It shows what a caller could not guess, so `read` and `*` do not open it.
    OwnVerb,
    /// With the reason.
    Never(&'static str),
}

fn openness(action: Action) -> Openness {
    match (action.block, action.verb()) {
        ("streams", "send") => Openness::Never(
            "an archive only grows, so anybody could fill the store; open a queue, which is bounded",
        ),
        ("streams", _) | ("tables", "show" | "list") if action.is_read => {
            Openness::Never("its replies can name the server's files")
        }
        ("queues", "job" | "jobs") | ("cache", "list") | ("schedules", "show" | "list") => {
            Openness::OwnVerb
        }
        _ if action.is_read => Openness::AnyPattern,
        ("names", "take") => Openness::AnyPattern,
        ("locks", "acquire" | "renew" | "release")
        | ("cache", "set" | "del" | "incr" | "decr" | "touch" | "append" | "prepend" | "claim")
        | ("limits", "hit" | "reset")
        | ("queues", "push" | "receive" | "ack" | "retry" | "snooze" | "extend") => {
            Openness::OneSubject
        }
        _ => Openness::Never("making, changing, breaking and emptying things takes a token"),
    }
}

pub(crate) struct Public {
    grants: Vec<Grant>,
    /// For each queue that is open to pushes, the jobs that are being pushed without a token now.
    arriving: HashMap<String, Arc<AtomicU64>>,
}

impl Public {
    /// Checks `grants`, and makes the pools that they name, which a caller with no token cannot.
    pub async fn open(sundry: &Sundry, grants: Vec<Grant>) -> Result<Self> {
        for grant in &grants {
            check(grant).map_err(|error| error.at(format_args!("{grant} cannot be public")))?;
        }
        let pushes = grants.iter().filter(|grant| grant.covers(Action::of::<Push>()));
        let queues = pushes.filter_map(Grant::only_subject);
        let arriving = queues.map(|queue| (queue.to_owned(), Arc::default())).collect();
        let public = Self { grants, arriving };
        for pool in public.pools() {
            let known = sundry.call(ShowPool { pool: pool.to_owned() }).await;
            if ErrorKind::NotFound.as_none(known)?.is_none() {
                ErrorKind::Conflict.as_none(sundry.call(CreatePool::new(pool)).await)?;
            }
        }
        Ok(public)
    }

    /// The pools that a grant opens by name.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.covering(Action::of::<Take>()).filter_map(Grant::only_subject)
    }

    pub fn covering(&self, action: Action) -> impl Iterator<Item = &Grant> {
        let openness = openness(action);
        self.grants.iter().filter(move |grant| match openness {
            Openness::Never(_) => false,
            Openness::OwnVerb => grant.covers(action) && grant.verb() == action.verb(),
            _ => grant.covers(action),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.grants.is_empty()
    }

    /// Applies the bounds on callers with no token to an operation that a public grant allows.
    pub(super) fn restrain(&self, demand: Demand) -> Result<Option<Condition>> {
        match demand {
            Demand::Plain => Ok(None),
            Demand::Names { has_key: true, .. } => Err(refusal("take names with a key")),
            Demand::Names { count, .. } if count > MAX_ITEMS => {
                Err(refusal(&format!("take over {MAX_ITEMS} names")))
            }
            Demand::Names { create, .. } => {
                *create = false;
                Ok(None)
            }
            Demand::StoresResult => Err(refusal("store a job's result")),
            Demand::SetsSchedule(_) | Demand::RunsSchedule(..) => {
                Err(refusal("set or run a schedule"))
            }
            Demand::Jobs { max_bytes, has_key, .. } if max_bytes > MAX_JOB_BYTES || has_key => {
                Err(refusal(&format!("push a job with a unique key or over {MAX_JOB_BYTES} bytes")))
            }
            Demand::Jobs { queue, count, .. } => {
                let arriving =
                    self.arriving.get(queue).ok_or_else(|| refusal("push to that queue"))?;
                Ok(Some(Condition::RoomFor(count as u64, arriving.clone())))
            }
        }
    }

    pub fn check_batch(operations: usize) -> Result<()> {
        if operations > MAX_ITEMS {
            return Err(refusal(&format!("send more than {MAX_ITEMS} operations at once")));
        }
        Ok(())
    }
}

fn check(grant: &Grant) -> Result<()> {
    let covered = Action::all().into_iter().filter(|&action| grant.covers(action));
    let covered: Vec<_> = covered.map(openness).collect();
    if let Some(Openness::Never(reason)) = covered.first()
        && covered.iter().all(|openness| matches!(openness, Openness::Never(_)))
    {
        return Err(Error::invalid(reason));
    }
    if covered.contains(&Openness::OneSubject) && grant.only_subject().is_none() {
        return Err(Error::invalid(
            "with a * in its pattern anybody could fill the store; name what it is for",
        ));
    }
    Ok(())
}
