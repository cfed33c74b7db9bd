//! Reads a command's stdout and stderr. A process that the command leaves in the background may
//! hold them open for ever, so the wait for their end is short. They are still read after that,
//! so that such a process does not die of SIGPIPE.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use sundry::bounds::MAX_VALUE_BYTES;
use sundry::{Error, Result};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::output::note;

const KEPT_STDERR_BYTES: usize = 2000;
/// Long enough for a filter to finish, as in `exec > >(sort)`.
const STDOUT_WAIT: Duration = Duration::from_secs(1);
const STDERR_WAIT: Duration = Duration::from_millis(200);

/// What has been read so far. The sender is dropped when the pipe ends.
type Read = watch::Receiver<Vec<u8>>;

/// Returns whether the pipe ended in time.
async fn wait_for_end(read: &mut Read, limit: Duration) -> bool {
    timeout(limit, async { while read.changed().await.is_ok() {} }).await.is_ok()
}

/// What a command printed.
#[derive(Default)]
pub struct Printed {
    pub bytes: Bytes,
    /// Whether a process that it left behind could still have printed more.
    pub is_open: bool,
}

/// Keeps a command's stdout, up to the size of a value.
pub struct Stdout(Read);

impl Stdout {
    pub fn capture(mut pipe: ChildStdout) -> Self {
        let (sender, read) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut chunk = [0; 8192];
            while let Ok(size @ 1..) = pipe.read(&mut chunk).await {
                if sender.borrow().len() <= MAX_VALUE_BYTES {
                    sender.send_modify(|bytes| bytes.extend_from_slice(&chunk[..size]));
                }
            }
        });
        Self(read)
    }

    /// Returns if the command prints too much.
    pub async fn overflows(&mut self) {
        if self.0.wait_for(|bytes| bytes.len() > MAX_VALUE_BYTES).await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn finish(mut self) -> Result<Printed> {
        let is_open = !wait_for_end(&mut self.0, STDOUT_WAIT).await;
        if is_open {
            note!("the command left a process that holds its stdout; later output is ignored");
        }
        match &*self.0.borrow() {
            bytes if bytes.len() <= MAX_VALUE_BYTES => {
                Ok(Printed { bytes: Bytes::copy_from_slice(bytes), is_open })
            }
            _ => Err(Error::too_large(format!("the command printed over {MAX_VALUE_BYTES} bytes"))),
        }
    }
}

/// Passes a command's stderr on, and keeps its end.
pub struct Stderr(Read);

impl Stderr {
    pub fn relay(mut pipe: ChildStderr) -> Self {
        let (sender, read) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut chunk = [0; 8192];
            while let Ok(size @ 1..) = pipe.read(&mut chunk).await {
                sender.send_modify(|tail| {
                    tail.extend_from_slice(&chunk[..size]);
                    tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
                });
                // Off this thread, so that a slow reader does not hold up the extension of leases.
                _ = spawn_blocking(move || std::io::stderr().write_all(&chunk[..size])).await;
            }
        });
        Self(read)
    }

    pub async fn finish(mut self) -> String {
        wait_for_end(&mut self.0, STDERR_WAIT).await;
        String::from_utf8_lossy(&self.0.borrow()).into_owned()
    }
}
