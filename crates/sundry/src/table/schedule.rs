//! Decides when to look at a source: in the background if the process has one, or else in a
//! lookup.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::definition::{Definition, TABLES};
use super::link::{Asker, LINKING, refresh};
use super::served::{Served, View};
use crate::bounds::MAX_ITEMS;
use crate::error::{ErrorKind, Result};
use crate::handle::Sundry;
use crate::node::Node;
use crate::port::{Key, Record, Space};
use crate::time::Timestamp;

/// How often upkeep looks for links that other processes made.
const SURVEY_EVERY: Duration = Duration::from_secs(5);

/// When this process last looked at each source.
#[derive(Default)]
pub(super) struct Schedule {
    /// A table's lock is held during a look.
    looks: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<LastTime>>>>,
    survey: Mutex<LastTime>,
}

#[derive(Default)]
struct LastTime(Option<Timestamp>);

impl LastTime {
    /// Whether it is time again, which it also is after the clock has stepped back.
    fn take_turn(&mut self, now: Timestamp, every: Duration) -> bool {
        let is_due = self.0.is_none_or(|last| !(last..last + every).contains(&now));
        if is_due {
            self.0 = Some(now);
        }
        is_due
    }
}

impl Schedule {
    /// A look at the table's source, if one is due and none is under way.
    pub fn due_look(&self, node: &Node, view: &View) -> Option<BoxFuture<'static, ()>> {
        let every = view.definition.link.as_ref()?.refresh.0;
        let key = TABLES.key(&view.namespace, &view.name);
        let mut last = self.looks.lock().entry(key).or_default().clone().try_lock_owned().ok()?;
        if !last.take_turn(node.clock().now(), every) {
            return None;
        }
        let (node, table) = (node.in_namespace(&view.namespace), view.name.clone());
        Some(Box::pin(async move {
            let _under_way = last;
            if let Err(error) = refresh(&node, &table, Asker::Schedule).await
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!(table, %error, "a table could not be refreshed");
            }
        }))
    }
}

impl Sundry {
    /// Starts a look, in the background, at the source of each linked table that is due one, in
    /// every namespace. A server calls this every second.
    ///
    /// Until the first call, the lookup that finds a look due makes it, and waits for it. From
    /// then on no lookup does, so keep calling.
    pub async fn refresh_tables(&self) -> Result<()> {
        let node = self.node("refreshing tables")?;
        let served = node.memo::<Served>();
        served.has_upkeep.store(true, Relaxed);
        let is_due = served.schedule.survey.lock().take_turn(node.clock().now(), SURVEY_EVERY);
        let surveyed = if is_due { survey(node, &served).await } else { Ok(()) };
        for look in served.views().iter().filter_map(|view| served.schedule.due_look(node, view)) {
            tokio::spawn(look);
        }
        surveyed
    }
}

/// Opens every linked table, and lets go of copies that other processes have replaced.
async fn survey(node: &Node, served: &Served) -> Result<()> {
    let open = served.views().into_iter().map(|view| (view.namespace.clone(), view.name.clone()));
    let mut tables: Vec<_> = open.collect();
    for (namespace, _) in all(&node.in_namespace(""), LINKING).await? {
        for (table, record) in all(&node.in_namespace(&namespace), TABLES).await? {
            if Definition::decode(&record).is_ok_and(|definition| definition.link.is_some()) {
                tables.push((namespace.clone(), table));
            }
        }
    }
    tables.sort_unstable();
    tables.dedup();
    for (namespace, table) in tables {
        ErrorKind::NotFound.as_none(served.view(&node.in_namespace(&namespace), &table).await)?;
    }
    Ok(())
}

async fn all(node: &Node, space: Space) -> Result<Vec<(String, Record)>> {
    let (mut all, mut after) = (Vec::new(), None);
    loop {
        let page = node.page(space, after.as_deref(), MAX_ITEMS).await?;
        all.extend(page.items);
        after = page.next;
        if after.is_none() {
            return Ok(all);
        }
    }
}
