//! `sundry cache`

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use clap::{Args, Subcommand};
use sundry::bounds::MAX_VALUE_BYTES;
use sundry::cache::{
    Append, Clear, Decr, Delete, Incr, ListEntries, Prepend, Presence, Set, Touch,
};
use sundry::operation::Blob;
use sundry::{Error, ErrorKind, Result, Span};

use crate::context::{Context, Exit};
use crate::output::{Paging, note};
use crate::{child, input};

#[derive(Subcommand)]
pub enum Cache {
    /// Print a value, byte for byte, or for several keys a JSON array. Exits 1 on a miss
    #[command(
        after_help = "Examples:\n  sundry cache get greeting\n  sundry cache get greeting --json    # with the ETag"
    )]
    Get {
        /// The entries' keys
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Store a value. Exits 1 if a condition fails
    #[command(
        after_help = "Examples:\n  sundry cache set greeting hello --ttl 10m\n  sundry cache set logo < logo.png"
    )]
    Set {
        #[command(flatten)]
        entry: Expiring,
        /// Only if the entry still has this ETag
        #[arg(long, visible_alias = "if-match")]
        etag: Option<String>,
    },
    /// Store a value only if there is none. Exits 1 if there is
    #[command(after_help = "Example:\n  sundry cache add seen:42 yes --ttl 1d && echo first")]
    Add(Expiring),
    /// Store a value only if there is one. Exits 1 if there is none
    #[command(after_help = "Example:\n  sundry cache replace greeting hi")]
    Replace(Expiring),
    /// Delete an entry. Exits 1 if there was none
    #[command(alias = "delete", after_help = "Example:\n  sundry cache del greeting")]
    Del {
        /// The entry's key
        key: String,
    },
    /// List keys, with their sizes and expiry times
    #[command(after_help = "Example:\n  sundry cache list --prefix session:")]
    List {
        /// Only the keys that start with this
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Delete the entries under a prefix, or all of them, and print how many there were
    #[command(
        group = clap::ArgGroup::new("entries").required(true),
        after_help = "Examples:\n  sundry cache clear --prefix session:\n  sundry cache clear --all"
    )]
    Clear {
        /// The keys that start with this
        #[arg(long, group = "entries", value_name = "TEXT")]
        prefix: Option<String>,
        /// Every entry. Limits are not touched
        #[arg(long, group = "entries")]
        all: bool,
    },
    /// Add to a counter, which starts from 0, and print it
    #[command(after_help = "Example:\n  sundry cache incr visits --by 5")]
    Incr(Step),
    /// Subtract from a counter, which starts from 0, and print it
    #[command(after_help = "Example:\n  sundry cache decr stock")]
    Decr(Step),
    /// Give an entry a new TTL. Exits 1 on a miss
    #[command(after_help = "Example:\n  sundry cache touch session:7 --ttl 30m")]
    Touch {
        /// The entry's key
        key: String,
        /// How long from now it lasts [default: until it is evicted]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<Span>,
    },
    /// Add to the end of a value. Exits 1 on a miss
    #[command(after_help = "Example:\n  sundry cache append greeting ', world'")]
    Append(Valued),
    /// Add to the start of a value. Exits 1 on a miss
    #[command(after_help = "Example:\n  sundry cache prepend greeting 'oh, '")]
    Prepend(Valued),
    /// Print a value; on a miss, one caller runs a command for it while the others wait
    ///
    /// If the command fails, nothing is stored, and the exit code is the command's.
    #[command(after_help = "Example:\n  sundry cache auto rates --ttl 1h -- ./fetch-rates.sh")]
    Auto {
        /// The entry's key
        key: String,
        /// How long the value lasts [default: until it is evicted]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<Span>,
        /// The command that prints the value
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Valued {
    /// The entry's key
    key: String,
    /// [default: stdin]
    #[arg(allow_negative_numbers = true)]
    value: Option<OsString>,
}

#[derive(Args)]
pub struct Expiring {
    #[command(flatten)]
    valued: Valued,
    /// How long the entry lasts [default: until it is evicted]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
}

#[derive(Args)]
pub struct Step {
    /// The entry's key
    key: String,
    /// By how much
    #[arg(long, default_value_t = 1, allow_negative_numbers = true, value_name = "N")]
    by: i64,
    /// The TTL of a counter that this makes
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
}

impl Valued {
    fn read(self) -> Result<Append> {
        let bytes = self.value.map_or_else(
            || input::read(input::stdin(), MAX_VALUE_BYTES),
            |value| Ok(value.into_vec()),
        )?;
        Ok(Append { key: self.key, value: Blob(bytes.into()) })
    }
}

impl Cache {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (sundry, out) = (cx.open_cache().await?, cx.out);
        let set = async |Expiring { valued, ttl }, only_if, etag| {
            let Append { key, value } = valued.read()?;
            let written = sundry.call(Set { key, value, ttl, only_if, etag, claim: None }).await;
            cx.answer(ErrorKind::PreconditionFailed, written)
        };
        let miss = || out.quietly(&Error::not_found("there is no such entry")).and(Ok(Exit::NO));
        match self {
            Self::Get { keys } if keys.len() > 1 => {
                let values: Vec<_> = sundry
                    .cache()
                    .get_many(keys)
                    .await?
                    .into_iter()
                    .map(|value| value.map(Blob))
                    .collect();
                out.json(&values)?;
                Ok(Exit::yes_if(!values.contains(&None)))
            }
            Self::Get { keys } => match sundry.cache().entry(&keys[0]).await? {
                Some(entry) if out.json => out.json(&entry),
                Some(entry) => out.bytes(&entry.value.0),
                None => miss(),
            },
            Self::Set { entry, etag } => set(entry, None, etag).await,
            Self::Add(entry) => set(entry, Some(Presence::Absent), None).await,
            Self::Replace(entry) => set(entry, Some(Presence::Present), None).await,
            Self::Del { key } => {
                let reply = sundry.call(Delete { key, ..Delete::default() }).await?;
                if reply.deleted { out.quietly(&reply) } else { miss() }
            }
            Self::List { prefix, paging } => {
                out.listing(paging, |after, limit| {
                    sundry.call(ListEntries { prefix: prefix.clone(), after, limit })
                })
                .await
            }
            Self::Clear { prefix, all } => {
                let reply = sundry.call(Clear { prefix: prefix.unwrap_or_default(), all }).await?;
                out.either(&reply, [reply.deleted])
            }
            Self::Incr(Step { key, by, ttl }) => {
                let counter = sundry.call(Incr { key, by, ttl }).await?;
                out.either(&counter, [counter.value])
            }
            Self::Decr(Step { key, by, ttl }) => {
                let counter = sundry.call(Decr(Incr { key, by, ttl })).await?;
                out.either(&counter, [counter.value])
            }
            Self::Touch { key, ttl } => {
                cx.answer(ErrorKind::NotFound, sundry.call(Touch { key, ttl }).await)
            }
            Self::Append(entry) => cx.answer(ErrorKind::NotFound, sundry.call(entry.read()?).await),
            Self::Prepend(entry) => {
                cx.answer(ErrorKind::NotFound, sundry.call(Prepend(entry.read()?)).await)
            }
            Self::Auto { ttl: Some(ttl), .. } if ttl.0.as_millis() == 0 => Err(Error::invalid(
                "ttl must be at least 1ms; without --ttl the value stays until it is evicted",
            )),
            Self::Auto { key, ttl, command } => {
                let load = || async {
                    let output = child::output_of(&command).await?.map_err(NotLoaded::Exited)?;
                    if output.is_open {
                        note!("nothing is cached; wait for that process, or redirect its stdout");
                        return Ok((output.bytes, Some(Duration::ZERO)));
                    }
                    Ok((output.bytes, ttl.map(Into::into)))
                };
                match sundry.cache().auto_bytes(&key, load).await {
                    Ok(value) => out.bytes(&value),
                    Err(NotLoaded::Exited(exit)) => Ok(exit),
                    Err(NotLoaded::Failed(error)) => Err(error),
                }
            }
        }
    }
}

enum NotLoaded {
    Exited(Exit),
    Failed(Error),
}

impl From<Error> for NotLoaded {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
