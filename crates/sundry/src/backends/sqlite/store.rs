//! The `Store` port.

use std::sync::{Arc, Weak};

use async_trait::async_trait;

use super::cache;
use super::database::Database;
use super::folder::Sqlite;
use super::records;
use super::transaction::Length;
use super::writer::Shrink;
use crate::base::error::Result;
use crate::base::time::Timestamp;
use crate::ports::{Answer, CachedEntry, Commits, Key, Kind, Listener, Pause, Record, Rule, Store};

#[async_trait]
impl Store for Sqlite {
    async fn get(&self, key: &Key) -> Result<Option<Record>> {
        let record = match key.kind {
            Kind::Meter => self.limits.get(&key.text).await?,
            kind => self.database(kind)?.get(&key.text)?,
        };
        Ok(record.filter(|record| record.expires.is_none() || record.is_live(self.clock.now())))
    }

    async fn update(&self, key: Key, rule: Rule) -> Result<Answer> {
        match key.kind {
            Kind::Meter => self.limits.update(&key.text, &rule).await,
            kind => self.database(kind)?.update(key, rule).await,
        }
    }

    async fn scan(
        &self,
        prefix: &Key,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<(Key, Record)>> {
        let (kind, now) = (prefix.kind, self.clock.now().micros());
        let (prefix, after) = (prefix.text.clone(), after.map(|key| key.text.clone()));
        let scan = move |sql: &rusqlite::Connection| {
            // No UTF-8 text has the byte FF, so it ends the range.
            let mut select = sql.prepare_cached(
                "SELECT key, expires, listed, value FROM records
                 WHERE key >= max(?1, ?2) AND key != ?2 AND key < ?1 || x'FF'
                     AND listed = 1 AND (expires IS NULL OR expires > ?3)
                 ORDER BY key LIMIT ?4",
            )?;
            let rows = select
                .query_map((prefix, after.unwrap_or_default(), now, limit), |row| {
                    Ok((Key { kind, text: row.get(0)? }, records::record(row)?))
                })?;
            Ok(rows.collect::<Result<_, _>>()?)
        };
        match kind {
            Kind::Definition => self.state.read(scan),
            // It may pass over any number of expired records.
            _ => self.state.read_slowly(scan).await,
        }
    }

    async fn list_cached(
        &self,
        prefix: &Key,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<CachedEntry>> {
        let (prefix, now) = (prefix.text.clone(), self.clock.now());
        let after = after.map(|key| key.text.clone()).unwrap_or_default();
        self.cache()?.read_slowly(move |sql| cache::list(sql, &prefix, &after, now, limit)).await
    }

    async fn clear_cached(&self, prefix: &Key) -> Result<u64> {
        let database = self.cache()?;
        // A fixed end, so that new keys cannot keep this going.
        let Some(last) = database.read(|sql| cache::last_key(sql, &prefix.text))? else {
            return Ok(0);
        };
        let (mut next, mut total) = (Some(prefix.text.clone()), 0);
        while let Some(first) = next {
            let (is_first_step, last) = (first == prefix.text, last.clone());
            let length = Length::long_if(!is_first_step);
            let step = database.write(length, move |it| cache::clear_step(it, first, &last)).await;
            let (count, rest) =
                step.map_err(|error| if is_first_step { error } else { error.after_a_part() })?;
            (next, total) = (rest, total + count);
        }
        Ok(total)
    }

    fn listen(&self, key: &Key) -> Result<Listener> {
        Ok(self.database(key.kind)?.listen(&key.text))
    }

    async fn now(&self) -> Result<Timestamp> {
        Ok(self.clock.now())
    }

    async fn sweep(&self) -> Result<()> {
        self.sweep_records(&self.state).await?;
        self.state.shrink(Shrink::IfMuchIsFree).await?;
        if self.has_cache() {
            let cache = self.cache()?;
            self.sweep_records(cache).await?;
            while cache.write(Length::Long, cache::evict_step).await? {}
            cache.shrink(Shrink::IfMuchIsFree).await?;
        }
        self.limits.sweep().await
    }

    async fn discard_free_space(&self) -> Result<()> {
        self.state.shrink(Shrink::Always).await
    }

    fn cache_size(&self) -> Option<u64> {
        if self.has_cache() {
            self.cache().ok()?.max_bytes()
        } else {
            Some(self.cache_size.default)
        }
    }

    fn run_paused(&self, how: Pause, during: &mut dyn FnMut()) {
        Sqlite::run_paused(self, how, during);
    }

    fn commits(&self) -> Option<Weak<dyn Commits>> {
        let commits: Arc<dyn Commits> = self.activity.clone();
        Some(Arc::downgrade(&commits))
    }
}

impl Sqlite {
    /// A reader finds the first expired row, so that an idle store sees no write.
    async fn sweep_records(&self, database: &Database) -> Result<()> {
        let now = self.clock.now().micros();
        let find = "SELECT min(id) - 1 FROM records WHERE expires <= ?";
        let mut after: Option<u64> = database
            .read_slowly(move |sql| Ok(sql.query_row(find, [now], |row| row.get(0))?))
            .await?;
        while let Some(id) = after {
            after = database.write(Length::Short, move |it| records::sweep(it, id)).await?;
        }
        Ok(())
    }
}
