//! The `Store` port.

use async_trait::async_trait;

use super::Postgres;
use super::database::{Call, call, text, time};
use super::records::record;
use super::schema::Table;
use crate::bounds::MAX_VALUE_BYTES;
use crate::error::Result;
use crate::port::{Answer, Key, Listener, Record, Rule, Store};
use crate::time::Timestamp;

#[async_trait]
impl Store for Postgres {
    async fn get(&self, key: &Key) -> Result<Option<Record>> {
        self.reads[Table::of(key.kind) as usize].submit(key.text.clone()).await
    }

    async fn update(&self, key: Key, rule: Rule) -> Result<Answer> {
        self.updates[Table::of(key.kind) as usize].submit((key, rule)).await
    }

    async fn scan(
        &self,
        prefix: &Key,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<(Key, Record)>> {
        // No UTF-8 text has the byte FF, so it ends the range.
        let select: Call = call!(
            "SELECT key, expires, listed, value FROM sundry.records
             WHERE key >= $2 AND key > $3 AND key < $2 || '\\xff'::bytea
                 AND listed AND (expires IS NULL OR expires > (SELECT sundry.now($1)))
             ORDER BY key LIMIT $4",
            self.database().given_time() => INT8,
            prefix.text.as_bytes() => BYTEA,
            after.map_or("", |key| &key.text).as_bytes() => BYTEA,
            limit.min(i64::MAX as usize) as i64 => INT8,
        );
        let rows = self.database().read(select).await?;
        let entry = |row: &tokio_postgres::Row| {
            (Key { kind: prefix.kind, text: text(row.get(0)) }, record(row))
        };
        Ok(rows.iter().map(entry).collect())
    }

    fn listen(&self, key: &Key) -> Result<Listener> {
        Ok(self.listen_to(&key.text))
    }

    async fn now(&self) -> Result<Timestamp> {
        let database = self.database();
        let rows =
            database.read(call!("SELECT sundry.now($1)", database.given_time() => INT8)).await?;
        Ok(time(rows[0].get(0)))
    }

    async fn sweep(&self) -> Result<()> {
        // Writes may have left a sweep half-way.
        let restart = "UPDATE sundry.sweeps SET after = '' WHERE name IN
                           (SELECT name FROM sundry.sweeps WHERE after != '' FOR UPDATE SKIP LOCKED)";
        self.database().write(call!(restart)).await?;
        for table in Table::ALL {
            self.sweep_table(table.name()).await?;
        }
        Ok(())
    }

    fn max_cached_bytes(&self) -> usize {
        MAX_VALUE_BYTES.min(self.cache_size as usize / 2)
    }
}
