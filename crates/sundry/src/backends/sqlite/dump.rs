//! The `Dump` port.

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::mpsc::Sender;

use super::Sqlite;
use super::numbers::{meta, set_meta};
use super::queues::{OpenQueues, Queue};
use super::records::record;
use super::transaction::Length;
use super::transaction::Transaction;
use crate::base::error::Result;
use crate::base::time::Timestamp;
use crate::ports::{Dump, Item, Key, Kind, Marks, Message, Policy, Topic, UniqueKey};

#[async_trait]
impl Dump for Sqlite {
    async fn dump(&self, _: bool, out: Sender<Item>) -> Result<Marks> {
        let now = self.clock.now();
        let dump = move |sql: &Connection| {
            let snapshot = sql.unchecked_transaction()?;
            let mut records = snapshot.prepare(
                "SELECT key, expires, listed, value, kind FROM records
                 WHERE listed = 0 AND (expires IS NULL OR expires > ?1)
                 UNION ALL SELECT key, expires, listed, value, kind FROM records
                 WHERE listed = 1 AND (expires IS NULL OR expires > ?1) ORDER BY key",
            )?;
            let mut rows = records.query([now.micros()])?;
            while let Some(row) = rows.next()? {
                let key = Key { kind: Kind::from_stored(row.get(4)?), text: row.get(0)? };
                out.blocking_send(Item::Record(key, record(row)?))?;
            }
            let mut names = snapshot.prepare("SELECT name FROM queue_headers ORDER BY name")?;
            for name in names.query_map([], |row| row.get(0))? {
                let name: String = name?;
                OpenQueues::default()
                    .with(&snapshot, &name, None, |queue| dump_queue(queue, &name, now, &out))?;
            }
            marks(&snapshot)
        };
        self.state.read_slowly(dump).await
    }

    async fn reserve(&self, dumped: Marks) -> Result<u64> {
        let reserve = move |transaction: &mut Transaction| {
            transaction.queues.flush(transaction.sql)?;
            let own = marks(transaction.sql)?;
            let high_water = own.high_water.max(dumped.high_water);
            set_meta(transaction.sql, "high_water", high_water.micros())?;
            set_meta(transaction.sql, "last_message", own.last_id + dumped.last_id)?;
            Ok(own.last_id)
        };
        self.state.write(Length::Short, reserve).await
    }

    async fn load(
        &self,
        queue: &str,
        policy: Policy,
        messages: Vec<Message>,
        uniques: Vec<UniqueKey>,
    ) -> Result<()> {
        let name = queue.to_owned();
        let load = move |transaction: &mut Transaction| {
            let now = transaction.clock.now();
            transaction.changed.push(Topic::of(&name));
            transaction.queues.with(transaction.sql, &name, Some(policy), |queue| {
                for unique in &uniques {
                    queue.take_unique(unique, now)?;
                }
                add_unless_known(queue, &messages)
            })
        };
        self.state.write(Length::Long, load).await.map(drop)
    }
}

fn marks(sql: &Connection) -> Result<Marks> {
    Ok(Marks {
        high_water: Timestamp::from_micros(meta(sql, "high_water")?.unwrap_or(0)),
        last_id: meta(sql, "last_message")?.unwrap_or(0),
    })
}

fn dump_queue(queue: &mut Queue, name: &str, now: Timestamp, out: &Sender<Item>) -> Result<()> {
    out.blocking_send(Item::Queue(name.to_owned(), queue.header().policy))?;
    let mut from = 0;
    while let Some((id, status)) = queue.next_job(from)? {
        from = id + 1;
        if !status.is_forgotten(now) {
            out.blocking_send(Item::Message(Message { id, body: queue.body(id)?, status }))?;
        }
        queue.bound_memory()?;
    }
    from = 0;
    while let Some(unique) = queue.next_unique(from)? {
        from = unique.id + 1;
        if now < unique.expires {
            out.blocking_send(Item::Unique(unique))?;
        }
        queue.bound_memory()?;
    }
    Ok(())
}

/// A call is atomic, so if one message exists, an earlier call has added them all.
fn add_unless_known(queue: &mut Queue, messages: &[Message]) -> Result<()> {
    for message in messages {
        if queue.status(message.id)?.is_some() {
            return Ok(());
        }
    }
    messages.iter().try_for_each(|Message { id, body, status }| queue.add(*id, status, body))
}
