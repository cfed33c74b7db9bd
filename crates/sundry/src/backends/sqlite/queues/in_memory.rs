//! The queues of `memory://`: the same code, on a database that has no file.

use parking_lot::Mutex;
use rusqlite::Connection;

use super::broker::Host;
use super::migrate::SCHEMA;
use super::open::OpenQueues;
use crate::backends::sqlite::numbers;
use crate::backends::sqlite::transaction::Length;
use crate::base::error::Result;
use crate::base::time::Clock;
use crate::ports::{Listener, Notifier, Topic};

pub(crate) struct MemoryBroker {
    clock: Clock,
    notifier: Notifier,
    database: Mutex<(Connection, OpenQueues)>,
}

impl MemoryBroker {
    pub fn new(clock: Clock) -> Result<Self> {
        let sql = Connection::open_in_memory()?;
        sql.execute_batch(numbers::SCHEMA)?;
        sql.execute_batch(SCHEMA)?;
        let database = Mutex::new((sql, OpenQueues::default()));
        Ok(Self { clock, notifier: Notifier::default(), database })
    }
}

impl Host for MemoryBroker {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    async fn write<T: Send + 'static>(
        &self,
        _: Length,
        work: impl FnOnce(&Connection, &mut OpenQueues) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sql, kept) = &mut *self.database.lock();
        let (transaction, mut queues) = (sql.transaction()?, std::mem::take(kept));
        let result = work(&transaction, &mut queues)?;
        queues.flush(&transaction)?;
        transaction.commit()?;
        self.notifier.notify(std::mem::take(&mut queues.changed));
        *kept = queues;
        Ok(result)
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        query(&self.database.lock().0)
    }

    fn listen_to(&self, name: &str) -> Listener {
        self.notifier.listen(Topic::of(name))
    }
}
