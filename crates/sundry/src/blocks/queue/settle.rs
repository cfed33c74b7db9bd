//! What the holder of a receipt can do: ack, retry, snooze and extend.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::data::body_of;
use super::receive::default_ttl;
use crate::api::operation::{Demand, Operation, describe};
use crate::base::bounds::{
    MAX_REQUEST_BYTES, check_bytes, check_items, check_json, check_ttl, excerpt,
};
use crate::base::error::{Error, Result};
use crate::base::time::Span;
use crate::ports::{NextAttempt, Settlement};
use crate::runtime::node::Node;

/// Of a longer error the start and the end are kept.
const MAX_ERROR_BYTES: usize = 4096;
/// The most bytes in a job's progress.
pub const MAX_PROGRESS_BYTES: usize = 4096;

/// The answer to an operation on several jobs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// For each receipt or id, whether the operation applied to its job. If not, nothing changed.
    pub applied: Vec<bool>,
}

async fn settle(
    node: &Node,
    queue: &str,
    receipts: Vec<String>,
    settlements: impl Iterator<Item = Settlement>,
) -> Result<Applied> {
    let queue = node.queue_address(queue)?;
    check_items("receipts", receipts.len())?;
    if let Some(id) = receipts.iter().find(|receipt| is_id(receipt)) {
        return Err(Error::invalid(format!(
            "{} is a job's id, and this wants the receipt that receive gave with the job",
            excerpt(id)
        )));
    }
    let receipts = receipts.into_iter().zip(settlements).collect();
    Ok(Applied { applied: node.broker().settle(&queue, receipts).await? })
}

/// An id is a decimal number, or on AWS 32 hexadecimal digits. No receipt is either.
fn is_id(text: &str) -> bool {
    let is_digit = if text.len() == 32 { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
    !text.is_empty() && text.as_bytes().iter().all(is_digit)
}

/// Marks jobs as done. Their data is deleted, and their outcomes stay for the queue's `keep`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// The queue's name.
    pub queue: String,
    /// The jobs' receipts.
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub receipts: Vec<String>,
    /// Any JSON, kept with the outcome of each job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<RawValue>>,
    /// Instead of `result`: one for each receipt, or `null`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub results: Vec<Option<Box<RawValue>>>,
}

impl Operation for Ack {
    type Reply = Applied;
    describe!("queue.ack" in "queues", Once, queue);

    fn demand(&mut self) -> Demand<'_> {
        let has_result = self.results.iter().chain([&self.result]).any(Option::is_some);
        if has_result { Demand::StoresResult } else { Demand::Plain }
    }

    async fn run(self, node: &Node) -> Result<Applied> {
        let Self { queue, receipts, result, results } = self;
        if !results.is_empty() && (result.is_some() || results.len() != receipts.len()) {
            return Err(Error::invalid(
                "give one result for all jobs, or results with one for each",
            ));
        }
        for result in results.iter().chain([&result]).flatten() {
            check_json("result", result)?;
        }
        let shared = result.map(body_of).unwrap_or_default();
        check_bytes(
            "result, once for each job,",
            shared.len() * receipts.len(),
            MAX_REQUEST_BYTES,
        )?;
        let own = results.into_iter().map(|result| result.map(body_of).unwrap_or_default());
        let acks = own.chain(std::iter::repeat(shared)).map(|result| Settlement::Ack { result });
        settle(node, &queue, receipts, acks).await
    }
}

/// Gives jobs back after a failed attempt. A job on its last attempt dies.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// The queue's name.
    pub queue: String,
    /// The jobs' receipts.
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub receipts: Vec<String>,
    /// How long until they are ready again. The default doubles from 1s to 15m, with jitter.
    pub delay: Option<Span>,
    /// What went wrong. It is kept with the job.
    pub error: Option<String>,
    /// Makes the jobs dead now.
    #[serde(default)]
    pub dead: bool,
}

impl Operation for Retry {
    type Reply = Applied;
    describe!("queue.retry" in "queues", Once, queue);

    async fn run(self, node: &Node) -> Result<Applied> {
        let Self { queue, receipts, delay, error, dead } = self;
        if dead && delay.is_some() {
            return Err(Error::invalid("a dead job has no delay"));
        }
        let error: Option<Arc<str>> = error.map(|error| shorten(error).into());
        let failures = std::iter::repeat_with(|| {
            let next = match delay {
                _ if dead => NextAttempt::Never,
                Some(Span(delay)) => NextAttempt::After(delay),
                None => NextAttempt::Backoff { jitter: rand::random_range(0.75..=1.0) },
            };
            Settlement::Fail { next, error: error.clone() }
        });
        settle(node, &queue, receipts, failures).await
    }
}

fn shorten(error: String) -> String {
    if error.len() <= MAX_ERROR_BYTES {
        return error;
    }
    let (head, tail) = (MAX_ERROR_BYTES / 4, error.len() - MAX_ERROR_BYTES / 4 * 3);
    format!(
        "{}…{}",
        &error[..error.floor_char_boundary(head)],
        &error[error.ceil_char_boundary(tail)..]
    )
}

/// Gives jobs back without spending an attempt. They go behind the jobs that wait.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snooze {
    /// The queue's name.
    pub queue: String,
    /// The jobs' receipts.
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub receipts: Vec<String>,
    /// How long until they are ready again.
    #[serde(default)]
    pub delay: Span,
    /// Keeps their places instead, as for jobs that were received and never started.
    #[serde(default)]
    pub keep_place: bool,
}

impl Operation for Snooze {
    type Reply = Applied;
    describe!("queue.snooze" in "queues", Once, queue);

    async fn run(self, node: &Node) -> Result<Applied> {
        let snooze = Settlement::Snooze { delay: self.delay.0, keeps_place: self.keep_place };
        settle(node, &self.queue, self.receipts, std::iter::repeat(snooze)).await
    }
}

/// Makes the leases of running jobs last longer, and notes their progress.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extend {
    /// The queue's name.
    pub queue: String,
    /// The jobs' receipts, which stay valid.
    #[serde(deserialize_with = "crate::api::operation::capped")]
    pub receipts: Vec<String>,
    /// How long from now the leases last.
    #[serde(default = "default_ttl")]
    pub ttl: Span,
    /// Any JSON, up to 4 KiB, for those who look the jobs up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Box<RawValue>>,
    /// With `false` the leases end when they would have. The answer still tells whether each
    /// receipt holds its job.
    #[serde(default = "yes")]
    pub renew: bool,
}

fn yes() -> bool {
    true
}

impl Default for Extend {
    fn default() -> Self {
        let (queue, receipts, progress) = Default::default();
        Self { queue, receipts, ttl: default_ttl(), progress, renew: true }
    }
}

impl Operation for Extend {
    type Reply = Applied;
    describe!("queue.extend" in "queues", Repeatable, queue);

    async fn run(self, node: &Node) -> Result<Applied> {
        let ttl = self.renew.then_some(check_ttl(self.ttl)?);
        if let Some(progress) = &self.progress {
            check_bytes("progress", progress.get().len(), MAX_PROGRESS_BYTES)?;
            check_json("progress", progress)?;
        }
        let extend =
            Settlement::Extend { ttl, progress: self.progress.map(|json| json.get().into()) };
        settle(node, &self.queue, self.receipts, std::iter::repeat(extend)).await
    }
}
