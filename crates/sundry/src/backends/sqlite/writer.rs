//! Decides which thread commits.
//!
//! The caller does, together with whatever else is waiting, if it may block or if the commit
//! needs no sync. Otherwise, and for what arrives meanwhile, the writer's own thread does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::committer::{Committer, Leader, Request, Setup, fail_all};
use super::schema::Role;
use crate::base::batcher::{Backlog, may_block, yield_once};
use crate::base::error::Result;
use crate::ports::{Answer, Pause};

/// After this long with no write for its thread, the writer looks for space to give back.
const IDLE: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    backlog: Backlog<(), Request, Answer>,
    shared: Arc<Shared>,
    messages: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    setup: Arc<Setup>,
    /// `None` before the first commit, and after the files were closed.
    committer: Mutex<Option<Committer>>,
    /// Whether a commit may have freed pages since the last check.
    may_shrink: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shrink {
    IfMuchIsFree,
    Always,
}

enum Message {
    Lead(Leader),
    /// A caller has set `may_shrink`.
    Committed,
    Close,
}

impl Writer {
    pub fn start(setup: Arc<Setup>) -> Result<Self> {
        let (committer, may_shrink) = Default::default();
        let (shared, (messages, inbox)) =
            (Arc::new(Shared { setup, committer, may_shrink }), channel());
        let (thread, own) =
            (std::thread::Builder::new().name("sundry-writer".into()), shared.clone());
        let thread = Some(thread.spawn(move || own.run(&inbox))?);
        Ok(Self { backlog: Backlog::default(), shared, messages, thread })
    }

    pub async fn submit(&self, request: Request) -> Result<Answer> {
        let may_block = may_block();
        let is_unsynced_update =
            self.shared.setup.role != Role::State && matches!(request, Request::Update(..));
        let answer = self.backlog.push((), request)?;
        // It comes before `lead`, since a leader that is never polled again would block every write.
        yield_once().await;
        if let Some(mut leader) = self.backlog.lead(()) {
            if may_block {
                self.shared.commit(&mut leader);
            } else if is_unsynced_update {
                self.shared.commit_without_waiting(&mut leader);
            }
            if !leader.try_resign() {
                _ = self.messages.send(Message::Lead(leader));
            } else if !self.shared.may_shrink.swap(true, Relaxed) {
                _ = self.messages.send(Message::Committed);
            }
        }
        answer.await
    }

    /// The caller has stopped all writing.
    pub fn pause(&self, how: Pause) {
        let mut committer = self.shared.committer.lock();
        committer.iter_mut().for_each(|committer| committer.checkpoints.wait_for_copy());
        committer.take_if(|_| how == Pause::CloseFiles);
    }

    /// Gives free pages back to the file system, a commit at a time, and empties the WAL.
    pub async fn shrink(&self, when: Shrink) -> Result<()> {
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || shared.shrink(when)).await?
    }
}

impl Drop for Writer {
    /// Waits for the thread, so that the files are closed cleanly before the process ends.
    fn drop(&mut self) {
        _ = self.messages.send(Message::Close);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn with_committer<T>(&self, work: impl FnOnce(&mut Committer) -> Result<T>) -> Result<T> {
        let _writing = self.setup.activity.writing.read();
        let mut slot = self.committer.lock();
        let committer = match &mut *slot {
            Some(committer) => committer,
            closed => closed.insert(Committer::new(self.setup.clone())?),
        };
        work(committer)
    }

    fn commit(&self, leader: &mut Leader) {
        let opened = self.with_committer(|committer| {
            committer.commit(leader);
            Ok(())
        });
        opened.unwrap_or_else(|error| fail_all(leader, &error));
    }

    fn commit_without_waiting(&self, leader: &mut Leader) {
        if let Ok(_writing) = self.setup.activity.writing.try_read()
            && let Some(mut slot) = self.committer.try_lock()
            && let Some(committer) = &mut *slot
        {
            // After a failure to begin, the requests are still waiting, and the thread tries.
            _ = committer.commit_without_waiting(leader);
        }
    }

    fn shrink(&self, when: Shrink) -> Result<()> {
        if when == Shrink::Always || self.with_committer(|committer| committer.should_shrink())? {
            while self.with_committer(Committer::shrink_step)? {}
        }
        Ok(())
    }

    fn run(&self, inbox: &Receiver<Message>) {
        let mut is_shrinking = false;
        loop {
            let message = match (is_shrinking, self.may_shrink.load(Relaxed)) {
                (true, _) => inbox.recv_timeout(Duration::ZERO),
                (_, true) => inbox.recv_timeout(IDLE),
                _ => inbox.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(Message::Lead(mut leader)) => {
                    while !leader.try_resign() {
                        self.commit(&mut leader);
                    }
                    is_shrinking = false;
                    self.may_shrink.store(true, Relaxed);
                }
                Ok(Message::Committed) => {}
                Ok(Message::Close) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    self.may_shrink.store(false, Relaxed);
                    let step = self.with_committer(|committer| {
                        let should = is_shrinking || committer.should_shrink()?;
                        Ok(should && committer.shrink_step()?)
                    });
                    is_shrinking = step.unwrap_or(false);
                }
            }
        }
        if is_shrinking || self.may_shrink.load(Relaxed) {
            _ = self.shrink(Shrink::IfMuchIsFree);
        }
        let _writing = self.setup.activity.writing.read();
        if let Some(committer) = self.committer.lock().take() {
            committer.close();
        }
    }
}
