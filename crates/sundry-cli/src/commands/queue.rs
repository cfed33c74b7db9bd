//! `sundry queue`

use std::collections::BTreeSet;

use clap::{Args, Subcommand};
use serde_json::value::RawValue;
use sundry::queue::{
    Ack, Applied, Cancel, DropQueue, Extend, JobState, ListDead, ListJobs, ListQueues, Pause,
    Purge, Redrive, Resume, Retry, SetQueue, ShowQueue, Snooze,
};
use sundry::{Result, Span, Sundry};

use super::{queue_push, queue_work};
use crate::context::{Context, Exit};
use crate::input;
use crate::output::{Paging, note};

#[derive(Subcommand)]
pub enum Queue {
    Push(queue_push::Push),
    Work(queue_work::Work),
    /// Lease the next ready jobs, and print each as a line of JSON. Exits 1 if there is none
    #[command(visible_alias = "pop")]
    #[command(after_help = "Example:\n  sundry queue receive emails --count 10 --wait 20s")]
    Receive {
        /// The queue's name
        queue: String,
        /// The most jobs to take
        #[arg(long, short = 'n', default_value_t = 1, value_name = "N")]
        count: usize,
        /// How long the lease lasts
        #[arg(long, default_value = "60s", value_name = "DURATION")]
        ttl: Span,
        /// How long to wait for a first job
        #[arg(long, default_value = "0", value_name = "DURATION")]
        wait: Span,
        /// Who receives the jobs, for `sundry queue job` to show
        #[arg(long, value_name = "NAME")]
        worker: Option<String>,
    },
    /// Mark jobs as done. Exits 1 if a lease had run out
    #[command(after_help = "Example:\n  sundry queue ack emails \"$RECEIPT\"")]
    Ack {
        #[command(flatten)]
        jobs: Leased,
        /// Kept with the jobs' outcomes
        #[arg(long, value_name = "JSON", value_parser = input::json, allow_negative_numbers = true)]
        result: Option<Box<RawValue>>,
    },
    /// Give jobs back for another attempt. Exits 1 if a lease had run out
    #[command(
        after_help = "Example:\n  sundry queue retry emails \"$RECEIPT\" --delay 5m --error 'mailbox full'"
    )]
    Retry {
        #[command(flatten)]
        jobs: Leased,
        /// How long until they are ready [default: doubles from 1s to 15m]
        #[arg(long, value_name = "DURATION")]
        delay: Option<Span>,
        /// What went wrong. It is kept with the job
        #[arg(long, value_name = "TEXT")]
        error: Option<String>,
        /// Make the jobs dead now
        #[arg(long)]
        dead: bool,
    },
    /// Give jobs back without spending an attempt, behind the jobs that wait
    #[command(after_help = "Example:\n  sundry queue snooze emails \"$RECEIPT\" --delay 10m")]
    Snooze {
        #[command(flatten)]
        jobs: Leased,
        /// How long until they are ready
        #[arg(long, default_value = "0", value_name = "DURATION")]
        delay: Span,
        /// Keep their places instead, as for jobs that were never started
        #[arg(long)]
        keep_place: bool,
    },
    /// Make leases last longer. Exits 1 if one had run out
    #[command(after_help = "Example:\n  sundry queue extend emails \"$RECEIPT\" --ttl 5m")]
    Extend {
        #[command(flatten)]
        jobs: Leased,
        /// How long from now the leases last
        #[arg(long, default_value = "60s", value_name = "DURATION")]
        ttl: Span,
        /// For `sundry queue job` to show. Up to 4 KiB
        #[arg(long, value_name = "JSON", value_parser = input::json, allow_negative_numbers = true)]
        progress: Option<Box<RawValue>>,
    },
    /// Show a job, with its state, error and result
    #[command(after_help = "Example:\n  sundry queue job emails 1234 --wait 30s")]
    Job {
        /// The queue's name
        queue: String,
        /// From `sundry queue push`
        id: String,
        /// Wait this long for the job to be done, dead or cancelled. Exits 1 unless it is done
        #[arg(long, value_name = "DURATION")]
        wait: Option<Span>,
    },
    /// List a queue's jobs. That spends no attempt
    #[command(after_help = "Example:\n  sundry queue jobs emails --state running")]
    Jobs {
        /// The queue's name
        queue: String,
        /// ready, delayed, running, dead, done or cancelled
        #[arg(long)]
        state: Option<JobState>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Cancel jobs. Exits 1 if one is unknown or has finished
    #[command(after_help = "Example:\n  sundry queue cancel emails 1234")]
    Cancel {
        /// The queue's name
        queue: String,
        /// From `sundry queue push`
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Show a queue's counts and settings
    #[command(after_help = "Example:\n  sundry queue show emails")]
    Show {
        /// The queue's name
        queue: String,
    },
    /// List the queues
    #[command(after_help = "Example:\n  sundry queue list")]
    List(Paging),
    /// Change a queue's settings, and show them
    #[command(after_help = "Example:\n  sundry queue set emails --max-attempts 3")]
    Set {
        /// The queue's name
        queue: String,
        /// After this many attempts a job is dead. It starts at 10
        #[arg(long, value_name = "N")]
        max_attempts: Option<u32>,
        /// How long a finished job can be looked up. It starts at 1d, and on AWS at 0
        #[arg(long, value_name = "DURATION")]
        keep: Option<Span>,
        /// The most jobs that run at once, on all workers together. 0 lifts the cap
        #[arg(long, value_name = "N")]
        concurrency: Option<u32>,
        /// The same for each group. With 1, a group's jobs also run in order
        #[arg(long, value_name = "N")]
        group_concurrency: Option<u32>,
    },
    /// Hand out no jobs. Pushes and running jobs go on
    #[command(after_help = "Example:\n  sundry queue pause emails")]
    Pause {
        /// The queue's name
        queue: String,
    },
    /// Let a paused queue hand out jobs again
    #[command(after_help = "Example:\n  sundry queue resume emails")]
    Resume {
        /// The queue's name
        queue: String,
    },
    /// List the dead jobs, with their last errors
    #[command(after_help = "Example:\n  sundry queue dead emails")]
    Dead {
        /// The queue's name
        queue: String,
        #[command(flatten)]
        paging: Paging,
    },
    /// Make dead jobs ready again
    #[command(
        after_help = "Examples:\n  sundry queue redrive emails\n  sundry queue redrive emails --id 17"
    )]
    Redrive {
        /// The queue's name
        queue: String,
        /// Only this job. Repeat it for more
        #[arg(long = "id", value_name = "ID")]
        ids: Option<Vec<String>>,
    },
    /// Delete every job and outcome, and free the jobs' unique keys
    #[command(after_help = "Example:\n  sundry queue purge emails --dead")]
    Purge {
        /// The queue's name
        queue: String,
        /// Only the dead jobs
        #[arg(long)]
        dead: bool,
    },
    /// Remove a queue with its jobs, settings and schedules
    #[command(after_help = "Example:\n  sundry queue drop emails")]
    Drop {
        /// The queue's name
        queue: String,
    },
}

#[derive(Args)]
pub struct Leased {
    /// The queue's name
    queue: String,
    /// From `sundry queue receive`
    #[arg(required = true, value_name = "RECEIPT")]
    receipts: Vec<String>,
}

impl Queue {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (sundry, out) = (cx.open().await?, cx.out);
        match self {
            Self::Push(push) => push.run(&sundry, out).await,
            Self::Work(work) => work.run(&sundry, out).await,
            Self::Receive { queue, count, ttl, wait, worker } => {
                let queue = sundry.queue(queue);
                let jobs = queue.receive_as(worker.as_deref(), count, ttl.0, wait.0).await?;
                // In JSON a line break can only be white space.
                let lines = jobs
                    .iter()
                    .flat_map(serde_json::to_string)
                    .map(|job| job.replace(['\n', '\r'], " "));
                out.either(&jobs, lines)?;
                Ok(Exit::yes_if(!jobs.is_empty()))
            }
            Self::Ack { jobs: Leased { queue, receipts }, result } => {
                settled(cx, sundry.call(Ack { queue, receipts, result, ..Ack::default() }).await?)
            }
            Self::Retry { jobs: Leased { queue, receipts }, delay, error, dead } => {
                settled(cx, sundry.call(Retry { queue, receipts, delay, error, dead }).await?)
            }
            Self::Snooze { jobs: Leased { queue, receipts }, delay, keep_place } => {
                settled(cx, sundry.call(Snooze { queue, receipts, delay, keep_place }).await?)
            }
            Self::Extend { jobs: Leased { queue, receipts }, ttl, progress } => settled(
                cx,
                sundry.call(Extend { queue, receipts, ttl, progress, renew: true }).await?,
            ),
            Self::Job { queue, id, wait } => {
                let job = sundry.queue(queue).wait_for(&id, wait.unwrap_or_default().0).await?;
                out.record(&job)?;
                Ok(Exit::yes_if(wait.is_none() || job.state == JobState::Done))
            }
            Self::Jobs { queue, state, paging } => {
                note_if_missing(&sundry, &queue).await;
                out.listing(paging, |after, limit| {
                    sundry.call(ListJobs { queue: queue.clone(), state, after, limit })
                })
                .await
            }
            Self::Cancel { queue, ids } => {
                let reply = sundry.call(Cancel { queue, ids: ids.clone() }).await?;
                report(cx, reply, |at| format!("job {} is unknown, or has finished", ids[at]))
            }
            Self::Show { queue } => {
                let queue = sundry.call(ShowQueue { queue }).await?;
                if !queue.exists {
                    note!("there is no queue {}; the first push makes it", queue.name);
                }
                out.record(&queue)
            }
            Self::List(paging) => {
                out.listing(paging, |after, limit| sundry.call(ListQueues { after, limit })).await
            }
            Self::Set { queue, max_attempts, keep, concurrency, group_concurrency } => {
                let set = SetQueue { queue, max_attempts, keep, concurrency, group_concurrency };
                out.record(&sundry.call(set).await?)
            }
            Self::Pause { queue } => out.quietly(&sundry.call(Pause { queue }).await?),
            Self::Resume { queue } => out.quietly(&sundry.call(Resume { queue }).await?),
            Self::Dead { queue, paging } => {
                note_if_missing(&sundry, &queue).await;
                out.listing(paging, |after, limit| {
                    sundry.call(ListDead { queue: queue.clone(), after, limit })
                })
                .await
            }
            Self::Redrive { queue, ids } => {
                note_if_missing(&sundry, &queue).await;
                let asked = BTreeSet::from_iter(ids.iter().flatten()).len() as u64;
                let reply = sundry.call(Redrive { queue, ids }).await?;
                out.record(&reply)?;
                Ok(Exit::yes_if(reply.redriven >= asked))
            }
            Self::Purge { queue, dead } => {
                note_if_missing(&sundry, &queue).await;
                out.record(&sundry.call(Purge { queue, dead }).await?)
            }
            Self::Drop { queue } => out.record(&sundry.call(DropQueue { queue }).await?),
        }
    }
}

/// A mistyped name would look like an empty queue. A token may not have the right to ask.
async fn note_if_missing(sundry: &Sundry, queue: &str) {
    if sundry.call(ShowQueue { queue: queue.into() }).await.is_ok_and(|shown| !shown.exists) {
        note!("there is no queue {queue}");
    }
}

fn settled(cx: &Context, reply: Applied) -> Result<Exit> {
    report(cx, reply, |at| format!("receipt {} is unknown, or its lease has run out", at + 1))
}

fn report(cx: &Context, reply: Applied, why_not: impl Fn(usize) -> String) -> Result<Exit> {
    for (at, _) in reply.applied.iter().enumerate().filter(|(_, applied)| !**applied) {
        note!("{}", why_not(at));
    }
    cx.out.quietly(&reply)?;
    Ok(Exit::yes_if(!reply.applied.contains(&false)))
}
