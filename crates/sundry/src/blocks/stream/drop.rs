//! Removes a stream.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compact::expire;
use super::counts::delete_counts;
use super::definition::Definition;
use super::delete::{delete_empty_hours, delete_hours};
use super::flush::flush;
use super::health::HEALTH;
use super::id::EventId;
use super::layout::Archive;
use super::scan::{Query, Scan};
use super::send::FIELDS;
use super::state::with_state;
use crate::api::operation::{Operation, describe};
use crate::base::error::{Error, ErrorKind, Result};
use crate::files::task::BlockingTask;
use crate::runtime::node::Node;

/// How long a drop waits for the sends that were under way before it closed the stream.
const SEND_TIME: std::time::Duration = std::time::Duration::from_secs(1);

/// Removes a stream and its settings. It refuses one that has events, unless `files` is set. The
/// next event that is sent makes the stream anew.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DropStream {
    /// The stream's name.
    pub stream: String,
    /// Deletes its events too: the backlog, the batches and the hour files.
    #[serde(default)]
    pub files: bool,
}

/// The reply to [`DropStream`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DroppedStream {
    /// The files that were deleted.
    pub deleted_files: u64,
}

impl Operation for DropStream {
    type Reply = DroppedStream;
    describe!("stream.drop" in "streams", Once, stream);

    async fn run(self, node: &Node) -> Result<DroppedStream> {
        let stream = Definition::get(node, &self.stream).await?;
        if !self.files {
            return drop_empty(node, &stream).await;
        }
        // The definition outlasts the rest, so that a drop that is cut short can be repeated.
        let remove = async {
            let files = delete_contents(node, &stream).await?;
            stream.delete(node).await?;
            // Writers that finish from now on see that the stream is gone, and undo their work.
            let late = delete_contents(node, &stream).await?;
            node.ports().store.discard_free_space().await?;
            Ok(DroppedStream { deleted_files: files + late })
        };
        remove.await.map_err(Error::after_a_part)
    }
}

/// Deletes no message and no row that counts, since a sender may make the stream anew at any moment.
async fn drop_empty(node: &Node, stream: &Definition) -> Result<DroppedStream> {
    stream.start_closing(node).await?;
    tokio::time::sleep(SEND_TIME).await;
    // Nothing would delete them once the retention is gone.
    let expired = expire(node, &stream.name, false).await?;
    check_empty(node, stream).await?;
    let archive = Archive::open(node, &stream.name).await?;
    let empty = BlockingTask::run(move |task| delete_empty_hours(task, &archive)).await?;
    if !stream.delete_if_closing(node).await? {
        return Err(refusal(stream, "is being sent events"));
    }
    delete_records(node, stream).await.map_err(Error::after_a_part)?;
    Ok(DroppedStream { deleted_files: expired + empty })
}

fn refusal(stream: &Definition, state: &str) -> Error {
    let advice = "to delete them too, give `files`";
    Error::new(ErrorKind::Conflict, format!("the stream {} {state}; {advice}", stream.name))
}

async fn check_empty(node: &Node, stream: &Definition) -> Result<()> {
    let is_drained = flush(node, stream).await?.drained;
    // Rows that only a tombstone hides count too, since it expires.
    let query = Query { ids: EventId::ALL, conditions: Default::default(), includes_deleted: true };
    let scan = Scan::new(node, stream.clone(), query, Default::default()).await?;
    let has_events = refusal(stream, "has events");
    let found = BlockingTask::run(move |task| {
        let mut is_found = false;
        let stop = |count| {
            is_found = count > 0;
            if is_found { Err(Error::internal("stopped at the first event")) } else { Ok(()) }
        };
        let scanned = scan.run(task, |events| events.count(), stop);
        if is_found { Err(has_events) } else { scanned }
    });
    found.await?;
    if is_drained { Ok(()) } else { Err(refusal(stream, "may have events that still wait")) }
}

/// Deletes all but the definition and the tombstones, and counts the files.
async fn delete_contents(node: &Node, stream: &Definition) -> Result<u64> {
    let (name, queue) = (&stream.name, stream.queue(node));
    node.broker().drop_queue(&queue).await?;
    let archive = Archive::open(node, name).await?;
    let files = BlockingTask::run(move |task| delete_hours(task, &archive, None, false)).await?;
    delete_records(node, stream).await.map(|()| files)
}

async fn delete_records(node: &Node, stream: &Definition) -> Result<()> {
    let (name, queue) = (&stream.name, stream.queue(node));
    delete_counts(node, name, None).await?;
    for space in [FIELDS, HEALTH] {
        node.delete(node.key(space, name)).await?;
    }
    with_state(node, &queue, |state| *state = Default::default());
    Ok(())
}
