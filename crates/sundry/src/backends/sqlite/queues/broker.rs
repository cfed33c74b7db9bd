//! The `Broker` port.

use std::collections::VecDeque;

use async_trait::async_trait;
use rusqlite::Connection;

use super::index::Queue;
use super::open::{OpenQueues, job_topic};
use crate::backends::sqlite::transaction::Length;
use crate::base::error::{Error, Result};
use crate::base::time::{Clock, Timestamp};
use crate::ports::{
    Broker, Delivery, Found, JobState, List, Listener, Listing, NewMessage, Policy, PolicyChange,
    Pushed, Receipt, Receive, Received, Settlement, Summary, Topic,
};

/// A push of this many jobs may fill a commit.
const LONG_PUSH: usize = 2000;

/// A database with the queues' tables.
pub(crate) trait Host: Send + Sync {
    fn clock(&self) -> &Clock;

    /// Runs `work` in a transaction, and commits.
    fn write<T: Send + 'static>(
        &self,
        length: Length,
        work: impl FnOnce(&Connection, &mut OpenQueues) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send;

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T>;

    fn listen_to(&self, name: &str) -> Listener;
}

/// What a step does beside its work.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    None,
    /// It wakes waiting receivers if the queue has a cap, under which it may have made room.
    FreesRoom,
    Wakes,
    /// It also makes the queue.
    Creates,
}

/// Runs `step` in the next commit. A queue that does not exist gives `None`.
async fn change<T: Send + 'static>(
    host: &impl Host,
    name: &str,
    effect: Effect,
    length: Length,
    step: impl FnOnce(&mut Queue, Timestamp) -> Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let create = (effect == Effect::Creates).then(|| Policy::initial(name));
    let (name, clock) = (name.to_owned(), host.clock().clone());
    let work = move |sql: &Connection, queues: &mut OpenQueues| {
        let mut wakes = matches!(effect, Effect::Wakes | Effect::Creates);
        let result = queues.with(sql, &name, create, |queue| {
            let Policy { concurrency, group_concurrency, .. } = queue.header().policy;
            wakes |= effect == Effect::FreesRoom && concurrency.max(group_concurrency) > 0;
            step(queue, clock.now())
        });
        queues.changed.extend(wakes.then(|| Topic::of(&name)));
        result
    };
    host.write(length, work).await
}

/// Runs `step` on `state`, in one commit after another, until it says that it has finished.
async fn in_steps<S: Send + 'static>(
    host: &impl Host,
    name: &str,
    effect: Effect,
    mut state: S,
    step: impl Fn(&mut Queue, &mut S, Timestamp) -> Result<bool> + Copy + Send + 'static,
) -> Result<Option<S>> {
    let mut has_begun = false;
    loop {
        let one = move |queue: &mut Queue, now| Ok((step(queue, &mut state, now)?, state));
        match change(host, name, effect, Length::long_if(has_begun), one).await {
            Ok(Some((false, next))) => (state, has_begun) = (next, true),
            Ok(finished) => return Ok(finished.map(|(_, state)| state)),
            Err(error) if has_begun && effect != Effect::None => return Err(error.after_a_part()),
            Err(error) => return Err(error),
        }
    }
}

/// Applies `act` to each item, and gives its answers. With no queue they are all `false`.
async fn for_each<I: Send + 'static>(
    host: &impl Host,
    name: &str,
    effect: Effect,
    items: VecDeque<Option<I>>,
    act: fn(&mut Queue, I, Timestamp) -> Result<bool>,
) -> Result<Vec<bool>> {
    let count = items.len();
    let state = (items, Vec::with_capacity(count));
    let done = in_steps(host, name, effect, state, move |queue, (items, applied), now| {
        while queue.has_time()
            && let Some(item) = items.pop_front()
        {
            applied.push(item.map_or(Ok(false), |item| act(queue, item, now))?);
        }
        Ok(items.is_empty())
    });
    Ok(done.await?.map_or_else(|| vec![false; count], |(_, applied)| applied))
}

/// Applies `act` to the dead jobs or to all, and counts those that it applied to.
async fn for_all(
    host: &impl Host,
    name: &str,
    only_dead: bool,
    act: fn(&mut Queue, u64, Timestamp) -> Result<bool>,
) -> Result<Option<u64>> {
    if only_dead {
        catch_up(host, name).await?;
    }
    let state = (0, None, 0);
    let done =
        in_steps(host, name, Effect::Wakes, state, move |queue, (from, last, count), now| {
            // Jobs that are pushed meanwhile must not keep this going.
            let last = *last.get_or_insert(*queue.last_id);
            while queue.has_time() {
                let next = match only_dead {
                    true => queue.next_in(JobState::Dead, (0, *from))?.map(|(_, id)| id),
                    false => queue.next_job(*from)?.map(|(id, _)| id),
                };
                let Some(id) = next.filter(|&id| id <= last) else { return Ok(true) };
                (*from, *count) = (id + 1, *count + u64::from(act(queue, id, now)?));
            }
            Ok(false)
        });
    Ok(done.await?.map(|(.., count)| count))
}

/// Runs `query` on one snapshot of the queue.
fn look<T>(
    host: &impl Host,
    name: &str,
    query: impl FnOnce(&mut Queue, Timestamp) -> Result<T>,
) -> Result<Option<T>> {
    host.read(|sql| {
        let snapshot = sql.unchecked_transaction()?;
        OpenQueues::default().with(&snapshot, name, None, |queue| query(queue, host.clock().now()))
    })
}

/// Ends every delay and lease whose time is up, so that the states are true.
async fn catch_up(host: &impl Host, name: &str) -> Result<()> {
    if look(host, name, |queue, now| queue.is_behind(now))? == Some(true) {
        in_steps(host, name, Effect::None, (), |queue, (), now| queue.catch_up(now)).await?;
    }
    Ok(())
}

async fn sweep(host: &impl Host, name: &str) -> Result<()> {
    if look(host, name, |queue, now| queue.needs_sweep(now))? == Some(true) {
        in_steps(host, name, Effect::None, (), |queue, (), now| queue.sweep(now)).await?;
    }
    catch_up(host, name).await
}

fn parse_ids(ids: &[String]) -> VecDeque<Option<u64>> {
    ids.iter().map(|id| Receipt::parse_id(id)).collect()
}

#[async_trait]
impl<H: Host> Broker for H {
    async fn push(&self, queue: &str, messages: Vec<NewMessage>) -> Result<Vec<Pushed>> {
        let length = Length::long_if(messages.len() >= LONG_PUSH);
        let push = |queue: &mut Queue, now| Ok((queue.push(messages, now)?, !queue.has_time()));
        let pushed = change(self, queue, Effect::Creates, length, push).await?;
        let (ids, has_left_work) = pushed.unwrap_or_default();
        if has_left_work {
            // The push has succeeded. If this fails, whoever comes next does it.
            _ = sweep(self, queue).await;
        }
        Ok(ids
            .into_iter()
            .map(|(id, duplicate)| Pushed { id: id.to_string(), duplicate })
            .collect())
    }

    async fn receive(&self, queue: &str, mut request: Receive) -> Result<Received> {
        let (mut received, lease) = (Received::default(), rand::random());
        loop {
            let mut left = request.clone();
            let step = move |queue: &mut Queue, now| {
                let (mut leased, mut next_in) = (Vec::new(), None);
                // All due jobs must be marked ready first, or the oldest might be missed.
                let mut is_finished = queue.catch_up(now)?;
                while is_finished && left.count > 0 && left.max_bytes > 0 {
                    let Some(job) = queue.lease(&left, lease, now)? else {
                        next_in = queue.next_due()?.map(|due| due.since(now));
                        break;
                    };
                    left.count -= 1;
                    left.max_bytes = left.max_bytes.saturating_sub(job.2.len());
                    leased.push(job);
                    is_finished = left.count == 0 || queue.has_time();
                }
                Ok((leased, next_in, (!is_finished).then_some(left)))
            };
            let length = Length::long_if(!received.deliveries.is_empty());
            let (leased, next_in, left) =
                match change(self, queue, Effect::None, length, step).await {
                    Err(error) if received.deliveries.is_empty() => return Err(error),
                    step => step.ok().flatten().unwrap_or_default(),
                };
            received.deliveries.extend(leased.into_iter().map(|(receipt, attempt, body)| {
                Delivery { id: receipt.id.to_string(), body, attempt, receipt: receipt.to_string() }
            }));
            let Some(left) = left else { return Ok(Received { next_in, ..received }) };
            request = left;
        }
    }

    async fn settle(&self, queue: &str, receipts: Vec<(String, Settlement)>) -> Result<Vec<bool>> {
        let are_acks = receipts.iter().all(|(_, how)| matches!(how, Settlement::Ack { .. }));
        let effect = if are_acks { Effect::FreesRoom } else { Effect::Wakes };
        let parsed = receipts.into_iter().map(|(text, how)| Some((Receipt::parse(&text)?, how)));
        for_each(self, queue, effect, parsed.collect(), |queue, (receipt, how), now| {
            queue.settle(receipt, &how, now)
        })
        .await
    }

    async fn cancel(&self, queue: &str, ids: Vec<String>) -> Result<Vec<bool>> {
        let ids = parse_ids(&ids);
        for_each(self, queue, Effect::FreesRoom, ids, |queue, id, now| queue.cancel(id, now)).await
    }

    async fn lookup(&self, queue: &str, id: &str) -> Result<Option<Found>> {
        let Some(id) = Receipt::parse_id(id) else { return Ok(None) };
        let found = look(self, queue, |queue, now| {
            let status = queue.status(id)?.filter(|status| !status.is_forgotten(now));
            status.map(|status| queue.found(id, status.advanced(now).unwrap_or(status))).transpose()
        });
        Ok(found?.flatten())
    }

    async fn list(&self, queue: &str, request: List) -> Result<Listing> {
        // A page goes on after an id or, where the order is by time, after `time.id`.
        let parse = |after: &str| {
            let (time, id) = after.split_once('.').unwrap_or(("0", after));
            Some((time.parse().ok()?, Receipt::parse_id(id)? + 1))
        };
        let from = request.after.as_deref().map_or(Some((0, 0)), parse);
        let mut from =
            from.ok_or_else(|| Error::invalid("after must be the `next` of an earlier page"))?;
        sweep(self, queue).await?;
        let listing = look(self, queue, |queue, now| {
            let (mut messages, mut bytes, mut after) = (Vec::new(), 0, String::new());
            loop {
                let next = match request.state {
                    Some(state) => queue.next_in(state, from)?,
                    None => queue.next_job(from.1)?.map(|(id, _)| (0, id)),
                };
                let Some((time, id)) = next else { return Ok(Listing { messages, next: None }) };
                if messages.len() >= request.limit || bytes >= request.max_bytes {
                    return Ok(Listing { messages, next: Some(after) });
                }
                from = (time, id + 1);
                let status = queue.indexed_status(id)?;
                if !status.is_forgotten(now) {
                    let found = queue.found(id, status)?;
                    after = if time == 0 { id.to_string() } else { format!("{time}.{id}") };
                    bytes += found.size();
                    messages.push(found);
                }
            }
        });
        Ok(listing?.unwrap_or_default())
    }

    async fn summary(&self, queue: &str) -> Result<Option<Summary>> {
        catch_up(self, queue).await?;
        look(self, queue, |queue, now| {
            let mut age = |state| -> Result<_> {
                let first = queue.next_in(state, (0, 0))?;
                Ok(first.map(|(time, _)| now.since(Timestamp::from_micros(time))))
            };
            let (oldest_ready, oldest_running) = (age(JobState::Ready)?, age(JobState::Running)?);
            let (policy, depth) = (queue.header().policy, queue.header().depth());
            Ok(Summary { policy, depth, oldest_ready, oldest_running })
        })
    }

    async fn configure(&self, queue: &str, settings: PolicyChange) -> Result<Policy> {
        let policy = change(self, queue, Effect::Creates, Length::Short, move |queue, _| {
            queue.configure(settings);
            Ok(queue.header().policy)
        });
        policy.await?.ok_or_else(|| Error::internal("the queue was not made"))
    }

    async fn redrive(&self, queue: &str, ids: Option<Vec<String>>) -> Result<u64> {
        let redrive = |queue: &mut Queue, id, now| queue.redrive(id, now);
        let Some(ids) = ids else {
            return Ok(for_all(self, queue, true, redrive).await?.unwrap_or(0));
        };
        let applied = for_each(self, queue, Effect::Wakes, parse_ids(&ids), redrive).await?;
        Ok(applied.into_iter().map(u64::from).sum())
    }

    async fn purge(&self, queue: &str, only_dead: bool) -> Result<u64> {
        Ok(for_all(self, queue, only_dead, |queue, id, _| queue.purge(id)).await?.unwrap_or(0))
    }

    async fn drop_queue(&self, queue: &str) -> Result<Option<u64>> {
        let purged = for_all(self, queue, false, |queue, id, _| queue.purge(id)).await?;
        let (name, policy) = (queue.to_owned(), Policy::initial(queue));
        let rest = async {
            // The keys that are left are of jobs that were acked, or of jobs pushed meanwhile.
            let reset = in_steps(self, queue, Effect::Wakes, 0, move |queue, from, _| {
                while queue.has_time() {
                    let Some(unique) = queue.next_unique(*from)? else {
                        let header = &mut queue.contents.header;
                        (header.policy, header.next_group_to_check) = (policy, Some(0));
                        return Ok(true);
                    };
                    if queue.status(unique.id)?.is_none() {
                        queue.free_unique(unique.id)?;
                    }
                    *from = unique.id + 1;
                }
                Ok(false)
            });
            reset.await?;
            self.write(Length::Short, move |sql, queues| queues.delete_if_empty(sql, &name)).await
        };
        rest.await.map(|()| purged).map_err(Error::after_a_part)
    }

    async fn queues(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.read(|sql| {
            let mut select = sql.prepare_cached(
                "SELECT name FROM queue_headers
                 WHERE name >= max(?1, ?2) AND name != ?2 AND name < ?1 || x'FF'
                 ORDER BY name LIMIT ?3",
            )?;
            let names = select.query_map((prefix, after.unwrap_or(""), limit), |row| row.get(0))?;
            Ok(names.collect::<Result<_, _>>()?)
        })
    }

    fn listen(&self, queue: &str) -> Result<Listener> {
        Ok(self.listen_to(queue))
    }

    fn listen_to_message(&self, queue: &str, id: &str) -> Result<Listener> {
        Ok(self.listen_to(&job_topic(queue, Receipt::parse_id(id).unwrap_or(0))))
    }

    async fn sweep(&self) -> Result<()> {
        let mut after = None;
        loop {
            let mut names = self.queues("", after.as_deref(), 100).await?;
            for name in &names {
                sweep(self, name).await?;
            }
            after = names.pop();
            if after.is_none() {
                return Ok(());
            }
            tokio::task::yield_now().await;
        }
    }
}
