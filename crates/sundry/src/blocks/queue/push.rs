//! Pushing jobs.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::data::body_of;
use crate::api::operation::{Demand, Operation, describe};
use crate::base::bounds::{check_items, check_json, check_key};
use crate::base::error::{Error, Result};
use crate::base::time::Span;
use crate::ports::{self, NewMessage, Priority, Unique};
use crate::runtime::node::Node;

const DEFAULT_UNIQUE_FOR: Duration = Duration::from_secs(300);

/// A job to push.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    /// Any JSON. It comes back as it went in, digit for digit.
    pub data: Box<RawValue>,
    /// How long until the job is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Span>,
    /// While this key is taken, another push with it adds nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<String>,
    /// How long the key stays taken. The default is the delay, or 5 minutes without one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique_for: Option<Span>,
    /// Jobs of a higher priority are handed out first. The default is `normal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// A key, such as a tenant. Within a priority the groups take turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl NewJob {
    /// A job that is ready at once.
    pub fn new(data: &(impl Serialize + ?Sized)) -> Result<Self> {
        let data = serde_json::value::to_raw_value(data).map_err(Error::invalid)?;
        Ok(Self { data, ..Self::default() })
    }

    /// Makes the job wait before it is ready.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay.into()), ..self }
    }

    /// Pushes the job only if `key` is not taken, and takes it.
    #[must_use]
    pub fn unique(self, key: impl Into<String>) -> Self {
        Self { unique: Some(key.into()), ..self }
    }

    /// How long the unique key stays taken.
    #[must_use]
    pub fn unique_for(self, window: Duration) -> Self {
        Self { unique_for: Some(window.into()), ..self }
    }

    /// Sets the job's priority.
    #[must_use]
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Puts the job in a group.
    #[must_use]
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Fails as a push of this job would.
    pub fn check(&self) -> Result<()> {
        check_json("job", &self.data)?;
        self.group.iter().try_for_each(|group| check_key("group", group))?;
        match (&self.unique, self.unique_for) {
            (None, Some(_)) => Err(Error::invalid("unique_for needs a unique key")),
            (Some(_), Some(Span(Duration::ZERO))) => Err(Error::invalid("unique_for cannot be 0")),
            (Some(key), _) => check_key("unique key", key),
            (None, None) => Ok(()),
        }
    }

    fn into_message(self) -> Result<NewMessage> {
        self.check()?;
        let delay = self.delay.unwrap_or_default().0;
        let default_window = if delay.is_zero() { DEFAULT_UNIQUE_FOR } else { delay };
        let window = self.unique_for.map_or(default_window, Duration::from);
        Ok(NewMessage {
            body: body_of(self.data),
            delay,
            unique: self.unique.map(|key| Unique { key, window }),
            priority: self.priority.unwrap_or_default(),
            group: self.group.unwrap_or_default(),
        })
    }
}

/// The answer to a push.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Pushed {
    /// The job's id. For a duplicate, it is the id of the job that took the key.
    pub id: String,
    /// Whether the unique key was taken, so that nothing was added.
    pub duplicate: bool,
}

async fn push(node: &Node, queue: &str, messages: Vec<NewMessage>) -> Result<Vec<Pushed>> {
    let pushed = node.broker().push(&node.queue_address(queue)?, messages).await?;
    Ok(pushed.into_iter().map(|ports::Pushed { id, duplicate }| Pushed { id, duplicate }).collect())
}

/// Pushes one job. The first push makes the queue.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Push {
    /// The queue's name.
    pub queue: String,
    /// Any JSON. It comes back as it went in, digit for digit.
    pub data: Box<RawValue>,
    /// How long until the job is ready.
    pub delay: Option<Span>,
    /// While this key is taken, another push with it adds nothing.
    pub unique: Option<String>,
    /// How long the key stays taken. The default is the delay, or 5 minutes without one.
    pub unique_for: Option<Span>,
    /// Jobs of a higher priority are handed out first. The default is `normal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// A key, such as a tenant. Within a priority the groups take turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl Operation for Push {
    type Reply = Pushed;
    describe!("queue.push" in "queues", Once, queue);

    fn demand(&mut self) -> Demand<'_> {
        let (max_bytes, has_key) = (self.data.get().len(), self.unique.is_some());
        Demand::Jobs { queue: &self.queue, count: 1, max_bytes, has_key }
    }

    async fn run(self, node: &Node) -> Result<Pushed> {
        let Self { queue, data, delay, unique, unique_for, priority, group } = self;
        let message = NewJob { data, delay, unique, unique_for, priority, group }.into_message()?;
        let pushed = push(node, &queue, vec![message]).await?.pop();
        pushed.ok_or_else(|| Error::internal("the broker did not answer for the job"))
    }
}

/// Pushes several jobs: all of them or, if one is refused, none.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushBatch {
    /// The queue's name.
    pub queue: String,
    /// The jobs, in order.
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub jobs: Vec<NewJob>,
}

impl Operation for PushBatch {
    type Reply = Vec<Pushed>;
    describe!("queue.batch.push" in "queues", Once, queue);

    fn demand(&mut self) -> Demand<'_> {
        Demand::Jobs {
            queue: &self.queue,
            count: self.jobs.len(),
            max_bytes: self.jobs.iter().map(|job| job.data.get().len()).max().unwrap_or(0),
            has_key: self.jobs.iter().any(|job| job.unique.is_some()),
        }
    }

    async fn run(self, node: &Node) -> Result<Vec<Pushed>> {
        check_items("jobs", self.jobs.len())?;
        let messages = self.jobs.into_iter().zip(1..).map(|(job, number): (_, usize)| {
            job.into_message().map_err(|error| error.at(format_args!("job {number}")))
        });
        push(node, &self.queue, messages.collect::<Result<_>>()?).await
    }
}
