//! What one caller may do.

use std::borrow::Cow;
use std::sync::Arc;

use sundry::names::{CreatePool, Take};
use sundry::operation::{AnyOperation, Demand};
use sundry::queue::Push;
use sundry::token::{Action, Grant, TokenInfo};
use sundry::{Error, ErrorKind, Operation, Result, Sundry};

use super::condition::{self, Admitted, Condition};
use super::public::Public;

pub(crate) enum Who {
    Root,
    Token(Arc<TokenInfo>),
    Anybody,
}

pub(crate) struct Caller<'a> {
    pub who: Who,
    /// What is open to everyone, unless the caller is in another namespace than the server.
    pub public: Option<&'a Public>,
}

impl Caller<'_> {
    /// The store, in the caller's namespace. Only the root token has a choice, and only on a
    /// server that was not given a namespace.
    pub fn enter<'a>(
        &mut self,
        sundry: &'a Sundry,
        asked: Option<&str>,
    ) -> Result<Cow<'a, Sundry>> {
        let own = sundry.namespace();
        let namespace = match &self.who {
            Who::Root => asked.unwrap_or(own),
            Who::Token(token) => &token.namespace,
            Who::Anybody => own,
        };
        if asked.is_some_and(|asked| asked != namespace) {
            return Err(self.refusal("use that namespace"));
        }
        if namespace == own {
            return Ok(Cow::Borrowed(sundry));
        }
        if !own.is_empty() {
            let message = format!("this server serves only the namespace {own}");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        self.public = None;
        sundry.in_namespace(namespace).map(Cow::Owned)
    }

    /// Fails unless the caller may run `operation` with no condition. It may narrow it.
    pub fn permit(&self, operation: &mut dyn AnyOperation) -> Result<()> {
        match self.judge(operation)? {
            None => Ok(()),
            Some(_) => Err(self.refusal_of(Action::of_any(operation), operation.acts_on())),
        }
    }

    /// `operation` as the caller may run it.
    pub fn admit(&self, mut operation: Box<dyn AnyOperation>) -> Result<Admitted> {
        let condition = self.judge(&mut *operation)?;
        Ok(Admitted(operation, condition))
    }

    /// Runs `operation`, if the caller may.
    pub async fn run<O: Operation>(&self, sundry: &Sundry, mut operation: O) -> Result<O::Reply> {
        match self.judge(&mut operation)? {
            None => sundry.call(operation).await,
            Some(condition) => Box::pin(condition.run(sundry, operation)).await,
        }
    }

    /// Fails unless the caller may do `action` to everything.
    pub fn permit_all(&self, action: Action) -> Result<()> {
        let mut grants = self.own(action).chain(self.shared(action));
        if matches!(self.who, Who::Root) || grants.any(|grant| grant.matches(None)) {
            return Ok(());
        }
        Err(self.refusal_of(action, None))
    }

    /// Refuses `operation`, or allows it, perhaps under a condition.
    fn judge(&self, operation: &mut dyn AnyOperation) -> Result<Option<Condition>> {
        if matches!(self.who, Who::Root) {
            return Ok(None);
        }
        let action = Action::of_any(operation);
        let subject = operation.acts_on();
        if self.own(action).any(|grant| grant.matches(subject)) {
            return self.judge_demand(operation.demands());
        }
        if let Some(public) = self.public
            && public.covering(action).any(|grant| grant.matches(subject))
        {
            return public.restrain(operation.demands());
        }
        if subject.is_none() && action.verb() == "list" {
            let grants: Vec<_> = self.own(action).chain(self.shared(action)).cloned().collect();
            if !grants.is_empty() {
                return Ok(Some(Condition::ListOnly(grants)));
            }
        }
        Err(self.refusal_of(action, subject))
    }

    /// Judges what an operation asks beyond the grant of the caller's own that allows it.
    fn judge_demand(&self, demand: Demand) -> Result<Option<Condition>> {
        // A schedule pushes jobs, so setting or running one needs the right to push to its queue.
        let mut pushes = self.own(Action::of::<Push>());
        let queue = match demand {
            Demand::Plain | Demand::Jobs { .. } | Demand::StoresResult => return Ok(None),
            Demand::Names { pool, create, .. } => {
                *create &= self.may_make_pool(pool);
                return Ok(None);
            }
            Demand::RunsSchedule(_, None) => {
                return Ok(Some(Condition::PushesTo(pushes.cloned().collect())));
            }
            Demand::RunsSchedule(_, Some(queue)) => queue.as_str(),
            Demand::SetsSchedule(queue) => queue,
        };
        if pushes.any(|grant| grant.matches(Some(queue))) {
            return Ok(None);
        }
        Err(condition::no_push(queue))
    }

    /// A pool lasts for ever, so a take makes one only if the token names it or could create it.
    fn may_make_pool(&self, pool: &str) -> bool {
        self.own(Action::of::<Take>()).any(|grant| grant.only_subject() == Some(pool))
            || self.own(Action::of::<CreatePool>()).any(|grant| grant.matches(Some(pool)))
    }

    fn own(&self, action: Action) -> impl Iterator<Item = &Grant> {
        let grants = if let Who::Token(token) = &self.who { &token.allow[..] } else { &[] };
        grants.iter().filter(move |grant| grant.covers(action))
    }

    fn shared(&self, action: Action) -> impl Iterator<Item = &Grant> {
        self.public.into_iter().flat_map(move |public| public.covering(action))
    }

    fn refusal_of(&self, action: Action, subject: Option<&str>) -> Error {
        let Action { name, block, .. } = action;
        if !action.is_grantable() {
            return self.refusal(&format!("run {name}, which needs the root token"));
        }
        let subject = subject.map_or("*", condition::excerpt);
        let (rest, verb) = (if action.on_prefix { "*" } else { "" }, action.verb());
        self.refusal(&format!("run {name}, which needs {block}:{subject}{rest}:{verb}"))
    }

    fn refusal(&self, what: &str) -> Error {
        match &self.who {
            Who::Token(token) => {
                Error::new(ErrorKind::Forbidden, format!("the token {} may not {what}", token.name))
            }
            _ => condition::refusal(what),
        }
    }
}
