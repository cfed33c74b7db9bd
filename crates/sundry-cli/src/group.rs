//! Runs users' commands in a process group that cannot outlive this process.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use futures_util::future::select_all;
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use sundry::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Exit;

/// Leads the group, and kills it when its input ends with no word, as it does when this process
/// dies in any way. It prints a line when it is ready, and whenever a member wants the terminal.
/// It undoes Ctrl-Z, which would leave a lease held for nothing.
const WATCHDOG: &str = r#"
trap '' HUP INT QUIT TERM USR1 USR2 PIPE
trap 'woken=1; echo' TTIN TTOU
trap 'woken=1; kill -s CONT 0' TSTP
echo
while woken=; ! read -r word; do [ "$woken" ] || kill -s KILL 0; done
"#;

/// Dropping it kills all that runs in it.
pub struct Group {
    id: Pid,
    watchdog: Child,
    terminal_requests: tokio::sync::Mutex<ChildStdout>,
}

impl Group {
    pub async fn start() -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut watchdog = shell.spawn().map_err(|error| Error::from(error).at("/bin/sh"))?;
        let (id, mut lines) =
            watchdog.id().zip(watchdog.stdout.take()).expect("it has just started");
        lines.read_u8().await?;
        Ok(Self { id: Pid::from_raw(id as i32), watchdog, terminal_requests: lines.into() })
    }

    /// A program and its arguments, to run in this group with no shell between.
    pub fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).process_group(self.id.as_raw());
        command
    }

    pub fn signal(&self, signal: Signal) {
        _ = killpg(self.id, signal);
        // A stopped process would not see it.
        _ = killpg(self.id, Signal::SIGCONT);
    }

    /// Runs `work`, and hands the terminal to the group if a member asks for it meanwhile.
    pub async fn sharing_terminal<T>(&self, work: impl Future<Output = T>) -> T {
        let hand_over = async {
            let mut requests = self.terminal_requests.lock().await;
            while requests.read_u8().await.is_ok() {
                if pass_terminal(getpgrp(), self.id).is_some() {
                    self.signal(Signal::SIGCONT);
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = hand_over => never,
        }
    }

    /// Lets what a command has left in the background live on.
    pub async fn dismiss(mut self) {
        if let Some(input) = &mut self.watchdog.stdin {
            _ = input.write_all(b"done\n").await;
        }
        _ = self.watchdog.wait().await;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        pass_terminal(self.id, getpgrp());
    }
}

fn pass_terminal(from: Pid, to: Pid) -> Option<()> {
    let terminal =
        File::open("/dev/tty").ok().filter(|terminal| tcgetpgrp(terminal) == Ok(from))?;
    // Otherwise touching the terminal from the background would stop this process.
    SigSet::from(Signal::SIGTTOU).thread_block().ok()?;
    tcsetpgrp(&terminal, to).ok()
}

/// Signals that this process catches from now on.
pub struct Signals(Vec<(Signal, tokio::signal::unix::Signal)>);

impl Signals {
    pub fn catch(signals: &[Signal]) -> Result<Self> {
        let catch = |&which: &Signal| Ok((which, signal(SignalKind::from_raw(which as i32))?));
        signals.iter().map(catch).collect::<Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let arrivals = self.0.iter_mut().map(|(which, stream)| {
            Box::pin(async move {
                stream.recv().await;
                *which
            })
        });
        select_all(arrivals).await.0
    }
}

/// A command's end, as a shell would report it.
pub fn exit_of(status: ExitStatus) -> Exit {
    Exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

pub fn cannot_run(words: &[OsString], cause: std::io::Error) -> Error {
    Error::invalid(format!("cannot run {:?}: {cause}", words[0]))
}
