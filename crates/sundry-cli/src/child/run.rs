//! Runs a command to its end. If it exits by itself, what it leaves in the background lives on.
//! If it is killed or told to end, all that it started is stopped before the caller goes on, and
//! so before the caller gives up its lease.

use std::ffi::OsString;
use std::future::pending;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use nix::sys::signal::Signal::{self, SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use nix::sys::signal::kill;
use sundry::{Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::descendants::Descendants;
use super::group::Group;
use super::pipes::{Printed, Stderr, Stdout};
use crate::output::note;
use crate::process::{Exit, Signals};

/// The time from SIGTERM to SIGKILL, while the lease is still held.
const GRACE: Duration = Duration::from_secs(5);
/// How long to wait for a process that SIGKILL does not end, such as another user's.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

/// A command that is ready to run: a program with its arguments, and no shell.
pub struct Child {
    command: Command,
    input: Option<String>,
    signals: Option<Signals>,
}

/// How a command ended.
pub struct Ended {
    pub status: ExitStatus,
    /// Whether the caller stopped it.
    pub was_stopped: bool,
    /// Empty unless it was captured. An error if it was too long.
    pub stdout: Result<Printed>,
    /// The end of it, if it was relayed.
    pub stderr: String,
}

impl Ended {
    /// The exit code, as a shell would report it.
    pub fn exit(&self) -> Exit {
        self.status.signal().map_or(Exit(self.status.code().unwrap_or(1) as u8), Exit::signalled)
    }
}

impl Child {
    pub fn new(words: &[OsString]) -> Self {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        Self { command, input: None, signals: None }
    }

    pub fn env(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.command.env(name, value.to_string());
        self
    }

    /// Text for its stdin, which it need not read.
    pub fn input(&mut self, input: String) -> &mut Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(input);
        self
    }

    pub fn capture_stdout(&mut self) -> &mut Self {
        self.command.stdout(Stdio::piped());
        self
    }

    pub fn relay_stderr(&mut self) -> &mut Self {
        self.command.stderr(Stdio::piped());
        self
    }

    /// Passes these signals on to its process group.
    pub fn pass_on(&mut self, signals: Signals) -> &mut Self {
        self.signals = Some(signals);
        self
    }

    /// Runs the command. If `stop` returns first, the command and its descendants get SIGTERM, and
    /// SIGKILL after the time that `stop` returned. Dropping the future kills them.
    pub async fn run(&mut self, stop: impl Future<Output = Duration>) -> Result<Ended> {
        let mut group = Group::start().await?;
        let spawned = group.spawn(&mut self.command).await;
        let (mut child, mut descendants) =
            spawned.map_err(|cause| cannot_run(self.command.as_std().get_program(), cause))?;
        let feeding = child.stdin.take().zip(self.input.take()).map(|(mut stdin, input)| {
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await })
        });
        let mut stdout = child.stdout.take().map(Stdout::capture);
        let stderr = child.stderr.take().map(Stderr::relay);

        let mut stop = pin!(stop.fuse());
        let (mut asked_to_end, mut was_stopped) = (None, false);
        let watch = async {
            loop {
                tokio::select! {
                    biased;
                    status = child.wait() => {
                        let is_killed = asked_to_end.is_some() || status.is_ok_and(was_killed);
                        return is_killed.then_some(GRACE);
                    }
                    grace = &mut stop => {
                        was_stopped = true;
                        return Some(grace);
                    }
                    Some(()) = OptionFuture::from(stdout.as_mut().map(Stdout::overflows)) => {
                        return Some(GRACE);
                    }
                    Some(signal) = OptionFuture::from(self.signals.as_mut().map(Signals::next)) => {
                        if [SIGINT, SIGQUIT, SIGTERM].contains(&signal) {
                            asked_to_end = Some(signal);
                            // Noted now, while their parents are alive.
                            descendants.running();
                        }
                        group.signal(signal);
                    }
                }
            }
        };
        if let Some(grace) = group.sharing_terminal(watch).await {
            terminate(&group, &mut descendants, asked_to_end == Some(SIGTERM));
            let all_ended = async {
                _ = child.wait().await;
                while !descendants.running().is_empty() {
                    sleep(POLL).await;
                }
            };
            tokio::select! {
                _ = timeout(grace, all_ended) => {}
                () = stop.then(sleep) => {}
            }
            kill_all(&group, &mut descendants).await;
        }
        let status = child.wait().await?;
        group.dismiss().await;
        feeding.inspect(|task| task.abort());
        let (stdout, stderr) = (stdout.map(Stdout::finish), stderr.map(Stderr::finish));
        let (stdout, stderr) = tokio::join!(OptionFuture::from(stdout), OptionFuture::from(stderr));
        let (stdout, stderr) =
            (stdout.unwrap_or(Ok(Printed::default())), stderr.unwrap_or_default());
        Ok(Ended { status, was_stopped, stdout, stderr })
    }
}

/// A wrapper such as a shell reports a killed program as 128 plus the signal.
fn was_killed(status: ExitStatus) -> bool {
    status.code().is_none_or(|code| Signal::try_from(code - 128).is_ok())
}

/// Sends each process one SIGTERM, since many programs take a second as an order to quit at once.
fn terminate(group: &Group, descendants: &mut Descendants, has_group_had_it: bool) {
    for process in descendants.running().iter().filter(|it| !group.reaches(it.group)) {
        _ = kill(process.id, SIGTERM).and_then(|()| kill(process.id, SIGCONT));
    }
    if !has_group_had_it {
        group.signal(SIGTERM);
    }
}

async fn kill_all(group: &Group, descendants: &mut Descendants) {
    let mut left = descendants.running();
    group.signal(SIGKILL);
    let until_gone = async {
        while !left.is_empty() {
            left.iter().for_each(|process| _ = kill(process.id, SIGKILL));
            sleep(POLL).await;
            left = descendants.running();
        }
    };
    _ = timeout(KILL_TIMEOUT, until_gone).await;
    left.iter().for_each(|it| note!("cannot kill process {}, which the command started", it.id));
}

/// Runs a command for what it prints. If it fails, the answer is its exit code.
pub async fn output_of(words: &[OsString]) -> Result<Result<Printed, Exit>> {
    let ended = Child::new(words).capture_stdout().run(pending()).await?;
    let (exit, output) = (ended.exit(), ended.stdout?);
    Ok(if exit == Exit::YES { Ok(output) } else { Err(exit) })
}

/// Fails unless the command's program is an executable file.
pub fn check_program(words: &[OsString]) -> Result<()> {
    let program = Path::new(&words[0]);
    let can_run = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let is_there = match std::env::var_os("PATH") {
        _ if program.components().count() > 1 => can_run(program),
        Some(folders) => std::env::split_paths(&folders).any(|at| can_run(&at.join(program))),
        None => true,
    };
    if is_there { Ok(()) } else { Err(cannot_run(&words[0], "there is no such executable file")) }
}

fn cannot_run(program: &std::ffi::OsStr, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot run {program:?}: {cause}"))
}
