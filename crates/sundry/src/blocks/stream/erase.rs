//! Erases the events that match some conditions.
//!
//! The backlog is flushed, and the archive is searched for the hours that have such events. A
//! [tombstone](super::tombstone) is stored, and the hours that changed meanwhile are searched too.
//! Then each hour that was found is merged without those events.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
use super::definition::Definition;
use super::flush::flush;
use super::id::EventId;
use super::layout::Hour;
use super::merge::Merge;
use super::scan::{Query, Scan};
use super::tombstone::Tombstone;
use crate::api::operation::{Operation, describe};
use crate::base::error::{Error, ErrorKind, Result};
use crate::files::progress::Progress;
use crate::files::task::BlockingTask;
use crate::runtime::node::Node;

/// Removes every event that meets all of the conditions and was accepted before this call. If it
/// fails or is cut short, repeat it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseEvents {
    /// The stream's name.
    pub stream: String,
    /// One or more conditions, each `FIELD=VALUE`.
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    /// Only counts the events.
    #[serde(default)]
    pub dry_run: bool,
}

/// The reply to [`EraseEvents`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Erased {
    /// The number of events.
    pub erased: u64,
}

impl Operation for EraseEvents {
    type Reply = Erased;
    describe!("stream.erase" in "streams", Once, stream);

    fn is_repeatable(&self) -> bool {
        self.dry_run
    }

    async fn run(self, node: &Node) -> Result<Erased> {
        self.run_with(node, Arc::default()).await
    }
}

impl EraseEvents {
    pub(super) async fn run_with(self, node: &Node, progress: Arc<Progress>) -> Result<Erased> {
        let conditions = self.checked_conditions()?;
        let stream = Definition::get(node, &self.stream).await?;
        flush(node, &stream).await?;
        // An earlier erasure that was cut short may have hidden rows without removing them.
        let query =
            Query { ids: EventId::ALL, conditions: conditions.clone(), includes_deleted: true };
        let scan = Scan::new(node, stream.clone(), query.clone(), progress.clone()).await?;
        let (archive, searched) = (scan.archive.clone(), scan.hours.clone());
        let Search { mut erased, mut hours, mut outcome } =
            BlockingTask::run(move |task| search(task, &scan)).await?;
        if self.dry_run {
            return outcome.map(|()| Erased { erased });
        }

        progress.expect(hours.iter().map(|(_, bytes)| bytes).sum());
        stream.clone().add_tombstone(node, Tombstone::new(&conditions)).await?;
        let merge = Merge {
            node: node.clone(),
            stream: self.stream,
            archive,
            erased: Some(conditions),
            progress,
        };
        let rewrite = async {
            // A message that came back during the search was written before the tombstone.
            let mut scan = Scan::new(node, stream, query, Arc::default()).await?;
            scan.hours.retain(|hour, listed| searched.get(hour) != Some(&*listed));
            scan.hours.retain(|hour, _| hours.iter().all(|(found, _)| found != hour));
            let late = BlockingTask::run(move |task| search(task, &scan)).await?;
            erased += late.erased;
            hours.extend(late.hours);
            outcome = outcome.and(late.outcome);

            let mut batches = merge.archive.batches().await?;
            for (hour, _) in hours {
                let paths = batches.remove(&hour).into_iter().flatten().map(|file| file.location);
                match merge.run(hour, paths.collect()).await {
                    Err(error) if error.is_transient() => return Err(error),
                    merged => outcome = outcome.and(merged.map(drop)),
                }
            }
            // The events passed through the backlog.
            node.ports().store.discard_free_space().await?;
            outcome.map(|()| Erased { erased })
        };
        rewrite.await.map_err(|error| error.after_a_part().at("repeat the erasure"))
    }

    fn checked_conditions(&self) -> Result<Conditions> {
        let conditions = Conditions::parse(&self.conditions)?;
        let pairs = &conditions.0;
        let fault = if pairs.is_empty() {
            "give at least one FIELD=VALUE; to remove all events, drop the stream".to_owned()
        } else if let Some((field, _)) = pairs.iter().find(|(_, value)| value.is_empty()) {
            format!("the value of {field} is empty, which would erase every event that lacks it")
        } else if let Some([(field, _), _]) = pairs.array_windows().find(|[a, b]| a.0 == b.0) {
            format!("no event has two values of {field}; erase each value by itself")
        } else {
            return Ok(conditions);
        };
        Err(Error::invalid(fault).at("where"))
    }
}

struct Search {
    erased: u64,
    /// The hours that have matching events, each with its size.
    hours: Vec<(Hour, u64)>,
    /// The first damaged file, which does not hold up the other hours.
    outcome: Result<()>,
}

fn search(task: &BlockingTask, scan: &Scan) -> Result<Search> {
    let mut found = Search { erased: 0, hours: Vec::new(), outcome: Ok(()) };
    for (&hour, listed) in &scan.hours {
        let mut matches = 0;
        let add = |count| {
            matches += count;
            Ok(())
        };
        match scan.run_on(task, hour, |events| events.count(), add) {
            Err(error) if error.kind() != ErrorKind::BadFile => return Err(error),
            outcome => found.outcome = found.outcome.and(outcome),
        }
        found.erased += matches;
        found.hours.extend((matches > 0).then_some((hour, listed.bytes)));
    }
    Ok(found)
}
