//! Operations whose type is known only at run time, and batches of them.

use std::any::Any;
use std::hash::BuildHasher;
use std::task::Poll;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, poll};
use hashbrown::{DefaultHashBuilder, HashMap};

use super::{Effect, Operation};
use crate::error::{Error, Result};
use crate::handle::Sundry;

/// Any [`Operation`], with its type erased. [`parse_operation`](crate::parse_operation)
/// makes one from JSON.
pub trait AnyOperation: Any + Send + Sync {
    /// See [`Operation::NAME`].
    fn name(&self) -> &'static str;
    /// See [`Operation::BLOCK`].
    fn block(&self) -> &'static str;
    /// See [`Operation::EFFECT`].
    fn effect(&self) -> Effect;
    /// See [`Operation::subject`].
    fn acts_on(&self) -> Option<&str>;
    /// Runs it, and gives the reply as JSON.
    fn call_json(self: Box<Self>, sundry: &Sundry) -> BoxFuture<'_, Result<Vec<u8>>>;
}

impl<O: Operation> AnyOperation for O {
    fn name(&self) -> &'static str {
        O::NAME
    }

    fn block(&self) -> &'static str {
        O::BLOCK
    }

    fn effect(&self) -> Effect {
        O::EFFECT
    }

    fn acts_on(&self) -> Option<&str> {
        self.subject()
    }

    fn call_json(self: Box<Self>, sundry: &Sundry) -> BoxFuture<'_, Result<Vec<u8>>> {
        Box::pin(async move {
            serde_json::to_vec(&sundry.dispatch(*self).await?).map_err(Error::internal)
        })
    }
}

/// Once a batch's replies pass this size, its remaining operations are refused unrun.
const MAX_REPLY_BYTES: usize = 64 << 20;

type Boxed = Box<dyn AnyOperation>;

/// Runs a batch, and gives each reply as JSON in the same order. Operations on one subject
/// run in order, and the rest at once, so that they share commits. An entry that is already
/// an error stays one.
pub async fn run_batch(sundry: &Sundry, batch: Vec<Result<Boxed>>) -> Vec<Result<Vec<u8>>> {
    let mut replies = Replies { all: Vec::with_capacity(batch.len()), bytes: 0 };
    let hasher = DefaultHashBuilder::default();
    // For each subject with an operation under way, those that must follow it.
    let mut behind: HashMap<u64, std::collections::VecDeque<(usize, Boxed)>> = HashMap::new();
    let mut running = FuturesUnordered::new();
    let tagged = |at: usize, lane: u64, reply| async move { (at, lane, reply.await) };

    for (at, entry) in batch.into_iter().enumerate() {
        replies.all.push(Ok(Vec::new()));
        let operation = match entry {
            Ok(operation) => operation,
            Err(error) => {
                replies.set(at, Err(error));
                continue;
            }
        };
        let lane = hasher.hash_one((operation.block(), operation.acts_on()));
        if let Some(line) = behind.get_mut(&lane) {
            line.push_back((at, operation));
            continue;
        }
        let mut reply = replies.start(sundry, operation);
        match poll!(&mut reply) {
            Poll::Ready(reply) => replies.set(at, reply),
            Poll::Pending => {
                behind.insert(lane, Default::default());
                running.push(tagged(at, lane, reply));
            }
        }
    }
    while let Some((at, lane, reply)) = running.next().await {
        replies.set(at, reply);
        if let Some((at, operation)) = behind.get_mut(&lane).and_then(|line| line.pop_front()) {
            running.push(tagged(at, lane, replies.start(sundry, operation)));
        }
    }
    replies.all
}

struct Replies {
    all: Vec<Result<Vec<u8>>>,
    bytes: usize,
}

impl Replies {
    fn start<'a>(&self, sundry: &'a Sundry, operation: Boxed) -> BoxFuture<'a, Result<Vec<u8>>> {
        if self.bytes <= MAX_REPLY_BYTES {
            return operation.call_json(sundry);
        }
        let refusal = "not run: the replies before it fill 64 MiB; send a smaller batch";
        Box::pin(std::future::ready(Err(Error::too_large(refusal))))
    }

    fn set(&mut self, at: usize, reply: Result<Vec<u8>>) {
        self.bytes += reply.as_ref().map_or(0, Vec::len);
        self.all[at] = reply;
    }
}
