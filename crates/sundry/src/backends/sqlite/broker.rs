//! Lets the queues use `state.db`.

use rusqlite::Connection;

use super::Sqlite;
use super::queues::{Host, OpenQueues};
use super::transaction::Length;
use crate::base::error::Result;
use crate::base::time::Clock;
use crate::ports::Listener;

impl Host for Sqlite {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    async fn write<T: Send + 'static>(
        &self,
        length: Length,
        work: impl FnOnce(&Connection, &mut OpenQueues) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.state.write(length, |transaction| work(transaction.sql, &mut transaction.queues)).await
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.state.read(query)
    }

    fn listen_to(&self, name: &str) -> Listener {
        self.state.listen(name)
    }
}
