//! `sundry queue work`

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::Args;
use nix::sys::signal::Signal;
use serde_json::value::{RawValue, to_raw_value};
use sundry::queue::{Failure, Job, JobContext, Worker};
use sundry::{Error, Result, Span, Sundry};

use crate::child::{Child, check_program};
use crate::context::Exit;
use crate::output::{Output, note};
use crate::process::{Signals, allow_many_files, is_stdout_closed};

/// `EX_DATAERR` of sysexits.h.
const BAD_JOB: Exit = Exit(65);
/// The time from SIGTERM to SIGKILL for a job that is cancelled, lost or timed out.
const GRACE: Duration = Duration::from_secs(2);

/// Run a command for each job, with the job's data on stdin
///
/// Exit 0 acks the job, 65 makes it dead, and all else retries it. SUNDRY_JOB_ID and
/// SUNDRY_ATTEMPT are set. The command is stopped if its job is cancelled or its lease is lost.
/// A first SIGINT or SIGTERM lets running jobs finish; a second kills them.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sundry queue work emails --concurrency 8 -- ./send.py
  sundry queue work invoices --timeout 5m --result -- ./render.py
  sundry queue work thumbnails --raw --until-empty -- sh -c 'mogrify -resize 10% \"$(cat)\"'")]
pub struct Work {
    /// The queue's name
    queue: String,
    /// How many jobs run at once
    #[arg(long, short = 'c', default_value_t = 1, value_name = "N")]
    concurrency: usize,
    /// How long a job stays hidden after this worker dies
    #[arg(long, default_value = "60s", value_name = "DURATION")]
    ttl: Span,
    /// Stop an attempt that takes longer, and count it as failed [default: no limit]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Keep the command's stdout as the job's result: as JSON if it is that, or else as a string
    #[arg(long)]
    result: bool,
    /// On this exit code, put the job off without spending an attempt
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..), value_name = "N")]
    snooze_exit_code: Option<u8>,
    /// For how long that puts it off
    #[arg(long, default_value = "1s", requires = "snooze_exit_code", value_name = "DURATION")]
    snooze_delay: Span,
    /// A pause between fetches
    #[arg(long, default_value = "0", value_name = "DURATION")]
    run_delay: Span,
    /// End when no job is ready, delayed or running; print totals; exit 1 if any died
    #[arg(long)]
    until_empty: bool,
    /// Pass a string without its quotes
    #[arg(long)]
    raw: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

struct Runner {
    work: Work,
    worker: Worker,
    /// Why the command cannot start, which is no job's fault.
    fault: OnceLock<Error>,
    has_lost_stdout: AtomicBool,
}

impl Work {
    pub async fn run(self, sundry: &Sundry, out: Output) -> Result<Exit> {
        check_program(&self.command)?;
        let worker = (sundry.queue(&self.queue).worker())
            .concurrency(self.concurrency)
            .ttl(self.ttl.0)
            .timeout(self.timeout.map_or(Duration::MAX, Duration::from))
            .run_delay(self.run_delay.0)
            // Starting a process takes longer than fetching a job.
            .prefetch(0)
            // The handler stops its command, and must not be dropped before that has ended.
            .grace(Duration::MAX);
        let worker = if self.until_empty { worker.until_empty() } else { worker };
        let mut signals = Signals::catch(&[Signal::SIGINT, Signal::SIGTERM])?;
        // A running job holds several files.
        if self.concurrency > 32 {
            allow_many_files();
        }
        let (fault, has_lost_stdout) = Default::default();
        let runner = Arc::new(Runner { work: self, worker, fault, has_lost_stdout });

        let mut stopped_by = None;
        let interrupted = async {
            stopped_by = Some(signals.next().await);
            note!("finishing the running jobs; another signal kills them");
            runner.worker.stop();
            signals.next().await
        };
        let watch_stdout = async {
            loop {
                runner.stops_for_stdout();
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let shared = runner.clone();
        let handler = move |job, context| shared.clone().handle(job, context);
        let totals = tokio::select! {
            totals = runner.worker.run_with(handler) => totals?,
            // The jobs' groups end with this process.
            signal = interrupted => return Ok(Exit::signalled(signal as i32)),
            never = watch_stdout => never,
        };
        if let Some(fault) = runner.fault.get() {
            return Err(fault.clone());
        }
        if runner.has_lost_stdout.load(Ordering::Relaxed) {
            note!("stopped, because nothing reads stdout any more");
            return Ok(Exit::CLOSED_PIPE);
        }
        if runner.work.until_empty {
            out.record(&totals)?;
            // A script must not take this for an empty queue.
            if let Some(signal) = stopped_by {
                return Ok(Exit::signalled(signal as i32));
            }
        }
        Ok(Exit::yes_if(totals.died == 0))
    }
}

impl Runner {
    /// Stops the worker if its stdout is closed, since every command that printed would then fail.
    fn stops_for_stdout(&self) -> bool {
        let is_lost = !self.work.result && is_stdout_closed();
        if is_lost {
            self.has_lost_stdout.store(true, Ordering::Relaxed);
            self.worker.stop();
        }
        is_lost
    }

    async fn handle(
        self: Arc<Self>,
        job: Job,
        context: JobContext,
    ) -> Result<Option<Box<RawValue>>, Failure> {
        if self.stops_for_stdout() {
            return Err(Failure::give_back());
        }
        let unquoted = self.work.raw.then(|| job.parse::<String>().ok()).flatten();
        let mut child = Child::new(&self.work.command);
        child.env("SUNDRY_JOB_ID", &job.id).env("SUNDRY_ATTEMPT", job.attempt);
        child.input(unquoted.unwrap_or_else(|| job.data.get().to_owned() + "\n")).relay_stderr();
        if self.work.result {
            child.capture_stdout();
        }
        let cancelled = async {
            context.cancelled().await;
            GRACE
        };
        let ended = child.run(cancelled).await.map_err(|fault| {
            _ = self.fault.set(fault);
            self.worker.stop();
            Failure::give_back()
        })?;
        let error = format!("{}\n{}", ended.status, ended.stderr);
        let (exit, stdout) = (ended.exit(), ended.stdout.map_err(Failure::permanent)?);
        match exit {
            Exit::YES => result_of(&stdout.bytes).map_err(Failure::permanent),
            _ if self.stops_for_stdout() => Err(Failure::give_back()),
            Exit(code) if Some(code) == self.work.snooze_exit_code => {
                Err(Failure::snooze(self.work.snooze_delay.0))
            }
            BAD_JOB => Err(Failure::permanent(error.trim_end())),
            _ => Err(error.trim_end().into()),
        }
    }
}

fn result_of(stdout: &[u8]) -> Result<Option<Box<RawValue>>> {
    let text = str::from_utf8(stdout).map_err(|_| {
        Error::invalid("the command's stdout is not UTF-8, so it cannot be a result")
    })?;
    if text.is_empty() {
        return Ok(None);
    }
    let as_string = |_| to_raw_value(text.strip_suffix('\n').unwrap_or(text));
    serde_json::from_str(text).or_else(as_string).map(Some).map_err(Error::internal)
}
