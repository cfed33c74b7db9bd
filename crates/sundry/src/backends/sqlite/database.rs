//! One database file: its readers and its writer.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rusqlite::Connection;

use super::cache::{CacheSize, settle_size};
use super::committer::{Request, Setup};
use super::counters::ChangeCounters;
use super::files::open_private;
use super::lock::{Activity, WriterLock};
use super::popularity::Popularity;
use super::records;
use super::schema::{self, Role, Stage};
use super::transaction::{Length, Transaction};
use super::upgrade;
use super::writer::{Shrink, Writer};
use crate::base::error::{Error, Result};
use crate::base::time::Clock;
use crate::ports::{Answer, Key, Listener, Pause, Record, Rule, Topic, downcast};

const MAX_RECENT_BYTES: u64 = 64 << 20;

/// A record, or its absence, as it stood at one value of its change counter.
type Seen = (u64, Option<Record>);

pub(super) struct Database {
    setup: Arc<Setup>,
    recent: OnceLock<Cache<String, Seen, ByBytes>>,
    writer: OnceLock<Writer>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, Seen> for ByBytes {
    fn weight(&self, key: &String, (_, record): &Seen) -> u64 {
        (key.len() + record.as_ref().map_or(0, |record| record.value.len()) + 200) as u64
    }
}

impl Database {
    pub fn open(
        folder: &Path,
        role: Role,
        clock: &Clock,
        size: CacheSize,
        activity: &Arc<Activity>,
    ) -> Result<Self> {
        let _writing = activity.writing.read();
        let path = folder.join(role.file_name());
        let open = || -> Result<Self> {
            // First, so that no file is made beside a database that is refused.
            let found = path.exists().then(|| schema::connect(&path, role)).transpose()?;
            let stage = found.as_ref().map(schema::stage).transpose()?;
            let counters = ChangeCounters::open(&path)?;
            let connection = match found {
                Some(connection) if stage == Some(Stage::Current) => connection,
                _ => prepare(&path, role, &counters, clock)?,
            };
            let cache = match role {
                Role::Cache => Some((settle_size(&connection, size)?, Popularity::open(&path)?)),
                _ => None,
            };
            let (path, clock, activity) = (path.clone(), clock.clone(), activity.clone());
            let idle = Mutex::new(vec![connection]);
            let setup = Arc::new(Setup { path, role, clock, counters, activity, idle, cache });
            let (recent, writer) = Default::default();
            Ok(Self { setup, recent, writer })
        };
        open().map_err(|error| error.at(path.display()))
    }

    /// The bound on the file and its WAL, for the cache.
    pub fn max_bytes(&self) -> Option<u64> {
        self.setup.cache.as_ref().map(|(max_bytes, _)| *max_bytes)
    }

    /// Reads on the calling thread: a lookup takes less time than a hop to another would.
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _reading = self.setup.activity.reading.read();
        let connection = self.setup.connection()?;
        let result = query(&connection);
        self.setup.idle.lock().push(connection);
        result
    }

    /// Reads on a blocking thread, for a query that may walk a whole table.
    pub async fn read_slowly<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let setup = self.setup.clone();
        tokio::task::spawn_blocking(move || {
            let _reading = setup.activity.reading.read();
            let connection = schema::connect(&setup.path, setup.role)?;
            query(&connection)
        })
        .await?
    }

    /// The stored record, live or not, from memory if no process has written it since.
    pub fn get(&self, key: &str) -> Result<Option<Record>> {
        let recent = self.recent.get_or_init(|| {
            let bytes = self
                .max_bytes()
                .map_or(MAX_RECENT_BYTES / 8, |max| (max / 4).min(MAX_RECENT_BYTES));
            Cache::with_weighter((bytes / 1000) as usize, bytes, ByBytes)
        });
        let topic = Topic::of(key);
        self.setup.cache.iter().for_each(|(_, popularity)| popularity.count_read(topic));
        let version = self.setup.counters.version(topic);
        if let Some((_, record)) = recent.get(key).filter(|(seen, _)| Some(*seen) == version) {
            return Ok(record);
        }
        let record = self.read(|connection| records::select(connection, key))?.map(|row| row.1);
        if let Some(version) = version {
            recent.insert(key.to_owned(), (version, record.clone()));
        }
        Ok(record)
    }

    pub async fn update(&self, key: Key, rule: Rule) -> Result<Answer> {
        self.writer()?.submit(Request::Update(key, rule)).await
    }

    /// Runs `work` inside the next commit. An error from it fails that whole commit.
    pub async fn write<T: Send + 'static>(
        &self,
        length: Length,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let erased = |transaction: &mut Transaction| Ok(Box::new(work(transaction)?) as Answer);
        downcast(self.writer()?.submit(Request::Run(Box::new(erased), length)).await?)
    }

    pub fn listen(&self, name: &str) -> Listener {
        self.setup.counters.listen(Topic::of(name))
    }

    pub async fn shrink(&self, when: Shrink) -> Result<()> {
        self.writer()?.shrink(when).await
    }

    /// The caller has stopped all writing and, to close the files, all reading.
    pub fn pause(&self, how: Pause) {
        self.writer.get().inspect(|writer| writer.pause(how));
        if how == Pause::CloseFiles {
            self.setup.idle.lock().clear();
        }
    }

    fn writer(&self) -> Result<&Writer> {
        if let Some(writer) = self.writer.get() {
            return Ok(writer);
        }
        let writer = Writer::start(self.setup.clone())?;
        Ok(self.writer.get_or_init(|| writer))
    }
}

/// Makes or migrates the file, unless another process does so first.
fn prepare(
    path: &Path,
    role: Role,
    counters: &Arc<ChangeCounters>,
    clock: &Clock,
) -> Result<Connection> {
    let writer_lock = WriterLock::open(path, counters)?;
    let _guard = upgrade::outlast(counters, || writer_lock.acquire())?;
    // SQLite gives its other files the same mode. Only a new file may be opened here: closing
    // one drops all of this process's locks on it.
    (!path.exists()).then(|| open_private(path)).transpose()?;
    let connection = schema::connect(path, role)?;
    match schema::stage(&connection)? {
        // To start afresh would hand out every name again.
        Stage::Blank if role == Role::State && counters.has_seen_commits() => {
            return Err(Error::internal(
                "the store is damaged (this file was emptied or deleted); restore it from a \
                 backup, or delete the whole folder to start again",
            ));
        }
        Stage::Blank => schema::create(&connection, role)?,
        Stage::Format1 => upgrade::run(&connection, path, role, counters, clock.now())?,
        Stage::Current => {}
    }
    Ok(connection)
}
