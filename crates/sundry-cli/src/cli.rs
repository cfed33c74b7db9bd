//! The table of commands.

use clap::{CommandFactory, Parser, Subcommand};
use sundry::Result;

use crate::commands::*;
use crate::context::{Context, Exit};
use crate::settings::{Flags, ServeFlags};

/// Unique names, job queues, locks, a cache, rate limits, CSV lookup and an event archive.
#[derive(Parser)]
#[command(name = "sundry", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  sundry name
  sundry queue push emails '{\"to\": \"a@example.com\"}'
  sundry lock run backup -- ./backup.sh
  sundry serve

Exit codes: 0 yes; 1 no (a miss, held, over the limit, empty, duplicates found); 2 error.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print what the HTTP API would
    #[arg(long, global = true, help_heading = "Settings")]
    pub json: bool,
    #[command(flatten)]
    pub settings: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    Name(name::Name),
    /// Make pools of names, and look into them
    #[command(subcommand, after_help = "Example:\n  sundry pool create hosts --words birds.txt")]
    Pool(pool::Pool),
    /// Push jobs, and work them off
    #[command(subcommand, after_help = "Example:\n  sundry queue work emails -- ./send.py")]
    Queue(queue::Queue),
    /// Push jobs at set times
    #[command(
        subcommand,
        after_help = "Example:\n  sundry schedule set nightly --queue reports --cron '0 3 * * *'"
    )]
    Schedule(schedule::Schedule),
    /// Take locks, or run a command under one
    #[command(subcommand, after_help = "Example:\n  sundry lock run backup -- ./backup.sh")]
    Lock(lock::Lock),
    /// Read and write the cache
    #[command(subcommand, after_help = "Example:\n  sundry cache set greeting hello --ttl 10m")]
    Cache(cache::Cache),
    /// Hold keys to rate limits
    #[command(subcommand, after_help = "Example:\n  sundry limit hit login:42 5/10s")]
    Limit(limit::Limit),
    /// Load CSV, Parquet or JSON Lines files, and get their rows by key
    #[command(
        subcommand,
        after_help = "Example:\n  sundry table load products products.csv --key id"
    )]
    Table(table::Table),
    /// Send events, and archive them as hourly CSV files
    #[command(subcommand, after_help = "Example:\n  sundry stream send clicks events.jsonl")]
    Stream(stream::Stream),
    Audit(audit::Audit),
    /// Make, list and revoke tokens for a server's callers
    #[command(
        subcommand,
        after_help = "Example:\n  sundry token create mailer --allow queues:emails:push"
    )]
    Token(token::Token),
    #[command(flatten)]
    Transfer(transfer::Transfer),
    Serve(serve::Serve),
    Lambda(lambda::Lambda),
    Init(init::Init),
    Status(status::Status),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        match self {
            Self::Name(command) => command.run(cx).await,
            Self::Pool(command) => command.run(cx).await,
            Self::Queue(command) => command.run(cx).await,
            Self::Schedule(command) => command.run(cx).await,
            Self::Lock(command) => command.run(cx).await,
            Self::Cache(command) => command.run(cx).await,
            Self::Limit(command) => command.run(cx).await,
            Self::Table(command) => command.run(cx).await,
            Self::Stream(command) => command.run(cx).await,
            Self::Audit(command) => command.run(cx).await,
            Self::Token(command) => command.run(cx).await,
            Self::Transfer(command) => command.run(cx).await,
            Self::Serve(command) => command.run(cx).await,
            Self::Lambda(command) => command.run(cx).await,
            Self::Init(command) => command.run(cx).await,
            Self::Status(command) => command.run(cx).await,
            Self::Completions(command) => command.run(cx, Cli::command()),
            Self::Man(command) => command.run(cx, Cli::command()),
        }
    }

    pub fn serve_flags(&self) -> ServeFlags {
        match self {
            Self::Serve(serve) => serve.settings.clone(),
            _ => ServeFlags::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_examples(command: &clap::Command) -> Vec<String> {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let is_missing = !command.is_hide_set() && !help.contains("sundry ");
        let below = command.get_subcommands().flat_map(without_examples);
        let own = is_missing.then(String::new);
        own.into_iter().chain(below).map(|path| format!("{} {path}", command.get_name())).collect()
    }

    #[test]
    fn every_command_has_an_example() {
        Cli::command().debug_assert();
        assert_eq!(without_examples(&Cli::command()), [""; 0]);
    }
}
