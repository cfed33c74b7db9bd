//! What is open to callers with no token, within bounds that keep them from filling the store.

use std::any::Any;

use matchit::Params;
use percent_encoding::percent_decode_str;
use sundry::names::{CreatePool, ShowPool, Take};
use sundry::operation::AnyOperation;
use sundry::queue::{Push, PushBatch};
use sundry::token::{Action, Grant};
use sundry::{Error, ErrorKind, Operation, Result, Sundry};

use super::condition::Condition;
use crate::route::{Entrance, Route};

/// The most names in a take, and the most operations in a batch.
const MAX_ITEMS: usize = 100;
const MAX_JOB_BYTES: usize = 16_000;

/// Under which grants an action can be public.
#[derive(PartialEq)]
enum Openness {
    AnyPattern,
    /// It makes its subject, so a pattern would let strangers make any number of them.
    OneSubject,
    Never,
}

fn openness(action: Action) -> Openness {
    match (action.block, action.verb()) {
        _ if action.is_read => Openness::AnyPattern,
        ("names", "take") => Openness::AnyPattern,
        ("locks" | "cache" | "limits", _)
        | ("queues", "push" | "receive" | "ack" | "retry" | "extend")
        | ("streams", "send") => Openness::OneSubject,
        _ => Openness::Never,
    }
}

pub(crate) struct Public(Vec<Grant>);

impl Public {
    /// Checks `grants`, and makes the pools that they name, which a stranger cannot.
    pub async fn open(sundry: &Sundry, grants: Vec<Grant>) -> Result<Self> {
        for grant in &grants {
            check(grant).map_err(|error| error.at(format_args!("{grant} cannot be public")))?;
        }
        let public = Self(grants);
        for pool in public.covering(Action::of::<Take>()).filter_map(Grant::only_subject) {
            let known = sundry.call(ShowPool { pool: pool.to_owned() }).await;
            if ErrorKind::NotFound.as_none(known)?.is_none() {
                ErrorKind::Conflict.as_none(sundry.call(CreatePool::new(pool)).await)?;
            }
        }
        Ok(public)
    }

    pub fn covering(&self, action: Action) -> impl Iterator<Item = &Grant> {
        self.0
            .iter()
            .filter(move |grant| grant.covers(action) && openness(action) != Openness::Never)
    }

    /// Whether a request to this path can be one for everyone. The operation has the last word.
    pub fn opens(&self, route: &Route, params: &Params) -> bool {
        let Some(action) = route.action.filter(|_| !self.0.is_empty()) else {
            return route.entrance == Entrance::Batch && !self.0.is_empty();
        };
        let subject = match params.iter().next() {
            Some((_, text)) => Some(percent_decode_str(text).decode_utf8_lossy()),
            // The predecessors' routes each have one subject.
            None if action.name == Take::NAME => Some("default".into()),
            None if route.entrance == Entrance::KeyInQuery => Some("uuids".into()),
            None => None,
        };
        self.covering(action).any(|grant| subject.is_none() || grant.matches(subject.as_deref()))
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
    if covered.iter().all(|openness| *openness == Openness::Never) {
        return Err(Error::invalid("making, changing and emptying things takes a token"));
    }
    if covered.contains(&Openness::OneSubject) && grant.only_subject().is_none() {
        return Err(Error::invalid(
            "with a * in its pattern anybody could fill the store; name what it is for",
        ));
    }
    Ok(())
}

/// Holds an operation that a public grant allows to what a stranger may leave in the store.
pub(super) fn restrain(operation: &mut dyn AnyOperation) -> Result<Option<Condition>> {
    let operation = operation as &mut dyn Any;
    if let Some(take) = operation.downcast_mut::<Take>() {
        take.create = false;
        return match take {
            Take { key: Some(_), .. } => Err(refusal("take names with a key")),
            _ if take.count > MAX_ITEMS => Err(refusal(&format!("take over {MAX_ITEMS} names"))),
            _ => Ok(None),
        };
    }
    let jobs = if let Some(push) = operation.downcast_ref::<Push>() {
        vec![(&push.data, &push.unique)]
    } else if let Some(batch) = operation.downcast_ref::<PushBatch>() {
        batch.jobs.iter().map(|job| (&job.data, &job.unique)).collect()
    } else {
        return Ok(None);
    };
    if jobs.iter().any(|(data, unique)| data.get().len() > MAX_JOB_BYTES || unique.is_some()) {
        return Err(refusal(&format!(
            "push a job with a unique key or over {MAX_JOB_BYTES} bytes"
        )));
    }
    Ok(Some(Condition::RoomFor(jobs.len() as u64)))
}

pub(super) fn refusal(what: &str) -> Error {
    Error::new(ErrorKind::Unauthorized, format!("a caller with no token may not {what}"))
}
