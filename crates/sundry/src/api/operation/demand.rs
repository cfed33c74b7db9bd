//! What an operation asks of a store, for a server's access rules.

/// What matters about an operation besides its action and its subject. The rules may narrow it.
pub enum Demand<'a> {
    /// Nothing more.
    Plain,
    /// It takes names.
    Names {
        /// From this pool.
        pool: &'a str,
        /// So many.
        count: usize,
        /// Whether the store keeps a key for them.
        has_key: bool,
        /// Whether it makes the pool if there is none.
        create: &'a mut bool,
    },
    /// It pushes jobs.
    Jobs {
        /// To this queue.
        queue: &'a str,
        /// So many.
        count: usize,
        /// The size of the largest one's data.
        max_bytes: usize,
        /// Whether any has a unique key.
        has_key: bool,
    },
    /// It stores a job's result.
    StoresResult,
    /// It sets a schedule that pushes to this queue.
    SetsSchedule(&'a str),
    /// It runs the schedule with this name. If a queue is given, it fails for any other.
    RunsSchedule(&'a str, &'a mut Option<String>),
}
