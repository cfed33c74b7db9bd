//! `sundry limit`

use clap::{Args, Subcommand};
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use sundry::limit::{Algorithm, Limiter, Reset, Verdict};
use sundry::{Result, Span, Sundry};

use crate::context::{Context, Exit};
use crate::output::note;

#[derive(Subcommand)]
pub enum Limit {
    /// Spend from a key's allowance. Exits 1, and spends nothing, if there is no room
    #[command(after_help = "\
Examples:
  sundry limit hit login:42 5/10s 100/1h || echo 'too many tries'
  for id in 1 2 3; do sundry limit hit api 2/1s --wait 1m && ./fetch.sh \"$id\"; done")]
    Hit {
        #[command(flatten)]
        terms: Terms,
        /// Sleep up to this long for room
        #[arg(long, default_value = "0", value_name = "DURATION")]
        wait: Span,
    },
    /// Show what is left, and spend nothing. Exits 1 if a hit would be refused
    #[command(after_help = "Example:\n  sundry limit peek login:42 5/10s")]
    Peek(Terms),
    /// Forget all that a key has spent
    #[command(after_help = "Example:\n  sundry limit reset login:42")]
    Reset {
        /// Who or what is limited
        key: String,
        /// Only for the `remaining` that --json prints
        #[arg(value_name = "RATE")]
        rates: Vec<sundry::limit::Rate>,
    },
}

#[derive(Args)]
pub struct Terms {
    /// Who or what is limited
    key: String,
    /// Such as 5/10s. Several pass or fail together
    #[arg(required = true, value_name = "RATE")]
    rates: Vec<String>,
    /// What the hit spends
    #[arg(long, default_value_t = 1, value_name = "N")]
    cost: u64,
    /// sliding, fixed or bucket
    #[arg(long, default_value = "sliding", value_parser = algorithm)]
    algorithm: Algorithm,
}

fn algorithm(name: &str) -> Result<Algorithm, serde::de::value::Error> {
    Algorithm::deserialize(StrDeserializer::new(name))
}

impl Terms {
    fn limiter(&self, sundry: &Sundry) -> Result<Limiter> {
        Ok(sundry.limiter(&self.rates)?.cost(self.cost).algorithm(self.algorithm))
    }
}

impl Limit {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (sundry, out) = (cx.open_cache().await?, cx.out);
        let exit = |verdict: Verdict| Ok(Exit::yes_if(verdict.allowed));
        match self {
            Self::Hit { terms, wait } => {
                let verdict = terms.limiter(&sundry)?.hit_within(&terms.key, wait.0).await?;
                if !verdict.allowed && !out.json {
                    note!("over the limit; there is room in {}", Span(verdict.retry_after()));
                }
                out.quietly(&verdict).and(exit(verdict))
            }
            Self::Peek(terms) => {
                let verdict = terms.limiter(&sundry)?.peek(&terms.key).await?;
                out.record(&verdict).and(exit(verdict))
            }
            Self::Reset { key, rates } => out.quietly(&sundry.call(Reset { key, rates }).await?),
        }
    }
}
